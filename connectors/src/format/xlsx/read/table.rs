//! Turns a sheet's cells into columns.
//!
//! Numbers and dates that a sheet stores as such are spelled plainly, while those typed as text may follow any
//! notation. So each column has a reader for either kind.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::kernels::zip::zip;
use thalweg_dsl::{Column, Type};

use super::header::Header;
use super::rows::{Cell, Row, Rows, Value};
use crate::format::text::{self, Columns, SAMPLE_ROWS, refusal, row_refusal};
use crate::format::{Binding, Description, Field, Input, Scan};
use crate::value::{CellBuffer, ColumnReader, Notation, Origin, Widen, common_type};
use crate::{Block, Error, Refusal, Result};

/// The first rows of a sheet, and how to read them.
pub struct Sample<'a> {
    pub rows: &'a Rows,
    pub header: &'a Header,
    pub notation: &'a Notation,
    pub null: Option<&'a str>,
}

impl Sample<'_> {
    /// Calls `look` for the stored values, and for the text.
    fn both<T>(&self, look: impl Fn(&Columns) -> T) -> [T; 2] {
        [(Origin::Typed, &Notation::default()), (Origin::OtherText, self.notation)].map(|(origin, notation)| {
            let values = |position: usize| -> Vec<Cow<str>> {
                let rows = self.rows.from(self.header.rows).take(SAMPLE_ROWS);
                let values = rows.filter_map(|row| at(&row, self.header.columns[position], position));
                let of_kind = values.filter(|value| match value {
                    Value::Text(_) | Value::Shared(_) => origin == Origin::OtherText,
                    Value::Error(_) | Value::Uncalculated => false,
                    _ => origin == Origin::Typed,
                });
                let spelled = of_kind.map(|value| self.rows.spell(value, false));
                spelled.filter(|text| !text.trim().is_empty() && Some(&**text) != self.null).collect()
            };
            look(&Columns { names: &self.header.names, values: &values, notation, origin })
        })
    }

    pub fn describe(&self, declared: &[Column], infer: bool, input: &Input) -> Description {
        let [mut stored, texts] = self.both(|columns| text::describe(columns, declared, infer, input, 0));
        for ((_, ty), (_, text)) in stored.columns.iter_mut().zip(texts.columns) {
            *ty = match (ty.take(), text) {
                (Some(stored), Some(text)) => Some(common_type(&stored, &text)),
                // Digits that are kept as text throughout are codes.
                (None, Some(text)) if text.is_number() || text == Type::Boolean => Some(Type::Text),
                (stored, text) => stored.or(text),
            };
        }
        Description { note: text::titles_note(self.header.titles), ..stored }
    }

    pub fn table(&self, scan: &Arc<Scan>, input: &Input) -> Result<Table> {
        let binding = scan.bind(input, &self.header.names)?;
        let [stored, texts] = self.both(|columns| columns.field_readers(&binding, scan));
        Ok(Table {
            readers: stored.into_iter().zip(texts).map(<[_; 2]>::from).collect(),
            columns: self.header.columns.clone(),
            takes_all: scan.keeps_rest(),
            null: self.null.map(String::from),
            input: input.clone(),
            binding,
        })
    }
}

/// A row's value in a column of the sheet. It is the cell at `position` if the row is full.
fn at<'a>(row: &Row<'a>, column: u32, position: usize) -> Option<&'a Value> {
    let is_it = |cell: &&Cell| cell.column == column;
    let sorted = || row.cells.get(row.cells.partition_point(|cell| cell.column < column)).filter(is_it);
    row.cells.get(position).filter(is_it).or_else(sorted).map(|cell| &cell.value)
}

/// Why a cell holds no value of any type.
fn fault(value: &Value, spelled: &str) -> Option<String> {
    match value {
        Value::Error(_) => Some(format!(
            "the cell shows an error; correct it, or read it as NULL with `format: {{null: \"{spelled}\"}}`"
        )),
        Value::Uncalculated => {
            Some("the formula has no saved result; open the workbook in a spreadsheet and save it".into())
        }
        _ => None,
    }
}

pub struct Table {
    input: Input,
    binding: Binding,
    columns: Vec<u32>,
    /// For each field: that of stored values, and that of text.
    readers: Vec<[ColumnReader; 2]>,
    takes_all: bool,
    null: Option<String>,
}

impl Table {
    /// Converts the rows from `first` on. `next` is the number of the row after the last with content before them.
    pub fn block(&self, source: &Rows, first: usize, mut next: Option<u32>) -> Result<Block> {
        let (mut rows, mut empty_rows) = (Vec::with_capacity(source.len()), 0);
        for row in source.from(first) {
            let gap = next.unwrap_or(row.number)..row.number;
            next = Some(row.number + 1);
            if self.columns.len() == 1 {
                rows.extend(gap.map(|number| Row { number, cells: &[] }).chain([row]));
            } else if source.is_blank(&row) {
                empty_rows += gap.len() + 1;
            } else {
                empty_rows += gap.len();
                rows.push(row);
            }
        }
        let mut refused = if self.takes_all { self.strays(source, &rows) } else { Vec::new() };
        let fields = self.binding.fields().iter().zip(&self.readers);
        let arrays = fields.map(|(field, readers)| self.column(source, &rows, field, readers, &mut refused));
        let arrays = arrays.collect::<Result<_>>()?;
        let block = self.binding.block(arrays, rows.len(), refused, |row| u64::from(rows[row].number) + 1)?;
        Ok(Block { empty_rows: empty_rows as u64, ..block })
    }

    /// Refuses the rows that have a value beside the table.
    fn strays(&self, source: &Rows, rows: &[Row]) -> Vec<Refusal> {
        let stray = |(index, row): (usize, &Row)| {
            let outside = row.cells.iter().filter(|cell| self.columns.binary_search(&cell.column).is_err());
            let value = outside.map(|cell| source.spell(&cell.value, false)).find(|text| !text.trim().is_empty())?;
            let reason = "the value stands in a column without a name; name it, or leave it out with `format.range`";
            Some(row_refusal(index, &value, reason.into()))
        };
        rows.iter().enumerate().filter_map(stray).collect()
    }

    fn column(
        &self,
        source: &Rows,
        rows: &[Row],
        field: &Field,
        readers: &[ColumnReader; 2],
        refused: &mut Vec<Refusal>,
    ) -> Result<ArrayRef> {
        let ty = &field.column.ty;
        let (mut stored, mut texts, mut is_text) =
            (CellBuffer::default(), CellBuffer::default(), Vec::with_capacity(rows.len()));
        for (index, row) in rows.iter().enumerate() {
            let value = at(row, self.columns[field.position], field.position);
            let spelled = value.map(|value| match value {
                Value::Number(digits) if *ty == Type::Double => source.text[digits.clone()].into(),
                other => source.spell(other, ty.is_moment()),
            });
            let mut spelled = spelled.filter(|text| Some(&**text) != self.null.as_deref());
            if let Some(reason) = value.zip(spelled.as_deref()).and_then(|(value, spelled)| fault(value, spelled)) {
                let value = spelled.take().map(String::from);
                refused.push(Refusal { row: index, column: Some(field.slot), value, reason, place: None });
            }
            // In a column of text, both kinds are read alike.
            let here = !ty.is_text() && matches!(value, Some(Value::Text(_) | Value::Shared(_)));
            stored.push(spelled.as_deref().filter(|_| !here));
            texts.push(spelled.as_deref().filter(|_| here));
            is_text.push(here);
        }
        let widen = |Widen { row, value, wider }| {
            let place = self.binding.place(u64::from(rows[row].number) + 1);
            Error::Widen { place, column: field.column.name.clone(), value, wider }
        };
        let [stored_reader, text_reader] = readers;
        let mut converted = stored.read(stored_reader).map_err(widen)?;
        if is_text.contains(&true) {
            let of_text = texts.read(text_reader).map_err(widen)?;
            let zipped = zip(&BooleanArray::from(is_text), &of_text.values, &converted.values);
            converted.values = zipped.map_err(|cause| self.input.failed(io::Error::other(cause)))?;
            converted.faults.extend(of_text.faults);
        }
        refused.extend(converted.faults.into_iter().map(|fault| refusal(fault, field.slot)));
        Ok(converted.values)
    }
}
