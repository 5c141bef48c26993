//! PostgreSQL. Rows travel by COPY, both ways.

mod activity;
mod address;
mod array;
mod command;
mod connect;
mod copy;
mod decode;
mod describe;
mod dialect;
mod encode;
mod inserter;
mod load;
pub(crate) mod log;
mod numeric;
mod read;
pub(super) mod respell;
pub(super) mod shape;
mod spelled;
mod table;
mod tls;
mod types;

use std::sync::Arc;

use thalweg_dsl::Type;
use thalweg_dsl::datastore::Postgres as Settings;

use super::extraction::{Extraction, Extractor, Unable};
use super::sql::{Dialect, Execution, Executor, Select};
use super::{Context, Datastore, Destination, Object, ObjectColumn, Pattern, TableSettings};
use crate::changes::{Feed, FeedKind, FeedSettings};
use crate::{Result, Source};
use address::Address;
use connect::Server;
pub use numeric::{numbers_by_value, spelled_by_value};

#[derive(Debug)]
pub struct Postgres(Arc<Server>);

impl Postgres {
    pub fn new(settings: &Settings, context: &Context) -> Result<Self> {
        let url = settings.url.as_ref().map(|url| context.secret(url));
        let user = settings.user.as_ref().map(|user| context.text(user));
        let password = settings.password.as_ref().map(|password| context.secret(password));
        let given = [("user", user.as_deref()), ("password", password.as_ref().map(|password| password.expose()))];
        let address =
            Address::new(url.as_ref().map_or("", |url| url.expose()), &given, &|name| std::env::var(name).ok());
        let fix = "write `url` as postgresql://user@host:5432/database, or as `host=... dbname=...`";
        let server = address.and_then(|address| Server::new(context, address));
        Ok(Self(Arc::new(server.map_err(|cause| context.mismatch(cause, fix))?)))
    }
}

impl Datastore for Postgres {
    fn address(&self) -> String {
        self.0.address()
    }

    fn activity(&self) -> Result<Option<super::Activity>> {
        self.0.ask(activity::now)
    }

    fn list(&self, pattern: &Pattern) -> Result<Vec<String>> {
        let relations = self.0.ask(|connection| describe::relations(connection, pattern))?;
        Ok(relations.into_iter().map(|(_, object)| object.name).collect())
    }

    fn describe(&self, name: &str) -> Result<Option<Object>> {
        self.0.ask(|connection| describe::object(connection, name))
    }

    fn describe_all(&self, pattern: &Pattern) -> Result<Vec<(String, Result<Object>)>> {
        let objects =
            self.0.ask(|connection| describe::complete(connection, describe::relations(connection, pattern)?))?;
        Ok(objects.into_iter().map(|object| (object.name.clone(), Ok(object))).collect())
    }

    fn describe_query(&self, sql: &str) -> Result<Vec<ObjectColumn>> {
        self.0.ask(|connection| describe::query(connection, sql))
    }

    fn source(&self, object: &Object) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(read::Reading::new(self.0.clone(), Extraction::of(object))))
    }

    fn feed(&self, object: &Object, settings: &FeedSettings) -> Option<Result<Arc<dyn Feed>>> {
        (settings.kind == FeedKind::Log).then(|| Ok(Arc::new(log::Log::new(self.0.clone(), object, settings)?) as _))
    }

    fn extractor(&self) -> Option<&dyn Extractor> {
        Some(self)
    }

    fn executor(&self) -> Option<&dyn Executor> {
        Some(self)
    }

    fn target(&self, settings: TableSettings) -> Result<Destination> {
        Ok(Destination::Table(Arc::new(table::Table::new(self.0.clone(), settings)?)))
    }

    fn alteration(&self, table: &Object, column: &str, ty: &Type) -> Option<String> {
        let sql = dialect::Postgres::of(&Extraction::of(table));
        let (table, column, ty) = (sql.table(table), sql.name(column), types::to_native(ty));
        Some(format!("ALTER TABLE {table} ALTER COLUMN {column} TYPE {ty} USING {column}::{ty};"))
    }
}

impl Extractor for Postgres {
    fn extract(&self, extraction: &Extraction) -> Result<Arc<dyn Source>, Unable> {
        Select::new(&dialect::Postgres::of(extraction), extraction, &Vec::from_iter(0..extraction.columns.len()))?;
        Ok(Arc::new(read::Reading::new(self.0.clone(), extraction.clone())))
    }
}

impl Executor for Postgres {
    fn connect(&self) -> Result<Execution<'_>> {
        let connection = self.0.connect()?.to("run SQL in", &self.0.name);
        Ok(Box::new(move |command| command::execute(&connection, command)))
    }
}
