//! Finds where every field and row ends, 64 bytes at a time.

use super::dialect::Dialect;
use crate::format::text::after_break;
use crate::vector::{self, Kernel, Vectors, for_each_word, room, set_bits};

/// The lists keep their length from text to text, so that they are not cleared and filled again.
#[derive(Debug, Default)]
pub struct Tokens {
    /// Field `n` of the text lies between `ends[n]` and `ends[n + 1]`, which are the last bytes of delimiters or the
    /// first of line breaks.
    pub ends: Vec<u32>,
    /// For each row, how many fields end in it or before it.
    row_ends: Vec<u32>,
    rows: usize,
    pub has_quotes: bool,
    /// The fields with doubled quotes, ascending.
    pub escaped: Vec<u32>,
    /// The fields with something before their opening quote or after their closing one, ascending.
    pub untidy: Vec<u32>,
    /// Whether the text ends within quotes.
    pub open: bool,
}

/// A row that has its line break.
#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub start: usize,
    pub end: usize,
    /// The number of its first field.
    pub first: usize,
    pub fields: usize,
}

impl Tokens {
    pub fn find(&mut self, text: &str, dialect: &Dialect) {
        vector::run(Find { tokens: self, text: text.as_bytes(), dialect });
    }

    #[inline]
    pub fn rows<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Row> + 'a {
        let (mut start, mut first) = (0, 0);
        self.row_ends[..self.rows].iter().map(move |&next| {
            let end = self.ends[next as usize] as usize;
            let row = Row { start, end, first, fields: next as usize - first };
            (start, first) = (after_break(text.as_bytes(), end), next as usize);
            row
        })
    }

    /// A field with its quotes and blanks.
    #[inline]
    pub fn raw<'a>(&self, text: &'a str, dialect: &Dialect, row: &Row, position: usize) -> &'a str {
        let start = if position == 0 { row.start } else { self.ends[row.first + position] as usize + 1 };
        let end = self.ends[row.first + position + 1] as usize;
        &text[start..if end == row.end { end } else { end + 1 - dialect.delimiter.len() }]
    }
}

struct Find<'a> {
    tokens: &'a mut Tokens,
    text: &'a [u8],
    dialect: &'a Dialect,
}

impl Kernel for Find<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) {
        let Find { tokens, text, dialect } = self;
        let delimiter = dialect.delimiter.as_bytes();
        let last_byte = delimiter.last().copied().unwrap_or_default();
        tokens.escaped.clear();
        tokens.untidy.clear();
        let (mut fields, mut rows, mut any_quotes) = (0, 0, 0);
        // What the word before leaves to this one: `open` is all ones or none, the others are one bit.
        let (mut open, mut after_separator, mut after_closing, mut after_return) = (0u64, 1, 0, 0);
        for_each_word(
            text,
            #[inline(always)]
            |base, word| {
                let returns = vectors.equal(word, b'\r');
                let feeds = vectors.equal(word, b'\n');
                let mut delimiters = vectors.equal(word, last_byte);
                if delimiter.len() > 1 {
                    delimiters = whole_delimiters(delimiters, text, base, delimiter);
                }
                let separators = returns | feeds | delimiters;
                let mut quotes = vectors.equal(word, b'"');
                any_quotes |= quotes;

                let mut after_blanks = 0;
                let (inside, closed) = loop {
                    let inside = vectors.odd_prefixes(quotes) ^ open;
                    let closed = (quotes & !inside) << 1 | after_closing;
                    let misplaced = quotes & inside & !(separators << 1 | after_separator | closed | after_blanks);
                    if misplaced == 0 {
                        break (inside, closed);
                    }
                    let at = misplaced.trailing_zeros();
                    if dialect.starts_field(&text[..base + at as usize]) {
                        after_blanks |= 1 << at;
                    } else {
                        quotes ^= 1 << at;
                    }
                };
                let mut breaks = (returns | feeds & !(returns << 1 | after_return)) & !inside;
                let ends = breaks | delimiters & !inside;
                open = ((inside as i64) >> 63) as u64;
                after_separator = separators >> 63;
                after_closing = (quotes & !inside) >> 63;
                after_return = returns >> 63;

                let unusual = closed & !separators | after_blanks;
                if unusual != 0 {
                    note_fields(closed & quotes, ends, fields, &mut tokens.escaped);
                    note_fields(unusual & !(closed & quotes), ends, fields, &mut tokens.untidy);
                }

                vectors.positions(ends, base as u32, room(&mut tokens.ends, fields + 1));
                let slots = room(&mut tokens.row_ends, rows);
                rows += breaks.count_ones() as usize;
                // Two at a time, needed or not, since a branch for each row would be mispredicted.
                for pair in slots.as_chunks_mut::<2>().0 {
                    for slot in pair {
                        *slot = fields as u32 + (ends & (breaks ^ breaks.wrapping_sub(1))).count_ones();
                        breaks &= breaks.wrapping_sub(1);
                    }
                    if breaks == 0 {
                        break;
                    }
                }
                fields += ends.count_ones() as usize;
            },
        );
        (tokens.rows, tokens.has_quotes, tokens.open) = (rows, any_quotes != 0, open != 0);
    }
}

/// The last byte of a delimiter such as `¦` also ends other characters.
#[inline(never)]
fn whole_delimiters(candidates: u64, text: &[u8], base: usize, delimiter: &[u8]) -> u64 {
    set_bits(candidates).filter(|at| text[..=base + at].ends_with(delimiter)).map(|at| 1 << at).sum()
}

/// Lists the fields that `bits` lie in.
#[inline(always)]
fn note_fields(mut bits: u64, ends: u64, fields_before: usize, list: &mut Vec<u32>) {
    while bits != 0 {
        let before = (bits & bits.wrapping_neg()) - 1;
        let field = fields_before as u32 + (ends & before).count_ones();
        if list.last() != Some(&field) {
            list.push(field);
        }
        let later_ends = ends & !before;
        bits &= !(later_ends ^ later_ends.wrapping_sub(1));
    }
}
