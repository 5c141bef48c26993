//! What separates fields, and what a quote means.
//!
//! A quote opens a field only at its start, or after blanks there. Anywhere else outside quotes it is an inch mark.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memrchr};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dialect {
    /// One character.
    pub delimiter: String,
    /// Whether a blank after the delimiter belongs to it, as in `id, name`.
    pub spaced: bool,
}

impl Dialect {
    pub fn new(delimiter: char) -> Self {
        Self { delimiter: delimiter.into(), spaced: false }
    }

    /// Whether a field starts after `before`, if that ends outside quotes.
    pub fn starts_field(&self, mut before: &[u8]) -> bool {
        loop {
            match before {
                [] | [.., b'\n' | b'\r'] => return true,
                _ if before.ends_with(self.delimiter.as_bytes()) => return true,
                [rest @ .., b' '] => before = rest,
                _ => return false,
            }
        }
    }

    /// The quote that is still open at the end of `text`, which starts with a row.
    ///
    /// An even run of quotes changes nothing. An odd one where a field could start opens or closes one. After any other
    /// no quote is open, whether it closed a field or was an inch mark.
    pub fn open_quote(&self, text: &[u8]) -> Option<usize> {
        let odd_runs = quote_runs(text).filter(|run| run.len() % 2 == 1);
        let mut toggles = odd_runs.take_while(|run| self.starts_field(&text[..run.start]));
        let latest = toggles.next()?;
        (toggles.count() % 2 == 0).then_some(latest.start)
    }

    /// The value of a field as it stands between two delimiters.
    pub fn field<'a>(&self, raw: &'a str) -> Field<'a> {
        let Some(quoted) = raw.trim_start_matches(' ').strip_prefix('"') else {
            return Field::Bare(raw.strip_prefix(' ').filter(|_| self.spaced).unwrap_or(raw));
        };
        let mut searched = 0;
        while let Some(found) = memchr(b'"', &quoted.as_bytes()[searched..]) {
            let (inside, after) = (&quoted[..searched + found], &quoted[searched + found + 1..]);
            if after.starts_with('"') {
                searched += found + 2;
            } else if after.bytes().all(|byte| byte == b' ') {
                return if searched == 0 { Field::Quoted(inside) } else { Field::Escaped(inside) };
            } else {
                break;
            }
        }
        Field::Broken(raw)
    }
}

/// From last to first.
pub fn quote_runs(mut text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let end = memrchr(b'"', text)? + 1;
        text = &text[..end - text[..end].iter().rev().take_while(|byte| **byte == b'"').count()];
        Some(text.len()..end)
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field<'a> {
    Bare(&'a str),
    Quoted(&'a str),
    /// Its quotes are still doubled.
    Escaped(&'a str),
    /// Text follows its closing quote.
    Broken(&'a str),
}

impl<'a> Field<'a> {
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Field::Bare(text) | Field::Quoted(text) | Field::Broken(text) => text.into(),
            Field::Escaped(text) => text.replace("\"\"", "\"").into(),
        }
    }

    pub fn is_null(self, marker: &str) -> bool {
        matches!(self, Field::Bare(text) if text.is_empty() || text == marker)
    }
}
