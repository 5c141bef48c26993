//! The handle through which a format reads one file.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use parking_lot::Mutex;

use super::compression::Compression;
use super::encoding::Charset;
use super::location::Suffix;
use super::pipe::{Pipe, temporary};
use super::ranges::{Meter, Ranges, Storage};
use super::store::{self, Object};
use crate::share::Slice;
use crate::{Error, Result};

pub type Stream = Box<dyn Read + Send>;

/// Buffers come back here, so that their pages are faulted in only once.
pub type Pool = Arc<Mutex<Vec<Vec<u8>>>>;

const LONGEST_MARK: u64 = 3;

/// One file of a source, or a target's old file. It can be read any number of times.
#[derive(Debug, Clone)]
pub struct Input {
    name: Arc<str>,
    suffix: Suffix,
    pub(super) content: Content,
    /// Unless a byte-order mark says otherwise.
    pub(super) charset: Charset,
    /// By position in the source's columns.
    pub(super) constants: Vec<(usize, ArrayRef)>,
    pub(super) meter: Meter,
    /// Set while it is read with other files.
    pub(super) pool: Option<Pool>,
    slice: Option<Slice>,
    /// No stored byte from here on is read.
    end: u64,
}

#[derive(Debug, Clone)]
pub(super) enum Content {
    Local(Arc<Path>, Stamp),
    Object(Arc<Object>),
    Memory(Bytes),
    Pipe(Arc<Pipe>),
}

/// What tells one state of a local file from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    pub inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), size: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) }
    }
}

impl std::fmt::Display for Stamp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}.{}", self.inode, self.size, self.modified.0, self.modified.1)
    }
}

impl Input {
    /// A file on this machine, with no options.
    pub fn local(path: &Path) -> Result<Self> {
        let name: Arc<str> = path.to_string_lossy().into();
        let metadata = path.metadata().map_err(|cause| Error::Io { action: "read", file: name.clone(), cause })?;
        Ok(Self::new(name, Content::Local(path.into(), Stamp::from(&metadata))))
    }

    pub(super) fn new(name: Arc<str>, content: Content) -> Self {
        let (suffix, constants, meter) = (Suffix::of(&name), Vec::new(), Meter::default());
        let charset = Charset::UTF_8;
        Self { name, suffix, content, charset, constants, meter, pool: None, slice: None, end: u64::MAX }
    }

    pub(crate) fn in_memory(name: Arc<str>, bytes: Bytes) -> Self {
        Self::new(name, Content::Memory(bytes))
    }

    pub(crate) fn sliced(&self, slice: Option<Slice>) -> Self {
        Self { slice, ..self.clone() }
    }

    /// The file as it was before it grew past so many bytes.
    pub(super) fn up_to(&self, end: u64) -> Self {
        Self { end, ..self.clone() }
    }

    /// The part of it that is to be read, unless that is all.
    pub fn slice(&self) -> Option<&Slice> {
        self.slice.as_ref()
    }

    pub(crate) fn pool(&self) -> Pool {
        self.pool.clone().unwrap_or_default()
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.suffix.compression.is_some()
    }

    /// What tells this state of it from another, on any machine.
    pub(super) fn version(&self) -> String {
        match &self.content {
            Content::Local(_, Stamp { size, modified, .. }) => format!("{size} {modified:?}"),
            Content::Object(object) => format!("{} {}", object.size(), object.version()),
            Content::Memory(_) | Content::Pipe(_) => String::new(),
        }
    }

    /// The same file in the encoding that it names itself, unless `format.encoding` named another.
    pub fn declaring(&self, label: &str) -> Result<Self> {
        let declared = Charset::by_label(Some(label), &self.name)?;
        // A file that could be read as far as its declaration is not in UTF-16, whatever it says.
        let applies = self.charset == Charset::UTF_8 && !declared.needs_mark();
        Ok(Self { charset: if applies { declared } else { self.charset }, ..self.clone() })
    }

    /// The name of its encoding, unless a byte-order mark says otherwise.
    pub fn encoding(&self) -> &'static str {
        self.charset.name()
    }

    /// How messages name it.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// In lower case, without that of the compression.
    pub fn extension(&self) -> &str {
        &self.suffix.extension
    }

    /// About how many bytes [`Input::text`] gives, for sizing buffers and estimating rows.
    pub fn size(&self) -> Option<u64> {
        Some(self.stored_size()?.saturating_mul(self.suffix.compression.map_or(1, |_| Compression::RATIO)))
    }

    /// The content from its start: decompressed, in UTF-8, without a byte-order mark. It is not buffered, and bytes
    /// that needed no decoding are not validated.
    pub fn text(&self) -> Result<Stream> {
        let (charset, _, bytes) = self.after_mark().map_err(|cause| self.failed(cause))?;
        Ok(charset.decode(bytes))
    }

    /// The bytes of [`Input::text`] by ranges, if that is how they are stored, so that lanes can read on their own.
    pub fn text_ranges(&self) -> Result<Option<Ranges>> {
        if matches!(self.content, Content::Object(_)) { Ok(None) } else { self.plain_text() }
    }

    /// As [`Input::text_ranges`], also where each range is a request.
    pub fn plain_text(&self) -> Result<Option<Ranges>> {
        if self.is_compressed() || matches!(self.content, Content::Pipe(_)) {
            return Ok(None);
        }
        let ranges = self.ranges()?;
        let start = ranges.get(0..ranges.size().min(LONGEST_MARK)).map_err(|cause| self.failed(cause))?;
        let (charset, mark) = self.charset.or_marked(&start);
        Ok((charset == Charset::UTF_8).then(|| ranges.skip(mark as u64)))
    }

    /// The content of a binary format. What is compressed or comes through a pipe is spooled first.
    pub fn ranges(&self) -> Result<Ranges> {
        match self.suffix.compression {
            None => self.stored_ranges(),
            Some(_) => self.unpacked().and_then(spool),
        }
        .map_err(|cause| self.failed(cause))
    }

    /// The error for a read that failed.
    pub fn failed(&self, cause: io::Error) -> Error {
        match store::is_change(&cause) {
            true => Error::Changed { file: self.name.clone() },
            false => Error::Io { action: "read", file: self.name.clone(), cause },
        }
    }

    /// The one value that the source's column at this position has throughout this file.
    pub(crate) fn constant(&self, column: usize) -> Option<&ArrayRef> {
        self.constants.iter().find(|(position, _)| *position == column).map(|(_, value)| value)
    }

    /// Unknown for a pipe.
    pub(super) fn stored_size(&self) -> Option<u64> {
        Some(self.end.min(match &self.content {
            Content::Local(_, stamp) => stamp.size,
            Content::Object(object) => object.size(),
            Content::Memory(bytes) => bytes.len() as u64,
            Content::Pipe(_) => return None,
        }))
    }

    /// Fails if a local file is no longer as it was listed. An object is checked with each request.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        match &self.content {
            Content::Local(path, stamp) if !path.metadata().is_ok_and(|now| Stamp::from(&now) == *stamp) => {
                Err(Error::Changed { file: self.name.clone() })
            }
            _ => Ok(()),
        }
    }

    /// The charset, the length of the byte-order mark, and the decompressed bytes after it.
    pub(super) fn after_mark(&self) -> io::Result<(Charset, usize, Stream)> {
        let (mut bytes, mut start) = (self.unpacked()?, Vec::new());
        bytes.by_ref().take(LONGEST_MARK).read_to_end(&mut start)?;
        let (charset, mark) = self.charset.or_marked(&start);
        Ok((charset, mark, Box::new(io::Cursor::new(start.split_off(mark)).chain(bytes))))
    }

    pub(super) fn stored(&self) -> io::Result<Stream> {
        match &self.content {
            Content::Pipe(pipe) => Ok(pipe.reader()),
            _ => Ok(Box::new(self.stored_ranges()?.reader())),
        }
    }

    pub(super) fn stored_ranges(&self) -> io::Result<Ranges> {
        let storage = match &self.content {
            Content::Local(path, _) => Storage::File(Arc::new(File::open(path)?)),
            Content::Object(object) => Storage::Object(object.clone()),
            Content::Memory(bytes) => Storage::Memory(bytes.clone()),
            Content::Pipe(pipe) => return spool(pipe.reader()),
        };
        Ok(Ranges::new(storage, self.stored_size().unwrap_or_default(), self.meter.clone()))
    }

    fn unpacked(&self) -> io::Result<Stream> {
        match self.suffix.compression {
            Some(compression) => compression.decompress(self.stored()?),
            None => self.stored(),
        }
    }
}

fn spool(mut bytes: Stream) -> io::Result<Ranges> {
    let mut file = temporary()?;
    let len = io::copy(&mut bytes, &mut file)?;
    Ok(Ranges::new(Storage::File(Arc::new(file)), len, Meter::default()))
}
