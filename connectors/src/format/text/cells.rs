//! From the cells that a format has found to the columns of a block.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use thalweg_dsl::{Column, Type, same_name};

use super::Piece;
use crate::format::{Binding, Description, Field, Input, Scan};
use crate::value::{ColumnReader, Converted, Fault, Notation, Origin, Sample, Typing, Widen, column_readers};
use crate::{Block, Error, Refusal, Result};

/// How many rows show a file's notation and types.
pub const SAMPLE_ROWS: usize = 1000;

pub fn refusal(fault: Fault, slot: usize) -> Refusal {
    Refusal { row: fault.row, column: Some(slot), value: fault.value, reason: fault.reason.to_string(), place: None }
}

/// For a row that is at fault as a whole.
pub fn row_refusal(row: usize, text: &str, reason: String) -> Refusal {
    Refusal { row, column: None, value: Some(text.into()), reason, place: None }
}

/// The start of a file that has a header.
pub struct Columns<'a> {
    pub names: &'a [String],
    /// The first values at a position, without NULLs.
    pub values: &'a dyn Fn(usize) -> Vec<Cow<'a, str>>,
    pub notation: &'a Notation,
    pub origin: Origin,
}

impl Columns<'_> {
    /// A reader for each position. A file has one notation, so a column with a typing counts even if it is not wanted.
    fn readers(&self, typing: impl Fn(usize) -> Option<Typing>) -> Vec<(ColumnReader, bool)> {
        let column = |position| match typing(position) {
            None => (Typing::Declared(Type::Text), Vec::new()),
            Some(Typing::Declared(ty)) if ty.is_text() => (Typing::Declared(ty), Vec::new()),
            Some(typing) => (typing, (self.values)(position)),
        };
        let columns: Vec<_> = (0..self.names.len()).map(column).collect();
        let samples = columns.iter().map(|(typing, values)| Sample {
            typing: typing.clone(),
            values: values.iter().map(AsRef::as_ref).collect(),
        });
        let readers = column_readers(&samples.collect::<Vec<_>>(), self.notation, self.origin);
        readers.into_iter().zip(columns.iter().map(|(_, values)| !values.is_empty())).collect()
    }

    /// A reader for each field of the binding.
    pub fn field_readers(&self, binding: &Binding, scan: &Scan) -> Vec<ColumnReader> {
        let mut typings = vec![None; self.names.len()];
        for field in binding.fields() {
            let typing = if field.inferred { Typing::Inferred } else { Typing::Declared };
            typings[field.position] = Some(typing(field.column.ty.clone()));
        }
        let infers = binding.fields().iter().any(|field| field.inferred);
        let readers = self.readers(|at| {
            typings[at].clone().or_else(|| self.declared(at, scan.declared())).or(infers.then_some(Typing::Unknown))
        });
        binding.fields().iter().map(|field| readers[field.position].0.clone()).collect()
    }

    fn declared(&self, position: usize, declared: &[Column]) -> Option<Typing> {
        let column = declared.iter().find(|column| same_name(&column.name, &self.names[position]))?;
        Some(Typing::Declared(column.ty.clone()))
    }
}

/// `row_bytes` is the mean length of the first rows.
pub fn describe(columns: &Columns, declared: &[Column], infer: bool, input: &Input, row_bytes: usize) -> Description {
    let readers = columns.readers(|at| infer.then(|| columns.declared(at, declared).unwrap_or(Typing::Unknown)));
    let types = readers.into_iter().map(|(reader, has_values)| has_values.then(|| reader.ty().clone()));
    let rows = input.size().and_then(|size| size.checked_div(row_bytes as u64));
    Description { columns: columns.names.iter().cloned().zip(types).collect(), rows, ..Description::default() }
}

/// How the wanted columns of one file are converted.
#[derive(Debug)]
pub struct Conversion {
    binding: Binding,
    readers: Vec<ColumnReader>,
}

impl Conversion {
    pub fn new(columns: &Columns, scan: &Arc<Scan>, input: &Input) -> Result<Self> {
        let binding = scan.bind(input, columns.names)?;
        let readers = columns.field_readers(&binding, scan);
        Ok(Self { binding, readers })
    }

    pub fn fields(&self) -> &[Field] {
        self.binding.fields()
    }

    /// Makes a block of the rows that begin at `starts`. `read` converts the cells at a position in the row.
    pub fn block(
        &self,
        piece: &Piece,
        starts: &[u32],
        mut refused: Vec<Refusal>,
        mut read: impl FnMut(usize, &ColumnReader) -> Result<Converted, Widen>,
    ) -> Result<Block> {
        let mut arrays: Vec<ArrayRef> = Vec::with_capacity(self.readers.len());
        for (field, reader) in self.fields().iter().zip(&self.readers) {
            let converted = read(field.position, reader).map_err(|Widen { row, value, wider }| Error::Widen {
                place: piece.place(starts[row] as usize),
                column: field.column.name.clone(),
                value,
                wider,
            })?;
            refused.extend(converted.faults.into_iter().map(|fault| refusal(fault, field.slot)));
            arrays.push(converted.values);
        }
        self.binding.block(arrays, starts.len(), refused, |row| piece.line(starts[row] as usize))
    }
}
