//! Checks the project as it would be.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use thalweg_dsl::{Code, Diagnostic, Severity};

use crate::slot::trace::Note;
use crate::sync::outline::{Outline, is_written};
use crate::sync::survey::Survey;
use crate::{Error, Project, Result};

/// The mistakes of the `edited` files, and those that others did not have. `outlines` are of the project `after`, and
/// `renamed` has its flows with a catalog that has gained no column yet.
pub fn mistakes_made(
    survey: &Survey,
    renamed: &Project,
    after: &Project,
    outlines: &[Outline],
    edited: &BTreeSet<PathBuf>,
) -> Result<Vec<Diagnostic>> {
    let mut mistakes = Vec::new();
    let failed = failures(after, survey);
    let earlier =
        if failed.is_empty() { HashMap::new() } else { failures(&survey.project, survey).into_iter().collect() };
    for (file, error) in failed {
        match (error, earlier.get(&file).filter(|_| !edited.contains(&file))) {
            (Error::Mistakes(now), then) => {
                let then = if let Some(Error::Mistakes(then)) = then { &then[..] } else { &[] };
                let is_new = |it: &Diagnostic| {
                    it.severity == Severity::Error && then.iter().all(|old| old.message != it.message)
                };
                mistakes.extend(now.into_iter().filter(is_new));
            }
            (error, None) => return Err(error),
            (_, Some(_)) => {}
        }
    }
    let grown = survey.chosen().filter(|entry| entry.differences.iter().any(|change| change.is_addition()));
    let grown: HashSet<_> = grown.map(|entry| &entry.place).collect();
    for outline in outlines.iter().filter(|it| it.is_sound() && it.places().any(|place| grown.contains(place))) {
        let before = Outline::of(
            outline.flow_in(renamed, renamed.read(Path::new(&outline.flow.file))?),
            &survey.options,
            Vec::new(),
        );
        mistakes.extend(captured(&before, outline));
    }
    let mut seen = HashSet::new();
    mistakes.retain(|mistake| seen.insert((mistake.span.to_string(), mistake.message.clone())));
    Ok(mistakes)
}

fn failures(project: &Project, survey: &Survey) -> Vec<(PathBuf, Error)> {
    let failure = |(file, verdict): (PathBuf, Result<_>)| match verdict.err()? {
        // A variable that is set for some files is unknown to the others.
        Error::Mistakes(all) => {
            let own = all.into_iter().filter(|it| it.span.document.name != survey.options.setter());
            Some((file, Error::Mistakes(own.collect())))
        }
        other => Some((file, other)),
    };
    project.check_all(&survey.options).into_iter().filter_map(failure).collect()
}

/// A name that meant an alias or a column of an outer query means an added column of that name instead.
fn captured(before: &Outline, after: &Outline) -> Vec<Diagnostic> {
    let written = |outline: &Outline| {
        let notes = outline.steps.iter().filter(|step| !step.is_target).flat_map(|step| &step.notes);
        let written = notes.filter_map(|note| match note {
            Note::Mention { column, span, choice, .. } if is_written(column, span) => {
                Some((span.clone(), choice.input.clone()))
            }
            _ => None,
        });
        written.collect::<Vec<_>>()
    };
    let then: HashSet<_> = written(before).into_iter().map(|(span, input)| (span.range, input)).collect();
    let now = written(after)
        .into_iter()
        .filter(|(span, input)| before.is_sound() && !then.contains(&(span.range.clone(), input.clone())));
    let mistake = |(span, _)| {
        Diagnostic::error(Code::AmbiguousName, &span, "this would come to mean a column that was added")
            .help("say which input it is of, or give the alias another name")
    };
    now.map(mistake).collect()
}
