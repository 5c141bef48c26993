//! The rows of one bucket, as window functions see them: sorted, and cut into partitions and peers.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{SortOptions, take};

use super::Window;
use crate::expression::Expression;
use crate::operators::sort::{Codes, SortKey};
use crate::{Error, Result};

pub struct Layout<'a> {
    pub order: &'a [SortKey],
    /// In the order of arrival. Everything else here counts in sorted order.
    pub batch: RecordBatch,
    pub partitions: Vec<Range<usize>>,
    rows: UInt32Array,
    /// Equal for peers.
    codes: Vec<u64>,
}

impl<'a> Layout<'a> {
    pub fn new(window: &'a Window, batch: RecordBatch) -> Result<Self> {
        if u32::try_from(batch.num_rows()).is_err() {
            return Err(Error::OutOfMemory(format!("a window's partition holds at most {} rows", u32::MAX)));
        }
        let codes = |key: &Expression, options: Option<SortOptions>| Codes::new(&column(key, &batch)?, options);
        let mut all = Codes::all_equal(batch.num_rows());
        for key in &window.partition {
            all = all.then(codes(key, None)?);
        }
        let partition = (!window.partition.is_empty()).then(|| all.values.clone());
        for key in &window.order {
            all = all.then(codes(&key.value, Some(key.options))?);
        }
        let (rows, codes) = all.sorted();
        let same = |a: &u32, b: &u32| partition.as_ref().is_none_or(|codes| codes[*a as usize] == codes[*b as usize]);
        let partitions = ranges(0, rows.chunk_by(same)).collect();
        Ok(Self { order: &window.order, batch, partitions, rows: rows.into(), codes })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn sorted(&self, values: &ArrayRef) -> Result<ArrayRef> {
        Ok(take(values, &self.rows, None)?)
    }

    pub fn column(&self, value: &Expression) -> Result<ArrayRef> {
        let values = column(value, &self.batch)?;
        if value.as_constant().is_some() { Ok(values) } else { self.sorted(&values) }
    }

    /// The runs of rows that the window's order does not tell apart.
    pub fn peers(&self, partition: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'_> {
        ranges(partition.start, self.codes[partition.clone()].chunk_by(u64::eq))
    }

    /// For each row as it arrived, its sorted position.
    pub fn arrival(&self) -> UInt32Array {
        let mut positions = vec![0; self.len()];
        (0..).zip(self.rows.values()).for_each(|(position, row)| positions[*row as usize] = position);
        positions.into()
    }
}

/// The values of a column or a constant.
pub fn column(value: &Expression, batch: &RecordBatch) -> Result<ArrayRef> {
    Ok(value.physical(batch.schema_ref())?.evaluate(batch)?.into_array(batch.num_rows())?)
}

fn ranges<'a, T: 'a>(mut end: usize, runs: impl Iterator<Item = &'a [T]>) -> impl Iterator<Item = Range<usize>> {
    runs.map(move |run| {
        end += run.len();
        end - run.len()..end
    })
}
