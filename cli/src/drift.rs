//! Shows how the datastores differ from the catalog, and what can be done about it.

use clap::builder::styling::Style;
use thalweg_engine::{ComparedObject, Comparison, Impact, Repair, SyncStatus, TypeSuggestion, printable};

use crate::error::Result;
use crate::table::{Column, table};
use crate::terminal::{self, BAD, BOLD, DIM, GOOD, count, number};

pub fn objects(comparison: &Comparison) -> Result {
    let objects = || comparison.objects.iter();
    let name = |object: &ComparedObject| format!("{}.{}", object.datastore, object.name);
    if objects().next().is_some() {
        terminal::show(table([
            Column::new("status", objects().map(|object| object.status.to_string())),
            Column::new("object", objects().map(name)),
            Column::new("kind", objects().map(|object| &object.kind)),
        ]))?;
    }
    for object in objects().filter(|object| object.error.is_some() || !object.differences.is_empty()) {
        let mut lines = vec![format!("\n{BOLD}{}{BOLD:#}", printable(&name(object)))];
        lines.extend(object.error.iter().flat_map(|error| indented(error, BAD)));
        for change in &object.differences {
            lines.extend(indented(&change.text, Style::new()));
            lines.extend(change.impact.iter().map(impact));
        }
        terminal::show(lines.join("\n"))?;
    }
    Ok(())
}

fn indented(text: &str, style: Style) -> impl Iterator<Item = String> {
    text.lines()
        .enumerate()
        .map(move |(at, line)| format!("{}{style}{}{style:#}", if at == 0 { "  " } else { "      " }, printable(line)))
}

fn impact(Impact { flow, step, column, file, line, through, .. }: &Impact) -> String {
    let column = column.iter().map(|column| format!(", target column {column}"));
    let rest: String = column.chain(through.iter().map(|place| format!(", through {place}"))).collect();
    format!("    {}:{line}  {DIM}{}{DIM:#}", printable(file), printable(&format!("{flow} > {step}{rest}")))
}

/// The proposals, or else the edits that the choices lead to, and then the types.
pub fn advice(comparison: &Comparison, repair: Option<&Repair>) -> Result {
    if repair.is_none() && !comparison.renames.is_empty() {
        let renames = || comparison.renames.iter();
        terminal::show("")?;
        terminal::show(table([
            Column::new(
                "if it was renamed, pass",
                renames().map(|it| format!("--rename {}", terminal::shell_word(&it.argument))),
            ),
            Column::new("why it may be", renames().map(|it| &it.evidence)),
        ]))?;
    }
    for edit in repair.iter().flat_map(|repair| &repair.edits) {
        terminal::show("")?;
        terminal::diff(&edit.diff())?;
    }
    repair.map_or(&comparison.types, |repair| &repair.types).iter().try_for_each(suggestion)
}

fn suggestion(it: &TypeSuggestion) -> Result {
    let TypeSuggestion { file, line, target, column, from, to, input, .. } = it;
    let what = format!("{file}:{line}: `{column}` of {target} is {from}, and its input is {input}; suggested: {to}");
    let how = match &it.statement {
        Some(statement) => statement,
        None if it.in_schema => "`thalweg sync --types --apply` changes the schema",
        None => "its datastore has no statement that changes this column's type",
    };
    terminal::show(format!("\n{}\n  {}", printable(&what), printable(how)))
}

pub fn summary(comparison: &Comparison) {
    let with = |status| comparison.objects.iter().filter(|object| object.status == status).count() as u64;
    let counts = SyncStatus::ALL.into_iter().filter(|status| with(*status) > 0);
    let counts: Vec<String> =
        counts.map(|it| format!("{} {}", number(with(it)), it.to_string().to_lowercase())).collect();
    let (objects, colon) =
        (count(comparison.objects.len() as u64, "object"), if counts.is_empty() { "" } else { ": " });
    terminal::tell(format!("{GOOD}Compared{GOOD:#} {objects}{colon}{}", counts.join(", ")));
}
