//! Changes a set of a project's files, all or none, even across a crash.
//!
//! A journal names the files, and each new text is staged beside its file. Renaming the journal is the commit. Whoever
//! next opens the project removes what was staged before that point, or puts in place what is left after it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use thalweg_connectors::crash_point;
use thalweg_dsl::masked;

use crate::{Error, Result};

const VERSION: u32 = 1;
const LOCK: &str = ".thalweg/rewrite.lock";
const STAGING: &str = ".thalweg/rewrite-staging.json";
const COMMITTED: &str = ".thalweg/rewrite-committed.json";
/// For more files than this, one flush of the file system is quicker than one of each.
const FEW_FILES: usize = 64;

/// `None` stands for a file that is not there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    pub path: PathBuf,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl FileChange {
    /// In the unified form, without secrets.
    pub fn diff(&self) -> String {
        let name =
            |text: &Option<String>| text.as_ref().map_or("/dev/null".into(), |_| self.path.display().to_string());
        let [old, new] = [&self.old, &self.new].map(|text| masked(text.as_deref().unwrap_or_default()));
        let mut options = diffy::DiffOptions::new();
        options.set_original_filename(name(&self.old)).set_modified_filename(name(&self.new));
        options.create_patch(&old, &new).to_string()
    }
}

#[derive(Serialize, Deserialize)]
struct Journal {
    rewrite: u32,
    /// Each path from the root, and whether it gets a new text or is removed.
    files: Vec<(PathBuf, bool)>,
}

/// Writes nothing if a file has neither its `old` text nor its `new` one.
pub fn write_all(root: &Path, changes: &[FileChange]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let root = at("find", root, Path::new(".").join(root).canonicalize())?;
    let _turn = take_turn(&root)?;
    settle(&root)?;
    let files = changes.iter().map(|change| Ok((within(&root, change)?, change.new.is_some())));
    let journal = Journal { rewrite: VERSION, files: files.collect::<Result<_>>()? };
    let staged = stage(&root, &journal, changes);
    crash_point("rewrite-staged");
    let committed = staged.and_then(|()| at("write", &root, fs::rename(root.join(STAGING), root.join(COMMITTED))));
    committed.and(settle(&root))
}

/// Finishes or undoes what a crash left.
pub(crate) fn recover(root: &Path) -> Result<()> {
    if !root.join(COMMITTED).exists() && !root.join(STAGING).exists() {
        return Ok(());
    }
    let _turn = take_turn(root)?;
    settle(root)
}

fn take_turn(root: &Path) -> Result<File> {
    let path = root.join(LOCK);
    let file = fs::create_dir_all(folder_of(&path)).and_then(|()| File::create(&path));
    at("lock", &path, file.and_then(|file| file.lock().map(|()| file)))
}

/// The path of the real file, so that a link stays one.
fn within(root: &Path, FileChange { path, old, new }: &FileChange) -> Result<PathBuf> {
    // Two runs may take in the same change at once.
    if ![old, new].contains(&&at("read", path, unless_missing(fs::read_to_string(path)))?) {
        let cause = "it has changed in the meantime, so nothing was written; run the command again".to_owned();
        return Err(Error::Failed { what: path.display().to_string(), cause });
    }
    let real = if old.is_some() && new.is_some() { path.canonicalize() } else { std::path::absolute(path) };
    let real = at("find", path, real)?;
    Ok(real.strip_prefix(root).unwrap_or(&real).to_owned())
}

fn stage(root: &Path, journal: &Journal, changes: &[FileChange]) -> Result<()> {
    let list = root.join(STAGING);
    let text = serde_json::to_vec(journal).map_err(io::Error::other);
    at("write", &list, text.and_then(|text| fs::write(&list, text)))?;
    let mut written = vec![list];
    for ((path, _), change) in journal.files.iter().zip(changes) {
        let path = root.join(path);
        // A removal stages an empty file, which shows that the folder can be changed.
        let write = || {
            fs::create_dir_all(folder_of(&path))?;
            let mut file = File::create(staged(&path))?;
            if let Some(old) = unless_missing(path.metadata())? {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(change.new.as_deref().unwrap_or_default().as_bytes())
        };
        at("write", &change.path, write())?;
        written.push(staged(&path));
    }
    flush(root, &written)?;
    flush_folders(root, &written)
}

fn settle(root: &Path) -> Result<()> {
    let (staging, committed) = (root.join(STAGING), root.join(COMMITTED));
    if let Some(text) = at("read", &staging, unless_missing(fs::read(&staging)))? {
        // Nothing was staged yet if the journal is cut short.
        for (path, _) in serde_json::from_slice(&text).map_or(Vec::new(), |journal: Journal| journal.files) {
            // What could not be made cannot be removed either.
            let _ = fs::remove_file(staged(&root.join(path)));
        }
        at("remove", &staging, fs::remove_file(&staging))?;
    }
    let Some(text) = at("read", &committed, unless_missing(fs::read(&committed)))? else { return Ok(()) };
    let Ok(Journal { rewrite: VERSION, files }) = serde_json::from_slice(&text) else {
        let cause =
            "it lists changes to files that are not finished; open the project with the Thalweg that began them";
        return Err(Error::Failed { what: committed.display().to_string(), cause: cause.to_owned() });
    };
    flush_folders(root, std::slice::from_ref(&committed))?;
    let paths: Vec<PathBuf> = files.iter().map(|(path, _)| root.join(path)).collect();
    for (path, (_, is_written)) in paths.iter().zip(&files).filter(|(path, _)| staged(path).exists()) {
        let done = match is_written {
            true => fs::rename(staged(path), path),
            false => unless_missing(fs::remove_file(path)).and_then(|_| fs::remove_file(staged(path))),
        };
        at("finish writing", path, done)?;
        crash_point("rewrite-midway");
    }
    flush_folders(root, &paths)?;
    at("remove", &committed, fs::remove_file(&committed))
}

fn flush(root: &Path, paths: &[impl AsRef<Path>]) -> Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() > FEW_FILES {
        return at("flush", root, File::open(root).and_then(|root| Ok(rustix::fs::syncfs(root)?)));
    }
    paths.iter().map(AsRef::as_ref).try_for_each(|path| at("flush", path, File::open(path).and_then(|f| f.sync_all())))
}

fn flush_folders(root: &Path, files: &[PathBuf]) -> Result<()> {
    flush(root, &Vec::from_iter(BTreeSet::from_iter(files.iter().map(|file| folder_of(file)))))
}

fn staged(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.staged", path.file_name().unwrap_or_default().display()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn at<T>(action: &'static str, path: &Path, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|cause| Error::io(action, path, cause))
}
