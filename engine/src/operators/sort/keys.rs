//! The columns that rows are sorted by.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, DynComparator, RecordBatch, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take_record_batch};
use arrow::datatypes::{Float32Type, Float64Type};

use super::Codes;
use crate::Result;

/// Positions in a batch, each with its direction.
pub struct Keys(pub Vec<(usize, SortOptions)>);

impl Keys {
    /// Just the key columns.
    pub fn of(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        Ok(rows.project(&Vec::from_iter(self.0.iter().map(|(column, _)| *column)))?)
    }

    /// The same keys in what [`Self::of`] gives.
    pub fn alone(&self) -> Self {
        Self(self.0.iter().map(|(_, options)| *options).enumerate().collect())
    }

    pub fn without_last(&self) -> Self {
        Self(self.0[..self.0.len() - 1].to_vec())
    }

    pub fn sorted(&self, rows: RecordBatch) -> Result<RecordBatch> {
        self.first(&rows, usize::MAX)
    }

    /// The first so many rows in the order of the keys.
    pub fn first(&self, rows: &RecordBatch, count: usize) -> Result<RecordBatch> {
        Ok(take_record_batch(rows, &self.order(rows, count)?)?)
    }

    /// The numbers of the first so many rows in the order of the keys. Equal rows keep their order.
    pub fn order(&self, rows: &RecordBatch, count: usize) -> Result<UInt32Array> {
        let codes = |&(column, options): &_| Codes::new(rows.column(column), Some(options));
        let (mut keys, mut last) = (&self.0[..], Codes::all_equal(rows.num_rows()));
        // Last keys that the rows are in the order of already decide nothing.
        while let Some((key, earlier)) = keys.split_last().filter(|_| last.values.is_sorted()) {
            (keys, last) = (earlier, codes(key)?);
        }
        let mut all = Codes::all_equal(rows.num_rows());
        for key in keys {
            if !all.has_no_ties() {
                all = all.then(codes(key)?);
            }
        }
        let mut order = all.then(last).sorted().0;
        order.truncate(count);
        Ok(order.into())
    }

    /// Whether a row of `rows` comes strictly before one of `others`.
    pub fn precedence(
        &self,
        rows: &RecordBatch,
        others: &RecordBatch,
    ) -> Result<impl Fn(usize, usize) -> bool + use<>> {
        let comparator = |&(column, options): &_| comparator(rows.column(column), others.column(column), options);
        let comparators = self.0.iter().map(comparator).collect::<Result<Vec<_>>>()?;
        Ok(move |row, other| {
            let mut orders = comparators.iter().map(|compare| compare(row, other));
            orders.find(|order| order.is_ne()).is_some_and(|order| order.is_lt())
        })
    }

    /// Those of the sorted `rows` that lie from one of `bounds` up to another, or past the last.
    pub fn between(&self, rows: &RecordBatch, bounds: &RecordBatch, range: &Range<usize>) -> Result<Range<usize>> {
        let precedes = self.precedence(rows, bounds)?;
        let before = |bound: usize| {
            let is_before = |row: usize| bound >= bounds.num_rows() || precedes(row, bound);
            let (mut low, mut high) = (0, rows.num_rows());
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
            }
            low
        };
        Ok(before(range.start)..before(range.end))
    }
}

/// Takes -0 for 0, without a pass over the columns.
fn comparator(own: &ArrayRef, other: &ArrayRef, options: SortOptions) -> Result<DynComparator> {
    let compare = make_comparator(own, other, options)?;
    if !own.data_type().is_floating() {
        return Ok(compare);
    }
    let (own, other) = (own.clone(), other.clone());
    Ok(Box::new(move |a, b| if is_zero(&own, a) && is_zero(&other, b) { Ordering::Equal } else { compare(a, b) }))
}

fn is_zero(floats: &ArrayRef, row: usize) -> bool {
    let double = floats.as_primitive_opt::<Float64Type>().map(|doubles| doubles.value(row));
    double.unwrap_or_else(|| floats.as_primitive::<Float32Type>().value(row).into()) == 0.0 && floats.is_valid(row)
}
