//! Tasks: flows and scripts in an order, checked as a whole, and resumed from the step that failed.

pub(crate) mod check;
mod explain;
pub(crate) mod journal;
pub(crate) mod library;
pub(crate) mod point;
mod report;
pub(crate) mod scope;
pub(crate) mod script;
pub(crate) mod store;
pub(crate) mod webhook;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use thalweg_dsl::task::{self as syntax, Schedule, Step, parse_task};
use thalweg_dsl::{Diagnostic, Document, file_kind};

pub use explain::{TaskExplanation, TaskStepExplanation, VariableInfo};
pub use report::{TaskFailure, TaskReport};
pub(crate) use store::renamed;

use self::library::Library;
use crate::project::open_file;
use crate::{Flow, Options, Project, Result};

/// A task file, read but not yet checked.
#[derive(Debug, Clone)]
pub struct Task {
    /// As messages name it.
    pub(crate) file: String,
    pub(crate) project: Project,
    pub(crate) syntax: Option<Arc<syntax::Task>>,
    /// Mistakes in the form of its file and the project's.
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) is_resumable: bool,
    pub(crate) history: Option<i64>,
}

/// A file that can be run.
#[derive(Debug, Clone)]
pub enum Runnable {
    Flow(Box<Flow>),
    Task(Box<Task>),
}

impl Runnable {
    /// Reads the file once, so it may be a pipe.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        open_file(path.as_ref()).map(|(document, project)| Self::new(document, project))
    }

    pub fn new(document: Arc<Document>, project: Project) -> Self {
        match file_kind(&document.text) {
            Some("task") => Self::Task(Task::new(document, project).into()),
            _ => Self::Flow(Flow::new(document, project).into()),
        }
    }
}

impl Task {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        open_file(path.as_ref()).map(|(document, project)| Self::new(document, project))
    }

    pub fn new(document: Arc<Document>, project: Project) -> Self {
        let file = document.name.clone();
        let (syntax, diagnostics) = parse_task(document, &project.settings);
        let diagnostics = [&project.diagnostics[..], &diagnostics].concat();
        Self { file, project, syntax: syntax.map(Arc::new), diagnostics, is_resumable: false, history: None }
    }

    pub fn name(&self) -> &str {
        self.syntax.as_ref().map_or("", |syntax| &syntax.name)
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The same task, whose runs note under `.thalweg/` how far they have come. `history` is the next run's number
    /// in the history, if it is recorded.
    pub fn resumable(&self, history: Option<i64>) -> Self {
        Self { is_resumable: true, history, ..self.clone() }
    }

    /// Finds every mistake in its steps, flows and workflows, and gives the warnings if there is none.
    pub fn check(&self, options: &Options) -> Result<Vec<Diagnostic>> {
        check::Checker::new(self, options, false).check()
    }

    /// The names that the targets of its flows give as `output`.
    pub fn outputs(&self) -> BTreeSet<String> {
        let mut library = Library::default();
        library.read_all(self);
        library.flows.values().filter_map(|flow| Some(flow.output()?.to_owned())).collect()
    }

    pub(crate) fn schedule(&self) -> Option<&Schedule> {
        self.syntax.as_ref()?.schedule.as_ref()
    }

    pub(crate) fn file_from_root(&self) -> PathBuf {
        self.project.files.key(Path::new(&self.file))
    }

    pub(crate) fn steps(&self) -> &[Step] {
        self.syntax.as_ref().map_or(&[], |syntax| &syntax.steps)
    }
}

impl Project {
    pub fn task(&self, path: &Path) -> Result<Task> {
        Ok(Task::new(self.read(path)?, self.clone()))
    }
}

/// What people are shown for a step: its name, or else what tells it from others of its kind.
pub(crate) fn label(step: &Step) -> String {
    use syntax::StepKind::*;
    const SHOWN: usize = 60;
    let text = match (&step.name, &step.kind) {
        (Some(name), _) | (_, Sync(name) | ForEach { variable: name, .. }) => name.as_str(),
        (_, Flow(call) | Workflow(call)) => return call.file.value.clone(),
        (_, If { condition, .. } | While { condition, .. }) => &condition.value,
        (_, Script(_) | Parallel(_) | Steps(_) | Try { .. }) => "",
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(SHOWN).collect()
}

/// `file:line`
pub(crate) fn place(step: &Step) -> String {
    format!("{}:{}", step.span.document.name, step.span.document.position(step.span.range.start).0)
}
