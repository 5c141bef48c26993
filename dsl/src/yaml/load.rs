//! Builds the tree from the parser's events.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StructureStyle};

use super::advice::advice;
use super::hazard::{self, Hazard};
use super::mapping::mapping;
use super::{Content, Node, Quotes};
use crate::{Code, Diagnostic, Document, Span};

const MAX_DEPTH: usize = 64;
/// What a document may weigh with its aliases expanded, where a node weighs its text and `NODE_WEIGHT`.
const MAX_WEIGHT: usize = 16 << 20;
const NODE_WEIGHT: usize = 16;
const MAX_HAZARDS: usize = 50;

/// The document's tree, unless a mistake hides its structure.
///
/// A value that lacks quotes is reported and blanked out, and the text is read again, so that it hides no other mistake.
pub(crate) fn load(document: &Arc<Document>, diagnostics: &mut Vec<Diagnostic>) -> Option<Node> {
    let (body, start) = document.body();
    let origin = Span { document: document.clone(), range: start..start };
    if body.len() > Document::MAX_BYTES {
        let message = format!("the file is larger than the limit of {} MiB", Document::MAX_BYTES >> 20);
        diagnostics.push(Diagnostic::error(Code::PastLimit, &origin, message).help("is it a data file?"));
        return None;
    }
    let mut text = Cow::Borrowed(body);
    let mut blanked = Vec::new();
    while blanked.len() < MAX_HAZARDS {
        let mut loader = Loader {
            text: &text,
            origin: &origin,
            blanked: &blanked,
            open: Vec::new(),
            anchors: HashMap::new(),
            weight: 0,
            diagnostics: Vec::new(),
        };
        match loader.run() {
            Ok(root) => {
                diagnostics.append(&mut loader.diagnostics);
                return Some(root);
            }
            Err(Stop::Mistake(diagnostic)) => {
                diagnostics.push(*diagnostic);
                return None;
            }
            Err(Stop::Hazard(hazard)) => {
                diagnostics.push(hazard.diagnostic(&loader.span(hazard.range.clone())));
                blanked.push(hazard.range.start);
                text.to_mut().replace_range(hazard.range.clone(), &"_".repeat(hazard.range.len()));
            }
        }
    }
    None
}

enum Stop {
    Hazard(Hazard),
    Mistake(Box<Diagnostic>),
}

impl From<Diagnostic> for Stop {
    fn from(diagnostic: Diagnostic) -> Self {
        Stop::Mistake(Box::new(diagnostic))
    }
}

/// A list or mapping whose end has not come yet.
struct Open {
    start: usize,
    bracketed: bool,
    anchor: usize,
    weight_before: usize,
    height: usize,
    children: Vec<Node>,
}

/// A finished node, with what an alias of it adds to the document.
#[derive(Clone)]
struct Measured {
    node: Node,
    weight: usize,
    height: usize,
}

struct Loader<'a> {
    text: &'a str,
    /// Where `text` starts in the document.
    origin: &'a Span,
    blanked: &'a [usize],
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    weight: usize,
    diagnostics: Vec<Diagnostic>,
}

impl Loader<'_> {
    fn run(&mut self) -> Result<Node, Stop> {
        let mut root = None;
        for next in Parser::new_from_str_with_options(self.text, granit_parser::options! { emit_comments: false }) {
            let (event, place) = next.map_err(|error| self.syntax_error(&error))?;
            let range = place.byte_range().unwrap_or_default();
            if let Some(tag) = place.tag_span().and_then(|tag| tag.byte_range()) {
                self.refuse_tag(tag)?;
            }
            let (finished, anchor) = match event {
                Event::Scalar { value, style, anchor_id, .. } => {
                    let weight = NODE_WEIGHT + value.len();
                    self.weight += weight;
                    (Measured { node: self.scalar(&value, style, range.clone())?, weight, height: 0 }, anchor_id)
                }
                Event::Alias { anchor_id, .. } => {
                    let inside = || self.error(Code::Syntax, range.clone(), "this alias is inside what it stands for");
                    let target = self.anchors.get(&anchor_id).cloned().ok_or_else(inside)?;
                    self.weight += target.weight;
                    (target, 0)
                }
                Event::SequenceStart { style, anchor_id, .. } | Event::MappingStart { style, anchor_id, .. } => {
                    self.open.push(Open {
                        start: range.start,
                        bracketed: style == StructureStyle::Flow,
                        anchor: anchor_id,
                        weight_before: self.weight,
                        height: 0,
                        children: Vec::new(),
                    });
                    self.weight += NODE_WEIGHT;
                    self.check_limits(0, range)?;
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let Some(open) = self.open.pop() else { continue };
                    let content = match event {
                        Event::SequenceEnd { .. } => Content::List(open.children.into()),
                        _ => mapping(open.children, &mut self.diagnostics),
                    };
                    let node = Node { span: self.span(open.start..range.end.max(open.start)), content };
                    (Measured { node, weight: self.weight - open.weight_before, height: open.height + 1 }, open.anchor)
                }
                _ => continue,
            };
            self.check_limits(finished.height, range)?;
            if anchor != 0 {
                self.anchors.insert(anchor, finished.clone());
            }
            if let Some(parent) = self.open.last_mut() {
                parent.height = parent.height.max(finished.height);
                parent.children.push(finished.node);
            } else if !matches!(finished.node.content, Content::Empty) {
                if root.is_some() {
                    let error = Diagnostic::error(Code::Syntax, &finished.node.head(), "a second document starts here");
                    return Err(error.help("remove the `---` above, or move this to a file of its own").into());
                }
                root = Some(finished.node);
            }
        }
        Ok(root.unwrap_or_else(|| Node { span: self.origin.clone(), content: Content::Empty }))
    }

    fn scalar(&self, value: &str, style: ScalarStyle, range: Range<usize>) -> Result<Node, Stop> {
        let inside = range.start + 1..range.end.saturating_sub(1);
        let (range, content) = match style {
            ScalarStyle::Plain { implicit: true, .. } => (range.start..range.start, Content::Empty),
            ScalarStyle::Plain { .. } if self.blanked.iter().any(|at| range.contains(at)) => (range, Content::Flawed),
            ScalarStyle::Plain { .. } => {
                if let Some(hazard) = hazard::in_scalar(self.text, range.clone(), self.brackets() > 0) {
                    return Err(Stop::Hazard(hazard));
                }
                (range, Content::Scalar(value.into(), Quotes::None))
            }
            ScalarStyle::SingleQuoted { .. } => (inside, Content::Scalar(value.into(), Quotes::Single)),
            ScalarStyle::DoubleQuoted { .. } => (inside, Content::Scalar(value.into(), Quotes::Double)),
            // As in `delimiter: |`.
            _ if value.trim().is_empty() => (range.start..range.start, Content::Empty),
            _ => {
                let written = self.text.get(range.clone()).unwrap_or_default();
                (range.start..range.start + written.trim_end().len(), Content::Scalar(value.into(), Quotes::None))
            }
        };
        Ok(Node { span: self.span(range), content })
    }

    /// `!!str` changes nothing here. Any other tag would be dropped from its value without a word.
    fn refuse_tag(&mut self, tag: Range<usize>) -> Result<(), Stop> {
        if self.text.get(tag.clone()) == Some("!!str") {
            return Ok(());
        }
        let error = self.error(Code::Syntax, tag, "YAML takes a leading `!` for a tag, and tags have no meaning here");
        Err(error.help("put the value in quotes; in a condition, write `not`").into())
    }

    fn check_limits(&self, height: usize, range: Range<usize>) -> Result<(), Stop> {
        if self.open.len() + height > MAX_DEPTH {
            return Err(self.too_deep(range));
        }
        if self.weight > MAX_WEIGHT {
            let message = format!("with its aliases expanded, the file is past the limit of {} MiB", MAX_WEIGHT >> 20);
            return Err(self.error(Code::PastLimit, range, message).into());
        }
        Ok(())
    }

    fn too_deep(&self, range: Range<usize>) -> Stop {
        self.error(Code::PastLimit, range, format!("nested deeper than the limit of {MAX_DEPTH} levels")).into()
    }

    fn syntax_error(&self, error: &ScanError) -> Stop {
        let at = self.text.floor_char_boundary(error.marker().byte_offset().unwrap_or_default());
        let spot = at..self.text.ceil_char_boundary(at + 1);
        if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
            return self.too_deep(spot);
        }
        let line_start = self.text[..at].rfind('\n').unwrap_or_default();
        let brackets = self.open.iter().filter(|open| open.bracketed && open.start < line_start).count();
        if let Some(hazard) = hazard::in_line(self.text, at, brackets) {
            return Stop::Hazard(hazard);
        }
        let diagnostic = self.error(Code::Syntax, spot, format!("this is not valid YAML: {}", error.kind()));
        match (advice(error.kind()), self.open.iter().rfind(|open| open.bracketed && open.start < line_start)) {
            (Some(help), _) => diagnostic.help(help),
            (None, Some(open)) => diagnostic.related(&self.span(open.start..open.start + 1), "still open"),
            (None, None) => diagnostic,
        }
        .into()
    }

    fn brackets(&self) -> usize {
        self.open.iter().filter(|open| open.bracketed).count()
    }

    fn error(&self, code: Code, range: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, &self.span(range), message)
    }

    /// On whole characters of the document, also where they are blanked out byte by byte.
    fn span(&self, range: Range<usize>) -> Span {
        let (text, start) = (&self.origin.document.text, self.origin.range.start);
        self.origin.at(text.floor_char_boundary(start + range.start)..text.ceil_char_boundary(start + range.end))
    }
}
