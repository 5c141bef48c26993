//! Some rows, parsed into one flat list of their elements and attributes.

use std::borrow::Cow;
use std::mem;

use foldhash::HashMap;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use thalweg_dsl::same_name;

use super::name::{local, unescape};
use super::outline::Outline;
use crate::format::text::Cell;
use crate::limits::{COLUMNS, NESTING};

/// An element or an attribute. Its attributes and children follow it in the list.
#[derive(Debug, Clone, Copy)]
pub struct Item {
    /// In [`Tree::names`].
    pub name: u32,
    /// Its own text, in [`Tree::values`].
    pub value: Cell,
    /// The position after its last descendant.
    end: u32,
    pub has_children: bool,
    pub is_nil: bool,
}

#[derive(Debug, Default)]
pub struct Tree {
    items: Vec<Item>,
    pub names: Vec<String>,
    by_tag: HashMap<Box<str>, u32>,
    pub values: String,
    /// Each row's position in `items`, and its offset in the text.
    pub rows: Vec<(u32, usize)>,
    /// The open elements of a row, and the text of each so far.
    open: Vec<u32>,
    texts: Vec<String>,
}

/// What is wrong at an offset of the text.
pub struct Flaw {
    pub at: usize,
    pub cause: String,
    pub fix: &'static str,
}

const CORRECT: &str = "correct the file there";

impl Tree {
    pub fn item(&self, position: u32) -> &Item {
        &self.items[position as usize]
    }

    /// The positions of an element's attributes and children.
    pub fn parts(&self, element: u32) -> impl Iterator<Item = u32> {
        let end = self.item(element).end;
        let within = move |position: u32| (position < end).then_some(position);
        std::iter::successors(within(element + 1), move |&position| within(self.item(position).end))
    }

    pub fn text(&self, item: u32) -> Option<&str> {
        self.item(item).value.range().map(|range| &self.values[range])
    }

    /// Replaces its rows by the first of `text`, which starts outside a row. Says how many bytes they took.
    /// `is_last` says that the document ends with `text`.
    pub fn parse(&mut self, text: &str, outline: &Outline, most_rows: usize, is_last: bool) -> Result<usize, Flaw> {
        self.clear();
        let mut reader = Reader::from_str(text);
        reader.config_mut().allow_unmatched_ends = true;
        let mut is_closed = !outline.is_open;
        loop {
            let at = reader.buffer_position() as usize;
            let flaw = |cause: String, fix| Flaw { at, cause, fix };
            let event = reader.read_event().map_err(|cause| flaw(format!("this is not XML: {cause}"), CORRECT))?;
            match (&event, self.open.len().checked_sub(1)) {
                (Event::Start(tag) | Event::Empty(tag), depth) => {
                    if depth.is_none() {
                        is_closed = !outline.is_open;
                        if local(tag.name().into_inner()) != outline.row {
                            check_outside(tag, outline)
                                .map_err(|cause| flaw(cause, "name the rows in `format.row`"))?;
                            continue;
                        }
                        if self.rows.len() == most_rows {
                            return Ok(at);
                        }
                        self.rows.push((self.items.len() as u32, at));
                    }
                    self.start(tag).map_err(|cause| flaw(cause, CORRECT))?;
                    if self.names.len() > COLUMNS {
                        return Err(flaw(format!("the rows have more names than the limit of {COLUMNS}"), CORRECT));
                    }
                    if matches!(event, Event::Empty(_)) {
                        self.end();
                    }
                }
                (Event::End(_), Some(_)) => self.end(),
                (Event::End(tag), None) => is_closed = tag.name().into_inner() == outline.root,
                (Event::Text(text), Some(depth)) => self.texts[depth].push_str(&text.xml10_content()),
                (Event::CData(text), Some(depth)) => self.texts[depth].push_str(&text.xml10_content()),
                (Event::GeneralRef(reference), Some(depth)) => self.texts[depth].push_str(&resolve(reference, at)?),
                (Event::GeneralRef(reference), None) => drop(resolve(reference, at)?),
                (Event::Eof, Some(_)) => {
                    let at = self.rows.last().map_or(at, |(_, start)| *start);
                    return Err(Flaw {
                        at,
                        cause: format!("this `{}` is never closed", outline.row),
                        fix: "get the whole file",
                    });
                }
                (Event::Eof, None) if is_last && !is_closed => {
                    let cause = format!("the file does not end with `</{}>`", outline.root);
                    return Err(Flaw { at: text.trim_ascii_end().len(), cause, fix: "get the whole file" });
                }
                (Event::Eof, None) => return Ok(text.len()),
                _ => {}
            }
        }
    }

    fn clear(&mut self) {
        self.items.clear();
        self.names.clear();
        self.by_tag.clear();
        self.values.clear();
        self.rows.clear();
        self.open.clear();
    }

    fn start(&mut self, tag: &BytesStart) -> Result<(), String> {
        if self.open.len() == NESTING {
            return Err(format!("elements lie deeper within each other than the limit of {NESTING}"));
        }
        if let Some(&parent) = self.open.last() {
            self.items[parent as usize].has_children = true;
        }
        let element = self.push(tag.name().into_inner(), Cell::NULL);
        self.open.push(element);
        match self.texts.get_mut(self.open.len() - 1) {
            Some(text) => text.clear(),
            None => self.texts.push(String::new()),
        }
        if tag.attributes_raw().is_empty() {
            return Ok(());
        }
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|cause| format!("this is not XML: {cause}"))?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|cause| cause.to_string())?;
            let name = attribute.key.into_inner();
            match name.split_once(':') {
                Some((_, "nil" | "null")) => self.items[element as usize].is_nil = matches!(&*value, "true" | "1"),
                Some(("xmlns", _) | ("xsi", "schemaLocation" | "noNamespaceSchemaLocation")) => {}
                None if name == "xmlns" => {}
                _ => {
                    let value = self.keep(&value);
                    self.push(name, value);
                }
            }
        }
        Ok(())
    }

    fn end(&mut self) {
        let Some(element) = self.open.pop() else { return };
        let (text, end) = (mem::take(&mut self.texts[self.open.len()]), self.items.len() as u32);
        let Item { has_children, is_nil, .. } = *self.item(element);
        // Around children, blanks only indent.
        let own = if has_children { text.trim_ascii() } else { &text };
        let value = if own.is_empty() && (has_children || is_nil) { Cell::NULL } else { self.keep(own) };
        let item = &mut self.items[element as usize];
        (item.value, item.end, item.is_nil) = (value, end, is_nil && end == element + 1 && own.is_empty());
        self.texts[self.open.len()] = text;
    }

    fn keep(&mut self, value: &str) -> Cell {
        self.values.push_str(value);
        Cell::new(self.values.len() - value.len()..self.values.len())
    }

    fn push(&mut self, tag: &str, value: Cell) -> u32 {
        let name = self.by_tag.get(tag).copied().unwrap_or_else(|| {
            self.names.push(unescape(local(tag)).into());
            *self.by_tag.entry(tag.into()).or_insert(self.names.len() as u32 - 1)
        });
        let position = self.items.len() as u32;
        self.items.push(Item { name, value, end: position + 1, has_children: false, is_nil: false });
        position
    }
}

/// Where the rows were guessed, nothing that may be a row is passed over.
fn check_outside(tag: &BytesStart, outline: &Outline) -> Result<(), String> {
    let Some(guarded) = &outline.guarded else { return Ok(()) };
    let attributes = tag.attributes().map_while(Result::ok).map(|attribute| attribute.key);
    let mut names = attributes.chain([tag.name()]).map(|name| unescape(local(name.into_inner())));
    match names.find(|name| guarded.is_empty() || guarded.iter().any(|column| same_name(column, name))) {
        Some(_) => {
            Err(format!("`{}` is outside the `{}` elements, which seem to be the rows", tag.name().0, outline.row))
        }
        None => Ok(()),
    }
}

/// Only XML's own entities are known. Those of a DTD could read other files, or grow without bound.
fn resolve(reference: &BytesRef, at: usize) -> Result<Cow<'static, str>, Flaw> {
    match reference.resolve_char_ref() {
        Ok(Some(character)) => Ok(character.to_string().into()),
        Ok(None) => resolve_xml_entity(reference).map(Cow::from).ok_or_else(|| Flaw {
            at,
            cause: format!("the entity `&{:.40};` is not one of XML's own, and a DTD is never read", &**reference),
            fix: "write its text in its place",
        }),
        Err(cause) => Err(Flaw { at, cause: format!("this is not XML: {cause}"), fix: CORRECT }),
    }
}
