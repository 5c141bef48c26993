//! The `abap` step: extraction, done in the source.

use super::{Entries, Join, Selection};
use crate::{Name, Text};

#[derive(Debug, Clone)]
pub struct Abap {
    pub from: Name,
    pub client: Option<Text>,
    pub ranges: Entries<Vec<RangeLine>>,
    pub filter: Option<Text>,
    pub for_all_entries: Option<ForAllEntries>,
    pub join: Vec<Join>,
    pub group_by: Vec<Text>,
    /// Empty when left out, which selects all columns.
    pub select: Vec<Selection>,
}

#[derive(Debug, Clone)]
pub struct ForAllEntries {
    pub from: Name,
    pub on: Text,
}

/// One line of a select-option. Only `BT` and `NB` have `high`, and they always do.
#[derive(Debug, Clone)]
pub struct RangeLine {
    pub sign: Sign,
    pub option: RangeOption,
    pub low: Text,
    pub high: Option<Text>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sign {
    #[default]
    Include,
    Exclude,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RangeOption {
    #[default]
    Eq,
    Ne,
    Gt,
    Ge,
    Lt,
    Le,
    Bt,
    Nb,
    Cp,
    Np,
}
