//! A format parses a unit piece by piece, each small enough to stay in cache.

use std::cell::Cell;
use std::sync::Arc;

use super::cutter::Chunk;
use super::line_breaks;
use crate::{Block, Error, Place, Result};

/// How the rows of one file are written.
pub trait Rows: Send + Sync + 'static {
    /// What to look for when a row does not end.
    const IF_ENDLESS: &'static str;

    /// Where the last whole row of `text` ends. `text` starts with a row. Runs while other lanes wait.
    fn last_end(&self, text: &[u8]) -> Option<usize>;

    /// Whether a reader that starts at a row's end, and never sees the whole file, judges each row as any other would.
    fn can_be_sliced(&self) -> bool {
        true
    }

    /// How many columns a block has.
    fn columns(&self) -> usize;

    /// Each unit takes one.
    fn parser(self: Arc<Self>) -> impl Parser;
}

pub trait Parser: Send + 'static {
    /// Gives the first rows, usually all, and how many bytes they took.
    fn parse(&mut self, piece: &Piece) -> Result<(Block, usize)>;
}

/// Whole rows, unless the file is damaged.
pub struct Piece<'a> {
    pub text: &'a str,
    /// Whether the file ends here. If it does, so does its last line.
    pub last: bool,
    /// How many bytes of rows precede it in the file.
    pub offset: u64,
    /// Bounds the memory of a block whose rows are short and whose columns are many.
    pub most_rows: usize,
    unit: &'a [u8],
    start: usize,
    counted: &'a Counted,
}

/// Lines are counted only when one is asked for, from the last offset whose line is known.
struct Counted {
    file: Arc<str>,
    known: Cell<(usize, u64)>,
}

impl Counted {
    fn place(&self, unit: &[u8], offset: usize) -> Place {
        Place { file: self.file.clone(), line: self.line(unit, offset) }
    }

    fn line(&self, unit: &[u8], offset: usize) -> u64 {
        let (known, line) = self.known.get();
        let between = line_breaks(&unit[known.min(offset)..known.max(offset)]);
        let line = if offset < known { line - between } else { line + between };
        self.known.set((offset, line));
        line
    }
}

impl Piece<'_> {
    /// The line that holds this offset of `text`.
    pub fn line(&self, offset: usize) -> u64 {
        self.counted.line(self.unit, self.start + offset)
    }

    pub fn place(&self, offset: usize) -> Place {
        self.counted.place(self.unit, self.start + offset)
    }

    pub fn damaged(&self, offset: usize, cause: impl Into<String>, fix: impl Into<String>) -> Error {
        Error::Damaged { place: self.place(offset), cause: cause.into(), fix: fix.into() }
    }
}

/// The blocks of one unit. It ends after an error.
pub(super) fn blocks<R: Rows>(
    rows: Arc<R>,
    chunk: Chunk,
    file: Arc<str>,
    block_bytes: usize,
) -> impl Iterator<Item = Result<Block>> + Send {
    const MOST_CELLS: usize = 1 << 21;
    let most_rows = (MOST_CELLS / rows.columns().max(16)).max(1);
    let counted = Counted { file, known: Cell::new((0, chunk.line)) };
    let mut parser = rows.clone().parser();
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let (start, unit) = (next.take()?, chunk.text());
        let end = start + piece_end(&*rows, &unit[start..], block_bytes);
        let text = match simdutf8::compat::from_utf8(&unit[start..end]) {
            Ok(text) => text,
            Err(error) => return Some(Err(not_utf8(counted.place(unit, start + error.valid_up_to())))),
        };
        let piece = Piece {
            text,
            last: chunk.last && end == unit.len(),
            offset: chunk.offset + start as u64,
            most_rows,
            unit,
            start,
            counted: &counted,
        };
        Some(parser.parse(&piece).map(|(block, taken)| {
            next = Some(start + taken).filter(|next| *next < unit.len());
            block
        }))
    })
}

fn piece_end(rows: &impl Rows, text: &[u8], mut wanted: usize) -> usize {
    // A small rest joins the piece before it.
    while wanted + wanted / 4 < text.len() {
        match rows.last_end(&text[..wanted]) {
            Some(end) => return end,
            None => wanted *= 2,
        }
    }
    text.len()
}

pub(super) fn not_utf8(place: Place) -> Error {
    Error::Damaged {
        place,
        cause: "the text is not UTF-8".into(),
        fix: "name the file's encoding, as in `format: {encoding: windows-1252}`".into(),
    }
}
