//! Opens the file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::{functions, vfs};
use crate::{Error, Result, scope};

/// How long a reader waits for a writer's commit, and a commit for the readers.
pub const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone)]
pub struct Database {
    pub name: Arc<str>,
    pub path: PathBuf,
}

impl Database {
    pub fn reader(&self) -> Result<Connection> {
        let connection = self.open(OpenFlags::empty())?;
        connection.execute_batch("PRAGMA query_only = ON").map_err(|cause| self.unreachable(cause))?;
        Ok(connection)
    }

    /// Even a reader may write, since it has to undo what a killed writer left.
    pub fn open(&self, flags: OpenFlags) -> Result<Connection> {
        if flags.is_empty() && !self.path.exists() {
            return Err(self.unreachable("no such file; check `path`, which starts at the project's root"));
        }
        let opened = || {
            let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            // With a leading folder, no name is taken for a URI or for a database in memory.
            let path = PathBuf::from(".").join(&self.path);
            let connection = Connection::open_with_flags_and_vfs(path, flags, vfs::registered())?;
            connection.busy_timeout(PATIENCE)?;
            functions::register(&connection)?;
            Ok::<_, rusqlite::Error>(connection)
        };
        opened().map_err(|cause| self.unreachable(cause))
    }

    pub fn note_as_source(&self) {
        scope::note(|memory| memory.sqlite_sources.lock().extend(self.path.canonicalize()));
    }

    pub fn is_source(&self) -> bool {
        let is_noted = |path| scope::open().iter().any(|memory| memory.sqlite_sources.lock().contains(&path));
        self.path.canonicalize().is_ok_and(is_noted)
    }

    pub fn failed(&self, action: &'static str) -> impl Fn(rusqlite::Error) -> Error + use<> {
        failed(action, &self.path.to_string_lossy())
    }

    fn unreachable(&self, cause: impl ToString) -> Error {
        Error::Unreachable {
            datastore: self.name.clone(),
            cause: format!("{}: {}", self.path.display(), cause.to_string()),
        }
    }
}

pub fn failed(action: &'static str, object: &str) -> impl Fn(rusqlite::Error) -> Error + use<> {
    let object: Arc<str> = object.into();
    move |cause| match cause.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) => Error::Constraint { object: object.clone(), cause: words(&cause) },
        _ => Error::Failed { action, object: object.clone(), cause: words(&cause) },
    }
}

/// SQLite's own message, without the statement.
pub fn words(cause: &rusqlite::Error) -> String {
    match cause {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    }
}
