//! Finds where every field and row ends, 64 bytes at a time.

use super::dialect::Dialect;
use super::scanner::{Marks, Scanner};
use crate::format::text::after_break;
use crate::vector::{self, Kernel, Vectors, for_each_word, room};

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
        tokens.escaped.clear();
        tokens.untidy.clear();
        let (mut fields, mut rows, mut scanner) = (0, 0, Scanner::new(text, dialect, 0));
        for_each_word(
            text,
            #[inline(always)]
            |base, word| {
                let Marks { mut breaks, ends, doubled, untidy } = scanner.marks(vectors, base, word);
                if doubled | untidy != 0 {
                    note_fields(doubled, ends, fields, &mut tokens.escaped);
                    note_fields(untidy, ends, fields, &mut tokens.untidy);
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
        (tokens.rows, tokens.has_quotes, tokens.open) = (rows, scanner.has_met_quotes(), scanner.is_open());
    }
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
