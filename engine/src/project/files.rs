//! Where a project's definitions come from: its folder, a deployed version, or either with some files replaced.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use thalweg_dsl::Document;

/// The files of a folder, each with the letters and digits of its name, unless that was cut short.
pub(crate) type Stems = Arc<[(Option<String>, PathBuf)]>;

/// The texts of files, by their paths from the root.
pub(crate) type Texts = BTreeMap<PathBuf, Arc<str>>;

/// Clones share what they hold.
#[derive(Debug, Clone, Default)]
pub(crate) struct Files {
    root: PathBuf,
    /// `None` hides the file in the folder.
    held: Arc<RwLock<BTreeMap<PathBuf, Option<Arc<str>>>>>,
    /// Whether a file that is not held is missing, whatever the folder has.
    is_closed: bool,
    /// The catalog's folders as they were last listed, so that many flows need one listing.
    pub catalogs: Arc<Mutex<BTreeMap<PathBuf, Stems>>>,
}

impl Files {
    pub fn in_folder(root: &Path) -> Self {
        Self { root: root.to_owned(), ..Self::default() }
    }

    /// These texts, and no others.
    pub fn only(root: &Path, texts: Texts) -> Self {
        let held = texts.into_iter().map(|(path, text)| (path, Some(text))).collect();
        Self { root: root.to_owned(), held: Arc::new(RwLock::new(held)), is_closed: true, ..Self::default() }
    }

    pub fn with(&self, changes: impl IntoIterator<Item = (PathBuf, Option<String>)>) -> Self {
        let mut held = self.held.read().clone();
        held.extend(changes.into_iter().map(|(path, text)| (self.key(&path), text.map(Arc::from))));
        Self { held: Arc::new(RwLock::new(held)), catalogs: Arc::default(), ..self.clone() }
    }

    /// Replaces a file for all who share these.
    pub fn hold(&self, path: &Path, text: &str) {
        self.held.write().insert(self.key(path), Some(text.into()));
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// The path from the root, however it is spelled.
    pub fn key(&self, path: &Path) -> PathBuf {
        let real = |folder: &Path| Path::new(".").join(folder).canonicalize().ok();
        let by_real_folders = || {
            let folder = real(path.parent()?)?;
            Some(folder.strip_prefix(real(&self.root)?).ok()?.join(path.file_name()?))
        };
        match path.strip_prefix(&self.root) {
            Ok(within) if within.is_relative() => tidy(within),
            _ => by_real_folders().unwrap_or_else(|| tidy(path)),
        }
    }

    /// Reads no more than `limit` bytes from a disk.
    pub fn text(&self, path: &Path, limit: u64) -> io::Result<String> {
        let held = self.held.read();
        match (!held.is_empty()).then(|| held.get(&self.key(path))).flatten() {
            Some(Some(text)) => Ok(text.to_string()),
            None if !self.is_closed => {
                // Without room, the first reads take a few bytes each.
                let mut text = String::with_capacity(4096);
                std::fs::File::open(path)?.take(limit).read_to_string(&mut text).map(|_| text)
            }
            None => Err(io::Error::new(ErrorKind::NotFound, "it is not deployed; see `thalweg deploy`")),
            Some(None) => Err(io::Error::new(ErrorKind::NotFound, "it is removed")),
        }
    }

    /// Reads just past the limit on a file's size, which the parser then names.
    pub fn document(&self, path: &Path) -> io::Result<Arc<Document>> {
        Ok(Document::new(path.display().to_string(), self.text(path, 2 * Document::MAX_BYTES as u64)?))
    }

    /// The YAML files in and below a folder, outside hidden ones and in name order.
    pub fn yaml_under(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths = self.list(folder, usize::MAX)?;
        paths.sort();
        Ok(paths)
    }

    /// The YAML files of one folder, in any order.
    pub fn yaml_in(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        self.list(folder, 1)
    }

    fn list(&self, folder: &Path, depth: usize) -> io::Result<Vec<PathBuf>> {
        let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
        let (start, shown) = (self.key(folder), folder.strip_prefix(".").unwrap_or(folder));
        let held = self.held.read();
        let within = held.range(start.clone()..).map_while(|(key, text)| Some((key.strip_prefix(&start).ok()?, text)));
        let mut paths: Vec<PathBuf> = within
            .filter(|(below, text)| text.is_some() && below.is_relative() && !below.iter().any(is_hidden))
            .filter(|(below, _)| below.iter().count() <= depth)
            .map(|(below, _)| shown.join(below))
            .collect();
        if !self.is_closed {
            let walk = walkdir::WalkDir::new(Path::new(".").join(folder)).max_depth(depth).into_iter();
            for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
                let path = match entry {
                    Ok(entry) => entry.into_path(),
                    Err(cause) if cause.depth() > 0 => continue,
                    Err(cause) if cause.io_error().is_some_and(|cause| cause.kind() == ErrorKind::NotFound) => break,
                    Err(cause) => return Err(cause.into()),
                };
                let path = path.strip_prefix(".").unwrap_or(&path);
                let is_held = || path.strip_prefix(shown).is_ok_and(|below| held.contains_key(&start.join(below)));
                paths.extend((held.is_empty() || !is_held()).then(|| path.to_owned()));
            }
        }
        paths.retain(|path| path.extension().is_some_and(|end| end == "yaml" || end == "yml"));
        Ok(paths)
    }
}

/// Without `.`, and with `..` only at the start.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => _ = tidy.pop(),
            part => tidy.push(part),
        }
    }
    tidy
}
