//! Takes one column's values out of the rows of a block.

use std::ops::Range;

use super::dialect::Field;
use super::rows::{File, Form, Shape};
use super::tokens::Tokens;
use crate::format::text::Cell;
use crate::value::{ColumnReader, Converted, Widen};
use crate::vector::{self, Kernel, Vectors, WORD, filled_up};

pub struct ColumnCells<'a> {
    pub file: &'a File,
    pub text: &'a str,
    pub tokens: &'a Tokens,
    pub shape: &'a Shape,
}

impl ColumnCells<'_> {
    pub fn read(
        &self,
        position: usize,
        reader: &ColumnReader,
        cells: &mut Vec<Cell>,
        copied: &mut Vec<u8>,
    ) -> Result<Converted, Widen> {
        let form = self.shape.forms[position];
        if form == Form::Tidy && !self.file.header.dialect.spaced && self.file.null.is_empty() {
            match self.tokens.has_quotes {
                true => self.gather(position, cells, |cell| self.unquoted(cell)),
                false => self.gather(position, cells, |cell| cell),
            }
            return reader.read_cells(self.text, cells);
        }
        self.gather(position, cells, |cell| cell);
        let mut escaped = Vec::new();
        if form == Form::Untidy {
            escaped.extend(cells.iter_mut().map(|cell| self.unwrap_untidy(cell)));
        } else {
            if form == Form::Escaped {
                escaped.extend(cells.iter().map(|cell| self.starts_with(cell, b'"') == 1));
            }
            self.unwrap_tidy(cells);
        }
        if !escaped.contains(&true) {
            return reader.read_cells(self.text, cells);
        }
        vector::run(Unescape { text: self.text.as_bytes(), cells, escaped: &escaped, out: copied });
        // Only quotes were left out, so this cannot fail.
        reader.read_cells(simdutf8::basic::from_utf8(copied).unwrap_or_default(), cells)
    }

    #[inline]
    fn starts_with(&self, cell: &Cell, byte: u8) -> u32 {
        u32::from(self.text.as_bytes().get(cell.start as usize) == Some(&byte))
    }

    fn unwrap_tidy(&self, cells: &mut [Cell]) {
        if self.file.header.dialect.spaced {
            for cell in cells.iter_mut() {
                *cell = unless_empty(cell.start + self.starts_with(cell, b' '), cell.end);
            }
        }
        let null = self.file.null.as_bytes();
        if let Some(first) = null.first() {
            for cell in cells.iter_mut().filter(|cell| self.starts_with(cell, *first) == 1) {
                if cell.range().is_some_and(|range| &self.text.as_bytes()[range] == null) {
                    *cell = Cell::NULL;
                }
            }
        }
        if self.tokens.has_quotes {
            cells.iter_mut().for_each(|cell| *cell = self.unquoted(*cell));
        }
    }

    #[inline(always)]
    fn unquoted(&self, cell: Cell) -> Cell {
        let quoted = self.starts_with(&cell, b'"');
        Cell { start: cell.start + quoted, end: cell.end - quoted }
    }

    /// Says whether the value's quotes are doubled.
    fn unwrap_untidy(&self, cell: &mut Cell) -> bool {
        let Some(Range { start, end }) = cell.range() else { return false };
        let dialect = &self.file.header.dialect;
        let ends_row = matches!(self.text.as_bytes()[end], b'\n' | b'\r');
        let field = dialect.field(&self.text[start..if ends_row { end } else { end + 1 - dialect.delimiter.len() }]);
        let (Field::Bare(value) | Field::Quoted(value) | Field::Escaped(value) | Field::Broken(value)) = field;
        let start = value.as_ptr().addr() - self.text.as_ptr().addr();
        *cell = if field.is_null(&self.file.null) { Cell::NULL } else { Cell::new(start..start + value.len()) };
        matches!(field, Field::Escaped(_))
    }

    /// The fields at a position, each after `finish`.
    #[inline(always)]
    fn gather(&self, position: usize, cells: &mut Vec<Cell>, finish: impl Fn(Cell) -> Cell) {
        let ends = self.tokens.ends.get(position..).unwrap_or_default();
        let around = |first: &u32| ends.get(*first as usize..*first as usize + 2);
        cells.resize(self.shape.firsts.len(), Cell::NULL);
        let rows = cells.iter_mut().zip(self.shape.firsts.iter().map(around));
        if position == 0 {
            for ((cell, ends), start) in rows.zip(&self.shape.starts) {
                *cell = ends.map_or(Cell::NULL, |ends| finish(unless_empty(*start, ends[1])));
            }
        } else {
            for (cell, ends) in rows {
                *cell = ends.map_or(Cell::NULL, |ends| finish(unless_empty(ends[0] + 1, ends[1])));
            }
        }
    }
}

#[inline]
fn unless_empty(start: u32, end: u32) -> Cell {
    std::hint::select_unpredictable(start == end, Cell::NULL, Cell { start, end })
}

/// Copies a column's values, with one quote for each two in those that are `escaped`.
struct Unescape<'a> {
    text: &'a [u8],
    cells: &'a mut [Cell],
    escaped: &'a [bool],
    out: &'a mut Vec<u8>,
}

impl Kernel for Unescape<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) {
        let Unescape { text, cells, escaped, out } = self;
        out.clear();
        for (cell, escaped) in cells.iter_mut().zip(escaped) {
            let Some(Range { start: mut at, end }) = cell.range() else { continue };
            let start = out.len();
            // All ones while a quote waits for its twin.
            let mut halfway = 0;
            while at < end {
                let word = text[at..].first_chunk().copied().unwrap_or_else(|| filled_up(&text[at..]));
                let taken = WORD.min(end - at);
                let quotes = if *escaped { vectors.equal(&word, b'"') & u64::MAX >> (WORD - taken) } else { 0 };
                let odd = vectors.odd_prefixes(quotes) ^ halfway;
                halfway = ((odd as i64) >> 63) as u64;
                let len = out.len() + taken - (quotes & odd).count_ones() as usize;
                out.extend_from_slice(&vectors.without(&word, quotes & odd));
                out.truncate(len);
                at += WORD;
            }
            *cell = Cell::new(start..out.len());
        }
    }
}
