//! Changes a YAML file by byte range, so that its comments and layout survive.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use crate::name::is_word;
use crate::yaml::{self, Content, Node, in_quotes};
use crate::{Document, Span, Text};

/// Takes places in the text as it was read. Where new text needs quotes or escapes in YAML, it gets them.
pub struct Editor {
    document: Arc<Document>,
    root: Node,
    /// In the order of the file, keys too.
    scalars: Vec<Scalar>,
    /// By scalar, what replaces each range of it.
    within: BTreeMap<usize, BTreeMap<(usize, usize), String>>,
    /// New YAML, by where it goes.
    added: BTreeMap<usize, String>,
}

struct Scalar {
    /// With its quotes.
    outer: Range<usize>,
    style: Style,
    bracketed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Single,
    Double,
    Block,
}

impl Editor {
    /// `None` if it is not valid YAML.
    pub fn new(document: &Arc<Document>) -> Option<Self> {
        let root = yaml::load(document, &mut Vec::new())?;
        let (body, start) = document.body();
        let (mut scalars, mut open) = (Vec::new(), Vec::new());
        for next in Parser::new_from_str(body) {
            let (event, place) = next.ok()?;
            let range = place.byte_range().unwrap_or_default();
            match event {
                Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                    open.push(style == StructureStyle::Flow);
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => _ = open.pop(),
                Event::Scalar { style, .. } => {
                    let style = match style {
                        ScalarStyle::Plain { implicit: true, .. } => continue,
                        ScalarStyle::Plain { .. } => Style::Plain,
                        ScalarStyle::SingleQuoted { .. } => Style::Single,
                        ScalarStyle::DoubleQuoted { .. } => Style::Double,
                        _ => Style::Block,
                    };
                    let mut outer = start + range.start..start + range.end;
                    // A block ends with its text, since an entry may be added before its last line break.
                    if style == Style::Block {
                        outer.end = outer.start + body.get(range).unwrap_or_default().trim_end().len();
                    }
                    scalars.push(Scalar { outer, style, bracketed: open.contains(&true) });
                }
                _ => {}
            }
        }
        Some(Self { document: document.clone(), root, scalars, within: BTreeMap::new(), added: BTreeMap::new() })
    }

    /// Whether this is all of a key or a value.
    pub fn is_whole(&self, span: &Span) -> bool {
        self.scalar_at(span).is_some_and(|at| self.scalars[at].is_covered_by(&span.range))
    }

    /// Puts `text` in the place of a key, a value or a part of one.
    pub fn replace(&mut self, span: &Span, text: &str) {
        if let Some(at) = self.scalar_at(span) {
            self.within.entry(at).or_default().insert((span.range.start, span.range.end), text.to_owned());
        }
    }

    /// Replaces the value of the key that stands at `key`.
    pub fn replace_value(&mut self, key: &Span, text: &str) {
        if let Some(value) = self.scalar_at(key).and_then(|at| self.scalars.get(at + 1)) {
            self.replace(&key.at(value.outer.clone()), text);
        }
    }

    /// Turns the list item `x` into `key: x`.
    pub fn put_key_before(&mut self, item: &Span, key: &str) {
        if let Some(at) = self.scalar_at(item) {
            self.added.insert(self.scalars[at].outer.start, format!("{}: ", written(key, true)));
        }
    }

    /// Adds `entries` to the mapping under `key`, which is made if need be, as a sibling of the value at `beside`.
    pub fn add_entries(&mut self, beside: &Span, key: &str, entries: &[(String, String)]) {
        let Some(mapping) = holder(&self.root, beside).filter(|_| !entries.is_empty()).cloned() else { return };
        let pairs = entries.iter().map(|(key, value)| format!("{}: {}", written(key, true), written(value, true)));
        let pairs: Vec<String> = pairs.collect();
        match mapping.get(key) {
            Some((_, inner)) if matches!(inner.content, Content::Mapping(_)) => self.append(inner, &pairs),
            Some(_) => {}
            None => self.append(&mapping, &[format!("{key}: {{{}}}", pairs.join(", "))]),
        }
    }

    fn append(&mut self, mapping: &Node, entries: &[String]) {
        let (text, Range { start, end }) = (&self.document.text, mapping.span.range.clone());
        let content_end = content_end(mapping);
        let (at, lead) = if text[start..].starts_with('{') {
            if mapping.entries().is_empty() {
                self.added.insert(start + 1, entries.join(", "));
                return;
            }
            (content_end.min(end - 1), ", ".to_owned())
        } else {
            let line_end = text[content_end..].find(['\r', '\n']).map_or(text.len(), |end| content_end + end);
            let indent = " ".repeat(self.document.position(start).1 - 1);
            (line_end, format!("{}\n{indent}", if text.contains("\r\n") { "\r" } else { "" }))
        };
        self.added.entry(at).or_default().extend(entries.iter().flat_map(|entry| [lead.as_str(), entry]));
    }

    fn scalar_at(&self, span: &Span) -> Option<usize> {
        let at = self.scalars.partition_point(|scalar| scalar.outer.start <= span.range.start).checked_sub(1)?;
        (span.document.name == self.document.name && span.range.end <= self.scalars[at].outer.end).then_some(at)
    }

    /// The new text.
    pub fn finish(self) -> String {
        let text = &self.document.text;
        let rewritten = self.within.iter().map(|(at, parts)| {
            let scalar = &self.scalars[*at];
            ((scalar.outer.start, scalar.outer.end), scalar.rewritten(text, parts))
        });
        let edits = rewritten.chain(self.added.into_iter().map(|(at, added)| ((at, at), added))).collect();
        spliced(text, 0..text.len(), &edits, str::to_owned)
    }
}

impl Scalar {
    fn is_covered_by(&self, range: &Range<usize>) -> bool {
        let quote = usize::from(matches!(self.style, Style::Single | Style::Double));
        self.style != Style::Block && range.start <= self.outer.start + quote && range.end >= self.outer.end - quote
    }

    fn rewritten(&self, text: &str, parts: &BTreeMap<(usize, usize), String>) -> String {
        let with = |escape: fn(&str) -> String| spliced(text, self.outer.clone(), parts, escape);
        let whole = parts.iter().find(|((start, end), _)| self.is_covered_by(&(*start..*end)));
        match (self.style, whole) {
            (Style::Double, Some((_, new))) if is_word(new) => format!("\"{new}\""),
            (_, Some((_, new))) => written(new, self.bracketed),
            (Style::Single, _) => with(|new| new.replace('\'', "''")),
            (Style::Double, _) => with(|new| new.replace('\\', "\\\\").replace('"', "\\\"")),
            (Style::Plain, _) => written(&with(str::to_owned), self.bracketed),
            (Style::Block, _) => with(str::to_owned),
        }
    }
}

impl Text {
    /// The value with other text in some of its byte ranges.
    pub fn with(&self, parts: &BTreeMap<(usize, usize), String>) -> String {
        spliced(&self.value, 0..self.value.len(), parts, str::to_owned)
    }
}

/// A part that overlaps an earlier one is left out.
fn spliced(
    text: &str,
    range: Range<usize>,
    parts: &BTreeMap<(usize, usize), String>,
    escape: fn(&str) -> String,
) -> String {
    let (mut result, mut done) = (String::new(), range.start);
    for (&(start, end), new) in parts {
        if let Some(kept) = text.get(done..start) {
            result.extend([kept, &escape(new)]);
            done = end;
        }
    }
    result + text.get(done..range.end).unwrap_or_default()
}

/// With quotes only if YAML needs them.
fn written(text: &str, bracketed: bool) -> String {
    let needs_quotes = !text.starts_with(|c: char| !c.is_whitespace() && !"-?:,[]{}#&*!|>'\"%@`".contains(c))
        || text.ends_with([':', ' '])
        || [": ", ":\n", " #", "\t"].iter().any(|mark| text.contains(mark))
        || bracketed && text.contains([',', '[', ']', '{', '}']);
    if needs_quotes { in_quotes(text) } else { text.to_owned() }
}

/// The mapping that has a value at this place.
fn holder<'a>(node: &'a Node, value: &Span) -> Option<&'a Node> {
    match &node.content {
        Content::List(items) => items.iter().find_map(|item| holder(item, value)),
        Content::Mapping(entries) if entries.iter().any(|(_, own)| own.span.range == value.range) => Some(node),
        Content::Mapping(entries) => entries.iter().find_map(|(_, inner)| holder(inner, value)),
        _ => None,
    }
}

/// Where what is written within a list or mapping ends, before any comment.
fn content_end(node: &Node) -> usize {
    let end = |inner: &Node| match inner.content {
        Content::List(_) | Content::Mapping(_) if !inner.span.text().starts_with(['[', '{']) => content_end(inner),
        _ => inner.outer().range.end,
    };
    let ends = match &node.content {
        Content::List(items) => items.iter().map(end).max(),
        _ => node.entries().iter().map(|(key, value)| end(value).max(key.span.range.end)).max(),
    };
    ends.unwrap_or(node.span.range.start)
}
