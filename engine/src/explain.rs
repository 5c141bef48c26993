//! What a flow will do, for people and for tools.

use serde::{Deserialize, Serialize};

use crate::cluster::{Placement, placements};
use crate::compile::{Compiled, Learned, Purpose, compile};
use crate::operators::scan::Scan;
use crate::run::StepId;
use crate::{Flow, Options, Result};

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    pub flow: String,
    pub sources: Vec<SourceExplanation>,
    /// In the flow's order, so the target is last.
    pub steps: Vec<StepExplanation>,
    pub target: String,
    pub mode: String,
    /// The columns by which a keyed mode knows a row.
    pub key: Vec<String>,
    pub scope: Option<String>,
    /// The automap report, in the target's order.
    pub columns: Vec<MappedColumn>,
    /// The columns that reach the target step and fill nothing.
    pub unused: Vec<String>,
    /// Where each source and step runs, if the options name a cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Vec<Placement>>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SourceExplanation {
    pub name: String,
    pub location: String,
    /// The only columns that are converted.
    pub columns: Vec<String>,
    /// The conditions that run inside the scan.
    pub conditions: Vec<String>,
    /// What its datastore is asked. A source that the statement of another reads has none.
    pub statement: Option<String>,
    /// How its changes are found, if only those are loaded.
    pub changes: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct StepExplanation {
    pub name: String,
    pub kind: &'static str,
    pub inputs: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MappedColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub filling: Filling,
    /// The input column's name, or the expression in `map`.
    pub input: Option<String>,
    pub input_type: Option<String>,
    /// Whether a value may not fit, so that each is checked.
    pub checked: bool,
    /// The source columns that its values come from.
    pub lineage: Vec<SourceColumn>,
}

/// The rule by which a target column gets its values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filling {
    Map,
    /// The same name, whatever its letter case.
    Name,
    /// The same name without underscores and blanks.
    LooseName,
    /// Left NULL, under `unmapped: allow`.
    Nothing,
    /// The datastore computes it, or has a default for it.
    Default,
    /// A surrogate key, or the end or flag of a version.
    Mode,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceColumn {
    pub source: String,
    pub column: String,
}

impl Flow {
    /// Checks the flow, and tells what it would do.
    pub fn explain(&self, options: &Options) -> Result<Explanation> {
        let compiled = compile(self, options, &Learned::default(), Purpose::Check);
        let compiled = compiled.map_err(|error| options.mask.error(error))?;
        let cluster = options.cluster.is_some().then(|| placements(self, &compiled, options));
        Ok(options.mask.explanation(Explanation { cluster, ..self.explanation(&compiled) }))
    }

    pub(crate) fn explanation(&self, compiled: &Compiled) -> Explanation {
        let name = |step: &StepId| compiled.steps[step.0].name.clone();
        let load = &compiled.load;
        let changes = |step: StepId| {
            let capture = &load.replication.as_ref()?.capture;
            (capture.step == step).then(|| capture.settings.by.value.to_string())
        };
        let mut sources = Vec::new();
        for (plan, demand) in load.rows.plan.demands(load.rows.slots().cloned().collect()) {
            let Some(scan) = plan.operator::<Scan>() else { continue };
            let opened = compiled.sources.iter().find(|opened| opened.step == scan.step);
            sources.push(SourceExplanation {
                name: name(&scan.step),
                location: opened.map(|opened| opened.shown.clone()).unwrap_or_default(),
                columns: scan
                    .columns(&demand.slots)
                    .iter()
                    .filter(|column| !scan.slots[**column].is_hidden())
                    .map(|column| scan.slots[*column].name().to_owned())
                    .collect(),
                changes: changes(scan.step),
                conditions: scan.conditions().map(ToString::to_string).collect(),
                statement: scan.thinned().source.statement(&scan.columns(&demand.slots)),
            });
        }
        for opened in compiled.sources.iter().filter(|opened| opened.table.is_some()) {
            let (name, location) = (name(&opened.step), opened.shown.clone());
            if sources.iter().all(|source| source.name != name) {
                sources.push(SourceExplanation {
                    name,
                    location,
                    columns: Vec::new(),
                    conditions: Vec::new(),
                    statement: None,
                    changes: None,
                });
            }
        }
        sources.sort_by_key(|source| compiled.steps.iter().position(|step| step.name == source.name));
        let steps = compiled.steps.iter().filter(|step| !step.is_source() || !step.inputs.is_empty()).map(|step| {
            StepExplanation { name: step.name.clone(), kind: step.kind, inputs: step.inputs.iter().map(name).collect() }
        });
        Explanation {
            flow: self.name().to_owned(),
            sources,
            steps: steps.collect(),
            target: load.place.shown.clone(),
            mode: load.mode.to_string(),
            key: load.merge.iter().flat_map(|merge| &merge.key).map(|at| load.mapping[*at].name.clone()).collect(),
            scope: load.merge.as_ref().and_then(|merge| merge.scope.as_ref()).map(ToString::to_string),
            columns: load.mapping.clone(),
            unused: load.unused.clone(),
            cluster: None,
        }
    }
}

impl Explanation {
    /// The flow as a Mermaid flowchart.
    pub fn mermaid(&self) -> String {
        let names: Vec<&str> =
            self.sources.iter().map(|source| &*source.name).chain(self.steps.iter().map(|step| &*step.name)).collect();
        let node = |name: &str| names.iter().position(|known| *known == name).unwrap_or_default();
        let mut lines = vec!["flowchart LR".to_owned()];
        for source in &self.sources {
            lines.push(format!("  n{}[(\"{}\")]", node(&source.name), label(&source.name, &source.location)));
        }
        for step in &self.steps {
            lines.push(match step.kind {
                "target" => format!("  n{}[(\"{}\")]", node(&step.name), label(&step.name, &self.target)),
                kind => format!("  n{}[\"{}\"]", node(&step.name), label(&step.name, kind)),
            });
            lines.extend(step.inputs.iter().map(|input| format!("  n{} --> n{}", node(input), node(&step.name))));
        }
        lines.join("\n")
    }
}

/// Two lines in which users' text stays text: whatever Mermaid or HTML could read as markup becomes an entity.
fn label(name: &str, detail: &str) -> String {
    let escaped = |text: &str| -> String {
        let plain = |c: char| c.is_alphanumeric() || " _-./".contains(c);
        text.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
    };
    format!("{}<br>{}", escaped(name), escaped(detail))
}
