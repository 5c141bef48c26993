//! Turns a run's events into records, and holds them until they are written.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;

use chrono::Utc;

use super::record::seconds_between;
use super::secrets::Secrets;
use super::{FlowRecord, Line, RejectedRow, RunKind, RunRecord, RunStatus, StepRecord, Values};
use crate::{Cancel, Error, Event, Options, Report, TaskStep};

/// Past this many steps, a run keeps only those that fail or are under way.
const MAX_STEPS: u64 = 10_000;
/// A run keeps its last lines.
pub const MAX_LINES: u64 = 10_000;
const MAX_REJECTED: usize = 10_000;
/// The step that stands for a flow which runs alone.
const LONE: u64 = 0;

pub struct Transcript {
    run: RunRecord,
    cancel: Cancel,
    secrets: Secrets,
    /// Those that are under way, or ended since the last entry.
    steps: BTreeMap<u64, Step>,
    lines: VecDeque<Line>,
    lines_told: u64,
    rejected: Vec<RejectedRow>,
    rejected_per_flow: usize,
    rejected_kept: usize,
    restarted: Vec<u64>,
    dropped: Vec<u64>,
    is_changed: bool,
}

struct Step {
    record: StepRecord,
    variables: Values,
    flow: Option<FlowRecord>,
    rejected_kept: usize,
    is_changed: bool,
    is_written: bool,
}

/// What has changed since the last entry.
pub struct Entry {
    pub run: RunRecord,
    pub steps: Vec<(StepRecord, Option<FlowRecord>)>,
    pub lines: VecDeque<Line>,
    pub rejected: Vec<RejectedRow>,
    /// Steps whose earlier rejected rows no longer count.
    pub restarted: Vec<u64>,
    /// Steps past the limit, which were written while under way.
    pub dropped: Vec<u64>,
    secrets: Secrets,
}

impl Transcript {
    pub fn new(run: RunRecord, options: &Options, rejected_per_flow: usize) -> Self {
        Self {
            run,
            cancel: options.cancel.clone(),
            secrets: Secrets(options.mask.clone()),
            steps: BTreeMap::new(),
            lines: VecDeque::new(),
            lines_told: 0,
            rejected: Vec::new(),
            rejected_per_flow,
            rejected_kept: 0,
            restarted: Vec::new(),
            dropped: Vec::new(),
            is_changed: false,
        }
    }

    pub fn hear(&mut self, event: &Event) {
        self.hear_within(LONE, event);
    }

    fn hear_within(&mut self, number: u64, event: &Event) {
        match event {
            Event::Within { step, event } => self.hear_within(*step, event),
            Event::FlowStarted { flow } if number == LONE => {
                let (name, place) = (flow.clone(), self.run.file.clone());
                self.start(&TaskStep { number, parent: None, kind: "flow", name, place });
            }
            Event::StepStarted(step) => self.start(step),
            Event::StepSkipped(step) => {
                self.start(step);
                self.end_step(step.number, RunStatus::Skipped, None);
            }
            Event::StepEnded { number, error } => self.end_step(*number, self.status(error.as_ref()), error.as_ref()),
            Event::Variables(values) => self.assign(number, values.iter().cloned().collect()),
            Event::Planned(plan) => {
                self.change(number, |step| step.flow = Some(FlowRecord::planned(plan, step.variables.clone())));
            }
            Event::Subscribed { source, subscriber } => {
                self.change(number, |step| step.flow.iter_mut().for_each(|flow| flow.subscribe(source, subscriber)));
            }
            Event::Counted(report) => self.count(number, report, FlowRecord::count),
            Event::FlowEnded { report, error } => {
                self.count(number, report, FlowRecord::end);
                if number == LONE {
                    self.end_step(number, self.status(error.as_ref()), error.as_ref());
                }
            }
            Event::Rejected(row) => {
                let has_room = |step: &&mut Step| step.rejected_kept < self.rejected_per_flow;
                let Some(step) = self.steps.get_mut(&number).filter(has_room) else { return };
                if self.rejected_kept < MAX_REJECTED {
                    step.rejected_kept += 1;
                    self.rejected_kept += 1;
                    self.rejected.push(RejectedRow { task_step: number, refused: (**row).clone() });
                }
            }
            Event::Restarted { reason } => {
                self.change(number, |step| step.rejected_kept = 0);
                self.rejected.retain(|row| row.task_step != number);
                self.restarted.push(number);
                self.log(number, format!("starting over: {reason}"));
            }
            Event::Waiting { target } => self.log(number, format!("waiting for another run that writes {target}")),
            Event::Printed { line } => self.log(number, line.clone()),
            _ => return,
        }
        self.is_changed = true;
    }

    fn start(&mut self, step: &TaskStep) {
        let record = StepRecord {
            number: step.number,
            parent: step.parent,
            depth: 0,
            kind: step.kind.to_owned(),
            name: if step.name.is_empty() { step.kind } else { &step.name }.to_owned(),
            place: step.place.clone(),
            status: RunStatus::Running,
            started: Utc::now(),
            seconds: 0.0,
            rows_read: 0,
            rows_loaded: 0,
            rows_rejected: 0,
            error: None,
            has_flow: false,
        };
        let variables = Values::new();
        let step = Step { record, variables, flow: None, rejected_kept: 0, is_changed: true, is_written: false };
        self.steps.insert(step.record.number, step);
    }

    fn change(&mut self, number: u64, change: impl FnOnce(&mut Step)) {
        if let Some(step) = self.steps.get_mut(&number) {
            change(step);
            step.is_changed = true;
        }
    }

    /// A flow in a task has variables of its own; all others are the run's.
    fn assign(&mut self, number: u64, values: Values) {
        let flow = self.steps.get_mut(&number).filter(|step| step.record.kind == "flow");
        if flow.is_none() || self.run.kind == RunKind::Flow {
            self.run.variables.extend(values.clone());
        }
        if let Some(flow) = flow {
            flow.variables = values;
        }
    }

    fn count(&mut self, number: u64, report: &Report, count: fn(&mut FlowRecord, &Report)) {
        let Some(Step { record, flow, is_changed, .. }) = self.steps.get_mut(&number) else { return };
        for (own, of_run, now) in [
            (&mut record.rows_read, &mut self.run.rows_read, report.rows_read),
            (&mut record.rows_loaded, &mut self.run.rows_loaded, report.rows_loaded),
            (&mut record.rows_rejected, &mut self.run.rows_rejected, report.rows_rejected),
        ] {
            *of_run = *of_run - *own + now;
            *own = now;
        }
        flow.iter_mut().for_each(|flow| count(flow, report));
        *is_changed = true;
    }

    fn end_step(&mut self, number: u64, status: RunStatus, error: Option<&Error>) {
        if number > MAX_STEPS && error.is_none() {
            self.dropped.extend(self.steps.remove(&number).filter(|step| step.is_written).map(|_| number));
            self.run.steps_omitted += 1;
        }
        self.change(number, |Step { record, .. }| {
            (record.status, record.error) = (status, error.map(Error::to_string));
            record.seconds = seconds_between(record.started, Utc::now());
        });
    }

    fn log(&mut self, step: u64, text: String) {
        self.lines_told += 1;
        if self.lines.len() as u64 == MAX_LINES {
            self.lines.pop_front();
        }
        self.lines.push_back(Line { number: self.lines_told, step, at: Utc::now(), text });
    }

    fn status(&self, error: Option<&Error>) -> RunStatus {
        match error {
            None => RunStatus::Succeeded,
            Some(Error::Cancelled) => RunStatus::Cancelled,
            Some(_) if self.cancel.is_cancelled() => RunStatus::Cancelled,
            Some(_) => RunStatus::Failed,
        }
    }

    pub fn end(&mut self, error: Option<&Error>) {
        (self.run.status, self.run.error) = (self.status(error), error.map(Error::to_string));
    }

    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    pub fn entry(&mut self) -> Entry {
        self.is_changed = false;
        self.run.seconds = seconds_between(self.run.started, Utc::now());
        let mut steps = Vec::new();
        self.steps.retain(|_, step| {
            let goes_on = step.record.status == RunStatus::Running;
            if take(&mut step.is_changed) {
                step.is_written = true;
                step.record.has_flow = step.flow.is_some();
                steps.push((step.record.clone(), if goes_on { step.flow.clone() } else { step.flow.take() }));
            }
            goes_on
        });
        Entry {
            run: self.run.clone(),
            steps,
            lines: take(&mut self.lines),
            rejected: take(&mut self.rejected),
            restarted: take(&mut self.restarted),
            dropped: take(&mut self.dropped),
            secrets: self.secrets.clone(),
        }
    }
}

impl Entry {
    /// Done as late as can be, since a value is known for a secret only once a datastore has taken it as one.
    pub fn without_secrets(mut self) -> Self {
        let secrets = &self.secrets;
        secrets.hide_values(&mut self.run.variables);
        secrets.drop_hidden(&mut self.run.given);
        self.run.error.iter_mut().for_each(|error| secrets.hide(error));
        for (step, flow) in &mut self.steps {
            step.error.iter_mut().chain([&mut step.name]).for_each(|text| secrets.hide(text));
            flow.iter_mut().for_each(|flow| flow.hide(secrets));
        }
        self.lines.iter_mut().for_each(|line| secrets.hide(&mut line.text));
        self.rejected.iter_mut().for_each(|row| secrets.hide_row(&mut row.refused));
        self
    }
}
