//! How far a script has come, so that another attempt repeats nothing that it has changed.
//!
//! Each statement after a change is noted before it starts. A database cannot be asked whether a statement took effect,
//! so one that must not run twice is also noted while it is under way, and an attempt that finds that note stops.

use std::sync::Arc;

use parking_lot::Mutex;
use thalweg_connectors::crash_point;
use thalweg_dsl::task::Step;
use thalweg_dsl::task::script::Statement;

use super::effect::Effect;
use crate::Result;
use crate::task::journal::{Journal, Spot, Stage, statements_of};
use crate::task::scope::Scope;

pub struct Progress {
    journal: Arc<Journal>,
    path: String,
    step: Step,
    /// As it was before the script.
    outer: Scope,
    state: Mutex<State>,
}

struct State {
    /// The statement that is under way, and the variables before it.
    current: (Spot, Scope),
    /// Where another attempt would go on.
    noted: (Spot, Scope),
    /// How many of the current statement's calls are known to have taken effect in an earlier attempt.
    passed: usize,
    has_changed: bool,
}

impl Progress {
    /// `earlier` is where the last attempt left it.
    pub fn new(journal: Arc<Journal>, path: &str, step: &Step, scope: &Scope, earlier: Spot) -> Self {
        let noted = (earlier, scope.fork());
        let state = State { current: noted.clone(), noted, passed: earlier.sent, has_changed: false };
        Self { journal, path: path.to_owned(), step: step.clone(), outer: scope.clone(), state: Mutex::new(state) }
    }

    /// The statements that [`Self::begin`] knows.
    pub fn statements(&self) -> &[Statement] {
        statements_of(&self.step)
    }

    pub fn first(&self) -> Option<&Statement> {
        self.statements().iter().flat_map(Statement::walk).nth(self.state.lock().noted.0.statement)
    }

    /// Before a statement, and before each further test of a loop's condition.
    pub fn begin(&self, statement: &Statement, scope: &Scope) -> Result<()> {
        let mut all = self.statements().iter().flat_map(Statement::walk);
        let number = all.position(|own| std::ptr::eq(own, statement)).unwrap_or_default();
        let state = &mut *self.state.lock();
        state.current = (Spot { statement: number, sent: 0 }, scope.clone());
        if std::mem::take(&mut state.has_changed) {
            state.noted = state.current.clone();
            self.note(Stage::Script, &state.noted)?;
        }
        state.passed = if state.noted.0.statement == number { state.noted.0.sent } else { 0 };
        Ok(())
    }

    /// For a change that does no harm if it is made again at once.
    pub fn changed(&self) {
        self.state.lock().has_changed = true;
    }

    /// `None` if an earlier attempt has done it.
    pub fn send<T>(&self, effect: Effect, send: impl FnOnce() -> thalweg_connectors::Result<T>) -> Result<Option<T>> {
        if effect != Effect::Changes {
            let answer = send()?;
            self.state.lock().has_changed |= effect == Effect::Settles;
            return Ok(Some(answer));
        }
        let state = &mut *self.state.lock();
        state.current.0.sent += 1;
        state.has_changed = true;
        if state.current.0.sent <= state.passed {
            return Ok(None);
        }
        self.note(Stage::Sending, &state.current)?;
        let answer = send();
        crash_point("task-sql-sent");
        // Only a lost connection leaves it open whether the statement took effect.
        let is_refused = answer.as_ref().is_err_and(|it| !matches!(it, thalweg_connectors::Error::Unreachable { .. }));
        if is_refused && state.current.0.sent == state.passed + 1 {
            self.note(Stage::Script, &state.noted)?;
        }
        Ok(Some(answer?))
    }

    fn note(&self, stage: fn(Spot) -> Stage, (spot, assigned): &(Spot, Scope)) -> Result<()> {
        let mut scope = self.outer.clone();
        scope.join(assigned, &[]);
        self.journal.note(&self.path, &self.step, stage(*spot), &scope)
    }
}
