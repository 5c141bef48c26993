//! The held rows of each key, sorted by one value, for joins that search among them.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take};
use datafusion::execution::memory_pool::MemoryReservation;

use super::matcher::Held;
use crate::Result;
use crate::expression::floats::plain_zeros;
use crate::operators::NONE;
use crate::operators::keys::whole_numbers;
use crate::operators::sort::Codes;

pub struct Sorted {
    /// Those whose value is NULL are left out, and equal ones keep their order.
    pub rows: Vec<u32>,
    /// At each key's first row, where its rows are in `rows`.
    runs: Vec<Range<u32>>,
    order: SortOptions,
    _memory: MemoryReservation,
}

impl Sorted {
    pub fn new(held: &Held, values: &ArrayRef, order: SortOptions) -> Result<Self> {
        let (codes, memory) = (Codes::new(values, Some(order))?.values, held.memory.new_empty());
        memory.grow(values.get_array_memory_size() + values.len() * size_of::<(u32, Range<u32>)>());
        let (mut rows, mut runs, mut met) = (Vec::new(), vec![0..0; values.len()], vec![false; values.len()]);
        for first in 0..values.len() {
            if met[first] {
                continue;
            }
            let (start, chain) = (rows.len(), held.index.chain(first as u32));
            rows.extend(chain.inspect(|row| met[*row as usize] = true).filter(|row| values.is_valid(*row as usize)));
            rows[start..].sort_by_key(|row| codes[*row as usize]);
            runs[first] = start as u32..rows.len() as u32;
        }
        Ok(Self { rows, runs, order, _memory: memory })
    }

    /// Empty for [`NONE`].
    pub fn run(&self, first: u32) -> Range<usize> {
        self.runs.get(first as usize).map_or(0..0, |run| run.start as usize..run.end as usize)
    }

    /// For each passing row, the position in its key's run that follows the last bound which compares to its value as
    /// `utmost` at most. `bounds` are from [`bounds`], and sorted within each run.
    pub fn ends(&self, bounds: &ArrayRef, values: &ArrayRef, firsts: &[u32], utmost: Ordering) -> Result<Vec<usize>> {
        Ok(match whole_numbers(values)?.zip(whole_numbers(bounds)?) {
            Some((values, bounds)) => {
                let (values, bounds, flip) = (values.values(), bounds.values(), -i64::from(self.order.descending));
                self.search(firsts, |at, row| (bounds[at] ^ flip).cmp(&(values[row] ^ flip)) <= utmost)
            }
            None => {
                let compare = make_comparator(bounds, &plain_zeros(values), self.order)?;
                self.search(firsts, |at, row| compare(at, row) <= utmost)
            }
        })
    }

    fn search(&self, firsts: &[u32], is_before: impl Fn(usize, usize) -> bool) -> Vec<usize> {
        let end = |(row, first): (usize, &u32)| {
            let run = self.run(*first);
            let (mut at, mut size) = (run.start, run.len());
            while size > 1 {
                at = std::hint::select_unpredictable(is_before(at + size / 2, row), at + size / 2, at);
                size -= size / 2;
            }
            if size == 1 && is_before(at, row) { at + 1 } else { at }
        };
        firsts.iter().enumerate().map(end).collect()
    }
}

/// The values of these rows, in the form that is searched fastest.
pub fn bounds(values: &ArrayRef, rows: &[u32]) -> Result<ArrayRef> {
    let values = plain_zeros(&take(values, &UInt32Array::from(rows.to_vec()), None)?);
    Ok(whole_numbers(&values)?.map_or(values, |numbers| Arc::new(numbers)))
}

/// A row whose value is NULL lies near no held row.
pub fn forget_unknown(firsts: &mut [u32], values: &ArrayRef) {
    if let Some(known) = values.nulls() {
        (!known.inner()).set_indices().for_each(|row| firsts[row] = NONE);
    }
}
