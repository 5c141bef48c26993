//! What is known while a flow is checked by planning it. There is no second type system that could disagree with the run.

mod datastores;
mod foresee;
mod learned;
mod objects;
mod opened;
mod replay;
pub mod scope;
mod variables;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use thalweg_connectors::datastore::Object;
use thalweg_dsl::{Code, Diagnostic, Name, same_name};

pub use learned::Learned;
pub use objects::Wanted;
pub use opened::{Opened, Unopened, deferred};
pub use replay::{lasting_store, may_start_over};

use self::scope::Scope;
use crate::datastore::{Catalog, Connection};
use crate::expression::Expression;
pub use crate::mistakes::{Checked, Mistakes, all, both};
use crate::operators::count::Count;
use crate::plan::Relation;
use crate::run::{StepId, StepInfo};
use crate::slot::trace::{Note, Trace};
use crate::typing::Value;
use crate::{Error, Flow, Options};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Stays offline, and does without the values and files that only a run needs.
    Check,
    Run,
}

/// A source or step that later ones can read.
pub struct Known {
    pub name: Name,
    pub step: StepId,
    /// `None` after a mistake.
    pub rows: Option<Relation>,
    pub read: bool,
}

/// What is known while a flow is compiled, from its first source to its target.
pub struct Compiler<'a> {
    pub flow: &'a Flow,
    pub options: &'a Options,
    pub learned: &'a Learned,
    pub purpose: Purpose,
    /// The one moment that every use of the clock in a run sees.
    pub now: DateTime<Utc>,
    /// The source or step being compiled.
    pub step: StepId,
    pub steps: Vec<StepInfo>,
    pub sources: Vec<Opened>,
    /// A source that could not be opened through no mistake in the flow.
    pub failure: Option<Error>,
    pub scope: Scope,
    pub connections: Vec<Connection>,
    pub imports: Vec<(Catalog, Object)>,
    /// The files that the run writes, which it never reads.
    pub outputs: Vec<String>,
    /// Hears what this flow's own names are bound to.
    pub trace: Option<Arc<Trace>>,
    /// The flows that this one is nested in, and what comes before its steps' names there.
    pub outer: Vec<&'a Flow>,
    pub prefix: String,
    pub known: Vec<Known>,
    pub variables: Vec<(String, Value)>,
    /// What the flow that this one is nested in gives its variables.
    pub handed: Vec<(Name, Expression)>,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Compiler<'a> {
    pub fn new(flow: &'a Flow, options: &'a Options, learned: &'a Learned, purpose: Purpose) -> Self {
        Self {
            flow,
            options,
            learned,
            purpose,
            now: Utc::now(),
            step: StepId::default(),
            steps: Vec::new(),
            sources: Vec::new(),
            failure: None,
            scope: Scope::default(),
            connections: Vec::new(),
            imports: Vec::new(),
            outputs: Vec::new(),
            trace: None,
            outer: Vec::new(),
            prefix: String::new(),
            known: Vec::new(),
            variables: Vec::new(),
            handed: Vec::new(),
            diagnostics: flow.diagnostics.clone(),
        }
    }

    pub fn note(&self, note: impl FnOnce() -> Note) {
        if let Some(trace) = &self.trace {
            trace.note(note());
        }
    }

    /// Where one of this flow's own sources and steps is named.
    pub fn place_of(&self, step: StepId) -> Option<&thalweg_dsl::Span> {
        self.known.iter().find(|known| known.step == step).map(|known| &known.name.span)
    }

    /// Does `work` as a check would: from the catalog, and without a connection where that will do.
    pub fn offline<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let purpose = std::mem::replace(&mut self.purpose, Purpose::Check);
        let done = work(self);
        self.purpose = purpose;
        done
    }

    /// Whether the target is only there to give the rows their form, as in a test or a nested flow.
    pub fn loads_nothing(&self) -> bool {
        !self.flow.fixtures.is_empty() || !self.outer.is_empty()
    }

    /// Whether the flow has a source with `changes`.
    pub fn reads_changes(&self) -> bool {
        let mut own = self.flow.syntax.iter().flat_map(|syntax| &syntax.sources).flat_map(|(_, source)| source);
        own.any(|source| source.changes().is_some()) || self.sources.iter().any(|opened| opened.change_key.is_some())
    }

    /// Keeps the mistakes for the end, so that checking can go on.
    pub fn report<T>(&mut self, result: Checked<T>) -> Option<T> {
        result.map_err(|mistakes| self.diagnostics.extend(mistakes.0)).ok()
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.diagnostics.push(warning);
    }

    /// A source or earlier step, as an input of the current step.
    pub fn read(&mut self, name: &Name) -> Checked<Relation> {
        let rows = self.find(name)?;
        Ok(Relation { plan: rows.plan.count(Count::Entering(self.step)), ..rows })
    }

    /// As [`Self::read`], but the rows are not yet counted as entering the step.
    pub fn find(&mut self, name: &Name) -> Checked<Relation> {
        let Some(known) = self.known.iter_mut().find(|known| same_name(&known.name, name)) else {
            let message = format!("no source or earlier step is named `{}`", name.value);
            let names = self.known.iter().map(|known| known.name.as_str());
            let unknown = Diagnostic::error(Code::UnknownInput, &name.span, message).suggest(name, names);
            // It was probably meant to read one of them.
            self.known.iter_mut().for_each(|known| known.read = true);
            return Err(unknown.into());
        };
        known.read = true;
        let inputs = &mut self.steps[self.step.0].inputs;
        inputs.extend((!inputs.contains(&known.step)).then_some(known.step));
        Ok(known.rows.clone().ok_or_else(Mistakes::reported)?.named(&known.name))
    }
}
