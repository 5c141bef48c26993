//! `thalweg run`

use std::path::{Path, PathBuf};

use serde::Serialize;
use thalweg_engine::history::{NewRun, Recorder, RunKind, Trigger};
use thalweg_engine::{Diagnostic, Flow, Options, Report};

use crate::arguments::{Resources, Variables};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::{runtime, summary, terminal};

#[derive(Debug, clap::Args)]
pub struct Run {
    /// The flow's file
    file: PathBuf,

    #[command(flatten)]
    variables: Variables,

    /// Print the report as one JSON object in place of the summary, also when the run fails
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    resources: Resources,
}

#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    report: &'a Report,
    error: Option<String>,
    diagnostics: &'a [Diagnostic],
}

impl Run {
    pub fn execute(self) -> Result {
        let options = self.resources.limit(self.variables.options());
        let (report, error) = run(&self.file, options).unwrap_or_else(|error| (Report::default(), Some(error)));
        if self.json {
            let diagnostics = error.as_ref().map(Error::diagnostics).unwrap_or_default();
            terminal::json(&Outcome { report: &report, error: error.as_ref().map(Error::to_string), diagnostics })?;
        } else if error.is_none() {
            summary::show(&report);
        }
        error.map_or(Ok(()), Err)
    }
}

fn run(file: &Path, mut options: Options) -> Result<(Report, Option<Error>)> {
    let flow = Flow::open(file)?;
    let progress = Progress::of(&mut options);
    let (name, file) = (flow.name().to_owned(), file.to_owned());
    let run = NewRun { kind: RunKind::Flow, name, file, trigger: Trigger::Command, window: None };
    let recorder = Recorder::attach(flow.project(), run, &mut options);
    let outcome = runtime::block_on(&options, flow.run(&options))?;
    progress.clear();
    if let Some(note) = recorder.finish(outcome.as_ref().err().map(|failure| &failure.error)) {
        terminal::note(&note);
    }
    Ok(match outcome {
        Ok(report) => (report, None),
        Err(failure) => (*failure.report, Some(failure.error.into())),
    })
}
