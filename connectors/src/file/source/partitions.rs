//! Columns whose values stand in the names of folders.

use arrow::array::{Array, ArrayRef};
use thalweg_dsl::flow::Rest;
use thalweg_dsl::{Column, Type, same_name};

use super::SourceSettings;
use super::listing::Listing;
use crate::file::hive;
use crate::file::input::{Content, Input};
use crate::file::location::mismatch;
use crate::format::{Origin, Reader};
use crate::value::{self, CellBuffer, Fault, Notation, Sample, Typing, Widen};
use crate::{Error, Hint, Place, Request, Result};

#[derive(Debug, Default)]
pub struct Partitions {
    keys: Vec<Key>,
}

#[derive(Debug)]
struct Key {
    column: Column,
    is_declared: bool,
    /// Among the source's columns.
    position: usize,
    /// One for each file.
    values: ArrayRef,
    faults: Vec<Fault>,
}

/// A key's name, and for each file its text: `None` where no folder names it, `Some(None)` for NULL.
type Texts = (String, Vec<Option<Option<String>>>);

impl Partitions {
    pub fn find(listing: &Listing, reader: &dyn Reader, settings: &SourceSettings) -> Result<Self> {
        let (files, Some(first)) = (&listing.files, listing.files.first()) else { return Ok(Self::default()) };
        let top = top_folder(&first.name()[..listing.folder_length]);
        let declared = |name: &str| settings.columns.iter().find(|column| same_name(&column.name, name));
        let mut found = texts(files, top.len());
        let all: Vec<String> = found.iter().map(|(name, _)| name.clone()).collect();
        found.retain(|(name, _)| settings.rest != Rest::Skip || declared(name).is_some());
        if found.is_empty() {
            return Ok(Self::default());
        }
        // A column that the files have themselves is theirs, whatever a folder is called.
        let others =
            settings.columns.iter().filter(|column| !found.iter().any(|(key, _)| same_name(key, &column.name)));
        let own = reader.describe(first, &others.cloned().collect::<Vec<_>>(), false)?.columns;
        found.retain(|(key, _)| !own.iter().any(|(name, _)| same_name(name, key)));

        let marked = match first.content {
            Content::Local(..) => hive::marked_types(&settings.root.join(".").join(top)),
            _ => None,
        };
        let marked = marked.filter(|types| types.len() == all.len());
        let written = |name: &str| marked.as_ref()?.get(all.iter().position(|key| key == name)?).cloned();
        let mut keys = Vec::new();
        for (name, texts) in found {
            let declared = declared(&name);
            if declared.is_some()
                && let Some(index) = texts.iter().position(Option::is_none)
            {
                let fix = format!("move the file into a folder named `{name}=...`");
                return Err(mismatch(files[index].name(), format!("the column `{name}` is missing"), fix));
            }
            let ty = match (declared, &settings.rest) {
                (Some(Column { ty, .. }), _) | (None, Rest::As(ty)) => Some(ty.clone()),
                _ => written(&name),
            };
            let texts: Vec<Option<&str>> = texts.iter().map(|text| text.as_ref()?.as_deref()).collect();
            let (ty, values, faults) = convert(&texts, ty);
            let column = declared.cloned().unwrap_or_else(|| Column::new(name, ty));
            keys.push(Key { column, is_declared: declared.is_some(), position: 0, values, faults });
        }
        Ok(Self { keys })
    }

    pub fn has(&self, name: &str) -> bool {
        self.keys.iter().any(|key| same_name(&key.column.name, name))
    }

    pub fn undeclared(&self) -> impl Iterator<Item = &Column> {
        self.keys.iter().filter(|key| !key.is_declared).map(|key| &key.column)
    }

    pub fn locate(&mut self, columns: &[(Column, Origin)]) {
        for key in &mut self.keys {
            key.position = columns.iter().position(|(column, _)| *column == key.column).unwrap_or_default();
        }
    }

    /// The values of the file at this index, or `None` if a hint rules it out.
    pub fn constants(&self, index: usize, file: &Input, request: &Request) -> Result<Option<Vec<(usize, ArrayRef)>>> {
        let (mut constants, mut unreadable) = (Vec::new(), None);
        for key in &self.keys {
            let value = key.values.slice(index, 1);
            let mut hints = request.hints.iter().filter(|hint| hint.column == key.position).peekable();
            let is_used = hints.peek().is_some() || request.columns.contains(&key.position);
            match key.faults.iter().find(|fault| fault.row == index) {
                Some(fault) if is_used => unreadable = Some((key, fault)),
                _ if hints.all(|hint| admits(hint, &value)) => constants.push((key.position, value)),
                _ => return Ok(None),
            }
        }
        let Some((Key { column, .. }, Fault { value, reason, .. })) = unreadable else { return Ok(Some(constants)) };
        Err(Error::Damaged {
            place: Place { file: file.name().clone(), line: 1 },
            cause: format!("the folder gives `{}` for `{}`: {reason}", value.as_deref().unwrap_or(""), column.name),
            fix: "rename the folder, or give the column another type".into(),
        })
    }
}

/// The folder without the partitions at its end.
fn top_folder(mut folder: &str) -> &str {
    while let Some(steps) = folder.strip_suffix('/') {
        let last = steps.rfind('/').map_or(0, |slash| slash + 1);
        if hive::parse(&steps[last..]).is_none() {
            break;
        }
        folder = &steps[..last];
    }
    folder
}

fn texts(files: &[Input], top_length: usize) -> Vec<Texts> {
    let mut found: Vec<Texts> = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let Some((folders, _)) = file.name()[top_length..].rsplit_once('/') else { continue };
        for (name, value) in folders.split('/').filter_map(hive::parse) {
            let at = found.iter().position(|(key, _)| same_name(key, &name)).unwrap_or_else(|| {
                found.push((name.into_owned(), vec![None; files.len()]));
                found.len() - 1
            });
            found[at].1[index] = Some(value.map(Into::into));
        }
    }
    found
}

/// Infers the type if none is given.
fn convert(texts: &[Option<&str>], ty: Option<Type>) -> (Type, ArrayRef, Vec<Fault>) {
    // To a reader an empty field is NULL in any type but text. A folder has a name of its own for NULL.
    let ty = ty.or_else(|| texts.iter().flatten().any(|text| text.trim().is_empty()).then_some(Type::Text));
    let mut cells = CellBuffer::default();
    texts.iter().for_each(|text| cells.push(*text));
    let mut typing = ty.map_or(Typing::Unknown, Typing::Declared);
    loop {
        let sample = Sample { typing, values: texts.iter().flatten().copied().collect() };
        let readers = value::column_readers(&[sample], &Notation::default(), value::Origin::CommaSeparated);
        match cells.read(&readers[0]) {
            Ok(converted) => return (readers[0].ty().clone(), converted.values, converted.faults),
            Err(Widen { wider, .. }) => typing = Typing::Inferred(wider),
        }
    }
}

fn admits(hint: &Hint, value: &ArrayRef) -> bool {
    match value.is_null(0) {
        true => hint.nulls,
        // The order of floats tells -0 from 0.
        false if value.data_type().is_floating() => true,
        false => !hint.excludes(value, value),
    }
}
