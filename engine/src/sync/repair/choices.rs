//! What the user's words for renames and for objects to forget refer to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use thalweg_connectors::datastore::{Object, Pattern};
use thalweg_dsl::{Code, Diagnostic, Text, same_name};

use super::SyncChoices;
use super::renames::Subject;
use crate::sync::entry::Entry;
use crate::sync::impact::Impacts;
use crate::sync::outline::Place;
use crate::sync::survey::{Store, Survey};
use crate::sync::{Change, Proposal, proposal};
use crate::{Result, SyncStatus};

const FORMS: &str = "write DATASTORE.OBJECT.OLD=NEW for a column, DATASTORE.OLD=NEW for an object, \
                     or FLOW.SOURCE.OLD=NEW for a file's header";

#[derive(Default)]
pub struct Decisions {
    pub renamed: Vec<Subject>,
    /// The objects, and the columns of objects, that are said to be gone.
    declined: Vec<(Place, Option<String>)>,
    /// Files of the catalog.
    pub forgotten: BTreeSet<PathBuf>,
}

struct Argument<'a> {
    old: &'a str,
    new: &'a str,
    text: Text,
}

impl Decisions {
    pub fn new(survey: &Survey, choices: &SyncChoices) -> Result<Self> {
        let mut decisions = Self::default();
        for name in &choices.forget {
            decisions.forgotten.extend(files_of(survey, name)?);
        }
        let mut of_columns = Vec::new();
        for written in &choices.renames {
            let (old, new) = written.split_once('=').unwrap_or_default();
            let argument = Argument { old: old.trim(), new: new.trim(), text: Text::detached("--rename", written) };
            if !argument.old.contains('.') {
                return Err(argument.mistake(Code::BadValue, "this names no rename".into()).help(FORMS).into());
            }
            match in_datastore(survey, argument.old).map(|(store, name)| (store, store.catalog.find(name))) {
                Some((store, Ok(Some(known)))) => decisions.rename_object(store, Some(known), &argument)?,
                _ => of_columns.push(argument),
            }
        }
        of_columns.iter().try_for_each(|argument| decisions.rename_column(survey, argument))?;
        decisions.renamed.retain(|subject| !subject.columns.is_empty() || subject.is_renamed());
        decisions.renamed.iter().try_for_each(Subject::check_names)?;
        Ok(decisions)
    }

    fn rename_object(&mut self, store: &Store, known: Option<Object>, argument: &Argument) -> Result<()> {
        let old = known.as_ref().map_or(argument.old.split_once('.').map_or("", |(_, name)| name), |known| &known.name);
        if argument.new.is_empty() {
            self.declined.push((Place::object(&store.name, old), None));
            return Ok(());
        }
        let datastore = store.live.clone()?;
        let in_schema = old.split_once('.').map(|(schema, _)| format!("{schema}.{}", argument.new));
        let mut found = in_schema.iter().map(String::as_str).chain([argument.new]).map(|name| datastore.describe(name));
        let Some(live) = found.find_map(Result::transpose).transpose()? else {
            let message = format!("`{}` has no object `{}`", store.name, known.as_ref().map_or(old, |_| argument.new));
            let (names, unknown) = (datastore.list(&Pattern::all())?, argument.mistake(Code::UnknownObject, message));
            let wanted = known.as_ref().map_or(old.rsplit_once('.').map_or(old, |(name, _)| name), |_| argument.new);
            return Err(unknown.suggest(wanted, names.iter().map(String::as_str)).into());
        };
        let subject = match known.clone() {
            Some(known) => Subject::new(store, Some(known), live),
            None => Subject::new(store, None, live).formerly(store, old),
        };
        self.renamed.retain(|other| other.place != subject.place);
        self.renamed.push(subject);
        Ok(())
    }

    fn rename_column(&mut self, survey: &Survey, argument: &Argument) -> Result<()> {
        let mut subjects: Vec<(usize, &str)> = Vec::new();
        let datastore = in_datastore(survey, argument.old);
        if let Some((store, rest)) = datastore {
            for (at, _) in rest.match_indices('.') {
                subjects.extend(self.subject(store, &rest[..at], argument)?.map(|subject| (subject, &rest[at + 1..])));
            }
            subjects.truncate(1);
        }
        if subjects.is_empty() {
            subjects.extend(survey.entries.iter().filter_map(|entry| self.file_subject(survey, entry, argument.old)));
        }
        match datastore {
            Some((store, _)) if subjects.is_empty() => return self.rename_object(store, None, argument),
            None if subjects.is_empty() => {
                let message = "this starts with no datastore, and with no source of files that can be read".into();
                return Err(argument.mistake(Code::UnknownDatastore, message).help(FORMS).into());
            }
            _ => {}
        }
        for (at, old) in subjects {
            let subject = &mut self.renamed[at];
            match argument.new {
                "" => self.declined.push((subject.place.clone(), Some(old.to_owned()))),
                new => subject.rename(old, new, &argument.text.span)?,
            }
        }
        Ok(())
    }

    /// Its position in `renamed`.
    fn subject(&mut self, store: &Store, name: &str, argument: &Argument) -> Result<Option<usize>> {
        if let Some(at) = self.renamed.iter().position(|it| it.is_in(&store.name) && it.answers_to(name)) {
            return Ok(Some(at));
        }
        let known = store.catalog.find(name)?;
        match (store.now(name, known.as_ref())?, known) {
            (Some(live), known) => self.renamed.push(Subject::new(store, known, live)),
            (None, None) => return Ok(None),
            (None, Some(Object { name, .. })) => {
                let gone = argument.mistake(Code::Drift, format!("{}.{name} is gone", store.name));
                return Err(gone.help(format!("if it was renamed, add `--rename {}.{name}=NEW`", store.name)).into());
            }
        }
        Ok(Some(self.renamed.len() - 1))
    }

    /// A source of files answers to `FLOW.SOURCE`, to `SOURCE` and to its path.
    fn file_subject<'a>(&mut self, survey: &Survey, entry: &Entry, old: &'a str) -> Option<(usize, &'a str)> {
        let (Place::Source(..), Some(known), Some(live)) = (&entry.place, &entry.known, &entry.live) else {
            return None;
        };
        let mut steps = survey.outlines.iter().flat_map(|outline| &outline.steps);
        let path = steps.find(|step| step.places.contains(&entry.place))?.location.clone()?;
        let column = [format!("{}.{}", entry.group, entry.name), path, entry.name.clone()].iter().find_map(|name| {
            old.split_at_checked(name.len()).filter(|(start, _)| same_name(start, name))?.1.strip_prefix('.')
        })?;
        let at = self.renamed.iter().position(|subject| subject.place == entry.place).unwrap_or_else(|| {
            self.renamed.push(Subject::of_files(entry, known.clone(), live.clone()));
            self.renamed.len() - 1
        });
        Some((at, column))
    }

    /// The proposals that must be answered: taking such a column for gone could change what flows load.
    pub fn open(&self, survey: &Survey) -> Vec<Proposal> {
        let (impacts, mut open) = (Impacts::new(survey, &survey.outlines), Vec::new());
        for entry in survey.chosen().filter(|it| !it.file.as_ref().is_some_and(|file| self.forgotten.contains(file))) {
            let subject = self.renamed.iter().find(|subject| subject.place == entry.place);
            let is_open = |column: Option<&str>| {
                let is_meant = |own: Option<&str>| same_name(own.unwrap_or_default(), column.unwrap_or_default());
                let change = Change { column: column.map(str::to_owned), ..Change::of_object("removed", "") };
                !self.declined.iter().any(|(place, own)| *place == entry.place && is_meant(own.as_deref()))
                    && !subject.iter().flat_map(|it| &it.columns).any(|(old, _)| is_meant(Some(old)))
                    && (entry.file.is_none() || !impacts.of(entry, &change).is_empty())
            };
            match (subject.map(|it| &it.live).or(entry.live.as_ref()), &entry.known) {
                (None, Some(_)) if entry.status == SyncStatus::Deleted && is_open(None) => {
                    open.extend(proposal::of(survey, entry));
                }
                (Some(live), Some(known)) if entry.status != SyncStatus::Existing => {
                    let is_taken = |name: &str| subject.iter().flat_map(|it| &it.columns).any(|(_, new)| new == name);
                    let lost =
                        proposal::of_columns(entry, known, live).into_iter().filter(|(old, _)| is_open(Some(old)));
                    open.extend(lost.flat_map(|(_, proposals)| proposals).filter(|it| !is_taken(&it.new)));
                }
                _ => {}
            }
        }
        open
    }
}

impl Argument<'_> {
    fn mistake(&self, code: Code, message: String) -> Diagnostic {
        Diagnostic::error(code, &self.text.span, message)
    }
}

fn in_datastore<'a>(survey: &'a Survey, name: &'a str) -> Option<(&'a Store, &'a str)> {
    name.match_indices('.').find_map(|(at, _)| Some((survey.store(&name[..at])?, &name[at + 1..])))
}

/// The object may be a pattern, or the name of a file that cannot be read.
fn files_of(survey: &Survey, written: &str) -> Result<Vec<PathBuf>> {
    let mistake = |code, message: String| Diagnostic::error(code, &Text::detached("--forget", written).span, message);
    let Some((store, name)) = in_datastore(survey, written) else {
        let unknown = mistake(Code::UnknownDatastore, "this starts with no datastore".into());
        return Err(unknown.help("write DATASTORE.OBJECT").into());
    };
    if let Ok(Some(object)) = store.catalog.find(name) {
        return Ok(vec![store.catalog.path(&object.name)]);
    }
    let named = store.catalog.entries(survey.options.lanes())?.into_iter().map(|(file, object)| {
        (object.map_or_else(|_| file.file_stem().unwrap_or_default().display().to_string(), |it| it.name), file)
    });
    let (chosen, others): (Vec<_>, Vec<_>) = named.partition(|(own, _)| Pattern::new(name).matches(own));
    if chosen.is_empty() {
        let unknown = mistake(Code::UnknownObject, format!("the catalog of `{}` has no `{name}`", store.name));
        return Err(unknown.suggest(name, others.iter().map(|(own, _)| own.as_str())).into());
    }
    Ok(chosen.into_iter().map(|(_, file)| file).collect())
}
