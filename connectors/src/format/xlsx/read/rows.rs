//! Rows as they come from a sheet, before any cell has a column's type.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::workbook::Workbook;
use crate::format::xlsx::{DIGITS, serial};

/// Ranges are of [`Rows::text`].
#[derive(Debug, Clone)]
pub enum Value {
    Text(Range<usize>),
    /// One of the workbook's shared strings.
    Shared(usize),
    Number(Range<usize>),
    /// A date or time as ISO 8601 spells it.
    Iso(Range<usize>),
    Moment(f64),
    Duration(f64),
    Boolean(bool),
    /// Such as `#N/A`.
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
pub struct Rows {
    pub text: String,
    workbook: Arc<Workbook>,
    cells: Vec<Cell>,
    /// Each row's number and first cell.
    starts: Vec<(u32, usize)>,
}

impl Rows {
    pub fn new(workbook: Arc<Workbook>) -> Self {
        Self { text: String::new(), workbook, cells: Vec::new(), starts: Vec::new() }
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

    pub fn as_text(&self, value: &Value) -> Option<&str> {
        match value {
            Value::Text(text) => Some(&self.text[text.clone()]),
            Value::Shared(index) => self.workbook.shared(*index),
            _ => None,
        }
    }

    /// Whether a row holds only blanks.
    pub fn is_blank(&self, row: &Row) -> bool {
        row.cells.iter().all(|cell| self.as_text(&cell.value).is_some_and(|text| text.trim().is_empty()))
    }

    /// A value in the plain notation, as a sheet shows it with all its digits.
    pub fn spell(&self, value: &Value, wants_date: bool) -> Cow<'_, str> {
        match value {
            Value::Text(_) | Value::Shared(_) => self.as_text(value).unwrap_or_default().into(),
            Value::Error(text) | Value::Iso(text) => self.text[text.clone()].into(),
            Value::Number(number) => shown(&self.text[number.clone()]),
            Value::Moment(serial) => {
                serial::spell(*serial, self.workbook.is_1904, wants_date).unwrap_or_else(|| serial.to_string()).into()
            }
            Value::Duration(serial) => serial::spell_duration(*serial).into(),
            Value::Boolean(value) => if *value { "true" } else { "false" }.into(),
            Value::Uncalculated => "=".into(),
        }
    }
}

/// A fraction is rounded as a sheet rounds it, so that the sum of 0.1 and 0.2 is 0.3. An integer keeps all its digits.
fn shown(number: &str) -> Cow<'_, str> {
    let (has_point, has_exponent) = (number.contains('.'), number.bytes().any(|byte| byte.is_ascii_alphabetic()));
    let trimmed = if has_point { number.trim_end_matches('0').trim_end_matches('.') } else { number };
    if !has_exponent && !trimmed.is_empty() && (trimmed.len() <= DIGITS || !trimmed.contains('.')) {
        return trimmed.into();
    }
    let Ok(exact) = number.parse::<f64>() else { return number.into() };
    let rounded = format!("{exact:.*e}", DIGITS - 1).parse().unwrap_or(exact);
    let is_usual = rounded == 0.0 || (1e-20..1e30).contains(&rounded.abs());
    if is_usual { rounded.to_string().into() } else { format!("{rounded:e}").into() }
}
