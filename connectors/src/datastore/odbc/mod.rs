//! Any database that has an ODBC driver.

mod catalog;
mod checkpoints;
mod code_page;
mod command;
mod connect;
mod dialect;
mod driver;
mod keyed;
mod narrow;
mod product;
mod read;
mod table;
mod types;
mod write;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use thalweg_dsl::Type;
use thalweg_dsl::datastore::Odbc as Settings;

use super::sql::Dialect;
use super::sql::{Execution, Executor};
use super::{Context, Datastore, Destination, Object, ObjectColumn, Pattern, TableSettings};
use crate::{Error, Result, Source};
use catalog::Reader;
use connect::Database;

#[derive(Debug)]
struct Odbc(Arc<Database>);

pub fn open(settings: &Settings, context: &Context) -> Result<Arc<dyn Datastore>> {
    Ok(Arc::new(Odbc(Arc::new(Database::new(settings, context)?))))
}

impl Odbc {
    fn reader(&self) -> Result<Reader> {
        let session = self.0.connect()?.read_only()?;
        Reader::new(&session).map_err(session.failed("read the catalog of", &self.0.name))
    }

    fn matching(&self, reader: &Reader, pattern: &Pattern) -> Result<Vec<Object>> {
        let objects = reader.list().map_err(reader.session.failed("list the tables of", &self.0.name))?;
        Ok(objects.into_iter().filter(|object| pattern.matches(&object.name)).collect())
    }
}

impl Datastore for Odbc {
    fn address(&self) -> String {
        self.0.address()
    }

    fn list(&self, pattern: &Pattern) -> Result<Vec<String>> {
        Ok(self.matching(&self.reader()?, pattern)?.into_iter().map(|object| object.name).collect())
    }

    fn describe(&self, name: &str) -> Result<Option<Object>> {
        let reader = self.reader()?;
        reader.find(name).map_err(reader.session.failed("describe", name))
    }

    fn describe_all(&self, pattern: &Pattern) -> Result<Vec<(String, Result<Object>)>> {
        let reader = self.reader()?;
        let described = |object: Object| {
            let failed = reader.session.failed("describe", &object.name);
            // A fault may spoil the transaction for the next object.
            (
                object.name.clone(),
                reader.session.connection.end(false).and_then(|()| reader.describe(object)).map_err(failed),
            )
        };
        Ok(self.matching(&reader, pattern)?.into_iter().map(described).collect())
    }

    fn describe_query(&self, sql: &str) -> Result<Vec<ObjectColumn>> {
        let reader = self.reader()?;
        reader.query(sql).map_err(|fault| match reader.session.failed("describe", "a query")(fault) {
            Error::Failed { cause, .. } => Error::Mismatch {
                file: self.0.name.clone(),
                cause,
                fix: "write one SELECT that only reads, and can stand in brackets".to_owned(),
            },
            other => other,
        })
    }

    fn source(&self, object: &Object) -> Result<Arc<dyn Source>> {
        self.0.is_source.store(true, Ordering::Relaxed);
        let (database, columns) = (self.0.clone(), object.plain_columns());
        Ok(Arc::new(read::Reading { database, object: Arc::new(object.clone()), columns, conditions: Vec::new() }))
    }

    fn executor(&self) -> Option<&dyn Executor> {
        Some(self)
    }

    fn target(&self, settings: TableSettings) -> Result<Destination> {
        Ok(Destination::Table(Arc::new(table::Table { database: self.0.clone(), settings })))
    }

    fn quoted(&self, name: &str) -> String {
        self.reader().map_or_else(|_| super::sql::quoted(name, '"'), |reader| reader.session.sql.name(name))
    }

    fn alteration(&self, table: &Object, column: &str, ty: &Type) -> Option<String> {
        let session = self.reader().ok()?.session;
        let declared = types::Types::of(&session).ok()?.declared(ty, table.key.iter().any(|key| key == column))?;
        let is_required = table.columns.iter().any(|own| own.name == column && own.not_null);
        let change = session.sql.product.retyping(&session.sql.name(column), &declared, is_required)?;
        Some(format!("ALTER TABLE {} {change};", session.sql.table(table)))
    }
}

impl Executor for Odbc {
    fn connect(&self) -> Result<Execution<'_>> {
        let session = self.0.connect()?;
        Ok(Box::new(move |command| {
            command::execute(&session, command).map_err(session.failed("run SQL in", &self.0.name))
        }))
    }
}
