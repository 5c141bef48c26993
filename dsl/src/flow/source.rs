//! Where a flow's rows come from.

use crate::{Column, Format, Spanned, Text, Type};

#[derive(Debug, Clone)]
pub enum Source {
    File(FileSource),
}

#[derive(Debug, Clone)]
pub struct FileSource {
    /// A path, pattern, folder or URL.
    pub file: Text,
    pub format: Format,
    pub schema: Schema,
}

/// The columns to read. A source without `schema` has no columns and infers the rest.
#[derive(Debug, Clone)]
pub struct Schema {
    /// Each with the span of its name.
    pub columns: Vec<Spanned<Column>>,
    pub rest: Rest,
}

/// What becomes of the columns that a schema does not list.
#[derive(Debug, Clone, PartialEq)]
pub enum Rest {
    Skip,
    Infer,
    As(Type),
}
