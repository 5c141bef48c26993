//! Writes a run into the store, and clears old ones out.

use chrono::{TimeDelta, Utc};
use rusqlite::{Transaction, TransactionBehavior, params};

use super::RunRecord;
use super::presence::Presence;
use super::store::{Fault, Json, Millis, Store};
use super::transcript::{Entry, MAX_LINES};

impl Store {
    /// Gives the run its number. It is present before anyone can see it, or it would pass for killed.
    pub fn begin(&mut self, run: &mut RunRecord) -> Result<Presence, Fault> {
        let writing = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // A file with mistakes may have no name, and then goes by the one that it had.
        if run.name.is_empty() {
            let last = "SELECT coalesce((SELECT name FROM runs WHERE file = ?1 ORDER BY id DESC LIMIT 1), ?1)";
            run.name = writing.query_row(last, [&run.file], |row| row.get(0))?;
        }
        writing.execute(
            "INSERT INTO runs (kind, name, file, status, trigger, started, window_start, window_end, configuration, version)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                run.kind,
                run.name,
                run.file,
                run.status,
                run.trigger,
                Millis(run.started),
                run.window_start.map(Millis),
                run.window_end.map(Millis),
                run.configuration,
                run.version,
            ],
        )?;
        run.id = writing.last_insert_rowid();
        let presence = Presence::claim(&self.folder, run.id)?;
        writing.commit()?;
        Ok(presence)
    }

    pub fn enter(&mut self, entry: &Entry) -> Result<(), Fault> {
        let writing = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        write_run(&writing, &entry.run)?;
        write_steps(&writing, entry)?;
        write_lines_and_rejects(&writing, entry)?;
        Ok(writing.commit()?)
    }

    /// Deletes the runs that are too old, or too far behind `latest`.
    pub fn prune(&self, latest: i64, days: u32, runs: u32) -> Result<(), Fault> {
        let oldest = Utc::now().checked_sub_signed(TimeDelta::days(days.into())).unwrap_or_default();
        let deleted = self.db.execute(
            "DELETE FROM runs WHERE status <> 'running'
             AND id IN (SELECT id FROM runs WHERE id <= ? UNION ALL SELECT id FROM runs WHERE started < ?)",
            params![latest - i64::from(runs), Millis(oldest)],
        )?;
        if deleted > 0 {
            self.db.execute("DELETE FROM automaps WHERE last_run < (SELECT min(id) FROM runs)", [])?;
        }
        Ok(())
    }
}

fn write_run(writing: &Transaction, run: &RunRecord) -> rusqlite::Result<usize> {
    let mut update = writing.prepare_cached(
        "UPDATE runs SET status = ?, seconds = ?, rows_read = ?, rows_loaded = ?, rows_rejected = ?, variables = ?,
         given = ?, error = ?, steps_omitted = ? WHERE id = ?",
    )?;
    update.execute(params![
        run.status,
        run.seconds,
        run.rows_read as i64,
        run.rows_loaded as i64,
        run.rows_rejected as i64,
        Json(&run.variables),
        Json(&run.given),
        run.error,
        run.steps_omitted as i64,
        run.id,
    ])
}

fn write_steps(writing: &Transaction, entry: &Entry) -> rusqlite::Result<()> {
    let run = entry.run.id;
    for (step, flow) in &entry.steps {
        let (mut flow, mut hash) = (flow.clone(), None);
        if let Some(flow) = &mut flow {
            let columns = serde_json::json!(std::mem::take(&mut flow.automap)).to_string();
            let hash = hash.insert(blake3::hash(columns.as_bytes()).as_bytes()[..16].to_vec());
            let keep =
                "INSERT INTO automaps VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET last_run = ?2 WHERE last_run < ?2";
            writing.prepare_cached(keep)?.execute(params![*hash, run, columns])?;
        }
        let mut keep = writing.prepare_cached(
            "INSERT INTO steps VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT DO UPDATE SET record = ?3, automap = ?4, flow_run = ?5, flow = ?6",
        )?;
        let flow_run = flow.as_ref().map(|flow| &flow.run).filter(|id| !id.is_empty());
        keep.execute(params![run, step.number as i64, Json(step), hash, flow_run, flow.as_ref().map(Json)])?;
    }
    for number in &entry.dropped {
        writing.prepare_cached("DELETE FROM steps WHERE run = ? AND number = ?")?.execute([run, *number as i64])?;
    }
    Ok(())
}

fn write_lines_and_rejects(writing: &Transaction, entry: &Entry) -> rusqlite::Result<()> {
    let run = entry.run.id;
    for line in &entry.lines {
        writing.prepare_cached("INSERT INTO lines VALUES (?, ?, ?)")?.execute(params![
            run,
            line.number as i64,
            Json(line)
        ])?;
    }
    if let Some(surplus) = entry.lines.back().and_then(|last| last.number.checked_sub(MAX_LINES)) {
        writing.prepare_cached("DELETE FROM lines WHERE run = ? AND number <= ?")?.execute([run, surplus as i64])?;
    }
    for step in &entry.restarted {
        writing.prepare_cached("DELETE FROM rejects WHERE run = ? AND step = ?")?.execute([run, *step as i64])?;
    }
    for row in &entry.rejected {
        let mut insert = writing.prepare_cached("INSERT INTO rejects VALUES (?, ?, ?)")?;
        insert.execute(params![run, row.task_step as i64, Json(&row.refused)])?;
    }
    Ok(())
}
