//! The task step `sync`: takes in what was added, and fails on drift that a flow would not survive.

use std::collections::BTreeSet;

use thalweg_dsl::{Code, Diagnostic};

use super::entry::Entry;
use super::outline::Outline;
use super::repair::mistakes_made;
use super::survey::Survey;
use super::{Comparison, SyncScope};
use crate::{Error, FileChange, Flow, Options, Result, SyncStatus, write_all};

/// `declaring` sees the datastore. Gives a line for each object that is taken in, and takes in none if it fails.
pub fn unattended(declaring: &Flow, datastore: &thalweg_dsl::Name, options: &Options) -> Result<Vec<String>> {
    let (project, scope) = (&declaring.project, SyncScope { all: true, ..SyncScope::default() });
    let comparison = Comparison::of(Survey::take(project, options, &scope, Some((datastore, declaring)))?)?;
    let Comparison { objects, failures, survey, .. } = &comparison;
    failures.first().cloned().map_or(Ok(()), Err)?;

    let (mut taken, mut lines, mut mistakes): (Vec<Entry>, Vec<String>, Vec<Diagnostic>) = Default::default();
    for (entry, object) in survey.chosen().zip(objects) {
        let shown = format!("{}.{}", entry.group, entry.name);
        let is_used = survey.outlines.iter().any(|outline| outline.places().any(|place| *place == entry.place));
        let breaking = object.differences.iter().filter(|change| change.is_breaking() && !change.impact.is_empty());
        let mut causes: Vec<String> =
            breaking.map(|it| format!("{}, which {}:{} uses", it.text, it.impact[0].file, it.impact[0].line)).collect();
        causes.extend(entry.error.clone().filter(|_| is_used));
        let changes = object.differences.iter().filter(|change| change.kind != "order");
        let changes: Vec<&str> = changes.filter_map(|change| change.text.lines().next()).collect();
        if !causes.is_empty() {
            let drift = Diagnostic::error(Code::Drift, &datastore.span, format!("{shown}: {}", causes.join("; ")));
            mistakes.push(drift.help("`thalweg sync` shows all that this breaks, and repairs the flows"));
        } else if entry.status == SyncStatus::New || entry.status == SyncStatus::Modified && !changes.is_empty() {
            let what = if changes.is_empty() { "it is new".to_owned() } else { changes.join("; ") };
            lines.push(format!("took in {shown}: {what}"));
            taken.push(in_known_order(entry.clone()));
        }
    }
    let files: Vec<_> = taken.iter().map(Entry::live_file).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    if mistakes.is_empty() && taken.iter().any(|entry| entry.status == SyncStatus::Modified) {
        let after = project.with_files(files.clone());
        mistakes = mistakes_made(survey, project, &after, &Outline::of_all(&after, options), &BTreeSet::new())?;
    }
    if !mistakes.is_empty() {
        return Err(Error::Mistakes(mistakes));
    }
    if project.version().is_some() {
        let catalog = &survey.stores[0].catalog;
        return taken.iter().flat_map(|entry| &entry.live).try_for_each(|live| catalog.save(live)).map(|()| lines);
    }
    let change =
        |(path, new): (std::path::PathBuf, _)| FileChange { old: project.files.text(&path, u64::MAX).ok(), path, new };
    write_all(&project.root, &files.into_iter().map(change).collect::<Vec<_>>()).map(|()| lines)
}

/// A flow may count on the order of the columns that a star brings, so added ones come last.
fn in_known_order(mut entry: Entry) -> Entry {
    if let (Some(known), Some(live)) = (&entry.known, &mut entry.live) {
        let position = |name: &str| known.columns.iter().position(|column| column.name == name).unwrap_or(usize::MAX);
        live.columns.sort_by_cached_key(|column| (column.write_only, position(&column.name)));
    }
    entry
}
