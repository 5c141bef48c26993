//! Finds the messages of a file by its footer, and those of a stream one after another.

use std::ops::Range;
use std::sync::Arc;
use std::vec;

use arrow::datatypes::SchemaRef;
use arrow::error::{ArrowError, Result};
use arrow::ipc;
use bytes::Bytes;

use crate::format::Ranges;

const MAGIC: &[u8] = b"ARROW1";

/// Precedes a message's length, since Arrow 0.15.
const MARKER: [u8; 4] = [0xff; 4];

/// How much is read along with a header.
const LOCAL_AHEAD: u64 = 16 * 1024;
const REMOTE_AHEAD: u64 = 8 << 20;

/// No codec packs more bytes into one.
const MOST_COMPRESSION: i64 = 1 << 16;

pub fn invalid(cause: impl ToString) -> ArrowError {
    ArrowError::IpcError(cause.to_string())
}

pub struct Message {
    header: Bytes,
    pub range: Range<u64>,
    /// The bytes of `range`, if they came with the header.
    body: Option<Bytes>,
}

impl Message {
    pub fn header(&self) -> Result<ipc::Message<'_>> {
        ipc::root_as_message(&self.header).map_err(|_| invalid("a message has no valid header"))
    }

    /// Checks the lengths that compressed buffers claim, for the decoder would allocate them unseen.
    pub fn body(&self, ranges: &Ranges, batch: Option<ipc::RecordBatch>) -> Result<arrow::buffer::Buffer> {
        let body = self.body.clone().map_or_else(|| ranges.get(self.range.clone()), Ok)?;
        let buffers = batch.filter(|batch| batch.compression().is_some()).and_then(|batch| batch.buffers());
        for buffer in buffers.iter().flatten().filter(|buffer| buffer.length() > 0) {
            let claimed = body.get(buffer.offset() as usize..).and_then(<[u8]>::first_chunk).copied();
            let most = buffer.length().min(body.len() as i64) * MOST_COMPRESSION;
            if claimed.map(i64::from_le_bytes).is_none_or(|claimed| claimed > most) {
                return Err(invalid("a compressed buffer claims an impossible length"));
            }
        }
        Ok(body.into())
    }
}

pub struct Messages {
    pub ranges: Ranges,
    /// That of a file's footer.
    pub metadata: Vec<(String, String)>,
    window: (u64, Bytes),
    /// A file's dictionaries and batches. `None` for a stream.
    listed: Option<vec::IntoIter<u64>>,
    position: u64,
}

impl Messages {
    pub fn open(ranges: Ranges) -> Result<(Self, SchemaRef)> {
        let size = ranges.size();
        let mut messages = Self { ranges, metadata: Vec::new(), window: (0, Bytes::new()), listed: None, position: 0 };
        let to_schema = |schema: Option<ipc::Schema>| match schema {
            Some(schema) if schema.endianness().equals_to_target_endianness() => {
                Ok(Arc::new(ipc::convert::fb_to_schema(schema)))
            }
            Some(_) => Err(invalid("it has another byte order")),
            None => Err(invalid("it has no schema")),
        };
        if messages.get(0, MAGIC.len() as u64)? != MAGIC {
            let first = messages.next()?.ok_or_else(|| invalid("it is empty"))?;
            return Ok((messages, to_schema(first.header()?.header_as_schema())?));
        }
        let cut_short = || invalid("it does not end with a footer");
        let end = size.checked_sub(4 + MAGIC.len() as u64).ok_or_else(cut_short)?;
        let tail = messages.ranges.get(end..size)?;
        let length = tail.strip_suffix(MAGIC).and_then(<[u8]>::first_chunk).ok_or_else(cut_short)?;
        let start = end.checked_sub(u32::from_le_bytes(*length).into()).ok_or_else(cut_short)?;
        let footer = messages.ranges.get(start..end)?;
        let footer = ipc::root_as_footer(&footer).map_err(|_| cut_short())?;
        let entries = footer.custom_metadata().into_iter().flatten();
        messages.metadata = entries.filter_map(|entry| Some((entry.key()?.into(), entry.value()?.into()))).collect();
        let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
        messages.listed = Some(blocks.map(|block| block.offset() as u64).collect::<Vec<_>>().into_iter());
        Ok((messages, to_schema(footer.schema())?))
    }

    pub fn next(&mut self) -> Result<Option<Message>> {
        match self.listed.as_mut().map(Iterator::next) {
            Some(Some(offset)) => self.read(offset)?.ok_or_else(|| invalid("a listed batch is missing")).map(Some),
            None if self.position < self.ranges.size() => self.read(self.position),
            _ => Ok(None),
        }
    }

    /// `None` at the mark that ends a stream.
    fn read(&mut self, mut at: u64) -> Result<Option<Message>> {
        if self.get(at, 4)? == MARKER[..] {
            at += 4;
        }
        let length = self.get(at, 4)?.first_chunk().map_or(0, |length| u32::from_le_bytes(*length).into());
        if length == 0 {
            if self.listed.is_none() && at + 4 < self.ranges.size() {
                return Err(invalid("more follows the end of its stream"));
            }
            return Ok(None);
        }
        let mut message = Message { header: self.get(at + 4, length)?, range: 0..0, body: None };
        message.range = self.within(at + 4 + length, message.header()?.bodyLength() as u64)?;
        message.body = self.held(&message.range);
        self.position = message.range.end;
        Ok(Some(message))
    }

    fn within(&self, start: u64, length: u64) -> Result<Range<u64>> {
        let end = start.checked_add(length).filter(|end| *end <= self.ranges.size());
        Ok(start..end.ok_or_else(|| invalid("it ends within a message"))?)
    }

    fn held(&self, range: &Range<u64>) -> Option<Bytes> {
        let (start, bytes) = &self.window;
        let inside = range.start.checked_sub(*start)? as usize..(range.end - start) as usize;
        (inside.end <= bytes.len()).then(|| bytes.slice(inside))
    }

    fn get(&mut self, start: u64, length: u64) -> Result<Bytes> {
        let range = self.within(start, length)?;
        if let Some(bytes) = self.held(&range) {
            return Ok(bytes);
        }
        let ahead = if self.ranges.is_remote() { REMOTE_AHEAD } else { LOCAL_AHEAD };
        self.window = (start, self.ranges.get(start..self.ranges.size().min(range.end + ahead))?);
        Ok(self.window.1.slice(..length as usize))
    }
}
