//! What users write: flows and their types, with a position on every value, and the diagnostics that point at them.

mod code;
mod diagnostic;
pub mod flow;
mod format;
mod name;
mod span;
mod types;

pub use code::Code;
pub use diagnostic::{Diagnostic, Severity};
pub use format::{Format, FormatType};
pub use name::{Name, fold, nearest, same_name};
pub use span::{Document, Span, Spanned, Text};
pub use types::{Column, Type};
