//! Reads the files of one version of a table.

use std::iter;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, RecordBatch};
use thalweg_dsl::{Column, Format, FormatType};

use super::log::{DataFile, Log};
use super::{mismatch, schema};
use crate::file::cut;
use crate::file::parallel::{self, WAITING_THREADS};
use crate::format::{self, Origin, Scan, Summary};
use crate::{Block, Error, Hint, Request, Result, Size, Source, Unit, Units, types};

#[derive(Debug)]
pub struct DeltaSource {
    log: Log,
    columns: Vec<Column>,
    size: OnceLock<Size>,
}

impl DeltaSource {
    pub fn new(log: Log, columns: Vec<Column>) -> Self {
        Self { log, columns, size: OnceLock::new() }
    }

    /// The newest version's files, if it still has the columns at these positions.
    fn files(&self, wanted: &[usize]) -> Result<Vec<DataFile>> {
        let changed = || Error::Changed { file: self.log.name().clone() };
        let snapshot = self.log.latest()?.ok_or_else(changed)?;
        for column in wanted.iter().map(|&at| &self.columns[at]) {
            let live = schema::column(self.log.name(), snapshot.schema().field(&column.name).ok_or_else(changed)?)?;
            (live.ty == column.ty).then_some(()).ok_or_else(changed)?;
        }
        self.log.files(&snapshot)
    }
}

impl Source for DeltaSource {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Unknown in a bucket, since a check connects to nothing.
    fn size(&self) -> Size {
        *self.size.get_or_init(|| {
            let files = self.log.shelf.is_local().then(|| self.files(&[]).ok()).flatten();
            files.map_or_else(Size::default, |files| Size {
                rows: files.iter().try_fold(0u64, |sum, file| sum.checked_add(file.statistics.num_records?)),
                bytes: files.iter().try_fold(0u64, |sum, file| sum.checked_add(file.entry.size().try_into().ok()?)),
            })
        })
    }

    fn read(&self, request: &Request) -> Result<Units> {
        units(&self.log, &self.files(&request.columns)?, &self.columns, request)
    }
}

pub fn units(log: &Log, files: &[DataFile], columns: &[Column], request: &Request) -> Result<Units> {
    let (pruned, read): (Vec<&DataFile>, Vec<&DataFile>) =
        files.iter().partition(|file| file.is_ruled_out(columns, &request.hints));
    if read.iter().any(|file| file.entry.deletion_vector_descriptor().is_some()) {
        let cause = "Thalweg cannot read a Delta table with deletion vectors";
        return Err(mismatch(log.name(), cause, "apply them with `REORG TABLE ... APPLY (PURGE)`"));
    }
    let inputs = parallel::map(&read, threads(log), |file| {
        let constants = columns.iter().enumerate().filter_map(|(at, column)| Some((at, file.value(column)?.clone())));
        log.shelf.input(&file.entry.path(), constants.collect())
    })?;
    // A file lacks the columns that the table has gained since.
    let is_constant = |column| files.first().is_some_and(|file| file.value(column).is_some());
    let origins = columns
        .iter()
        .map(|column| (column.clone(), if is_constant(column) { Origin::Constant } else { Origin::Rest }));
    let scan = Scan::new(origins.collect(), false, request.clone());
    let reader = format::reader(FormatType::Parquet, &Format::default(), log.name())?;

    let empty = RecordBatch::new_empty(types::schema(request.columns.iter().map(|&at| &columns[at])));
    let bytes = pruned.iter().map(|file| file.entry.size().unsigned_abs()).fold(0, u64::saturating_add);
    let block = Block { pruned_rows: count_rows(log, &pruned)?, bytes, ..empty.into() };
    let passed_over = (!pruned.is_empty()).then(|| Ok(Box::new(iter::once(Ok(block))) as Unit));
    Ok(Box::new(passed_over.into_iter().chain(cut(inputs, reader, scan))))
}

pub fn count_rows(log: &Log, files: &[&DataFile]) -> Result<u64> {
    let rows = parallel::map(files, threads(log), |file| {
        let stored = || Summary::read(&log.shelf.input(&file.entry.path(), Vec::new())?).map(|summary| summary.rows);
        let deleted = file.entry.deletion_vector_descriptor().map_or(0, |vector| vector.cardinality.unsigned_abs());
        Ok(file.statistics.num_records.map_or_else(stored, Ok)?.saturating_sub(deleted))
    })?;
    Ok(rows.into_iter().fold(0, u64::saturating_add))
}

/// For looking at many files.
pub fn threads(log: &Log) -> usize {
    if log.shelf.is_local() { 1 } else { WAITING_THREADS }
}

impl DataFile {
    /// Whether some hint wants none of its rows.
    pub fn is_ruled_out(&self, columns: &[Column], hints: &[Hint]) -> bool {
        hints.iter().any(|hint| {
            let column = &columns[hint.column];
            match self.value(column) {
                Some(value) if value.is_null(0) => !hint.nulls,
                Some(value) => !column.ty.is_float() && hint.excludes(value, value),
                None => self.statistics.rule_out(column, hint),
            }
        })
    }

    /// Of a partition column.
    fn value(&self, column: &Column) -> Option<&ArrayRef> {
        self.partition.iter().find(|(name, _): &&(Arc<str>, _)| **name == column.name).map(|(_, value)| value)
    }
}
