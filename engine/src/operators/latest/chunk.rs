//! One batch's rows, for as long as they may be the latest of their keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::compute::{FilterBuilder, cast, filter};
use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;
use parking_lot::Mutex;
use thalweg_connectors::value::without_views;

use crate::Result;
use crate::plan::order::Turn;
use crate::plan::{lanes, weight};

/// The number of a chunk and of a row in it, in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(pub u64);

impl Place {
    pub fn new(chunk: usize, row: u32) -> Self {
        Self((chunk as u64) << u32::BITS | u64::from(row))
    }

    pub fn chunk(self) -> usize {
        (self.0 >> u32::BITS) as usize
    }

    pub fn row(self) -> usize {
        self.0 as u32 as usize
    }
}

pub struct Chunk {
    /// The number alone settles most comparisons.
    pub turn: (u128, Turn),
    length: usize,
    /// A bit for each row of the batch as it came. Any lane may set one.
    crossed_out: Vec<AtomicU64>,
    held: Mutex<Held>,
    memory: MemoryReservation,
}

#[derive(Default)]
struct Held {
    columns: Vec<ArrayRef>,
    /// Which rows of the batch as it came these are. `None` for all.
    present: Option<BooleanArray>,
}

impl Held {
    /// With their count.
    fn only(&self, alive: &BooleanArray) -> Result<(Vec<ArrayRef>, usize)> {
        let among = self.present.as_ref().map(|present| filter(alive, present)).transpose()?;
        let chosen = FilterBuilder::new(among.as_ref().map_or(alive, AsArray::as_boolean)).optimize().build();
        Ok((self.columns.iter().map(|column| chosen.filter(column)).collect::<Result<_, _>>()?, chosen.count()))
    }
}

/// Long text is copied anyway, and takes 12 bytes less for each value without its views.
fn snug(column: &ArrayRef) -> ArrayRef {
    let is_long =
        |text: &&StringViewArray| !text.data_buffers().is_empty() && text.total_buffer_bytes_used() > text.len();
    let text = column.as_string_view_opt().filter(is_long).and_then(without_views);
    text.map_or_else(|| weight::compact(column), |text| Arc::new(text))
}

impl Chunk {
    pub fn new(turn: Turn, length: usize, memory: MemoryReservation) -> Self {
        let crossed_out = (0..length.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Self { turn: (turn.roughly(), turn), length, crossed_out, held: Mutex::default(), memory }
    }

    pub fn cross_out(&self, row: usize) {
        self.crossed_out[row / 64].fetch_or(1 << (row % 64), Relaxed);
    }

    /// `rows` has a bit for each.
    pub fn cross_out_all(&self, rows: &[u64]) {
        for (own, bits) in self.crossed_out.iter().zip(rows) {
            own.fetch_or(*bits, Relaxed);
        }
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
        self.keep(&mut self.held.lock(), &Held { columns: batch.columns().to_vec(), present: None })
    }

    /// Lets go of the rows that lost, if they are enough to pay for copying the others.
    pub fn shrink(&self) -> Result<()> {
        let mut held = self.held.lock();
        if 4 * self.survivors() >= 3 * held.present.as_ref().map_or(0, BooleanArray::true_count) {
            return Ok(());
        }
        let before = std::mem::take(&mut *held);
        self.keep(&mut held, &before)
    }

    fn keep(&self, held: &mut Held, rows: &Held) -> Result<()> {
        let alive = self.alive();
        let columns: Vec<ArrayRef> = rows.only(&alive)?.0.iter().map(snug).collect();
        self.memory.resize(columns.iter().map(|column| column.get_array_memory_size()).sum());
        *held = Held { columns, present: Some(alive) };
        Ok(())
    }

    /// The rows that have not lost, with the types that they came with.
    pub fn release(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let (columns, rows) = std::mem::take(&mut *self.held.lock()).only(&self.alive())?;
        self.memory.free();
        let restored = columns.iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
        lanes::batch(schema, restored.collect::<Result<_, _>>()?, rows)
    }
}
