//! Gets the bytes of a row group's wanted columns to the `parquet` crate.

use std::io::{BufReader, Cursor, Read, Seek, SeekFrom};
use std::iter;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};

use super::Footer;
use super::pages::{Pages, Shared};
use crate::format::Ranges;

/// More than this is read page by page from a local file, so that memory stays flat.
const FETCHED_BYTES: u64 = 16 << 20;

/// Enough for a usual page header.
const HEADER_BYTES: usize = 512;

/// Shared by the units of one row group. The first to be read fetches for all.
pub struct Chunks {
    pub group: usize,
    leaves: Vec<usize>,
    /// Of each unit, if there are several.
    unit_rows: Option<usize>,
    fetched: Mutex<Option<Arc<Fetched>>>,
}

impl Chunks {
    pub fn new(group: usize, mut leaves: Vec<usize>, unit_rows: Option<usize>) -> Self {
        leaves.sort_unstable();
        Self { group, leaves, unit_rows, fetched: Mutex::default() }
    }

    pub fn fetch(&self, footer: &Footer) -> Result<Arc<Fetched>> {
        let mut fetched = self.fetched.lock();
        if let Some(fetched) = &*fetched {
            return Ok(fetched.clone());
        }
        let group = footer.metadata.row_group(self.group);
        let ranges: Vec<_> = self.leaves.iter().map(|&leaf| Footer::range(group.column(leaf))).collect();
        let bytes: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        let chunks: Vec<Chunk> = if bytes <= FETCHED_BYTES || footer.ranges.is_remote() {
            let all = footer.ranges.get_many(&ranges)?.into_iter().zip(ranges);
            all.map(|(bytes, range)| Chunk::Held { start: range.start, bytes }).collect()
        } else {
            ranges.iter().map(|_| Chunk::InFile(footer.ranges.clone())).collect()
        };
        let shared = || self.unit_rows.map(|rows| Arc::new(Shared::new(rows)));
        let chunks = self.leaves.iter().zip(chunks).map(|(&leaf, chunk)| (leaf, Arc::new(chunk), shared())).collect();
        Ok(fetched.insert(Arc::new(Fetched { group: self.group, chunks })).clone())
    }
}

pub struct Fetched {
    group: usize,
    /// By ascending leaf.
    chunks: Vec<Leaf>,
}

type Leaf = (usize, Arc<Chunk>, Option<Arc<Shared>>);

impl Fetched {
    /// The row group as if the column that starts at `first_leaf` were its only one.
    pub fn of<'a>(&'a self, footer: &'a Footer, first_leaf: usize) -> impl RowGroups + 'a {
        let chunks = &self.chunks[self.chunks.partition_point(|(leaf, ..)| *leaf < first_leaf)..];
        OneColumn { file: &footer.metadata, group: footer.metadata.row_group(self.group), chunks }
    }
}

struct OneColumn<'a> {
    file: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    chunks: &'a [Leaf],
}

impl RowGroups for OneColumn<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, index: usize) -> Result<Box<dyn PageIterator>> {
        let (leaf, chunk, shared) = &self.chunks[index];
        let pages = Pages::new(chunk.clone(), self.group.column(*leaf), self.num_rows(), shared.clone())?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.file
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// Addressed by offsets in the file.
enum Chunk {
    Held { start: u64, bytes: Bytes },
    InFile(Ranges),
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        match self {
            Chunk::Held { start, bytes } => start + bytes.len() as u64,
            Chunk::InFile(file) => file.size(),
        }
    }
}

impl ChunkReader for Chunk {
    type T = Box<dyn Read>;

    fn get_read(&self, offset: u64) -> Result<Self::T> {
        match self {
            Chunk::Held { .. } => {
                Ok(Box::new(Cursor::new(self.get_bytes(offset, self.len().saturating_sub(offset) as usize)?)))
            }
            Chunk::InFile(file) => {
                let mut reader = file.reader();
                reader.seek(SeekFrom::Start(offset))?;
                Ok(Box::new(BufReader::with_capacity(HEADER_BYTES, reader)))
            }
        }
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes> {
        match self {
            Chunk::Held { start, bytes } => {
                let outside = || ParquetError::EOF("a page lies outside its column".into());
                bytes.get_bytes(offset.checked_sub(*start).ok_or_else(outside)?, length)
            }
            Chunk::InFile(file) => Ok(file.get(offset..offset.saturating_add(length as u64))?),
        }
    }
}
