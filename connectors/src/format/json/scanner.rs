//! JSON's grammar. A scanner finds where values lie, and converts nothing.

use std::borrow::Cow;

use crate::format::text::Cell;
use crate::limits::NESTING;
use crate::vector::{self, Kernel, Vectors, WORD, for_each_word};

/// Why a row is not JSON. The scanner stands at the spot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("a row must be an object in `{{` and `}}`")]
    NoObject,
    #[error("a value is missing or misspelt")]
    NoValue,
    #[error("a key in double quotes is missing")]
    NoKey,
    #[error("a `:` is missing after a key")]
    NoColon,
    #[error("a `,` or a closing bracket is missing")]
    NoComma,
    #[error("more follows the object on its line")]
    Surplus,
    #[error("a string is not closed, or holds a raw line break or control character")]
    OpenString,
    #[error("a `\\` starts no escape")]
    BadEscape,
    #[error("a `\\u` escape is half of a surrogate pair")]
    LoneSurrogate,
    #[error("an object has a key twice")]
    RepeatedKey,
    #[error("values are nested deeper than the limit of {NESTING}")]
    TooDeep,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null = 1,
    Boolean = 2,
    Number = 4,
    /// Its cell lies within the quotes.
    String = 8,
    /// A string with escapes.
    Escaped = 16,
    /// A list or an object.
    Nested = 32,
}

/// A bit for each byte that ends a string's plain run: a quote, a backslash or a control character.
#[derive(Debug, Default)]
pub struct Stops(Vec<u8>);

impl Stops {
    pub fn find(&mut self, text: &str) {
        vector::run(FindStops(text.as_bytes(), &mut self.0));
    }
}

struct FindStops<'a>(&'a [u8], &'a mut Vec<u8>);

impl Kernel for FindStops<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) {
        let FindStops(text, bits) = self;
        bits.resize((text.len().div_ceil(WORD) + 1) * 8, 0);
        let Some((end, words)) = bits.as_chunks_mut::<8>().0.split_last_mut() else { return };
        *end = [0xff; 8];
        for_each_word(
            text,
            #[inline(always)]
            |base, word| {
                let stops = vectors.equal(word, b'"') | vectors.equal(word, b'\\') | vectors.controls(word);
                words[base / WORD] = stops.to_le_bytes();
            },
        );
    }
}

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub text: &'a str,
    stops: &'a [u8],
    /// Whether a line break is a blank like any other.
    spans_lines: bool,
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, stops: &'a Stops, spans_lines: bool) -> Self {
        Self { text, stops: &stops.0, spans_lines, at: 0 }
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// Zero at the end.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    /// Moves to the next byte that is not a blank.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.byte(self.at) {
                byte @ b'!'.. => return byte,
                b' ' | b'\t' => self.at += 1,
                b'\n' | b'\r' if self.spans_lines => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        // Not `at += usize::from(found)`, which rustc 1.95 can miscompile (rust-lang/rust#158206).
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    /// Passes the opening bracket, at which it must stand for the first item, or a comma, or else the closing
    /// bracket. Says whether an item follows.
    #[inline(always)]
    pub fn next_item(&mut self, first: bool, close: u8) -> Result<bool, Flaw> {
        self.at += usize::from(first);
        if self.take(close) {
            Ok(false)
        } else if first || self.take(b',') {
            Ok(true)
        } else {
            Err(Flaw::NoComma)
        }
    }

    /// Passes a key and its colon.
    #[inline]
    pub fn key(&mut self) -> Result<(Kind, Cell), Flaw> {
        if self.peek() != b'"' {
            return Err(Flaw::NoKey);
        }
        let key = self.string()?;
        if self.take(b':') { Ok(key) } else { Err(Flaw::NoColon) }
    }

    /// Passes any value, which lies within `depth` others.
    #[inline(always)]
    pub fn value(&mut self, depth: usize) -> Result<(Kind, Cell), Flaw> {
        let first = self.peek();
        let start = self.at;
        let kind = match first {
            b'"' => return self.string(),
            b'0'..=b'9' | b'-' if self.number() => Kind::Number,
            b'n' if self.word(b"null") => return Ok((Kind::Null, Cell::NULL)),
            b't' if self.word(b"true") => Kind::Boolean,
            b'f' if self.word(b"false") => Kind::Boolean,
            _ => {
                // A copy goes to the call, so that the scanner can stay in registers.
                let mut rare = *self;
                let kind = rare.rare_value(first, depth);
                self.at = rare.at;
                kind?
            }
        };
        Ok((kind, Cell::new(start..self.at)))
    }

    #[inline(never)]
    fn rare_value(&mut self, first: u8, depth: usize) -> Result<Kind, Flaw> {
        let close = match first {
            b'{' | b'[' if depth >= NESTING => return Err(Flaw::TooDeep),
            b'{' => b'}',
            b'[' => b']',
            // Python writes these.
            _ if self.word(b"NaN") || self.word(b"Infinity") || self.word(b"-Infinity") => return Ok(Kind::Number),
            _ => return Err(Flaw::NoValue),
        };
        let mut first = true;
        while self.next_item(std::mem::take(&mut first), close)? {
            if close == b'}' {
                self.key()?;
            }
            self.value(depth + 1)?;
        }
        Ok(Kind::Nested)
    }

    #[inline(always)]
    fn word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let found = self.rest().first_chunk() == Some(word);
        self.at += if found { N } else { 0 };
        found
    }

    /// Stays where it is unless a number follows.
    #[inline(always)]
    fn number(&mut self) -> bool {
        let start = self.at + usize::from(self.byte(self.at) == b'-');
        let mut end = self.digits_end(start);
        if end == start || (self.byte(start) == b'0') & (end > start + 1) {
            return false;
        }
        if self.byte(end) == b'.' {
            let fraction = end + 1;
            end = self.digits_end(fraction);
            if end == fraction {
                return false;
            }
        }
        if matches!(self.byte(end), b'e' | b'E') {
            let exponent = end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-'));
            end = self.digits_end(exponent);
            if end == exponent {
                return false;
            }
        }
        self.at = end;
        true
    }

    #[inline(always)]
    fn digits_end(&self, mut at: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        while let Some(eight) = self.text.as_bytes().get(at..).and_then(<[u8]>::first_chunk) {
            // A carry spoils only the bytes after one that is no digit.
            let values = u64::from_le_bytes(*eight) ^ (ONES * 0x30);
            let others = (values | values.wrapping_add(ONES * 0x76)) & (ONES * 0x80);
            if others != 0 {
                return at + others.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(Kind, Cell), Flaw> {
        let (start, mut kind) = (self.at + 1, Kind::String);
        let mut from = start;
        loop {
            self.at = self.next_stop(from);
            match self.byte(self.at) {
                b'"' => {
                    self.at += 1;
                    return Ok((kind, Cell::new(start..self.at - 1)));
                }
                b'\\' => {
                    kind = Kind::Escaped;
                    from = match self.rest() {
                        [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => self.at + 2,
                        [_, b'u', digits @ ..] if code_unit(digits).is_some() => self.at + 6,
                        _ => return Err(Flaw::BadEscape),
                    };
                }
                _ => {
                    self.at = self.at.min(self.text.len());
                    return Err(Flaw::OpenString);
                }
            }
        }
    }

    /// May lie past the end of the text.
    #[inline(always)]
    fn next_stop(&self, mut from: usize) -> usize {
        while let Some(bits) = self.stops.get(from / 8..).and_then(<[u8]>::first_chunk) {
            let bits = u64::from_le_bytes(*bits) >> (from % 8);
            if bits != 0 {
                return from + bits.trailing_zeros() as usize;
            }
            from = from / 8 * 8 + WORD;
        }
        self.text.len()
    }

    /// What a key or a value says.
    pub fn content(&self, (kind, cell): (Kind, Cell)) -> Result<Cow<'a, str>, Flaw> {
        let raw = &self.text[cell.range().unwrap_or_default()];
        if kind != Kind::Escaped {
            return Ok(raw.into());
        }
        let mut text = String::new();
        unescape(raw, &mut text)?;
        Ok(text.into())
    }
}

fn code_unit(digits: &[u8]) -> Option<u32> {
    digits.get(..4)?.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)?))
}

/// `raw` is a string that a scanner has passed.
pub fn unescape(mut raw: &str, out: &mut String) -> Result<(), Flaw> {
    loop {
        let plain = if raw.starts_with('\\') { 0 } else { memchr::memchr(b'\\', raw.as_bytes()).unwrap_or(raw.len()) };
        out.push_str(&raw[..plain]);
        let (character, len) = match &raw.as_bytes()[plain..] {
            [_, b'u', digits @ ..] => {
                let low = || digits.get(4..)?.strip_prefix(b"\\u").and_then(code_unit);
                match code_unit(digits).ok_or(Flaw::BadEscape)? {
                    high @ 0xd800..0xdc00 => {
                        let low = low().filter(|low| (0xdc00..0xe000).contains(low)).ok_or(Flaw::LoneSurrogate)?;
                        (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 12)
                    }
                    unit => (unit, 6),
                }
            }
            [_, b'b', ..] => (0x08, 2),
            [_, b'f', ..] => (0x0c, 2),
            [_, b'n', ..] => (0x0a, 2),
            [_, b'r', ..] => (0x0d, 2),
            [_, b't', ..] => (0x09, 2),
            [_, itself, ..] => (u32::from(*itself), 2),
            _ => return Ok(()),
        };
        out.push(char::from_u32(character).ok_or(Flaw::LoneSurrogate)?);
        raw = &raw[plain + len..];
    }
}
