//! What the writers of text formats do alike.

use std::borrow::Cow;

use arrow::array::{RecordBatch, StringViewArray};
use arrow::buffer::Buffer;
use thalweg_dsl::{Column, Format, Type};

use super::cells::refusal;
use crate::format::Input;
use crate::value::{Notation, Printer};
use crate::vector::{self, Kernel, Vectors, WORD, Word, filled_up};
use crate::{Error, Refusal, Result};

/// A printer for each column, and by ascending row the values that would not read back.
pub fn printers<'a>(
    batch: &'a RecordBatch,
    columns: &[Column],
    notation: &'a Notation,
) -> (Vec<Printer<'a>>, Vec<Refusal>) {
    let typed = batch.columns().iter().zip(columns);
    let printers: Vec<_> = typed.map(|(values, column)| Printer::new(values.as_ref(), &column.ty, notation)).collect();
    let mut refused = Vec::new();
    for (slot, printer) in printers.iter().enumerate() {
        refused.extend(printer.faults().into_iter().map(|fault| refusal(fault, slot)));
    }
    refused.sort_by_key(|refusal| refusal.row);
    (printers, refused)
}

/// `refused` is by ascending row.
pub fn rows_without(rows: usize, mut refused: &[Refusal]) -> impl Iterator<Item = usize> {
    (0..rows).filter(move |row| {
        let here = refused.iter().take_while(|refusal| refusal.row == *row).count();
        refused = &refused[here..];
        here == 0
    })
}

/// Spells the rows of one batch.
pub trait RowText {
    /// Must be `#[inline(always)]`, as [`Kernel::run`] must.
    fn write<V: Vectors>(&self, vectors: V, row: usize, is_first: bool, out: &mut Vec<u8>);
}

/// Appends the rows that are not `refused`.
pub fn write_rows(text: impl RowText, rows: usize, refused: &[Refusal], out: &mut Vec<u8>) {
    vector::run(WriteRows(text, rows_without(rows, refused), out));
}

struct WriteRows<'a, T, R>(T, R, &'a mut Vec<u8>);

impl<T: RowText, R: Iterator<Item = usize>> Kernel for WriteRows<'_, T, R> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) {
        let WriteRows(text, rows, out) = self;
        for (count, row) in rows.enumerate() {
            text.write(vectors, row, count == 0, out);
        }
    }
}

/// The values of a column as text, one after another.
#[derive(Default)]
pub struct Printed {
    /// A piece can be read from the start of any value.
    text: Vec<u8>,
    /// Where each value starts, and where the last ends.
    bounds: Vec<usize>,
}

impl Printed {
    /// A copy of a fixed size needs no call and no branch.
    const PIECE: usize = 32;

    pub fn print(&mut self, printer: &Printer) {
        self.text.clear();
        printer.write_all(&mut self.text, &mut self.bounds);
        self.text.extend_from_slice(&[0; Self::PIECE]);
    }

    #[inline(always)]
    pub fn value(&self, row: usize) -> &[u8] {
        &self.text[self.bounds[row]..self.bounds[row + 1]]
    }

    #[inline(always)]
    pub fn copy(&self, row: usize, out: &mut Vec<u8>) {
        let bounds = &self.bounds[row..row + 2];
        let (start, len) = (bounds[0], bounds[1] - bounds[0]);
        if len <= Self::PIECE {
            let end = out.len() + len;
            out.extend_from_slice(&self.text[start..start + Self::PIECE]);
            out.truncate(end);
        } else {
            out.extend_from_slice(&self.text[start..start + len]);
        }
    }
}

/// A column of text that can be read in whole words, past the end of a value.
pub struct Texts<'a> {
    views: &'a [u128],
    view_bytes: &'a [u8],
    buffers: &'a [Buffer],
}

impl<'a> Texts<'a> {
    pub fn new(values: &'a StringViewArray) -> Self {
        Self { views: values.views(), view_bytes: values.views().inner(), buffers: values.data_buffers() }
    }

    pub fn value(&self, row: usize) -> &'a [u8] {
        let (text, len) = self.with_rest(row);
        &text[..len]
    }

    /// Appends a value, and says whether it has any of the bytes that `special` finds.
    #[inline(always)]
    pub fn copy(&self, row: usize, out: &mut Vec<u8>, special: impl Fn(&Word) -> u64) -> bool {
        let (text, len) = self.with_rest(row);
        let (end, mut offset, mut found) = (out.len() + len, 0, 0);
        while offset < len {
            let filled;
            let word = match text[offset..].first_chunk() {
                Some(word) => word,
                None => {
                    filled = filled_up(&text[offset..]);
                    &filled
                }
            };
            found |= special(word) & u64::MAX >> WORD.saturating_sub(len - offset);
            out.extend_from_slice(word);
            offset += WORD;
        }
        out.truncate(end);
        found != 0
    }

    /// The value with all that follows it in memory, and its own length.
    #[inline(always)]
    fn with_rest(&self, row: usize) -> (&'a [u8], usize) {
        const LONGEST_INLINE: usize = 12;
        let view = self.views[row];
        let len = view as u32 as usize;
        let stored =
            (self.buffers.get((view >> 64) as u32 as usize).map_or(&[][..], |buffer| buffer), (view >> 96) as usize);
        let (bytes, start) =
            std::hint::select_unpredictable(len <= LONGEST_INLINE, (self.view_bytes, row * 16 + 4), stored);
        (&bytes[start..], len)
    }
}

/// The error for adding rows to a file that has other columns.
pub fn other_columns<'a>(old: &Input, names: impl IntoIterator<Item = &'a String>, columns: &[Column]) -> Error {
    let old_names: Vec<&str> = names.into_iter().map(String::as_str).collect();
    let new_names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    Error::Mismatch {
        file: old.name().clone(),
        cause: format!(
            "its columns are {:.400}, but the new rows have {:.400}",
            old_names.join(", "),
            new_names.join(", ")
        ),
        fix: "give the target the file's columns, or use `mode: replace`".into(),
    }
}

/// Refuses to add rows in one notation to a file whose first values show another.
pub fn check_notation(old: &Input, format: &Format, column: &Column, values: &[Cow<str>]) -> Result<()> {
    let other_mark = if format.decimal == Some(',') { '.' } else { ',' };
    let has_other_mark = |value: &str| value.rfind(['.', ',']).is_some_and(|at| value[at..].starts_with(other_mark));
    let notation = super::notation(format, old.name())?;
    let is_other_date = |value: &str| notation.is_other_date(value);
    let (option, differs): (_, &dyn Fn(&str) -> bool) = match &column.ty {
        Type::Decimal { scale: 1.., .. } | Type::Real | Type::Double => ("decimal", &has_other_mark),
        Type::Date | Type::Timestamp | Type::TimestampTz => ("date", &is_other_date),
        _ => return Ok(()),
    };
    let Some(value) = values.iter().find(|value| differs(value)) else { return Ok(()) };
    Err(Error::Mismatch {
        file: old.name().clone(),
        cause: format!(
            "its column `{}` holds `{value:.40}`, and the new rows would be written another way",
            column.name
        ),
        fix: format!("give the file's notation as `format.{option}`"),
    })
}
