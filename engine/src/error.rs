//! Why a check or a run did not succeed.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use serde::{Deserialize, Serialize};
use thalweg_dsl::Diagnostic;

use crate::Report;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Cheap to clone, because every lane that waits for one piece of work hears of its failure.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Mistakes in the flow or in the values given to it, with any warnings.
    #[error("{}", render(.0))]
    Mistakes(Vec<Diagnostic>),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: Arc<std::io::Error> },
    #[error("{} exists, and is never overwritten; choose another folder or name", path.display())]
    Exists { path: PathBuf },
    #[error("{0}\nTo set such rows aside and go on, give the flow `rejects: {{file: rejects.jsonl, max: 100}}`.")]
    Refused(Box<RefusedRow>),
    #[error(
        "more rows were refused than `max: {max}` allows, so nothing was loaded; they are in {file}\nThe first: {first}"
    )]
    TooManyRejects { max: String, file: String, first: Box<RefusedRow> },
    /// A late value widened an inferred type to one that the flow cannot take.
    #[error("{cause}, which the flow cannot take; mend the value, or declare the column in `schema`\n{}", render(.mistakes))]
    Outgrown { cause: String, mistakes: Vec<Diagnostic> },
    /// A step or a constant cannot be computed, and no single row can be set aside for it.
    #[error("{what}: {cause}")]
    Failed { what: String, cause: String },
    #[error("the run needs more memory than it may use; raise `--memory`, or in a program `memory` ({0})")]
    OutOfMemory(String),
    #[error("cancelled; the target is as it was")]
    Cancelled,
    /// Going on would lose changes, or repeat them.
    #[error("the subscription {subscription} cannot go on from its position: {cause}.\n{}", ways_on(.subscription, *.can_keep, *.appends))]
    PositionLost { subscription: String, cause: String, can_keep: bool, appends: bool },
    /// A web service cannot take rows back.
    #[error("{}\nThe service has accepted {accepted} of this run's rows. The next run sends only the rest.", stopped_by(.cause))]
    PartlyLoaded { cause: Box<Error>, accepted: u64 },
    #[error(transparent)]
    History(#[from] HistoryError),
    /// A step of a task failed. `place` is its file and line.
    #[error("{place}: {step} failed: {cause}")]
    Step { step: String, place: String, cause: Box<Error> },
    /// A script called `raise_exception`, or `raise_exception_ext` with an exit code.
    #[error("{message}")]
    Raised { message: String, code: u8 },
    /// A task cannot be resumed or scheduled as it was asked to be.
    #[error("{cause}\n{fix}")]
    Declined { cause: String, fix: String },
    #[error(
        "another scheduler is running on this project\nOnly one `thalweg serve` or `thalweg schedule` can at a time. Stop it, or wait for it."
    )]
    SchedulerRunning,
    /// In place of an error whose words quoted a secret variable.
    #[error("{message}")]
    Masked { message: String, is_mistake: bool },
    /// `step` is the source's position in the flow.
    #[error("{cause}")]
    Source { step: usize, cause: Arc<thalweg_connectors::Error> },
    #[error(transparent)]
    Connector(Arc<thalweg_connectors::Error>),
    #[error("{}", .0.strip_backtrace())]
    Engine(Arc<DataFusionError>),
}

impl Error {
    pub(crate) fn of_source(step: usize, cause: thalweg_connectors::Error) -> Self {
        Error::Source { step, cause: Arc::new(cause.concealed()) }
    }

    pub(crate) fn io(action: &'static str, path: &Path, cause: std::io::Error) -> Self {
        thalweg_connectors::Error::Io { action, file: path.display().to_string().into(), cause }.into()
    }

    pub(crate) fn of_spill(cause: &std::io::Error) -> Self {
        let cause = std::io::Error::new(cause.kind(), format!("{cause}; TMPDIR may name another folder"));
        Self::io("keep rows in", &std::env::temp_dir(), cause)
    }

    /// The exit code that a script asked for, if it raised this error.
    pub fn exit_code(&self) -> Option<u8> {
        match self {
            Error::Raised { code, .. } => Some(*code),
            Error::Step { cause, .. } => cause.exit_code(),
            _ => None,
        }
    }

    /// Whether the call, the YAML or a file's header is at fault, rather than a value or the outside world.
    pub fn is_mistake(&self) -> bool {
        match self {
            Error::Mistakes(_) | Error::Unreadable { .. } | Error::Exists { .. } => true,
            Error::History(HistoryError::NoRun(_)) | Error::Declined { .. } => true,
            Error::Masked { is_mistake, .. } => *is_mistake,
            Error::Step { cause, .. } => cause.is_mistake(),
            Error::Source { cause, .. } | Error::Connector(cause) => cause.is_mistake(),
            _ => false,
        }
    }
}

fn ways_on(name: &str, can_keep: bool, appends: bool) -> String {
    let twice = if appends { ", after any rows that the target still has" } else { "" };
    let keep = match can_keep {
        true => {
            format!("`thalweg subscriptions keep {name}` goes on from there, and leaves the target's rows as they are.")
        }
        false => "There is no position that `thalweg subscriptions keep` could go on from.".to_owned(),
    };
    format!("`thalweg subscriptions reset {name}` loads everything again{twice}.\n{keep}")
}

/// The cause, without its word that the target is unchanged.
fn stopped_by(cause: &Error) -> String {
    match cause {
        Error::Cancelled => "cancelled".to_owned(),
        Error::TooManyRejects { max, file, first } => {
            format!("more rows were refused than `max: {max}` allows; they are in {file}\nThe first: {first}")
        }
        cause => cause.to_string(),
    }
}

fn render(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n")
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Error::Mistakes(vec![diagnostic])
    }
}

impl From<thalweg_connectors::Error> for Error {
    fn from(error: thalweg_connectors::Error) -> Self {
        Error::Connector(Arc::new(error.concealed()))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        DataFusionError::ExecutionJoin(Box::new(error)).into()
    }
}

/// Unpacks an error of ours that passed through one of DataFusion's operators.
impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        if let Some(ours) = causes.filter_map(|cause| cause.downcast_ref::<Error>()).next() {
            return ours.clone();
        }
        match error.find_root() {
            DataFusionError::ResourcesExhausted(detail) => Error::OutOfMemory(detail.clone()),
            // Its operators touch files only to spill.
            DataFusionError::IoError(cause) => Error::of_spill(cause),
            _ => Error::Engine(Arc::new(error)),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        DataFusionError::External(Box::new(error))
    }
}

/// A run that failed, with what it had counted until then.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct Failure {
    pub error: Error,
    pub report: Box<Report>,
}

/// A row that a source, a step or the target did not take. It is also a line of the rejects file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RefusedRow {
    pub step: String,
    pub column: Option<String>,
    pub value: Option<String>,
    pub reason: String,
    /// The columns in use at that step, as text.
    pub row: serde_json::Map<String, serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

impl fmt::Display for RefusedRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(file), Some(line)) = (&self.file, self.line) {
            write!(f, "{file}:{line}: ")?;
        }
        write!(f, "`{}` refused ", self.step)?;
        match &self.value {
            Some(value) => write!(f, "`{}`", shortened(value))?,
            None => f.write_str("a row")?,
        }
        if let Some(column) = &self.column {
            write!(f, " for column `{column}`")?;
        }
        write!(f, ": {}", self.reason)?;
        if self.file.is_none() && !self.row.is_empty() {
            write!(f, "\nThe row: {}", shortened(&serde_json::Value::Object(self.row.clone()).to_string()))?;
        }
        Ok(())
    }
}

fn shortened(text: &str) -> String {
    const SHOWN: usize = 300;
    text.char_indices().nth(SHOWN).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum HistoryError {
    #[error("the history in {} has format {found}, and this Thalweg knows only {known}; use a newer one", folder.display())]
    Newer { folder: PathBuf, found: i64, known: i64 },
    #[error("the history in {} is damaged; delete that folder to start a new one", folder.display())]
    Damaged { folder: PathBuf },
    #[error("cannot use the history in {}: {cause}", folder.display())]
    Unusable { folder: PathBuf, cause: String },
    #[error("there is no run {0} in the history; `thalweg runs` lists those that are kept")]
    NoRun(i64),
}
