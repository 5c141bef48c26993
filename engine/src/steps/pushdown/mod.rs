//! Hands the plan of `abap` steps to the datastore that they read, as one extraction.

mod draft;
mod service;
mod term;

use std::sync::Arc;

use thalweg_connectors::datastore::extraction::{Selection, Unable};
use thalweg_dsl::flow::Abap;
use thalweg_dsl::{Code, Diagnostic, Span, fold, same_name};

use crate::Result;
use crate::compile::{Checked, Compiler, Opened, Purpose};
use crate::operators::scan::{Extraction, Scan};
use crate::plan::lanes::Exec;
use crate::plan::{Demand, Operator, Plan, Relation, Slot, Slots};
use crate::run::{Run, StepId};
use draft::{Draft, Obstacle};
pub use service::told;

const MOVE_IT: &str = "move this to a `query` step";

/// Passes on the rows of a scan that does the work of this plan, on which a later `abap` step may build.
#[derive(Debug)]
pub struct Pushed(pub Plan);

impl Operator for Pushed {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.clone()
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, _: &Arc<Run>) -> Result<Exec> {
        Ok(inputs[0].clone())
    }
}

/// The same rows from one statement, if the step's sources are in a datastore that takes one.
pub fn push(compiler: &Compiler, abap: &Abap, rows: &Relation) -> Checked<Option<Plan>> {
    let sources = sources_of(compiler, compiler.step);
    let datastore = |opened: &Opened| opened.table.as_ref().map(|table| table.connection.name.value.clone());
    let Some(first) = sources.first() else { return Ok(None) };
    let is_apart = |other: &&&Opened| match (datastore(first), datastore(other)) {
        (Some(one), Some(other)) => !same_name(&one, &other),
        // A test gives the rows of any source in a file.
        (one, other) => one != other && compiler.flow.fixtures.is_empty(),
    };
    if let Some(other) = sources.iter().find(is_apart) {
        let message =
            format!("an `abap` step works in one datastore, but this one reads {} and {}", first.shown, other.shown);
        let span = abap.inputs().last().map_or(&abap.from.span, |input| &input.span);
        let help = "extract from each in a step of its own, and join them in a `query`";
        return Err(Diagnostic::error(Code::NotInSource, span, message).help(help).into());
    }
    // A row that stops meeting a condition must still be seen. The source is told those on its key later.
    if sources.iter().any(|opened| opened.change_key.is_some()) {
        return Ok(None);
    }
    let Some(connection) = first.table.as_ref().map(|table| &table.connection) else { return Ok(None) };
    let slots: Vec<Slot> = rows.fields.iter().map(|field| field.slot.clone()).collect::<Slots>().into_iter().collect();
    if slots.iter().any(Slot::is_broken) {
        return Ok(None);
    }
    let unable = |unable: Unable| {
        let message = format!("datastore `{}` {unable} with the engine's result", connection.name.value);
        Diagnostic::error(Code::NotInSource, place(abap, &unable), message).help(MOVE_IT)
    };
    if first.source.narrowed(&Selection::default()).is_some() {
        return service::narrowed(&rows.plan, lacks_a_bound(compiler, abap)).map_err(|unable| {
            let message = format!("datastore `{}` {unable}", connection.name.value);
            Diagnostic::error(Code::NotInSource, place(abap, &unable), message).help(MOVE_IT).into()
        });
    }
    let Some(extractor) = connection.planner.as_ref().and_then(|store| store.extractor()) else { return Ok(None) };
    let draft = match Draft::of(compiler, &rows.plan) {
        Ok(draft) => draft,
        Err(Obstacle::NoTable) => return Ok(None),
        Err(Obstacle::Unable(cause)) => return Err(unable(cause).into()),
    };
    let (step, mut steps) = (draft.source, draft.steps.clone());
    steps.push(compiler.step);
    steps.dedup();
    let source = draft.giving(&slots).and_then(|extraction| extractor.extract(&extraction)).map_err(unable)?;
    // What arrives has passed each of these steps.
    let extractions =
        steps.into_iter().map(|step| Extraction { step, conditions: Vec::new(), entries: None }).collect();
    Ok(Some(Scan { step, source, slots, extractions }.plan().then(Pushed(rows.plan.clone()), [])))
}

/// Whether a bound of `ranges` is a variable that only the run will set.
fn lacks_a_bound(compiler: &Compiler, abap: &Abap) -> bool {
    let lines = abap.ranges.iter().flat_map(|(_, lines)| lines.iter());
    let bounds = lines.flat_map(|line| [&line.low].into_iter().chain(&line.high));
    let mut variables = bounds.filter_map(|bound| compiler.variable(bound.value.strip_prefix('$')?, &bound.span).ok());
    compiler.purpose == Purpose::Check && variables.any(|value| value.spelling().is_none())
}

/// The sources behind a step, the one of its `from` first.
fn sources_of<'c>(compiler: &'c Compiler, step: StepId) -> Vec<&'c Opened> {
    let (mut open, mut seen, mut sources) = (vec![step], Vec::new(), Vec::new());
    while let Some(step) = open.pop() {
        if !seen.contains(&step) {
            seen.push(step);
            sources.extend(compiler.sources.iter().find(|opened| opened.step == step));
            open.extend(compiler.steps[step.0].inputs.iter().rev().filter(|_| !compiler.steps[step.0].is_source()));
        }
    }
    sources
}

/// The first expression that mentions what the datastore named.
fn place<'a>(abap: &'a Abap, unable: &Unable) -> &'a Span {
    let joins =
        abap.join.iter().flat_map(|join| &join.on).chain(abap.for_all_entries.iter().map(|entries| &entries.on));
    let mut texts =
        abap.filter.iter().chain(joins).chain(&abap.group_by).chain(abap.select.iter().map(|entry| &entry.expression));
    let named = unable.0.split('`').nth(1).map(fold);
    let range = abap.ranges.iter().map(|(column, _)| column).find(|column| Some(fold(column)) == named);
    let text = named.and_then(|named| texts.find(|text| fold(&text.value).contains(&named)));
    range.map(|column| &column.span).or(text.map(|text| &text.span)).unwrap_or(&abap.from.span)
}
