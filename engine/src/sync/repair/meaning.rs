//! What a flow does with its columns, in a form that is equal for two flows which differ only by a rename.

use std::collections::{BTreeSet, HashMap};

use thalweg_dsl::Type;

use crate::SourceColumn;
use crate::slot::trace::{Choice, Form, Note, Seen};
use crate::sync::outline::{Outline, Step};

#[derive(Debug, PartialEq)]
pub enum Mark {
    Step,
    Reads(Column, Choice),
    Label(String),
    Selects(usize),
    Gives(Vec<Column>),
    Fills(String, Column),
}

type Column = (String, Type, BTreeSet<SourceColumn>);

/// The way back to the old names.
#[derive(Default)]
pub struct Undoing<'a> {
    /// Columns of sources, each with its new name.
    pub moved: &'a [(SourceColumn, &'a str)],
    /// By step, the old and new names of the columns that it fills.
    pub filled: HashMap<&'a str, &'a [(String, String)]>,
}

pub fn meaning(outline: &Outline, undoing: &Undoing) -> Vec<Mark> {
    let sources = outline.sources().count();
    let marks = outline.steps.iter().enumerate().flat_map(|(position, step)| {
        // A source's own keys name its columns and nothing else, and a repair may add to them.
        let notes = step.notes.iter().filter(move |note| position >= sources || matches!(note, Note::Gives(_)));
        std::iter::once(Mark::Step).chain(notes.filter_map(|note| undoing.mark(step, note)))
    });
    marks.collect()
}

impl Undoing<'_> {
    fn mark(&self, step: &Step, note: &Note) -> Option<Mark> {
        Some(match note {
            Note::Mention { column, form: Form::Label, .. } => Mark::Label(column.name.clone()),
            Note::Mention { column, span, choice, .. } => {
                // An entry of `map` that is just a name fills its column as automap did.
                let is_all_of = |note: &Note| matches!(note, Note::Fills { span: own, by_name: false, .. } if own.range == span.range);
                if step.notes.iter().any(is_all_of) {
                    return None;
                }
                Mark::Reads(self.column(column), choice.clone())
            }
            Note::Selects(count) => Mark::Selects(*count),
            Note::Gives(columns) => Mark::Gives(columns.iter().map(|column| self.column(column)).collect()),
            Note::Fills { column, value, .. } => {
                let pairs = self.filled.get(step.name.as_str()).copied().unwrap_or_default();
                let old = pairs.iter().find(|(_, new)| *new == column.value).map_or(&column.value, |(old, _)| old);
                Mark::Fills(old.clone(), self.column(value))
            }
            Note::Step(_) | Note::Uses { .. } | Note::Unnamed { .. } => return None,
        })
    }

    fn column(&self, seen: &Seen) -> Column {
        let old = |now: &SourceColumn| {
            self.moved.iter().find(|(old, new)| old.source == now.source && *new == now.column).map(|(old, _)| old)
        };
        let name = seen.namesake.as_ref().and_then(old).map_or(&seen.name, |old| &old.column);
        (name.clone(), seen.ty.clone(), seen.lineage.iter().map(|now| old(now).unwrap_or(now).clone()).collect())
    }
}
