//! Tells a run that goes on from one that was killed, and carries a request to cancel it to its process.
//!
//! A run holds the lock on an empty file, which the system frees however the process ends. A byte in the file asks it
//! to stop.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

pub struct Presence {
    file: File,
    path: PathBuf,
}

impl Presence {
    pub fn claim(folder: &Path, run: i64) -> io::Result<Self> {
        let path = path(folder, run);
        let file = File::create(&path)?;
        file.lock()?;
        Ok(Self { file, path })
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() > 0)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // A file that stays is unlocked, which means the same.
        let _ = fs::remove_file(&self.path);
    }
}

/// Where the file cannot be looked at, the run is taken at its word.
pub fn has_gone(folder: &Path, run: i64) -> bool {
    let path = path(folder, run);
    match File::open(&path).map_err(TryLockError::Error).and_then(|file| file.try_lock_shared()) {
        Ok(()) => {
            let _ = fs::remove_file(path);
            true
        }
        Err(TryLockError::WouldBlock) => false,
        Err(TryLockError::Error(error)) => error.kind() == ErrorKind::NotFound,
    }
}

/// Whether the run was still there to be asked.
pub fn ask_to_stop(folder: &Path, run: i64) -> io::Result<bool> {
    match File::options().append(true).open(path(folder, run)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        file => file?.write_all(b"x").map(|()| true),
    }
}

pub fn is_asked_to_stop(folder: &Path, run: i64) -> bool {
    fs::metadata(path(folder, run)).is_ok_and(|file| file.len() > 0)
}

fn path(folder: &Path, run: i64) -> PathBuf {
    folder.join(format!("{run}.running"))
}
