//! Repairs SQL in a datastore's own dialect: that of sources, which the datastore then checks, and that of scripts.

use std::collections::HashSet;

use thalweg_connectors::datastore::{Datastore, Object};
use thalweg_dsl::flow::Source;
use thalweg_dsl::{Code, Diagnostic, Editor, Text};

use super::Draft;
use super::renames::{Subject, is_among, is_named, renamed};
use crate::Result;
use crate::datastore::{Catalog, describe_query};
use crate::sync::dialect::{self, Known, Reading};
use crate::sync::survey::Store;

impl Draft<'_> {
    /// Adds each query that changes, or whose columns do, to the `subjects`.
    pub(super) fn rename_in_queries(&mut self, subjects: &mut Vec<Subject>) {
        let (mut queries, mut seen) = (Vec::new(), HashSet::new());
        for (_, source) in self.survey.outlines.iter().flat_map(|outline| outline.sources()) {
            let Source::Sql(source) = source else { continue };
            let (sql, name) = (source.sql.value.trim(), Catalog::query_name(&source.sql.value));
            let Some(store) = self.survey.store(&source.datastore) else { continue };
            let Some((live, reading)) = read(store, sql, subjects) else { continue };
            if !seen.insert((&store.name, name.clone())) {
                continue;
            }
            let new = Text::detached("", sql).with(&reading.edits);
            let described = describe_query(live, &new).map_err(|error| format!("it would still fail: {error}"));
            match reading.obstacle.map_or(described, Err) {
                Ok(live) => {
                    let known = store.catalog.get(&name).ok().flatten();
                    let columns = new_names(known.as_ref(), &live, reading.carried);
                    let back: Vec<_> = columns.iter().map(|(old, new)| (new.clone(), old.clone())).collect();
                    let before = Object { name, definition: Some(sql.to_owned()), ..renamed(&live, &back) };
                    let (is_filed, edits) = (known.is_some(), reading.edits);
                    let subject = Subject::new(store, known.or(Some(before)), live);
                    queries.push(Subject { is_filed, columns, edits, ..subject });
                }
                Err(cause) => {
                    let message = format!("this query cannot be repaired, since {cause}");
                    let mistake = Diagnostic::error(Code::Drift, &source.sql.span, message);
                    self.mistakes.push(mistake.help("change it by hand, and run this command again"));
                }
            }
        }
        for mut query in queries {
            for chosen in subjects.extract_if(.., |subject| subject.place == query.place) {
                query.columns.retain(|(old, _)| chosen.columns.iter().all(|(own, _)| own != old));
                query.columns.extend(chosen.columns);
            }
            subjects.push(query);
        }
    }

    pub(super) fn rename_in_scripts(&mut self, subjects: &[Subject]) -> Result<()> {
        for of_task in self.survey.statements.chunk_by(|a, b| a.file == b.file) {
            let document = self.project.read(&of_task[0].file)?;
            let Some(mut editor) = Editor::new(&document) else { continue };
            for statement in of_task {
                let Some(store) = self.survey.store(&statement.datastore) else { continue };
                let Some((_, reading)) = read(store, &statement.sql, subjects) else { continue };
                let old_names = subjects.iter().filter(|it| it.is_in(&store.name)).flat_map(|subject| {
                    let own = subject.is_renamed().then(|| bare(&subject.before.name));
                    own.into_iter().chain(subject.columns.iter().map(|(old, _)| old.as_str()))
                });
                let unexplained = old_names.into_iter().find(|old| is_among(old, &reading.unexplained));
                if let Some(doubt) =
                    reading.obstacle.clone().or(unexplained.map(|old| format!("it may still name `{old}`")))
                {
                    self.notes.push(format!("{}: look at this SQL, since {doubt}", statement.span_of(0..0)));
                }
                for ((start, end), text) in reading.edits.iter().filter(|_| reading.obstacle.is_none()) {
                    let escaped =
                        text.chars().flat_map(|c| "'\\[]{}".contains(c).then_some('\\').into_iter().chain([c]));
                    editor.replace(&statement.span_of(*start..*end), &escaped.collect::<String>());
                }
            }
            let text = editor.finish();
            if text != document.text {
                self.edit(&of_task[0].file, text);
            }
        }
        Ok(())
    }
}

/// `None` if the SQL names none of the subjects.
fn read<'a>(store: &'a Store, sql: &str, subjects: &[Subject]) -> Option<(&'a dyn Datastore, Reading)> {
    let (live, own) = (&**store.live.as_ref().ok()?, || subjects.iter().filter(|subject| subject.is_in(&store.name)));
    let words = dialect::read(sql, &|_| None, &str::to_owned).words;
    own().find(|subject| is_among(bare(&subject.before.name), &words))?;
    let find = |name: &str| {
        let is_meant =
            |it: &&Subject| is_named(&it.before, name) || is_named(&it.before, name.trim_start_matches("main."));
        match own().find(is_meant) {
            Some(subject) => Some(Known {
                object: subject.before.clone(),
                new_name: subject.is_renamed().then(|| subject.live.name.clone()),
                new_columns: subject.columns.clone(),
            }),
            None => live.describe(name).ok()?.map(Known::unchanged),
        }
    };
    Some((live, dialect::read(sql, &find, &|name| live.quoted(name))))
}

fn bare(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The result's columns that are renamed: those that are carried, and those that a database names by their text.
fn new_names(known: Option<&Object>, live: &Object, mut pairs: Vec<(String, String)>) -> Vec<(String, String)> {
    let has = |object: &Object, name: &str| object.columns.iter().any(|column| column.name == name);
    pairs.retain(|(old, new)| has(live, new) && known.is_none_or(|known| has(known, old)));
    for known in known.iter().filter(|known| known.columns.len() == live.columns.len()) {
        for (old, new) in known.columns.iter().zip(&live.columns) {
            if old.native.is_empty() && !has(live, &old.name) && pairs.iter().all(|(own, _)| *own != old.name) {
                pairs.push((old.name.clone(), new.name.clone()));
            }
        }
    }
    pairs
}
