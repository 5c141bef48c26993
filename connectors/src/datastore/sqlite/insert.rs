//! From the engine's columns to SQLite's values, and into a table.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema};
use arrow::error::ArrowError;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};
use thalweg_dsl::Type;

use super::cell::{EXACT_FLOATS, shown};
use super::types::{Affinity, affinity};
use crate::Refusal;
use crate::datastore::ObjectColumn;
use crate::value::{Rounding, convert, text_at};

/// One statement inserts as many rows as have about this many values.
const STATEMENT_VALUES: usize = 512;
const SHOWN_CHARACTERS: usize = 64;

/// The rows as SQLite stores them, without those that it would change.
pub fn storable(batch: &RecordBatch, columns: &[ObjectColumn]) -> Result<(RecordBatch, Vec<Refusal>), ArrowError> {
    let (mut arrays, mut refused) = (Vec::new(), Vec::new());
    for (at, (values, column)) in batch.columns().iter().zip(columns).enumerate() {
        let (stored, changed, reason) = storable_column(values, column);
        let refusal = |row| Refusal {
            row,
            column: Some(at),
            value: text_at(values, row),
            reason: reason.to_owned(),
            place: None,
        };
        refused.extend(changed.into_iter().map(refusal));
        arrays.push(stored);
    }
    refused.sort_by_key(|refusal| refusal.row);
    refused.dedup_by_key(|refusal| refusal.row);
    let fields =
        arrays.iter().zip(columns).map(|(array, column)| Field::new(&column.name, array.data_type().clone(), true));
    let (schema, rows) = (Arc::new(Schema::new(fields.collect::<Vec<_>>())), batch.num_rows());
    let batch =
        RecordBatch::try_new_with_options(schema, arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))?;
    if refused.is_empty() {
        return Ok((batch, refused));
    }
    let mut kept = vec![true; rows];
    refused.iter().for_each(|refusal| kept[refusal.row] = false);
    Ok((filter_record_batch(&batch, &BooleanArray::from(kept))?, refused))
}

/// The values, the rows in which SQLite would change them, and why.
fn storable_column(values: &ArrayRef, column: &ObjectColumn) -> (ArrayRef, Vec<usize>, &'static str) {
    let makes_numbers = affinity(column) == Affinity::Number;
    let stored = match column.ty {
        Type::Boolean | Type::SmallInt | Type::Int | Type::BigInt => Type::BigInt,
        Type::Decimal { scale: 0, .. } if makes_numbers => Type::BigInt,
        Type::Decimal { .. } if makes_numbers => Type::Double,
        Type::Real | Type::Double => Type::Double,
        Type::Binary => Type::Binary,
        _ => Type::Text,
    };
    let converted = convert(values, &stored, Rounding::Refuse);
    let (values, mut changed) = (converted.values, Vec::from_iter(converted.faults.iter().map(|fault| fault.row)));
    let mut refuse = |is_changed: &dyn Fn(usize) -> bool| {
        changed.extend((0..values.len()).filter(|row| values.is_valid(*row) && is_changed(*row)))
    };
    let real = |row| values.as_primitive::<Float64Type>().value(row);
    let reason = match column.ty {
        Type::Real | Type::Double => {
            refuse(&|row| real(row).is_nan());
            "SQLite would store NaN as NULL; replace it, or use a text column"
        }
        Type::Decimal { .. } => {
            if stored == Type::Double {
                refuse(&|row| real(row).abs() >= EXACT_FLOATS);
            }
            "SQLite would round this number to a float; declare the column as decimal_text(p,s), which keeps every digit"
        }
        _ => {
            if column.ty.is_text() && makes_numbers {
                refuse(&|row| is_changed_as_number(values.as_string_view().value(row)));
            }
            "SQLite would store this text as a number; declare the column as text"
        }
    };
    (values, changed, reason)
}

fn is_changed_as_number(text: &str) -> bool {
    let is_number = text.contains(|c: char| c.is_ascii_digit()) && text.trim_ascii().parse::<f64>().is_ok();
    is_number && !text.parse::<i64>().is_ok_and(|whole| whole.to_string() == text)
}

/// Inserts storable rows. `head` is the statement up to `VALUES`, and `row` has a `?` for each column.
/// An error comes with the row at fault.
pub fn insert(
    connection: &Connection,
    head: &str,
    row: &str,
    batch: &RecordBatch,
) -> Result<(), (rusqlite::Error, Option<usize>)> {
    let columns: Vec<_> = batch.columns().iter().map(cells).collect();
    let prepare = |rows: usize| {
        let values = if columns.is_empty() {
            "DEFAULT VALUES".to_owned()
        } else {
            format!("VALUES {}", vec![row; rows].join(", "))
        };
        connection.prepare_cached(&format!("{head} {values}")).map_err(|cause| (cause, None))
    };
    let run = |statement: &mut Statement, rows: std::ops::Range<usize>| {
        let mut position = 0usize;
        for row in rows {
            for cell in &columns {
                position += 1;
                statement.raw_bind_parameter(position, cell(row))?;
            }
        }
        statement.raw_execute()
    };
    let together = STATEMENT_VALUES.checked_div(columns.len()).unwrap_or(1).max(1);
    let (mut many, mut done) = (prepare(together)?, 0);
    while done + together <= batch.num_rows() {
        match run(&mut many, done..done + together) {
            Ok(_) => done += together,
            Err(cause) if connection.is_autocommit() => return Err((cause, None)),
            // One row at a time shows which it is.
            Err(cause) => {
                let mut one = prepare(1)?;
                let culprit = (done..done + together).find(|row| run(&mut one, *row..row + 1).is_err());
                return Err((cause, culprit));
            }
        }
    }
    let mut one = prepare(1)?;
    (done..batch.num_rows())
        .try_for_each(|row| run(&mut one, row..row + 1).map(drop).map_err(|cause| (cause, Some(row))))
}

fn cells<'a>(values: &'a ArrayRef) -> Box<dyn Fn(usize) -> ValueRef<'a> + 'a> {
    macro_rules! each {
        ($typed:expr, $value:expr) => {{
            let typed = $typed;
            Box::new(move |row| if typed.is_null(row) { ValueRef::Null } else { $value(typed.value(row)) })
        }};
    }
    match values.data_type() {
        DataType::Int64 => each!(values.as_primitive::<Int64Type>(), ValueRef::Integer),
        DataType::Float64 => each!(values.as_primitive::<Float64Type>(), ValueRef::Real),
        DataType::BinaryView => each!(values.as_binary_view(), ValueRef::Blob),
        _ => each!(values.as_string_view(), ValueRef::from),
    }
}

/// A storable row, for a message.
pub fn show_row(batch: &RecordBatch, row: usize) -> String {
    let pair = |(field, values): (&Arc<Field>, &ArrayRef)| {
        format!("{} = {}", field.name(), String::from_iter(shown(cells(values)(row)).chars().take(SHOWN_CHARACTERS)))
    };
    batch.schema_ref().fields().iter().zip(batch.columns()).map(pair).collect::<Vec<_>>().join(", ")
}
