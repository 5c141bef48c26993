//! How the objects of a file are set apart. The content says so, whatever the extension.

use super::scanner::{Flaw, Scanner};
use crate::format::text::{after_break, last_line_end};
use crate::vector::{self, Kernel, Vectors, for_each_word, set_bits};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// An object on each line.
    Lines,
    /// One array of objects.
    Array,
    /// Objects that take many lines, one after another.
    Objects,
}

impl Framing {
    /// Also says where the rows start. In a file `named_lines`, a first line that is no object is only a bad row.
    pub fn of(text: &str, named_lines: bool) -> (Self, usize) {
        let start = text.trim_ascii_start();
        let first_line = start.split(['\n', '\r']).next().unwrap_or_default().trim_ascii_end();
        match start.strip_prefix('[') {
            Some(items) if !named_lines || items.trim_ascii_start().starts_with(['{', ']']) => {
                (Framing::Array, text.len() - items.len())
            }
            _ if first_line == "{" => (Framing::Objects, 0),
            _ if named_lines || Framing::Objects.last_end(first_line.as_bytes()) == Some(first_line.len()) => {
                (Framing::Lines, 0)
            }
            _ => (Framing::Objects, 0),
        }
    }

    pub fn last_end(self, text: &[u8]) -> Option<usize> {
        match self {
            Framing::Lines => last_line_end(text),
            Framing::Array | Framing::Objects => vector::run(LastClosed(text)),
        }
    }

    /// Moves to the next row and counts the empty lines before it. At the end of the rows, gives nothing.
    #[inline]
    pub fn next_row(self, scanner: &mut Scanner, empty_rows: &mut u64) -> Option<usize> {
        loop {
            match (self, scanner.peek()) {
                (_, b'{') => return Some(scanner.at),
                (Framing::Lines, b'\n' | b'\r') => {
                    pass_line(scanner);
                    *empty_rows += 1;
                }
                (Framing::Array | Framing::Objects, b',') => scanner.at += 1,
                (Framing::Array, b']') => return None,
                _ => return (!scanner.rest().is_empty()).then_some(scanner.at),
            }
        }
    }

    /// Passes what has to follow a row's object.
    #[inline]
    pub fn end_row(self, scanner: &mut Scanner) -> Result<(), Flaw> {
        match (self, scanner.peek()) {
            (Framing::Array | Framing::Objects, _) => {}
            (Framing::Lines, b'\n') => scanner.at += 1,
            (Framing::Lines, b'\r') => scanner.at = after_break(scanner.text.as_bytes(), scanner.at),
            (Framing::Lines, _) => return Err(Flaw::Surplus),
        }
        Ok(())
    }
}

/// Moves to the next line, and says where this one ends.
pub fn pass_line(scanner: &mut Scanner) -> usize {
    let text = scanner.text.as_bytes();
    let end = memchr::memchr2(b'\n', b'\r', scanner.rest()).map_or(text.len(), |found| scanner.at + found);
    scanner.at = after_break(text, end).min(text.len());
    end
}

/// Finds the end of the last outermost object or list.
struct LastClosed<'a>(&'a [u8]);

impl Kernel for LastClosed<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) -> Option<usize> {
        let (mut last, mut depth, mut in_string, mut escapes_next) = (None, 0i64, 0u64, false);
        for_each_word(
            self.0,
            #[inline(always)]
            |base, word| {
                let mut escaped = u64::from(std::mem::take(&mut escapes_next));
                for at in set_bits(vectors.equal(word, b'\\')) {
                    let escapes = !escaped & 1 << at;
                    escaped |= escapes << 1;
                    escapes_next = escapes >> 63 == 1;
                }
                let inside = vectors.odd_prefixes(vectors.equal(word, b'"') & !escaped) ^ in_string;
                in_string = ((inside as i64) >> 63) as u64;
                let opens = (vectors.equal(word, b'{') | vectors.equal(word, b'[')) & !inside;
                let closes = (vectors.equal(word, b'}') | vectors.equal(word, b']')) & !inside;
                for at in set_bits(closes) {
                    let up_to = u64::MAX >> (63 - at);
                    if depth + i64::from((opens & up_to).count_ones()) == i64::from((closes & up_to).count_ones()) {
                        last = Some(base + at + 1);
                    }
                }
                depth += i64::from(opens.count_ones()) - i64::from(closes.count_ones());
            },
        );
        last
    }
}
