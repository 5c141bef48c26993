//! `thalweg run`

use std::path::{Path, PathBuf};

use serde::Serialize;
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
    let outcome = runtime::block_on(&options, flow.run(&options))?;
    progress.clear();
    Ok(match outcome {
        Ok(report) => (report, None),
        Err(failure) => (*failure.report, Some(failure.error.into())),
    })
}
