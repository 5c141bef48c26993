//! A task: flows and scripts in an order, with the variables that they share, and a schedule.

mod schedule;
pub mod script;
mod step;

use std::sync::Arc;

pub use schedule::{Schedule, Timing, Webhook, moment};
pub use step::{Call, Items, Step, StepKind, Steps};

use crate::datastore::{Configuration, Datastores};
use crate::flow::Variable;
pub use crate::length::Length;
use crate::name::Entries;
use crate::read::{mapping, read_file};
use crate::{Diagnostic, Document, Name, Project};

mapping! {
    /// A task runs flows and scripts, which share its variables.
    #[derive(Debug, Clone)]
    pub struct Task {
        /// The task's name, under which its windows, resume points and runs are kept.
        pub name: Name => named("task"),
        /// Typed values for all of its scripts, flows and workflows.
        pub variables: Entries<Option<Variable>>,
        /// Databases for its own `sql` calls, besides the project's.
        pub datastores: Datastores,
        /// Other settings for those datastores, by the name that `--configuration` may give.
        pub configurations: Entries<Option<Configuration>>,
        /// When `thalweg schedule` and `thalweg serve` run it.
        pub schedule: Option<Schedule> => kept(),
        /// What it does, one step after another.
        pub steps: Steps => required(),
    }
}

/// Reads as much as it can. A step with a mistake is left out.
pub fn parse_task(document: Arc<Document>, project: &Project) -> (Option<Task>, Vec<Diagnostic>) {
    read_file(&document, "task", project)
}

impl Task {
    /// Every step, nested ones too, in the order of the file.
    pub fn walk(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(Step::walk)
    }

    /// The flows and workflows that it names.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.walk().filter_map(|step| match &step.kind {
            StepKind::Flow(call) | StepKind::Workflow(call) => Some(call),
            _ => None,
        })
    }
}
