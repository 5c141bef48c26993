//! The folder that a flow's paths start at, and the settings that its flows share.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use thalweg_dsl::{Diagnostic, Document, file_kind, parse_project};

use crate::{Error, Flow, Options, Result, Test};

#[derive(Debug, Clone, Default)]
pub struct Project {
    pub(crate) root: PathBuf,
    pub(crate) settings: thalweg_dsl::Project,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Project {
    pub const FILE: &str = "thalweg.yaml";

    /// The nearest folder from this one upward that holds `thalweg.yaml`, or else this one.
    pub fn find(folder: &Path) -> Result<Self> {
        let here = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let absolute = here.canonicalize().map_err(|cause| unreadable(here, cause))?;
        let Some(levels) = absolute.ancestors().position(|folder| folder.join(Self::FILE).is_file()) else {
            return Ok(Self { root: folder.to_owned(), ..Self::default() });
        };
        // Messages show paths from the root, so it keeps the caller's spelling where that leads there.
        let real = absolute.ancestors().nth(levels).unwrap_or(&absolute);
        let spelled = folder
            .ancestors()
            .nth(levels)
            .filter(|root| Path::new(".").join(root).canonicalize().is_ok_and(|root| root == real));
        let root = spelled.unwrap_or(real).to_owned();
        let (settings, diagnostics) = parse_project(read_document(&root.join(Self::FILE))?);
        Ok(Self { root, settings, diagnostics })
    }

    /// The YAML files whose first key is `kind`, such as `flow`, outside hidden folders and in name order.
    pub fn files_of_kind(&self, kind: &str) -> Vec<PathBuf> {
        let start = Path::new(".").join(&self.root);
        let shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries = walkdir::WalkDir::new(&start).sort_by_file_name().into_iter().filter_entry(shown).flatten();
        entries
            .map(|entry| entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned())
            .filter(|path| path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml"))
            .filter(|path| read_document(path).is_ok_and(|document| file_kind(&document.text) == Some(kind)))
            .collect()
    }
}

/// Finds the mistakes in a file of any kind, and gives the warnings if there is none.
pub fn check(file: &Path, options: &Options) -> Result<Vec<Diagnostic>> {
    match file_kind(&read_document(file)?.text) {
        Some("test") => Test::open(file).map(|_| Vec::new()),
        _ => Flow::open(file)?.check(options),
    }
}

/// Reads just past the limit on a file's size, which the parser then names.
pub(crate) fn read_document(path: &Path) -> Result<Arc<Document>> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(2 * Document::MAX_BYTES as u64).read_to_string(&mut text))
        .map_err(|cause| unreadable(path, cause))?;
    Ok(Document::new(path.display().to_string(), text))
}

fn unreadable(path: &Path, cause: std::io::Error) -> Error {
    Error::Unreadable { path: path.to_owned(), cause: Arc::new(cause) }
}
