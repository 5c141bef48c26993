//! Notes on how far a run has come, from which another attempt goes on.
//!
//! A note belongs to a step's path: the positions that lead to it, such as `/2/0`. The note that a step is done takes
//! the place of all notes within it, so a long loop leaves only those of its current turn.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};
use thalweg_dsl::Text;
use thalweg_dsl::task::script::Statement;
use thalweg_dsl::task::{Items, Step, StepKind};

use super::library::Library;
use super::point::declined;
use super::scope::{Caught, Scope};
use super::store::{Store, Survives};
use crate::expression::Expression;
use crate::typing::{Value, typed_constant};
use crate::{Error, Options, Result};

/// After a path, it names the note of a loop's items. It sorts before the paths within the step.
const ITEMS: char = '#';

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Done,
    /// Whether the condition of an `if` held.
    Chose(bool),
    /// The turn that a loop is in, from 0.
    Turn(usize),
    /// What `for_each` goes through, and its type.
    Items(Vec<Option<String>>, String),
    /// In place of items that hold a secret: a short digest, which tells whether they come out the same again.
    SecretItems(String),
    Caught(Caught),
    /// Where a script goes on.
    Script(Spot),
    /// The last of the calls that a script had sent by there may or may not have taken effect.
    Sending(Spot),
    /// A flow's commit has begun, and carries this number under this name. Without one, the number is the target's own.
    Committing {
        name: Option<String>,
        number: u64,
    },
}

/// A place in a script.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spot {
    /// Counting all statements, each before those within it.
    pub statement: usize,
    /// How many calls of `sql` that must not be repeated it has made.
    pub sent: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    pub stage: Stage,
    /// Tells whether the step at this path is still the same.
    shape: String,
    /// The variables that were assigned by then.
    values: Vec<(String, Option<String>)>,
    /// Those of them that held a secret.
    withheld: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Journal {
    /// The store and the run's row. Without them, nothing is noted.
    kept: Option<(Arc<Store>, i64)>,
    /// What earlier attempts noted, and this one has not yet come past.
    earlier: Mutex<BTreeMap<String, Note>>,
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
        Ok(Self { kept: Some((store.clone(), run)), earlier: Mutex::new(earlier) })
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
        let (path, outdated) = match stage {
            Stage::Done => (path.to_owned(), format!("{path}{ITEMS}")..format!("{path}0")),
            Stage::Turn(_) => (path.to_owned(), format!("{path}/")..format!("{path}0")),
            Stage::Items(..) | Stage::SecretItems(_) => (format!("{path}{ITEMS}"), Default::default()),
            _ => (path.to_owned(), Default::default()),
        };
        self.earlier.lock().retain(|path, _| !outdated.contains(path));
        let has_acted = matches!(stage, Stage::Done | Stage::Script(_) | Stage::Sending(_)) && may_act(step);
        let survives = if matches!(stage, Stage::Sending(_)) { Survives::PowerCut } else { Survives::Kill };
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

impl Note {
    fn new(step: &Step, stage: Stage, scope: Option<&Scope>) -> Self {
        let (mut values, mut withheld) = (Vec::new(), Vec::new());
        let is_secret = |name: &str, text: &str| scope.is_some_and(|scope| scope.mask.is_secret(name, text));
        for (name, value) in scope.into_iter().flat_map(Scope::assigned) {
            match value {
                Value::Set(value)
                    if !value.ty.is_text() || !value.spelling().is_some_and(|text| is_secret(name, &text)) =>
                {
                    values.push((name.clone(), value.spelling()));
                }
                _ => withheld.push(name.clone()),
            }
        }
        Self { shape: shape(step, &stage), stage, values, withheld }
    }

    /// Gives the variables the values that they had. One that held a secret has only what the call gives it anew.
    pub fn restore(&self, scope: &mut Scope, options: &Options) -> Result<()> {
        let given = |name: &str| options.variables.iter().rfind(|(given, _)| thalweg_dsl::same_name(given, name));
        let kept = self.values.iter().map(|(name, value)| (name, Some(value.as_ref())));
        let withheld = self.withheld.iter().map(|name| (name, given(name).map(|(_, value)| Some(value))));
        for (name, value) in kept.chain(withheld) {
            let Some(ty) = scope.get(name).and_then(Value::ty) else { continue };
            let value = match value {
                Some(Some(text)) => Value::Set(typed_constant(text, ty, &Text::detached(name, text).span)?),
                Some(None) => Value::Set(Expression::null(ty)),
                // It had a value, so it must neither pass for NULL nor give way to a flow's default.
                None => Value::Unknown(ty.clone()),
            };
            scope.assign(name, value);
        }
        Ok(())
    }
}

/// Too short to tell the items by.
pub fn digest(items: &[Option<String>]) -> String {
    blake3::hash(serde_json::json!(items).to_string().as_bytes()).to_hex()[..6].to_owned()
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

fn in_doubt(step: &Step, spot: Spot, call: &str) -> Error {
    let span = match statements_of(step).iter().flat_map(Statement::walk).nth(spot.statement) {
        Some(
            Statement::Assign { value: text, .. } | Statement::Call(text) | Statement::While { condition: text, .. },
        ) => &text.span,
        Some(Statement::If { branches, .. }) => branches.first().map_or(&step.span, |(condition, _)| &condition.span),
        None => &step.span,
    };
    declined(
        &format!("{span}: the last attempt ended in this call of `sql`, which may have taken effect"),
        &format!(
            "Look at the database. If it has, run `thalweg settle {call} done`; if not, `thalweg settle {call} again`. Then the task can go on."
        ),
    )
}

pub fn statements_of(step: &Step) -> &[Statement] {
    if let StepKind::Script(script) = &step.kind { &script.statements } else { &[] }
}

/// Ends the doubt about a call of `sql`, which is named by its run's row and its step's path.
pub fn settle(store: &Store, call: &str, took_effect: bool) -> Result<()> {
    let key = call.split_at(call.find('/').unwrap_or_default());
    let query = "SELECT note FROM notes WHERE run = ? AND path = ?";
    let note: Option<String> = store.read(|db| db.query_row(query, key, |row| row.get(0)).optional())?;
    let Some(note @ Note { stage: Stage::Sending(spot), .. }) = note.and_then(|note| serde_json::from_str(&note).ok())
    else {
        return Err(declined(&format!("no call `{call}` is in doubt"), "A task that cannot go on names its own."));
    };
    let stage = Stage::Script(Spot { sent: spot.sent.saturating_sub((!took_effect).into()), ..spot });
    let row = (serde_json::json!(Note { stage, ..note }).to_string(), key.0, key.1);
    store.write(Survives::PowerCut, |db| {
        db.execute("UPDATE notes SET note = ? WHERE run = ? AND path = ?", row).map(drop)
    })
}

/// A step that is done must be the same throughout, or have the same name. An open one may have changed within.
fn shape(step: &Step, stage: &Stage) -> String {
    if let Stage::Script(spot) | Stage::Sending(spot) = stage {
        // What lies before the spot, and the size of each block that begins there.
        let part = |statement: &Statement| match statement {
            Statement::Assign { variable, value } => format!("{}={}", variable.value, value.value),
            Statement::Call(call) => call.value.clone(),
            Statement::If { branches, otherwise } => {
                let parts = branches.iter().map(|(condition, body)| format!("{}:{}", condition.value, body.len()));
                parts.chain([otherwise.len().to_string()]).collect()
            }
            Statement::While { condition, body } => format!("{}*{}", condition.value, body.len()),
        };
        let before = statements_of(step).iter().flat_map(Statement::walk).take(spot.statement);
        let words = before.map(|statement| String::from_iter(part(statement).split_whitespace()));
        return blake3::hash(words.collect::<Vec<_>>().join(";").as_bytes()).to_hex()[..16].to_owned();
    }
    if !matches!(stage, Stage::Done | Stage::Committing { .. }) {
        return step.kind.keyword().to_owned();
    }
    let mut hash = blake3::Hasher::new();
    for step in step.walk().take(if step.name.is_some() { 1 } else { usize::MAX }) {
        let text: String = match (&step.name, &step.kind) {
            (Some(name), _) | (_, StepKind::Sync(name)) => name.value.clone(),
            (_, StepKind::Flow(call) | StepKind::Workflow(call)) => {
                let set: String =
                    call.set.iter().map(|(name, text)| format!(";{}={}", name.value, text.value)).collect();
                format!("{}{set}", call.file.value)
            }
            (_, StepKind::Script(script)) => script.text.value.clone(),
            (_, StepKind::If { condition, .. } | StepKind::While { condition, .. }) => condition.value.clone(),
            (_, StepKind::ForEach { items: Items::Expression(list), .. }) => list.value.clone(),
            (_, StepKind::ForEach { items: Items::Values(values), .. }) => {
                values.iter().map(|text| format!("{};", text.value)).collect()
            }
            _ => String::new(),
        };
        hash.update(step.kind.keyword().as_bytes()).update(String::from_iter(text.split_whitespace()).as_bytes());
    }
    hash.finalize().to_hex()[..16].to_owned()
}
