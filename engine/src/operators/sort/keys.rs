//! The columns that rows are sorted by.

use std::ops::Range;

use arrow::array::{RecordBatch, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take_record_batch};
use arrow::row::{RowConverter, Rows, SortField};

use crate::Result;

/// The bytes of a key that fit in a `u128` beside its row's number.
const PACKED_BYTES: usize = 12;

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

    pub fn sorted(&self, rows: RecordBatch) -> Result<RecordBatch> {
        self.first(&rows, usize::MAX)
    }

    /// The first so many rows in the order of the keys.
    pub fn first(&self, rows: &RecordBatch, count: usize) -> Result<RecordBatch> {
        Ok(take_record_batch(rows, &self.order(rows, count)?)?)
    }

    /// The numbers of the first so many rows in the order of the keys. Equal rows keep their order.
    pub fn order(&self, rows: &RecordBatch, count: usize) -> Result<UInt32Array> {
        let field = |&(column, options): &(usize, _)| {
            SortField::new_with_options(rows.column(column).data_type().clone(), options)
        };
        let converter = RowConverter::new(self.0.iter().map(field).collect())?;
        Ok(ascending(&converter.convert_columns(self.of(rows)?.columns())?, count))
    }

    /// Whether a row of `rows` comes strictly before one of `others`.
    pub fn precedence(
        &self,
        rows: &RecordBatch,
        others: &RecordBatch,
    ) -> Result<impl Fn(usize, usize) -> bool + use<>> {
        let comparator = |&(column, options): &_| make_comparator(rows.column(column), others.column(column), options);
        let comparators = self.0.iter().map(comparator).collect::<Result<Vec<_>, _>>()?;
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

/// The first rows' numbers in the order of their bytes. Most are settled by the first bytes in which any rows differ.
fn ascending(keys: &Rows, count: usize) -> UInt32Array {
    let Some(first) = keys.iter().next() else { return UInt32Array::new_null(0) };
    let mut differing = vec![0; first.data().len()];
    for key in keys {
        differing.truncate(key.data().len());
        differing.iter_mut().zip(key.data().iter().zip(first.data())).for_each(|(bits, (a, b))| *bits |= a ^ b);
    }
    let telling: Vec<usize> = (0..).filter(|at| differing.get(*at) != Some(&0)).take(PACKED_BYTES).collect();
    let pack = |(key, row): (arrow::row::Row, u32)| {
        let mut bytes = u128::from(row).to_be_bytes();
        bytes.iter_mut().zip(&telling).for_each(|(byte, at)| *byte = key.data().get(*at).copied().unwrap_or_default());
        u128::from_be_bytes(bytes)
    };
    let mut packed: Vec<u128> = keys.iter().zip(0..).map(pack).collect();
    if count < packed.len() {
        let last = *packed.select_nth_unstable(count).1 >> u32::BITS;
        packed.retain(|packed| packed >> u32::BITS <= last);
    }
    packed.sort_unstable();
    for unsettled in packed.chunk_by_mut(|a, b| a >> u32::BITS == b >> u32::BITS).filter(|rows| rows.len() > 1) {
        unsettled.sort_unstable_by_key(|packed| (keys.row(*packed as u32 as usize), *packed));
    }
    UInt32Array::from_iter_values(packed.into_iter().take(count).map(|packed| packed as u32))
}
