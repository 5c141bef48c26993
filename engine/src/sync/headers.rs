//! Sources of files. They need no import: what a flow expects of them is its `schema`, and the names that it uses.

use thalweg_connectors::datastore::{Object, ObjectColumn, Pattern};
use thalweg_connectors::file::{FileSource, SourceSettings};
use thalweg_connectors::{Error, Result, Source as _};
use thalweg_dsl::flow::{self as syntax, Rest, Source};
use thalweg_dsl::{Code, Column, Span, same_name};

use super::Impact;
use super::entry::Entry;
use super::outline::{Outline, Place, Step};
use super::proposal::likeness;
use crate::slot::trace::Note;

/// A name that no column has is taken for a slip in the flow, unless one that nothing uses is at least this like it.
const ALIKE: f64 = 0.7;

/// Files that are not there, and pipes, are left out.
pub fn entries(outline: &Outline, patterns: &[Pattern]) -> Vec<Entry> {
    let entry = |(step, source): (&Step, &Source)| {
        let (Source::File(files), Some(location)) = (source, &step.location) else { return None };
        let is_pipe = outline.flow.project.root.join(location).metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        if location == "-" || is_pipe || !patterns.iter().any(|it| it.matches(&step.name) || it.matches(location)) {
            return None;
        }
        let place = Place::Source(outline.identity.clone(), step.name.value.clone());
        let mut entry = Entry { matches: true, ..Entry::new(outline.flow.name(), &step.name, place) };
        let mut unknown = Vec::new();
        match compare(outline, step, files, &mut unknown) {
            Ok([known, live]) => (entry.known, entry.live) = (Some(object(step, known)), Some(object(step, live))),
            Err(Error::NoFiles { .. }) => return None,
            Err(error) => entry.error = Some(error.to_string()),
        }
        entry = entry.judged();
        // Without a schema, what the flow has lost shows only in its mistakes.
        for change in &mut entry.differences {
            let spots = unknown.iter().filter(|(name, _)| change.column.as_ref() == Some(name));
            change.impact.extend(spots.map(|(_, span)| Impact::at(outline, step_at(outline, span), span)));
        }
        Some(entry)
    };
    outline.sources().filter_map(entry).collect()
}

/// The columns as the flow expects them, and as the files have them.
fn compare(
    outline: &Outline,
    step: &Step,
    files: &syntax::FileSource,
    unknown: &mut Vec<(String, Span)>,
) -> Result<[Vec<Column>; 2]> {
    let declared: Vec<Column> = files.schema.columns.iter().map(|column| column.value.clone()).collect();
    let open = |columns: &[Column], rest: &Rest| {
        FileSource::open(SourceSettings {
            root: outline.flow.project.root.clone(),
            location: step.location.clone().unwrap_or_default(),
            format: files.format.clone(),
            columns: columns.to_vec(),
            rest: rest.clone(),
            skip: outline.target().and_then(|target| target.location.clone()).into_iter().collect(),
            widened: Vec::new(),
            file_column: None,
            line_column: None,
            pipes: Default::default(),
        })
    };
    let source = open(&declared, &files.schema.rest)?;
    let Err(fault) = source.verify() else {
        let (live, mut known) = (source.columns().to_vec(), source.columns().to_vec());
        *unknown = unknown_names(outline);
        unknown.retain(|(name, _)| {
            let unused = live.iter().skip(declared.len()).filter(|column| !is_named(outline, step, &column.name));
            let nearest = unused.max_by(|a, b| likeness(name, &a.name).total_cmp(&likeness(name, &b.name)));
            let nearest = nearest.filter(|column| likeness(name, &column.name) >= ALIKE);
            let position = nearest.and_then(|nearest| live.iter().position(|column| column == nearest));
            let is_lacking = !live.iter().any(|column| same_name(&column.name, name));
            position.filter(|_| is_lacking).inspect(|at| known[*at].name.clone_from(name)).is_some()
        });
        return Ok([known, live]);
    };

    let Ok(mut live) = open(&[], &Rest::Infer).map(|source| source.columns().to_vec()) else { return Err(fault) };
    let is_in = |columns: &[Column], name: &str| columns.iter().position(|column| same_name(&column.name, name));
    if declared.iter().all(|column| is_in(&live, &column.name).is_some()) {
        return Err(fault);
    }
    // A schema has an order and types of its own, which are no difference.
    let mut kept = Vec::new();
    for (position, column) in live.iter_mut().enumerate() {
        if let Some(at) = is_in(&declared, &column.name) {
            column.clone_from(&declared[at]);
            kept.push(position);
        }
    }
    let (mut known, mut in_order) = (declared, kept.into_iter().map(|position| live[position].clone()));
    for column in known.iter_mut().filter(|column| is_in(&live, &column.name).is_some()) {
        *column = in_order.next().unwrap_or_else(|| column.clone());
    }
    Ok([known, live])
}

/// The names that the flow uses and no column has, and those of the target's columns that nothing fills.
fn unknown_names(outline: &Outline) -> Vec<(String, Span)> {
    let own = outline.mistakes.iter().filter(|mistake| mistake.span.document.name == outline.flow.file);
    let named = own.filter_map(|mistake| {
        let name = match mistake.code {
            Code::UnknownColumn => mistake.span.text().trim_matches(['"', '\'', '\\']),
            // A table's column is written nowhere in the flow.
            Code::Unmapped => mistake.message.split('`').nth(1)?,
            _ => return None,
        };
        Some((name.to_owned(), mistake.span.clone()))
    });
    named.collect()
}

fn is_named(outline: &Outline, source: &Step, name: &str) -> bool {
    outline.steps.iter().flat_map(|step| &step.notes).any(|note| {
        let Note::Mention { column, .. } = note else { return false };
        column.namesake.as_ref().is_some_and(|own| own.source == source.name.value && own.column == name)
    })
}

fn step_at<'a>(outline: &'a Outline, span: &Span) -> &'a str {
    let before = outline.steps.iter().filter(|step| step.name.span.range.start <= span.range.start);
    before.max_by_key(|step| step.name.span.range.start).map_or("", |step| &step.name)
}

fn object(step: &Step, columns: Vec<Column>) -> Object {
    let columns = columns.into_iter().map(|column| ObjectColumn::new(column.name, column.ty, "")).collect();
    Object { name: step.name.value.clone(), columns, ..Object::default() }
}
