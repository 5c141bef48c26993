//! What tasks keep for as long as it takes: windows, how far each unfinished run has come, and `save_data`.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};
use thalweg_dsl::fold;

use crate::{Error, Project, Result};

const FORMAT: i64 = 1;
const SCHEMA: &str = include_str!("schema.sql");
const FILE: &str = "state.db";
/// How long to wait for another process's write, which takes about a millisecond.
const PATIENCE: Duration = Duration::from_secs(60);

/// Is opened when it is first used, and made when it is first written.
#[derive(Debug)]
pub struct Store {
    folder: PathBuf,
    db: Mutex<Option<Connection>>,
}

/// What a write survives. One that survives a power cut takes all earlier ones with it.
#[derive(Clone, Copy, PartialEq)]
pub enum Survives {
    Kill,
    PowerCut,
}

impl Store {
    pub fn of(project: &Project) -> Self {
        Self { folder: Path::new(".").join(&project.root).join(".thalweg/tasks"), db: Mutex::default() }
    }

    /// Before the first write, the answer is the default.
    pub fn read<T: Default>(&self, ask: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        if !self.folder.join(FILE).exists() {
            return Ok(T::default());
        }
        self.with(|db| ask(db))
    }

    pub fn write<T>(&self, survives: Survives, change: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        self.with(|db| {
            db.execute_batch(match survives {
                Survives::Kill => "PRAGMA synchronous = NORMAL",
                Survives::PowerCut => "PRAGMA synchronous = FULL",
            })?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let changed = change(&transaction)?;
            transaction.commit().map(|()| changed)
        })
    }

    /// A lock that the system frees however the process ends. `None` if another holds it.
    pub fn lock(&self, name: &str) -> Result<Option<File>> {
        let path = self.lock_file(name);
        let file =
            fs::create_dir_all(&self.folder).and_then(|()| File::options().create(true).append(true).open(&path));
        match file.map_err(TryLockError::Error).and_then(|file| file.try_lock().map(|()| file)) {
            Ok(file) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", &path, cause)),
        }
    }

    pub fn lock_file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.lock"))
    }

    pub fn save_data(&self, configuration: Option<&str>, name: &str, value: Option<&str>) -> Result<()> {
        let row = (fold(configuration.unwrap_or_default()), fold(name), value);
        self.write(Survives::PowerCut, |db| db.execute("REPLACE INTO data VALUES (?, ?, ?)", row).map(drop))
    }

    pub fn get_data(&self, configuration: Option<&str>, name: &str) -> Result<Option<String>> {
        let key = (fold(configuration.unwrap_or_default()), fold(name));
        let query = "SELECT value FROM data WHERE configuration = ? AND name = ?";
        self.read(|db| db.query_row(query, key, |row| row.get(0)).optional().map(Option::flatten))
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut held = self.db.lock();
        let db = match &mut *held {
            Some(db) => db,
            None => held.insert(self.open()?),
        };
        work(db).map_err(|cause| self.unusable(cause))
    }

    fn open(&self) -> Result<Connection> {
        // SQLite does not wait its turn to change the journal's mode.
        let turn = fs::create_dir_all(&self.folder).and_then(|()| File::open(&self.folder));
        let _turn =
            turn.and_then(|turn| turn.lock().map(|()| turn)).map_err(|cause| Error::io("use", &self.folder, cause))?;
        let open = || {
            let db = Connection::open(self.folder.join(FILE))?;
            db.busy_timeout(PATIENCE)?;
            db.execute_batch("PRAGMA foreign_keys = ON")?;
            let format: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if format == 0 {
                db.pragma_update(None, "journal_mode", "wal")?;
                db.execute_batch(&format!("BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT"))?;
            }
            Ok::<_, rusqlite::Error>((db, format))
        };
        match open().map_err(|cause| self.unusable(cause))? {
            (db, ..=FORMAT) => Ok(db),
            (_, newer) => {
                Err(self
                    .unusable(format!("it has format {newer}, and this Thalweg knows only {FORMAT}; use a newer one")))
            }
        }
    }

    pub fn unusable(&self, cause: impl ToString) -> Error {
        let folder = self.folder.strip_prefix(".").unwrap_or(&self.folder);
        Error::Failed {
            what: format!("cannot use the state of tasks in {}", folder.display()),
            cause: cause.to_string(),
        }
    }
}

/// Keeps a task's windows and unfinished runs under its new name, unless that has its own.
pub fn renamed(project: &Project, old: &str, new: &str) -> Result<()> {
    let (store, names) = (Store::of(project), [fold(old), fold(new)]);
    let is_free = "SELECT NOT EXISTS (SELECT 1 FROM schedules WHERE task = ?)";
    if !store.read(|db| db.query_row(is_free, [&names[1]], |row| row.get::<_, bool>(0)))? {
        return Ok(());
    }
    store.write(Survives::PowerCut, |db| {
        db.execute("UPDATE schedules SET task = ?2 WHERE task = ?1", names.each_ref())?;
        db.execute("UPDATE runs SET task = ?2 WHERE task = ?1", names.each_ref()).map(drop)
    })
}
