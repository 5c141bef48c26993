//! SQLite, which is built in.

mod cell;
mod command;
mod connect;
mod describe;
mod dialect;
mod functions;
pub(super) mod insert;
mod inserter;
mod journal;
mod read;
mod table;
pub(super) mod types;
mod vfs;

use std::sync::Arc;

use thalweg_dsl::Type;
use thalweg_dsl::datastore::Sqlite as Settings;

use super::extraction::{Extraction, Extractor, Unable};
use super::sql::quoted;
use super::sql::{Execution, Executor};
use super::{Context, Datastore, Destination, Object, ObjectColumn, ObjectKind, Pattern, TableSettings};
use crate::{Result, Source};
use connect::Database;

#[derive(Debug)]
pub struct Sqlite(Database);

impl Sqlite {
    pub fn new(settings: &Settings, context: &Context) -> Self {
        Self(Database { name: context.name.clone(), path: context.root.join(context.text(&settings.path)) })
    }
}

impl Datastore for Sqlite {
    fn address(&self) -> String {
        std::path::absolute(&self.0.path).as_ref().unwrap_or(&self.0.path).display().to_string()
    }

    fn list(&self, pattern: &Pattern) -> Result<Vec<String>> {
        let names = describe::names(&self.0.reader()?).map_err(self.0.failed("list the tables of"))?;
        Ok(names.into_iter().filter(|name| pattern.matches(name)).collect())
    }

    fn describe(&self, name: &str) -> Result<Option<Object>> {
        if !self.0.path.exists() {
            return Ok(None);
        }
        let connection = self.0.reader()?;
        let mut found = describe::object(&connection, name).map_err(connect::failed("describe", name))?;
        if let Some(table) = found.as_mut().filter(|found| found.kind == ObjectKind::Table) {
            table.rows = describe::rows(&connection, &table.name);
        }
        Ok(found)
    }

    fn describe_all(&self, pattern: &Pattern) -> Result<Vec<(String, Result<Object>)>> {
        let connection = self.0.reader()?;
        let described = |name: String| {
            let object = describe::object(&connection, &name).map_err(connect::failed("describe", &name));
            Some((name, object.transpose()?))
        };
        Ok(self.list(pattern)?.into_iter().filter_map(described).collect())
    }

    fn describe_query(&self, sql: &str) -> Result<Vec<ObjectColumn>> {
        describe::query(&self.0, sql)
    }

    fn source(&self, object: &Object) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(read::Reading::new(&self.0, Extraction::of(object))))
    }

    fn extractor(&self) -> Option<&dyn Extractor> {
        Some(self)
    }

    fn executor(&self) -> Option<&dyn Executor> {
        Some(self)
    }

    fn target(&self, settings: TableSettings) -> Result<Destination> {
        Ok(Destination::Table(Arc::new(table::Table::new(&self.0, settings))))
    }

    /// SQLite changes no type, so a new column takes the old one's place. It would lose a key or a constraint.
    fn alteration(&self, table: &Object, column: &str, ty: &Type) -> Option<String> {
        let found = table.columns.iter().find(|own| own.name == column)?;
        if found.not_null || found.default.is_some() || table.key.contains(&found.name) {
            return None;
        }
        let [table, old, new] = [&table.name, column, &format!("{column}_retyped")].map(|name| quoted(name, '"'));
        Some(format!(
            "BEGIN; ALTER TABLE {table} ADD COLUMN {new} {}; UPDATE {table} SET {new} = {old}; \
             ALTER TABLE {table} DROP COLUMN {old}; ALTER TABLE {table} RENAME COLUMN {new} TO {old}; COMMIT;",
            types::to_declared(ty)
        ))
    }
}

impl Extractor for Sqlite {
    fn extract(&self, extraction: &Extraction) -> Result<Arc<dyn Source>, Unable> {
        super::sql::Select::new(&dialect::Sqlite::default(), extraction, &Vec::from_iter(0..extraction.columns.len()))?;
        Ok(Arc::new(read::Reading::new(&self.0, extraction.clone())))
    }
}

impl Executor for Sqlite {
    fn connect(&self) -> Result<Execution<'_>> {
        let connection = self.0.open(rusqlite::OpenFlags::SQLITE_OPEN_CREATE)?;
        Ok(Box::new(move |command| {
            command::execute(&connection, command).map_err(connect::failed("run SQL in", &self.0.name))
        }))
    }
}
