//! Checks a flow by planning it. There is no second type system that could disagree with the run.

mod caller;
mod learned;
mod nested;
mod part;
mod variables;
mod whole;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use thalweg_connectors::datastore::Object;
use thalweg_dsl::flow::{self as syntax};
use thalweg_dsl::{Code, Diagnostic, Name, same_name};

pub use caller::{Caller, Made, MadePlace, deferred};
pub use learned::Learned;
pub use part::{Part, Spelled, Surroundings, compile_part};
pub use variables::Value;
pub use whole::{Compiled, compile};

use crate::bind::Scope;
use crate::datastore::{Catalog, Connection};
use crate::expression::Expression;
pub use crate::mistakes::{Checked, Mistakes, all, both};
use crate::operators::count::Count;
use crate::plan::trace::{Note, Trace};
use crate::plan::{Relation, Slot};
use crate::run::{RejectSettings, StepId, StepInfo};
use crate::steps::source::Opened;
use crate::steps::target::Loading;
use crate::task::Host;
use crate::{Error, Flow, Options, steps};

/// A plan is run and dropped by recursion. A step is about four operators.
const MAX_DEPTH: usize = 3_000;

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
    read: bool,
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
    outer: Vec<&'a Flow>,
    prefix: String,
    known: Vec<Known>,
    pub variables: Vec<(String, Value)>,
    /// What the flow that this one is nested in gives its variables.
    handed: Vec<(Name, Expression)>,
    /// What the functions of a script act on, while one is compiled.
    pub script: Option<Arc<Host>>,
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
            script: None,
            diagnostics: flow.diagnostics.clone(),
        }
    }

    pub fn compile(&mut self, syntax: &syntax::Flow) -> Option<(Loading, Option<RejectSettings>)> {
        self.declare(&syntax.variables);
        self.report(self.check_configuration());
        self.outputs.extend(steps::target::outputs(self, syntax));
        for (name, source) in &syntax.sources {
            self.add(name, StepInfo::SOURCE, |compiler| {
                let flow = compiler.flow;
                let fixture = flow
                    .fixtures
                    .iter()
                    .find(|fixture| same_name(&fixture.source, &compiler.steps[compiler.step.0].name));
                let rows = match fixture.zip(source.as_ref()) {
                    Some((fixture, source)) => fixture.open(compiler, name, source),
                    None => steps::source::open(compiler, name, source.as_ref()),
                };
                let rows = crate::changes::capture(compiler, rows?, source.as_ref());
                steps::rename::apply(compiler, rows, source.as_ref())
            });
        }
        for step in &syntax.steps {
            let kind = step.kind.as_ref();
            self.add(&step.name, kind.map_or("", |kind| kind.keyword()), |compiler| steps::plan(compiler, step));
        }
        let rejects =
            syntax.rejects.as_ref().and_then(|rejects| self.report(steps::target::rejects(self, syntax, rejects)));
        let target = syntax.target.as_ref()?;
        self.begin(&target.name, "target");
        let load = steps::target::plan(self, target);
        let load = self.report(load);
        // A step with a mistake may not have come as far as reading its inputs.
        if self.known.iter().all(|known| known.rows.is_some() || self.steps[known.step.0].is_source()) {
            self.report_unread();
        }
        let mut load = load?;
        if self.outer.is_empty() {
            self.report(crate::changes::replicate(self, syntax, target, &mut load));
        }
        steps::table::check_drift(self, &load);
        self.known.push(Known {
            name: target.name.clone(),
            step: self.step,
            rows: Some(load.rows.clone()),
            read: true,
        });
        Some((load, rejects))
    }

    pub fn note(&self, note: impl FnOnce() -> Note) {
        if let Some(trace) = &self.trace {
            trace.note(note());
        }
    }

    fn begin(&mut self, name: &Name, kind: &'static str) {
        self.note(|| Note::Step(name.clone()));
        self.step = StepId(self.steps.len());
        self.steps.push(StepInfo { name: format!("{}{}", self.prefix, name.value), kind, inputs: Vec::new() });
    }

    fn add(&mut self, name: &Name, kind: &'static str, plan: impl FnOnce(&mut Self) -> Checked<Relation>) {
        self.begin(name, kind);
        let (step, rows) = (self.step, plan(self));
        let rows = rows.and_then(|rows| match rows.plan.depth {
            ..=MAX_DEPTH => Ok(rows),
            _ => {
                let message = format!("rows would pass more than {MAX_DEPTH} operations up to here");
                Err(Diagnostic::error(Code::PastLimit, &name.span, message).help("split the flow in two").into())
            }
        });
        let rows = self.report(rows).map(|rows| Relation { plan: rows.plan.count(Count::Leaving(step)), ..rows });
        self.note(|| Note::Gives(rows.iter().flat_map(Relation::slots).map(Slot::seen).collect()));
        self.known.push(Known { name: name.clone(), step, rows, read: false });
    }

    /// Where one of this flow's own sources and steps is named.
    pub fn place_of(&self, step: StepId) -> Option<&thalweg_dsl::Span> {
        self.known.iter().find(|known| known.step == step).map(|known| &known.name.span)
    }

    fn report_unread(&mut self) {
        for Known { name, .. } in self.known.iter().filter(|known| !known.read) {
            let unread = Diagnostic::error(Code::UnreadInput, &name.span, format!("nothing reads `{}`", name.value));
            self.diagnostics.push(unread.help("remove it, or name it in a later step's `from` or `join`"));
        }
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
