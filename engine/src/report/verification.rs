//! How a target differs from what a full load would give it.

use indexmap::IndexMap;
use serde::Serialize;

#[derive(Debug, Clone, Default)]
pub struct VerifySettings {
    /// The target's columns by which rows are matched, in place of the mode's key or the table's.
    pub key: Vec<String>,
    /// The target's columns that may differ, such as a time of loading.
    pub ignore: Vec<String>,
    /// How many keys of each kind are listed.
    pub examples: usize,
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    pub flow: String,
    pub target: String,
    pub equal: bool,
    pub rows_equal: u64,
    /// A load would set these aside, and leave the target's rows for their keys as they are.
    pub rows_rejected: u64,
    /// A full load has them, and the target does not.
    pub missing: KeyList,
    /// Only the target has them, or it has them once more.
    pub extra: KeyList,
    pub different: KeyList,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct KeyList {
    pub count: u64,
    /// The first of them.
    pub rows: Vec<KeyedRow>,
}

/// Values are in their plain spelling.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct KeyedRow {
    pub key: IndexMap<String, Option<String>>,
    /// Those that differ.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub columns: IndexMap<String, DifferentValue>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct DifferentValue {
    pub source: Option<String>,
    pub target: Option<String>,
}
