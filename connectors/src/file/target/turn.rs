//! Runs that write one path take turns.
//!
//! A turn is the lock on a hidden file beside the target, which its holder removes or renames when it is done. So
//! whoever gets the lock on a file that is still there has found what a killed run left.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const MOST_LINKS: usize = 40;
/// Leaves room in a name for what marks it as staged.
const NAME_BYTES: usize = 200;

pub struct Turn {
    /// Past any symbolic links.
    pub target: PathBuf,
    /// What is at `target` now that it is this run's turn.
    pub old: Option<Metadata>,
    /// Locked, new and empty.
    pub file: File,
    /// Until it has become the target.
    path: Option<PathBuf>,
    made: MadeFolders,
}

impl Turn {
    pub fn take(path: &Path, waiting: &dyn Fn()) -> io::Result<Self> {
        let target = follow_links(path)?;
        let path = beside(&target, "tmp");
        let (mut made, mut has_waited) = (MadeFolders::default(), false);
        loop {
            if !folder_of(&path).exists() {
                made.make(folder_of(&path))?;
            }
            // Nobody may open the new file who could not open the old.
            let mode = target.metadata().map_or(0o666, |old| old.mode() & 0o666);
            let (file, is_new) = match OpenOptions::new().write(true).create_new(true).mode(mode).open(&path) {
                Ok(file) => (file, true),
                // A run that failed has just removed the folder that it made.
                Err(cause) if cause.kind() == ErrorKind::NotFound && !folder_of(&path).exists() => continue,
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => match unless_missing(open_to_lock(&path))? {
                    Some(file) => (file, false),
                    None => continue,
                },
                Err(cause) => return Err(cause),
            };
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    if !std::mem::replace(&mut has_waited, true) {
                        waiting();
                    }
                    file.lock()?;
                }
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
            if unless_missing(path.symlink_metadata())?.map(|there| there.ino()) != Some(file.metadata()?.ino()) {
                continue;
            }
            if is_new {
                let mut turn = Self { target, old: None, file, path: Some(path), made };
                turn.old = unless_missing(turn.target.metadata())?;
                return Ok(turn);
            }
            fs::remove_file(&path)?;
        }
    }

    /// Where [`Self::file`] is.
    pub fn staged_file(&self) -> PathBuf {
        beside(&self.target, "tmp")
    }

    /// Where a folder is staged during this turn.
    pub fn staged_folder(&self) -> PathBuf {
        beside(&self.target, "part")
    }

    /// Puts the locked file in the target's place, which ends the turn.
    pub fn rename(&mut self) -> io::Result<()> {
        self.path.iter().try_for_each(|path| fs::rename(path, &self.target))?;
        self.path = None;
        Ok(())
    }

    /// Makes the target's name durable, and those of the folders that were made for it.
    pub fn sync_names(&mut self) -> io::Result<()> {
        let made = std::mem::take(&mut self.made.0);
        made.iter().chain([&self.target]).try_for_each(|path| sync_folder(folder_of(path)))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            let _ = fs::remove_file(path);
        }
    }
}

/// Outermost first. Dropped, it removes those that are empty.
#[derive(Default)]
struct MadeFolders(Vec<PathBuf>);

impl MadeFolders {
    fn make(&mut self, folder: &Path) -> io::Result<()> {
        let missing = folder.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
        self.0.splice(..0, missing.map(Path::to_owned).collect::<Vec<_>>().into_iter().rev());
        fs::create_dir_all(folder)
    }
}

impl Drop for MadeFolders {
    fn drop(&mut self) {
        let _ = self.0.iter().rev().try_for_each(fs::remove_dir);
    }
}

fn open_to_lock(path: &Path) -> io::Result<File> {
    let open = |write| OpenOptions::new().read(true).write(write).custom_flags(libc::O_NOFOLLOW).open(path);
    // NFS locks only what is open for writing, which another user's file may not allow.
    open(true).or_else(|_| open(false))
}

fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path: PathBuf = path.components().collect();
    for _ in 0..MOST_LINKS {
        let Ok(link) = fs::read_link(&path) else { return Ok(path) };
        path = folder_of(&path).join(link).components().collect();
    }
    Err(io::Error::other("its links form a loop"))
}

pub fn beside(target: &Path, extension: &str) -> PathBuf {
    let name = target.file_name().unwrap_or_default().as_bytes();
    let name = [b".", &name[..name.len().min(NAME_BYTES)], b".thalweg.", extension.as_bytes()].concat();
    folder_of(target).join(OsStr::from_bytes(&name))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some file systems cannot sync a folder, and a drop box cannot be opened.
        Err(cause) if [ErrorKind::InvalidInput, ErrorKind::PermissionDenied].contains(&cause.kind()) => Ok(()),
        result => result,
    }
}
