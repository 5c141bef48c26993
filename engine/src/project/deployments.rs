//! `.thalweg/deployments.db`: the files of every deployment. The one with the highest number is in force.
//!
//! Each has a record, which means nothing here.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use thalweg_connectors::crash_point;
use thalweg_dsl::{Code, Diagnostic, Text};

use super::Texts;
use crate::{Error, Result};

const FILE: &str = ".thalweg/deployments.db";
const FORMAT: u32 = 1;
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS deployments (version INTEGER PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS texts (digest BLOB PRIMARY KEY, text TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS files (version INTEGER, path TEXT, digest BLOB NOT NULL, PRIMARY KEY (version, path))
        WITHOUT ROWID";
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Store {
    path: PathBuf,
    database: Connection,
}

impl Store {
    /// `None` before the first deployment.
    pub fn existing(root: &Path) -> Result<Option<Self>> {
        let path = root.join(FILE);
        if !path.try_exists().map_err(|cause| Error::io("read", &path, cause))? {
            return Ok(None);
        }
        let store = Self::open(path)?;
        Ok((store.format()? > 0).then_some(store))
    }

    /// The store and its last deployment.
    pub fn in_force<R: DeserializeOwned>(root: &Path) -> Result<Option<(Self, R)>> {
        let Some(store) = Self::existing(root)? else { return Ok(None) };
        Ok(store.latest()?.map(|version| store.deployment(version)).transpose()?.map(|last| (store, last)))
    }

    /// The store, if it has this version.
    pub fn holding(root: &Path, version: u32) -> Result<Self> {
        let store = Self::existing(root)?;
        let latest = store.as_ref().map(Self::latest).transpose()?.flatten().unwrap_or(0);
        store.filter(|_| (1..=latest).contains(&version)).ok_or_else(|| {
            let span = Text::detached("VERSION", &version.to_string()).span;
            let unknown = Diagnostic::error(Code::BadValue, &span, format!("there is no deployment {version}"));
            unknown.help("`thalweg deploy --list` shows those that there are").into()
        })
    }

    pub fn create(root: &Path) -> Result<Self> {
        let path = root.join(FILE);
        std::fs::create_dir_all(path.parent().unwrap_or(root)).map_err(|cause| Error::io("write", &path, cause))?;
        let store = Self::open(path)?;
        store.format().map(|_| store)
    }

    fn open(path: PathBuf) -> Result<Self> {
        // With a folder before it, SQLite takes no name for a URI.
        let database = Connection::open(Path::new(".").join(&path)).map_err(|cause| failed(&path, cause))?;
        database.busy_timeout(PATIENCE).map_err(|cause| failed(&path, cause))?;
        Ok(Self { path, database })
    }

    /// 0 until the first deployment is committed.
    fn format(&self) -> Result<u32> {
        let format = self.ask(|database| database.pragma_query_value(None, "user_version", |row| row.get(0)))?;
        if format > FORMAT {
            let cause = format!("it has format version {format}, and this Thalweg reads version {FORMAT}");
            let (file, fix) = (self.path.display().to_string().into(), "use a newer Thalweg".to_owned());
            return Err(thalweg_connectors::Error::Mismatch { file, cause, fix }.into());
        }
        Ok(format)
    }

    fn latest(&self) -> Result<Option<u32>> {
        self.ask(|database| database.query_row("SELECT max(version) FROM deployments", [], |row| row.get(0)))
    }

    pub fn texts(&self, version: u32) -> Result<Texts> {
        self.ask(|database| {
            let mut files =
                database.prepare("SELECT path, text FROM files JOIN texts USING (digest) WHERE version = ?")?;
            files.query_map([version], |row| Ok((row.get::<_, String>(0)?.into(), row.get(1)?)))?.collect()
        })
    }

    /// Each file as the last deployment that had it held it.
    pub fn last_texts(&self, paths: &[&PathBuf]) -> Result<Texts> {
        let last = "SELECT text FROM files JOIN texts USING (digest) WHERE path = ? ORDER BY version DESC LIMIT 1";
        self.ask(|database| {
            let mut texts = Texts::new();
            for path in paths {
                texts.insert(path.to_path_buf(), database.query_row(last, [path.to_string_lossy()], |row| row.get(0))?);
            }
            Ok(texts)
        })
    }

    pub fn deployment<R: DeserializeOwned>(&self, version: u32) -> Result<R> {
        self.ask(|database| database.query_row("SELECT record FROM deployments WHERE version = ?", [version], record))
    }

    pub fn deployments<R: DeserializeOwned>(&self) -> Result<Vec<R>> {
        let all = "SELECT record FROM deployments ORDER BY version DESC";
        self.ask(|database| database.prepare(all)?.query_map([], record)?.collect())
    }

    pub fn add(&self, version: u32, record: &impl Serialize, texts: &Texts) -> Result<()> {
        let record = serde_json::to_string(record).map_err(|cause| Error::io("write", &self.path, cause.into()))?;
        let is_next = self.write(|database| {
            database.execute_batch(TABLES)?;
            database.pragma_update(None, "user_version", FORMAT)?;
            let row = params![version, record];
            if database.execute("INSERT OR IGNORE INTO deployments VALUES (?, ?)", row)? == 0 {
                return Ok(false);
            }
            texts.iter().try_for_each(|(path, text)| put(database, version, path, text))?;
            crash_point("deploy-staged");
            Ok(true)
        })?;
        let cause = "another deployment was made in the meantime; run the command again".to_owned();
        if is_next { Ok(()) } else { Err(Error::Failed { what: "nothing was deployed".to_owned(), cause }) }
    }

    pub fn amend(&self, version: u32, path: &Path, text: &str) -> Result<()> {
        self.write(|database| put(database, version, path, text))
    }

    fn ask<T>(&self, question: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        question(&self.database).map_err(|cause| failed(&self.path, cause))
    }

    fn write<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.ask(|database| {
            let transaction = rusqlite::Transaction::new_unchecked(database, TransactionBehavior::Immediate)?;
            let done = change(&transaction)?;
            transaction.commit().map(|()| done)
        })
    }
}

fn record<R: DeserializeOwned>(row: &rusqlite::Row) -> rusqlite::Result<R> {
    serde_json::from_str(row.get_ref(0)?.as_str()?)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, cause.into()))
}

fn put(database: &Connection, version: u32, path: &Path, text: &str) -> rusqlite::Result<()> {
    let digest = blake3::hash(text.as_bytes());
    let (digest, path) = (&digest.as_bytes()[..], path.to_string_lossy());
    database.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", params![digest, text])?;
    database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", params![version, path, digest]).map(drop)
}

fn failed(path: &Path, cause: rusqlite::Error) -> Error {
    Error::io("use", path, std::io::Error::other(cause))
}
