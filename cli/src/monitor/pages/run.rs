//! One run: why it failed, its steps, and one of its flows in full.

use askama::Template;
use thalweg_engine::history::{Line, RunKind, RunRecord, RunStatus, StepRecord};

use super::flow::FlowView;
use super::{Pace, Page, Pager};
use crate::monitor::Monitor;
use crate::monitor::request::{Asked, Problem, Result};
use crate::monitor::show::{Count, Measure, Moment, Text};

const LISTED_STEPS: usize = 100;
const LISTED_LINES: u32 = 200;

#[derive(Template)]
#[template(path = "run.html")]
struct View<'a> {
    run: &'a RunRecord,
    steps: Vec<&'a StepRecord>,
    pager: Pager,
    chosen: Option<u64>,
    /// The innermost step that ended with the run's error.
    culprit: Option<&'a StepRecord>,
    error: Option<&'a String>,
    flow: Option<FlowView<'a>>,
    lines: Vec<Line>,
    has_more_lines: bool,
    may_act: bool,
    is_cancelling: bool,
    bar_to_retry: Option<String>,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let history = monitor.history()?;
    let run = history.run(asked.id()?)?;
    let (steps, is_running) = (history.steps(&run)?, run.status == RunStatus::Running);
    let has_stopped =
        |step: &&StepRecord| !is_running && run.status != RunStatus::Succeeded && step.status == run.status;
    let is_cause = |step: &&StepRecord| run.error.iter().zip(&step.error).all(|(whole, own)| whole.contains(own));
    let culprit = steps.iter().filter(has_stopped).rfind(is_cause).filter(|_| run.kind == RunKind::Task);

    let flows = || steps.iter().filter(|step| step.has_flow);
    let chosen = match asked.number::<u64>("step")? {
        Some(number) => {
            let missing = || Problem::missing(format!("Run {} has no step {number}.", run.id));
            Some(steps.iter().find(|step| step.number == number).ok_or_else(missing)?)
        }
        None if is_running => flows().find(|step| step.status == RunStatus::Running).or(flows().next_back()),
        None => culprit.filter(|step| step.has_flow).or(flows().next()),
    };
    let record = chosen.map(|step| history.flow(run.id, step.number)).transpose()?.flatten();
    let flow = chosen.zip(record.as_ref()).map(|(step, record)| FlowView::new(&history, &run, step, record));

    let focus = if asked.text("step").is_some() { chosen } else { culprit.or(chosen) };
    let focus = steps.iter().position(|step| focus.is_some_and(|focus| focus.number == step.number));
    let path = format!("/runs/{}", run.id);
    let (listed, pager) = Pager::cut_around(steps.iter().collect(), LISTED_STEPS, focus.unwrap_or(0), &path, asked)?;
    let wants_all_lines = asked.text("lines").is_some();
    let lines = history.lines(run.id, if wants_all_lines { u32::MAX } else { LISTED_LINES })?;
    let view = View {
        run: &run,
        steps: listed,
        pager,
        chosen: chosen.map(|step| step.number),
        culprit,
        error: culprit.and_then(|step| step.error.as_ref()).or(run.error.as_ref()),
        flow: flow.transpose()?,
        has_more_lines: !wants_all_lines && lines.first().is_some_and(|line| line.number > 1),
        lines,
        may_act: monitor.may_act(),
        is_cancelling: is_running && history.is_cancelling(run.id),
        bar_to_retry: monitor.way_to_retry(&run, &steps).err(),
    };
    Page::new("/runs", format!("{} #{} {}", run.name, run.id, run.status), Pace::busy_if(is_running, Pace::Still), view)
}

impl View<'_> {
    /// Where in the run's time a step lies: its start and its length, as shares.
    fn span(&self, step: &StepRecord) -> (f64, f64) {
        const LEAST: f64 = 0.012;
        let whole = self.run.seconds.max(0.001);
        let length = (step.seconds / whole).clamp(LEAST, 1.0);
        (((step.started - self.run.started).as_seconds_f64() / whole).clamp(0.0, 1.0 - length), length)
    }

    /// The error of a step that was caught or ran beside the culprit. A step that holds another only passes its on.
    fn other_error<'s>(&self, step: &'s StepRecord) -> Option<&'s String> {
        let is_passed_on = self.steps.iter().any(|inner| inner.parent == Some(step.number) && inner.error.is_some());
        let is_culprit = self.culprit.is_some_and(|culprit| culprit.number == step.number);
        step.error.as_ref().filter(|_| step.status == RunStatus::Failed && !is_passed_on && !is_culprit)
    }

    fn is_chosen(&self, step: &StepRecord) -> bool {
        self.chosen == Some(step.number)
    }
}

fn symbol(step: &StepRecord) -> &'static str {
    match &*step.kind {
        "flow" => "flow",
        "script" => "script",
        "parallel" => "parallel",
        "if" | "try" | "catch" => "branch",
        "while" | "for_each" => "changes",
        "sync" => "source",
        _ => "task",
    }
}
