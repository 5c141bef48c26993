//! Sources that keep a change feed themselves: PostgreSQL's log, SAP's ODP, OData's delta links.
//!
//! A run opens a [`Delivery`], reads it, stores its position with the target's commit, and only then confirms it. So a
//! change may be offered twice, and is never lost. Every call may block.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Int8Array, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::ArrowError;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use thalweg_dsl::Column;

use crate::datastore::Object;
use crate::{Block, Error, Result, Source, Units, types};

/// What a row of a feed asks for, in an `Int8` column after the requested ones.
pub mod operation {
    /// The row as it is now, whole.
    pub const UPSERT: i8 = 0;
    /// Only the key counts. The other columns are NULL, or old, and none of them is refused.
    pub const DELETE: i8 = 1;
    /// The source was emptied: all rows before this one are void, in this delivery and in the target. It is all NULL.
    pub const TRUNCATE: i8 = 2;
}

/// Where a delivery ended. Only the feed that gave it reads it. It holds no secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// For people: a place in the log, or a token.
    pub shown: String,
    pub state: serde_json::Value,
}

impl Position {
    pub(crate) fn new(shown: String, format: u32, content: &impl Serialize) -> Self {
        Self { shown, state: json!({"format": format, "content": content}) }
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, format: u32, object: &Arc<str>) -> Result<T> {
        if self.state["format"].as_u64().is_some_and(|stored| stored > format.into()) {
            let cause = "its position was stored by a newer version of Thalweg; use that version".to_owned();
            return Err(Error::Failed { action: "read the changes of", object: object.clone(), cause });
        }
        T::deserialize(&self.state["content"])
            .map_err(|cause| Error::Lost { object: object.clone(), cause: format!("its position is damaged: {cause}") })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FeedKind {
    Log,
    /// Also OData V4's delta links.
    Odp,
}

#[derive(Debug, Clone)]
pub struct FeedSettings {
    pub kind: FeedKind,
    /// Positions in the object's columns. Empty for the object's own key, which the feed may refuse.
    pub key: Vec<usize>,
    /// The columns in which ODP's additive images hold differences. Without any, such an image stops the run.
    pub additive: Vec<usize>,
}

impl FeedSettings {
    pub(crate) fn key_of(&self, object: &Object) -> Vec<usize> {
        let own = object.key.iter().filter_map(|name| object.columns.iter().position(|column| column.name == *name));
        if self.key.is_empty() { own.collect() } else { self.key.clone() }
    }
}

#[derive(Debug, Clone)]
pub struct Subscriber {
    /// The same on every run, and another for each subscription. Names at the source are made from it.
    pub id: String,
    /// Local, and the feed's own. It is made when needed, and the caller removes it with the subscription.
    pub folder: PathBuf,
}

#[derive(Debug, Clone)]
pub enum Start {
    /// A new subscription, with all rows first if `full`. `reset` tells that the user asked for it to replace whatever
    /// subscription the source has.
    First {
        full: bool,
        reset: bool,
    },
    After(Position),
}

/// Making one connects to nothing.
pub trait Feed: Debug + Send + Sync {
    /// The key's positions in the object's columns.
    fn key(&self) -> &[usize];

    /// What a first load would give, without any subscription: for `preview` and `verify`.
    fn rows(&self) -> Result<Arc<dyn Source>>;

    /// A position that no longer holds is an [`crate::Error::Lost`].
    ///
    /// A first start on PostgreSQL waits for every transaction of the server that has written something. So the caller
    /// must not hold one open on its target meanwhile.
    fn open(&self, subscriber: &Subscriber, start: &Start) -> Result<Box<dyn Delivery>>;

    fn backlog(&self, subscriber: &Subscriber, position: &Position) -> Result<Backlog>;

    /// What the source keeps of this object for other subscribers than the `known`, each with how to end it.
    fn strays(&self, _known: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Ends the subscription at the source. It is no fault if there is none.
    fn remove(&self, subscriber: &Subscriber, position: Option<&Position>) -> Result<()>;
}

/// One run's changes. Dropped unconfirmed, it moves nothing, and a first one leaves nothing in a database.
pub trait Delivery: Send {
    /// The changes in their order, once. `columns` ascend and hold the key. Each batch has them, and then the
    /// [`operation`]. A changed key comes as a delete and an upsert.
    fn read(&mut self, columns: &[usize]) -> Result<Units>;

    /// Once all is read, and as late before the target's commit as can be: makes the source keep what follows.
    fn finish(&mut self) -> Result<Receipt>;

    /// After the target's commit, on every successful run: the source may forget what was delivered. If this fails, or
    /// never happens, the next run is right all the same.
    fn confirm(self: Box<Self>) -> Result<()>;
}

#[derive(Debug, Clone)]
pub struct Receipt {
    pub position: Position,
    /// Pages, or transactions.
    pub packages: u64,
    /// As they were received.
    pub bytes: u64,
    pub notes: Vec<String>,
}

/// Counts what a delivery receives, on any thread.
#[derive(Clone, Default)]
pub(crate) struct Tally(Arc<Mutex<(u64, u64, Vec<String>)>>);

impl Tally {
    pub fn add(&self, packages: usize, bytes: usize) {
        let mut all = self.0.lock();
        (all.0, all.1) = (all.0 + packages as u64, all.1 + bytes as u64);
    }

    pub fn note(&self, note: String) {
        self.0.lock().2.push(note);
    }

    pub fn receipt(&self, position: Position) -> Receipt {
        let (packages, bytes, notes) = self.0.lock().clone();
        Receipt { position, packages, bytes, notes }
    }
}

/// What the source holds for a subscriber, as far as it tells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Backlog {
    /// Of the server's log, for all of its tables.
    pub bytes: Option<u64>,
    /// Requests that were extracted and not loaded.
    pub requests: Option<u64>,
}

/// Adds an operation for each row to a block.
pub fn with_operations(block: Block, operations: Vec<i8>) -> Result<Block, ArrowError> {
    let (schema, mut arrays, _) = block.batch.into_parts();
    let operation = Arc::new(Field::new("operation", DataType::Int8, false));
    let fields: Vec<_> = schema.fields().iter().cloned().chain([operation]).collect();
    arrays.push(Arc::new(Int8Array::from(operations)));
    Ok(Block { batch: RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?, ..block })
}

/// The one row that says that the source was emptied.
pub(crate) fn truncation(columns: &[Column]) -> Result<Block, ArrowError> {
    let schema = types::schema(columns);
    let nulls = schema.fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
    with_operations(RecordBatch::try_new(schema, nulls)?.into(), vec![operation::TRUNCATE])
}
