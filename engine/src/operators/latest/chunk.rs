//! One batch's rows, for as long as they may be the latest of their keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::compute::{filter, filter_record_batch};
use arrow::datatypes::Schema;
use datafusion::execution::memory_pool::MemoryReservation;
use parking_lot::Mutex;

use crate::Result;
use crate::plan::lanes;
use crate::plan::order::Turn;

pub struct Chunk {
    /// The number alone settles most comparisons.
    pub turn: (u128, Turn),
    length: usize,
    /// A bit for each row of the batch as it came. Any lane may set one.
    crossed_out: Vec<AtomicU64>,
    held: Mutex<Held>,
    memory: MemoryReservation,
}

struct Held {
    rows: RecordBatch,
    /// Which rows of the batch as it came these are.
    present: BooleanArray,
}

impl Held {
    fn nothing() -> Self {
        Self { rows: RecordBatch::new_empty(Arc::new(Schema::empty())), present: BooleanArray::new_null(0) }
    }

    fn only(&self, alive: &BooleanArray) -> Result<RecordBatch> {
        Ok(filter_record_batch(&self.rows, filter(alive, &self.present)?.as_boolean())?)
    }
}

impl Chunk {
    pub fn new(turn: Turn, length: usize, memory: MemoryReservation) -> Self {
        let crossed_out = (0..length.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Self { turn: (turn.roughly(), turn), length, crossed_out, held: Mutex::new(Held::nothing()), memory }
    }

    pub fn cross_out(&self, row: u32) {
        self.crossed_out[row as usize / 64].fetch_or(1 << (row % 64), Relaxed);
    }

    pub fn survivors(&self) -> usize {
        self.length - self.crossed_out.iter().map(|bits| bits.load(Relaxed).count_ones() as usize).sum::<usize>()
    }

    pub fn bytes(&self) -> usize {
        self.memory.size()
    }

    fn alive(&self) -> BooleanArray {
        let bits: Buffer = self.crossed_out.iter().map(|bits| (!bits.load(Relaxed)).to_le()).collect();
        BooleanBuffer::new(bits, 0, self.length).into()
    }

    /// Takes the batch's rows that have not lost yet.
    pub fn hold(&self, batch: &RecordBatch) -> Result<()> {
        let alive = self.alive();
        self.keep(&mut self.held.lock(), &filter_record_batch(batch, &alive)?, alive)
    }

    /// Lets go of the rows that lost, if they are enough to pay for copying the others.
    pub fn shrink(&self) -> Result<()> {
        let mut held = self.held.lock();
        if 4 * self.survivors() >= 3 * held.rows.num_rows() {
            return Ok(());
        }
        let alive = self.alive();
        let rows = held.only(&alive)?;
        self.keep(&mut held, &rows, alive)
    }

    fn keep(&self, held: &mut Held, rows: &RecordBatch, present: BooleanArray) -> Result<()> {
        let rows = lanes::compacted(rows)?;
        self.memory.resize(rows.get_array_memory_size());
        *held = Held { rows, present };
        Ok(())
    }

    /// The rows that have not lost.
    pub fn release(&self) -> Result<RecordBatch> {
        let held = std::mem::replace(&mut *self.held.lock(), Held::nothing());
        self.memory.free();
        held.only(&self.alive())
    }
}
