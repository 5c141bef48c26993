//! From a place in a scalar's value back to the file.
//!
//! Folding and indentation change only blanks. So the value's nth other character is the file's nth, once each escape
//! and doubled quote counts as one.

use std::ops::Range;

use crate::{Span, Text};

impl Text {
    /// Where these bytes of the value stand in the document.
    pub fn span_of(&self, bytes: Range<usize>) -> Span {
        self.locator()(bytes)
    }

    /// [`Self::span_of`], for many places in one text.
    pub fn locator(&self) -> impl Fn(Range<usize>) -> Span + use<> {
        let (span, Range { start, end }) = (self.span.clone(), self.span.range.clone());
        let folded = (self.span.text() != self.value).then(|| in_folded(self));
        let place = move |offset: usize| start.saturating_add(offset).min(end);
        move |bytes| match &folded {
            Some(locate) => span.at(locate(bytes)),
            None => span.at(place(bytes.start)..place(bytes.end.max(bytes.start))),
        }
    }
}

fn in_folded(text: &Text) -> impl Fn(Range<usize>) -> Range<usize> + use<> {
    let Range { start, end } = text.span.range;
    let offsets: Vec<usize> = text.value.char_indices().filter(|(_, c)| !c.is_whitespace()).map(|(at, _)| at).collect();
    let quote = text.span.document.text.get(..start).and_then(|before| before.chars().next_back());
    let marks: Vec<_> = marks(text.span.text(), quote).map(|mark| start + mark.start..start + mark.end).collect();
    move |bytes| {
        let [first, last] = [bytes.start, bytes.end].map(|offset| offsets.partition_point(|at| *at < offset));
        match marks.get(first) {
            None => end..end,
            Some(mark) if last <= first => mark.start..mark.start,
            Some(mark) => mark.start..marks[last.min(marks.len()) - 1].end,
        }
    }
}

/// Where each character of the value that is not a blank is written.
fn marks(written: &str, quote: Option<char>) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let rest = written.get(at..)?;
            let (length, blank) = match (quote, rest.chars().next()?) {
                (Some('\''), '\'') => (2, false),
                (Some('"'), '\\') => escape(rest),
                (_, other) => (other.len_utf8(), other.is_whitespace()),
            };
            at += length;
            if !blank {
                return Some(at - length..at);
            }
        }
    })
}

/// The length of the escape that `text` starts with, and whether it stands for a blank.
fn escape(text: &str) -> (usize, bool) {
    let length = match text.as_bytes().get(1..).unwrap_or_default() {
        [b'x', ..] => 4,
        [b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
        [b'u', ..] => 6,
        [b'U', ..] => 10,
        _ => 2,
    };
    let meaning = serde_yaml::from_str::<String>(&format!("\"{}\"", text.get(..length).unwrap_or_default()));
    (length, meaning.is_ok_and(|meaning| meaning.trim().is_empty()))
}
