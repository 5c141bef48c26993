//! What a task did.

use indexmap::IndexMap;
use serde::Serialize;

use crate::{Error, Report, SourceReport, Status};

/// The counts are those of this attempt's flows that succeeded.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct TaskReport {
    pub task: String,
    pub status: Status,
    pub seconds: f64,
    pub rows_read: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    /// Summed by name.
    pub sources: IndexMap<String, SourceReport>,
    pub flows_succeeded: u64,
    /// In the order in which they ended, the failed ones too, up to [`Self::MAX_LISTED`].
    pub flows: Vec<Report>,
    /// Passed by, since an earlier attempt had finished them.
    pub steps_skipped: u64,
    /// The errors that a `try` caught, up to [`Self::MAX_LISTED`].
    pub caught: Vec<String>,
    /// Their last values, without secrets.
    pub variables: IndexMap<String, Option<String>>,
    /// Whether it failed, and a resumed run would go on from there.
    pub can_resume: bool,
    pub notes: Vec<String>,
}

impl TaskReport {
    pub const MAX_LISTED: usize = 1_000;

    pub(crate) fn add(&mut self, flow: Report) {
        if flow.status == Status::Succeeded {
            self.flows_succeeded += 1;
            self.rows_read += flow.rows_read;
            self.rows_loaded += flow.rows_loaded;
            self.rows_rejected += flow.rows_rejected;
            for (name, source) in &flow.sources {
                let sum = self.sources.entry(name.clone()).or_default();
                sum.rows_copied += source.rows_copied;
                sum.rows_calculated += source.rows_calculated;
                sum.rows_rejected += source.rows_rejected;
                sum.rows_empty += source.rows_empty;
                sum.rows_pruned += source.rows_pruned;
                sum.bytes += source.bytes;
                sum.seconds += source.seconds;
            }
        }
        self.flows.extend((self.flows.len() < Self::MAX_LISTED).then_some(flow));
    }
}

/// A task that failed, with what it had done until then.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct TaskFailure {
    pub error: Error,
    pub report: Box<TaskReport>,
}
