//! Notes on how far a run has come, from which another attempt goes on.
//!
//! A note belongs to a step's path: the positions that lead to it, such as `/2/0`. The note that a step is done takes
//! the place of all notes within it, so a long loop leaves only those of its current turn.

mod doubt;
mod note;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use thalweg_dsl::task::{Step, StepKind};

use crate::task::library::Library;
use crate::task::scope::Scope;
use crate::task::store::{Store, Survives};
pub use doubt::settle;
pub use note::{Note, Spot, Stage, digest, statements_of};

use self::doubt::in_doubt;
use self::note::shape;
use crate::{Error, Result};

/// After a path, it names the note of a loop's items. It sorts before the paths within the step.
const ITEMS: char = '#';

/// Where the calls of `sql` in a step's condition or items are noted, until the step has noted their outcome.
pub fn of_calls(path: &str) -> String {
    format!("{path}{ITEMS}{ITEMS}")
}

#[derive(Debug, Default)]
pub struct Journal {
    /// The store and the run's row. Without them, nothing is noted.
    kept: Option<(Arc<Store>, i64)>,
    /// What earlier attempts noted, and this one has not yet come past.
    earlier: Mutex<BTreeMap<String, Note>>,
    has_met_doubt: AtomicBool,
}

impl Journal {
    pub fn open(store: &Arc<Store>, run: i64) -> Result<Self> {
        let rows: Vec<(String, String)> = store.read(|db| {
            db.prepare("SELECT path, note FROM notes WHERE run = ?")?.query_map([run], |row| row.try_into())?.collect()
        })?;
        let read = |(path, note): (String, String)| {
            Ok((path, serde_json::from_str(&note).map_err(|cause| store.unusable(cause))?))
        };
        let earlier = rows.into_iter().map(read).collect::<Result<_>>()?;
        Ok(Self { kept: Some((store.clone(), run)), earlier: Mutex::new(earlier), ..Self::default() })
    }

    pub fn is_kept(&self) -> bool {
        self.kept.is_some()
    }

    /// Refuses notes that leave a doubt, and those about other steps than the task has now, unless the run can as
    /// well start over.
    pub fn compare(&self, steps: &[Step], library: &Library, fix: &str) -> Result<()> {
        let Some((store, run)) = &self.kept else { return Ok(()) };
        let mut is_stale = false;
        for (path, note) in self.earlier.lock().iter() {
            let mut positions =
                path.trim_end_matches(ITEMS).split('/').skip(1).map(|position| position.parse::<usize>().ok());
            let first = positions.next().flatten().and_then(|position| steps.get(position));
            let step = positions.fold(first, |step, position| library.inner(step?).get(position?).copied());
            match (step.filter(|step| shape(step, &note.stage) == note.shape), &note.stage) {
                (None, _) => is_stale = true,
                (Some(step), Stage::Sending(spot)) => return Err(in_doubt(step, *spot, &format!("{run}{path}"))),
                _ => {}
            }
        }
        if !is_stale {
            return Ok(());
        }
        if store.read(|db| db.query_row("SELECT has_acted FROM runs WHERE id = ?", [run], |row| row.get(0)))? {
            let cause =
                "the steps that the failed run had finished are no longer the same, so it cannot go on".to_owned();
            return Err(Error::Declined {
                cause,
                fix: format!("Change only the failed step and later ones, or {fix}."),
            });
        }
        self.forget_all()
    }

    pub fn earlier(&self, path: &str) -> Option<Note> {
        self.earlier.lock().remove(path)
    }

    pub fn earlier_items(&self, path: &str) -> Option<Stage> {
        self.earlier(&format!("{path}{ITEMS}")).map(|note| note.stage)
    }

    pub fn note(&self, path: &str, step: &Step, stage: Stage, scope: &Scope) -> Result<()> {
        let Some((store, run)) = &self.kept else { return Ok(()) };
        let calls = of_calls(path)..format!("{}{ITEMS}", of_calls(path));
        let (path, outdated) = match stage {
            Stage::Done => (path.to_owned(), format!("{path}{ITEMS}")..format!("{path}0")),
            Stage::Turn(_) => (path.to_owned(), of_calls(path)..format!("{path}0")),
            Stage::Items(..) | Stage::SecretItems(_) => (format!("{path}{ITEMS}"), calls),
            Stage::Chose(_) => (path.to_owned(), calls),
            _ => (path.to_owned(), Default::default()),
        };
        self.earlier.lock().retain(|path, _| !outdated.contains(path));
        let is_sending = matches!(stage, Stage::Sending(_));
        let has_acted = is_sending || matches!(stage, Stage::Done | Stage::Script(_)) && may_act(step);
        let survives = if is_sending { Survives::PowerCut } else { Survives::Kill };
        let note = serde_json::json!(Note::new(step, stage, Some(scope))).to_string();
        store.write(survives, |db| {
            let mut delete = db.prepare_cached("DELETE FROM notes WHERE run = ? AND path >= ? AND path < ?")?;
            delete.execute((run, outdated.start, outdated.end))?;
            db.prepare_cached("REPLACE INTO notes VALUES (?, ?, ?, NULL)")?.execute((run, path, note))?;
            db.prepare_cached("UPDATE runs SET has_acted = 1 WHERE id = ? AND ? AND NOT has_acted")?
                .execute((run, has_acted))
                .map(drop)
        })
    }

    fn forget_all(&self) -> Result<()> {
        let Some((store, run)) = &self.kept else { return Ok(()) };
        self.earlier.lock().clear();
        store.write(Survives::Kill, |db| db.execute("DELETE FROM notes WHERE run = ?", [run]).map(drop))
    }

    /// Takes back at once the note of a `try`, and all notes of the steps at these positions within it.
    pub fn forget_catch(&self, path: &str, positions: std::ops::Range<usize>) -> Result<()> {
        let Some((store, run)) = &self.kept else { return Ok(()) };
        let mut outdated = vec![path.to_owned()..format!("{path}{ITEMS}")];
        outdated.extend(positions.map(|position| format!("{path}/{position}")..format!("{path}/{position}0")));
        self.earlier.lock().retain(|known, _| !outdated.iter().any(|paths| paths.contains(known)));
        store.write(Survives::Kill, |db| {
            let mut delete = db.prepare_cached("DELETE FROM notes WHERE run = ? AND path >= ? AND path < ?")?;
            outdated.iter().try_for_each(|paths| delete.execute((run, &paths.start, &paths.end)).map(drop))
        })
    }

    /// Notes that a flow is about to commit, and gives the name and the number that the commit must carry, unless
    /// it has a number of its `own`.
    ///
    /// No other commit gets that name while the note stands, so the number stays in the target until it is looked for.
    /// Names are used again afterwards, so that a target collects only a few.
    pub fn before_commit(&self, path: &str, step: &Step, own: Option<u64>) -> Result<Option<(String, u64)>> {
        let Some((store, run)) = &self.kept else { return Ok(None) };
        store.write(Survives::PowerCut, |db| {
            let free = "SELECT identity, (SELECT min(next) FROM (SELECT 0 AS next UNION SELECT slot + 1 FROM notes WHERE slot >= 0)
                        WHERE NOT EXISTS (SELECT 1 FROM notes WHERE slot = next)) FROM project";
            let (identity, slot): (String, i64) = db.prepare_cached(free)?.query_row([], |row| row.try_into())?;
            let name = own.is_none().then(|| format!("task-{identity}-{slot}"));
            let number = own.unwrap_or_else(|| chrono::Utc::now().timestamp_micros().unsigned_abs());
            let note = Note::new(step, Stage::Committing { name: name.clone(), number }, None);
            db.execute("REPLACE INTO notes VALUES (?, ?, ?, ?)", (run, path, serde_json::json!(note).to_string(), slot))?;
            db.execute("UPDATE runs SET has_acted = 1 WHERE id = ?", [run])?;
            Ok(name.map(|name| (name, number)))
        })
    }
}

pub fn may_act(step: &Step) -> bool {
    match &step.kind {
        StepKind::Script(script) => {
            let text = script.text.value.to_lowercase();
            ["sql", "save_data", "file_"].iter().any(|function| text.contains(function))
        }
        kind => matches!(kind, StepKind::Flow(_)),
    }
}
