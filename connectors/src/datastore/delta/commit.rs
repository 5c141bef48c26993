//! Adds one version to a table's log.
//!
//! The library's own commit is not used: it does not sync, lets an overwrite miss a concurrent append, and commits a
//! second time when the reply to the first is lost.

use std::collections::HashSet;

use chrono::Utc;
use deltalake_core::kernel::{Action, Add, CommitInfo, Snapshot, Version};
use serde_json::json;
use thalweg_dsl::{Column, Type};

use super::log::{self, DataFile, Log};
use super::read::threads;
use super::statistics::{self, Statistics};
use crate::file::{Addition, Additions, parallel};
use crate::format::Summary;
use crate::{Error, Result, crash_point};

/// So often may other writers take the next version first.
const TRIES: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Does not depend on the table's rows.
    Append,
    Overwrite,
    Merge,
    /// Changes no row.
    Compact,
}

pub struct Commit<'a> {
    pub log: &'a Log,
    /// What the work started from.
    pub base: Option<&'a Snapshot>,
    pub operation: Operation,
    pub removed: Vec<&'a DataFile>,
    /// All but the removals.
    pub actions: Vec<Action>,
}

impl Commit<'_> {
    /// Ends the new files and lists them. `time` is their place in the table's order.
    pub fn add(&mut self, additions: &mut Additions, partition_by: &[Column], time: i64) -> Result<()> {
        let (log, data_change) = (self.log, self.operation != Operation::Compact);
        let added = parallel::map(&additions.finish()?, threads(log), |Addition { path, values }| {
            let summary = Summary::read(&log.shelf.input(path, Vec::new())?)?;
            let values = partition_by.iter().zip(values).map(|(column, value)| {
                Ok((column.name.clone(), value.as_deref().map(|value| spell(log, column, value)).transpose()?))
            });
            let add = Add {
                path: path.clone(),
                partition_values: values.collect::<Result<_>>()?,
                size: summary.bytes as i64,
                modification_time: time,
                data_change,
                stats: serde_json::to_string(&Statistics::of(&summary)).ok(),
                ..Add::default()
            };
            Ok((summary.rows > 0).then_some(Action::Add(add)))
        })?;
        if added.iter().all(Option::is_none) {
            additions.discard();
        }
        self.actions.extend(added.into_iter().flatten());
        Ok(())
    }

    /// Gives the new version, unless there is nothing to commit. The files stay unless it is certain that it failed.
    pub fn publish(self, additions: &mut [Additions]) -> Result<Option<Version>> {
        if self.actions.is_empty() && self.removed.is_empty() {
            return Ok(None);
        }
        let entry = self.entry()?;
        crash_point("delta-files-written");
        let mut next = self.base.map_or(0, |base| base.version() + 1);
        for _ in 0..TRIES {
            let latest = self.log.latest()?;
            if latest.as_ref().map(Snapshot::metadata) != self.base.map(Snapshot::metadata) {
                break;
            }
            while latest.as_ref().is_some_and(|latest| next <= latest.version()) {
                self.check_against(next)?;
                next += 1;
            }
            let claimed = self.log.shelf.claim(&path(next), entry.as_bytes());
            if !matches!(claimed, Ok(false)) {
                additions.iter_mut().for_each(Additions::keep);
                return claimed.map(|_| Some(next));
            }
        }
        Err(self.log.moved())
    }

    /// Fails if a version that came between would have changed what this one does.
    fn check_against(&self, version: Version) -> Result<()> {
        let theirs = self.log.actions(version)?;
        let removed: HashSet<_> = self.removed.iter().map(|file| file.entry.path()).collect();
        let minds_rows = matches!(self.operation, Operation::Overwrite | Operation::Merge);
        let conflicts = |action: &Action| match action {
            Action::Metadata(_) | Action::Protocol(_) => true,
            Action::Add(add) => minds_rows && add.data_change,
            Action::Remove(remove) => minds_rows && remove.data_change || removed.contains(remove.path.as_str()),
            Action::Txn(other) => {
                self.actions.iter().any(|own| matches!(own, Action::Txn(own) if own.app_id == other.app_id))
            }
            _ => false,
        };
        if theirs.iter().any(conflicts) { Err(self.log.moved()) } else { Ok(()) }
    }

    fn entry(&self) -> Result<String> {
        let mut lines = vec![json!(Action::CommitInfo(self.information()))];
        if let Some(base) = self.base.filter(|_| !self.removed.is_empty()) {
            let spellings = self.log.spellings(base)?;
            for DataFile { entry, .. } in &self.removed {
                let mut line = json!(Action::Remove(entry.remove_action(self.operation != Operation::Compact)));
                line["remove"]["path"] = json!(spellings.get(&*entry.path()).ok_or_else(|| self.log.moved())?);
                lines.push(line);
            }
        }
        lines.extend(self.actions.iter().map(|action| json!(action)));
        Ok(lines.iter().map(|line| line.to_string() + "\n").collect())
    }

    fn information(&self) -> CommitInfo {
        let (operation, mode) = match self.operation {
            Operation::Append => ("WRITE", Some("Append")),
            Operation::Overwrite => ("WRITE", Some("Overwrite")),
            Operation::Merge => ("MERGE", None),
            Operation::Compact => ("OPTIMIZE", None),
        };
        CommitInfo {
            timestamp: Some(Utc::now().timestamp_millis()),
            operation: Some(operation.into()),
            operation_parameters: Some(mode.map(|mode| ("mode".into(), mode.into())).into_iter().collect()),
            read_version: self.base.map(Snapshot::version),
            is_blind_append: Some(self.operation == Operation::Append),
            engine_info: Some(concat!("thalweg/", env!("CARGO_PKG_VERSION")).into()),
            ..CommitInfo::default()
        }
    }
}

pub fn path(version: Version) -> String {
    format!("{}/{version:020}.json", log::FOLDER)
}

/// A partition's value as the log spells it.
fn spell(log: &Log, column: &Column, plain: &str) -> Result<String> {
    let spelled = statistics::parse(plain, &column.ty).and_then(|value| match column.ty {
        Type::Timestamp => statistics::timestamp(&value, "%F %T%.6f"),
        Type::TimestampTz => statistics::timestamp(&value, "%FT%T%.6fZ"),
        _ => Some(plain.into()),
    });
    let cause = || format!("`{plain}` cannot name a partition of `{}`", column.name);
    spelled.ok_or_else(|| Error::Failed { action: "write", object: log.name().clone(), cause: cause() })
}
