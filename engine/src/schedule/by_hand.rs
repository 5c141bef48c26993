//! What an operator asks of a scheduler that runs.

use std::path::Path;

use chrono::{DateTime, Utc};

use super::Scheduler;
use super::launch::{Launch, parted};
use super::ledger::{self, Ledger};
use crate::attempt::Start;
use crate::history::{NewRun, RunKind, Trigger};
use crate::task::point::{declined, unfinished};
use crate::task::store::Store;
use crate::{Error, Project, Result, Runnable};

impl Scheduler {
    /// Starts one of the project's tasks or flows in the background, and gives its number in the history. The path
    /// starts at the project's root. Call it within a Tokio runtime.
    pub fn start(&self, file: &Path, variables: Vec<(String, String)>) -> Result<Option<i64>> {
        self.start_in(&self.project.in_force()?, file, variables, Start::Anew)
    }

    /// Goes on with the failed or killed task that has this number in the history. Gives the new attempt's number,
    /// except for a window, which waits for its turn.
    pub fn retry(&self, history: i64) -> Result<Option<i64>> {
        let over = || {
            declined(
                &format!("run {history} cannot be resumed"),
                "It has succeeded, or a later run has taken its place.",
            )
        };
        match unfinished(&self.store, history)?.ok_or_else(over)? {
            (id, Some(call)) => {
                let project = if call.is_deployed {
                    self.version_for(id, &self.project.root.join(&call.file))
                } else {
                    Project::find(&self.project.root)
                };
                self.start_in(&project?, &call.file, Vec::new(), Start::Resume(Some(id)))
            }
            (window, None) => {
                ledger::requeue(&self.store, window)?;
                self.asked.notify_one();
                Ok(None)
            }
        }
    }

    /// Lets the window that holds this moment run again from its first step, when there is room.
    pub fn run_again(&self, task: &str, moment: DateTime<Utc>) -> Result<()> {
        self.project.ask_for_window(task, moment).inspect(|()| self.asked.notify_one())
    }

    fn start_in(
        &self,
        project: &Project,
        file: &Path,
        variables: Vec<(String, String)>,
        start: Start,
    ) -> Result<Option<i64>> {
        let wanted = project.identity(&project.root.join(file));
        let mut own = ["task", "flow"].into_iter().flat_map(|kind| project.files_of_kind(kind));
        let foreign = || {
            declined(
                &format!("the project has no task or flow {}", file.display()),
                "Give its path from the project's root.",
            )
        };
        let file = own.find(|own| project.identity(own) == wanted).ok_or_else(foreign)?;
        let held = self.by_hand.clone().try_read_owned().ok().filter(|_| !self.options.cancel.is_cancelled());
        let (held, runnable) = (held.ok_or(Error::Cancelled)?, Runnable::new(project.read(&file)?, project.clone()));
        let (kind, name) = match &runnable {
            Runnable::Flow(flow) => (RunKind::Flow, flow.name().to_owned()),
            Runnable::Task(task) => (RunKind::Task, task.name().to_owned()),
        };
        let run = NewRun { kind, name, file, trigger: Trigger::Monitor, window: None };
        let (Launch { options, recorder }, scheduler) = (self.launch(project, run, variables), self.clone());
        let (number, cancel) = (recorder.id(), options.cancel.clone());
        let run = async move {
            match runnable {
                Runnable::Flow(flow) => ((), flow.run(&options).await.err().map(|failure| failure.error)),
                Runnable::Task(task) => ((), parted(task.resumable(number).attempt(start, &options).await).1),
            }
        };
        tokio::spawn(async move {
            scheduler.see_through(recorder, cancel, run).await;
            drop(held);
        });
        Ok(number)
    }
}

impl Project {
    /// As [`Scheduler::run_again`], for a scheduler in another process.
    pub fn ask_for_window(&self, task: &str, moment: DateTime<Utc>) -> Result<()> {
        Ledger::new(&Store::of(self).into(), task).start_over(moment, true).map(drop)
    }
}
