//! Finds the held rows that have a key.

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::compute::filter;

use crate::Result;
use crate::operators::NONE;
use crate::operators::keys::Numbering;

/// An index takes about so many bytes for each row, with its keys.
pub const INDEX_BYTES: usize = 48;

/// Rows with equal keys form a chain, in their order. A key with a NULL in it equals no other.
pub struct KeyIndex {
    numbering: Numbering,
    /// For each key's number, its first row. Empty if the two are the same.
    firsts: Vec<u32>,
    /// For each row, the next one with its key. Empty if all keys differ.
    next: Vec<u32>,
}

impl KeyIndex {
    /// With no key columns, all rows have the same key.
    pub fn new(keys: &[ArrayRef], rows: usize) -> Result<Self> {
        let known =
            keys.iter().fold(None, |known, key| NullBuffer::union(known.as_ref(), key.logical_nulls().as_ref()));
        let (mut numbering, mut numbers) = (Numbering::default(), Vec::new());
        match &known {
            None => numbering.number(keys, rows, &mut numbers)?,
            Some(known) => {
                let known = BooleanArray::from(known.inner().clone());
                let keys = keys.iter().map(|key| filter(key, &known)).collect::<Result<Vec<_>, _>>()?;
                numbering.number(&keys, known.true_count(), &mut numbers)?;
            }
        }
        let (mut firsts, mut next) = (Vec::new(), Vec::new());
        if numbering.count() < rows {
            firsts.resize(numbering.count(), NONE);
            let indexed = (0..rows).rev().filter(|row| known.as_ref().is_none_or(|known| known.is_valid(*row)));
            for (row, number) in indexed.zip(numbers.into_iter().rev()) {
                let later = std::mem::replace(&mut firsts[number as usize], row as u32);
                if later != NONE {
                    next.resize(rows, NONE);
                    next[row] = later;
                }
            }
        }
        Ok(Self { numbering, firsts, next })
    }

    /// For each of these keys, the first row that has it, or [`NONE`].
    pub fn find(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let mut found = self.numbering.find(keys, rows)?;
        if !self.firsts.is_empty() {
            found.iter_mut().for_each(|found| *found = *self.firsts.get(*found as usize).unwrap_or(&NONE));
        }
        Ok(found)
    }

    /// This row and the later ones with its key. None for [`NONE`].
    pub fn chain(&self, row: u32) -> impl Iterator<Item = u32> {
        let known = |row: u32| Some(row).filter(|row| *row != NONE);
        std::iter::successors(known(row), move |row| known(self.after(*row)))
    }

    pub fn has_long_chains(&self) -> bool {
        self.next.len() > 4 * self.numbering.count()
    }

    /// The next row with the same key, or [`NONE`].
    pub fn after(&self, row: u32) -> u32 {
        self.next.get(row as usize).copied().unwrap_or(NONE)
    }

    /// Whether any of these rows has a later one with its key. It looks at all, and so brings their links into the cache.
    pub fn repeats_any(&self, rows: &[u32]) -> bool {
        !self.next.is_empty() && rows.iter().fold(NONE, |all, row| all & self.after(*row)) != NONE
    }

    pub fn bytes(&self) -> usize {
        self.numbering.bytes() + size_of_val(&self.firsts[..]) + size_of_val(&self.next[..])
    }
}
