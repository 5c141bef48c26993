//! Where a file's bytes wait for the commit.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::checkpoints::{Checkpoints, Version};
use crate::file::input::Input;
use crate::file::pipe::{in_temporary_folder, temporary};
use crate::file::store::Upload;
use crate::format::Output;
use crate::{Error, Result, crash_point};

const GATHERED_BYTES: usize = 16 << 10;

/// Dropped unpublished, it leaves nothing behind.
pub trait Stage: Write + Send {
    /// Adds the first bytes of a file as they are stored.
    fn copy(&mut self, old: &Input, bytes: u64) -> io::Result<u64> {
        io::copy(&mut old.stored()?.take(bytes), self)
    }

    /// Once all is written: what the file will be known by.
    fn version(&mut self) -> io::Result<Version> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn publish(self: Box<Self>) -> io::Result<()>;
}

impl Stage for Upload {
    fn version(&mut self) -> io::Result<Version> {
        Ok(Version { stamp: self.signature(), digest: None })
    }

    fn publish(self: Box<Self>) -> io::Result<()> {
        self.finish()
    }
}

/// For a load that is only begun, to see whether an old file would take its rows.
impl Stage for io::Sink {
    fn publish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

/// Owns a stage, and ends it even while threads still hold a [`Handle`].
pub struct Staging(Handle);

#[derive(Clone)]
pub struct Handle {
    /// Gone once it is published or dropped, or a write has failed.
    stage: Arc<Mutex<Option<Box<dyn Stage>>>>,
    name: Arc<str>,
}

impl Staging {
    pub fn new(stage: Box<dyn Stage>, name: Arc<str>) -> Self {
        Self(Handle { stage: Arc::new(Mutex::new(Some(stage))), name })
    }

    pub fn handle(&self) -> Handle {
        self.0.clone()
    }

    pub fn output(&self) -> Output {
        Box::new(BufWriter::with_capacity(GATHERED_BYTES, self.handle()))
    }

    pub fn publish(self, checkpoints: Option<Checkpoints>) -> Result<()> {
        if let Some(checkpoints) = checkpoints {
            self.0.with(|stage| checkpoints.write(Some(stage.version()?))).map_err(|cause| self.0.failed(cause))?;
            crash_point("file-checkpointed");
        }
        let stage = self.0.stage.lock().take();
        stage.ok_or_else(ended).and_then(Stage::publish).map_err(|cause| self.0.failed(cause))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.0.stage.lock().take();
    }
}

impl Handle {
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub fn copy(&self, old: &Input, bytes: u64) -> Result<()> {
        match self.with(|stage| stage.copy(old, bytes)).map_err(|cause| self.failed(cause))? {
            copied if copied == bytes => Ok(()),
            _ => Err(Error::Changed { file: self.name.clone() }),
        }
    }

    pub fn add(&self, bytes: &[u8]) -> Result<()> {
        self.with(|stage| stage.write_all(bytes)).map_err(|cause| self.failed(cause))
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::Io { action: "write", file: self.name.clone(), cause }
    }

    fn with<T>(&self, work: impl FnOnce(&mut dyn Stage) -> io::Result<T>) -> io::Result<T> {
        let mut stage = self.stage.lock();
        work(stage.as_deref_mut().ok_or_else(ended)?).inspect_err(|_| *stage = None)
    }
}

pub fn ended() -> io::Error {
    io::Error::other("the load has ended")
}

impl Write for Handle {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.with(|stage| stage.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// For a pipe or a device, which cannot take bytes back: it gets none before the commit.
pub struct Spooled {
    spool: File,
    /// `None` is standard output.
    path: Option<PathBuf>,
}

impl Spooled {
    pub fn new(path: Option<PathBuf>) -> io::Result<Self> {
        Ok(Self { spool: temporary()?, path })
    }
}

impl Write for Spooled {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.spool.write(bytes).map_err(in_temporary_folder)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stage for Spooled {
    fn publish(mut self: Box<Self>) -> io::Result<()> {
        self.spool.rewind()?;
        match &self.path {
            Some(path) => io::copy(&mut self.spool, &mut OpenOptions::new().write(true).open(path)?).map(drop),
            None => {
                let mut stdout = io::stdout().lock();
                io::copy(&mut self.spool, &mut stdout).and_then(|_| stdout.flush())
            }
        }
    }
}
