//! Some columns of all rows, claimed from the run's memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{BatchCoalescer, concat};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::memory_pool::MemoryReservation;

use crate::plan::order::{BATCH_ROWS, UNIT_ROWS};
use crate::plan::{Slot, lanes, weight};
use crate::{Error, Result};

/// Room for more values than this is not set aside on an estimate.
const MOST_EXPECTED_VALUES: u64 = 1 << 26;

pub struct Pile {
    positions: Vec<usize>,
    parts: BatchCoalescer,
    rows: usize,
}

impl Pile {
    /// Up to the `expected` rows go straight to their final place, and so are never in memory twice.
    pub fn new<'a>(columns: impl IntoIterator<Item = &'a Slot>, input: &Schema, expected: u64) -> Result<Self> {
        let positions = Slot::positions(columns, input)?;
        let schema = Arc::new(input.project(&positions)?);
        let is_modest = expected <= MOST_EXPECTED_VALUES / positions.len().max(1) as u64;
        Ok(Self::at(positions, schema, if is_modest { expected as usize / 8 * 9 + BATCH_ROWS } else { UNIT_ROWS }))
    }

    pub fn at(positions: Vec<usize>, schema: SchemaRef, part_rows: usize) -> Self {
        Self { positions, parts: BatchCoalescer::new(schema, part_rows), rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn push(&mut self, batch: &RecordBatch, memory: &MemoryReservation) -> Result<()> {
        self.push_columns(batch.columns(), batch.num_rows(), memory)
    }

    pub fn push_columns(&mut self, columns: &[ArrayRef], rows: usize, memory: &MemoryReservation) -> Result<()> {
        self.rows += rows;
        if self.rows >= i32::MAX as usize {
            return Err(Error::OutOfMemory(format!("{} can be at most {} rows", memory.consumer().name(), i32::MAX)));
        }
        let own = self.positions.iter().map(|position| weight::compact(&columns[*position])).collect();
        let own = lanes::batch(&self.parts.schema(), own, rows)?;
        memory.try_grow(weight::bytes(&own))?;
        Ok(self.parts.push_batch(own)?)
    }

    /// Takes all rows out. Parts are joined column by column, so that only one is in memory twice.
    pub fn whole(&mut self) -> Result<RecordBatch> {
        let (schema, mut columns) = (self.parts.schema(), vec![Vec::new(); self.positions.len()]);
        if self.rows == 0 {
            return Ok(RecordBatch::new_empty(schema));
        }
        self.parts.finish_buffered_batch()?;
        while let Some(part) = self.parts.next_completed_batch() {
            columns.iter_mut().zip(part.columns()).for_each(|(parts, part)| parts.push(part.clone()));
        }
        let whole = |parts: Vec<ArrayRef>| concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)));
        lanes::batch(&schema, columns.into_iter().map(whole).collect::<Result<_, _>>()?, std::mem::take(&mut self.rows))
    }
}
