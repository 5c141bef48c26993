//! The database file, which any number of processes share.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, ErrorCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::presence;
use crate::Project;
use crate::error::HistoryError;

const FORMAT: i64 = 1;
const SCHEMA: &str = include_str!("schema.sql");
const FILE: &str = "runs.db";
/// How long to wait for another process's write, which takes about a millisecond.
const PATIENCE: Duration = Duration::from_secs(10);
/// Whoever opens the file first reads all of its log.
const MAX_LOG_BYTES: u64 = 1 << 20;

/// Why something failed, before it is known in which folder.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("format {0}")]
    Newer(i64),
}

impl Fault {
    pub fn at(self, folder: &Path) -> HistoryError {
        let folder = folder.to_owned();
        match self {
            Fault::Newer(found) => HistoryError::Newer { folder, found, known: FORMAT },
            Fault::Sqlite(error)
                if matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) =>
            {
                HistoryError::Damaged { folder }
            }
            fault => HistoryError::Unusable { folder, cause: fault.to_string() },
        }
    }
}

pub struct Store {
    pub db: Connection,
    pub folder: PathBuf,
}

impl Store {
    pub fn folder_of(project: &Project) -> PathBuf {
        project.root.join(".thalweg/history")
    }

    pub fn to_write(folder: &Path) -> Result<Self, Fault> {
        fs::create_dir_all(folder)?;
        let store = Self::connect(folder)?;
        if store.is_blank()? {
            // SQLite does not wait its turn to change the journal's mode.
            let turn = File::open(folder)?;
            turn.lock()?;
            if store.is_blank()? {
                store.db.pragma_update(None, "journal_mode", "wal")?;
                store.db.execute_batch(&format!("BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT"))?;
            }
        }
        Ok(store)
    }

    /// Before the first run, an empty history stands in, and nothing is made on disk.
    pub fn to_read(folder: &Path) -> Result<Self, Fault> {
        if folder.join(FILE).try_exists()? {
            let store = Self::connect(folder)?;
            if !store.is_blank()? {
                return Ok(store);
            }
        }
        let db = Connection::open_in_memory()?;
        db.execute_batch(SCHEMA)?;
        Ok(Self { db, folder: folder.to_owned() })
    }

    fn connect(folder: &Path) -> Result<Self, Fault> {
        // SQLite would take a relative path that starts with `file:` for a URI.
        let db = Connection::open(Path::new(".").join(folder).join(FILE))?;
        db.busy_timeout(PATIENCE)?;
        // With these, a run waits for no disk. A power cut may cost the last entries, but never the file.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
        Ok(Self { db, folder: folder.to_owned() })
    }

    fn is_blank(&self) -> Result<bool, Fault> {
        match self.db.pragma_query_value(None, "user_version", |row| row.get(0))? {
            found if found > FORMAT => Err(Fault::Newer(found)),
            found => Ok(found == 0),
        }
    }

    /// The runs that are said to go on, though their process has let go of them. One may have ended well just now.
    pub fn gone(&self) -> Result<Vec<i64>, Fault> {
        let mut running = self.db.prepare("SELECT id FROM runs WHERE status = 'running'")?;
        let running: Vec<i64> = running.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        Ok(running.into_iter().filter(|run| presence::has_gone(&self.folder, *run)).collect())
    }

    pub fn mark_killed(&self, gone: &[i64]) -> Result<(), Fault> {
        for run in gone {
            self.db.execute("UPDATE runs SET status = 'killed' WHERE id = ? AND status = 'running'", [run])?;
        }
        Ok(())
    }

    /// Moves a long log into the file, unless another process is in the way.
    pub fn shorten_log(&self) -> Result<(), Fault> {
        if fs::metadata(self.folder.join(format!("{FILE}-wal"))).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            self.db.busy_timeout(Duration::ZERO)?;
            let _ = self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
            self.db.busy_timeout(PATIENCE)?;
        }
        Ok(())
    }
}

/// A value in a column of JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.into_sql(place)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_slice(value.as_bytes()?).map(Json).map_err(FromSqlError::other)
    }
}

/// A time in a column of milliseconds.
pub struct Millis(pub DateTime<Utc>);

impl ToSql for Millis {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        self.0.timestamp_millis().to_sql(place)
    }
}

impl FromSql for Millis {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let millis = value.as_i64()?;
        DateTime::from_timestamp_millis(millis).map(Millis).ok_or(FromSqlError::OutOfRange(millis))
    }
}
