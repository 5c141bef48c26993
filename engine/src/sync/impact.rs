//! What a difference touches: in the flows that use the object, and then in those that read what they load.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Serialize;
use thalweg_dsl::flow::Source;
use thalweg_dsl::{Span, fold, same_name};

use super::Change;
use super::dialect::{self, Known};
use super::entry::Entry;
use super::outline::{Outline, Place, Step};
use super::survey::Survey;
use crate::SyncStatus;
use crate::slot::trace::{Note, Seen};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Impact {
    /// Or a task.
    pub flow: String,
    pub step: String,
    /// Set for a column of the target.
    pub column: Option<String>,
    pub file: String,
    pub line: usize,
    /// The table, file or nested flow by which the difference reaches this flow, if it is not its own.
    pub through: Option<String>,
}

impl Impact {
    pub(super) fn at(outline: &Outline, step: &str, span: &Span) -> Self {
        Self::in_file(outline.flow.name(), step, span)
    }

    fn in_file(flow: &str, step: &str, span: &Span) -> Self {
        let (file, line) = (span.document.name.clone(), span.document.position(span.range.start).0);
        Self { flow: flow.to_owned(), step: step.to_owned(), column: None, file, line, through: None }
    }
}

pub struct Impacts<'a> {
    users: HashMap<&'a Place, Vec<(&'a Outline, &'a Step)>>,
    /// The objects and their columns that SQL in a datastore's own dialect names.
    in_dialect: HashMap<Place, Vec<(Option<String>, Impact)>>,
}

impl<'a> Impacts<'a> {
    pub fn new(survey: &Survey, outlines: &'a [Outline]) -> Self {
        let mut impacts = Self { users: HashMap::new(), in_dialect: HashMap::new() };
        if outlines.is_empty() && survey.statements.is_empty() || survey.chosen().all(|it| it.differences.is_empty()) {
            return impacts;
        }
        for outline in outlines {
            for step in &outline.steps {
                step.places.iter().for_each(|place| impacts.users.entry(place).or_default().push((outline, step)));
            }
            for (step, source) in outline.sources() {
                let Source::Sql(read) = source else { continue };
                let at = |bytes| Impact::at(outline, &step.name, &read.sql.span_of(bytes));
                impacts.read(survey, &read.datastore, &read.sql.value, at);
            }
        }
        for statement in &survey.statements {
            let at = |bytes| Impact::in_file(&statement.task, "script", &statement.span_of(bytes));
            impacts.read(survey, &statement.datastore, &statement.sql, at);
        }
        impacts
    }

    fn read(&mut self, survey: &Survey, datastore: &str, sql: &str, at: impl Fn(std::ops::Range<usize>) -> Impact) {
        let Some(store) = survey.store(datastore) else { return };
        let find = |name: &str| Some(Known::unchanged(store.catalog.find(name).ok()??));
        for mention in dialect::read(sql, &find, &str::to_owned).mentions {
            let place = Place::object(datastore, &mention.object);
            self.in_dialect.entry(place).or_default().push((mention.column, at(mention.bytes)));
        }
    }

    pub fn of(&self, entry: &Entry, change: &Change) -> Vec<Impact> {
        let column = change.column.as_deref();
        let mut found = Vec::new();
        let named = self.in_dialect.get(&entry.place).into_iter().flatten();
        found.extend(named.filter(|(own, _)| own.as_deref() == column).map(|(_, impact)| impact.clone()));
        for (outline, step) in self.users.get(&entry.place).into_iter().flatten() {
            let relies_on_key = step.is_target
                && outline
                    .flow
                    .syntax
                    .iter()
                    .flat_map(|it| &it.target)
                    .any(|target| target.mode().is_keyed() && target.key.is_empty());
            if column.is_none() && (change.kind != "key" || relies_on_key) {
                found.push(Impact::at(outline, &step.name, &step.span));
            }
        }
        if column.is_some() || entry.status != SyncStatus::Modified || change.kind == "definition" {
            self.follow(&entry.place, column, &mut found);
        }
        let mut seen = HashSet::new();
        found.retain(|impact| seen.insert(impact.clone()));
        found
    }

    /// Without a column, all of them.
    fn follow(&self, start: &'_ Place, column: Option<&str>, found: &mut Vec<Impact>) {
        let mut open = VecDeque::from([(start.clone(), column.map(fold), None::<String>)]);
        let mut seen = HashSet::from([(start.clone(), column.map(fold))]);
        while let Some((place, column, through)) = open.pop_front() {
            let is_meant = |name: &str| column.as_ref().is_none_or(|column| same_name(column, name));
            for (outline, user) in self.users.get(&place).into_iter().flatten() {
                if user.is_target && through.is_some() {
                    continue;
                }
                let is_touched = |seen: &Seen| {
                    seen.lineage.iter().any(|origin| origin.source == user.name.value && is_meant(&origin.column))
                };
                let at =
                    |step: &Step, span| Impact { through: through.clone(), ..Impact::at(outline, &step.name, span) };
                found.extend(
                    declarations(outline, user).filter(|(name, _)| is_meant(name)).map(|(_, span)| at(user, span)),
                );
                for (step, note) in
                    outline.steps.iter().flat_map(|step| step.notes.iter().map(move |note| (step, note)))
                {
                    match note {
                        Note::Mention { column: seen, span, .. }
                            if column.is_some() && is_touched(seen) && !step.is_target =>
                        {
                            found.push(at(step, span));
                        }
                        Note::Fills { column, value, span, .. } => {
                            let is_own = std::ptr::eq(step, *user) && is_meant(column);
                            if !is_own && !is_touched(value) {
                                continue;
                            }
                            found.push(Impact {
                                column: step.is_target.then(|| column.value.clone()),
                                ..at(step, span)
                            });
                            // Those who read a changed table are reached without going through its loads.
                            for next in step.places.iter().filter(|next| step.is_target && *next != start) {
                                if seen.insert((next.clone(), Some(fold(column)))) {
                                    open.push_back((
                                        next.clone(),
                                        Some(fold(column)),
                                        Some(shown(outline, step, next)),
                                    ));
                                }
                            }
                        }
                        _ => {}
                    }
                }
            }
        }
    }
}

/// The columns that a source of files lists.
fn declarations<'a>(outline: &'a Outline, step: &'a Step) -> impl Iterator<Item = (&'a str, &'a Span)> {
    let files = outline.sources().find_map(|(own, source)| match source {
        Source::File(files) if std::ptr::eq(own, step) => Some(files),
        _ => None,
    });
    files.into_iter().flat_map(|files| &files.schema.columns).map(|column| (&*column.name, &column.span))
}

fn shown(outline: &Outline, target: &Step, place: &Place) -> String {
    match (place, target.object()) {
        (Place::Object(..), Some((datastore, object))) => format!("{datastore}.{}", object.name),
        (Place::Flow(_), _) => outline.flow.file.clone(),
        _ => thalweg_connectors::file::shown(target.location.as_deref().unwrap_or_default()),
    }
}
