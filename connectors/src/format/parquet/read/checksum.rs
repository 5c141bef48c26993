//! Holds each page against the checksum in its header, which the `parquet` crate does not give out.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

/// Serves one page reader, which opens a header with `get_read` and then takes its page with `get_bytes`.
pub struct Checked<R> {
    chunk: Arc<R>,
    /// The last two offsets that were opened. The later may be that of the page itself.
    opened: Mutex<[u64; 2]>,
}

impl<R> Checked<R> {
    pub fn new(chunk: Arc<R>) -> Self {
        Self { chunk, opened: Mutex::default() }
    }
}

impl<R: Length> Length for Checked<R> {
    fn len(&self) -> u64 {
        self.chunk.len()
    }
}

impl<R: ChunkReader> ChunkReader for Checked<R> {
    type T = R::T;

    fn get_read(&self, offset: u64) -> Result<R::T> {
        let mut opened = self.opened.lock();
        if opened[1] != offset {
            *opened = [opened[1], offset];
        }
        self.chunk.get_read(offset)
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes> {
        let start = self.opened.lock().iter().copied().rfind(|start| *start < offset).unwrap_or(offset);
        let header = self.chunk.get_bytes(start, (offset - start) as usize)?;
        let page = self.chunk.get_bytes(offset, length)?;
        if let Some(stated) = checksum(&header) {
            let mut crc = flate2::Crc::new();
            crc.update(&page);
            if crc.sum() != stated {
                return Err(ParquetError::General("a page does not match its checksum".into()));
            }
        }
        Ok(page)
    }
}

/// A header starts with the page's type, its two sizes and perhaps the checksum, in Thrift's compact protocol.
fn checksum(mut header: &[u8]) -> Option<u32> {
    /// The field with the next number is an `i32`.
    const NEXT_INTEGER: u8 = 0x15;
    let mut fields = std::iter::from_fn(|| {
        let rest = header.strip_prefix(&[NEXT_INTEGER])?;
        let (digits, after) = rest.split_at(rest.iter().position(|byte| *byte < 0x80)? + 1);
        header = after;
        Some(digits.iter().rfold(0, |all, byte| all << 7 | u32::from(byte & 0x7f)))
    });
    fields.nth(3).map(|zigzag: u32| (zigzag >> 1) ^ (zigzag & 1).wrapping_neg())
}
