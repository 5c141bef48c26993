//! What the start of a document shows: its encoding, its root, and which element is a row.

use std::io::Read;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use thalweg_dsl::{Column, same_name};

use super::name::{local, unescape};
use crate::format::Input;
use crate::format::text::line_breaks;
use crate::limits::NESTING;
use crate::{Error, Place, Result};

const DECLARATION_BYTES: u64 = 256;
/// How many names are weighed against each other as the row's.
const MOST_CANDIDATES: usize = 64;

/// The file in the encoding that its declaration names.
pub fn as_declared(input: &Input) -> Result<Input> {
    let mut start = Vec::new();
    input.text()?.take(DECLARATION_BYTES).read_to_end(&mut start).map_err(|cause| input.failed(cause))?;
    let start = String::from_utf8_lossy(&start);
    let Ok(Event::Decl(declaration)) = Reader::from_str(start.trim_start()).read_event() else {
        return Ok(input.clone());
    };
    match declaration.encoding() {
        Some(Ok(label)) => input.declaring(&label),
        _ => Ok(input.clone()),
    }
}

#[derive(Debug, Clone, Default)]
pub struct Outline {
    /// With its prefix.
    pub root: String,
    /// Whether the root binds the prefix `xsi`.
    pub has_xsi: bool,
    /// The row element's local name.
    pub row: String,
    /// The root's first child, with its prefix.
    pub first_child: Option<String>,
    /// Where the text that may hold rows starts.
    pub body: usize,
    /// Whether the body lies within the root, and so ends with the root's end tag.
    pub is_open: bool,
    /// Where the flow does not name the row element, the names that must not occur outside of it. Empty means any.
    pub guarded: Option<Vec<String>>,
}

/// An element's name, and the declared columns that it has had.
struct Candidate {
    name: String,
    columns: Vec<usize>,
}

impl Outline {
    /// `None` if more text is needed.
    pub fn of(text: &str, whole: bool, row: Option<&str>, declared: &[Column], input: &Input) -> Result<Option<Self>> {
        let damaged = |at: usize, cause: String| Error::Damaged {
            place: Place { file: input.name().clone(), line: 1 + line_breaks(&text.as_bytes()[..at.min(text.len())]) },
            cause: format!("this is not XML: {cause}"),
            fix: "correct the file there, or set `format.type`".into(),
        };
        let mut reader = Reader::from_str(text);
        let (mut outline, mut root_start) = (Self::default(), 0);
        let (mut open, mut candidates) = (Vec::<String>::new(), Vec::<Candidate>::new());
        let (mut has_inner_row, mut root_columns) = (false, Vec::new());
        loop {
            let at = reader.buffer_position() as usize;
            let (tag, is_open) = match reader.read_event() {
                Ok(Event::Start(tag)) if open.len() <= NESTING => (tag, true),
                Ok(Event::Empty(tag)) => (tag, false),
                Ok(Event::End(_)) => {
                    open.pop();
                    continue;
                }
                Ok(Event::Text(text)) if outline.root.is_empty() && !text.trim_ascii().is_empty() => {
                    return Err(damaged(at, "text stands before the first element".into()));
                }
                Ok(Event::Eof | Event::Start(_)) => break,
                Ok(_) => continue,
                Err(cause) if whole && outline.root.is_empty() => return Err(damaged(at, cause.to_string())),
                // The sample may end within a tag. Real damage is reported when the rows are read.
                Err(_) => break,
            };
            let name = tag.name().into_inner();
            if outline.root.is_empty() {
                (outline.root, outline.body, root_start) = (name.into(), reader.buffer_position() as usize, at);
                outline.has_xsi = tag.try_get_attribute("xmlns:xsi").is_ok_and(|found| found.is_some());
                outline.is_open = is_open;
            } else {
                outline.first_child.get_or_insert_with(|| name.into());
                has_inner_row |= row.is_some_and(|row| same_name(row, local(name)));
            }
            let mut note = |holder: Option<&str>, field: &str| {
                let Some(column) = declared.iter().position(|column| same_name(&column.name, &unescape(local(field))))
                else {
                    return;
                };
                let columns = match holder {
                    None => &mut root_columns,
                    Some(holder) => {
                        let known = candidates.iter().position(|candidate| candidate.name == holder);
                        if known.is_none() && candidates.len() < MOST_CANDIDATES {
                            candidates.push(Candidate { name: holder.into(), columns: Vec::new() });
                        }
                        let last = candidates.len() - 1;
                        &mut candidates[known.unwrap_or(last)].columns
                    }
                };
                if !columns.contains(&column) {
                    columns.push(column);
                }
            };
            if row.is_none() {
                if let Some(parent) = open.last() {
                    note((open.len() > 1).then_some(parent), name);
                }
                attribute_names(&tag).for_each(|attribute| note((!open.is_empty()).then(|| local(name)), attribute));
            } else if has_inner_row {
                outline.row = local(name).into();
                return Ok(Some(outline));
            }
            if is_open {
                open.push(local(name).into());
            }
        }
        if outline.root.is_empty() {
            return if whole { Err(damaged(text.len(), "it has no element".into())) } else { Ok(None) };
        }

        // The first of those with most columns.
        let best = candidates.into_iter().rev().max_by_key(|candidate| candidate.columns.len());
        let root_is_row = match row {
            Some(row) => same_name(row, local(&outline.root)),
            None => root_columns.len() > best.as_ref().map_or(0, |best| best.columns.len()),
        };
        if root_is_row {
            (outline.row, outline.body, outline.is_open) = (local(&outline.root).into(), root_start, false);
        } else if let Some(row) = row {
            outline.row = row.into();
        } else if let Some(best) = best {
            outline.row = best.name;
            outline.guarded = Some(declared.iter().map(|column| column.name.clone()).collect());
        } else if outline.first_child.is_some() || whole {
            outline.row = outline.first_child.as_deref().map_or("row", local).into();
            outline.guarded = Some(Vec::new());
        } else {
            return Ok(None);
        }
        Ok(Some(outline))
    }
}

fn attribute_names<'a>(tag: &'a BytesStart) -> impl Iterator<Item = &'a str> {
    tag.attributes().map_while(Result::ok).map(|attribute| attribute.key.into_inner())
}
