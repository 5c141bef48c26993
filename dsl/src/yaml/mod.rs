//! YAML as a tree in which every scalar is text, as it was typed, and every node knows its place.

mod advice;
mod comment;
mod excerpt;
mod hazard;
mod load;
mod locate;
mod mapping;

use std::rc::Rc;

pub(crate) use comment::sql_comments;
pub use excerpt::excerpt;
pub(crate) use hazard::in_quotes;
pub(crate) use load::load;

use crate::{Name, Span};

/// Cheap to clone, so that an alias costs nothing until it is read.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    /// A scalar's is without its quotes.
    pub span: Span,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    /// Nothing was written.
    Empty,
    Scalar(Rc<str>, Quotes),
    List(Rc<[Node]>),
    Mapping(Rc<[Entry]>),
    /// Has a mistake that was already reported.
    Flawed,
}

pub(crate) type Entry = (Name, Node);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quotes {
    None,
    Single,
    Double,
}

impl Node {
    /// A mapping's entries. Any other node has none.
    pub fn entries(&self) -> &[Entry] {
        match &self.content {
            Content::Mapping(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|(name, _)| name.value == key)
    }

    /// The spot of a key's value, or else of the mapping.
    pub fn spot(&self, key: &str) -> Span {
        self.get(key).map_or(self, |(_, value)| value).head()
    }

    /// The mapping without the first key, which gave its kind. Its spot is that key's value.
    pub fn tail(&self) -> Node {
        let entries = self.entries().iter().skip(1).cloned().collect();
        let span = self.entries().first().map_or(self, |(_, name)| name).head();
        Node { span, content: Content::Mapping(entries) }
    }

    /// A short spot that stands for the node: at most its first line.
    pub fn head(&self) -> Span {
        let line = self.span.text().lines().next().unwrap_or_default();
        self.span.at(self.span.range.start..self.span.range.start + line.trim_end().len())
    }

    /// The spot of a scalar together with its quotes.
    pub fn outer(&self) -> Span {
        match self.content {
            Content::Scalar(_, Quotes::Single | Quotes::Double) => {
                self.span.at(self.span.range.start - 1..self.span.range.end + 1)
            }
            _ => self.span.clone(),
        }
    }
}
