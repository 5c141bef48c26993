//! Repairs one flow.
//!
//! A renamed column is followed to each name that was bound to it, up to a `select` that names it and so keeps the old
//! name for all that follows. Where that would change the flow's meaning, as when a star takes the name to the target,
//! the source gets a `rename` instead.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::keywords::{RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_TABLE_ALIAS};
use thalweg_dsl::flow::{History, Source, StepKind};
use thalweg_dsl::{Code, Diagnostic, Document, Editor, Name, Span, Text, quoted, same_name};

use super::meaning::{Undoing, meaning};
use super::renames::Subject;
use crate::bind::Term;
use crate::compile::{Checked, Mistakes};
use crate::slot::trace::{Form, Note, Seen};
use crate::steps::target::automap::loose;
use crate::sync::outline::{Outline, Place, Step, is_written};
use crate::{Options, Project, SourceColumn};

/// For each source and step, the old and new names of its columns.
#[derive(Debug, Default)]
pub struct Outcome {
    /// As a source has them before its `rename`.
    pub read: HashMap<String, Vec<(String, String)>>,
    pub given: HashMap<String, Vec<(String, String)>>,
}

pub struct Mending<'a> {
    before: &'a Outline,
    /// The steps that read, call or load something renamed.
    uses: Vec<(&'a Step, &'a Subject)>,
    /// Each renamed column of a source or a reply, with its new name.
    moved: Vec<(SourceColumn, &'a str)>,
}

impl<'a> Mending<'a> {
    pub fn new(before: &'a Outline, subjects: &HashMap<Place, &'a Subject>) -> Self {
        let used = |step: &'a Step| Some((step, *subjects.get(step.places.first()?)?));
        let uses: Vec<_> = before.steps.iter().filter_map(used).collect();
        let moved = uses.iter().filter(|(step, _)| !step.is_target).flat_map(|(step, subject)| {
            let column = |old: &String| SourceColumn { source: step.name.value.clone(), column: old.clone() };
            subject.columns.iter().map(move |(old, new)| (column(old), new.as_str()))
        });
        Self { before, moved: moved.collect(), uses }
    }

    /// Its new text, for a project that has the new names. `None` if it has no need of one.
    pub fn repair(&self, project: &Project, options: &Options) -> Checked<Option<(String, Outcome)>> {
        let Some((first, _)) = self.uses.first() else { return Ok(None) };
        let (document, wanted) = (&first.span.document, meaning(self.before, &Undoing::default()));
        let outline = |text: &str| {
            Outline::of(self.before.flow_in(project, Document::new(&document.name, text)), options, Vec::new())
        };
        if !self.before.is_sound() {
            let unsound = Diagnostic::error(Code::Drift, &first.span, "a flow with mistakes cannot be repaired");
            let mistakes = self.before.mistakes.iter().cloned().chain([unsound.help("mend those first")]);
            return if outline(&document.text).is_sound() { Ok(None) } else { Err(Mistakes(mistakes.collect())) };
        }
        let filled = self.uses.iter().map(|(step, subject)| (step.name.as_str(), &subject.columns[..]));
        let undoing = Undoing { moved: &self.moved, filled: filled.collect() };
        let attempt = |in_place: &[bool]| {
            let text = self.edited(in_place).ok_or_else(Vec::new)?;
            let after = outline(&text);
            if after.is_sound() && meaning(&after, &undoing) == wanted {
                Ok((text, after))
            } else {
                Err(after.mistakes)
            }
        };

        let mut in_place = vec![true; self.moved.len()];
        let mut best = attempt(&in_place);
        if best.is_err() && !self.moved.is_empty() {
            in_place.iter_mut().zip(&self.moved).for_each(|(own, (column, _))| *own = !self.can_rename(column));
            best = attempt(&in_place);
            for at in (0..in_place.len()).filter(|_| self.moved.len() > 1) {
                let mut tried = in_place.clone();
                if !std::mem::replace(&mut tried[at], true)
                    && let Ok(better) = attempt(&tried)
                {
                    (best, in_place) = (Ok(better), tried);
                }
            }
        }
        let (text, after) = best.map_err(|mistakes| {
            let stuck = Diagnostic::error(Code::Drift, &first.span, "no repair keeps the meaning of this flow");
            Mistakes(
                mistakes.into_iter().chain([stuck.help("change it by hand, and run this command again")]).collect(),
            )
        })?;
        Ok(Some((text, self.outcome(&after))))
    }

    fn source(&self, name: &str) -> Option<(&'a Step, &'a Source)> {
        self.before.sources().find(|(step, _)| step.name.value == name)
    }

    fn can_rename(&self, column: &SourceColumn) -> bool {
        let source = self.source(&column.source);
        source.is_some_and(|(_, source)| !source.renames().iter().any(|(old, _)| same_name(old, &column.column)))
    }

    /// `in_place` says for each moved column whether its new name goes past its source.
    fn edited(&self, in_place: &[bool]) -> Option<String> {
        let mut editor = Editor::new(&self.uses.first()?.0.span.document)?;
        let new_name = |column: &Seen, step: &Step| {
            let at = self.moved.iter().position(|(moved, _)| Some(moved) == column.namesake.as_ref())?;
            (in_place[at] || self.moved[at].0.source == step.name.value).then_some(self.moved[at].1)
        };
        for step in &self.before.steps {
            let mut changed = Vec::new();
            for note in &step.notes {
                match note {
                    Note::Mention { column, span, form, .. } if *form != Form::Label && is_written(column, span) => {
                        if let Some(new) = new_name(column, step) {
                            respell(&mut editor, span, *form, new);
                            changed.push(span.range.start);
                        }
                    }
                    Note::Unnamed { name, span, in_sql } if changed.iter().any(|at| span.range.contains(at)) => {
                        match in_sql {
                            true => editor.replace(
                                &span.at(span.range.end..span.range.end),
                                &format!(" as {}", in_sql_text(name)),
                            ),
                            false => editor.put_key_before(span, name),
                        }
                    }
                    _ => {}
                }
            }
        }
        for &(step, subject) in &self.uses {
            if subject.is_renamed() && matches!(step.places.first(), Some(Place::Object(..))) {
                self.rename_object(&mut editor, step, subject);
            }
            for (name, span) in self.own_names(step) {
                let pair = subject.columns.iter().find(|(old, _)| same_name(old, name));
                pair.into_iter().for_each(|(_, new)| editor.replace(span, new));
            }
            for note in self.before.scope.iter().filter(|_| step.is_target) {
                let Note::Mention { column, span, form, .. } = note else { continue };
                let pair = subject.columns.iter().find(|(old, _)| *old == column.name);
                pair.into_iter().for_each(|(_, new)| respell(&mut editor, span, *form, new));
            }
            let kept = self
                .moved
                .iter()
                .zip(in_place)
                .filter(|((it, _), in_place)| it.source == step.name.value && !**in_place);
            let kept: Vec<_> = kept.map(|((old, new), _)| (new.to_string(), old.column.clone())).collect();
            editor.add_entries(&step.span, "rename", &kept);

            // What filled a column by its name must go on filling it.
            let mapped = step.notes.iter().filter_map(|note| {
                let Note::Fills { column, value, by_name: true, .. } = note else { return None };
                let (_, new) = subject.columns.iter().find(|(old, _)| *old == column.value)?;
                let input = new_name(value, step).unwrap_or(&value.name);
                (loose(input) != loose(new)).then(|| (new.clone(), in_sql_text(input)))
            });
            editor.add_entries(&step.span, "map", &mapped.collect::<Vec<_>>());
        }
        Some(editor.finish())
    }

    fn rename_object(&self, editor: &mut Editor, step: &Step, subject: &Subject) {
        if let Some((_, Source::Sql(source))) = self.source(&step.name) {
            let lead = source.sql.value.len() - source.sql.value.trim_start().len();
            for ((start, end), text) in &subject.edits {
                editor.replace(&source.sql.span_of(lead + start..lead + end), text);
            }
            return;
        }
        let short = subject.live.aliases.first().filter(|_| !same_name(step.span.text(), &subject.before.name));
        editor.replace(&step.span, short.unwrap_or(&subject.live.name));
    }

    /// The keys and values of a step that name columns of its own object or files.
    fn own_names(&self, step: &Step) -> Vec<(&'a str, &'a Span)> {
        let Some(flow) = &self.before.flow.syntax else { return Vec::new() };
        let (mut names, mut declared): (Vec<&Name>, _) = (Vec::new(), &[][..]);
        if let Some(target) = flow.target.as_ref().filter(|_| step.is_target) {
            names.extend(target.map.iter().map(|(name, _)| name));
            names.extend(target.key.iter().chain(&target.partition_by).chain(&target.surrogate_key));
            if let Some(History { valid_from, valid_to, current, compare, .. }) = &target.history {
                names.extend([valid_from, valid_to].into_iter().chain(current).chain(compare));
            }
        } else if let Some((_, Source::File(files))) = self.source(&step.name) {
            declared = &files.schema.columns;
        } else if let Some(StepKind::Call(call)) =
            flow.steps.iter().find(|own| own.name.value == step.name.value).and_then(|own| own.kind.as_ref())
        {
            names.extend(call.map.iter().map(|(name, _)| name));
        }
        let declared = declared.iter().map(|column| (column.name.as_str(), &column.span));
        names.into_iter().map(|name| (name.as_str(), &name.span)).chain(declared).collect()
    }

    fn outcome(&self, after: &Outline) -> Outcome {
        let read = self.uses.iter().map(|(step, subject)| (step.name.value.clone(), subject.columns.clone()));
        let mut outcome = Outcome { read: read.collect(), given: HashMap::new() };
        for (before, after) in self.before.steps.iter().zip(&after.steps) {
            let pairs = before.gives().iter().zip(after.gives()).map(|(old, new)| (old.name.clone(), new.name.clone()));
            let own = outcome.read.get(&before.name.value).filter(|_| before.is_target).cloned();
            outcome
                .given
                .insert(before.name.value.clone(), own.unwrap_or_else(|| pairs.filter(|(a, b)| a != b).collect()));
        }
        outcome
    }
}

fn respell(editor: &mut Editor, span: &Span, form: Form, new: &str) {
    let text = match form {
        Form::Name if editor.is_whole(span) => new.to_owned(),
        // `lookup` takes a name as text too.
        Form::Name if span.text().starts_with('\'') => format!("'{}'", new.replace('\'', "''")),
        _ => in_sql_text(new),
    };
    editor.replace(span, &text);
}

/// With quotes unless it is surely read as this name.
fn in_sql_text(name: &str) -> String {
    let mut reserved = RESERVED_FOR_COLUMN_ALIAS.iter().chain(RESERVED_FOR_TABLE_ALIAS);
    let is_bare = !reserved.any(|word| format!("{word:?}").eq_ignore_ascii_case(name))
        && !["not", "case", "interval", "distinct", "all", "array", "exists"].iter().any(|word| same_name(word, name))
        && Term::parse(&Text::detached("", name))
            .is_ok_and(|it| matches!(it.ast, Expr::Identifier(own) if own.value == name));
    if is_bare { name.to_owned() } else { quoted(name) }
}
