//! A flow that is put together in code. It becomes the text that a file would hold, so it has the same keys, checks
//! and diagnostics.

use serde_json::{Map, Value, json};
use thalweg_dsl::Document;

use crate::{Flow, Project};

/// The keys of a source, a step or a target, as a flow's file has them.
#[derive(Clone)]
pub struct Keys(Map<String, Value>);

impl Keys {
    /// The first key, which gives the kind: `Keys::new("file", "orders.csv")`, `Keys::new("query", "totals")`.
    pub fn new(key: &str, value: impl Into<Value>) -> Self {
        Self(Map::new()).with(key, value)
    }

    /// Another key. Its value is text, a number, a list, other [`Keys`] or any JSON, and is never pasted as YAML.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }
}

impl From<Keys> for Value {
    fn from(keys: Keys) -> Self {
        Value::Object(keys.0)
    }
}

/// Puts a flow together. Its mistakes come from [`Flow::check`] or [`Flow::run`], all at once.
#[derive(Clone)]
pub struct FlowBuilder {
    keys: Keys,
    /// A repeated name stays, for the check to report.
    variables: Vec<(String, Value)>,
    sources: Vec<(String, Value)>,
    steps: Vec<Value>,
}

impl Flow {
    /// A flow from YAML text, whose paths start at the current folder.
    pub fn parse(yaml: impl Into<String>) -> Self {
        Self::parse_in(yaml, Project::default())
    }

    /// A flow from YAML text, with a project's root, datastores and formats.
    pub fn parse_in(yaml: impl Into<String>, project: Project) -> Self {
        Self::new(Document::new("<flow>", yaml.into()), project)
    }

    /// Starts a flow in code.
    pub fn builder(name: &str) -> FlowBuilder {
        FlowBuilder { keys: Keys::new("flow", name), variables: Vec::new(), sources: Vec::new(), steps: Vec::new() }
    }
}

impl FlowBuilder {
    /// Declares a variable of a type such as `date`.
    pub fn variable(mut self, name: &str, ty: &str) -> Self {
        self.variables.push((name.to_owned(), json!({"type": ty})));
        self
    }

    pub fn source(mut self, name: &str, keys: Keys) -> Self {
        self.sources.push((name.to_owned(), keys.into()));
        self
    }

    /// Adds a step. The last one is the target.
    pub fn step(mut self, keys: Keys) -> Self {
        self.steps.push(keys.into());
        self
    }

    /// Sets another of the flow's own keys, such as `rejects` or `datastores`.
    pub fn with(self, key: &str, value: impl Into<Value>) -> Self {
        Self { keys: self.keys.with(key, value), ..self }
    }

    /// The flow, whose paths start at the current folder.
    pub fn build(&self) -> Flow {
        Flow::parse(self.to_yaml())
    }

    /// The text of its file, also for [`Flow::parse_in`].
    pub fn to_yaml(&self) -> String {
        let mut lines: Vec<String> =
            self.keys.0.iter().map(|(key, value)| format!("{}: {value}", json!(key))).collect();
        for (key, entries) in [("variables", &self.variables), ("sources", &self.sources)] {
            lines.extend(entries.first().map(|_| format!("{key}:")));
            lines.extend(entries.iter().map(|(name, value)| format!("  {}: {value}", json!(name))));
        }
        lines.push("transforms:".to_owned());
        lines.extend(self.steps.iter().map(|step| format!("  - {step}")));
        lines.join("\n") + "\n"
    }
}
