//! Takes the new rows of a load, on the connection that has its transaction.

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;
use rusqlite::Connection;

use super::connect;
use super::dialect::Sqlite;
use super::insert::{insert, show_row, storable};
use crate::datastore::sql::{self, Dialect};
use crate::datastore::{Object, ObjectColumn, TableSettings};
use crate::{Encoder, Error, Part, Refusal, Result};

pub fn failure(object: &Object, cause: impl ToString) -> Error {
    Error::Failed { action: "load", object: object.name.as_str().into(), cause: cause.to_string() }
}

pub fn naming_row(error: Error, row: Option<String>) -> Error {
    match (error, row) {
        (Error::Constraint { object, cause }, Some(row)) => {
            Error::Constraint { object, cause: format!("{cause}, in the row with {row}") }
        }
        (error, _) => error,
    }
}

pub struct Inserter {
    pub connection: Arc<Mutex<Connection>>,
    pub dialect: Sqlite,
    pub object: Object,
    columns: Vec<ObjectColumn>,
    /// While the file is being read, new rows wait on disk rather than in SQLite's memory.
    put_off: Option<Mutex<Option<StreamWriter<File>>>>,
}

impl Inserter {
    pub fn new(connection: Connection, dialect: Sqlite, settings: &TableSettings, is_source: bool) -> Arc<Self> {
        Arc::new(Self {
            connection: Arc::new(Mutex::new(connection)),
            dialect,
            columns: settings.written.iter().map(|column| settings.object.columns[*column].clone()).collect(),
            object: settings.object.clone(),
            put_off: is_source.then(Mutex::default),
        })
    }

    pub fn encoder(self: &Arc<Self>) -> Box<dyn Encoder> {
        Box::new(Batches { inserter: self.clone(), batches: Vec::new() })
    }

    fn take(&self, batch: &RecordBatch) -> Result<()> {
        let Some(put_off) = &self.put_off else { return self.insert(batch) };
        let written = || match &mut *put_off.lock() {
            Some(spool) => spool.write(batch),
            empty => empty.insert(StreamWriter::try_new(tempfile::tempfile()?, batch.schema_ref())?).write(batch),
        };
        written().map_err(|cause| failure(&self.object, cause))
    }

    pub fn catch_up(&self) -> Result<()> {
        let Some(spool) = self.put_off.as_ref().and_then(|put_off| put_off.lock().take()) else { return Ok(()) };
        self.with(|connection| connection.execute_batch("PRAGMA cache_spill = ON"))?;
        let batches = spool.into_inner().and_then(|mut file| {
            file.rewind()?;
            StreamReader::try_new_buffered(file, None)
        });
        let failed = |cause| failure(&self.object, cause);
        batches.map_err(failed)?.try_for_each(|batch| self.insert(&batch.map_err(failed)?))
    }

    fn insert(&self, batch: &RecordBatch) -> Result<()> {
        let names = if self.columns.is_empty() {
            String::new()
        } else {
            format!(" ({})", sql::names(&self.dialect, &self.columns))
        };
        let head = format!("INSERT{} INTO {}{names}", self.dialect.on_conflict(), self.dialect.table(&self.object));
        let row = format!("({})", vec!["?"; self.columns.len()].join(", "));
        let mut culprit = None;
        let inserted = self.with(|connection| {
            insert(connection, &head, &row, batch).map_err(|(cause, row)| {
                culprit = row;
                cause
            })
        });
        inserted.map_err(|error| naming_row(error, culprit.map(|row| show_row(batch, row))))
    }

    /// Nothing runs once the transaction has ended, since it would be committed on its own.
    pub fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let connection = self.connection.lock();
        if connection.is_autocommit() {
            return Err(failure(&self.object, "the transaction was rolled back"));
        }
        work(&connection).map_err(connect::failed("load", &self.object.name))
    }
}

struct Batches {
    inserter: Arc<Inserter>,
    batches: Vec<RecordBatch>,
}

impl Encoder for Batches {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let (batch, refused) =
            storable(batch, &self.inserter.columns).map_err(|cause| failure(&self.inserter.object, cause))?;
        self.batches.push(batch);
        Ok(refused)
    }

    fn finish(&mut self) -> Result<Part> {
        let (inserter, batches) = (self.inserter.clone(), std::mem::take(&mut self.batches));
        Ok(Box::new(move || batches.iter().try_for_each(|batch| inserter.take(batch))))
    }
}
