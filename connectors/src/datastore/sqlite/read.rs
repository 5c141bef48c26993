//! Runs a SELECT on a thread of its own, and leaves the conversion of its values to the lanes.

use std::sync::{Arc, mpsc};

use arrow::array::{RecordBatch, RecordBatchOptions};
use parking_lot::Mutex;
use rusqlite::Connection;
use thalweg_dsl::Column;

use super::cell::Cells;
use super::connect::{self, Database};
use super::dialect::Sqlite;
use crate::datastore::extraction::Extraction;
use crate::datastore::sql::Select;
use crate::{Block, Error, Refusal, Request, Result, Size, Source, Unit, Units, types};

const BLOCK_ROWS: usize = 8192;
const BLOCK_BYTES: usize = 2 << 20;
const UNIT_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct Reading {
    database: Database,
    extraction: Extraction,
    columns: Vec<Column>,
}

impl Reading {
    pub fn new(database: &Database, extraction: Extraction) -> Self {
        database.note_as_source();
        Self { database: database.clone(), columns: extraction.plain_columns(), extraction }
    }

    fn select(&self, columns: &[usize]) -> Result<Select> {
        Select::new(&Sqlite::default(), &self.extraction, columns).map_err(|unable| unable.reading(&self.extraction))
    }
}

impl Source for Reading {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Size {
        self.extraction.size()
    }

    fn statement(&self, columns: &[usize]) -> Option<String> {
        self.select(columns).ok().map(|select| select.to_string())
    }

    fn read(&self, request: &Request) -> Result<Units> {
        let columns = request.columns.iter().map(|column| self.columns[*column].clone()).collect();
        let connection = Arc::new(Mutex::new(self.database.reader()?));
        Ok(units(connection, self.select(&request.columns)?, columns, &self.extraction.first_object().name))
    }
}

pub fn units(connection: Arc<Mutex<Connection>>, select: Select, columns: Vec<Column>, object: &str) -> Units {
    let layout = Arc::new(Layout { object: object.into(), select, columns });
    let (sender, units) = mpsc::sync_channel(0);
    let object = layout.object.clone();
    let mut thread = Some(std::thread::spawn(move || {
        let connection = connection.lock();
        if let Err(cause) = gather(&connection, &layout, |unit| sender.send(Ok(unit)).is_ok()) {
            let _ = sender.send(Err(connect::failed("read", &layout.object)(cause)));
        }
    }));
    Box::new(std::iter::from_fn(move || {
        units.recv().ok().or_else(|| {
            // A thread that panicked must not pass for the end of the rows.
            thread.take()?.join().err()?;
            Some(Err(Error::Failed { action: "read", object: object.clone(), cause: "the reader stopped".to_owned() }))
        })
    }))
}

struct Layout {
    object: Arc<str>,
    select: Select,
    columns: Vec<Column>,
}

/// Goes on while `give` takes the units.
fn gather(connection: &Connection, layout: &Arc<Layout>, give: impl Fn(Unit) -> bool) -> rusqlite::Result<()> {
    let types =
        layout.columns.iter().map(|column| &column.ty).chain(layout.select.witnesses.iter().map(|column| &column.ty));
    let mut statement = connection.prepare(&layout.select.to_string())?;
    let (mut rows, mut is_done) = (statement.raw_query(), false);
    while !is_done {
        let (mut blocks, mut unit_bytes) = (Vec::new(), 0);
        while !is_done && unit_bytes < UNIT_BYTES {
            let mut columns: Vec<Cells> = types.clone().map(|ty| Cells::new(ty, BLOCK_ROWS)).collect();
            let (mut count, mut bytes) = (0, 0);
            while count < BLOCK_ROWS && bytes < BLOCK_BYTES {
                let Some(row) = rows.next()? else {
                    is_done = true;
                    break;
                };
                for (at, column) in columns.iter_mut().enumerate() {
                    bytes += column.push(row.get_ref(at)?);
                }
                count += 1;
            }
            unit_bytes += bytes + count;
            blocks.push((columns, count));
        }
        let layout = layout.clone();
        is_done |= !give(Box::new(blocks.into_iter().map(move |(columns, rows)| layout.block(columns, rows))));
    }
    Ok(())
}

impl Layout {
    fn block(&self, columns: Vec<Cells>, rows: usize) -> Result<Block> {
        let (mut arrays, mut refused) = (Vec::new(), Vec::new());
        for (at, cells) in columns.into_iter().enumerate() {
            let (values, refusals) = cells.finish();
            match at.checked_sub(self.columns.len()) {
                None => {
                    arrays.push(values);
                    refused.extend(refusals.into_iter().map(|refusal| Refusal { column: Some(at), ..refusal }));
                }
                Some(witness) => refused.extend(refusals.into_iter().map(|refusal| Refusal {
                    reason: format!("column `{}`: {}", self.select.witnesses[witness].name, refusal.reason),
                    ..refusal
                })),
            }
        }
        refused.sort_by_key(|refusal| refusal.row);
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(types::schema(&self.columns), arrays, &options)
            .map_err(|cause| Error::Failed { action: "read", object: self.object.clone(), cause: cause.to_string() })?;
        Ok(Block { refused, ..batch.into() })
    }
}
