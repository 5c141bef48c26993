//! What users write: flows and their types, with a position on every value, and the diagnostics that point at them.
//!
//! `yaml` turns a file into a tree with positions, and `read` turns that into the model. Each type of the model declares
//! its keys once, and both its reading and its JSON Schema follow from that.

mod code;
pub mod datastore;
mod diagnostic;
mod edit;
mod file;
pub mod flow;
mod format;
mod length;
mod name;
pub mod outline;
mod project;
mod read;
mod render;
mod secret;
mod span;
pub mod task;
pub mod template;
pub mod test;
#[cfg(test)]
mod tests;
mod types;
mod yaml;

pub use code::Code;
pub use diagnostic::{Diagnostic, Severity};
pub use edit::Editor;
pub use file::{file_kind, flow_schema, renamed};
pub use flow::parse_flow;
pub use format::{Compression, Format, FormatType};
pub use name::{Name, fold, nearest, quoted, same_name};
pub use project::{Project, Retention, parse_project};
pub use render::printable;
pub use secret::{masked, shown_value};
pub use span::{Document, Span, Spanned, Text};
pub use types::{Column, Type, TypeError};
pub use yaml::excerpt;
