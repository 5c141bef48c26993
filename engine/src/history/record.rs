//! A run and its parts, as the history keeps them.

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};

use crate::RefusedRow;

/// Declares an enum that is a word in the database, in JSON and to people.
macro_rules! words {
    ($(#[doc = $about:literal])* $name:ident { $($(#[doc = $help:literal])* $case:ident = $word:literal,)+ }) => {
        $(#[doc = $about])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $name {
            $($(#[doc = $help])* #[serde(rename = $word)] $case,)+
        }

        impl $name {
            pub fn word(self) -> &'static str {
                match self { $(Self::$case => $word,)+ }
            }

            /// In any letter case.
            pub fn from_word(word: &str) -> Option<Self> {
                [$(Self::$case),+].into_iter().find(|case| case.word().eq_ignore_ascii_case(word))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.word())
            }
        }

        impl ToSql for $name {
            fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
                self.word().to_sql(place)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Self::from_word(value.as_str()?).ok_or(FromSqlError::InvalidType)
            }
        }
    };
}

words! {
    RunKind {
        Flow = "flow",
        Task = "task",
    }
}

words! {
    /// What started a run.
    Trigger {
        Command = "command",
        Schedule = "schedule",
        Monitor = "monitor",
    }
}

words! {
    RunStatus {
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        /// Its process ended without a word.
        Killed = "killed",
        /// Only of a step, which an earlier attempt finished.
        Skipped = "skipped",
    }
}

impl RunStatus {
    /// Those that a whole run can have.
    pub const OF_RUNS: [Self; 5] = [Self::Running, Self::Succeeded, Self::Failed, Self::Cancelled, Self::Killed];
}

/// Variables by name, as text.
pub type Values = IndexMap<String, Option<String>>;

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RunRecord {
    pub id: i64,
    pub kind: RunKind,
    pub name: String,
    /// From the project's root.
    pub file: String,
    pub status: RunStatus,
    pub trigger: Trigger,
    pub started: DateTime<Utc>,
    /// So far, or for a killed run until its last sign of life.
    pub seconds: f64,
    pub window_start: Option<DateTime<Utc>>,
    pub window_end: Option<DateTime<Utc>>,
    pub configuration: Option<String>,
    /// The deployed version that ran; `None` for the working files.
    pub version: Option<u32>,
    pub rows_read: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    /// Their last values.
    pub variables: Values,
    /// What `--set` gave; `None` where that held a secret.
    pub given: Values,
    pub error: Option<String>,
    /// Steps that ended well and are not listed, since the run had too many.
    pub steps_omitted: u64,
}

/// One execution of a task's step. A flow that ran alone is its run's step 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepRecord {
    pub number: u64,
    pub parent: Option<u64>,
    /// How many steps it lies in.
    #[serde(skip)]
    pub depth: usize,
    pub kind: String,
    pub name: String,
    pub place: String,
    pub status: RunStatus,
    pub started: DateTime<Utc>,
    pub seconds: f64,
    pub rows_read: u64,
    pub rows_loaded: u64,
    pub rows_rejected: u64,
    pub error: Option<String>,
    /// Whether its flow passed the check, so that there is a [`FlowRecord`](super::FlowRecord).
    pub has_flow: bool,
}

/// A line that a script printed, or a word from the engine on why the run waits.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Line {
    /// From 1.
    pub number: u64,
    pub step: u64,
    pub at: DateTime<Utc>,
    pub text: String,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RejectedRow {
    /// The number of the task's step whose flow refused it.
    pub task_step: u64,
    #[serde(flatten)]
    pub refused: RefusedRow,
}

pub(super) fn seconds_between(start: DateTime<Utc>, end: DateTime<Utc>) -> f64 {
    (end - start).as_seconds_f64().max(0.0)
}
