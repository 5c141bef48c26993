//! Tells which of a table's first rows is its header, be they lines of text or rows of a sheet.

use std::borrow::Cow;

use foldhash::HashSet;
use thalweg_dsl::{Column, Format, fold};

use crate::format::Input;
use crate::{Error, Result};

/// How many rows may hold the header or show the delimiter.
pub const SEARCHED_ROWS: usize = 100;

/// So many rows below one tell what it is.
const NEAR: usize = 12;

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

    /// The first row that has the most of these names, and how many. A title such as `Customer;4711` comes second.
    fn naming(&self, names: &HashSet<String>) -> (usize, usize) {
        let (mut best, mut best_score) = (0, (0, true));
        for row in 0..self.height() {
            let found = count_names(self.texts(row), names);
            let score = (found, found == 0 || !self.has_values(row));
            if score > best_score {
                (best, best_score) = (row, score);
            }
            if score == (names.len(), true) {
                break;
            }
        }
        (best, best_score.0)
    }

    /// Whether the first row reaches over all columns, and fills most.
    fn first_spans(&self) -> bool {
        self.texts(0).count() >= self.width() && self.filled(0) * 2 > self.width()
    }

    /// The first row, unless a later one names all columns and stands out from the rows around it.
    fn likely_header(&self) -> usize {
        let width = self.width();
        let Some(full) = (0..self.height()).find(|&row| self.filled(row) >= width).filter(|row| *row > 0) else {
            return 0;
        };
        let lacks_few_names = self.first_spans();
        // A table's index often has no name, while a title starts at the left.
        if lacks_few_names && self.texts(0).next().is_some_and(|first| first.is_empty()) && !self.has_values(0) {
            return 0;
        }
        let tops_values = !lacks_few_names && (full + 1..self.height()).any(|row| self.has_values(row));
        let is_below_labels = (0..full).all(|row| self.texts(row).next().is_some_and(is_label));
        if !self.has_values(full) && (self.is_set_off(full) || tops_values || is_below_labels) { full } else { 0 }
    }

    /// Another row that may be the header: the first, if it nearly is one and no number tells, or a later one above
    /// which all may be details or comments, since numbers start right below it.
    fn rival(&self, header: usize) -> Option<usize> {
        let is_all_text = || !(0..self.height()).any(|row| self.has_values(row));
        if header > 0 && self.first_spans() && !self.texts(0).next().is_some_and(is_label) && is_all_text() {
            return Some(0);
        }
        let is_comment = |row| self.texts(row).next().is_some_and(|first| first.starts_with('#'));
        let has_value = |row, column| self.texts(row).nth(column).is_some_and(|cell| is_value(&cell));
        let end = self.height().min(header + 2 * NEAR);
        let tops = |row: usize, column| (header..end).all(|other| has_value(other, column) == (other > row));
        (header + 1..end.saturating_sub(1).min(header + NEAR)).find(|&row| {
            (self.is_set_off(row) || (header..row).all(is_comment))
                && !self.has_values(row)
                && (0..self.filled(row).min(NEAR)).any(|column| tops(row, column))
        })
    }

    /// A number or a date that makes a row look like data. Years and steady series, such as of months, may be names.
    fn telling_value(&self, row: usize) -> Option<Cow<'_, str>> {
        let kinds = |row| Vec::from_iter(self.texts(row).map(|cell| Kind::of(&cell)));
        let (own, below) = (kinds(row), Vec::from_iter((row + 1..self.height().min(row + NEAR)).map(kinds)));
        let tops = |column: usize, kind| below.iter().any(|kinds| kinds.get(column) == Some(&kind));
        let names_values = |(column, kind): (usize, &Kind)| {
            *kind == Kind::Name && (tops(column, Kind::Number) || tops(column, Kind::Date))
        };
        let is_header = own.iter().enumerate().any(names_values)
            || is_series(self.texts(row)) && (below.is_empty() || !is_series(self.texts(row + 1)));
        let is_year = |cell: &str| matches!(cell.trim().parse(), Ok(1900..2200));
        let tells = |(column, cell): &(usize, Cow<str>)| {
            is_value(cell)
                && (*column == 0 || !is_header && !is_year(cell) && (below.is_empty() || tops(*column, own[*column])))
        };
        self.texts(row).enumerate().find(tells).map(|(_, cell)| cell)
    }

    /// The header when no declared name shows it. Refuses a row that may be data or a title.
    fn guess_header(&self, format: &Format, input: &Input) -> Result<usize> {
        let row = self.likely_header();
        let start = |row| self.texts(row).next().unwrap_or_default();
        let (cause, fix) = match (self.telling_value(row), self.rival(row)) {
            _ if format.header.is_some() => return Ok(row),
            (Some(value), _) => (
                format!("the first row holds `{value:.40}`, so it may be data and not a header"),
                "say which with `format: {header: false}` or `format: {header: true}`",
            ),
            (None, Some(rival)) => (
                format!("the header may be the row of `{:.40}` or that of `{:.40}`", start(row), start(rival)),
                "list the columns in `schema`, or take the former with `format: {header: true}`",
            ),
            (None, None) => return Ok(row),
        };
        Err(Error::Mismatch { file: input.name().clone(), cause, fix: fix.into() })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Blank,
    Name,
    Number,
    Date,
}

impl Kind {
    fn of(cell: &str) -> Self {
        match cell.trim().trim_start_matches(['+', '-']) {
            "" => Self::Blank,
            _ if !is_value(cell) => Self::Name,
            value if value.trim_end_matches('-').contains(['-', '/', ':']) => Self::Date,
            _ => Self::Number,
        }
    }
}

/// Whether the digits of the values among these cells rise in even steps, which for two values must be 1.
fn is_series<'a>(cells: impl Iterator<Item = Cow<'a, str>>) -> bool {
    let digits = |cell: Cow<str>| cell.replace(|letter: char| !letter.is_ascii_digit(), "").parse::<i64>().unwrap_or(0);
    let values = Vec::from_iter(cells.filter(|cell| is_value(cell)).map(digits));
    let steps = Vec::from_iter(values.windows(2).map(|pair| pair[1] - pair[0]));
    steps == [1] || steps.len() > 1 && steps.iter().all(|step| *step > 0 && *step == steps[0])
}

pub fn folded_names(declared: &[Column]) -> HashSet<String> {
    declared.iter().map(|column| fold(&column.name)).collect()
}

/// How many of these folded names are among the cells.
pub fn count_names(cells: impl IntoIterator<Item = impl AsRef<str>>, names: &HashSet<String>) -> usize {
    cells.into_iter().filter_map(|cell| names.get(&fold(cell.as_ref().trim()))).collect::<HashSet<_>>().len()
}

/// Whether a cell starts a comment, or a detail such as `Customer:`.
pub(super) fn is_label(cell: Cow<str>) -> bool {
    cell.starts_with("# ") || cell.trim_end().ends_with(':')
}

/// Whether a cell is a number or a date, rather than a name.
pub fn is_value(cell: &str) -> bool {
    cell.trim_start_matches([' ', '+', '-']).starts_with(|first: char| first.is_ascii_digit())
        && cell.bytes().all(|byte| b"0123456789+-.,:/ TZ".contains(&byte))
}
