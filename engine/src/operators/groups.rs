//! What the operators share that hold all their rows: numbered keys, and the rows that belong to each.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::{partition, take_arrays};
use datafusion::execution::memory_pool::MemoryReservation;

use super::keys::{Numbering, first_rows};
use super::pile::Pile;
use crate::Result;
use crate::plan::order::BATCH_ROWS;
use crate::plan::{self, Slot};

/// A [`Numbering`] that also keeps the keys' values, claimed from the run's memory.
pub struct Groups {
    numbering: Numbering,
    keys: Pile,
    numbering_memory: MemoryReservation,
    key_memory: MemoryReservation,
}

impl Groups {
    pub fn new(key: &[Slot], memory: &MemoryReservation) -> Self {
        let keys = Pile::at((0..key.len()).collect(), plan::schema(key), BATCH_ROWS);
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
        if let Some(runs) = long_runs(keys, rows)? {
            let (firsts, mut of_runs) =
                (UInt32Array::from_iter_values(runs.iter().map(|run| run.start as u32)), Vec::new());
            self.numbering.number(&take_arrays(keys, &firsts, None)?, runs.len(), &mut of_runs)?;
            runs.iter().zip(of_runs).for_each(|(run, number)| numbers.resize(start + run.end, number));
        } else {
            self.numbering.number(keys, rows, numbers)?;
        }
        if self.count() > known {
            let firsts = first_rows(&numbers[start..], known as u32);
            self.keys.push_columns(&take_arrays(keys, &firsts, None)?, firsts.len(), &self.key_memory)?;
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

/// The runs of equal keys, if the first rows suggest that looking up one row of each pays.
fn long_runs(keys: &[ArrayRef], rows: usize) -> Result<Option<Vec<Range<usize>>>> {
    const SAMPLE: usize = 128;
    let is_quick = keys.len() <= 1 && keys.iter().all(|key| key.data_type().is_primitive());
    if is_quick || rows < 8 * SAMPLE || keys.iter().any(|key| key.data_type().is_nested()) {
        return Ok(None);
    }
    let sample = partition(&Vec::from_iter(keys.iter().map(|key| key.slice(0, SAMPLE))))?;
    Ok((sample.len() <= SAMPLE / 4).then(|| partition(keys)).transpose()?.map(|runs| runs.ranges()))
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

    pub fn range(&self, list: u32) -> Range<usize> {
        self.starts[list as usize] as usize..self.starts[list as usize + 1] as usize
    }

    pub fn of(&self, list: u32) -> &[u32] {
        &self.members[self.range(list)]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.starts[..]) + size_of_val(&self.members[..])
    }
}
