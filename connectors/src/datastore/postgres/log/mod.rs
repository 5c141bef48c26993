//! A table's changes, by logical replication with `pgoutput`.

mod decode;
mod delta;
mod first;
pub(crate) mod gather;
mod layout;
mod needs;
pub(crate) mod pgoutput;
mod replication;
mod sign_in;
mod slot;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio_postgres::types::PgLsn;

use self::delta::Delta;
use self::first::First;
use self::layout::Layout;
use self::replication::Replication;
use super::connect::{Connection, Server, Subject};
use super::dialect::Postgres;
use super::read::Reading;
use crate::changes::{
    Backlog, Delivery, Feed, FeedSettings, Position, Start, Subscriber, Tally, operation, with_operations,
};
use crate::datastore::extraction::Extraction;
use crate::datastore::sql::Dialect;
use crate::datastore::{Object, ObjectKind};
use crate::{Block, Error, Request, Result, Source, Unit, Units};

const FORMAT: u32 = 1;

#[derive(Debug, Clone)]
pub struct Log {
    server: Arc<Server>,
    object: Arc<Object>,
    /// As it stands in a statement.
    table: String,
    key: Vec<usize>,
}

/// What a [`Position`] holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Bookmark {
    slot: String,
    /// The target has all that was committed before it.
    place: u64,
    publication: slot::Publication,
    layout: Layout,
}

impl Bookmark {
    fn position(&self) -> Position {
        Position::new(PgLsn::from(self.place).to_string(), FORMAT, self)
    }
}

impl Log {
    pub fn new(server: Arc<Server>, object: &Object, settings: &FeedSettings) -> Result<Self> {
        let mismatch = |cause: String, fix: &str| Error::Mismatch { file: server.name.clone(), cause, fix: fix.into() };
        if object.kind != ObjectKind::Table {
            return Err(mismatch("only a table has a log".into(), "name a table as `object`, or use `by: snapshot`"));
        }
        let key = settings.key_of(object);
        if key.is_empty() {
            return Err(mismatch(format!("{} has no primary key", object.name), "give `changes` a `key`"));
        }
        if let Some(column) = key.iter().map(|at| &object.columns[*at]).find(|column| column.generated) {
            let cause = format!("`{}` is generated, and so not in the log", column.name);
            return Err(mismatch(cause, "give `changes` another `key`"));
        }
        Ok(Self { table: Postgres::default().table(object), object: Arc::new(object.clone()), server, key })
    }

    fn subject(&self) -> Subject {
        let (datastore, object) = (self.server.name.clone(), self.object.name.as_str().into());
        Subject { datastore, action: "read the log of", object }
    }

    fn lost(&self, cause: impl Into<String>) -> Error {
        Error::Lost { object: self.subject().object, cause: cause.into() }
    }

    fn ask<T>(&self, question: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.server.ask(question).map_err(|error| match error {
            Error::Failed { cause, .. } => self.subject().failure(cause),
            other => other,
        })
    }

    fn connect(&self) -> Result<Connection> {
        Ok(self.server.connect()?.to("read", &self.object.name))
    }

    fn replicate(&self) -> Result<Replication> {
        Replication::open(&self.server, self.subject())
    }

    fn bookmark(&self, position: &Position) -> Result<Bookmark> {
        position.read(FORMAT, &self.subject().object)
    }

    fn reading(&self) -> Reading {
        Reading::new(self.server.clone(), Extraction::of(&self.object))
    }

    /// Rows of the table itself.
    fn upserts(&self, reading: Reading, columns: &[usize], tally: &Tally) -> Result<Units> {
        let (subject, tally) = (self.subject(), tally.clone());
        let units = reading.read(&Request { columns: columns.to_vec(), hints: Vec::new() })?;
        Ok(Box::new(units.map(move |unit| {
            let (subject, tally) = (subject.clone(), tally.clone());
            tally.add(1, 0);
            let upserts = move |block: Block| {
                tally.add(0, block.batch.get_array_memory_size());
                let operations = vec![operation::UPSERT; block.batch.num_rows()];
                with_operations(block, operations).map_err(|cause| subject.failure(cause))
            };
            Ok(Box::new(unit?.map(move |block| upserts(block?))) as Unit)
        })))
    }
}

impl Feed for Log {
    fn key(&self) -> &[usize] {
        &self.key
    }

    fn rows(&self) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(self.reading()))
    }

    fn open(&self, subscriber: &Subscriber, start: &Start) -> Result<Box<dyn Delivery>> {
        Ok(match start {
            Start::First { full, .. } => Box::new(First::open(self, subscriber, *full)?),
            Start::After(position) => Box::new(Delta::open(self, self.bookmark(position)?)?),
        })
    }

    fn backlog(&self, _: &Subscriber, position: &Position) -> Result<Backlog> {
        let bookmark = self.bookmark(position)?;
        self.ask(|connection| {
            self.check_slot(connection, &bookmark)?;
            let end = connection.value::<PgLsn>("SELECT pg_current_wal_lsn()", &[])?;
            Ok(Backlog { bytes: end.map(|end| u64::from(end).saturating_sub(bookmark.place)), requests: None })
        })
    }

    fn strays(&self, known: &[String]) -> Result<Vec<String>> {
        self.ask(|connection| self.other_slots(connection, known))
    }

    fn remove(&self, subscriber: &Subscriber, position: Option<&Position>) -> Result<()> {
        let known = position.map(|position| self.bookmark(position)).transpose()?;
        self.ask(|connection| {
            for name in known.map(|bookmark| bookmark.slot).into_iter().chain([self.slot_name(connection, subscriber)?])
            {
                slot::remove(connection, &name)?;
                slot::unpublish(connection, &name)?;
            }
            Ok(())
        })
    }
}
