//! How values are spelled, and the general way to read each spelling.

mod cursor;
pub mod date;
pub mod float;
pub mod interval;
pub mod number;
mod pattern;
pub mod time;
pub mod word;

pub use pattern::{DatePattern, PatternError};
use thalweg_dsl::Format;

/// What a format's options say about numbers and dates. The default is the plain notation.
#[derive(Debug, Clone, Default)]
pub struct Notation {
    pub(super) decimal: Option<u8>,
    pub(super) date: Option<DatePattern>,
}

impl Notation {
    pub const PLAIN: &'static Notation = &Notation { decimal: None, date: None };

    pub fn new(format: &Format) -> Result<Self, PatternError> {
        let date = format.date.as_deref().map(DatePattern::new).transpose()?;
        if date.as_ref().is_some_and(|pattern| !pattern.has_year_and_month()) {
            return Err(PatternError::NoDate);
        }
        Ok(Self { decimal: format.decimal.map(|mark| if mark == ',' { b',' } else { b'.' }), date })
    }

    /// Whether text is a date that was written in another way than this.
    pub fn is_other_date(&self, text: &str) -> bool {
        let text = text.trim();
        let Some(pattern) = self.date.clone() else { return text.as_bytes().get(4).is_some_and(|byte| *byte != b'-') };
        !text.is_empty() && date::Dates::Pattern { pattern, or_plain: false }.parse(text).is_err()
    }
}
