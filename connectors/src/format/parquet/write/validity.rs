//! Remembers which rows of a column are NULL until their page is written.

use arrow::array::NullBufferBuilder;
use arrow::buffer::NullBuffer;

use super::pages::{PAGE_ROWS, PageRows};

pub struct Validity(NullBufferBuilder);

impl Default for Validity {
    fn default() -> Self {
        Self(NullBufferBuilder::new(0))
    }
}

impl Validity {
    pub fn rows(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, rows: usize, nulls: Option<&NullBuffer>) {
        match nulls {
            Some(nulls) => self.0.append_buffer(nulls),
            None => self.0.append_n_non_nulls(rows),
        }
    }

    /// Takes all rows so far, cut into pages.
    pub fn take(&mut self) -> Vec<PageRows> {
        let (rows, nulls) = (self.0.len(), self.0.finish());
        let page = |start: usize| {
            let rows = PAGE_ROWS.min(rows - start);
            PageRows { rows, nulls: nulls.as_ref().map(|nulls| nulls.slice(start, rows)) }
        };
        (0..rows).step_by(PAGE_ROWS).map(page).collect()
    }
}

/// Appends what `convert` makes of the values that are not NULL.
pub fn extend_valid<T: Copy, U: Copy + Default>(
    out: &mut Vec<U>,
    values: &[T],
    nulls: Option<&NullBuffer>,
    convert: impl Fn(T) -> U,
) {
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        None => out.extend(values.iter().map(|&value| convert(value))),
        Some(nulls) => {
            let start = out.len();
            out.resize(start + values.len() - nulls.null_count(), U::default());
            for (slot, row) in out[start..].iter_mut().zip(nulls.valid_indices()) {
                *slot = convert(values[row]);
            }
        }
    }
}
