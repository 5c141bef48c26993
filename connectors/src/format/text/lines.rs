//! Physical lines, which end in LF, CRLF or a lone CR.

use crate::vector::{self, Kernel, Vectors, for_each_word};

/// `text` must not start in the middle of a CRLF.
pub fn line_breaks(text: &[u8]) -> u64 {
    vector::run(Count(text))
}

struct Count<'a>(&'a [u8]);

impl Kernel for Count<'_> {
    type Output = u64;

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) -> u64 {
        let (mut count, mut after_return) = (0, 0);
        for_each_word(
            self.0,
            #[inline(always)]
            |_, word| {
                let returns = vectors.equal(word, b'\r');
                let feeds = vectors.equal(word, b'\n') & !(returns << 1 | after_return);
                after_return = returns >> 63;
                count += u64::from((returns | feeds).count_ones());
            },
        );
        count
    }
}

/// The end of the last line that is surely whole. A CR at the very end may be half of a CRLF.
pub fn last_line_end(text: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)).map(|at| at + 1)
}

/// Where the next line starts, given the position of a line break.
#[inline]
pub fn after_break(text: &[u8], at: usize) -> usize {
    at + 1 + usize::from(text.get(at..at + 2) == Some(b"\r\n"))
}

/// Each line that has its break, without it, and where it starts.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        let end = start + memchr::memchr2(b'\n', b'\r', &text.as_bytes()[start..])?;
        next = after_break(text.as_bytes(), end);
        Some((start, &text[start..end]))
    })
}
