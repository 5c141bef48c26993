//! Delta Lake: a folder of tables, each of which is Parquet files and a log that lists them.
//!
//! `deltalake-core` replays the log and writes its checkpoints. The rows go through our own Parquet code.

mod commit;
mod compact;
mod features;
mod load;
mod log;
mod read;
mod schema;
mod screen;
mod statistics;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use thalweg_dsl::{Type, same_name};

use self::load::DeltaTable;
use self::log::Log;
use self::read::DeltaSource;
use super::sql::quoted;
use super::{Context, Datastore, Destination, Object, ObjectColumn, Pattern, TableSettings};
use crate::file::parallel::{self, WAITING_THREADS};
use crate::file::shelf::{Shelf, stays_within};
use crate::{Error, Result, Source};

#[derive(Debug)]
pub struct Lake {
    name: Arc<str>,
    shelf: Shelf,
}

impl Lake {
    pub fn new(settings: &thalweg_dsl::datastore::Delta, context: &Context) -> Result<Self> {
        let path = context.text(&settings.path);
        if path.is_empty() {
            return Err(context.mismatch("its `path` is empty", "name the folder that holds the tables"));
        }
        Ok(Self { name: context.name.clone(), shelf: Shelf::new(&context.root, &path)? })
    }

    fn log(&self, table: &str) -> Result<Log> {
        if !stays_within(table) || table.split('/').any(|step| step == log::FOLDER) {
            let fix = "name a folder below the datastore's `path`, with no `.`, `..` or empty step";
            return Err(mismatch(&self.name, format!("`{table}` cannot name a table"), fix));
        }
        Ok(Log::new(self.shelf.within(table)))
    }

    /// The folders that may be tables, in order.
    fn folders(&self) -> Result<Vec<String>> {
        let unreachable = |cause| Error::Unreachable { datastore: self.name.clone(), cause };
        let mut folders =
            self.shelf.folders().map_err(|cause| unreachable(format!("{}: {cause}", self.shelf.name())))?;
        if folders.iter().any(|folder| folder == log::FOLDER) {
            let fix = "give the folder above it as `path`, and the table's own as `object`";
            return Err(mismatch(&self.name, format!("{} is itself a table", self.shelf.name()), fix));
        }
        folders.sort();
        Ok(folders)
    }

    fn describe_exactly(&self, name: &str) -> Result<Option<Object>> {
        let log = self.log(name)?;
        log.latest()?.map(|snapshot| schema::describe(name, log.name(), &snapshot)).transpose()
    }
}

impl Datastore for Lake {
    fn address(&self) -> String {
        self.shelf.name().to_string()
    }

    fn list(&self, pattern: &Pattern) -> Result<Vec<String>> {
        let folders: Vec<String> = self.folders()?.into_iter().filter(|folder| pattern.matches(folder)).collect();
        let tables = parallel::map(&folders, WAITING_THREADS, |name| {
            let inner = self.shelf.within(name).folders().map_err(|cause| self.shelf.failed("list", name, cause))?;
            Ok(inner.iter().any(|folder| folder == log::FOLDER).then(|| name.clone()))
        })?;
        Ok(tables.into_iter().flatten().collect())
    }

    fn describe(&self, name: &str) -> Result<Option<Object>> {
        if let Some(object) = self.describe_exactly(name)? {
            return Ok(Some(object));
        }
        let alike = self.folders()?.into_iter().filter(|folder| folder != name && same_name(folder, name));
        let mut found = alike.filter_map(|folder| self.describe_exactly(&folder).transpose());
        match (found.next().transpose()?, found.next().transpose()?) {
            (Some(one), Some(other)) => {
                let cause = format!("`{name}` may mean `{}` or `{}`", one.name, other.name);
                Err(mismatch(&self.name, cause, "spell it exactly"))
            }
            (found, _) => Ok(found),
        }
    }

    fn describe_query(&self, _: &str) -> Result<Vec<ObjectColumn>> {
        Err(mismatch(&self.name, "a Delta lake runs no SQL", "read the table with `object`, and add a `sql` step"))
    }

    fn source(&self, object: &Object) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(DeltaSource::new(self.log(&object.name)?, object.plain_columns())))
    }

    fn target(&self, settings: TableSettings) -> Result<Destination> {
        Ok(Destination::Table(Arc::new(DeltaTable::new(self.log(&settings.object.name)?, settings)?)))
    }

    /// In Spark's SQL.
    fn alteration(&self, table: &Object, column: &str, ty: &Type) -> Option<String> {
        let (path, column) = (quoted(self.log(&table.name).ok()?.name(), '`'), quoted(column, '`'));
        let ty = match ty.plain() {
            varchar @ Type::Varchar(_) => varchar.to_string(),
            other => schema::theirs(&other)?.to_string(),
        };
        Some(format!("ALTER TABLE delta.{path} ALTER COLUMN {column} TYPE {ty};"))
    }

    fn has_partitions(&self) -> bool {
        true
    }
}

fn mismatch(table: &Arc<str>, cause: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::Mismatch { file: table.clone(), cause: cause.into(), fix: fix.into() }
}
