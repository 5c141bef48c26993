//! Positions in the files that users write.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

/// A user's file, kept whole so that a diagnostic can quote it.
#[derive(Debug, PartialEq, Eq)]
pub struct Document {
    /// How messages name it: the path as the user gave it.
    pub name: String,
    pub text: String,
}

impl Document {
    /// The size past which a file is refused.
    pub const MAX_BYTES: usize = 4 << 20;

    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into() })
    }

    /// The text without a byte-order mark, and the offset at which that starts.
    pub(crate) fn body(&self) -> (&str, usize) {
        let body = self.text.strip_prefix('\u{feff}').unwrap_or(&self.text);
        (body, self.text.len() - body.len())
    }

    /// The line and the column of a byte, both from 1. Columns count characters.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let (body, start) = self.body();
        let before = &body[..body.floor_char_boundary(offset.saturating_sub(start))];
        (before.matches('\n').count() + 1, before.chars().rev().take_while(|c| *c != '\n').count() + 1)
    }
}

/// A range of bytes in a document. Displays as `file:line:column`.
#[derive(Clone, PartialEq, Eq)]
pub struct Span {
    pub document: Arc<Document>,
    pub range: Range<usize>,
}

impl Span {
    /// What is written there.
    pub fn text(&self) -> &str {
        self.document.text.get(self.range.clone()).unwrap_or_default()
    }

    /// Another range of the same document.
    pub fn at(&self, range: Range<usize>) -> Span {
        Span { document: self.document.clone(), range }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.document.position(self.range.start);
        write!(f, "{}:{line}:{column}", self.document.name)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Debug, Clone)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A scalar exactly as it was typed: an expression, a path, or a value whose declared type decides what it is.
#[derive(Debug, Clone)]
pub struct Text {
    pub value: String,
    /// Without YAML's quotes.
    pub span: Span,
}

impl Text {
    /// Text that stands in no file, such as an argument of the command.
    pub fn detached(name: &str, value: &str) -> Self {
        let document = Document::new(name, value);
        Self { value: value.to_owned(), span: Span { document, range: 0..value.len() } }
    }
}
