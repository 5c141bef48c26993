//! What the operators share that hold all their rows: numbered keys, and columns that grow.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::utils::normalize_float_zero;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use super::join::index::NONE;
use crate::plan::{self, Slot, lanes};
use crate::{Error, Result};

/// Numbers keys in the order in which they first appear. With no key columns, all rows have the same key.
pub struct Groups {
    values: Option<Box<dyn GroupValues>>,
    /// For each number that `values` gave, ours.
    ranks: Vec<u32>,
    /// For each of our numbers, that of `values`.
    order: Vec<u32>,
    scratch: Vec<usize>,
    memory: MemoryReservation,
}

impl Groups {
    pub fn new(key: &[Slot], memory: &MemoryReservation) -> Result<Self> {
        let values =
            (!key.is_empty()).then(|| new_group_values(plan::schema(key), &GroupOrdering::None)).transpose()?;
        Ok(Self { values, ranks: Vec::new(), order: Vec::new(), scratch: Vec::new(), memory: memory.new_empty() })
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }

    /// Appends the number of each row's key to `numbers`.
    pub fn number(&mut self, keys: &[ArrayRef], rows: usize, numbers: &mut Vec<u32>) -> Result<()> {
        match &mut self.values {
            Some(values) => {
                values.intern(&keys.iter().map(normalize_float_zero).collect::<Vec<_>>(), &mut self.scratch)?
            }
            None => self.scratch.resize(rows, 0),
        }
        self.ranks.resize(self.values.as_ref().map_or(1, |values| values.len()), NONE);
        // DataFusion numbers a batch's new keys in an order of its own.
        numbers.extend(self.scratch.iter().map(|&group| {
            if self.ranks[group] == NONE {
                self.ranks[group] = self.order.len() as u32;
                self.order.push(group as u32);
            }
            self.ranks[group]
        }));
        Ok(self.memory.try_resize(self.values.as_ref().map_or(0, |values| values.size()) + 8 * self.order.len())?)
    }

    /// The key columns, by number. `memory` takes over their claim.
    pub fn keys(self, memory: &MemoryReservation) -> Result<Vec<ArrayRef>> {
        let Some(mut values) = self.values else { return Ok(Vec::new()) };
        let mut keys = values.emit(EmitTo::All)?;
        if !self.order.is_sorted() {
            keys = arrow::compute::take_arrays(&keys, &arrow::array::UInt32Array::from(self.order), None)?;
        }
        self.memory.free();
        memory.try_grow(keys.iter().map(|key| key.get_array_memory_size()).sum())?;
        Ok(keys)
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
        let parts = RecordBatch::new_empty(schema.clone()).columns().iter().map(|empty| vec![empty.clone()]).collect();
        Ok(Self { schema, positions, parts, rows: 0 })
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
            let part = lanes::compact(batch.column(*position));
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
