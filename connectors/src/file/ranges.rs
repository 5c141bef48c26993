//! Reading a file at any offset.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};

use super::store::{Object, ReadAhead};

/// An open file that any number of threads read at once. A range past its end is an error.
#[derive(Debug, Clone)]
pub struct Ranges {
    storage: Storage,
    start: u64,
    len: u64,
    meter: Meter,
}

#[derive(Debug, Clone)]
pub(super) enum Storage {
    File(Arc<File>),
    Memory(Bytes),
    Object(Arc<Object>),
}

/// Counts the stored bytes that were read, for showing progress.
#[derive(Debug, Clone, Default)]
pub(super) struct Meter(Arc<AtomicU64>);

impl Meter {
    fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn take(&self) -> u64 {
        self.0.swap(0, Ordering::Relaxed)
    }
}

impl Ranges {
    pub(super) fn new(storage: Storage, len: u64, meter: Meter) -> Self {
        Self { storage, start: 0, len, meter }
    }

    pub(crate) fn up_to(self, end: u64) -> Self {
        Self { len: self.len.min(end), ..self }
    }

    pub(crate) fn skip(self, bytes: u64) -> Self {
        Self { start: self.start + bytes, len: self.len.saturating_sub(bytes), ..self }
    }

    pub fn size(&self) -> u64 {
        self.len
    }

    /// Whether each call is a request to a server.
    pub fn is_remote(&self) -> bool {
        matches!(self.storage, Storage::Object(_))
    }

    /// Fills `buffer`.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let range = offset..offset.saturating_add(buffer.len() as u64);
        match &self.storage {
            Storage::File(file) => file.read_exact_at(buffer, self.stored(&range)?.start),
            _ => self.get(range).map(|bytes| buffer.copy_from_slice(&bytes)),
        }
    }

    pub fn get(&self, range: Range<u64>) -> io::Result<Bytes> {
        let range = self.stored(&range)?;
        match &self.storage {
            Storage::File(file) => {
                let len = (range.end - range.start) as usize;
                let mut buffer = Vec::with_capacity(len);
                while buffer.len() < len {
                    let offset = range.start + buffer.len() as u64;
                    if retry_on_intr(|| pread(&**file, spare_capacity(&mut buffer), offset))? == 0 {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                }
                buffer.truncate(len);
                Ok(buffer.into())
            }
            Storage::Memory(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            Storage::Object(object) => object.fetch(range).wait(),
        }
    }

    /// From an object store, near ranges are fetched together and the others in parallel.
    pub fn get_many(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        match &self.storage {
            Storage::Object(object) => {
                object.fetch_many(ranges.iter().map(|range| self.stored(range)).collect::<io::Result<_>>()?).wait()
            }
            _ => ranges.iter().map(|range| self.get(range.clone())).collect(),
        }
    }

    /// Reads ahead from an object store, and is otherwise not buffered.
    pub fn reader(&self) -> impl Read + Seek + Send + Sync + use<> {
        Cursor { ranges: self.clone(), at: 0, ahead: ReadAhead::default() }
    }

    /// Where a range that is about to be read lies in the storage.
    fn stored(&self, range: &Range<u64>) -> io::Result<Range<u64>> {
        if range.start > range.end || range.end > self.len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.meter.add(range.end - range.start);
        Ok(self.start + range.start..self.start + range.end)
    }
}

struct Cursor {
    ranges: Ranges,
    at: u64,
    ahead: ReadAhead,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut count = self.ranges.len.saturating_sub(self.at).min(buffer.len() as u64) as usize;
        match &self.ranges.storage {
            _ if count == 0 => {}
            Storage::Object(object) => {
                count = self.ahead.read(
                    object,
                    self.ranges.start + self.at..self.ranges.start + self.ranges.len,
                    &mut buffer[..count],
                )?;
                self.ranges.meter.add(count as u64);
            }
            _ => self.ranges.read_at(self.at, &mut buffer[..count])?,
        }
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.ranges.len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}
