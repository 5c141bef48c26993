//! The rows that a program hands to a source with `input`.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::BoxError;

/// Rows in their order. An error fails the run.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch, BoxError>> + Send>;

/// A source of the program's own, which can be read any number of times. It is called on threads that may block.
pub trait Source: Send + Sync {
    /// Its columns, in any Arrow types.
    fn schema(&self) -> SchemaRef;

    /// About how many rows it has. A join holds its smaller side in memory.
    fn rows(&self) -> Option<u64> {
        None
    }

    /// Starts at the first row. The flow needs only `columns`, which are positions in the schema, so the batches may
    /// lack the others.
    fn read(&self, columns: &[usize]) -> Result<Batches, BoxError>;
}

/// The rows for a source with `input`. Clones share them.
#[derive(Clone)]
pub struct Input(pub(crate) Rows);

#[derive(Clone)]
pub enum Rows {
    Repeatable(Arc<dyn Source>),
    Once(Arc<OneShot>),
}

pub struct OneShot {
    pub schema: SchemaRef,
    /// Until a run starts to read it.
    pub supply: Mutex<Option<Supply>>,
}

pub enum Supply {
    Reader(Batches),
    Stream(BoxStream<'static, Result<RecordBatch, BoxError>>),
}

impl Input {
    /// Rows in memory, for any number of runs.
    pub fn batches(schema: SchemaRef, batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        Self::source(InMemory { schema, batches: batches.into_iter().collect() })
    }

    /// Rows that come once, for one run. The reader may block.
    pub fn reader(reader: impl RecordBatchReader + Send + 'static) -> Self {
        Self::once(reader.schema(), Supply::Reader(Box::new(reader.map(|batch| Ok(batch?)))))
    }

    /// Rows that come once, for one run.
    pub fn stream<E: Into<BoxError> + 'static>(
        schema: SchemaRef,
        stream: impl Stream<Item = Result<RecordBatch, E>> + Send + 'static,
    ) -> Self {
        Self::once(schema, Supply::Stream(stream.map_err(Into::into).fuse().boxed()))
    }

    /// A source of the program's own, for any number of runs.
    pub fn source(source: impl Source + 'static) -> Self {
        Self(Rows::Repeatable(Arc::new(source)))
    }

    fn once(schema: SchemaRef, supply: Supply) -> Self {
        Self(Rows::Once(Arc::new(OneShot { schema, supply: Mutex::new(Some(supply)) })))
    }
}

impl From<RecordBatch> for Input {
    fn from(batch: RecordBatch) -> Self {
        Self::batches(batch.schema(), [batch])
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").finish_non_exhaustive()
    }
}

struct InMemory {
    schema: SchemaRef,
    batches: Arc<[RecordBatch]>,
}

impl Source for InMemory {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> Option<u64> {
        Some(self.batches.iter().map(|batch| batch.num_rows() as u64).sum())
    }

    fn read(&self, _: &[usize]) -> Result<Batches, BoxError> {
        let batches = self.batches.clone();
        Ok(Box::new((0..batches.len()).map(move |at| Ok(batches[at].clone()))))
    }
}
