//! Rows that wait in memory until their partition has enough of them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::error::ArrowError;

/// A batch has a fixed cost, which fewer rows than this do not repay.
pub const BATCH_ROWS: usize = 4096;

/// The rows of one or more partitions, one after another.
pub struct Pile {
    batch: RecordBatch,
    bytes: usize,
    /// Counts `bytes` for as long as the pile lives.
    total: Arc<AtomicUsize>,
}

impl Pile {
    pub fn new(batch: &RecordBatch, partitions: usize, total: &Arc<AtomicUsize>) -> Result<Arc<Self>, ArrowError> {
        // Views would keep the text of all other rows alive.
        let compact = |array: &ArrayRef| match (array.as_string_view_opt(), array.as_binary_view_opt()) {
            (Some(text), _) => Arc::new(text.gc()) as ArrayRef,
            (_, Some(binary)) => Arc::new(binary.gc()),
            _ => array.clone(),
        };
        let batch = RecordBatch::try_new(batch.schema(), batch.columns().iter().map(compact).collect())?;
        let bytes = batch.get_array_memory_size() + partitions * size_of::<Piece>();
        total.fetch_add(bytes, Ordering::Relaxed);
        Ok(Arc::new(Self { batch, bytes, total: total.clone() }))
    }
}

impl Drop for Pile {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

type Piece = (Arc<Pile>, Range<usize>);

/// One partition's rows, in their order.
#[derive(Default)]
pub struct Held {
    pieces: Vec<Piece>,
    pub rows: usize,
}

impl Held {
    pub fn push(&mut self, pile: Arc<Pile>, rows: Range<usize>) {
        self.rows += rows.len();
        self.pieces.push((pile, rows));
    }

    pub fn append(&mut self, later: Held) {
        self.rows += later.rows;
        self.pieces.extend(later.pieces);
    }

    /// Small pieces are joined.
    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
        let is_small = |(_, rows): &Piece| rows.len() < BATCH_ROWS / 4;
        self.pieces.chunk_by(move |a, b| is_small(a) && is_small(b)).map(|pieces| match pieces {
            [(pile, rows)] => Ok(pile.batch.slice(rows.start, rows.len())),
            _ => {
                let batches: Vec<_> = pieces.iter().map(|(pile, _)| &pile.batch).collect();
                let rows = pieces.iter().enumerate().flat_map(|(at, (_, rows))| rows.clone().map(move |row| (at, row)));
                interleave_record_batch(&batches, &rows.collect::<Vec<_>>())
            }
        })
    }
}
