//! Takes one column's values out of the rows of a block.

use std::ops::Range;

use super::dialect::Field;
use super::rows::{File, Shape};
use super::tokens::Tokens;
use crate::format::text::{Cell, read_cells};
use crate::value::{ColumnReader, Converted, Widen};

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
        copied: &mut String,
    ) -> Result<Converted, Widen> {
        self.gather(position, cells);
        if self.shape.intricate[position] {
            copied.clear();
            for cell in cells.iter_mut() {
                *cell = cell.range().map_or(Cell::NULL, |range| self.copy(range, copied));
            }
            return read_cells(reader, copied, cells);
        }
        let (bytes, null) = (self.text.as_bytes(), self.file.null.as_bytes());
        let starts_with = |cell: &Cell, byte| u32::from(bytes.get(cell.start as usize) == Some(&byte));
        if self.file.header.dialect.spaced {
            for cell in cells.iter_mut() {
                *cell = unless_empty(cell.start + starts_with(cell, b' '), cell.end);
            }
        }
        if let Some(first) = null.first() {
            for cell in cells.iter_mut().filter(|cell| starts_with(cell, *first) == 1) {
                if cell.range().is_some_and(|range| &bytes[range] == null) {
                    *cell = Cell::NULL;
                }
            }
        }
        if self.tokens.has_quotes {
            for cell in cells.iter_mut() {
                let quoted = starts_with(cell, b'"');
                *cell = Cell { start: cell.start + quoted, end: cell.end - quoted };
            }
        }
        read_cells(reader, self.text, cells)
    }

    /// The fields at a position, with their quotes.
    fn gather(&self, position: usize, cells: &mut Vec<Cell>) {
        let ends = self.tokens.ends.get(position..).unwrap_or_default();
        let around = |first: &u32| ends.get(*first as usize..*first as usize + 2);
        let firsts = self.shape.firsts.iter().map(around);
        cells.clear();
        if position == 0 {
            let rows = firsts.zip(&self.shape.starts);
            cells.extend(rows.map(|(ends, start)| ends.map_or(Cell::NULL, |ends| unless_empty(*start, ends[1]))));
        } else {
            cells.extend(firsts.map(|ends| ends.map_or(Cell::NULL, |ends| unless_empty(ends[0] + 1, ends[1]))));
        }
    }

    fn copy(&self, Range { start, end }: Range<usize>, copied: &mut String) -> Cell {
        let dialect = &self.file.header.dialect;
        let ends_row = matches!(self.text.as_bytes()[end], b'\n' | b'\r');
        let field = dialect.field(&self.text[start..if ends_row { end } else { end + 1 - dialect.delimiter.len() }]);
        let start = copied.len();
        match field {
            _ if field.is_null(&self.file.null) => return Cell::NULL,
            Field::Escaped(text) => {
                let mut from = 0;
                for second in memchr::memchr_iter(b'"', text.as_bytes()).skip(1).step_by(2) {
                    copied.push_str(&text[from..second]);
                    from = second + 1;
                }
                copied.push_str(&text[from..]);
            }
            Field::Bare(text) | Field::Quoted(text) | Field::Broken(text) => copied.push_str(text),
        }
        Cell::new(start..copied.len())
    }
}

#[inline]
fn unless_empty(start: u32, end: u32) -> Cell {
    std::hint::select_unpredictable(start == end, Cell::NULL, Cell { start, end })
}
