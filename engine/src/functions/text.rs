//! Functions that measure text or take a part of it. Positions count characters, from 1.

use memchr::memmem::Finder;

use super::{Call, Function};
use crate::expression::Expression;
use crate::mistakes::Checked;

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "length(text)",
        help: "The number of characters.",
        examples: &[("length('Köln')", "4")],
        bind: |call| call.rows([call.text(0)])?.ints(|row| length(row.text(0)) as i32),
    },
    Function {
        signature: "substr(text, start[, length])",
        help: "A part of the text. A `start` of 0 is 1, a negative one counts from the end, \
               and one past the end gives NULL. A `length` below 1 gives `''`.",
        examples: &[("substr('94025-3373', -4, 2)", "33"), ("substr('94025', 7, 4)", "NULL")],
        bind: |call| {
            call.rows([call.text(0), call.integer(1), call.integer_or(2, i64::MAX)])?.parts(|row| {
                let (text, start) = (row.text(0), row.integer(1));
                let rest = if start < 0 { last(text, start.saturating_neg()) } else { skip(text, start - 1) };
                (start <= 1 || !rest.is_empty()).then(|| first(rest, row.integer(2)))
            })
        },
    },
    Function {
        signature: "substring(text, start[, length])",
        help: "SQL's form, also written `substring(text from start for length)`. \
               Positions outside the text use up `length`, and give no characters.",
        examples: &[("substring('94025' from 0 for 3)", "94"), ("length(substring('94025', 7))", "0")],
        bind: |call| {
            call.rows([call.text(0), call.integer(1), call.integer_or(2, i64::MAX)])?.parts(|row| {
                let before = row.integer(1).saturating_sub(1);
                Some(first(skip(row.text(0), before), row.integer(2).saturating_add(before.min(0))))
            })
        },
    },
    Function {
        signature: "left(text, count)",
        help: "The first characters or, for a negative count, all but the last.",
        examples: &[("left('Köln', 2)", "Kö"), ("left('Köln', -1)", "Köl")],
        bind: |call| {
            call.rows([call.text(0), call.integer(1)])?.parts(|row| match (row.text(0), row.integer(1)) {
                (text, count @ 0..) => Some(first(text, count)),
                (text, count) => Some(first(text, length(text) as i64 + count)),
            })
        },
    },
    Function {
        signature: "right(text, count)",
        help: "The last characters or, for a negative count, all but the first.",
        examples: &[("right('Köln', 3)", "öln"), ("right('Köln', -2)", "ln")],
        bind: |call| {
            call.rows([call.text(0), call.integer(1)])?.parts(|row| match (row.text(0), row.integer(1)) {
                (text, count @ 0..) => Some(last(text, count)),
                (text, count) => Some(skip(text, count.saturating_neg())),
            })
        },
    },
    Function {
        signature: "index(text, sought[, start])",
        help: "The position of `sought` at or after `start`, or NULL if it is not there. `strpos` gives 0 instead.",
        examples: &[("index('banana', 'an', 3)", "4"), ("index('banana', 'B')", "NULL")],
        bind: |call| {
            let rows = call.rows([call.text(0), call.text(1), call.integer_or(2, 1)])?;
            rows.parsing(1..2, |sought| Ok(Finder::new(sought[0]).into_owned()))?.ints(|row| {
                let text = row.text(0);
                let rest = Some(skip(text, row.integer(2).saturating_sub(1))).filter(|rest| !rest.is_empty())?;
                let found = text.len() - rest.len() + row.pattern.find(rest.as_bytes())?;
                Some(length(&text[..found]) as i32 + 1)
            })
        },
    },
    Function {
        signature: "word(text, number)",
        help: "One of the words between white space. A negative number counts from the end. NULL if there is none.",
        examples: &[("word(' one  two ', 2)", "two")],
        bind: |call| {
            call.rows([call.text(0), call.integer(1)])?.parts(|row| nth(row.text(0).split_whitespace(), row.integer(1)))
        },
    },
    Function {
        signature: "word_ext(text, number, separators)",
        help: "As `word`, where any run of the separators stands between words.",
        examples: &[("word_ext('a;;b,c', 2, ';,')", "b"), ("word_ext('www.cs.wisc.edu', -2, '.')", "wisc")],
        bind: |call| {
            let rows = call.rows([call.text(0), call.integer(1), call.text(2)])?;
            rows.parsing(2..3, |given| Ok(Characters::of(given[0])))?.parts(|row| {
                nth(row.text(0).split(|next| row.pattern.has(next)).filter(|word| !word.is_empty()), row.integer(1))
            })
        },
    },
    Function {
        signature: "trim(text[, characters])",
        help: "Removes any of the characters, or blanks, from both ends.",
        examples: &[("trim('*-a-b*', '-*')", "a-b")],
        bind: |call| trim::<true, true>(call, call.text_or(1, " ")),
    },
    Function {
        signature: "ltrim(text[, characters])",
        help: "Removes any of the characters, or blanks, from the start.",
        examples: &[("ltrim('00120', '0')", "120")],
        bind: |call| trim::<true, false>(call, call.text_or(1, " ")),
    },
    Function {
        signature: "rtrim(text[, characters])",
        help: "Removes any of the characters, or blanks, from the end.",
        examples: &[("rtrim('00120', '0')", "0012")],
        bind: |call| trim::<false, true>(call, call.text_or(1, " ")),
    },
    Function {
        signature: "ltrim_blanks(text)",
        help: "Removes blanks from the start.",
        examples: &[("ltrim_blanks('  a b')", "a b")],
        bind: |call| trim::<true, false>(call, call.text_or(1, " ")),
    },
    Function {
        signature: "rtrim_blanks(text)",
        help: "Removes blanks from the end.",
        examples: &[("rtrim_blanks('a b  ')", "a b")],
        bind: |call| trim::<false, true>(call, call.text_or(1, " ")),
    },
    Function {
        signature: "ltrim_blanks_ext(text)",
        help: "Removes blanks and control characters from the start.",
        examples: &[("ltrim_blanks_ext(chr(9) || ' a')", "a")],
        bind: |call| call.rows([call.text(0)])?.parts(|row| Some(row.text(0).trim_start_matches(is_unseen))),
    },
    Function {
        signature: "rtrim_blanks_ext(text)",
        help: "Removes blanks and control characters from the end.",
        examples: &[("rtrim_blanks_ext('a ' || chr(13))", "a")],
        bind: |call| call.rows([call.text(0)])?.parts(|row| Some(row.text(0).trim_end_matches(is_unseen))),
    },
    Function {
        signature: "ascii(text)",
        help: "The code of the first character, or -1 if it is not ASCII. `''` gives 0.",
        examples: &[("ascii('A')", "65"), ("ascii('é')", "-1")],
        bind: |call| {
            call.rows([call.text(0)])?.ints(|row| {
                let byte = row.text(0).bytes().next().unwrap_or(0);
                if byte.is_ascii() { i32::from(byte) } else { -1 }
            })
        },
    },
];

#[inline]
pub fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// The first `count` characters, or as many as there are.
#[inline]
pub fn first(text: &str, count: i64) -> &str {
    let count = count.clamp(0, text.len() as i64) as usize;
    if count == text.len() || text.as_bytes()[..count].is_ascii() {
        return &text[..count];
    }
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

#[inline]
fn skip(text: &str, count: i64) -> &str {
    &text[first(text, count).len()..]
}

#[inline]
fn last(text: &str, count: i64) -> &str {
    skip(text, length(text) as i64 - count)
}

fn nth<'a>(mut words: impl DoubleEndedIterator<Item = &'a str>, number: i64) -> Option<&'a str> {
    let skipped = usize::try_from(number.unsigned_abs()).ok()?.checked_sub(1)?;
    if number > 0 { words.nth(skipped) } else { words.nth_back(skipped) }
}

fn is_unseen(character: char) -> bool {
    character == ' ' || character.is_control()
}

struct Characters {
    ascii: [bool; 256],
    /// In order.
    others: Vec<char>,
}

impl Characters {
    fn of(text: &str) -> Self {
        let mut others: Vec<char> = text.chars().filter(|character| !character.is_ascii()).collect();
        others.sort_unstable();
        let mut ascii = [false; 256];
        text.bytes().filter(u8::is_ascii).for_each(|byte| ascii[usize::from(byte)] = true);
        Self { ascii, others }
    }

    #[inline(always)]
    fn has(&self, character: char) -> bool {
        if character.is_ascii() {
            self.ascii[character as usize]
        } else {
            self.others.binary_search(&character).is_ok()
        }
    }
}

fn trim<const START: bool, const END: bool>(call: &Call, characters: Checked<Expression>) -> Checked<Expression> {
    call.rows([call.text(0), characters])?.parsing(1..2, |given| Ok(Characters::of(given[0])))?.parts(|row| {
        let (text, dropped) = (row.text(0), row.pattern);
        if !dropped.others.is_empty() {
            let text = if START { text.trim_start_matches(|next| dropped.has(next)) } else { text };
            return Some(if END { text.trim_end_matches(|next| dropped.has(next)) } else { text });
        }
        let kept = |byte: u8| !dropped.ascii[usize::from(byte)];
        let text = if START { &text[text.bytes().position(kept).unwrap_or(text.len())..] } else { text };
        Some(if END { &text[..text.bytes().rposition(kept).map_or(0, |last| last + 1)] } else { text })
    })
}
