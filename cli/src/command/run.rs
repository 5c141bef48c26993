//! `thalweg run`

use std::path::PathBuf;

use serde::Serialize;
use thalweg_engine::history::{NewRun, Recorder, RunKind, Trigger};
use thalweg_engine::{Diagnostic, Flow, Options, Project, Report, Runnable, Task};

use crate::arguments::{OnCluster, Resources, Variables};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::{runtime, summary, task, terminal};

#[derive(Debug, clap::Args)]
pub struct Run {
    #[command(flatten)]
    call: Call,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    resources: Resources,

    #[command(flatten)]
    cluster: OnCluster,
}

#[derive(Debug, clap::Args)]
struct Call {
    /// The flow's or the task's file
    file: PathBuf,

    /// Go on with the task's last run from the step that failed, with the variables as they were
    #[arg(long)]
    resume: bool,

    /// Print the report as one JSON object in place of the summary, also when the run fails
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome<'a, R> {
    #[serde(flatten)]
    report: &'a R,
    error: Option<String>,
    diagnostics: &'a [Diagnostic],
}

impl Run {
    pub fn execute(self) -> Result {
        let (call, options) = (self.call, self.cluster.spread(self.resources.limit(self.variables.options())));
        match Runnable::open(&call.file) {
            Ok(Runnable::Task(task)) => call.task(&task, options),
            Ok(Runnable::Flow(_)) if call.resume => call.end(&Report::default(), Some(Error::FlowResumed)),
            Ok(Runnable::Flow(flow)) => call.flow(&flow, options),
            Err(error) => call.end(&Report::default(), Some(error.into())),
        }
    }
}

impl Call {
    fn flow(&self, flow: &Flow, mut options: Options) -> Result {
        let progress = Progress::of(&mut options);
        let recorder = self.record(flow.project(), RunKind::Flow, flow.name(), &mut options);
        let outcome = runtime::block_on(&options, flow.run(&options))?;
        progress.clear();
        let (report, error) =
            outcome.map_or_else(|failure| (*failure.report, Some(failure.error)), |report| (report, None));
        recorder.finish(error.as_ref()).inspect(|note| terminal::note(note));
        if !self.json && error.is_none() {
            summary::show(&report);
        }
        self.end(&report, error.map(Error::from))
    }

    fn task(&self, task: &Task, mut options: Options) -> Result {
        let progress = task::listen(&mut options, self.json);
        let recorder = self.record(task.project(), RunKind::Task, task.name(), &mut options);
        let task = task.resumable(recorder.id());
        let run = async { if self.resume { task.resume(&options).await } else { task.run(&options).await } };
        let outcome = runtime::block_on(&options, run)?;
        progress.clear();
        let (report, error) =
            outcome.map_or_else(|failure| (*failure.report, Some(failure.error)), |report| (report, None));
        recorder.finish(error.as_ref()).inspect(|note| terminal::note(note));
        if !self.json {
            task::summarize(&report);
        }
        self.end(
            &report,
            error.map(|cause| match report.can_resume {
                true => Error::Resumable { cause, file: self.file.clone() },
                false => Error::from(cause),
            }),
        )
    }

    fn record(&self, project: &Project, kind: RunKind, name: &str, options: &mut Options) -> Recorder {
        let (name, file) = (name.to_owned(), self.file.clone());
        Recorder::attach(project, NewRun { kind, name, file, trigger: Trigger::Command, window: None }, options)
    }

    fn end(&self, report: &impl Serialize, error: Option<Error>) -> Result {
        if self.json {
            let diagnostics = error.as_ref().map(Error::diagnostics).unwrap_or_default();
            terminal::json(&Outcome { report, error: error.as_ref().map(Error::to_string), diagnostics })?;
        }
        error.map_or(Ok(()), Err)
    }
}
