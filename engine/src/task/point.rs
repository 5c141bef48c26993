//! A run's row in the store: made when it starts, found again to resume it, and closed when it ends.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};
use thalweg_connectors::datastore::without_secrets;
use thalweg_dsl::{fold, same_name};

use super::Task;
use super::journal;
use super::store::{Store, Survives};
use crate::{Error, Options, Project, Result};

/// How many failed runs of one task stay resumable, each with other values.
const KEPT_BY_HAND: usize = 100;

/// A run that this process holds.
#[derive(Debug)]
pub struct Point {
    pub store: Arc<Store>,
    pub id: i64,
    /// For a run by hand. A window is held through the scheduler's lock.
    lock: Option<File>,
}

/// How a run was started by hand.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Call {
    /// From the project's root.
    pub file: PathBuf,
    pub is_deployed: bool,
    configuration: Option<String>,
    /// By folded name; `None` for a secret.
    given: std::collections::BTreeMap<String, Option<String>>,
}

impl Call {
    fn new(task: &Task, options: &Options) -> Self {
        let kept = |(name, value): &(String, String)| {
            (fold(name), Some(value.clone()).filter(|value| !options.mask.is_secret(name, value)))
        };
        Self {
            file: task.file_from_root(),
            is_deployed: task.project.version().is_some(),
            configuration: options.configuration.as_deref().map(fold),
            given: options.variables.iter().map(kept).collect(),
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        (&self.configuration, &self.given) == (&other.configuration, &other.given)
    }

    /// The options with what this call had, unless they give another value.
    fn repeated(&self, options: &Options) -> Result<Options> {
        let mut options = options.clone();
        if options.configuration.is_some() && options.configuration.as_deref().map(fold) != self.configuration {
            let cause = "the run to resume had another configuration";
            return Err(declined(cause, "Leave the configuration out, and it goes on with its own."));
        }
        options.configuration = options.configuration.or(self.configuration.clone());
        for (name, value) in &self.given {
            if options.variables.iter().all(|(given, _)| !same_name(given, name)) {
                let withheld = || {
                    declined(
                        &format!("`{name}` held a secret, which was not kept"),
                        &format!("To go on, {}.", options.how_to_set(name, "VALUE")),
                    )
                };
                options.variables.push((name.clone(), value.clone().ok_or_else(withheld)?));
            }
        }
        Ok(options)
    }
}

struct ByHand {
    id: i64,
    has_succeeded: bool,
    call: Call,
}

impl Point {
    pub fn of_window(store: &Arc<Store>, id: i64) -> Self {
        Self { store: store.clone(), id, lock: None }
    }

    pub fn is_window(&self) -> bool {
        self.lock.is_none()
    }

    /// A new run takes the place of an earlier one with the same values.
    pub fn begin(store: &Arc<Store>, task: &Task, options: &Options) -> Result<Self> {
        let (call, earlier) = (Call::new(task, options), by_hand(store, task.name())?);
        let is_spent =
            |(rank, run): &(usize, &ByHand)| run.has_succeeded || run.call.is_like(&call) || *rank >= KEPT_BY_HAND;
        let spent: Vec<Self> = earlier
            .iter()
            .enumerate()
            .filter(is_spent)
            .filter_map(|(_, run)| Self::claim(store, run.id).ok()?)
            .collect();
        let claimed = store.write(Survives::Kill, |db| {
            spent.iter().try_for_each(|run| db.execute("DELETE FROM runs WHERE id = ?", [run.id]).map(drop))?;
            let row = (fold(task.name()), serde_json::json!(call).to_string());
            db.execute("INSERT INTO runs (task, state, call) VALUES (?, 'running', ?)", row)?;
            Ok(Self::claim(store, db.last_insert_rowid()))
        })?;
        claimed?.ok_or_else(|| store.unusable("a lock of a new run is taken"))
    }

    /// The run with this number, or else with these values, or else the latest; and the options that it had.
    pub fn resume(store: &Arc<Store>, task: &Task, id: Option<i64>, options: &Options) -> Result<(Self, Options)> {
        let (call, earlier) = (Call::new(task, options), by_hand(store, task.name())?);
        let is_meant = |run: &&ByHand| id.map_or(!call.given.is_empty() && run.call.is_like(&call), |id| run.id == id);
        let nothing = |why: &str| {
            let windows =
                if task.schedule().is_some() { " `thalweg schedule --once` resumes a failed window." } else { "" };
            declined(
                &format!("there is nothing to resume: {why}"),
                &format!("Unless it is resumed, it starts from its first step.{windows}"),
            )
        };
        let run = earlier.iter().find(is_meant).or(earlier.first().filter(|_| id.is_none()));
        let run = run.ok_or_else(|| nothing(&format!("`{}` was not run by hand before", task.name())))?;
        let busy =
            || declined(&format!("that run of `{}` is still going on", task.name()), "Wait for it, or cancel it.");
        let point = Self::claim(store, run.id)?.ok_or_else(busy)?;
        // It may have ended since it was listed.
        if by_hand(store, task.name())?.iter().all(|now| now.id != run.id || now.has_succeeded) {
            return Err(nothing(&format!("the last run of `{}` succeeded", task.name())));
        }
        let options = run.call.repeated(options)?;
        Ok((point, options))
    }

    fn claim(store: &Arc<Store>, id: i64) -> Result<Option<Self>> {
        Ok(store.lock(&id.to_string())?.map(|lock| Self { store: store.clone(), id, lock: Some(lock) }))
    }

    /// Counts an attempt. A run by hand keeps its values for the next one.
    pub fn attempt(&self, task: &Task, history: Option<i64>, options: &Options) -> Result<()> {
        let call = self.lock.is_some().then(|| serde_json::json!(Call::new(task, options)).to_string());
        let update = "UPDATE runs SET state = 'running', attempts = attempts + 1, history = ?, error = NULL, call = ?, deployment = ? WHERE id = ?";
        self.store
            .write(Survives::Kill, |db| db.execute(update, (history, call, task.project.version(), self.id)).map(drop))
    }

    /// Lets the next attempt keep this one's version, as after a kill.
    pub fn interrupted(&self, task: &Task) -> Result<()> {
        let update = "UPDATE runs SET deployment = ? WHERE id = ?";
        self.store.write(Survives::PowerCut, |db| db.execute(update, (task.project.version(), self.id)).map(drop))
    }

    /// In one step with the notes, so that no kill leaves a finished run looking new.
    pub fn end(&self, error: Option<&Error>) -> Result<()> {
        let (state, message) = (
            if error.is_none() { "succeeded" } else { "failed" },
            error.map(|error| without_secrets(&error.to_string())),
        );
        self.store.write(Survives::PowerCut, |db| {
            db.execute("DELETE FROM notes WHERE run = ? AND ?", (self.id, error.is_none()))?;
            db.execute(
                "UPDATE runs SET state = ?, error = ?, deployment = NULL WHERE id = ?",
                (state, message, self.id),
            )
            .map(drop)
        })
    }
}

impl Drop for Point {
    fn drop(&mut self) {
        // Only once nobody can want the run any more, or two could lock two files of one name.
        let is_open = |db: &rusqlite::Connection| {
            db.prepare("SELECT 1 FROM runs WHERE id = ? AND state <> 'succeeded'")?.exists([self.id])
        };
        if self.lock.is_some() && self.store.read(is_open).is_ok_and(|is_open| !is_open) {
            let _ = std::fs::remove_file(self.store.lock_file(&self.id.to_string()));
        }
    }
}

/// Newest first.
fn by_hand(store: &Store, task: &str) -> Result<Vec<ByHand>> {
    store.read(|db| {
        let query =
            "SELECT id, state = 'succeeded', call FROM runs WHERE task = ? AND window_start IS NULL ORDER BY id DESC";
        let read = |row: &rusqlite::Row| {
            let call = serde_json::from_str(&row.get::<_, String>(2)?).unwrap_or_default();
            Ok(ByHand { id: row.get(0)?, has_succeeded: row.get(1)?, call })
        };
        db.prepare(query)?.query_map([fold(task)], read)?.collect()
    })
}

/// The deployment with which a run was interrupted. One that failed has none, so that it takes a deployed fix.
pub fn kept_deployment(store: &Store, id: i64) -> Result<Option<u32>> {
    let query = "SELECT deployment FROM runs WHERE id = ?";
    Ok(store.read(|db| db.query_row(query, [id], |row| row.get(0)).optional())?.flatten())
}

/// The unfinished run whose latest attempt has this number in the history, with its call unless it is a window.
pub fn unfinished(store: &Store, history: i64) -> Result<Option<(i64, Option<Call>)>> {
    let query = "SELECT id, call FROM runs INDEXED BY unfinished WHERE state <> 'succeeded' AND history = ?";
    let found: Option<(i64, Option<String>)> =
        store.read(|db| db.query_row(query, [history], |row| row.try_into()).optional())?;
    Ok(found.map(|(id, call)| (id, call.and_then(|call| serde_json::from_str(&call).ok()))))
}

impl Project {
    /// Says whether the call of `sql` that an error has named took effect, so that its task can go on.
    pub fn settle_sql(&self, call: &str, took_effect: bool) -> Result<()> {
        journal::settle(&Store::of(self), call, took_effect)
    }

    /// Whether the run with this number in the history is the latest attempt of a task that has not succeeded.
    pub fn can_resume(&self, history: i64) -> bool {
        unfinished(&Store::of(self), history).is_ok_and(|run| run.is_some())
    }
}

pub fn declined(cause: &str, fix: &str) -> Error {
    Error::Declined { cause: cause.to_owned(), fix: fix.to_owned() }
}
