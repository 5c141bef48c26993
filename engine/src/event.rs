//! What a run tells while it works. The progress bar, the history and embedders all listen to this one stream.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::{Error, Explanation, RefusedRow, Report};

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    FlowStarted {
        flow: String,
    },
    /// The flow passed its check: its graph and automap. Sent again when it starts over.
    Planned(Arc<Explanation>),
    /// All variables of a flow or task, as text. A task tells them again after each change.
    #[serde(serialize_with = "by_name")]
    Variables(Vec<(String, Option<String>)>),
    /// A source reads its changes under this name.
    Subscribed {
        source: String,
        subscriber: String,
    },
    /// Another run is writing the target.
    Waiting {
        target: String,
    },
    /// A late value widened an inferred type, so the run starts over.
    Restarted {
        reason: String,
    },
    /// The steps hold many rows in memory, rather than stream them. Sent once.
    Holding,
    /// Sent ten times a second.
    Progress {
        bytes_read: u64,
        bytes_total: Option<u64>,
        rows_read: u64,
        rows_loaded: u64,
        rows_rejected: u64,
    },
    /// Each source's and step's counts so far. Sent ten times a second.
    Counted(Box<Report>),
    /// One of the first [`Event::MAX_REJECTED`] rows that a step refused.
    Rejected(Box<RefusedRow>),
    FlowEnded {
        report: Box<Report>,
        #[serde(serialize_with = "as_message")]
        error: Option<Error>,
    },
    StepStarted(TaskStep),
    StepEnded {
        number: u64,
        #[serde(serialize_with = "as_message")]
        error: Option<Error>,
    },
    /// An earlier attempt finished this step, so a resumed task passes it by.
    StepSkipped(TaskStep),
    /// A script called `print`.
    Printed {
        line: String,
    },
    /// What the flow or script of a task's step tells.
    Within {
        step: u64,
        event: Box<Event>,
    },
}

impl Event {
    pub const MAX_REJECTED: u64 = 1_000;
}

fn by_name<S: Serializer>(values: &[(String, Option<String>)], serializer: S) -> Result<S::Ok, S::Error> {
    let mut event = serializer.serialize_struct("Variables", 1)?;
    event.serialize_field("values", &values.iter().cloned().collect::<IndexMap<_, _>>())?;
    event.end()
}

fn as_message<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(Error::to_string).serialize(serializer)
}

/// One execution of a step of a task.
#[derive(Debug, Clone, Serialize)]
pub struct TaskStep {
    /// From 1, and new for each turn of a loop.
    pub number: u64,
    pub parent: Option<u64>,
    /// Its keyword.
    pub kind: &'static str,
    pub name: String,
    /// `file:line`
    pub place: String,
}
