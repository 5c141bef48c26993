//! What each run did, kept in SQLite under `.thalweg/history/`.
//!
//! Flows and tasks know nothing of it. A [`Recorder`] listens to their events, and any process reads the result
//! through [`History`], also while the run goes on.

mod flow;
mod presence;
mod question;
mod read;
mod record;
mod recorder;
mod secrets;
mod store;
#[cfg(test)]
mod tests;
mod transcript;
mod write;

pub use flow::{FlowNode, FlowRecord, SourceRecord};
pub use question::{Activity, RunFilter, Total, WholeRun};
pub use read::History;
pub use record::{Line, RejectedRow, RunKind, RunRecord, RunStatus, StepRecord, Trigger, Values};
pub use recorder::{NewRun, Recorder};

pub use crate::error::HistoryError;
