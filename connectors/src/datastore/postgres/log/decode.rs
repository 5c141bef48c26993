//! From the log's text to columns.
//!
//! A row that the log does not give whole, as when a large value has not changed, is read from the table by its key. It
//! is then newer than its place in the log, but a row that the table really had, and no later run gives an older one.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::Int64Type;
use parking_lot::Mutex;
use thalweg_dsl::{Column, Type};

use super::Log;
use super::gather::Gathered;
use super::needs::text_array;
use crate::changes::operation::{DELETE, UPSERT};
use crate::changes::with_operations;
use crate::datastore::ObjectColumn;
use crate::datastore::postgres::connect::Connection;
use crate::datastore::postgres::dialect::{Postgres, text};
use crate::datastore::postgres::types::Native;
use crate::datastore::postgres::{copy, decode};
use crate::datastore::sql::Dialect;
use crate::value::{Fault, Rounding, convert};
use crate::{Block, Refusal, Result, types};

pub struct Decoder {
    log: Log,
    stored: Vec<ObjectColumn>,
    columns: Vec<Column>,
    /// Places in `columns`.
    key: Vec<usize>,
    idle: Mutex<Vec<Arc<Connection>>>,
}

impl Decoder {
    pub fn new(log: &Log, columns: &[usize]) -> Self {
        let stored: Vec<ObjectColumn> = columns.iter().map(|at| log.object.columns[*at].clone()).collect();
        let key = (0..columns.len()).filter(|at| log.key.contains(&columns[*at])).collect();
        let columns = stored.iter().map(ObjectColumn::plain).collect();
        Self { log: log.clone(), stored, columns, key, idle: Mutex::default() }
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn block(&self, mut gathered: Gathered) -> Result<Block> {
        let (mut arrays, mut refused, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (column, cells)) in self.stored.iter().zip(&gathered.cells).enumerate() {
            let texts = decode::texts(&gathered.text, cells).map_err(|cause| self.failure(cause))?;
            let converted = convert(&respelled(&texts, column), &column.ty, Rounding::Refuse);
            let refusal = |Fault { row, value, reason }| Refusal {
                row,
                column: Some(at),
                value,
                reason: reason.to_string(),
                place: None,
            };
            refused.extend(converted.faults.into_iter().map(refusal));
            arrays.push(converted.values);
            // The server leaves a declaration out of the text that it logs for XML.
            if Native::of(column).name == "xml" {
                gathered.doubts.extend((0..cells.len()).filter(|row| !cells[*row].is_null()));
            }
            keys.extend(self.key.contains(&at).then_some(texts));
        }
        // The table has the last word on a value in a rare spelling, such as a time zone's offset in seconds.
        let Gathered { mut doubts, mut operations, .. } = gathered;
        doubts.extend(refused.iter().map(|refusal| refusal.row));
        doubts.sort_unstable();
        doubts.dedup();
        let batch = RecordBatch::try_new(types::schema(&self.columns), arrays).map_err(|cause| self.failure(cause))?;
        let mut block = Block { refused, ..batch.into() };
        if !doubts.is_empty() {
            block = self.settle(block, &doubts, &keys, &mut operations)?;
        }
        with_operations(block, operations).map_err(|cause| self.failure(cause))
    }

    /// Puts the table's rows in the place of the doubtful ones. One that it no longer has is a delete.
    fn settle(&self, block: Block, doubts: &[usize], keys: &[ArrayRef], operations: &mut [i8]) -> Result<Block> {
        let mut picks: Vec<(usize, usize)> = (0..operations.len()).map(|row| (0, row)).collect();
        let (mut batches, mut refused) = (vec![block.batch], Vec::new());
        doubts.iter().for_each(|row| operations[*row] = DELETE);
        for mut found in self.look_up(doubts, keys)? {
            let numbers = found.batch.remove_column(self.columns.len());
            let rows: Vec<usize> = numbers
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .map(|number| doubts[*number as usize - 1])
                .collect();
            for (at, row) in rows.iter().enumerate() {
                (picks[*row], operations[*row]) = ((batches.len(), at), UPSERT);
            }
            refused.extend(found.refused.into_iter().map(|refusal| Refusal { row: rows[refusal.row], ..refusal }));
            batches.push(found.batch);
        }
        let is_deleted_key =
            |it: &Refusal| operations[it.row] == DELETE && it.column.is_some_and(|at| self.key.contains(&at));
        refused.extend(block.refused.into_iter().filter(is_deleted_key));
        refused.sort_by_key(|refusal| refusal.row);
        let batch = interleave_record_batch(&Vec::from_iter(&batches), &picks).map_err(|cause| self.failure(cause))?;
        Ok(Block { refused, ..batch.into() })
    }

    /// After its columns, each row has the number of its key among those asked for, from 1.
    fn look_up(&self, rows: &[usize], keys: &[ArrayRef]) -> Result<Vec<Block>> {
        let dialect = Postgres::default();
        let stored = |column: &ObjectColumn| format!("t.{}", dialect.name(&column.name));
        let list = |parts: &mut dyn Iterator<Item = String>, separator| parts.collect::<Vec<_>>().join(separator);
        let array = |key: &ArrayRef| {
            let key = key.as_string_view();
            let values = rows.iter().map(|row| arrow::array::Array::is_valid(key, *row).then(|| key.value(*row)));
            format!("{}::text[]", text(&text_array(values)))
        };
        let equal = |at: &usize| format!("{} = k.c{at}::{}", stored(&self.stored[*at]), self.stored[*at].native);
        let sql = format!(
            "SELECT {}, k.number FROM unnest({}) WITH ORDINALITY k ({}, number) JOIN {} t ON {}",
            list(&mut self.stored.iter().map(|column| dialect.fetch_stored(&stored(column), column)), ", "),
            list(&mut keys.iter().map(array), ", "),
            list(&mut self.key.iter().map(|at| format!("c{at}")), ", "),
            self.log.table,
            list(&mut self.key.iter().map(equal), " AND "),
        );
        let idle = self.idle.lock().pop();
        let connection = idle.map_or_else(|| self.log.connect().map(Arc::new), Ok)?;
        let columns = self.columns.iter().cloned().chain([Column::new("number", Type::BigInt)]).collect();
        let mut blocks = Vec::new();
        for unit in copy::read(vec![connection.clone()], vec![sql], columns) {
            blocks.extend(unit?.collect::<Result<Vec<_>>>()?);
        }
        self.idle.lock().push(connection);
        Ok(blocks)
    }

    fn failure(&self, cause: impl ToString) -> crate::Error {
        self.log.subject().failure(cause)
    }
}

/// Where the log spells a type otherwise than the engine does, or than a first load's cast to text.
fn respelled(texts: &ArrayRef, column: &ObjectColumn) -> ArrayRef {
    let respell: fn(&str) -> Cow<str> = match (&column.ty, &*Native::of(column).name) {
        (Type::Binary, _) => |text| text.trim_start_matches("\\x").into(),
        (Type::Interval, _) => |text| iso_interval(text).into(),
        (_, "bpchar" | "character") => |text| text.trim_end_matches(' ').into(),
        (_, "inet") => |text| match (text.contains('/'), text.contains(':')) {
            (true, _) => text.into(),
            (false, is_v6) => format!("{text}/{}", if is_v6 { 128 } else { 32 }).into(),
        },
        _ => return texts.clone(),
    };
    Arc::new(texts.as_string_view().iter().map(|text| text.map(respell)).collect::<StringViewArray>())
}

/// `1 year -2 mons +3 days -04:05:06.7` is `P1Y-2M3DT-04H-05M-06.7S`.
fn iso_interval(text: &str) -> String {
    let part = |word: &str| match (word.trim_start_matches('+'), word.trim_end_matches('s')) {
        (_, "year") => "Y".to_owned(),
        (_, "mon") => "M".to_owned(),
        (_, "day") => "D".to_owned(),
        (time, _) if time.contains(':') => {
            let sign = if time.starts_with('-') { "-" } else { "" };
            format!("T{}S", time.replacen(':', &format!("H{sign}"), 1).replacen(':', &format!("M{sign}"), 1))
        }
        (count, _) => count.to_owned(),
    };
    format!("P{}", text.split(' ').map(part).collect::<String>())
}
