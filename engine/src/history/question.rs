//! What the history is asked, and the answers that span runs or their parts.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{FlowRecord, Line, RejectedRow, RunRecord, RunStatus, StepRecord};

#[derive(Debug, Clone, Default)]
pub struct RunFilter {
    /// Of the task or flow.
    pub name: Option<String>,
    pub status: Option<RunStatus>,
    pub window_start: Option<DateTime<Utc>>,
    /// Only runs with a lower number than this.
    pub before: Option<i64>,
}

/// All that the runs of one task or flow with one status ever did, also those that are no longer kept.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Total {
    pub name: String,
    pub status: RunStatus,
    pub runs: u64,
    pub seconds: f64,
    pub rows_read: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    pub last_end: DateTime<Utc>,
}

/// The runs that started in one period.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Activity {
    pub start: DateTime<Utc>,
    pub runs: u64,
    /// Or killed.
    pub failed: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
}

/// All that is kept of a run.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct WholeRun {
    #[serde(flatten)]
    pub run: RunRecord,
    pub steps: Vec<StepRecord>,
    /// By the number of their step.
    pub flows: BTreeMap<u64, FlowRecord>,
    pub lines: Vec<Line>,
    pub rejected: Vec<RejectedRow>,
}
