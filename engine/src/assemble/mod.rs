//! Compiles a flow: puts its sources, steps and target together, in their order.

pub mod fixture;
pub mod handed;
mod nested;
mod part;
mod whole;

use std::sync::Arc;

use thalweg_dsl::flow::{self as syntax};
use thalweg_dsl::{Code, Diagnostic, Name, same_name};

pub use part::{Part, Spelled, Surroundings, compile_part};
pub use whole::{Compiled, compile};

use crate::changes::{self, Replication};
use crate::compile::{Checked, Compiler, Known};
use crate::operators::count::Count;
use crate::plan::{Relation, Slot};
use crate::run::{RejectSettings, StepId, StepInfo};
use crate::slot::trace::Note;
use crate::steps;
use crate::steps::target::Loading;

/// A plan is run and dropped by recursion. A step is about four operators.
const MAX_DEPTH: usize = 3_000;

pub struct Assembled {
    pub load: Loading,
    replication: Option<Arc<Replication>>,
    rejects: Option<RejectSettings>,
}

impl Compiler<'_> {
    pub fn assemble(&mut self, syntax: &syntax::Flow) -> Option<Assembled> {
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
                    None => open_source(compiler, name, source.as_ref()),
                };
                let rows = changes::capture(compiler, rows?, source.as_ref());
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
        load.rows.plan = steps::share_scans(&load.rows.plan, load.written.iter().cloned().collect(), &mut self.sources);
        let replication =
            if self.outer.is_empty() { changes::replicate(self, syntax, target, &mut load) } else { Ok(None) };
        let replication = self.report(replication).flatten();
        steps::table::check_drift(self, &load);
        self.known.push(Known {
            name: target.name.clone(),
            step: self.step,
            rows: Some(load.rows.clone()),
            read: true,
        });
        Some(Assembled { load, replication, rejects })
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

    fn report_unread(&mut self) {
        for Known { name, .. } in self.known.iter().filter(|known| !known.read) {
            let unread = Diagnostic::error(Code::UnreadInput, &name.span, format!("nothing reads `{}`", name.value));
            self.diagnostics.push(unread.help("remove it, or name it in a later step's `from` or `join`"));
        }
    }
}

fn open_source(compiler: &mut Compiler, name: &Name, source: Option<&syntax::Source>) -> Checked<Relation> {
    steps::source::open(compiler, name, source, |compiler, nested| compiler.nest(nested))
}
