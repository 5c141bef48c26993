//! What the formats that store their columns' types have in common.

use std::fmt::Display;
use std::iter;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Fields};
use thalweg_dsl::{Column, Type, same_name};

use super::{Binding, Description, Input, Origin, Scan, Typing};
use crate::value::{self, Fit, Rounding};
use crate::{Block, Error, Place, Refusal, Request, Result, Units, types};

/// How many rows of the wanted columns stay in cache.
pub fn block_rows(binding: &Binding) -> usize {
    const CELLS: usize = 128 * 1024;
    match binding.fields().len() {
        ..=4 => 8192,
        fields => (CELLS / fields).clamp(1024, 4096),
    }
}

/// A column as a file states it.
#[derive(Debug, Clone)]
pub struct StoredColumn {
    pub name: String,
    pub ty: StoredType,
}

#[derive(Debug, Clone)]
pub enum StoredType {
    Known(Type),
    /// The column holds only NULLs, and suits every type.
    Null,
    /// The file's name for a type that the language lacks.
    Unknown(String),
}

impl From<&DataType> for StoredType {
    fn from(data_type: &DataType) -> Self {
        match types::from_arrow(data_type) {
            _ if data_type.is_null() => Self::Null,
            Some(ty) => Self::Known(ty),
            None => Self::Unknown(data_type.to_string()),
        }
    }
}

pub fn describe(columns: &[StoredColumn], rows: Option<u64>) -> Description {
    let described = |column: &StoredColumn| match &column.ty {
        StoredType::Known(ty) => (column.name.clone(), Some(ty.clone())),
        StoredType::Null | StoredType::Unknown(_) => (column.name.clone(), None),
    };
    Description { columns: columns.iter().map(described).collect(), typing: Typing::Stored, rows, note: None }
}

/// Binds by name, and checks the types of the columns that are read.
pub fn bind(scan: &Arc<Scan>, input: &Input, columns: &[StoredColumn]) -> Result<Binding> {
    let binding = scan.bind(input, &columns.iter().map(|column| &column.name).collect::<Vec<_>>())?;
    for field in binding.fields() {
        let Column { name, ty: wanted, .. } = &field.column;
        let mismatch = |cause, fix| Err(Error::Mismatch { file: input.name().clone(), cause, fix });
        match &columns[field.position].ty {
            StoredType::Unknown(stored) => {
                let cause = format!("the column `{name}` has the type {stored}, which cannot be read");
                return mismatch(cause, "leave it out with `schema` or `select`".into());
            }
            StoredType::Known(stored) if field.inferred && value::common_type(wanted, stored) != *wanted => {
                let (value, wider) = (stored.to_string(), value::common_type(wanted, stored));
                return Err(Error::Widen { place: binding.place(1), column: name.clone(), value, wider });
            }
            StoredType::Known(stored) if value::fit(stored, wanted) == Fit::Never => {
                let cause = format!("the column `{name}` holds {stored}, which cannot become {wanted}");
                return mismatch(cause, format!("declare it as {stored}"));
            }
            StoredType::Known(_) | StoredType::Null => {}
        }
    }
    Ok(binding)
}

/// Converts one array for each field exactly. `before` rows of the file precede them.
pub fn block(binding: &Binding, mut arrays: Vec<ArrayRef>, rows: usize, before: u64) -> Result<Block> {
    let mut refused = Vec::new();
    for (field, array) in binding.fields().iter().zip(&mut arrays) {
        let converted = value::convert(array, &field.column.ty, Rounding::Refuse);
        *array = converted.values;
        refused.extend(converted.faults.into_iter().map(|fault| Refusal {
            row: fault.row,
            column: Some(field.slot),
            value: fault.value,
            reason: fault.reason.to_string(),
            place: None,
        }));
    }
    binding.block(arrays, rows, refused, |row| before + row as u64 + 1)
}

/// The order and names in which rows are written.
#[derive(Debug)]
pub struct Arrangement {
    pub columns: Vec<Column>,
    /// Where each column is in the batches that the target is given.
    pub sources: Vec<usize>,
}

impl Arrangement {
    pub fn new(columns: &[Column]) -> Self {
        Self { columns: columns.to_vec(), sources: (0..columns.len()).collect() }
    }

    /// That of an old file, which must have the same columns and types.
    pub fn like(old: &Input, stored: &[StoredColumn], columns: &[Column]) -> Result<Self> {
        let fix = "give the target the file's columns and types, or write another file";
        let mismatch = |cause| Error::Mismatch { file: old.name().clone(), cause, fix: fix.into() };
        let mut arrangement = Self::new(&[]);
        for StoredColumn { name, ty } in stored {
            let unused = || columns.iter().enumerate().filter(|(index, _)| !arrangement.sources.contains(index));
            let exact = unused().find(|(_, column)| column.name == *name);
            let (source, column) = exact
                .or_else(|| unused().find(|(_, column)| same_name(&column.name, name)))
                .ok_or_else(|| mismatch(format!("the file has a column `{name}`, which the new rows lack")))?;
            let other = match ty {
                StoredType::Known(ty) if types::to_arrow(ty) != types::to_arrow(&column.ty) => Some(ty.to_string()),
                StoredType::Unknown(ty) => Some(ty.clone()),
                StoredType::Known(_) | StoredType::Null => None,
            };
            if let Some(other) = other {
                return Err(mismatch(format!("`{name}` is {other} in the file and {} in the new rows", column.ty)));
            }
            arrangement.columns.push(Column { name: name.clone(), ..column.clone() });
            arrangement.sources.push(source);
        }
        match (0..columns.len()).find(|index| !arrangement.sources.contains(index)) {
            Some(extra) => Err(mismatch(format!("the file has no column `{}`", columns[extra].name))),
            None => Ok(arrangement),
        }
    }

    pub fn fields(&self) -> Fields {
        self.columns.iter().map(|column| types::field(column).with_nullable(!column.not_null)).collect()
    }

    /// Reads all of an old file's columns, in this order.
    pub fn scan(&self) -> Arc<Scan> {
        let declared = |column: &Column| (Column { ty: column.ty.plain(), ..column.clone() }, Origin::Declared);
        let request = Request { columns: (0..self.columns.len()).collect(), hints: Vec::new() };
        Scan::new(self.columns.iter().map(declared).collect(), false, request)
    }
}

/// The rows of an old file, none of which may be lost on the way to the new one.
pub fn old_rows(file: &Arc<str>, units: Units) -> impl Iterator<Item = Result<RecordBatch>> {
    let blocks = units.flat_map(|unit| unit.unwrap_or_else(|error| Box::new(iter::once(Err(error)))));
    blocks.map(|block| {
        let block = block?;
        let Some(refusal) = block.refused.first() else { return Ok(block.batch) };
        let row = refusal.place.as_ref().map_or(0, |place| place.line);
        let cause = format!("its row {row} cannot be carried over: {}", refusal.reason);
        Err(Error::Mismatch { file: file.clone(), cause, fix: "write another file".into() })
    })
}

/// The error for a file that cannot be read past `before` rows.
pub fn damaged(input: &Input, format: &str, before: u64, cause: &dyn Display) -> Error {
    Error::Damaged {
        place: Place { file: input.name().clone(), line: before + 1 },
        cause: format!("the file cannot be read as {format}: {cause}"),
        fix: "check that it was written and copied completely".into(),
    }
}

/// The same nesting with other fields inside.
pub fn with_children(data_type: &DataType, mut child: impl FnMut(&FieldRef) -> FieldRef) -> DataType {
    match data_type {
        DataType::List(item) => DataType::List(child(item)),
        DataType::Map(entries, sorted) => DataType::Map(child(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        flat => flat.clone(),
    }
}
