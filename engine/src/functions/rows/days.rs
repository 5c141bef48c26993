//! A function of one date has few different results. They are computed once, and then looked up.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, Date32Array};
use arrow::compute::take;
use arrow::datatypes::{Date32Type, UInt32Type};

use super::batch::Column;

/// 1970 to 2069.
const DAYS: Range<i32> = 0..36_525;
/// A smaller batch is likely all that there is.
const FEWEST_ROWS: usize = 4096;

/// `None` within if the function fails for a day.
#[derive(Default)]
pub(super) struct Days(OnceLock<Option<ArrayRef>>);

impl Days {
    /// The results, if the one argument that varies has only dates among [`DAYS`]. `compute` also gets the rows' number.
    pub fn look_up(
        &self,
        columns: &[Column],
        compute: impl FnOnce(&[Column], usize) -> Option<ArrayRef>,
    ) -> Option<ArrayRef> {
        let mut varying = columns.iter().filter(|column| column.mask != 0);
        let (Some(only), None) = (varying.next(), varying.next()) else { return None };
        let dates = only.array.as_primitive_opt::<Date32Type>().filter(|dates| dates.len() >= FEWEST_ROWS)?;
        if !dates.values().iter().fold(true, |all, day| all & DAYS.contains(day)) {
            return None;
        }
        let results = self.0.get_or_init(|| {
            let days = Column::new(Arc::new(Date32Array::from_iter_values(DAYS)), usize::MAX);
            let each = |column: &Column| if column.mask == 0 { column.clone() } else { days.clone() };
            compute(&Vec::from_iter(columns.iter().map(each)), DAYS.len())
        });
        take(results.as_ref()?, &dates.unary::<_, UInt32Type>(i32::cast_unsigned), None).ok()
    }
}
