//! A file that is staged beside its target and renamed over it.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::time::Duration;

use rustix::fs::Access;

use super::checkpoints::Version;
use super::direct::Direct;
use super::stage::Stage;
use super::turn::Turn;
use crate::file::input::{Content, Input};

/// A file up to this size stays in the page cache, for whoever reads it next.
const CACHED_BYTES: u64 = 16 << 20;
const BLOCK_BYTES: usize = 8 << 20;
const WRITE_BACK_BYTES: u64 = 4 << 20;
/// A page that is on its way to the disk may hold up the next write into it.
const PAGE_BYTES: u64 = 2 << 20;

pub struct LocalFile {
    turn: Turn,
    progress: WriteBack,
    direct: Option<Direct>,
}

impl LocalFile {
    /// Also gives the old file's metadata, if there is one.
    pub fn begin(path: &Path, waiting: &dyn Fn()) -> io::Result<(Self, Option<Metadata>)> {
        let turn = Turn::take(path, waiting)?;
        let old = turn.old.clone();
        if let Some(old) = &old {
            inherit(&turn.file, &turn.target, old)?;
        }
        Ok((Self { turn, progress: WriteBack::default(), direct: None }, old))
    }

    /// Puts all that was written into the file.
    fn settle(&mut self) -> io::Result<()> {
        if let Some(direct) = self.direct.take() {
            direct.end(&self.turn.file)?;
            self.progress.written = (&self.turn.file).stream_position()?;
        }
        Ok(())
    }

    /// Past any symbolic links.
    pub fn target(&self) -> &Path {
        &self.turn.target
    }
}

/// Gives `new` the owner and permissions of what it replaces, and refuses to replace what is write-protected.
pub fn inherit(new: &File, target: &Path, old: &Metadata) -> io::Result<()> {
    rustix::fs::access(target, Access::WRITE_OK)?;
    // Only root can give a file away, and only a member can choose its group.
    let _ = fchown(new, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(new, None, Some(old.gid())));
    match new.metadata()?.mode() == old.mode() {
        true => Ok(()),
        false => new.set_permissions(old.permissions()),
    }
}

impl Write for LocalFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(direct) = &mut self.direct {
            return direct.write(&self.turn.file, bytes);
        }
        let room = BLOCK_BYTES - (self.progress.written % BLOCK_BYTES as u64) as usize;
        let count = self.turn.file.write(&bytes[..bytes.len().min(room)])?;
        self.progress.advance(&self.turn.file, count as u64);
        if count == room && self.progress.written >= CACHED_BYTES {
            self.direct = Direct::begin(&self.turn.file, BLOCK_BYTES);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stage for LocalFile {
    fn copy(&mut self, old: &Input, bytes: u64) -> io::Result<u64> {
        self.settle()?;
        let copied = match &old.content {
            // From file to file the kernel copies, or only shares the blocks.
            Content::Local(path, _) => io::copy(&mut File::open(path)?.take(bytes), &mut self.turn.file)?,
            _ => io::copy(&mut old.stored()?.take(bytes), &mut self.turn.file)?,
        };
        self.progress.advance(&self.turn.file, copied);
        Ok(copied)
    }

    fn version(&mut self) -> io::Result<Version> {
        self.settle()?;
        let staged = self.turn.staged_file();
        // A coarse clock can give two versions of one size the same time.
        if Version::stamp_of(&self.turn.target).ok() == Some(Version::stamp_of(&staged)?) {
            self.turn.file.set_modified(self.turn.file.metadata()?.modified()? + Duration::from_secs(2))?;
        }
        Version::of(&staged)
    }

    fn publish(mut self: Box<Self>) -> io::Result<()> {
        self.settle()?;
        self.turn.file.sync_all()?;
        self.turn.rename()?;
        self.turn.sync_names()
    }
}

/// Sends a growing file to the disk as it is written, so that the final sync has little left to do.
#[derive(Default)]
pub struct WriteBack {
    written: u64,
    sent: u64,
}

impl WriteBack {
    pub fn advance(&mut self, file: &File, bytes: u64) {
        self.written += bytes;
        if self.written - self.sent >= WRITE_BACK_BYTES {
            let end = self.written - self.written % PAGE_BYTES;
            start_write_back(file, self.sent, end - self.sent);
            self.sent = end;
        }
    }
}

/// Only a hint: the final sync reports any failure.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn start_write_back(file: &File, offset: u64, bytes: u64) {
    use std::os::fd::AsRawFd;
    // SAFETY: the call takes no pointer, and the descriptor is open for as long as `file` is borrowed.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, bytes as _, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
fn start_write_back(_: &File, _: u64, _: u64) {}
