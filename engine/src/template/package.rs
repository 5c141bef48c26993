//! One version of a template, from a folder or from within the program.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use thalweg_dsl::template::{Template, parse_template};
use thalweg_dsl::{Document, Severity, same_name};

use super::lock::{self, Lock, Taken};
use super::refusal;
use crate::deploy::ComponentKind;
use crate::project::{MANIFEST, read_document, tidy};
use crate::{Error, Result};

macro_rules! built_in {
    ($name:literal: $($file:literal),+) => {
        ($name, &[$(($file, include_str!(concat!($name, "/", $file)))),+])
    };
}

const BUILT_IN: &[(&str, &[(&str, &str)])] = &[built_in!("sales":
    "template.yaml",
    "tasks/sales.yaml",
    "flows/customers.yaml",
    "flows/materials.yaml",
    "flows/order_items.yaml",
    "flows/monthly_sales.yaml",
    "tests/order_items.yaml",
    "sap/VBAK.csv",
    "sap/VBAP.csv",
    "sap/KNA1.csv",
    "sap/MARA.csv",
    "sap/TCURX.csv"
)];

/// Paths are from the template's folder.
pub struct Package {
    pub manifest: Template,
    /// As it was given, which may be a folder of versions. `None` for one that is built in.
    folder: Option<PathBuf>,
    /// What becomes Default.
    pub objects: BTreeMap<PathBuf, String>,
    /// All other files, which are copied once and then are the project's.
    pub samples: BTreeMap<PathBuf, String>,
    /// Those that are not text, or too large.
    left_out: Vec<PathBuf>,
}

impl Package {
    /// A template's folder, a folder of its versions, or the name of one that is built in.
    pub fn open(source: &Path) -> Result<Self> {
        if let Some((version, manifest)) = latest_in(source)? {
            let (files, left_out) = texts_in(&version)?;
            return Ok(Self { left_out, ..Self::new(manifest, Some(source.to_owned()), files) });
        }
        Self::built_in(&source.to_string_lossy())
    }

    pub fn built_in(name: &str) -> Result<Self> {
        let Some((_, files)) = BUILT_IN.iter().find(|(known, _)| same_name(known, name)) else {
            let names: Vec<&str> = BUILT_IN.iter().map(|(name, _)| *name).collect();
            let help = format!("give a folder that holds {MANIFEST}, or one that is built in: {}", names.join(", "));
            return Err(refusal("TEMPLATE", name, format!("there is no template `{name}`")).help(help).into());
        };
        let files: BTreeMap<PathBuf, String> = files.iter().map(|(path, text)| (path.into(), (*text).into())).collect();
        let manifest = manifest(&Document::new(MANIFEST, files.get(Path::new(MANIFEST)).cloned().unwrap_or_default()))?;
        Ok(Self::new(manifest, None, files))
    }

    fn new(manifest: Template, folder: Option<PathBuf>, mut files: BTreeMap<PathBuf, String>) -> Self {
        files.retain(|path, _| path != Path::new(MANIFEST) && path != Path::new(lock::FILE));
        let is_object =
            |path: &Path, text: &str| ComponentKind::of(path, text).is_some_and(|kind| kind != ComponentKind::Project);
        let (objects, samples) = files.into_iter().partition(|(path, text)| is_object(path, text));
        Self { manifest, folder, objects, samples, left_out: Vec::new() }
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.left_out
            .iter()
            .map(|path| format!("{} is not copied: it is a link, not text, or too large", path.display()))
    }

    /// What a project at `root` notes when it takes all of it.
    pub(super) fn taken(&self, root: &Path) -> Result<Taken> {
        let absolute = |path: &Path| {
            let path = Path::new(".").join(path);
            path.canonicalize().or_else(|_| std::path::absolute(&path)).map_err(|cause| Error::io("find", &path, cause))
        };
        let from_root = |folder: &PathBuf| -> Result<PathBuf> {
            let (root, folder) = (tidy(&absolute(root)?), absolute(folder)?);
            let shared = root.iter().zip(&folder).take_while(|(a, b)| a == b).count();
            Ok(root.iter().skip(shared).map(|_| "..".as_ref()).chain(folder.iter().skip(shared)).collect())
        };
        Ok(Taken {
            name: self.manifest.name.value.clone(),
            version: self.manifest.version.to_string(),
            folder: self.folder.as_ref().map(from_root).transpose()?,
            samples: self.samples.keys().cloned().collect(),
            objects: self.objects.iter().map(|(path, text)| (path.clone(), text.clone().into())).collect(),
        })
    }

    /// All files of a new project at `root` that has taken it.
    pub fn into_files(self, root: &Path) -> Result<BTreeMap<PathBuf, String>> {
        let lock = Lock::of(vec![self.taken(root)?]).text()?;
        Ok(self.objects.into_iter().chain(self.samples).chain([(lock::FILE.into(), lock)]).collect())
    }
}

pub fn manifest(document: &Arc<Document>) -> Result<Template> {
    let (manifest, diagnostics) = parse_template(document);
    let is_sound = diagnostics.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
    manifest.filter(|_| is_sound).ok_or(Error::Mistakes(diagnostics))
}

/// The folder itself if it is a template, or else the one within it that has the highest version.
fn latest_in(folder: &Path) -> Result<Option<(PathBuf, Template)>> {
    let depth = if folder.join(MANIFEST).is_file() { 0 } else { 1 };
    let walk = walkdir::WalkDir::new(folder).min_depth(depth).max_depth(depth).sort_by_file_name();
    let folders =
        walk.into_iter().flatten().map(walkdir::DirEntry::into_path).filter(|path| path.join(MANIFEST).is_file());
    let versions = folders.map(|folder| Ok((manifest(&read_document(&folder.join(MANIFEST))?)?, folder)));
    let versions = versions.collect::<Result<Vec<_>>>()?;
    if versions.windows(2).any(|pair| !same_name(&pair[0].0.name, &pair[1].0.name)) {
        let several = refusal("TEMPLATE", &folder.to_string_lossy(), "this folder holds several templates");
        return Err(several.help("name the folder of one").into());
    }
    Ok(versions
        .into_iter()
        .max_by(|(a, _), (b, _)| a.version.compare(&b.version))
        .map(|(manifest, folder)| (folder, manifest)))
}

/// Without hidden files, and without links, which could lead out of the folder.
fn texts_in(folder: &Path) -> Result<(BTreeMap<PathBuf, String>, Vec<PathBuf>)> {
    let (mut texts, mut left_out) = (BTreeMap::new(), Vec::new());
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    for entry in walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(|cause| Error::io("list", folder, cause.into()))?;
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_owned();
        match entry.file_type().is_file().then(|| read_document(entry.path())) {
            None if entry.file_type().is_dir() => {}
            Some(Ok(document)) if document.text.len() <= Document::MAX_BYTES => {
                _ = texts.insert(path, document.text.clone())
            }
            Some(Err(Error::Unreadable { cause, path })) if cause.kind() != ErrorKind::InvalidData => {
                return Err(Error::Unreadable { cause, path });
            }
            _ => left_out.push(path),
        }
    }
    Ok((texts, left_out))
}
