//! Text formats on their way into a file. Each lane turns its own rows into the stored encoding and compression.

use std::io::{self, Read};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;

use super::packing::{MARK, Packing};
use super::stage::Handle;
use crate::file::encoding::Charset;
use crate::file::input::Input;
use crate::file::location::mismatch;
use crate::format::{Continuation, TextEncoder, TextWriter};
use crate::value::text_at;
use crate::{Encoder, Load, Part, Refusal, Result};

const COPIED_BYTES: u64 = 4 << 20;
/// A lane starts another buffer after so many bytes. Growing one would copy it, and touch twice the memory.
const PIECE_BYTES: usize = 1 << 20;

pub fn begin(
    mut writer: Arc<dyn TextWriter>,
    packing: Packing,
    out: Handle,
    old: Option<&Input>,
) -> Result<Box<dyn Load>> {
    let mut file = TextFile::new(out, packing);
    match old {
        Some(old) if !is_blank(old)? => {
            let Continuation { writer: continued, keep, has_rows } = writer.append(old)?;
            (writer, file.has_rows) = (continued, has_rows.into());
            file.carry_over(old, keep)?;
        }
        _ => {
            let mark = if file.packing.charset.needs_mark() { MARK } else { "" };
            let start = [mark.as_bytes(), &writer.header()].concat();
            file.starts_with_rows = start.is_empty() && file.packing.charset == Charset::UTF_8;
            file.add(&start)?;
        }
    }
    file.load(writer)
}

/// Without a header.
pub fn rows_alone(writer: Arc<dyn TextWriter>, packing: Packing, out: Handle) -> Result<Box<dyn Load>> {
    TextFile::new(out, packing).load(writer)
}

/// An archive or a byte-order mark may hold no text at all.
fn is_blank(old: &Input) -> Result<bool> {
    Ok(old.text()?.read(&mut [0]).map_err(|cause| old.failed(cause))? == 0)
}

struct TextFile {
    out: Handle,
    packing: Packing,
    /// In the file's encoding.
    separator: Vec<u8>,
    has_rows: AtomicBool,
    /// A reader would then take a first value's U+FEFF for the byte-order mark, unless a real one comes before it.
    starts_with_rows: bool,
}

impl TextFile {
    fn new(out: Handle, packing: Packing) -> Self {
        Self { out, packing, separator: Vec::new(), has_rows: false.into(), starts_with_rows: false }
    }

    fn load(mut self, writer: Arc<dyn TextWriter>) -> Result<Box<dyn Load>> {
        self.separator = self.encode(writer.separator().as_bytes())?;
        Ok(Box::new(TextLoad { writer, file: Arc::new(self) }))
    }

    /// `rows` are encoded and compressed.
    fn add_rows(&self, rows: &[u8]) -> Result<()> {
        let is_first = !self.has_rows.swap(true, Ordering::Relaxed);
        if is_first && self.starts_with_rows && self.packing.starts_with_mark(rows) {
            self.add(MARK.as_bytes())?;
        } else if !is_first && !self.separator.is_empty() {
            self.add_encoded(self.separator.clone())?;
        }
        self.out.add(rows)
    }

    fn utf8<'a>(&self, text: &'a [u8]) -> Result<&'a str> {
        simdutf8::basic::from_utf8(text).map_err(|cause| self.out.failed(io::Error::other(cause)))
    }

    /// For text that is not rows, and so cannot be refused.
    fn encode(&self, text: &[u8]) -> Result<Vec<u8>> {
        let (charset, mut bytes) = (self.packing.charset, Vec::new());
        charset.encode(self.utf8(text)?, &mut bytes).map_err(|lacking| {
            mismatch(
                self.out.name(),
                format!("{} has no `{lacking}`", charset.name()),
                "choose another `format.encoding`",
            )
        })?;
        Ok(bytes)
    }

    fn add(&self, text: &[u8]) -> Result<()> {
        self.add_encoded(self.encode(text)?)
    }

    fn add_encoded(&self, bytes: Vec<u8>) -> Result<()> {
        self.out.add(&self.packing.compress(bytes).map_err(|cause| self.out.failed(cause))?)
    }

    /// Starts with the old file's text, or its first `keep` bytes, and goes on in its encoding.
    fn carry_over(&mut self, old: &Input, keep: Option<u64>) -> Result<()> {
        let unreadable = |cause| old.failed(cause);
        let (charset, mark, bytes) = old.after_mark().map_err(unreadable)?;
        self.packing.charset = charset;
        let mut text = charset.decode(bytes);
        match (keep, old.text_ranges()?) {
            (Some(keep), Some(_)) => self.out.copy(old, mark as u64 + keep),
            (Some(keep), None) => {
                let mut text = text.take(keep);
                let mut piece = Vec::from(if mark > 0 { MARK } else { "" });
                while text.by_ref().take(COPIED_BYTES).read_to_end(&mut piece).map_err(unreadable)? > 0 {
                    let whole = str::from_utf8(&piece).map_or_else(|cut| cut.valid_up_to(), str::len);
                    let rest = piece.split_off(whole);
                    self.add(&mem::replace(&mut piece, rest))?;
                }
                self.add(&piece)
            }
            (None, ranges) => {
                if let Some(ranges) = ranges {
                    let end = ranges.get(ranges.size().saturating_sub(1)..ranges.size());
                    text = Box::new(io::Cursor::new(end.map_err(unreadable)?));
                }
                let is_open = last_byte(text).map_err(unreadable)?.is_some_and(|last| !b"\r\n".contains(&last));
                self.out.copy(old, old.stored_size().unwrap_or_default())?;
                if is_open { self.add(b"\n") } else { Ok(()) }
            }
        }
    }
}

fn last_byte(mut text: impl Read) -> io::Result<Option<u8>> {
    let (mut buffer, mut last) = (vec![0; 64 << 10], None);
    loop {
        match text.read(&mut buffer)? {
            0 => return Ok(last),
            count => last = Some(buffer[count - 1]),
        }
    }
}

struct TextLoad {
    writer: Arc<dyn TextWriter>,
    file: Arc<TextFile>,
}

impl Load for TextLoad {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        let (format, file) = (self.writer.encoder(), self.file.clone());
        Ok(Box::new(Lane { format, file, pieces: Vec::new(), bytes: Vec::new(), text: Vec::new() }))
    }

    fn add_packed(&self, part: &[u8]) -> Result<()> {
        if part.is_empty() { Ok(()) } else { self.file.add_rows(part) }
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let footer = self.writer.footer();
        if footer.is_empty() { Ok(()) } else { self.file.add(&footer) }
    }
}

struct Lane {
    format: Box<dyn TextEncoder>,
    file: Arc<TextFile>,
    /// The rows since the last part, as they are stored.
    pieces: Vec<Vec<u8>>,
    /// The rows after those, in the file's encoding.
    bytes: Vec<u8>,
    /// One batch in UTF-8, if that is not the file's encoding.
    text: Vec<u8>,
}

impl Lane {
    fn end_piece(&mut self) -> Result<()> {
        if !self.bytes.is_empty() {
            let piece = self.file.packing.compress(mem::take(&mut self.bytes));
            self.pieces.push(piece.map_err(|cause| self.file.out.failed(cause))?);
        }
        Ok(())
    }

    /// Adds the rows, or adds nothing and gives a character that the encoding lacks.
    fn add(&mut self, batch: &RecordBatch) -> Result<Result<Vec<Refusal>, char>> {
        let (start, charset) = (self.bytes.len(), self.file.packing.charset);
        if start > 0 {
            self.bytes.extend_from_slice(&self.file.separator);
        }
        let rows_start = self.bytes.len();
        let outcome = if charset == Charset::UTF_8 {
            Ok(self.format.encode(batch, &mut self.bytes)?)
        } else {
            self.text.clear();
            let refused = self.format.encode(batch, &mut self.text)?;
            charset.encode(self.file.utf8(&self.text)?, &mut self.bytes).map(|()| refused)
        };
        if self.bytes.len() == rows_start {
            self.bytes.truncate(start);
        }
        Ok(outcome)
    }

    /// Halves the batch until it has found the rows that the encoding cannot hold.
    fn add_or_refuse(&mut self, batch: &RecordBatch, first_row: usize, refused: &mut Vec<Refusal>) -> Result<()> {
        let rows = batch.num_rows();
        match self.add(batch)? {
            Ok(found) => refused.extend(found.into_iter().map(|one| Refusal { row: first_row + one.row, ..one })),
            Err(_) if rows > 1 => {
                self.add_or_refuse(&batch.slice(0, rows / 2), first_row, refused)?;
                self.add_or_refuse(&batch.slice(rows / 2, rows - rows / 2), first_row + rows / 2, refused)?;
            }
            Err(lacking) => {
                let mut values =
                    batch.columns().iter().enumerate().filter_map(|(at, array)| Some((at, text_at(array, 0)?)));
                let (column, value) = values.find(|(_, value)| value.contains(lacking)).unzip();
                let name = self.file.packing.charset.name();
                let reason = format!("{name} has no `{lacking}`; choose another `format.encoding`");
                refused.push(Refusal { row: first_row, column, value, reason, place: None });
            }
        }
        Ok(())
    }
}

impl Encoder for Lane {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        if self.bytes.capacity() == 0 {
            self.bytes = self.file.packing.buffer();
            self.bytes.reserve(if self.pieces.is_empty() { 0 } else { 2 * PIECE_BYTES });
        }
        let mut refused = Vec::new();
        if batch.num_rows() > 0 {
            self.add_or_refuse(batch, 0, &mut refused)?;
        }
        if self.bytes.len() >= PIECE_BYTES {
            self.end_piece()?;
        }
        Ok(refused)
    }

    fn finish(&mut self) -> Result<Part> {
        self.end_piece()?;
        let (file, pieces) = (self.file.clone(), mem::take(&mut self.pieces));
        Ok(Box::new(move || {
            for piece in pieces {
                file.add_rows(&piece)?;
                if file.packing.compression.is_none() {
                    file.packing.recycle(piece);
                }
            }
            Ok(())
        }))
    }
}
