//! Writes each row as an element, on a line of its own.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use memchr::memmem;
use thalweg_dsl::{Column, Format, Type, same_name};

use super::column::{self, Fields, Occurrence};
use super::name::{escape, local};
use super::outline::as_declared;
use super::read::Start;
use super::tree::Tree;
use super::{OWN_TEXT, XmlReader};
use crate::format::text;
use crate::format::{Continuation, Input, Layout, TextEncoder, TextWriter};
use crate::value::Notation;
use crate::{Error, Result};

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

#[derive(Debug, Clone)]
pub struct XmlWriter {
    pub(super) format: Format,
    pub(super) notation: Notation,
    pub(super) columns: Vec<Column>,
    root: String,
    pub(super) row: String,
    /// Whether NULL is an element with `xsi:nil`, rather than no element.
    pub(super) has_nil: bool,
}

/// The error for a type that has no form in XML.
pub fn unfit(column: &Column, file: &Arc<str>) -> Option<Error> {
    fn fits(ty: &Type) -> bool {
        match ty {
            Type::Map(..) => false,
            Type::List(item) => !matches!(**item, Type::List(_)) && fits(item),
            Type::Struct(fields) => fields.iter().all(|field| fits(&field.ty)),
            _ => true,
        }
    }
    let cause = || format!("`{}` is {}, but XML has no maps and no lists of lists", column.name, column.ty);
    (!fits(&column.ty)).then(|| Error::Mismatch {
        file: file.clone(),
        cause: cause(),
        fix: "use a list of structs".into(),
    })
}

/// Whether a column or a field at any depth has this name, and does not nest.
fn has_leaf(ty: &Type, name: &str) -> bool {
    match ty {
        Type::List(item) => has_leaf(item, name),
        Type::Struct(fields) => fields
            .iter()
            .any(|field| (same_name(&field.name, name) && !field.ty.is_nested()) || has_leaf(&field.ty, name)),
        _ => false,
    }
}

impl XmlWriter {
    pub fn new(layout: &Layout) -> Result<Self> {
        let Layout { file, format, columns, .. } = layout;
        if let Some(error) = columns.iter().find_map(|column| unfit(column, file)) {
            return Err(error);
        }
        let row = Type::Struct(columns.clone());
        if let Some(name) = format.attributes.iter().find(|name| !has_leaf(&row, name)) {
            let cause =
                format!("`format.attributes` lists `{name}`, but no column or field of that name holds one value");
            return Err(Error::Mismatch { file: file.clone(), cause, fix: "correct the name".into() });
        }
        Ok(Self {
            format: format.clone(),
            notation: text::notation(format, file)?,
            columns: columns.clone(),
            root: escape(format.root.as_deref().unwrap_or("rows")),
            row: escape(format.row.as_deref().unwrap_or("row")),
            has_nil: true,
        })
    }

    pub(super) fn is_attribute(&self, column: &Column) -> bool {
        !column.ty.is_nested() && self.format.attributes.iter().any(|name| same_name(name, &column.name))
    }

    /// Holds the old file's values of a column, at any depth, against the way that new ones are written.
    fn check_notation(&self, old: &Input, tree: &Tree, column: &Column, found: &[Occurrence]) -> Result<()> {
        match &column.ty {
            Type::List(item) => {
                self.check_notation(old, tree, &Column::new(column.name.clone(), Type::clone(item)), found)
            }
            Type::Struct(columns) => {
                let fields = Fields::of(tree, found, columns.iter().map(|column| &column.name), |_| true);
                let mut pairs = columns.iter().zip(&fields.occurrences);
                pairs.try_for_each(|(column, found)| self.check_notation(old, tree, column, found))
            }
            _ => {
                let values: Vec<Cow<str>> =
                    found.iter().filter_map(|one| tree.text(one.item)).map(Cow::Borrowed).collect();
                text::check_notation(old, &self.format, column, &values)
            }
        }
    }
}

impl TextWriter for XmlWriter {
    fn header(&self) -> Vec<u8> {
        let encoding = self.format.encoding.as_deref().unwrap_or("UTF-8").trim().to_uppercase();
        let encoding = match encoding.as_str() {
            "UTF8" => "UTF-8",
            "UTF-16LE" | "UTF-16BE" => "UTF-16",
            other => other,
        };
        format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>\n<{} xmlns:xsi=\"{XSI}\">\n", self.root).into()
    }

    fn footer(&self) -> Vec<u8> {
        format!("</{}>\n", self.root).into()
    }

    fn encoder(&self) -> Box<dyn TextEncoder> {
        Box::new(self.clone())
    }

    fn append(&self, old: &Input) -> Result<Continuation> {
        let mismatch = |cause: String, fix: &str| Error::Mismatch { file: old.name().clone(), cause, fix: fix.into() };
        let declared = as_declared(old)?.encoding();
        if declared != old.encoding() {
            return Err(mismatch(format!("it is written in {declared}"), "give the target that `format.encoding`"));
        }
        let Start { outline, tree, .. } = XmlReader::new(&self.format, old.name())?.start(old, &[])?;
        let row = outline.first_child.unwrap_or_else(|| self.row.clone());
        if !outline.is_open || row.contains(':') || (!tree.rows.is_empty() && local(&row) != outline.row) {
            let cause = "rows can be added only to a root that holds rows, with no namespace prefix";
            return Err(mismatch(cause.into(), "use `mode: replace`"));
        }
        let fields = Fields::of(&tree, &column::rows(&tree), self.columns.iter().map(|column| &column.name), |_| false);
        let is_missing = |(column, found): (&Column, &Vec<_>)| {
            found.is_empty()
                && !matches!(column.ty, Type::List(_))
                && !self.is_attribute(column)
                && column.name != OWN_TEXT
        };
        let lacks_one = !tree.rows.is_empty() && self.columns.iter().zip(&fields.occurrences).any(is_missing);
        if lacks_one || fields.names.len() > self.columns.len() {
            let present = fields.names.iter().zip(&fields.occurrences).filter(|(_, found)| !found.is_empty());
            return Err(text::other_columns(old, present.map(|(name, _)| name), &self.columns));
        }
        for (column, found) in self.columns.iter().zip(&fields.occurrences) {
            self.check_notation(old, &tree, column, found)?;
        }
        let keep = root_end(old, &outline.root)?;
        let keep =
            keep.ok_or_else(|| mismatch(format!("it does not end with `</{}>`", outline.root), "repair the file"))?;
        let writer = Arc::new(Self { root: outline.root, row, has_nil: outline.has_xsi, ..self.clone() });
        Ok(Continuation { writer, keep: Some(keep), has_rows: !tree.rows.is_empty() })
    }
}

/// How many bytes precede the root's end tag, if only blanks follow it.
fn root_end(old: &Input, root: &str) -> Result<Option<u64>> {
    const TAIL_BYTES: usize = 64 << 10;
    let (mut text, mut tail, mut passed) = (old.text()?, Vec::new(), 0);
    while text.by_ref().take(1 << 20).read_to_end(&mut tail).map_err(|cause| old.failed(cause))? > 0 {
        passed += tail.drain(..tail.len().saturating_sub(TAIL_BYTES)).len();
    }
    let opening = format!("</{root}");
    let at = memmem::rfind(&tail, opening.as_bytes()).filter(|at| tail[at + opening.len()..].trim_ascii() == b">");
    Ok(at.map(|at| (passed + at) as u64))
}
