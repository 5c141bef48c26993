//! A load: one transaction, which holds the file's write lock from its start.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};

use super::connect::{self, Database, PATIENCE};
use super::dialect::{self, Sqlite};
use super::insert::{insert, show_row, storable};
use super::inserter::{Inserter, failure, naming_row};
use super::{describe, read, types};
use crate::datastore::sql::keyed::{self, Session};
use crate::datastore::sql::{self, CHECKPOINTS, Staging};
use crate::datastore::{Object, TableSettings};
use crate::{Editor, Encoder, Error, Load, Request, Result, Rows, Transaction, Units, crash_point};

#[derive(Debug)]
pub struct Table {
    database: Database,
    settings: TableSettings,
}

impl Table {
    pub fn new(database: &Database, mut settings: TableSettings) -> Self {
        if settings.create {
            settings.object.columns.iter_mut().for_each(|column| column.native = types::to_declared(&column.ty));
        }
        Self { database: database.clone(), settings }
    }

    fn prepare(&self, connection: &Connection, waiting: &dyn Fn()) -> rusqlite::Result<Sqlite> {
        connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA cache_size = -65536")?;
        // Writing pages out early would lock this run's own reader out.
        connection.pragma_update(None, "cache_spill", !self.database.is_source())?;
        connection.busy_timeout(Duration::ZERO)?;
        let mut has_waited = false;
        while let Err(cause) = connection.execute_batch("BEGIN IMMEDIATE") {
            if cause.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) {
                return Err(cause);
            }
            if !std::mem::replace(&mut has_waited, true) {
                waiting();
            }
            connection.busy_timeout(PATIENCE)?;
        }
        connection.busy_timeout(PATIENCE)?;
        connection.execute_batch("PRAGMA defer_foreign_keys = ON")?;
        let object = &self.settings.object;
        if self.settings.create && describe::object(connection, &object.name)?.is_none() {
            connection.execute_batch(&sql::create_table(&Sqlite::default(), object))?;
        }
        let mut conflicts =
            connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?1 AND sql LIKE '%on%conflict%'")?;
        Ok(Sqlite { overrides_conflicts: conflicts.exists([&object.name])? })
    }
}

impl crate::Table for Table {
    fn begin(&self, waiting: &dyn Fn()) -> Result<Box<dyn Transaction>> {
        let TableSettings { object, create, .. } = &self.settings;
        let is_new = *create && !self.database.path.exists();
        if let Some(folder) = self.database.path.parent().filter(|_| is_new) {
            std::fs::create_dir_all(folder).map_err(|cause| failure(object, cause))?;
        }
        let connection = self.database.open(if is_new { OpenFlags::SQLITE_OPEN_CREATE } else { OpenFlags::empty() })?;
        let dialect = self.prepare(&connection, waiting).map_err(connect::failed("load", &object.name))?;
        let inserter = Inserter::new(connection, dialect, &self.settings, self.database.is_source());
        Ok(Box::new(Open { inserter, made: is_new.then(|| self.database.clone()) }))
    }
}

/// Starts the name of an empty index that goes when its table is dropped, and takes the table's checkpoints with it.
const MARKER: &str = "thalweg_subscribed_";

struct Open {
    inserter: Arc<Inserter>,
    /// The file, if this load made it.
    made: Option<Database>,
}

impl Open {
    /// The name under which the table's checkpoints are kept, which is the one it had when it was marked.
    fn marked_as(&self) -> Result<Option<String>> {
        let sql = "SELECT substr(name, length(?1) + 1) FROM sqlite_schema WHERE type = 'index' AND name GLOB ?1 || '*' \
                   AND tbl_name = ?2 AND EXISTS (SELECT 1 FROM sqlite_schema WHERE name = ?3)";
        let names = [MARKER, self.table().name.as_str(), CHECKPOINTS];
        self.inserter.with(|connection| connection.query_row(sql, names, |row| row.get(0)).optional())
    }

    /// SQLite's message for a foreign key names nothing.
    fn orphan(&self) -> Option<String> {
        let sql = r#"SELECT format('rowid %s of %s, which refers to %s', coalesce(rowid, '?'), "table", parent)
                     FROM pragma_foreign_key_check WHERE ?1 COLLATE NOCASE IN ("table", parent)"#;
        self.inserter.with(|connection| connection.query_row(sql, [&self.table().name], |row| row.get(0))).ok()
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let _ = self.inserter.with(|connection| connection.execute_batch("ROLLBACK"));
        if let Some(Database { path, .. }) =
            self.made.as_ref().filter(|made| made.path.metadata().is_ok_and(|file| file.len() == 0))
        {
            let _ = std::fs::remove_file(path);
        }
    }
}

impl Load for Open {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(self.inserter.encoder())
    }

    fn can_carry(&self) -> bool {
        true
    }

    fn checkpoint(&mut self, subscription: &str) -> Result<Option<u64>> {
        let Some(name) = self.marked_as()? else { return Ok(None) };
        let sql = format!("SELECT checkpoint FROM {CHECKPOINTS} WHERE target = ?1 AND subscription = ?2");
        let found = self
            .inserter
            .with(|connection| connection.query_row(&sql, [name.as_str(), subscription], |row| row.get(0)).optional());
        Ok(found?.map(i64::cast_unsigned))
    }

    fn carry(&mut self, subscription: &str, checkpoint: u64) -> Result<()> {
        let marked_as = self.marked_as()?;
        let name = marked_as.as_ref().unwrap_or(&self.table().name);
        let (marker, table) = (self.dialect().name(&format!("{MARKER}{name}")), self.dialect().name(name));
        self.inserter.with(|connection| {
            if marked_as.is_none() {
                connection.execute_batch(&format!(
                    "CREATE TABLE IF NOT EXISTS {CHECKPOINTS} (target text, subscription text, checkpoint integer NOT NULL, \
                     PRIMARY KEY (target, subscription)); DROP INDEX IF EXISTS {marker}; CREATE INDEX {marker} ON {table} ((0)) WHERE 0"
                ))?;
                connection.execute(&format!("DELETE FROM {CHECKPOINTS} WHERE target = ?1"), [name])?;
            }
            let sql = format!("INSERT OR REPLACE INTO {CHECKPOINTS} VALUES (?1, ?2, ?3)");
            connection.execute(&sql, (name, subscription, checkpoint.cast_signed())).map(drop)
        })
    }

    fn is_known_empty(&mut self) -> Result<bool> {
        let sql = format!("SELECT 1 FROM {}", self.dialect().table(self.table()));
        Ok(!self.inserter.with(|connection| connection.prepare(&sql)?.exists([]))?)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.inserter.catch_up()?;
        crash_point("sqlite_before_commit");
        let committed = self.inserter.with(|connection| connection.execute_batch("COMMIT"));
        committed.map_err(|error| naming_row(error, self.orphan()))
    }
}

impl Transaction for Open {
    fn rows(&mut self, request: &Request, keys: Option<&Rows>) -> Result<Units> {
        let select = keyed::select(self, request, keys)?;
        let columns = request.columns.iter().map(|column| self.table().columns[*column].plain()).collect();
        Ok(read::units(self.inserter.connection.clone(), select, columns, &self.table().name))
    }

    fn clear(&mut self) -> Result<u64> {
        let sql = r#"SELECT child.name FROM sqlite_schema child, pragma_foreign_key_list(child.name) link
                     WHERE child.type = 'table' AND child.name <> ?1 AND link."table" = ?1 COLLATE NOCASE
                     AND link.on_delete NOT IN ('NO ACTION', 'RESTRICT')"#;
        let name = &self.table().name;
        let child: Option<String> =
            self.inserter.with(|connection| connection.query_row(sql, [name], |row| row.get(0)).optional())?;
        if let Some(child) = child {
            return Err(sql::would_cascade(self.table(), &child));
        }
        self.execute(&format!("DELETE FROM {}", self.dialect().table(self.table())))
    }

    fn editor(&mut self) -> Option<&mut dyn Editor> {
        Some(self)
    }
}

impl Editor for Open {
    fn greatest(&mut self, column: usize) -> Result<Option<i64>> {
        let (name, table) =
            (self.dialect().name(&self.table().columns[column].name), self.dialect().table(self.table()));
        let is_text = types::affinity(&self.table().columns[column]) == types::Affinity::Text;
        let sql =
            format!("SELECT max({}) FROM {table}", if is_text { format!("CAST({name} AS INTEGER)") } else { name });
        self.inserter.with(|connection| connection.query_row(&sql, [], |row| row.get(0)))
    }

    fn delete(&mut self, keys: &Rows) -> Result<u64> {
        keyed::delete(self, keys)
    }

    fn update(&mut self, keys: &Rows, values: &Rows) -> Result<u64> {
        let error = match keyed::update(self, keys, values) {
            Err(error @ Error::Constraint { .. }) => error,
            other => return other,
        };
        // SQLite does not tell the row, so halve the rows until it is found. The load fails anyway.
        let (mut start, mut rows) = (0, keys.batch.num_rows());
        while rows > 1 {
            let half = |all: &Rows| Rows { columns: all.columns.clone(), batch: all.batch.slice(start, rows / 2) };
            match keyed::update(self, &half(keys), &half(values)) {
                Ok(_) => (start, rows) = (start + rows / 2, rows - rows / 2),
                Err(_) => rows /= 2,
            }
        }
        let key = storable(&keys.batch.slice(start, rows), &sql::columns_of(self.table(), keys)).ok();
        Err(naming_row(error, key.filter(|(key, _)| key.num_rows() == 1).map(|(key, _)| show_row(&key, 0))))
    }
}

impl Session for Open {
    fn dialect(&self) -> &dyn Staging {
        &self.inserter.dialect
    }

    fn table(&self) -> &Object {
        &self.inserter.object
    }

    fn execute(&mut self, sql: &str) -> Result<u64> {
        self.inserter.with(|connection| connection.execute(sql, [])).map(|rows| rows as u64)
    }

    fn stage(&mut self, rows: &Rows, keys: usize) -> Result<()> {
        let (columns, staged) = (sql::columns_of(self.table(), rows), self.dialect().staged());
        let (batch, refused) = storable(&rows.batch, &columns).map_err(|cause| failure(self.table(), cause))?;
        keyed::only_keys(self.table(), &columns, &refused, keys)?;
        let names: Vec<String> = (0..columns.len()).map(keyed::staged_name).collect();
        let place = |(at, column)| if at < keys { dialect::key("?", column) } else { "?".to_owned() };
        let row = format!("({})", columns.iter().enumerate().map(place).collect::<Vec<_>>().join(", "));
        self.inserter.with(|connection| {
            connection.execute_batch(&format!(
                "DROP TABLE IF EXISTS {staged}; CREATE TABLE {staged} ({})",
                names.join(", ")
            ))?;
            insert(connection, &format!("INSERT INTO {staged}"), &row, &batch).map_err(|(cause, _)| cause)
        })
    }
}
