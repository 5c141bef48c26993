//! A project's tasks and their windows, for anyone who looks on.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;
use thalweg_dsl::{Diagnostic, Severity};

use super::calendar;
use super::ledger::{Ledger, Window};
use crate::task::store::Store;
use crate::{Project, Result, Task, VariableInfo};

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct TaskInfo {
    pub name: String,
    /// From the project's root.
    pub file: PathBuf,
    pub schedule: Option<String>,
    /// When its next new window is due, which in a backfill is past.
    pub next: Option<DateTime<Utc>>,
    pub variables: Vec<VariableInfo>,
    /// The first mistake in the form of its file.
    pub problem: Option<String>,
}

impl Project {
    /// The tasks that a scheduler would run: the deployed ones, if there are any.
    pub fn tasks(&self) -> Result<Vec<TaskInfo>> {
        let (project, store) = (self.deployed()?, Arc::new(Store::of(self)));
        project.files_of_kind("task").iter().map(|file| project.task(file)?.info(&store)).collect()
    }

    /// As [`Self::tasks`], for the flows, which have no schedule.
    pub fn flows(&self) -> Result<Vec<TaskInfo>> {
        let project = self.deployed()?;
        let info = |path: &PathBuf| {
            let (flow, file) = (project.flow(path)?, path.strip_prefix(&self.root).unwrap_or(path));
            let declared = flow.syntax.iter().flat_map(|syntax| &syntax.variables);
            Ok(TaskInfo {
                name: flow.name().to_owned(),
                file: file.strip_prefix(".").unwrap_or(file).to_owned(),
                schedule: None,
                next: None,
                variables: declared.filter_map(|(name, it)| Some(VariableInfo::new(name, it.as_ref()?))).collect(),
                problem: first_mistake(&flow.diagnostics),
            })
        };
        project.files_of_kind("flow").iter().map(info).collect()
    }

    /// The windows that start before a moment and have had their turn, newest first.
    pub fn windows(&self, task: &str, before: Option<DateTime<Utc>>, limit: usize) -> Result<Vec<Window>> {
        Ledger::new(&Store::of(self).into(), task).before(before.unwrap_or(DateTime::<Utc>::MAX_UTC), limit)
    }
}

impl Task {
    fn info(&self, store: &Arc<Store>) -> Result<TaskInfo> {
        let frontier = Ledger::new(store, self.name()).frontier()?;
        let next = self
            .schedule()
            .and_then(|schedule| calendar::due(schedule, frontier.max(schedule.start).unwrap_or_else(Utc::now)));
        Ok(TaskInfo {
            name: self.name().to_owned(),
            file: self.file_from_root(),
            schedule: self.schedule().map(|schedule| schedule.timing.to_string()),
            next,
            variables: self.variables(),
            problem: first_mistake(&self.diagnostics),
        })
    }
}

fn first_mistake(diagnostics: &[Diagnostic]) -> Option<String> {
    diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error).map(ToString::to_string)
}
