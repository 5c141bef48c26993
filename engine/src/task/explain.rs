//! What a task will do, for people and for tools.

use std::path::Path;

use serde::Serialize;
use thalweg_dsl::shown_value;
use thalweg_dsl::task::{Step, StepKind};

use super::check::Checker;
use super::library::Library;
use super::{Task, label, place};
use crate::{Explanation, Options, Result};

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct TaskExplanation {
    pub task: String,
    pub schedule: Option<String>,
    pub variables: Vec<VariableInfo>,
    /// Each step before those within it, through all workflows.
    pub steps: Vec<TaskStepExplanation>,
    /// Each flow once, unless its columns are known only when it runs.
    pub flows: Vec<Explanation>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct TaskStepExplanation {
    /// How many steps it lies in.
    pub depth: usize,
    /// Its keyword. `else` and `catch` stand beside the step that they belong to.
    pub kind: &'static str,
    pub name: String,
    pub place: String,
    /// What its flow loads.
    pub target: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct VariableInfo {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    /// Without secrets.
    pub default: Option<String>,
}

impl Task {
    /// Checks the task, and tells what it would do.
    pub fn explain(&self, options: &Options) -> Result<TaskExplanation> {
        let mut checker = Checker::new(self, options, false);
        checker.calls = Some(Vec::new());
        checker.check()?;
        let calls = checker.calls.unwrap_or_default().into_iter();
        let flows: Vec<_> =
            calls.filter_map(|(flow, options)| Some((flow.explain(&options).ok()?, flow.file))).collect();
        let mut outline = Outline { task: self, library: &checker.library, flows: &flows, steps: Vec::new() };
        outline.add(self.steps(), 0);
        Ok(TaskExplanation {
            task: self.name().to_owned(),
            schedule: self.schedule().map(|schedule| schedule.timing.to_string()),
            variables: self.variables(),
            steps: outline.steps,
            flows: flows.into_iter().map(|(flow, _)| flow).collect(),
        })
    }

    pub(crate) fn variables(&self) -> Vec<VariableInfo> {
        let declared = self.syntax.iter().flat_map(|syntax| super::scope::declared(syntax));
        declared.filter_map(|(name, variable)| Some(VariableInfo::new(&name, &variable?))).collect()
    }
}

impl VariableInfo {
    pub(crate) fn new(name: &str, variable: &thalweg_dsl::flow::Variable) -> Self {
        let default = variable.default.as_ref().map(|default| shown_value(name, &default.value).into_owned());
        Self { name: name.to_owned(), ty: variable.ty.to_string(), default }
    }
}

impl TaskExplanation {
    /// A flowchart in which a step that holds others is a frame.
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart TD".to_owned()];
        // For each open frame: whether its steps follow each other, and the last of them.
        let mut frames = vec![(true, None)];
        for (number, step) in self.steps.iter().enumerate() {
            lines.extend(frames.drain(step.depth + 1..).map(|_| "end".to_owned()));
            let text = format!("{} {}", step.kind, step.name);
            let escaped = |c: char| {
                if c.is_alphanumeric() || " ._/".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
            };
            let node = format!("s{number}[\"{}\"]", text.trim_end().chars().map(escaped).collect::<String>());
            let (is_sequence, last) = &mut frames[step.depth];
            let link = last.replace(number).filter(|_| *is_sequence).map(|last| format!("s{last} --> s{number}"));
            lines.extend(link);
            if self.steps.get(number + 1).is_some_and(|next| next.depth > step.depth) {
                lines.push(format!("subgraph {node}"));
                frames.push((step.kind != "parallel", None));
            } else {
                lines.push(node);
            }
        }
        lines.extend(frames.drain(1..).map(|_| "end".to_owned()));
        lines.join("\n  ")
    }
}

struct Outline<'a> {
    task: &'a Task,
    library: &'a Library,
    flows: &'a [(Explanation, String)],
    steps: Vec<TaskStepExplanation>,
}

impl Outline<'_> {
    fn add<'s>(&mut self, steps: impl IntoIterator<Item = &'s Step>, depth: usize) {
        for step in steps {
            let line = |kind, name, target| TaskStepExplanation { depth, kind, name, place: place(step), target };
            let file = if let StepKind::Flow(call) = &step.kind {
                Some(self.task.project.root.join(&call.file.value))
            } else {
                None
            };
            let flow = self.flows.iter().find(|(_, known)| file.as_deref() == Some(Path::new(known)));
            self.steps.push(line(step.kind.keyword(), label(step), flow.map(|(flow, _)| flow.target.clone())));
            let (first, kind, second) = match &step.kind {
                StepKind::If { then, otherwise, .. } => (then, "else", otherwise),
                StepKind::Try { body, catch } => (body, "catch", catch),
                _ => {
                    self.add(self.library.inner(step), depth + 1);
                    continue;
                }
            };
            self.add(first.iter(), depth + 1);
            self.steps.extend((!second.is_empty()).then(|| line(kind, String::new(), None)));
            self.add(second.iter(), depth + 1);
        }
    }
}
