//! The files that a task names. Each is read once, so that a run takes the very files that were checked.

use std::collections::HashMap;
use std::sync::Arc;

use thalweg_dsl::task::{Call, Step, StepKind};
use thalweg_dsl::{Code, Diagnostic, Document, file_kind};

use super::Task;
use crate::compile::Checked;
use crate::{Flow, Project};

/// By their paths as they were written.
#[derive(Debug, Default)]
pub struct Library {
    pub flows: HashMap<String, Arc<Flow>>,
    pub workflows: HashMap<String, Arc<Task>>,
}

impl Library {
    pub fn flow(&mut self, project: &Project, call: &Call) -> Checked<Arc<Flow>> {
        if let Some(flow) = self.flows.get(&call.file.value) {
            return Ok(flow.clone());
        }
        let flow = Flow::new(read(project, call, "flow", ("task", "workflow"))?, project.clone());
        Ok(self.flows.entry(call.file.value.clone()).or_insert(flow.into()).clone())
    }

    pub fn workflow(&mut self, project: &Project, call: &Call) -> Checked<Arc<Task>> {
        if let Some(task) = self.workflows.get(&call.file.value) {
            return Ok(task.clone());
        }
        let task = Task::new(read(project, call, "task", ("flow", "flow"))?, project.clone());
        Ok(self.workflows.entry(call.file.value.clone()).or_insert(task.into()).clone())
    }

    /// All files that a task leads to, apart from those that cannot be read.
    pub fn read_all(&mut self, task: &Task) {
        let mut open = vec![Arc::new(task.clone())];
        while let Some(task) = open.pop() {
            for step in task.steps().iter().flat_map(Step::walk) {
                match &step.kind {
                    StepKind::Flow(call) => drop(self.flow(&task.project, call)),
                    StepKind::Workflow(call) if !self.workflows.contains_key(&call.file.value) => {
                        open.extend(self.workflow(&task.project, call).ok());
                    }
                    _ => {}
                }
            }
        }
    }

    /// The steps directly within a step, which for a workflow are those of its file.
    pub fn inner<'a>(&'a self, step: &'a Step) -> Vec<&'a Step> {
        match &step.kind {
            StepKind::Workflow(call) => {
                self.workflows.get(&call.file.value).iter().flat_map(|task| task.steps()).collect()
            }
            kind => kind.inner().collect(),
        }
    }
}

/// `other` is the kind of file that it may be mistaken for, with the step that runs those.
fn read(project: &Project, call: &Call, kind: &str, other: (&str, &str)) -> Checked<Arc<Document>> {
    let error = |message| Diagnostic::error(Code::UnknownInput, &call.file.span, message);
    let document = project.read(&project.root.join(&call.file.value)).map_err(|cause| {
        let files = project.files_of_kind(kind);
        let names: Vec<_> =
            files.iter().filter_map(|file| file.strip_prefix(&project.root).unwrap_or(file).to_str()).collect();
        error(cause.to_string()).help("paths start at the project's root").suggest(&call.file.value, names)
    })?;
    if file_kind(&document.text) == Some(other.0) {
        let mistaken = error(format!("this is a {}, not a {kind}", other.0));
        return Err(mistaken.help(format!("run it with `{}: {}`", other.1, call.file.value)).into());
    }
    Ok(document)
}
