//! Reads a text file into units that start and end between rows.

use std::io::ErrorKind;
use std::mem;
use std::sync::Arc;

use super::line_breaks;
use super::piece::{Rows, blocks, not_utf8};
use crate::format::{Input, Pool, Stream};
use crate::limits::ROW_BYTES;
use crate::share::{Seam, Slice};
use crate::{Error, Place, Result, Unit, Units};

/// In bytes. No row depends on `unit` or `block`, and no type unless a file mixes decimal marks.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    pub unit: usize,
    pub block: usize,
    /// How much of a file's start shows its header, notation and types.
    pub sample: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { unit: 10 << 20, block: 384 << 10, sample: 256 << 10 }
    }
}

/// The text of one unit.
pub(super) struct Chunk {
    buffer: Vec<u8>,
    len: usize,
    pool: Pool,
    /// Those of its first byte.
    pub line: u64,
    pub offset: u64,
    pub last: bool,
}

impl Chunk {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.pool.lock().push(mem::take(&mut self.buffer));
    }
}

pub struct Cutter {
    input: Input,
    stream: Stream,
    sizes: Sizes,
    /// Its first `len` bytes are read, and not yet dealt.
    buffer: Vec<u8>,
    len: usize,
    line: u64,
    skipped: u64,
    dealt: u64,
    at_end: bool,
    /// Set if the stream ends before the file does, and so within a row.
    ends_early: Option<Slice>,
    pool: Pool,
}

impl Cutter {
    pub fn open(input: &Input, sizes: Sizes) -> Result<Self> {
        let (stream, pool) = (input.text()?, input.pool());
        Ok(Self {
            input: input.clone(),
            stream,
            sizes,
            buffer: Vec::new(),
            len: 0,
            line: 1,
            skipped: 0,
            dealt: 0,
            at_end: false,
            ends_early: None,
            pool,
        })
    }

    /// Shows `look` the start of the file, which may end within a row, and whether that is all of it.
    /// Shows it more until it finds something, as it must in the whole file.
    pub fn sample<T>(&mut self, mut look: impl FnMut(&str, bool) -> Result<Option<T>>) -> Result<T> {
        let mut wanted = self.sizes.sample;
        loop {
            self.fill(wanted)?;
            let mut bytes = &self.buffer[..self.len];
            if let [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] = bytes {
                let cause = "every other byte is zero, as in UTF-16 without a byte-order mark".into();
                let fix = "name the encoding, as in `format: {encoding: utf-16le}`".into();
                return Err(Error::Damaged { place: self.place(0), cause, fix });
            }
            if !self.at_end {
                let last_start = bytes.iter().rev().take(4).position(|byte| byte & 0xc0 != 0x80);
                bytes = &bytes[..bytes.len() - last_start.map_or(0, |back| back + 1)];
            }
            let text = simdutf8::compat::from_utf8(bytes)
                .map_err(|error| not_utf8(self.place(line_breaks(&bytes[..error.valid_up_to()]))))?;
            if let Some(found) = look(text, self.at_end)? {
                return Ok(found);
            }
            if wanted >= ROW_BYTES {
                return Err(self.endless("check the file's format, its line ends and its quotes"));
            }
            wanted = (wanted * 4).min(ROW_BYTES);
        }
    }

    /// Passes over what the sample has shown to precede the rows.
    pub fn skip(&mut self, bytes: usize) {
        self.line += line_breaks(&self.buffer[..bytes]);
        self.buffer.copy_within(bytes..self.len, 0);
        self.len -= bytes;
        self.skipped += bytes as u64;
    }

    /// Keeps to a slice of the file, and tells whether that has rows. What cannot be sliced is all in the first slice.
    fn enter(&mut self, slice: Slice, rows: &impl Rows) -> Result<bool> {
        let Some(text) = self.input.plain_text()?.filter(|_| rows.can_be_sliced()) else { return Ok(slice.start == 0) };
        let mut start = self.skipped.min(text.size());
        if slice.start > 0 {
            let near = slice.start.clamp(start, text.size());
            let before = near.saturating_sub(self.sizes.sample as u64).max(start);
            let window = text.get(before..near).map_err(|cause| self.input.failed(cause))?;
            start = slice.share.first_row.unwrap_or(before + rows.last_end(&window).unwrap_or(0) as u64);
            (self.line, self.dealt) = (1, start.saturating_sub(self.skipped));
            slice.share.seams.lock().start = Some(Seam { file: self.input.name().clone(), offset: start, line: 1 });
        }
        let end = slice.end.unwrap_or(u64::MAX).max(start).min(text.size());
        self.stream = Box::new(text.up_to(end).skip(start).reader());
        (self.len, self.at_end, self.ends_early) = (0, false, slice.end.is_some().then_some(slice));
        Ok(true)
    }

    pub fn units<R: Rows>(mut self, rows: R) -> Units {
        match self.input.slice().cloned().map_or(Ok(true), |slice| self.enter(slice, &rows)) {
            Ok(true) => {}
            outcome => return Box::new(outcome.err().map(Err).into_iter()),
        }
        // Each column of a block has a fixed cost, which a wide file spreads over more bytes.
        let block_bytes = self.sizes.block * (rows.columns() / 32).clamp(1, 8);
        let (rows, file) = (Arc::new(rows), self.input.name().clone());
        let mut cutter = Some(self);
        Box::new(std::iter::from_fn(move || {
            let chunk = cutter.as_mut()?.cut(&*rows);
            if chunk.is_err() || cutter.as_ref()?.at_end {
                cutter = None;
            }
            Some(chunk.map(|chunk| Box::new(blocks(rows.clone(), chunk, file.clone(), block_bytes)) as Unit))
        }))
    }

    fn cut<R: Rows>(&mut self, rows: &R) -> Result<Chunk> {
        let mut wanted = self.sizes.unit;
        let end = loop {
            self.fill(wanted)?;
            if self.at_end {
                let whole_rows = |_| rows.last_end(&self.buffer[..self.len]).unwrap_or(0);
                break self.ends_early.as_ref().map_or(self.len, whole_rows);
            }
            match rows.last_end(&self.buffer[..self.len]) {
                Some(end) => break end,
                None if wanted >= ROW_BYTES => return Err(self.endless(R::IF_ENDLESS)),
                None => wanted = (wanted * 2).min(ROW_BYTES),
            }
        };
        // The rest waits in a small buffer, so that there are no more large ones than lanes.
        let rest = self.buffer[end..self.len].to_vec();
        self.len = rest.len();
        let buffer = mem::replace(&mut self.buffer, rest);
        let last = self.at_end && self.ends_early.is_none();
        let chunk = Chunk { buffer, len: end, pool: self.pool.clone(), line: self.line, offset: self.dealt, last };
        self.dealt += end as u64;
        if !chunk.last {
            self.line += line_breaks(chunk.text());
        }
        if let Some(slice) = &self.ends_early {
            let (file, offset) = (self.input.name().clone(), self.skipped + self.dealt);
            slice.share.seams.lock().end = Some(Seam { file, offset, line: self.line });
        }
        Ok(chunk)
    }

    /// Reads until `wanted` bytes are at hand. At the end of the file, ends its last line.
    fn fill(&mut self, wanted: usize) -> Result<()> {
        while self.len < wanted && !self.at_end {
            if self.len == self.buffer.len() {
                self.grow(wanted);
            }
            let end = wanted.min(self.buffer.len());
            match self.stream.read(&mut self.buffer[self.len..end]) {
                Ok(0) => {
                    self.at_end = true;
                    let is_open = !matches!(self.buffer[..self.len].last(), None | Some(b'\n' | b'\r'));
                    if is_open && self.ends_early.is_none() {
                        self.buffer[self.len] = b'\n';
                        self.len += 1;
                    }
                }
                Ok(count) => self.len += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.input.failed(error)),
            }
        }
        Ok(())
    }

    /// A small file gets a small buffer.
    fn grow(&mut self, wanted: usize) {
        let likely = self.input.size().map_or(0, |size| size.min(wanted as u64) as usize) + 1;
        let size = if likely > self.len { likely } else { self.len * 4 + 4096 };
        let used = self.pool.lock().pop().filter(|buffer| buffer.len() > self.len);
        let mut larger = used.unwrap_or_else(|| vec![0; size.min(wanted)]);
        larger[..self.len].copy_from_slice(&self.buffer[..self.len]);
        self.buffer = larger;
    }

    fn place(&self, lines_on: u64) -> Place {
        Place { file: self.input.name().clone(), line: self.line + lines_on }
    }

    fn endless(&self, fix: &str) -> Error {
        let blank = self.buffer[..self.len].iter().take_while(|byte| byte.is_ascii_whitespace() || **byte == b',');
        let place = self.place(line_breaks(&self.buffer[..blank.count()]));
        let cause = format!("the row that starts here is longer than the limit of {} MiB", ROW_BYTES >> 20);
        Error::Damaged { place, cause, fix: fix.into() }
    }
}
