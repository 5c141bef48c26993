//! Input that comes only once. It is copied to a temporary file as it is read, since a run may start over.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::input::Stream;

/// The pipes that one run has read from, by location.
#[derive(Debug, Clone, Default)]
pub struct Pipes(Arc<Mutex<HashMap<String, Arc<Pipe>>>>);

impl Pipes {
    /// Nothing is opened before the first read.
    pub(super) fn get(&self, location: &str, open: impl Fn() -> io::Result<Stream> + Send + 'static) -> Arc<Pipe> {
        let new = || Arc::new(Pipe(Mutex::new(State { open: Box::new(open), flowing: None })));
        self.0.lock().entry(location.to_owned()).or_insert_with(new).clone()
    }
}

pub struct Pipe(Mutex<State>);

struct State {
    open: Box<dyn Fn() -> io::Result<Stream> + Send>,
    flowing: Option<Flowing>,
}

struct Flowing {
    stream: Stream,
    spool: File,
    spooled: u64,
    ended: bool,
    /// After a failure bytes may be missing, so every later read fails too.
    failure: Option<String>,
}

impl fmt::Debug for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pipe")
    }
}

impl Pipe {
    /// From the first byte.
    pub fn reader(self: &Arc<Self>) -> Stream {
        Box::new(Replay { pipe: self.clone(), at: 0 })
    }

    fn read_at(&self, at: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let State { open, flowing } = &mut *self.0.lock();
        let flowing = match flowing {
            Some(flowing) => flowing,
            None => {
                let (spool, stream) = (temporary()?, open()?);
                flowing.insert(Flowing { stream, spool, spooled: 0, ended: false, failure: None })
            }
        };
        if let Some(failure) = &flowing.failure {
            return Err(io::Error::other(failure.clone()));
        }
        if at < flowing.spooled || flowing.ended || buffer.is_empty() {
            return flowing.spool.read_at(buffer, at);
        }
        flowing.pull(buffer).inspect_err(|cause| {
            flowing.failure = (cause.kind() != io::ErrorKind::Interrupted).then(|| cause.to_string());
        })
    }
}

impl Flowing {
    fn pull(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.spool.write_all(&buffer[..count]).map_err(in_temporary_folder)?;
        self.spooled += count as u64;
        self.ended = count == 0;
        Ok(count)
    }
}

struct Replay {
    pipe: Arc<Pipe>,
    at: u64,
}

impl Read for Replay {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.pipe.read_at(self.at, buffer)?;
        self.at += count as u64;
        Ok(count)
    }
}

/// A file without a name, which goes when it is closed.
pub fn temporary() -> io::Result<File> {
    tempfile::tempfile().map_err(in_temporary_folder)
}

pub fn in_temporary_folder(cause: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    io::Error::other(format!("its copy in {} failed: {cause}; set TMPDIR to another folder", folder.display()))
}
