//! A task's windows in the store. Each begins where another ends, so no time lies in two and none is left out,
//! however the schedule is changed.

use std::path::Path;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::Serialize;
use thalweg_dsl::task::Schedule;
use thalweg_dsl::{fold, same_name};

use super::calendar::{self, Moment};
use crate::task::point::declined;
use crate::task::store::{Store, Survives};
use crate::{Options, Project, Result, Task};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WindowState {
    Waiting,
    Running,
    Succeeded,
    Failed,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Window {
    #[serde(skip)]
    pub(super) id: i64,
    pub start: Moment,
    pub end: Moment,
    pub state: WindowState,
    pub attempts: u32,
    /// The latest attempt's number in the history.
    pub run: Option<i64>,
    pub error: Option<String>,
}

impl WindowState {
    pub fn word(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone)]
pub struct Ledger {
    pub store: Arc<Store>,
    /// Its folded name.
    task: String,
}

/// A task's row in `schedules`.
struct Entry {
    file: String,
    configuration: String,
    since: Moment,
    frontier: Moment,
}

impl Ledger {
    pub fn new(store: &Arc<Store>, task: &str) -> Self {
        Self { store: store.clone(), task: fold(task) }
    }

    /// Enters the task, and tells where its next window starts.
    pub fn enter(
        &self,
        task: &Task,
        schedule: &Schedule,
        options: &Options,
        first_start: impl FnOnce() -> Moment,
    ) -> Result<Moment> {
        let (file, configuration) =
            (task.file_from_root().display().to_string(), fold(options.configuration.as_deref().unwrap_or_default()));
        // A task that has a new name in its old file, and the same start, is the same task.
        let renamed = "SELECT task FROM schedules WHERE file = ?1 AND task <> ?2 AND since = coalesce(?3, since)";
        let key = (&file, &self.task, schedule.start.map(|start| start.timestamp()));
        if let Some(old) = self.store.read(|db| db.query_row(renamed, key, |row| row.get::<_, String>(0)).optional())?
            && !is_scheduled(&task.project, &old)
        {
            crate::task::renamed(&task.project, &old, &self.task)?;
        }
        let known = self.entry()?;
        known.as_ref().map_or(Ok(()), |known| known.admit(task, &file, &configuration))?;
        let since = schedule.start.or(known.as_ref().map(|known| known.since)).unwrap_or_else(first_start);
        if let Some(known) = known.filter(|known| known.since == since && known.file == file) {
            return Ok(known.frontier);
        }
        self.store.write(Survives::PowerCut, |db| {
            let frontier = self.past_windows(db, since)?;
            let row = (&self.task, file, configuration, since.timestamp(), frontier.timestamp());
            db.execute("REPLACE INTO schedules VALUES (?, ?, ?, ?, ?)", row).map(|_| frontier)
        })
    }

    pub fn frontier(&self) -> Result<Option<Moment>> {
        Ok(self.entry()?.map(|entry| entry.frontier))
    }

    /// Makes the window at the frontier, and moves that on.
    pub fn open(&self, schedule: &Schedule, frontier: &mut Moment) -> Result<Option<Window>> {
        let Some(boundary) = calendar::boundary_after(schedule, *frontier) else { return Ok(None) };
        let start = frontier.timestamp();
        let opened = self.store.write(Survives::Kill, |db| {
            // A deploy may have given the windows to a new name, which would make this one again.
            if !db.prepare_cached("SELECT 1 FROM schedules WHERE task = ?")?.exists([&self.task])? {
                return Ok(None);
            }
            let insert = "INSERT INTO runs (task, state, window_start, window_end) SELECT ?1, 'waiting', ?2,
                          min(?3, coalesce((SELECT min(window_start) FROM runs WHERE task = ?1 AND window_start > ?2), ?3))";
            db.execute(insert, (&self.task, start, boundary.timestamp()))?;
            let next = self.past_windows(db, *frontier)?;
            db.execute("UPDATE schedules SET frontier = ? WHERE task = ?", (next.timestamp(), &self.task))?;
            Ok(Some((select(db, "id = ?", [db.last_insert_rowid()])?.pop(), next)))
        })?;
        let renamed =
            || declined(&format!("`{}` has been renamed", self.task), "Its windows go on under its new name.");
        let (window, next) = opened.ok_or_else(renamed)?;
        *frontier = next;
        Ok(window)
    }

    /// Oldest first.
    pub fn unfinished(&self, only_waiting: bool) -> Result<Vec<Window>> {
        let condition = "id IN (SELECT id FROM runs INDEXED BY unfinished WHERE task = ? AND state <> 'succeeded'
                         AND window_start IS NOT NULL AND (state = 'waiting' OR NOT ?)) ORDER BY window_start";
        self.store.read(|db| select(db, condition, (&self.task, only_waiting)))
    }

    /// Newest first.
    pub fn before(&self, moment: Moment, limit: usize) -> Result<Vec<Window>> {
        let condition = "task = ? AND window_start < ? ORDER BY window_start DESC LIMIT ?";
        self.store
            .read(|db| select(db, condition, (&self.task, moment.timestamp(), i64::try_from(limit).unwrap_or(-1))))
    }

    /// Makes the window that holds this moment wait to run from its first step.
    pub fn start_over(&self, moment: Moment, may_be_running: bool) -> Result<Window> {
        let found = self.before(moment + chrono::TimeDelta::seconds(1), 1)?.pop().filter(|window| moment < window.end);
        let listed = "`thalweg schedule --list` shows the windows that have run.";
        let window = found
            .ok_or_else(|| declined(&format!("no window of `{}` that has run holds {moment}", self.task), listed))?;
        let is_reset = self.store.write(Survives::PowerCut, |db| {
            let reset =
                "UPDATE runs SET state = 'waiting', has_acted = 0, deployment = NULL WHERE id = ? AND NOT (state = 'running' AND ?)";
            let is_reset = db.execute(reset, (window.id, may_be_running))? == 1;
            db.execute("DELETE FROM notes WHERE run = ? AND ?", (window.id, is_reset)).map(|_| is_reset)
        })?;
        if is_reset { Ok(window) } else { Err(declined("that window is running", "Wait for it, or cancel it.")) }
    }

    fn entry(&self) -> Result<Option<Entry>> {
        let read = |row: &Row| {
            Ok(Entry {
                file: row.get(0)?,
                configuration: row.get(1)?,
                since: moment(row, 2)?,
                frontier: moment(row, 3)?,
            })
        };
        let query = "SELECT file, configuration, since, frontier FROM schedules WHERE task = ?";
        self.store.read(|db| db.query_row(query, [&self.task], read).optional())
    }

    /// The first moment from this one on that lies in no window.
    fn past_windows(&self, db: &Connection, mut frontier: Moment) -> rusqlite::Result<Moment> {
        let query =
            "SELECT window_end FROM runs WHERE task = ? AND window_start <= ? ORDER BY window_start DESC LIMIT 1";
        let mut holding = db.prepare_cached(query)?;
        while let Some(end) = holding.query_row((&self.task, frontier.timestamp()), |row| moment(row, 0)).optional()?
            && end > frontier
        {
            frontier = end;
        }
        Ok(frontier)
    }
}

impl Entry {
    /// Windows that one task or configuration has run must not count as done for another.
    fn admit(&self, task: &Task, file: &str, configuration: &str) -> Result<()> {
        let (name, project) = (task.name(), &task.project);
        let first = project.root.join(&self.file);
        if self.file != file
            && project.identity(&first) != project.identity(Path::new(&task.file))
            && project.task(&first).is_ok_and(|other| other.schedule().is_some() && same_name(other.name(), name))
        {
            let cause = format!("{} and {file} are both named `{name}`, and windows are kept by name", self.file);
            return Err(declined(&cause, &format!("Give the task in {file} another name.")));
        }
        if self.configuration != configuration {
            let call = match self.configuration.as_str() {
                "" => "without `--configuration`".to_owned(),
                known => format!("with `--configuration {known}`"),
            };
            let fix = format!(
                "Schedule it {call}. For windows of its own, another configuration needs a task of its own, which can call this one as a `workflow`."
            );
            return Err(declined(&format!("the windows of `{name}` have run {call}"), &fix));
        }
        Ok(())
    }
}

/// Whether a task of this name has a schedule, in whatever file.
fn is_scheduled(project: &Project, name: &str) -> bool {
    let files = project.files_of_kind("task");
    let mut tasks = files.iter().filter_map(|file| project.task(file).ok());
    tasks.any(|task| task.schedule().is_some() && same_name(task.name(), name))
}

/// Makes a window that has not succeeded wait to go on from where it stopped.
pub fn requeue(store: &Store, window: i64) -> Result<()> {
    let update = "UPDATE runs SET state = 'waiting' WHERE id = ? AND state = 'failed'";
    store.write(Survives::PowerCut, |db| db.execute(update, [window]).map(drop))
}

fn select(db: &Connection, condition: &str, values: impl Params) -> rusqlite::Result<Vec<Window>> {
    let read = |row: &Row| {
        let (word, states) =
            (row.get::<_, String>(3)?, [WindowState::Waiting, WindowState::Running, WindowState::Succeeded]);
        let state = states.into_iter().find(|state| state.word() == word).unwrap_or(WindowState::Failed);
        let (id, attempts, run, error) = (row.get(0)?, row.get(4)?, row.get(5)?, row.get(6)?);
        Ok(Window { id, start: moment(row, 1)?, end: moment(row, 2)?, state, attempts, run, error })
    };
    let query =
        format!("SELECT id, window_start, window_end, state, attempts, history, error FROM runs WHERE {condition}");
    db.prepare_cached(&query)?.query_map(values, read)?.collect()
}

fn moment(row: &Row, column: usize) -> rusqlite::Result<Moment> {
    let seconds = row.get(column)?;
    Moment::from_timestamp(seconds, 0).ok_or(rusqlite::Error::IntegralValueOutOfRange(column, seconds))
}
