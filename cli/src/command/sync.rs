//! `thalweg sync`

use std::io::{self, IsTerminal};

use serde_json::json;
use thalweg_engine::{Comparison, Proposal, Repair, SyncChoices, SyncScope, SyncStatus, TypeSuggestion, printable};

use crate::arguments::{Folder, Variables};
use crate::drift;
use crate::error::{Error, Result};
use crate::terminal::{self, BOLD, DIM, GOOD, count};

#[derive(Debug, clap::Args)]
pub struct Sync {
    /// Only these datastores, and the objects that match; `*` is any text, and `?` one character
    #[arg(value_name = "DATASTORE|PATTERN")]
    patterns: Vec<String>,

    /// Only the objects that are new, existing, modified, deleted or in error
    #[arg(long, value_name = "STATUS", value_delimiter = ',')]
    status: Vec<SyncStatus>,

    /// Also the objects that the catalog lacks
    #[arg(long)]
    all: bool,

    /// Exit with 1 if anything has drifted
    #[arg(long, conflicts_with = "apply")]
    check: bool,

    /// Take the objects in as they are now, and repair the flows
    #[arg(long)]
    apply: bool,

    /// Say that a column was renamed; DATASTORE.OLD=NEW for an object, FLOW.SOURCE.OLD=NEW for a file's header
    #[arg(long, value_name = "DATASTORE.OBJECT.OLD=NEW")]
    rename: Vec<String>,

    /// Remove an object from the catalog, and never from the database
    #[arg(long, value_name = "DATASTORE.OBJECT")]
    forget: Vec<String>,

    /// Review each target column that is narrower than its input; with --apply, accept the types for files
    #[arg(long)]
    types: bool,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    folder: Folder,

    /// Print one JSON object in place of the list
    #[arg(long)]
    json: bool,
}

impl Sync {
    pub fn execute(self) -> Result {
        let scope = SyncScope { patterns: self.patterns, statuses: self.status, all: self.all, types: self.types };
        let comparison = self.folder.project()?.compare(&self.variables.options(), &scope)?;
        if !self.json {
            drift::objects(&comparison)?;
        }
        let mut repair = None;
        if self.apply || !self.rename.is_empty() || !self.forget.is_empty() {
            let choices = SyncChoices { renames: self.rename, forget: self.forget, types: Vec::new() };
            let asks = self.apply && io::stdin().is_terminal() && io::stderr().is_terminal();
            repair = Some(decide(&comparison, choices, asks, self.apply && self.types)?);
        }
        if !self.json {
            drift::advice(&comparison, repair.as_ref())?;
        }
        let written = repair.as_ref().filter(|_| self.apply).map(Repair::write);
        if self.json {
            terminal::json(&as_json(&comparison, repair.as_ref(), matches!(written, Some(Ok(())))))?;
        }
        repair.iter().flat_map(|repair| &repair.notes).for_each(|note| terminal::note(note));
        match (written, &repair) {
            (Some(Err(error)), _) => {
                Error::from(error.clone()).show();
                return Err(Error::NotRepaired { is_mistake: error.is_mistake() });
            }
            (Some(Ok(())), Some(Repair { edits, catalog, failed, .. })) => {
                let (edits, catalog) = (count(edits.len() as u64, "file"), count(catalog.len() as u64, "file"));
                terminal::tell(format!("{GOOD}Wrote{GOOD:#} {catalog} of the catalog, and repaired {edits}"));
                if *failed > 0 {
                    return Err(Error::NotCompared(*failed as u64));
                }
                return Ok(());
            }
            (_, Some(repair)) => {
                repair.mistakes.iter().for_each(terminal::diagnostic);
                terminal::note("nothing was written; add `--apply` for that");
            }
            _ => drift::summary(&comparison),
        }
        match comparison.failures.first() {
            Some(failure) => Err(failure.clone().into()),
            None if self.check && comparison.has_drift() => Err(Error::Drifted),
            None => Ok(()),
        }
    }
}

/// Each answer may raise further questions: about a renamed table's columns, or a type further on.
fn decide(comparison: &Comparison, mut choices: SyncChoices, asks: bool, accepts_types: bool) -> Result<Repair> {
    let mut seen: Vec<TypeSuggestion> = Vec::new();
    loop {
        let repair = comparison.repair(&choices)?;
        if let Some(proposals) = repair.open.chunk_by(|a, b| a.old == b.old).next().filter(|_| asks) {
            choices.renames.push(pick(proposals)?);
            continue;
        }
        let accepted = choices.types.len();
        for suggestion in repair.types.iter().filter(|suggestion| suggestion.in_schema) {
            if !seen.iter().any(|other| other.is_about(suggestion)) {
                seen.push(suggestion.clone());
                let is_accepted = if asks { accept(suggestion)? } else { accepts_types };
                choices.types.extend(is_accepted.then(|| suggestion.clone()));
            }
        }
        if choices.types.len() == accepted {
            return Ok(repair);
        }
    }
}

/// The answer, as `--rename` would give it.
fn pick(proposals: &[Proposal]) -> Result<String> {
    let old = &proposals[0].old;
    terminal::tell(format!("\nWhat became of {BOLD}{}{BOLD:#}?", printable(old)));
    for (number, Proposal { new, evidence, .. }) in (1..).zip(proposals) {
        terminal::tell(format!("  {number}  renamed to {}  {DIM}{evidence}{DIM:#}", printable(new)));
    }
    terminal::tell("  0  it is gone");
    loop {
        match answer("Type a number: ")?.parse::<usize>() {
            Ok(0) => return Ok(format!("{old}=")),
            Ok(number) if number <= proposals.len() => return Ok(proposals[number - 1].argument.clone()),
            _ => {}
        }
    }
}

fn accept(TypeSuggestion { file, line, column, from, to, .. }: &TypeSuggestion) -> Result<bool> {
    let question = format!("{file}:{line}: change `{column}` from {from} to {to}? [y/N] ");
    Ok(["y", "yes"].contains(&&*answer(&printable(&question))?.to_lowercase()))
}

fn answer(question: &str) -> Result<String> {
    terminal::prompt(question);
    io::stdin().lines().next().and_then(io::Result::ok).map(|line| line.trim().to_owned()).ok_or(Error::Unanswered)
}

fn as_json(comparison: &Comparison, repair: Option<&Repair>, applied: bool) -> serde_json::Value {
    let mut all = json!({"drift": comparison.has_drift(), "applied": applied, "objects": comparison.objects});
    all["renames"] = json!(comparison.renames);
    all["types"] = json!(repair.map_or(&comparison.types, |repair| &repair.types));
    if let Some(Repair { open, edits, catalog, notes, mistakes, .. }) = repair {
        let edits: Vec<_> =
            edits.iter().map(|edit| json!({"file": edit.path.display().to_string(), "diff": edit.diff()})).collect();
        let catalog: Vec<_> = catalog.iter().map(|change| change.path.display().to_string()).collect();
        all["repair"] =
            json!({"open": open, "edits": edits, "catalog": catalog, "notes": notes, "diagnostics": mistakes});
    }
    all
}
