//! Rows as they come from a sheet, before any cell has a column's type.

use std::borrow::Cow;
use std::ops::Range;

use crate::format::xlsx::{DIGITS, serial, significant_digits};

#[derive(Debug, Clone)]
pub enum Value {
    /// A range of [`Rows::text`].
    Text(Range<usize>),
    Number(f64),
    Moment(f64),
    Duration(f64),
    Boolean(bool),
    /// Such as `#N/A`, as a range of [`Rows::text`].
    Error(Range<usize>),
    /// A formula whose result was never saved.
    Uncalculated,
}

#[derive(Debug, Clone)]
pub struct Cell {
    /// In the sheet, from 0.
    pub column: u32,
    pub value: Value,
}

#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    /// In the sheet, from 0.
    pub number: u32,
    /// Those that hold something.
    pub cells: &'a [Cell],
}

/// Some rows that have content, in order.
#[derive(Debug, Default)]
pub struct Rows {
    pub text: String,
    pub is_1904: bool,
    cells: Vec<Cell>,
    /// Each row's number and first cell.
    starts: Vec<(u32, usize)>,
}

impl Rows {
    pub fn new(is_1904: bool) -> Self {
        Self { is_1904, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(self.cells.as_slice())
    }

    pub fn last_number(&self) -> Option<u32> {
        self.starts.last().map(|(number, _)| *number)
    }

    pub fn keep(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    pub fn push(&mut self, row: u32, cell: Cell) {
        if self.last_number() != Some(row) {
            self.starts.push((row, self.cells.len()));
        }
        self.cells.push(cell);
    }

    pub fn row(&self, index: usize) -> Row<'_> {
        let (number, start) = self.starts[index];
        let end = self.starts.get(index + 1).map_or(self.cells.len(), |(_, next)| *next);
        Row { number, cells: &self.cells[start..end] }
    }

    pub fn from(&self, first: usize) -> impl Iterator<Item = Row<'_>> + Clone {
        (first..self.len()).map(|index| self.row(index))
    }

    /// Whether a row holds only blanks.
    pub fn is_blank(&self, row: &Row) -> bool {
        row.cells
            .iter()
            .all(|cell| matches!(&cell.value, Value::Text(text) if self.text[text.clone()].trim().is_empty()))
    }

    /// A value in the plain notation, as a sheet shows it with all its digits.
    pub fn spell(&self, value: &Value, wants_date: bool) -> Cow<'_, str> {
        match value {
            Value::Text(text) | Value::Error(text) => self.text[text.clone()].into(),
            Value::Number(number) => shown(*number, &mut zmij::Buffer::new()).into_owned().into(),
            Value::Moment(serial) => {
                serial::spell(*serial, self.is_1904, wants_date).unwrap_or_else(|| serial.to_string()).into()
            }
            Value::Duration(serial) => serial::spell_duration(*serial).into(),
            Value::Boolean(value) => if *value { "true" } else { "false" }.into(),
            Value::Uncalculated => "=".into(),
        }
    }
}

/// Above this, a number's last digits may not be the ones that the file has.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// A fraction is rounded as a sheet rounds it, so that the sum of 0.1 and 0.2 is 0.3.
pub fn shown(number: f64, buffer: &mut zmij::Buffer) -> Cow<'_, str> {
    let shortest = buffer.format(number).trim_end_matches(".0");
    if shortest.len() <= DIGITS && !shortest.contains('e') {
        return shortest.into();
    }
    let rounded = format!("{number:.*e}", DIGITS - 1).parse().ok().filter(|_| number.fract() != 0.0).unwrap_or(number);
    if (1e-20..1e30).contains(&rounded.abs()) { rounded.to_string().into() } else { format!("{rounded:e}").into() }
}

pub fn has_lost_digits(number: f64) -> bool {
    number.abs() >= EXACT_INTEGERS && significant_digits(number.to_string().as_bytes()) > DIGITS
}
