//! `thalweg check`

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::json;
use thalweg_engine::{Diagnostic, Project};

use crate::arguments::Variables;
use crate::error::{Error, Result};
use crate::terminal::{self, GOOD, count};

#[derive(Debug, clap::Args)]
pub struct Check {
    /// The flows' files; `thalweg.yaml` stands for all flows of its project [default: this project]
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
        let files = flow_files(self.files)?;
        if files.is_empty() {
            return Err(Error::NoFlows);
        }
        let options = self.variables.options();
        let mut diagnostics: Vec<Diagnostic> = Vec::new();
        let mut failures: Vec<Error> = Vec::new();
        for file in &files {
            let outcome = thalweg_engine::check(file, &options).map_err(Error::from);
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
        let (failed, checked) = (failures.len() as u64, files.len() as u64);
        if failed > 0 {
            return Err(Error::CheckFailed { failed, checked, is_mistake: failures.iter().any(Error::is_mistake) });
        }
        terminal::tell(format!("{GOOD}Checked{GOOD:#} {}: no mistakes", count(checked, "flow")));
        Ok(())
    }
}

fn flow_files(mut named: Vec<PathBuf>) -> Result<BTreeSet<PathBuf>> {
    if named.is_empty() {
        named.push(Project::FILE.into());
    }
    let mut files = BTreeSet::new();
    for file in named {
        match file.parent().filter(|_| file.ends_with(Project::FILE)) {
            Some(folder) => files.extend(Project::find(folder)?.files_of_kind("flow")),
            None => files.extend([file]),
        }
    }
    Ok(files)
}
