//! The one conversion: text to value, value to value and value to text.
//!
//! Readers, `cast`, automap and writers all come here. A value is converted exactly, or becomes NULL with a [`Fault`].

pub mod calendar;
mod convert;
mod fault;
mod fit;
mod notation;
mod print;
mod read;
#[cfg(test)]
mod tests;
mod views;

pub use convert::{convert, text_at};
pub use fault::{Converted, Fault, Reason, Rounding};
pub use fit::{Fit, common_nesting, common_type, fit};
pub use notation::interval::parse as parse_interval;
pub use notation::{DatePattern, Notation, PatternError};
pub use print::Printer;
pub use read::{Cell, CellBuffer, ColumnReader, Origin, Sample, Typing, Widen, column_readers, read_numbers};
pub use views::{Views, ascii_in_case, parts_of, texts_ending_at, without_views};
