//! What stops a source or a target.

use std::fmt;
use std::sync::Arc;

use thalweg_dsl::Type;

use crate::datastore::without_secrets;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A row in a file: its line in text, its number elsewhere. Both count from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Sorted by what the caller does next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The flow's settings and the file's name or header, or the datastore's object, do not fit together.
    #[error("{file}: {}; {fix}", without_secrets(.cause))]
    Mismatch { file: Arc<str>, cause: String, fix: String },
    #[error("no file matches `{pattern}`; check the path, which starts at the project's root")]
    NoFiles { pattern: String },
    /// The content cannot be read on from here, so no row can be set aside.
    #[error("{place}: {cause}; {fix}")]
    Damaged { place: Place, cause: String, fix: String },
    /// A late value broke an inferred type. The run can start over with the wider one.
    #[error("{place}: `{value}` makes column `{column}` a {wider}")]
    Widen { place: Place, column: String, value: String, wider: Type },
    #[error("{file} changed while it was read; run again once it is complete")]
    Changed { file: Arc<str> },
    #[error("cannot {action} {file}: {cause}")]
    Io { action: &'static str, file: Arc<str>, cause: std::io::Error },
    /// No connection was made, or it was lost.
    #[error("cannot reach datastore `{datastore}`: {}", without_secrets(.cause))]
    Unreachable { datastore: Arc<str>, cause: String },
    /// A datastore did not do what it was asked. `cause` is in its own words.
    #[error("cannot {action} {object}: {}", without_secrets(.cause))]
    Failed { action: &'static str, object: Arc<str>, cause: String },
    /// `cause` names the constraint and, where the datastore tells, the row.
    #[error("a row breaks a constraint of {object}, so nothing was loaded: {}", without_secrets(.cause))]
    Constraint { object: Arc<str>, cause: String },
    #[error("another writer changed {object} during the load, so nothing was loaded; run again")]
    Moved { object: Arc<str> },
    /// A change feed cannot go on from the stored position.
    #[error("the changes of {object} cannot be continued: {}; `thalweg subscriptions reset` loads everything again", without_secrets(.cause))]
    Lost { object: Arc<str>, cause: String },
}

impl Error {
    /// With its secrets hidden for good, so that it can outlive the [`crate::Scope`] that knows them.
    pub fn concealed(mut self) -> Self {
        if let Error::Mismatch { cause, .. }
        | Error::Unreachable { cause, .. }
        | Error::Failed { cause, .. }
        | Error::Lost { cause, .. }
        | Error::Constraint { cause, .. } = &mut self
        {
            *cause = without_secrets(cause);
        }
        self
    }

    /// Whether the user has to change the flow or a file's header, rather than the data or the outside world.
    pub fn is_mistake(&self) -> bool {
        matches!(self, Error::Mismatch { .. })
    }
}
