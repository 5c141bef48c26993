//! The folder that a flow's paths start at, and the settings that its flows share.

pub mod deployments;
mod files;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use thalweg_dsl::{Diagnostic, Document, file_kind, parse_project};

pub(crate) use files::{Files, Stems, Texts, tidy};

use crate::{Error, Result, rewrite};

/// The file that marks a folder as a template.
pub const MANIFEST: &str = "template.yaml";

#[derive(Clone, Default)]
pub struct Project {
    pub(crate) root: PathBuf,
    pub(crate) settings: thalweg_dsl::Project,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// Its flows, tasks, settings and catalog. Data is always read from the root.
    pub(crate) files: Files,
    pub(crate) version: Option<u32>,
}

/// Without its settings, which may hold a password.
impl std::fmt::Debug for Project {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Project").field("root", &self.root).field("version", &self.version).finish_non_exhaustive()
    }
}

impl Project {
    pub const FILE: &str = "thalweg.yaml";

    /// The nearest folder from this one upward that holds `thalweg.yaml`, or else this one.
    pub fn find(folder: &Path) -> Result<Self> {
        let here = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let absolute = here.canonicalize().map_err(|cause| unreadable(here, cause))?;
        let Some(levels) = absolute.ancestors().position(|folder| folder.join(Self::FILE).is_file()) else {
            rewrite::recover(here)?;
            return Ok(Self { root: folder.to_owned(), files: Files::in_folder(folder), ..Self::default() });
        };
        // Messages show paths from the root, so it keeps the caller's spelling where that leads there.
        let real = absolute.ancestors().nth(levels).unwrap_or(&absolute);
        let spelled = folder
            .ancestors()
            .nth(levels)
            .filter(|root| Path::new(".").join(root).canonicalize().is_ok_and(|root| root == real));
        let root = spelled.unwrap_or(real).to_owned();
        rewrite::recover(real)?;
        let (settings, diagnostics) = parse_project(read_document(&root.join(Self::FILE))?);
        Ok(Self { files: Files::in_folder(&root), root, settings, diagnostics, version: None })
    }

    /// The same root with other definitions.
    pub(crate) fn over(&self, files: Files, version: Option<u32>) -> Self {
        let (settings, diagnostics) =
            files.document(&self.root.join(Self::FILE)).map(parse_project).unwrap_or_default();
        Self { root: self.root.clone(), settings, diagnostics, files, version }
    }

    /// This project as it would be with some files replaced, or removed by `None`. Nothing is written.
    pub fn with_files(&self, changes: impl IntoIterator<Item = (PathBuf, Option<String>)>) -> Self {
        self.over(self.files.with(changes), None)
    }

    /// The folder that paths start at.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// As its file gives it, or else its folder's.
    pub fn name(&self) -> String {
        let of_folder =
            || Some(Path::new(".").join(&self.root).canonicalize().ok()?.file_name()?.display().to_string());
        self.settings.name.as_ref().map(|name| name.value.clone()).or_else(of_folder).unwrap_or_default()
    }

    /// The deployment that it stands for, or `None` for the working files.
    pub fn version(&self) -> Option<u32> {
        self.version
    }

    /// A definition, such as a flow or a task. A path that a file names is joined to the root first.
    pub fn read(&self, path: &Path) -> Result<Arc<Document>> {
        self.files.document(path).map_err(|cause| unreadable(path, cause))
    }

    /// The same for all paths that lead to one definition.
    pub(crate) fn identity(&self, path: &Path) -> PathBuf {
        let real = (!self.files.is_closed()).then(|| path.canonicalize().ok()).flatten();
        real.unwrap_or_else(|| self.files.key(path))
    }

    /// The YAML files in name order, outside hidden folders and those of templates and other projects.
    pub(crate) fn own_files(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.files.yaml_under(&self.root).map_err(|cause| unreadable(&self.root, cause))?;
        let marks = |path: &&PathBuf| {
            let is = |kind| self.read(path).is_ok_and(|document| file_kind(&document.text) == Some(kind));
            path.ends_with(Self::FILE) && is("project") || path.ends_with(MANIFEST) && is("template")
        };
        let below_root = paths.iter().filter(marks).filter(|path| self.files.key(path).iter().count() > 1);
        let foreign: Vec<PathBuf> = below_root.filter_map(|path| path.parent().map(Path::to_owned)).collect();
        paths.retain(|path| !foreign.iter().any(|folder| path.starts_with(folder)));
        Ok(paths)
    }

    /// Its own YAML files whose first key is `kind`, such as `flow`, in name order.
    pub fn files_of_kind(&self, kind: &str) -> Vec<PathBuf> {
        let paths = self.own_files().unwrap_or_default().into_iter();
        paths.filter(|path| self.read(path).is_ok_and(|document| file_kind(&document.text) == Some(kind))).collect()
    }
}

/// A working file and its project. Finding that finishes any change to its files that a crash cut short.
pub(crate) fn open_file(path: &Path) -> Result<(Arc<Document>, Project)> {
    let project = Project::find(path.parent().unwrap_or(path));
    Ok((read_document(path)?, project?))
}

/// A working file, where no project is at hand yet.
pub(crate) fn read_document(path: &Path) -> Result<Arc<Document>> {
    Project::default().read(path)
}

fn unreadable(path: &Path, cause: std::io::Error) -> Error {
    Error::Unreadable { path: path.to_owned(), cause: Arc::new(cause) }
}
