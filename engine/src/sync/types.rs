//! Target columns that cannot hold every value of their input, and the types that could.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use thalweg_connectors::value::{Fit, common_type, fit};
use thalweg_dsl::{Name, Span, Type, same_name};

use super::outline::{Outline, Place};
use super::survey::Survey;
use crate::slot::trace::Note;

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct TypeSuggestion {
    pub flow: String,
    pub target: String,
    pub column: String,
    pub from: String,
    pub to: String,
    /// The type of the values that fill it.
    pub input: String,
    pub file: String,
    pub line: usize,
    /// Whether the type stands in the flow's `schema`, where a repair can change it.
    pub in_schema: bool,
    /// What makes the change in a table, if its datastore has a statement for that. Thalweg never runs it.
    pub statement: Option<String>,
    /// The column's name in the `schema`, and its new declaration.
    #[serde(skip)]
    pub(super) edit: Option<(Span, String)>,
}

impl TypeSuggestion {
    /// Whether both are about one column of one flow.
    pub fn is_about(&self, other: &Self) -> bool {
        self.file == other.file && self.column == other.column
    }
}

/// For the flows as they would be. Unless the scope asks for all, only where a type is no longer what it was.
pub fn suggest(survey: &Survey, outlines: &[Outline]) -> Vec<TypeSuggestion> {
    let before: HashMap<_, _> = survey.outlines.iter().map(|outline| (&outline.identity, outline)).collect();
    let chosen: HashSet<&Place> = survey.chosen().map(|entry| &entry.place).collect();
    let mut suggestions = Vec::new();
    for outline in outlines {
        let is_chosen = survey.scope.patterns.is_empty() || outline.places().any(|place| chosen.contains(place));
        for (column, ty, input) in fillings(outline).filter(|(_, ty, input)| fit(input, ty) != Fit::Always) {
            let mut then = before.get(&outline.identity).into_iter().flat_map(|outline| fillings(outline));
            // Either side may have been renamed, so the types say more than the name.
            let is_as_before = then.any(|(name, ty_then, input_then)| {
                (ty_then, input_then) == (ty, input) && (name.value == column.value || !has(outline, name))
            });
            if survey.scope.types && is_chosen || !is_as_before {
                suggestions.extend(suggestion(survey, outline, column, ty, input));
            }
        }
    }
    suggestions
}

/// The target's columns that the flow fills, with their types and those of their values.
fn fillings(outline: &Outline) -> impl Iterator<Item = (&Name, &Type, &Type)> {
    outline.target().into_iter().flat_map(|target| &target.notes).filter_map(|note| match note {
        Note::Fills { column, ty, value, .. } => Some((column, ty, &value.ty)),
        _ => None,
    })
}

fn has(outline: &Outline, name: &str) -> bool {
    fillings(outline).any(|(column, ..)| column.value == name)
}

fn suggestion(survey: &Survey, outline: &Outline, column: &Name, ty: &Type, input: &Type) -> Option<TypeSuggestion> {
    let (step, target) = (outline.target()?, outline.flow.syntax.as_ref()?.target.as_ref()?);
    let wider = Some(common_type(ty, input)).filter(|wider| fit(input, ty) == Fit::Checked && wider != ty);
    let to = wider.filter(|wider| wider.is_text() == ty.is_text()).unwrap_or_else(|| input.clone());
    let declared = target.schema.iter().flatten().find(|declared| same_name(&declared.name, column));
    let edit = declared.map(|it| (it.span.clone(), format!("{to}{}", if it.not_null { " not null" } else { "" })));
    let (shown, statement) = match step.object() {
        Some((datastore, table)) => {
            let statement =
                survey.store(datastore).and_then(|it| it.live.as_ref().ok()?.alteration(table, column, &to));
            (format!("{datastore}.{}", table.name), statement)
        }
        None => (thalweg_connectors::file::shown(&declared.and(target.file.as_ref())?.value), None),
    };
    Some(TypeSuggestion {
        flow: outline.flow.name().to_owned(),
        target: shown,
        column: column.value.clone(),
        from: ty.to_string(),
        to: to.to_string(),
        input: input.to_string(),
        file: outline.flow.file.clone(),
        line: column.span.document.position(column.span.range.start).0,
        in_schema: edit.is_some(),
        statement,
        edit,
    })
}
