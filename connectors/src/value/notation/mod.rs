//! How values are spelled, and the general way to read each spelling.

mod cursor;
pub mod date;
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
}
