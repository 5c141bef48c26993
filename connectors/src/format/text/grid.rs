//! Tells which of a table's first rows is its header, be they lines of text or rows of a sheet.

use std::borrow::Cow;

use foldhash::HashSet;
use thalweg_dsl::{Column, Format, fold};

use crate::format::Input;
use crate::{Error, Result};

/// How many rows may hold the header or show the delimiter.
pub const SEARCHED_ROWS: usize = 100;

/// The first rows that have content.
pub trait Grid {
    fn height(&self) -> usize;

    /// How many columns the usual rows fill.
    fn width(&self) -> usize;

    fn texts(&self, row: usize) -> impl Iterator<Item = Cow<'_, str>>;

    /// Whether empty rows lie between this one and the one above.
    fn is_set_off(&self, row: usize) -> bool;

    fn filled(&self, row: usize) -> usize {
        self.texts(row).filter(|cell| !cell.trim().is_empty()).count()
    }

    fn has_values(&self, row: usize) -> bool {
        self.texts(row).any(|cell| is_value(&cell))
    }

    /// The first row that has the most of these names, and how many.
    fn naming(&self, names: &HashSet<String>) -> (usize, usize) {
        let mut best = (0, 0);
        for row in 0..self.height() {
            let found = count_names(self.texts(row), names);
            if found > best.1 {
                best = (row, found);
            }
            if found == names.len() {
                break;
            }
        }
        best
    }

    /// The first row, unless a later one names all columns and stands out from the rows around it.
    fn likely_header(&self) -> usize {
        let width = self.width();
        let Some(full) = (0..self.height()).find(|&row| self.filled(row) >= width).filter(|row| *row > 0) else {
            return 0;
        };
        let lacks_few_names = self.texts(0).count() >= width && self.filled(0) * 2 > width;
        let tops_values = !lacks_few_names && (full + 1..self.height()).any(|row| self.has_values(row));
        if !self.has_values(full) && (self.is_set_off(full) || tops_values) { full } else { 0 }
    }

    /// The header when no declared name shows it. Refuses a row that may be data.
    fn guess_header(&self, format: &Format, input: &Input) -> Result<usize> {
        let row = self.likely_header();
        match self.texts(row).next() {
            Some(first) if format.header.is_none() && is_value(&first) => Err(Error::Mismatch {
                file: input.name().clone(),
                cause: format!("the first row starts with `{first:.40}`, so it may be data and not a header"),
                fix: "say which with `format: {header: false}` or `format: {header: true}`".into(),
            }),
            _ => Ok(row),
        }
    }
}

pub fn folded_names(declared: &[Column]) -> HashSet<String> {
    declared.iter().map(|column| fold(&column.name)).collect()
}

/// How many of these folded names are among the cells.
pub fn count_names(cells: impl IntoIterator<Item = impl AsRef<str>>, names: &HashSet<String>) -> usize {
    cells.into_iter().filter_map(|cell| names.get(&fold(cell.as_ref().trim()))).collect::<HashSet<_>>().len()
}

/// Whether a cell is a number or a date, rather than a name.
fn is_value(cell: &str) -> bool {
    cell.trim_start_matches([' ', '+', '-']).starts_with(|first: char| first.is_ascii_digit())
        && cell.bytes().all(|byte| b"0123456789+-.,:/ TZ".contains(&byte))
}
