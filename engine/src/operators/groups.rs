//! What the operators share that hold all their rows: numbered keys, and columns that grow.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{concat, take_arrays};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::memory_pool::MemoryReservation;

use super::keys::{Numbering, first_rows};
use crate::plan::{self, Slot, lanes, weight};
use crate::{Error, Result};

/// A [`Numbering`] that also keeps the keys' values, claimed from the run's memory.
pub struct Groups {
    numbering: Numbering,
    keys: Pile,
    numbering_memory: MemoryReservation,
    key_memory: MemoryReservation,
}

impl Groups {
    pub fn new(key: &[Slot], memory: &MemoryReservation) -> Self {
        let keys = Pile::at((0..key.len()).collect(), plan::schema(key));
        Self {
            numbering: Numbering::default(),
            keys,
            numbering_memory: memory.new_empty(),
            key_memory: memory.new_empty(),
        }
    }

    pub fn count(&self) -> usize {
        self.numbering.count()
    }

    pub fn bytes(&self) -> usize {
        self.numbering_memory.size() + self.key_memory.size()
    }

    /// Appends the number of each row's key to `numbers`.
    pub fn number(&mut self, keys: &[ArrayRef], rows: usize, numbers: &mut Vec<u32>) -> Result<()> {
        let (known, start) = (self.count(), numbers.len());
        self.numbering.number(keys, rows, numbers)?;
        if self.count() > known {
            let firsts = first_rows(&numbers[start..], known as u32);
            let new = lanes::batch(&self.keys.schema, take_arrays(keys, &firsts, None)?, firsts.len())?;
            self.keys.push(&new, &self.key_memory)?;
        }
        Ok(self.numbering_memory.try_resize(self.numbering.bytes())?)
    }

    /// The key columns, by number. `memory` takes over their claim.
    pub fn keys(mut self, memory: &MemoryReservation) -> Result<Vec<ArrayRef>> {
        drop(self.numbering);
        memory.grow(self.key_memory.free());
        Ok(self.keys.whole()?.columns().to_vec())
    }
}

/// Some columns of all rows, claimed from the run's memory.
pub struct Pile {
    schema: SchemaRef,
    positions: Vec<usize>,
    parts: Vec<Vec<ArrayRef>>,
    rows: usize,
}

impl Pile {
    pub fn new<'a>(columns: impl IntoIterator<Item = &'a Slot>, input: &Schema) -> Result<Self> {
        let positions = Slot::positions(columns, input)?;
        let schema = Arc::new(input.project(&positions)?);
        Ok(Self::at(positions, schema))
    }

    fn at(positions: Vec<usize>, schema: SchemaRef) -> Self {
        let parts = RecordBatch::new_empty(schema.clone()).columns().iter().map(|empty| vec![empty.clone()]).collect();
        Self { schema, positions, parts, rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn push(&mut self, batch: &RecordBatch, memory: &MemoryReservation) -> Result<()> {
        self.rows += batch.num_rows();
        if self.rows >= i32::MAX as usize {
            return Err(Error::OutOfMemory(format!("{} can be at most {} rows", memory.consumer().name(), i32::MAX)));
        }
        for (parts, position) in self.parts.iter_mut().zip(&self.positions) {
            let part = weight::compact(batch.column(*position));
            memory.try_grow(part.get_array_memory_size())?;
            parts.push(part);
        }
        Ok(())
    }

    /// Takes all rows out. Column by column, so that only one is in memory twice.
    pub fn whole(&mut self) -> Result<RecordBatch> {
        let whole = |parts: &mut Vec<ArrayRef>| {
            let whole = concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>());
            parts.truncate(1);
            whole
        };
        let columns = self.parts.iter_mut().map(whole).collect::<Result<_, _>>()?;
        lanes::batch(&self.schema, columns, std::mem::take(&mut self.rows))
    }
}

/// Lists of numbers, end to end.
pub struct Lists {
    pub starts: Vec<u32>,
    pub members: Vec<u32>,
}

impl Lists {
    /// From pairs of a list and a member. Each list keeps the order of its pairs.
    pub fn new(lists: usize, pairs: impl DoubleEndedIterator<Item = (u32, u32)> + Clone) -> Self {
        let (mut starts, mut total) = (vec![0; lists + 1], 0);
        pairs.clone().for_each(|(list, _)| starts[list as usize] += 1);
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut members = vec![0; total as usize];
        for (list, member) in pairs.rev() {
            starts[list as usize] -= 1;
            members[starts[list as usize] as usize] = member;
        }
        Self { starts, members }
    }

    pub fn range(&self, list: u32) -> std::ops::Range<usize> {
        self.starts[list as usize] as usize..self.starts[list as usize + 1] as usize
    }

    pub fn of(&self, list: u32) -> &[u32] {
        &self.members[self.range(list)]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.starts[..]) + size_of_val(&self.members[..])
    }
}
