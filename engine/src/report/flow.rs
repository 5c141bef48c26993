//! What a run did with every row.

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Succeeded,
    #[default]
    Failed,
}

/// After a success, `rows_read + rows_added = rows_loaded + rows_filtered + rows_rejected + rows_merged`.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub flow: String,
    /// Also on each of this run's rejects.
    pub run: String,
    pub status: Status,
    pub seconds: f64,
    pub rows_read: u64,
    /// Made by joins that match more than once, by steps that turn one row into many, and by reading a step twice.
    pub rows_added: u64,
    /// After a failure, only what a web service had accepted by then.
    pub rows_loaded: u64,
    pub rows_filtered: u64,
    pub rows_rejected: u64,
    /// Joined to, grouped with, or replaced by other rows.
    pub rows_merged: u64,
    /// For a table or a keyed file, after a success.
    #[serde(flatten)]
    pub changes: Option<Changes>,
    pub sources: IndexMap<String, SourceReport>,
    /// In the flow's order, so the target is last.
    pub steps: Vec<StepReport>,
    pub target: String,
    /// Where the rejected rows are, if there are any.
    pub rejects: Option<String>,
    /// What the user should know although nothing is wrong.
    pub notes: Vec<String>,
}

/// What a load did to the target's rows. In a history, a new version counts as an update and a closed one as a delete.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changes {
    pub rows_inserted: u64,
    pub rows_updated: u64,
    pub rows_deleted: u64,
    /// Input rows that the target already had.
    pub rows_unchanged: u64,
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct SourceReport {
    /// Read, the rejected ones included.
    pub rows_copied: u64,
    /// Passed on.
    pub rows_calculated: u64,
    pub rows_rejected: u64,
    /// Skipped for having no content.
    pub rows_empty: u64,
    /// Never read, because the file's statistics ruled them out.
    pub rows_pruned: u64,
    pub bytes: u64,
    /// For a source with `changes`, after a success: the name of its subscription.
    pub subscriber: Option<String>,
    /// As for a step.
    pub seconds: f64,
    #[serde(flatten)]
    pub extraction: Extraction,
}

/// When a source was read, and how much it was thought to hold.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Extraction {
    pub started: Option<DateTime<Utc>>,
    /// `None` unless it was read to its end.
    pub ended: Option<DateTime<Utc>>,
    pub bytes_expected: Option<u64>,
    pub rows_expected: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct StepReport {
    pub name: String,
    pub kind: &'static str,
    /// From all of its inputs.
    pub rows_in: u64,
    pub rows_filtered: u64,
    pub rows_rejected: u64,
    pub rows_out: u64,
    /// What all threads together spent on it, so the steps' sum may be more than the run took. Waiting counts only for
    /// the disk or server of a source or the target.
    pub seconds: f64,
}
