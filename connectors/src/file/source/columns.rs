//! The columns that a schema leaves open, united over all files.

use foldhash::HashMap;
use thalweg_dsl::flow::Rest;
use thalweg_dsl::{Column, Type, fold};

use super::{SourceSettings, threads_for};
use crate::Request;
use crate::Result;
use crate::file::input::Input;
use crate::file::location::mismatch;
use crate::file::parallel;
use crate::format::{Description, Origin, Reader, Scan, Typing};
use crate::value::{common_nesting, common_type};

/// Types are inferred from this many files. Of the others only the names are needed, since a late value widens.
const SAMPLED_FILES: usize = 32;
/// How many descriptions are in memory at once.
const FILES_AT_ONCE: usize = 1024;

pub struct Found {
    pub columns: Vec<(Column, Origin)>,
    pub notes: Vec<String>,
    pub rows: Option<u64>,
}

pub fn unite(
    files: &[Input],
    reader: &dyn Reader,
    listed: &[(Column, Origin)],
    settings: &SourceSettings,
) -> Result<Found> {
    let declared = listed.iter().filter(|(_, origin)| *origin == Origin::Declared);
    let declared: Vec<Column> = declared.map(|(column, _)| column.clone()).collect();
    let infers = settings.rest == Rest::Infer;
    let mut union = Union::default();
    for (column, _) in listed {
        union.add(&column.name);
    }
    let (mut rows, mut described, mut guesses) = (Some(0u64), 0, Vec::new());
    let (sampled, others) = files.split_at(files.len().min(SAMPLED_FILES));
    for chunk in std::iter::once(sampled).chain(others.chunks(FILES_AT_ONCE)) {
        let is_untyped =
            |name: &str| union.find(name).is_none_or(|at| at >= listed.len() && union.seen[at].ty.is_none());
        let describe = |file: &Input| {
            let description = reader.describe(file, &declared, infers && described == 0)?;
            let lacks_type = |(name, ty): &(String, Option<Type>)| ty.is_none() && is_untyped(name);
            match infers && described > 0 && description.columns.iter().any(lacks_type) {
                true => reader.describe(file, &declared, true),
                false => Ok(description),
            }
        };
        for (file, description) in chunk.iter().zip(parallel::map(chunk, threads_for(chunk), describe)?) {
            rows = rows.zip(description.rows).map(|(sum, rows)| sum.saturating_add(rows));
            guesses.extend(description.note.as_ref().map(|note| format!("{} {note}", file.name())));
            described += usize::from(!description.columns.is_empty());
            union.take(file, description, if infers { listed.len() } else { usize::MAX })?;
        }
    }
    // Each late column starts the run over, so after the second all others are looked for at once.
    if settings.widened.iter().filter(|column| union.find(&column.name).is_none()).count() > 1 {
        let known = union.seen.iter().map(|seen| (Column::new(&seen.name, Type::Text), Origin::Inferred));
        let scan = Scan::new(known.collect(), true, Request::default());
        for Column { name, ty, .. } in
            parallel::map(files, threads_for(files), |file| reader.late_columns(file, &scan))?.concat()
        {
            let at = union.find(&name).unwrap_or_else(|| union.add(&name));
            union.seen[at].ty.get_or_insert(ty);
        }
    }
    for Column { name, ty, .. } in &settings.widened {
        let at = union.find(name).unwrap_or_else(|| union.add(name));
        union.seen[at].ty = Some(ty.clone());
    }

    let (mut columns, mut notes) = (Vec::new(), Vec::new());
    match guesses.as_slice() {
        [] => {}
        [only] => notes.push(only.clone()),
        [first, ..] => notes.push(format!("{first}; rows were left out of {} files in all", guesses.len())),
    }
    for Seen { name, ty, files, .. } in union.seen.into_iter().skip(listed.len()) {
        if (1..described).contains(&files) {
            notes.push(format!("the column `{name}` is in {files} of {described} files, and NULL in the others"));
        }
        columns.push(match &settings.rest {
            Rest::As(ty) => (Column::new(name, ty.clone()), Origin::Rest),
            _ => (Column::new(name, ty.unwrap_or(Type::Text)), Origin::Inferred),
        });
    }
    Ok(Found { columns, notes, rows })
}

#[derive(Default)]
struct Union<'a> {
    seen: Vec<Seen<'a>>,
    /// Positions in `seen`, by folded name.
    by_name: HashMap<String, Vec<usize>>,
}

struct Seen<'a> {
    name: String,
    ty: Option<Type>,
    /// How many files have it, and the last of them.
    files: usize,
    last: Option<&'a Input>,
}

impl<'a> Union<'a> {
    fn find(&self, name: &str) -> Option<usize> {
        let alike = self.by_name.get(&fold(name))?;
        alike.iter().find(|&&at| self.seen[at].name == name).or(alike.first()).copied()
    }

    fn add(&mut self, name: &str) -> usize {
        self.by_name.entry(fold(name)).or_default().push(self.seen.len());
        self.seen.push(Seen { name: name.to_owned(), ty: None, files: 0, last: None });
        self.seen.len() - 1
    }

    /// The columns from position `typed_from` on take their type from the files.
    fn take(&mut self, file: &'a Input, description: Description, typed_from: usize) -> Result<()> {
        for (name, ty) in &description.columns {
            // Two names in one file that differ only by case are two columns.
            let is_another = |&at: &usize| {
                let known = &self.seen[at].name;
                known != name && description.columns.iter().any(|(other, _)| other == known)
            };
            let at = self.find(name).filter(|at| !is_another(at)).unwrap_or_else(|| self.add(name));
            let seen = &mut self.seen[at];
            if at >= typed_from
                && let Some(ty) = ty
            {
                let old = seen.ty.as_ref().unwrap_or(ty);
                let common = if description.typing == Typing::Sampled { merge(old, ty) } else { common_type(old, ty) };
                if description.typing == Typing::Stored && common.is_text() && !(old.is_text() && ty.is_text()) {
                    let other = seen.last.map_or("another file", |other| other.name());
                    let cause = format!("the column `{name}` is {ty} here, but {old} in {other}");
                    return Err(mismatch(file.name(), cause, "give it one type in `schema`"));
                }
                seen.ty = Some(common);
            }
            (seen.files, seen.last) = (seen.files + 1, Some(file));
        }
        Ok(())
    }
}

/// In formats whose rows have their own names, one file may show more of a nested column than another.
fn merge(a: &Type, b: &Type) -> Type {
    match (a, b) {
        // In XML a list of one looks like a single value.
        (Type::List(item), single) | (single, Type::List(item)) if !matches!(single, Type::List(_)) => {
            Type::List(Box::new(merge(item, single)))
        }
        _ => common_nesting(a, b, merge).unwrap_or_else(|| common_type(a, b)),
    }
}
