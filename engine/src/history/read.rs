//! Answers questions about past and present runs. Each one follows an index, however long the history is.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, TimeDelta, Utc};
use rusqlite::{Params, Row, ToSql, params};

use super::record::seconds_between;
use super::store::{Fault, Json, Millis, Store};
use super::{
    Activity, FlowRecord, HistoryError, Line, RejectedRow, RunFilter, RunRecord, RunStatus, StepRecord, Total,
    WholeRun, presence,
};
use crate::{Project, Result};

const RUNS: &str = "SELECT id, kind, name, file, status, trigger, started, seconds, window_start, window_end,
    configuration, version, rows_read, rows_loaded, rows_rejected, variables, given, error, steps_omitted FROM runs";
const REJECTS: &str = "FROM rejects WHERE run = ?1 AND (?2 IS NULL OR step = ?2)";

/// A project's history. Which runs were killed is settled when it is opened, so open it for each look.
pub struct History {
    store: Store,
    gone: Vec<i64>,
}

impl History {
    pub fn open(project: &Project) -> Result<Self> {
        let folder = Store::folder_of(project);
        let store = Store::to_read(&folder).map_err(|fault| fault.at(&folder))?;
        let gone = store.gone().map_err(|fault| fault.at(&folder))?;
        // One who may only read still sees them as killed, by `gone`.
        let _ = store.mark_killed(&gone);
        Ok(Self { store, gone })
    }

    /// The latest first.
    pub fn runs(&self, filter: &RunFilter, limit: u32) -> Result<Vec<RunRecord>> {
        self.filtered(RUNS, filter, &format!("ORDER BY id DESC LIMIT {limit}"), |row| self.run_in(row))
    }

    pub fn count(&self, filter: &RunFilter) -> Result<u64> {
        Ok(self.filtered("SELECT count(*) FROM runs", filter, "", |row| count(row, 0))?.into_iter().sum())
    }

    pub fn run(&self, id: i64) -> Result<RunRecord> {
        let found = self.all(&format!("{RUNS} WHERE id = ?"), [id], |row| self.run_in(row))?;
        Ok(found.into_iter().next().ok_or(HistoryError::NoRun(id))?)
    }

    pub fn whole_run(&self, id: i64) -> Result<WholeRun> {
        let run = self.run(id)?;
        let (steps, mut flows) = (self.steps(&run)?, BTreeMap::new());
        for step in steps.iter().filter(|step| step.has_flow) {
            flows.extend(self.flow(id, step.number)?.map(|flow| (step.number, flow)));
        }
        Ok(WholeRun {
            run,
            steps,
            flows,
            lines: self.lines(id, u32::MAX)?,
            rejected: self.rejected(id, None, 0, u32::MAX)?,
        })
    }

    /// Each step before those that it holds, and these in the order in which they started.
    pub fn steps(&self, run: &RunRecord) -> Result<Vec<StepRecord>> {
        let sql = "SELECT record FROM steps WHERE run = ? ORDER BY number DESC";
        let mut held: HashMap<Option<u64>, Vec<StepRecord>> = HashMap::new();
        for Json::<StepRecord>(mut step) in self.all(sql, [run.id], |row| row.get(0))? {
            if step.status == RunStatus::Running {
                step.status = run.status;
                step.seconds = (run.seconds - seconds_between(run.started, step.started)).max(0.0);
            }
            held.entry(step.parent).or_default().push(step);
        }
        let (mut ordered, mut next) = (Vec::new(), Vec::new());
        // The steps at the top, then any whose parent was omitted.
        let mut parents: Vec<_> = held.keys().copied().collect();
        parents.sort_unstable();
        for parent in parents {
            next.extend(held.remove(&parent).into_iter().flatten());
            while let Some(step) = next.pop() {
                let inner = held.remove(&Some(step.number)).into_iter().flatten();
                next.extend(inner.map(|inner| StepRecord { depth: step.depth + 1, ..inner }));
                ordered.push(step);
            }
        }
        Ok(ordered)
    }

    pub fn flow(&self, run: i64, step: u64) -> Result<Option<FlowRecord>> {
        let sql = "SELECT flow, columns FROM steps JOIN automaps ON hash = automap WHERE run = ? AND number = ?";
        let flows = self.all(sql, [run, step as i64], |row| {
            let (Json(flow), Json(automap)) = (row.get(0)?, row.get(1)?);
            Ok(FlowRecord { automap, ..flow })
        })?;
        Ok(flows.into_iter().next())
    }

    /// The last `limit` lines, the earliest first.
    pub fn lines(&self, run: i64, limit: u32) -> Result<Vec<Line>> {
        let sql = "SELECT record FROM lines WHERE run = ? ORDER BY number DESC LIMIT ?";
        Ok(self.all(sql, params![run, limit], |row| row.get(0))?.into_iter().rev().map(|Json(line)| line).collect())
    }

    /// Some of the rejected rows that were kept, of one step's flow or of all.
    pub fn rejected(&self, run: i64, step: Option<u64>, skip: u64, limit: u32) -> Result<Vec<RejectedRow>> {
        let sql = format!("SELECT step, record {REJECTS} ORDER BY step, rowid LIMIT {limit} OFFSET {skip}");
        self.all(&sql, params![run, step.map(|step| step as i64)], |row| {
            Ok(RejectedRow { task_step: count(row, 0)?, refused: row.get::<_, Json<_>>(1)?.0 })
        })
    }

    pub fn count_rejected(&self, run: i64, step: Option<u64>) -> Result<u64> {
        let (sql, step) = (format!("SELECT count(*) {REJECTS}"), step.map(|step| step as i64));
        Ok(self.all(&sql, params![run, step], |row| count(row, 0))?.into_iter().sum())
    }

    /// The run and step of the flow whose [`Report`](crate::Report) had this `run`.
    pub fn find_flow(&self, flow_run: &str) -> Result<Option<(i64, u64)>> {
        let sql = "SELECT run, number FROM steps WHERE flow_run = ?";
        Ok(self.all(sql, [flow_run], |row| Ok((row.get(0)?, count(row, 1)?)))?.into_iter().next())
    }

    /// The tasks and flows that have runs, in order.
    pub fn names(&self) -> Result<Vec<String>> {
        let sql = "WITH RECURSIVE names (name) AS (
                SELECT min(name) FROM runs
                UNION ALL SELECT (SELECT min(name) FROM runs WHERE runs.name > names.name) FROM names WHERE name NOTNULL
            ) SELECT name FROM names WHERE name NOTNULL";
        self.all(sql, [], |row| row.get(0))
    }

    pub fn totals(&self) -> Result<Vec<Total>> {
        self.all("SELECT * FROM totals", [], |row| {
            Ok(Total {
                name: row.get(0)?,
                status: row.get(1)?,
                runs: count(row, 2)?,
                seconds: row.get(3)?,
                rows_read: count(row, 4)?,
                rows_loaded: count(row, 5)?,
                rows_rejected: count(row, 6)?,
                last_end: row.get::<_, Millis>(7)?.0,
            })
        })
    }

    pub fn activity(&self, start: DateTime<Utc>, period: TimeDelta) -> Result<Activity> {
        let sql = "SELECT count(*), total(status IN ('failed', 'killed')), total(rows_loaded), total(rows_rejected)
            FROM runs WHERE started >= ? AND started < ?";
        let periods = self.all(sql, [Millis(start), Millis(start + period)], |row| {
            let sum = |column| row.get::<_, f64>(column).map(|sum| sum as u64);
            Ok(Activity { start, runs: count(row, 0)?, failed: sum(1)?, rows_loaded: sum(2)?, rows_rejected: sum(3)? })
        })?;
        Ok(periods.into_iter().next().unwrap_or_default())
    }

    /// Asks a run to stop, whichever process it is in. Tells whether it was still going on.
    pub fn cancel(&self, id: i64) -> Result<bool> {
        let is_running = self.run(id)?.status == RunStatus::Running;
        Ok(is_running && presence::ask_to_stop(&self.store.folder, id).map_err(|cause| self.failed(cause))?)
    }

    pub fn is_cancelling(&self, id: i64) -> bool {
        presence::is_asked_to_stop(&self.store.folder, id)
    }

    fn filtered<T>(
        &self,
        select: &str,
        filter: &RunFilter,
        rest: &str,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let window = filter.window_start.map(Millis);
        // The `+` keeps SQLite from taking the index on the status where the one on windows leaves far fewer runs.
        let status = if window.is_some() { " AND +status = ?" } else { " AND status = ?" };
        let tests: [(&str, Option<&dyn ToSql>); 4] = [
            (" AND name = ?", filter.name.as_ref().map(|name| name as _)),
            (status, filter.status.as_ref().map(|status| status as _)),
            (" AND window_start = ?", window.as_ref().map(|start| start as _)),
            (" AND id < ?", filter.before.as_ref().map(|id| id as _)),
        ];
        let (tests, values): (String, Vec<_>) =
            tests.into_iter().filter_map(|(test, value)| Some((test, value?))).unzip();
        self.all(&format!("{select} WHERE true{tests} {rest}"), &*values, read)
    }

    fn all<T>(&self, sql: &str, values: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        let rows = self.store.db.prepare_cached(sql).and_then(|mut query| query.query_map(values, read)?.collect());
        Ok(rows.map_err(|cause| self.failed(cause))?)
    }

    fn failed(&self, cause: impl Into<Fault>) -> HistoryError {
        cause.into().at(&self.store.folder)
    }

    fn run_in(&self, row: &Row) -> rusqlite::Result<RunRecord> {
        let time = |column| row.get::<_, Option<Millis>>(column).map(|time| time.map(|Millis(time)| time));
        let (id, Millis(started)) = (row.get(0)?, row.get(6)?);
        let (status, seconds) = match row.get(4)? {
            RunStatus::Running if self.gone.contains(&id) => (RunStatus::Killed, row.get(7)?),
            RunStatus::Running => (RunStatus::Running, seconds_between(started, Utc::now())),
            status => (status, row.get(7)?),
        };
        Ok(RunRecord {
            id,
            kind: row.get(1)?,
            name: row.get(2)?,
            file: row.get(3)?,
            status,
            trigger: row.get(5)?,
            started,
            seconds,
            window_start: time(8)?,
            window_end: time(9)?,
            configuration: row.get(10)?,
            version: row.get(11)?,
            rows_read: count(row, 12)?,
            rows_loaded: count(row, 13)?,
            rows_rejected: count(row, 14)?,
            variables: row.get::<_, Json<_>>(15)?.0,
            given: row.get::<_, Json<_>>(16)?.0,
            error: row.get(17)?,
            steps_omitted: count(row, 18)?,
        })
    }
}

fn count(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(column).map(|count| count as u64)
}
