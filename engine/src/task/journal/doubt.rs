//! Changes of which only a person can tell whether they took effect. Each is named by its run's row and its note's path.

use std::sync::atomic::Ordering::Relaxed;

use rusqlite::OptionalExtension;
use thalweg_dsl::task::Step;
use thalweg_dsl::task::script::Statement;

use super::{Journal, Note, Spot, Stage, statements_of};
use crate::task::point::declined;
use crate::task::store::{Store, Survives};
use crate::{Error, Result};

pub(super) fn in_doubt(step: &Step, spot: Spot, call: &str) -> Error {
    let span = match statements_of(step).iter().flat_map(Statement::walk).nth(spot.statement) {
        Some(
            Statement::Assign { value: text, .. } | Statement::Call(text) | Statement::While { condition: text, .. },
        ) => &text.span,
        Some(Statement::If { branches, .. }) => branches.first().map_or(&step.span, |(condition, _)| &condition.span),
        None => &step.span,
    };
    declined(
        &format!("{span}: the last attempt ended in this call of `sql`, which may have taken effect"),
        &ways_out("the database", call),
    )
}

impl Journal {
    /// For the flow at this path, whose target no longer tells whether it committed.
    pub fn commit_in_doubt(&self, path: &str, target: &str) -> Error {
        self.has_met_doubt.store(true, Relaxed);
        let run = self.kept.as_ref().map_or(0, |(_, run)| *run);
        let cause = format!(
            "the last attempt ended in its commit, which may have taken effect, and {target} was changed since"
        );
        declined(&cause, &ways_out("its rows", &format!("{run}{path}")))
    }

    /// No `catch` may go on then, since the note that its `try` is done would end the doubt unanswered.
    pub fn has_met_doubt(&self) -> bool {
        self.has_met_doubt.load(Relaxed)
    }
}

fn ways_out(evidence: &str, call: &str) -> String {
    format!(
        "Look at {evidence}. If it has, run `thalweg settle {call} done`; if not, `thalweg settle {call} again`. Then the task can go on."
    )
}

pub fn settle(store: &Store, call: &str, took_effect: bool) -> Result<()> {
    let key = call.split_at(call.find('/').unwrap_or_default());
    let query = "SELECT note FROM notes WHERE run = ? AND path = ?";
    let note: Option<String> = store.read(|db| db.query_row(query, key, |row| row.get(0)).optional())?;
    let unknown = || declined(&format!("no call `{call}` is in doubt"), "A task that cannot go on names its own.");
    let mut note: Note = note.and_then(|note| serde_json::from_str(&note).ok()).ok_or_else(unknown)?;
    note.stage = match note.stage {
        Stage::Sending(spot) => Stage::Script(Spot { sent: spot.sent.saturating_sub((!took_effect).into()), ..spot }),
        Stage::Committing { .. } if took_effect => Stage::Done,
        Stage::Committing { .. } => {
            let forget = "DELETE FROM notes WHERE run = ? AND path = ?";
            return store.write(Survives::PowerCut, |db| db.execute(forget, key).map(drop));
        }
        _ => return Err(unknown()),
    };
    let row = (serde_json::json!(note).to_string(), key.0, key.1);
    store.write(Survives::PowerCut, |db| {
        db.execute("UPDATE notes SET note = ?, slot = NULL WHERE run = ? AND path = ?", row).map(drop)
    })
}
