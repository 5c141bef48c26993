//! `thalweg check`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use thalweg_engine::{Diagnostic, Options, Project, Runnable};

use crate::arguments::Variables;
use crate::error::{Error, Result};
use crate::terminal::{self, GOOD, count};

#[derive(Debug, clap::Args)]
pub struct Check {
    /// The flows' and tasks' files; `thalweg.yaml` stands for all of its project [default: this project]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    variables: Variables,

    /// Also print the findings as one JSON object
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn execute(self) -> Result {
        let files = verdicts(self.files, &self.variables.options())?;
        if files.is_empty() {
            return Err(Error::NoFlows);
        }
        let (checked, tasks) = (files.len() as u64, files.keys().filter(|file| is_task(file)).count() as u64);
        let mut diagnostics: Vec<Diagnostic> = Vec::new();
        let mut failures: Vec<Error> = Vec::new();
        for outcome in files.into_values() {
            let outcome = outcome.map_err(Error::from);
            for diagnostic in outcome.as_ref().map_or_else(Error::diagnostics, Vec::as_slice) {
                // A mistake in the project file comes with each flow.
                if !diagnostics.contains(diagnostic) {
                    terminal::diagnostic(diagnostic);
                    diagnostics.push(diagnostic.clone());
                }
            }
            failures.extend(outcome.err());
        }

        let others: Vec<&Error> = failures.iter().filter(|error| error.diagnostics().is_empty()).collect();
        others.iter().for_each(|error| error.show());
        if self.json {
            let status = if failures.is_empty() { "succeeded" } else { "failed" };
            let errors: Vec<String> = others.iter().map(ToString::to_string).collect();
            terminal::json(&json!({"status": status, "diagnostics": diagnostics, "errors": errors}))?;
        }
        let failed = failures.len() as u64;
        let (noun, all) = match (checked - tasks, tasks) {
            (flows, 0) => ("flow", count(flows, "flow")),
            (0, tasks) => ("task", count(tasks, "task")),
            (flows, tasks) => ("file", format!("{} and {}", count(flows, "flow"), count(tasks, "task"))),
        };
        if failed > 0 {
            return Err(Error::CheckFailed {
                failed,
                checked,
                noun,
                is_mistake: failures.iter().any(Error::is_mistake),
            });
        }
        terminal::tell(format!("{GOOD}Checked{GOOD:#} {all}: no mistakes"));
        Ok(())
    }
}

/// What the check of each file found.
fn verdicts(
    mut named: Vec<PathBuf>,
    options: &Options,
) -> Result<BTreeMap<PathBuf, thalweg_engine::Result<Vec<Diagnostic>>>> {
    if named.is_empty() {
        named.push(Project::FILE.into());
    }
    let mut verdicts = BTreeMap::new();
    for file in named {
        match file.parent().filter(|_| file.ends_with(Project::FILE)) {
            Some(folder) => verdicts.extend(Project::find(folder)?.check_all(options)),
            None => drop(verdicts.entry(file).or_insert_with_key(|file| thalweg_engine::check(file, options))),
        }
    }
    Ok(verdicts)
}

fn is_task(file: &Path) -> bool {
    file.is_file() && matches!(Runnable::open(file), Ok(Runnable::Task(_)))
}
