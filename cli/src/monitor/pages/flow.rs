//! One flow of a run: its diagram, its sources, its target and the rows that it rejected.

use askama::Template;
use chrono::{DateTime, TimeDelta, Utc};
use thalweg_engine::history::{
    FlowNode, FlowRecord, History, RejectedRow, RunRecord, RunStatus, SourceRecord, StepRecord,
};

use crate::command::explain::{conversion, lineage, rule};
use crate::monitor::diagram::Diagram;
use crate::monitor::request::Result;
use crate::monitor::show::{Count, Measure, Moment, Text};

const LISTED_REJECTED: u32 = 5;

#[derive(Template)]
#[template(path = "flow.html")]
pub struct FlowView<'a> {
    run: &'a RunRecord,
    step: &'a StepRecord,
    flow: &'a FlowRecord,
    diagram: Diagram<'a>,
    sources: Vec<Source<'a>>,
    rejected: Vec<RejectedRow>,
}

struct Source<'a> {
    node: &'a FlowNode,
    record: &'a SourceRecord,
    started: Option<DateTime<Utc>>,
    seconds: Option<f64>,
    progress: Option<f64>,
    /// A word on the progress, and the class of its bar.
    state: (String, &'static str),
}

impl<'a> FlowView<'a> {
    pub fn new(history: &History, run: &'a RunRecord, step: &'a StepRecord, flow: &'a FlowRecord) -> Result<Self> {
        let sources = flow.nodes.iter().filter_map(|node| Some(Source::new(node, node.source.as_ref()?, step)));
        Ok(Self {
            run,
            step,
            flow,
            diagram: Diagram::new(&flow.nodes, step.status == RunStatus::Running),
            sources: sources.collect(),
            rejected: history.rejected(run.id, Some(step.number), 0, LISTED_REJECTED)?,
        })
    }
}

impl<'a> Source<'a> {
    fn new(node: &'a FlowNode, record: &'a SourceRecord, step: &StepRecord) -> Self {
        let (started, ended) = (record.extraction.started, record.extraction.ended);
        let until = ended.unwrap_or(step.started + TimeDelta::microseconds((step.seconds * 1e6) as i64));
        // After a success, a source has given all that was wanted of it.
        let progress = if step.status == RunStatus::Succeeded { Some(1.0) } else { record.progress(node.rows_in) };
        let state = match (step.status, progress) {
            (_, Some(1.0)) => ("done".to_owned(), "succeeded"),
            (RunStatus::Running, _) if started.is_none() => ("waiting".to_owned(), "skipped"),
            (RunStatus::Running, None) => ("reading".to_owned(), "running"),
            (RunStatus::Running, Some(share)) => (format!("{:.0}%", share * 100.0), "running"),
            (status, _) => ("stopped".to_owned(), status.word()),
        };
        let seconds = started.map(|started| (until - started).as_seconds_f64().max(0.0));
        Self { node, record, started, seconds, progress, state }
    }
}
