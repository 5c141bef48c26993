//! Reads a table's log, on the threads that talk to stores.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::ErrorKind;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringArray, StringViewArray, UInt32Array};
use arrow::compute::{SortColumn, cast, lexsort_to_indices};
use deltalake_core::kernel::{Action, EagerSnapshot, LogicalFileView, Snapshot, Version};
use deltalake_core::logstore::{LogStoreRef, StorageConfig, default_logstore, get_actions};
use deltalake_core::{DeltaResult, DeltaTable, DeltaTableError, checkpoints};
use futures::TryStreamExt;
use percent_encoding::percent_decode_str;
use thalweg_dsl::{Column, Type};
use url::Url;

use super::statistics::Statistics;
use super::{commit, features, mismatch, schema};
use crate::file::shelf::{Shelf, stays_within};
use crate::file::store::{Pending, without_reply};
use crate::{Error, Result, types};

pub const FOLDER: &str = "_delta_log";

#[derive(Debug, Clone)]
pub struct Log {
    pub shelf: Shelf,
}

/// A file that a version of the table has.
#[derive(Clone)]
pub struct DataFile {
    pub entry: LogicalFileView,
    /// The name of each partition column, and its one value here.
    pub partition: Vec<(Arc<str>, ArrayRef)>,
    pub statistics: Statistics,
}

impl Log {
    pub fn new(shelf: Shelf) -> Self {
        Self { shelf }
    }

    pub fn name(&self) -> &Arc<str> {
        self.shelf.name()
    }

    /// The newest version, which we can read, or `None` if there is no table.
    pub fn latest(&self) -> Result<Option<Snapshot>> {
        let Some(store) = self.store()? else { return Ok(None) };
        let snapshot = self.wait(async move {
            match Snapshot::try_new(&store, None).await {
                Err(DeltaTableError::NotATable(_)) => Ok(None),
                other => other.map(Some),
            }
        })?;
        snapshot.iter().try_for_each(|snapshot| features::check_reading(self.name(), snapshot))?;
        Ok(snapshot)
    }

    /// In the order in which they are read: by partition, and then as they were written.
    pub fn files(&self, snapshot: &Snapshot) -> Result<Vec<DataFile>> {
        let (store, version) = (self.existing_store()?, snapshot.clone());
        let entries: Vec<LogicalFileView> =
            self.wait(async move { version.file_views(&store, None).try_collect().await })?;
        let paths: Vec<_> = entries.iter().map(LogicalFileView::path).collect();
        if let Some(path) = paths.iter().find(|path| !stays_within(path) || has_scheme(path)) {
            let cause = format!("its log lists `{}`, which is not in its folder", crate::file::shown(path));
            return Err(mismatch(self.name(), cause, "copy a shallow clone in full"));
        }
        let spelled: Vec<_> = entries.iter().map(LogicalFileView::partition_values_map).collect();
        let columns = schema::partition_columns(self.name(), snapshot)?;
        let partitions = columns.iter().map(|column| Ok((column.name.as_str().into(), self.values(column, &spelled)?)));
        let partitions: Vec<(Arc<str>, ArrayRef)> = partitions.collect::<Result<_>>()?;

        let times = Int64Array::from_iter_values(entries.iter().map(LogicalFileView::modification_time));
        let ties: [ArrayRef; 2] = [Arc::new(times), Arc::new(StringArray::from_iter_values(&paths))];
        let keys = partitions.iter().map(|(_, values)| values.clone()).chain(ties);
        let keys: Vec<SortColumn> = keys.map(|values| SortColumn { values, options: None }).collect();
        let order: UInt32Array = lexsort_to_indices(&keys, None).map_err(|cause| self.failed(cause))?;
        let file = |at: usize| DataFile {
            entry: entries[at].clone(),
            partition: partitions.iter().map(|(name, values)| (name.clone(), values.slice(at, 1))).collect(),
            statistics: Statistics::parse(entries[at].stats().as_deref()),
        };
        Ok(order.values().iter().map(|&at| file(at as usize)).collect())
    }

    /// One partition column, over all files. The empty text stands for NULL.
    fn values(&self, column: &Column, files: &[HashMap<String, Option<String>>]) -> Result<ArrayRef> {
        let spelled = files.iter().map(|file| file.get(&column.name)?.as_deref().filter(|text| !text.is_empty()));
        let spelled: StringViewArray = spelled.collect();
        if column.ty == Type::Binary {
            let cause =
                format!("it is partitioned by `{}`, whose binary values writers spell differently", column.name);
            return Err(mismatch(self.name(), cause, "partition it by text"));
        }
        let values = cast(&spelled, &types::to_arrow(&column.ty)).map_err(|cause| self.failed(cause))?;
        match (0..values.len()).find(|&at| values.is_null(at) && spelled.is_valid(at)) {
            Some(at) => Err(self.failed(format!("`{}` is no value of `{}`", spelled.value(at), column.name))),
            None => Ok(values),
        }
    }

    /// The path of each file as the log spells it, by its plain path. Writers escape different characters, and a file
    /// is only removed under the spelling with which it was added.
    pub fn spellings(&self, snapshot: &Snapshot) -> Result<HashMap<String, String>> {
        let (store, version) = (self.existing_store()?, snapshot.clone());
        let batches: Vec<RecordBatch> = self.wait(async move { version.files(&store, None).try_collect().await })?;
        let paths = batches.iter().filter_map(|batch| batch.column_by_name("path")?.as_string_opt::<i32>());
        let pair = |path: &str| (percent_decode_str(path).decode_utf8_lossy().into(), path.into());
        Ok(paths.flatten().flatten().map(pair).collect())
    }

    pub fn actions(&self, version: Version) -> Result<Vec<Action>> {
        get_actions(version, &self.shelf.read(&commit::path(version))?).map_err(|cause| self.failed(cause))
    }

    /// The number that an application's last commit carried, unless the table was restored since.
    pub fn carried(&self, version: Version, application: String) -> Result<Option<i64>> {
        let (store, own) = (self.existing_store()?, application.clone());
        let number = self.wait(async move {
            EagerSnapshot::try_new(&store, Some(version)).await?.transaction_version(&store, own).await
        })?;
        Ok(if number.is_some() && self.was_restored(version, &application)? { None } else { number })
    }

    /// A `RESTORE` takes back an application's rows, but not its number.
    fn was_restored(&self, latest: Version, application: &str) -> Result<bool> {
        for version in (0..=latest).rev() {
            let actions = match self.actions(version) {
                Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => break,
                actions => actions?,
            };
            for action in actions {
                match action {
                    Action::CommitInfo(info) if info.operation.as_deref() == Some("RESTORE") => return Ok(true),
                    Action::Txn(own) if own.app_id == application => return Ok(false),
                    _ => {}
                }
            }
        }
        Ok(false)
    }

    pub fn write_checkpoint(&self, version: Version) -> Result<()> {
        let mut table = DeltaTable::new(self.existing_store()?);
        self.wait(async move {
            table.load_version(version).await?;
            checkpoints::create_checkpoint(&table, None).await
        })?;
        let written = [format!("{FOLDER}/{version:020}.checkpoint.parquet"), format!("{FOLDER}/_last_checkpoint")];
        written.iter().try_for_each(|path| self.shelf.sync(path))
    }

    pub fn failed(&self, cause: impl Display) -> Error {
        Error::Failed {
            action: "read the log of",
            object: self.name().clone(),
            cause: without_reply(cause.to_string()),
        }
    }

    pub fn moved(&self) -> Error {
        Error::Moved { object: self.name().clone() }
    }

    fn store(&self) -> Result<Option<LogStoreRef>> {
        // The library is not told the real path, in which it would take a `%` for an escape. The scheme only tells it
        // whether listings come sorted.
        let root = Url::parse(if self.shelf.is_local() { "file:///" } else { "memory:///" })
            .map_err(|cause| self.failed(cause))?;
        let store = self.shelf.as_store().map_err(|cause| self.failed(cause))?;
        Ok(store.map(|store| default_logstore(store.clone(), store, &root, &StorageConfig::default())))
    }

    fn existing_store(&self) -> Result<LogStoreRef> {
        self.store()?.ok_or_else(|| self.failed("the table is gone"))
    }

    fn wait<T: Send + 'static>(&self, work: impl Future<Output = DeltaResult<T>> + Send + 'static) -> Result<T> {
        let reply = Pending::start(async move { Ok(work.await) }).wait();
        reply.map_err(|cause| self.failed(cause))?.map_err(|cause| self.failed(cause))
    }
}

fn has_scheme(path: &str) -> bool {
    path.split_once(":/").is_some_and(|(scheme, _)| scheme.chars().all(|letter| letter.is_ascii_alphanumeric()))
}
