//! What `sync --apply` would write. All of it is worked out and checked in memory first.

mod choices;
mod fixtures;
mod flow;
mod meaning;
mod queries;
mod renames;
mod review;
mod subscriptions;

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use thalweg_dsl::{Code, Diagnostic, Editor, Text};

use super::entry::Entry;
use super::outline::{Outline, Place};
use super::survey::Survey;
use super::{Comparison, Proposal, TypeSuggestion, types};
use crate::datastore::Catalog;
use crate::subscriptions::Renamed;
use crate::{Error, FileChange, Flow, Project, Result, SyncStatus, write_all};
use choices::Decisions;
pub(super) use review::mistakes_made;

#[derive(Debug, Clone, Default)]
pub struct SyncChoices {
    /// Each as `--rename` takes it. With nothing after the `=`, the column or object was not renamed.
    pub renames: Vec<String>,
    /// `DATASTORE.OBJECT`
    pub forget: Vec<String>,
    /// The suggestions that are accepted.
    pub types: Vec<TypeSuggestion>,
}

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Repair {
    /// Proposals that flows depend on, and that are neither chosen nor declined. While there are any, the rest is empty.
    pub open: Vec<Proposal>,
    /// Of flows, tasks and tests.
    pub edits: Vec<FileChange>,
    pub catalog: Vec<FileChange>,
    /// The suggestions that remain.
    pub types: Vec<TypeSuggestion>,
    /// What the user must look at, since it could not be repaired or checked.
    pub notes: Vec<String>,
    /// What would be wrong afterwards.
    pub mistakes: Vec<Diagnostic>,
    /// How many of the chosen objects stay as they are because they could not be compared.
    pub failed: usize,
    project: Project,
    /// The flows that may have subscriptions, as they were, each with the renames that those must follow.
    subscribed: Vec<(Flow, Vec<Renamed>)>,
}

/// The project as it would be so far.
struct Draft<'a> {
    survey: &'a Survey,
    project: Project,
    edited: BTreeSet<PathBuf>,
    filed: BTreeSet<PathBuf>,
    notes: Vec<String>,
    mistakes: Vec<Diagnostic>,
}

impl Comparison {
    /// Works out how to take the objects in as they are now. Writes nothing.
    pub fn repair(&self, choices: &SyncChoices) -> Result<Repair> {
        let mask = &self.survey.options.mask;
        let mut repair = self.draft(choices).map_err(|error| mask.error(error))?;
        mask.diagnostics(&mut repair.mistakes);
        Ok(repair)
    }

    fn draft(&self, choices: &SyncChoices) -> Result<Repair> {
        let survey = &*self.survey;
        let mut decisions = Decisions::new(survey, choices)?;
        let (project, [edited, filed]) = (survey.project.clone(), Default::default());
        let mut draft = Draft { survey, project, edited, filed, notes: Vec::new(), mistakes: Vec::new() };
        draft.rename_in_queries(&mut decisions.renamed);
        let open = decisions.open(survey);
        if !open.is_empty() {
            return Ok(Repair { open, mistakes: draft.mistakes, ..Repair::default() });
        }
        draft.rename(&decisions.renamed)?;
        draft.make_room(&decisions.renamed)?;

        let renamed = draft.project.clone();
        let decided: HashSet<&Place> = decisions.renamed.iter().map(|subject| &subject.place).collect();
        let is_forgotten = |entry: &Entry| entry.file.as_ref().is_some_and(|file| decisions.forgotten.contains(file));
        let rest: Vec<&Entry> =
            survey.chosen().filter(|it| !decided.contains(&it.place) && !is_forgotten(it)).collect();
        let taken = rest.iter().filter(|entry| ![SyncStatus::Existing, SyncStatus::Error].contains(&entry.status));
        draft.file(taken.map(|entry| entry.live_file()).collect::<Result<Vec<_>>>()?.into_iter().flatten());
        for subject in decisions.renamed.iter().filter(|subject| subject.is_filed) {
            draft.put(subject.catalog.as_ref(), &subject.live)?;
        }

        let mut types = Vec::new();
        if draft.mistakes.is_empty() && (survey.scope.types || !draft.filed.is_empty() || !draft.edited.is_empty()) {
            let outlines;
            (outlines, types) = draft.retype(&choices.types)?;
            draft.mistakes = mistakes_made(survey, &renamed, &draft.project, &outlines, &draft.edited)?;
        }
        draft.forget(&decisions.forgotten);
        let failed = rest.iter().filter(|entry| entry.status == SyncStatus::Error).count();
        let [edits, catalog] = [&draft.edited, &draft.filed].map(|paths| draft.changes(paths));
        let Draft { notes, mistakes, .. } = draft;
        let subscribed = survey.outlines.iter().filter_map(|it| subscriptions::of(it, &decisions.renamed)).collect();
        Ok(Repair { open, edits, catalog, types, notes, mistakes, failed, project: survey.project.clone(), subscribed })
    }
}

impl Repair {
    /// All files, or none. It refuses while a proposal is open or a mistake would remain.
    pub fn write(&self) -> Result<()> {
        let undecided = self.open.chunk_by(|a, b| a.old == b.old).map(|proposals| {
            let Proposal { old, new, argument, .. } = &proposals[0];
            let message = format!("flows use {old}, which may have been renamed to `{new}`");
            Diagnostic::error(Code::Drift, &Text::detached("--rename", argument).span, message)
                .help(format!("if it was, pass `--rename {argument}`; if it is gone, `--rename {old}=`"))
        });
        let mistakes: Vec<Diagnostic> = undecided.chain(self.mistakes.iter().cloned()).collect();
        if !mistakes.is_empty() {
            return Err(Error::Mistakes(mistakes));
        }
        crate::subscriptions::renamed(&self.project, &self.subscribed)?;
        write_all(&self.project.root, &[&self.edits[..], &self.catalog].concat())
    }
}

impl Draft<'_> {
    fn edit(&mut self, file: impl Into<PathBuf>, text: String) {
        let file = file.into();
        self.project = self.project.with_files([(file.clone(), Some(text))]);
        self.edited.insert(file);
    }

    fn file(&mut self, files: impl IntoIterator<Item = (PathBuf, Option<String>)>) {
        let files = files.into_iter().inspect(|(path, _)| _ = self.filed.insert(path.clone()));
        self.project = self.project.with_files(files.collect::<Vec<_>>());
    }

    fn put(&mut self, catalog: Option<&Catalog>, object: &thalweg_connectors::datastore::Object) -> Result<()> {
        let text = Catalog::text(object)?;
        self.file(catalog.map(|catalog| (catalog.path(&object.name), Some(text))));
        Ok(())
    }

    /// Gives the flows as they are then, and the suggestions that remain. A new type may call for another further on.
    fn retype(&mut self, accepted: &[TypeSuggestion]) -> Result<(Vec<Outline>, Vec<TypeSuggestion>)> {
        let mut accepted = accepted.to_vec();
        loop {
            let outlines = Outline::of_all(&self.project, &self.survey.options);
            let suggestions = types::suggest(self.survey, &outlines);
            let is_due = |it: &&TypeSuggestion| it.in_schema && accepted.iter().any(|chosen| chosen.is_about(it));
            let due: Vec<&TypeSuggestion> = suggestions.iter().filter(is_due).collect();
            if due.is_empty() {
                return Ok((outlines, suggestions));
            }
            accepted.retain(|chosen| !due.iter().any(|it| it.is_about(chosen)));
            for of_flow in due.chunk_by(|a, b| a.file == b.file) {
                let file = &of_flow[0].file;
                let Some(mut editor) = Editor::new(&self.project.read(file.as_ref())?) else { continue };
                of_flow.iter().flat_map(|it| &it.edit).for_each(|(name, ty)| editor.replace_value(name, ty));
                self.edit(file, editor.finish());
            }
        }
    }

    fn forget(&mut self, files: &BTreeSet<PathBuf>) {
        for outline in &self.survey.outlines {
            for (datastore, object) in outline.steps.iter().filter_map(|step| step.object()) {
                if self.survey.store(datastore).is_some_and(|store| files.contains(&store.catalog.path(&object.name))) {
                    let (flow, object) = (&outline.flow.file, &object.name);
                    self.notes
                        .push(format!("{flow} uses {datastore}.{object}, so its next run will import that again"));
                }
            }
        }
        self.file(files.iter().map(|file| (file.clone(), None)));
    }

    fn changes(&self, paths: &BTreeSet<PathBuf>) -> Vec<FileChange> {
        let change = |path: &PathBuf| {
            let [old, new] =
                [&self.survey.project, &self.project].map(|project| project.files.text(path, u64::MAX).ok());
            (old != new).then(|| FileChange { path: path.clone(), old, new })
        };
        paths.iter().filter_map(change).collect()
    }
}
