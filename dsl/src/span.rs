//! Positions in the files that users write.

use std::ops::{Deref, Range};
use std::sync::Arc;

/// A user's file, kept whole so that a diagnostic can quote it.
#[derive(Debug, PartialEq, Eq)]
pub struct Document {
    /// How messages name it: the path as the user gave it.
    pub name: String,
    pub text: String,
}

/// A range of bytes in a document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub document: Arc<Document>,
    pub range: Range<usize>,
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
    pub span: Span,
}

impl Text {
    /// Text that stands in no file, such as an argument of the command.
    pub fn detached(name: &str, value: &str) -> Self {
        let document = Arc::new(Document { name: name.to_owned(), text: value.to_owned() });
        Self { value: value.to_owned(), span: Span { document, range: 0..value.len() } }
    }

    /// Where these bytes of the value stand in the document.
    pub fn span_of(&self, bytes: Range<usize>) -> Span {
        let start = self.span.range.start;
        Span { document: self.span.document.clone(), range: start + bytes.start..start + bytes.end }
    }
}
