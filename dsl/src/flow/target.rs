//! The last step, which loads.

use super::Entries;
use crate::{Column, Format, Name, Spanned, Text};

#[derive(Debug, Clone)]
pub struct Target {
    pub name: Name,
    pub from: Name,
    pub file: Text,
    pub format: Format,
    /// Each with the span of its name. Left out, the target takes its input's columns.
    pub schema: Option<Vec<Spanned<Column>>>,
    pub partition_by: Vec<Name>,
    pub map: Entries<Text>,
    pub mode: Mode,
    pub unmapped: Unmapped,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Replace,
    Append,
}

/// What to do about a target column that nothing fills.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Unmapped {
    #[default]
    Refuse,
    Allow,
}
