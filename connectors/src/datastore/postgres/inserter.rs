//! Takes the new rows of a load, in one COPY that stays open between its parts.

use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::connect::Connection;
use super::copy;
use super::dialect::Postgres;
use super::encode::Encoding;
use crate::datastore::{ObjectColumn, sql};
use crate::{Encoder, Part, Refusal, Result};

const PART_BYTES: usize = 8 << 20;

pub struct Inserter {
    connection: Arc<Connection>,
    into: String,
    encoding: Encoding,
    writer: Mutex<Option<copy::Writer>>,
}

impl Inserter {
    /// `table` is as it stands in a statement.
    pub fn new(connection: Arc<Connection>, table: &str, columns: &[ObjectColumn]) -> Arc<Self> {
        let into = format!("{table} ({})", sql::names(&Postgres::default(), columns));
        Arc::new(Self { connection, into, encoding: Encoding::new(columns), writer: Mutex::default() })
    }

    pub fn encoder(self: &Arc<Self>) -> Box<dyn Encoder> {
        Box::new(Encoded { inserter: self.clone(), rows: Vec::new() })
    }

    fn send(&self, rows: Vec<Vec<u8>>) -> Result<()> {
        let mut open = self.writer.lock();
        let writer = open
            .take()
            .map_or_else(|| copy::Writer::start(&self.connection, &self.into, self.encoding.is_binary), Ok)?;
        *open = Some(writer.send(&self.connection, rows)?);
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        self.writer.lock().take().map_or(Ok(()), |writer| writer.finish(&self.connection))
    }
}

struct Encoded {
    inserter: Arc<Inserter>,
    rows: Vec<Vec<u8>>,
}

impl Encoder for Encoded {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let (rows, refused) = self.inserter.encoding.rows(batch);
        self.rows.extend(Some(rows).filter(|rows| !rows.is_empty()));
        Ok(refused)
    }

    fn is_full(&self) -> bool {
        self.rows.iter().map(Vec::len).sum::<usize>() >= PART_BYTES
    }

    fn finish(&mut self) -> Result<Part> {
        let (inserter, rows) = (self.inserter.clone(), std::mem::take(&mut self.rows));
        Ok(Box::new(move || if rows.is_empty() { Ok(()) } else { inserter.send(rows) }))
    }
}
