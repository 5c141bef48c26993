//! What one flow did: its graph with the counts on it, and its automap.

use serde::{Deserialize, Serialize};

use super::Values;
use super::secrets::Secrets;
use crate::{Changes, Explanation, Extraction, MappedColumn, Report, SourceExplanation};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FlowRecord {
    pub name: String,
    /// As in the rejects file, once the flow has ended.
    pub run: String,
    pub variables: Values,
    /// Each after its inputs, so the target is last.
    pub nodes: Vec<FlowNode>,
    pub target: String,
    pub mode: String,
    pub key: Vec<String>,
    pub scope: Option<String>,
    pub automap: Vec<MappedColumn>,
    /// The columns that reach the target and fill nothing.
    pub unused: Vec<String>,
    pub changes: Option<Changes>,
    /// The file that holds all rejected rows.
    pub rejects: Option<String>,
    pub notes: Vec<String>,
}

/// A source, a step or the target. For a source, `rows_in` are the rows copied and `rows_out` the rows calculated.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FlowNode {
    pub name: String,
    pub kind: String,
    pub inputs: Vec<String>,
    pub rows_in: u64,
    pub rows_filtered: u64,
    pub rows_rejected: u64,
    pub rows_out: u64,
    /// The time that the lanes spent in it.
    pub seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceRecord>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SourceRecord {
    pub location: String,
    /// The name under which it subscribes to changes.
    pub subscriber: Option<String>,
    pub statement: Option<String>,
    pub bytes: u64,
    #[serde(flatten)]
    pub extraction: Extraction,
}

impl FlowRecord {
    pub(super) fn planned(plan: &Explanation, variables: Values) -> Self {
        let source = |source: &SourceExplanation| FlowNode {
            name: source.name.clone(),
            kind: "source".to_owned(),
            source: Some(SourceRecord {
                location: source.location.clone(),
                statement: source.statement.clone(),
                ..SourceRecord::default()
            }),
            ..FlowNode::default()
        };
        let steps = plan.steps.iter().map(|step| FlowNode {
            name: step.name.clone(),
            kind: step.kind.to_owned(),
            inputs: step.inputs.clone(),
            ..FlowNode::default()
        });
        Self {
            name: plan.flow.clone(),
            variables,
            nodes: plan.sources.iter().map(source).chain(steps).collect(),
            target: plan.target.clone(),
            mode: plan.mode.clone(),
            key: plan.key.clone(),
            scope: plan.scope.clone(),
            automap: plan.columns.clone(),
            unused: plan.unused.clone(),
            ..Self::default()
        }
    }

    pub(super) fn subscribe(&mut self, source: &str, subscriber: &str) {
        let named = self.nodes.iter_mut().filter(|node| node.name == source).flat_map(|node| &mut node.source);
        named.for_each(|source| source.subscriber = Some(subscriber.to_owned()));
    }

    pub(super) fn count(&mut self, report: &Report) {
        for node in &mut self.nodes {
            // The target may have a source's name.
            if let Some(read) = report.sources.get(&node.name).filter(|_| node.kind == "source") {
                (node.rows_in, node.rows_out) = (read.rows_copied, read.rows_calculated);
                (node.rows_rejected, node.seconds) = (read.rows_rejected, read.seconds);
                if let Some(source) = &mut node.source {
                    (source.bytes, source.extraction) = (read.bytes, read.extraction);
                }
            } else if let Some(step) = report.steps.iter().find(|step| step.name == node.name && step.kind == node.kind)
            {
                (node.rows_in, node.rows_out, node.seconds) = (step.rows_in, step.rows_out, step.seconds);
                (node.rows_filtered, node.rows_rejected) = (step.rows_filtered, step.rows_rejected);
            }
        }
    }

    pub(super) fn end(&mut self, report: &Report) {
        self.count(report);
        // After a failure, what the target had staged is gone.
        if let Some(target) = self.nodes.last_mut() {
            target.rows_out = report.rows_loaded;
        }
        (self.run, self.changes) = (report.run.clone(), report.changes);
        (self.rejects, self.notes) = (report.rejects.clone(), report.notes.clone());
    }

    pub(super) fn hide(&mut self, secrets: &Secrets) {
        let sources = self.nodes.iter_mut().flat_map(|node| &mut node.source);
        let of_sources = sources.flat_map(|source| source.statement.iter_mut().chain([&mut source.location]));
        let own = self.notes.iter_mut().chain(&mut self.scope).chain(&mut self.rejects).chain([&mut self.target]);
        of_sources.chain(own).for_each(|text| secrets.hide(text));
        secrets.hide_values(&mut self.variables);
    }
}

impl SourceRecord {
    /// The share that has been read, if the source's size is known. That size may be an estimate.
    pub fn progress(&self, rows_copied: u64) -> Option<f64> {
        let share = |done: u64, all: Option<u64>| Some((done as f64 / all.filter(|all| *all > 0)? as f64).min(0.99));
        let of_bytes = share(self.bytes, self.extraction.bytes_expected).filter(|_| self.bytes > 0);
        self.extraction.ended.map(|_| 1.0).or(of_bytes).or(share(rows_copied, self.extraction.rows_expected))
    }
}
