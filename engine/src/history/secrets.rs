//! Keeps secrets, and texts of unbounded length, out of the history.

use thalweg_dsl::shown_value;

use super::Values;
use crate::{Mask, RefusedRow};

const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_CELL_BYTES: usize = 1 << 10;

#[derive(Debug, Clone)]
pub struct Secrets(pub Mask);

impl Secrets {
    pub fn hide(&self, text: &mut String) {
        self.hide_within(text, MAX_TEXT_BYTES);
    }

    pub fn hide_values(&self, values: &mut Values) {
        for (name, value) in values {
            if let Some(value) = value {
                *value = shown_value(name, value).into_owned();
                self.hide(value);
            }
        }
    }

    /// Leaves only the values that can be given again as they stand.
    pub fn drop_hidden(&self, values: &mut Values) {
        for (name, value) in values {
            value.take_if(|value| value.len() > MAX_TEXT_BYTES || self.0.is_secret(name, value));
        }
    }

    pub fn hide_row(&self, row: &mut RefusedRow) {
        row.texts().for_each(|text| self.hide_within(text, MAX_CELL_BYTES));
    }

    fn hide_within(&self, text: &mut String, max_bytes: usize) {
        *text = self.0.scrubbed(text);
        if text.len() > max_bytes {
            text.truncate(text.floor_char_boundary(max_bytes));
            text.push_str("...");
        }
    }
}
