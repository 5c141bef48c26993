//! What a flow will do, for people and for tools.

use serde::{Deserialize, Serialize};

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

/// Where a source or step runs, when a run has a cluster.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Placement {
    pub name: String,
    pub runs_on: RunsOn,
    /// What the client does, or why.
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RunsOn {
    Executors,
    /// The executors begin it, and the client ends it.
    Both,
    Client,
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
