//! Tells which delimiters and line breaks lie outside quotes, 64 bytes at a time.

use memchr::memrchr;

use super::dialect::{Dialect, quote_runs};
use crate::format::text::{after_break, last_line_end};
use crate::vector::{self, Kernel, Vectors, Word, for_each_word, set_bits};

/// A bit for each byte of a word.
pub struct Marks {
    /// The first bytes of the line breaks that end rows.
    pub breaks: u64,
    /// Those, and the last bytes of the delimiters that end fields.
    pub ends: u64,
    /// The second of two quotes that stand for one.
    pub doubled: u64,
    /// Text after a closing quote, and an opening quote after blanks.
    pub untidy: u64,
}

pub struct Scanner<'a> {
    text: &'a [u8],
    dialect: &'a Dialect,
    last_byte: u8,
    any_quotes: u64,
    /// What the word before leaves to the next: `open` is all ones or none, the others are one bit.
    open: u64,
    after_separator: u64,
    after_closing: u64,
    after_return: u64,
}

impl<'a> Scanner<'a> {
    /// `start` is zero, or follows a run of quotes after which none is open.
    #[inline(always)]
    pub fn new(text: &'a [u8], dialect: &'a Dialect, start: usize) -> Self {
        let last_byte = dialect.delimiter.bytes().last().unwrap_or_default();
        let after_separator = u64::from(start == 0);
        Self { text, dialect, last_byte, any_quotes: 0, open: 0, after_separator, after_closing: 0, after_return: 0 }
    }

    #[inline(always)]
    pub fn has_met_quotes(&self) -> bool {
        self.any_quotes != 0
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.open != 0
    }

    /// Takes the next word, which lies at `base` in the text.
    #[inline(always)]
    pub fn marks<V: Vectors>(&mut self, vectors: V, base: usize, word: &Word) -> Marks {
        let (returns, feeds) = (vectors.equal(word, b'\r'), vectors.equal(word, b'\n'));
        let mut delimiters = vectors.equal(word, self.last_byte);
        if self.dialect.delimiter.len() > 1 {
            delimiters = whole_delimiters(delimiters, self.text, base, self.dialect.delimiter.as_bytes());
        }
        let separators = returns | feeds | delimiters;
        let mut quotes = vectors.equal(word, b'"');
        self.any_quotes |= quotes;

        let mut after_blanks = 0;
        let (inside, closed) = loop {
            let inside = vectors.odd_prefixes(quotes) ^ self.open;
            let closed = (quotes & !inside) << 1 | self.after_closing;
            let misplaced = quotes & inside & !(separators << 1 | self.after_separator | closed | after_blanks);
            if misplaced == 0 {
                break (inside, closed);
            }
            let at = misplaced.trailing_zeros();
            if self.dialect.starts_field(&self.text[..base + at as usize]) {
                after_blanks |= 1 << at;
            } else {
                quotes ^= 1 << at;
            }
        };
        let breaks = (returns | feeds & !(returns << 1 | self.after_return)) & !inside;
        self.open = ((inside as i64) >> 63) as u64;
        self.after_separator = separators >> 63;
        self.after_closing = (quotes & !inside) >> 63;
        self.after_return = returns >> 63;
        let (doubled, unusual) = (closed & quotes, closed & !separators | after_blanks);
        Marks { breaks, ends: breaks | delimiters & !inside, doubled, untidy: unusual & !doubled }
    }
}

/// The last byte of a delimiter such as `¦` also ends other characters.
#[inline(never)]
fn whole_delimiters(candidates: u64, text: &[u8], base: usize, delimiter: &[u8]) -> u64 {
    set_bits(candidates).filter(|at| text[..=base + at].ends_with(delimiter)).map(|at| 1 << at).sum()
}

impl Dialect {
    /// The end of the last line that ends outside quotes. `text` starts with a row.
    pub fn last_end(&self, mut text: &[u8]) -> Option<usize> {
        /// Usually one of the last quotes surely closes a field. Otherwise it is quicker to scan from the start.
        const SEARCHED_RUNS: usize = 64;
        loop {
            text = &text[..last_line_end(text)?];
            let Some(last) = memrchr(b'"', text) else { return Some(text.len()) };
            let mut odd_runs = quote_runs(&text[..=last]).take(SEARCHED_RUNS).filter(|run| run.len() % 2 == 1);
            let start = odd_runs.find(|run| !self.starts_field(&text[..run.start])).map_or(0, |run| run.end);
            if start > last {
                return Some(text.len());
            }
            match vector::run(LastBreak { text, dialect: self, start }) {
                Some(at) => return Some(after_break(text, at)),
                None => text = &text[..start],
            }
        }
    }
}

struct LastBreak<'a> {
    text: &'a [u8],
    dialect: &'a Dialect,
    start: usize,
}

impl Kernel for LastBreak<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) -> Option<usize> {
        let LastBreak { text, dialect, start } = self;
        let (mut scanner, mut last) = (Scanner::new(text, dialect, start), (0, 0));
        for_each_word(
            &text[start..],
            #[inline(always)]
            |base, word| {
                let breaks = scanner.marks(vectors, start + base, word).breaks;
                last = std::hint::select_unpredictable(breaks == 0, last, (base, breaks));
            },
        );
        Some(start + last.0 + last.1.checked_ilog2()? as usize)
    }
}
