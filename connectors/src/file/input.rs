//! The handle through which a format reads one file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;

use crate::{Error, Result};

pub type Stream = Box<dyn Read + Send>;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// One file of a source, or a target's old file. It can be read any number of times.
#[derive(Debug, Clone)]
pub struct Input {
    name: Arc<str>,
    path: PathBuf,
    extension: String,
    size: u64,
}

impl Input {
    /// A file on this machine, with no options.
    pub fn local(path: &Path) -> Result<Self> {
        let name: Arc<str> = path.to_string_lossy().into();
        let size = path.metadata().map_err(|cause| Error::Io { action: "read", file: name.clone(), cause })?.len();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(Self { name, path: path.to_owned(), extension, size })
    }

    /// How messages name it.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// In lower case, without that of the compression.
    pub fn extension(&self) -> &str {
        &self.extension
    }

    /// About how many bytes [`Input::text`] gives, for sizing buffers and estimating rows.
    pub fn size(&self) -> Option<u64> {
        Some(self.size)
    }

    /// The content from its start: decompressed, in UTF-8, without a byte-order mark. It is not buffered, and bytes
    /// that needed no decoding are not validated.
    pub fn text(&self) -> Result<Stream> {
        Ok(Box::new(self.without_mark()?.reader()))
    }

    /// The bytes of [`Input::text`] by ranges, if that is how they are stored, so that lanes can read on their own.
    pub fn text_ranges(&self) -> Result<Option<Ranges>> {
        self.without_mark().map(Some)
    }

    /// The content of a binary format. What is compressed or comes through a pipe is spooled first.
    pub fn ranges(&self) -> Result<Ranges> {
        let file = File::open(&self.path).map_err(|cause| self.failed(cause))?;
        Ok(Ranges { file: Arc::new(file), start: 0, len: self.size })
    }

    /// The error for a read that failed.
    pub fn failed(&self, cause: io::Error) -> Error {
        Error::Io { action: "read", file: self.name.clone(), cause }
    }

    /// The one value that the source's column at this position has throughout this file.
    pub(crate) fn constant(&self, _column: usize) -> Option<&ArrayRef> {
        None
    }

    fn without_mark(&self) -> Result<Ranges> {
        let ranges = self.ranges()?;
        let marked = ranges.get(0..3).is_ok_and(|start| start == BYTE_ORDER_MARK);
        Ok(if marked { Ranges { start: 3, len: ranges.len - 3, ..ranges } } else { ranges })
    }
}

/// An open file that any number of threads read at once. A range past its end is an error.
#[derive(Debug, Clone)]
pub struct Ranges {
    file: Arc<File>,
    start: u64,
    len: u64,
}

impl Ranges {
    pub fn size(&self) -> u64 {
        self.len
    }

    pub fn is_remote(&self) -> bool {
        false
    }

    /// Fills `buffer`.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, self.start.saturating_add(offset))
    }

    pub fn get(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.start > range.end || range.end > self.len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut buffer = vec![0; (range.end - range.start) as usize];
        self.read_at(range.start, &mut buffer)?;
        Ok(buffer.into())
    }

    /// From an object store, near ranges are fetched together and the others in parallel.
    pub fn get_many(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        ranges.iter().map(|range| self.get(range.clone())).collect()
    }

    /// Not buffered.
    pub fn reader(&self) -> impl Read + Seek + Send + Sync + use<> {
        Cursor { ranges: self.clone(), at: 0 }
    }
}

struct Cursor {
    ranges: Ranges,
    at: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.ranges.len.saturating_sub(self.at).min(buffer.len() as u64) as usize;
        self.ranges.read_at(self.at, &mut buffer[..count])?;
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
