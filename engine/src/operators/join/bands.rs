//! Narrows a join on `low <= x and y <= high` to the few held rows that may meet it, of all that have a row's key.
//!
//! Sorted by `low`, those rows end where `low` passes `x`, and start where the greatest `high` so far reaches `y`.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch, make_comparator};
use arrow::compute::{SortOptions, is_null, nullif};
use arrow::datatypes::Schema;
use datafusion::logical_expr::Operator::{Gt, GtEq};

use super::matcher::{Held, Pairing};
use super::sorted::{self, Sorted};
use crate::Result;
use crate::expression::Evaluator;
use crate::plan::Slots;

pub struct Bands {
    /// `x` and `y` of the passing rows.
    values: Evaluator,
    sorted: Sorted,
    lows: ArrayRef,
    greatest_highs: ArrayRef,
}

impl Bands {
    /// `None` where it does not pay, or where a pair that is passed over might have been refused.
    pub fn new(pairing: &Pairing, passing: &Schema, held: &Held) -> Result<Option<Self>> {
        let (own, other): (Slots, Slots) =
            pairing.slots().into_iter().partition(|slot| passing.column_with_name(&slot.key()).is_some());
        let (mut low, mut high) = (None, None);
        for condition in &pairing.rest {
            match condition.inequality(&own, &other) {
                Some((Gt | GtEq, sides)) if low.is_none() => low = Some(sides),
                Some((operator, sides)) if high.is_none() && !matches!(operator, Gt | GtEq) => high = Some(sides),
                _ if condition.can_fail() => return Ok(None),
                _ => {}
            }
        }
        let Some(([x, low], [y, high])) = low.zip(high).filter(|_| held.index.has_long_chains()) else {
            return Ok(None);
        };
        let Ok(bounds) = Evaluator::new([&low, &high], held.rows.schema_ref())?.attempt(&held.rows) else {
            return Ok(None);
        };
        let sorted = Sorted::new(held, &nullif(&bounds[0], &is_null(&bounds[1])?)?, SortOptions::default())?;
        let compare = make_comparator(&bounds[1], &bounds[1], SortOptions::default())?;
        let mut greatest = sorted.rows.clone();
        for run in (0..held.rows.num_rows() as u32).map(|first| sorted.run(first)) {
            for at in run.skip(1) {
                greatest[at] =
                    std::cmp::max_by(greatest[at - 1], greatest[at], |a, b| compare(*a as usize, *b as usize));
            }
        }
        let (lows, greatest_highs) =
            (sorted::bounds(&bounds[0], &sorted.rows)?, sorted::bounds(&bounds[1], &greatest)?);
        Ok(Some(Self { values: Evaluator::new([&x, &y], passing)?, sorted, lows, greatest_highs }))
    }

    /// For each row, what to ask [`Self::rows`] for. `None` if a value cannot be computed.
    pub fn find(&self, batch: &RecordBatch, firsts: &[u32]) -> Result<Option<Vec<Range<usize>>>> {
        let (Ok(values), mut firsts) = (self.values.attempt(batch), firsts.to_vec()) else { return Ok(None) };
        values.iter().for_each(|values| sorted::forget_unknown(&mut firsts, values));
        let starts = self.sorted.ends(&self.greatest_highs, &values[1], &firsts, Ordering::Less)?;
        let ends = self.sorted.ends(&self.lows, &values[0], &firsts, Ordering::Equal)?;
        Ok(Some(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect()))
    }

    /// Appends the held rows, in their order.
    pub fn rows(&self, found: Range<usize>, rows: &mut Vec<u32>) {
        let start = rows.len();
        rows.extend(&self.sorted.rows[found]);
        rows[start..].sort_unstable();
    }
}
