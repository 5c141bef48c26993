//! Functions that make new text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashMap;
use memchr::memmem::Finder;

use super::letter_case::{capitalise, cased, in_case};
use super::rows::{Out, Row, Tried};
use super::text::{first, length};
use super::{Call, Function, builtin};
use crate::expression::Expression;
use crate::mistakes::Checked;

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "upper(text[, locale])",
        help: "In capitals. The locales `tr`, `az` and `lt`, which have rules of their own, are refused.",
        examples: &[("upper('Köln')", "KÖLN")],
        bind: |call| in_case(call, true),
    },
    Function {
        signature: "lower(text[, locale])",
        help: "In small letters.",
        examples: &[("lower('KÖLN', 'de')", "köln")],
        bind: |call| in_case(call, false),
    },
    Function {
        signature: "init_cap(text[, locale])",
        help: "Each run of letters and digits starts with a capital, and goes on in small letters.",
        examples: &[("init_cap('3RD floor, o''neil')", "3rd Floor, O'Neil")],
        bind: |call| call.rows([cased(call)])?.texts(|row, out| capitalise(row.text(0), out)),
    },
    Function {
        signature: "lpad(text, length[, padding])",
        help: "Fills up on the left with the padding, or blanks. Longer text is cut on the right.",
        examples: &[("lpad('7', 5, 'ab')", "abab7"), ("lpad('4711', 3, '0')", "471")],
        bind: |call| pad(call, true),
    },
    Function {
        signature: "rpad(text, length[, padding])",
        help: "As `lpad`, on the right.",
        examples: &[("rpad('Köln', 6, '.')", "Köln..")],
        bind: |call| pad(call, false),
    },
    Function {
        signature: "repeat(text, times)",
        help: "The text, that many times.",
        examples: &[("repeat('ab', 3)", "ababab")],
        bind: |call| {
            let rows = call.rows([call.text(0), call.integer(1)])?;
            rows.texts(|row, out| out.repeat(row.text(0), row.integer(1).try_into().unwrap_or(0)))
        },
    },
    Function {
        signature: "replace(text, sought, replacement)",
        help: "Replaces every occurrence.",
        examples: &[("replace('a-b-c', '-', '+')", "a+b+c"), ("replace('a-b', '-', NULL)", "NULL")],
        bind: |call| replace(call, [call.text(1), call.text(2)], |text| Ok(text.to_owned())),
    },
    Function {
        signature: "replace_substr(text, sought, replacement)",
        help: "As `replace`, but a NULL `sought` changes nothing, and a NULL `replacement` deletes.",
        examples: &[("replace_substr('a-b-c', '-', NULL)", "abc")],
        bind: |call| replace(call, [1, 2].map(|index| call.text_or_empty(index)), |text| Ok(text.to_owned())),
    },
    Function {
        signature: "replace_substr_ext(text, sought, replacement, first, count)",
        help: "As `replace_substr`, for `count` occurrences from the `first` on. A count of 0 or NULL means all. \
               `/a`, `/b`, `/f`, `/n`, `/r`, `/t`, `/v` and `/x00e4` stand for characters, and `//` for `/`.",
        examples: &[("replace_substr_ext('a/b/c/d', '//', '/x002b', 2, 1)", "a/b+c/d")],
        bind: |call| replace(call, [1, 2].map(|index| call.text_or_empty(index)), unescape),
    },
    Function {
        signature: "translate(text, from, to)",
        help: "Swaps each character of `from` for the one at its place in `to`, or deletes it if `to` is shorter.",
        examples: &[("translate('1.234,50 €', '.,€ ', ',.')", "1,234.50")],
        bind: |call| {
            let rows = call.rows([call.text(0), call.text(1), call.text(2)])?;
            let rows = rows.parsing(1..3, |given| Ok(Swaps::new(given[0], given[1])))?;
            rows.texts(|row, out| row.pattern.apply(row.text(0), out))
        },
    },
    Function {
        signature: "base64_encode(text)",
        help: "The text's UTF-8 bytes in Base64, with padding.",
        examples: &[("base64_encode('Köln')", "S8O2bG4=")],
        bind: |call| call.rows([call.text(0)])?.texts(|row, out| out.push(&BASE64_STANDARD.encode(row.text(0)))),
    },
    Function {
        signature: "base64_decode(text)",
        help: "The reverse of `base64_encode`. It fails unless the bytes are UTF-8.",
        examples: &[("base64_decode('S8O2bG4=')", "Köln")],
        bind: |call| {
            call.rows([call.text(0)])?.texts(|row, out| -> Tried<()> {
                let bytes = BASE64_STANDARD.decode(row.text(0)).map_err(|_| "not Base64; correct the value")?;
                out.push(str::from_utf8(&bytes).map_err(|_| "the decoded bytes are not UTF-8 text")?);
                Ok(())
            })
        },
    },
    Function {
        signature: "gen_uuid()",
        help: "A random UUID for each row.",
        examples: &[("length(gen_uuid())", "36")],
        bind: |call| builtin::bind(&call.renamed("uuid")),
    },
];

fn pad(call: &Call, left: bool) -> Checked<Expression> {
    call.rows([call.text(0), call.integer(1), call.text_or(2, " ")])?.texts(move |row, out| -> Tried<()> {
        let (text, padding) = (first(row.text(0), row.integer(1)), row.text(2));
        let missing = usize::try_from(row.integer(1)).unwrap_or(0) - length(text);
        let (times, rest) = match padding.len() {
            0 | 1 => (missing, 0),
            _ => (missing / length(padding), missing % length(padding)),
        };
        let (before, after) = if left { ("", text) } else { (text, "") };
        out.push(before);
        out.repeat(padding, times)?;
        out.push(first(padding, rest as i64));
        out.push(after);
        Ok(())
    })
}

fn replace(call: &Call, given: [Checked<Expression>; 2], read: fn(&str) -> Tried<String>) -> Checked<Expression> {
    let number = |index| call.integer_or(index, 0).map(or_zero);
    let rows = call.rows([call.text(0)].into_iter().chain(given).chain([3, 4].map(number)))?;
    let rows = rows.parsing(1..3, move |given| Ok((Finder::new(&read(given[0])?).into_owned(), read(given[1])?)))?;
    rows.texts(|row: Row<(Finder, String)>, out| -> Tried<()> {
        let (text, (sought, replacement)) = (row.text(0), row.pattern);
        let skipped = usize::try_from(row.integer(3).saturating_sub(1)).unwrap_or(0);
        let count = usize::try_from(row.integer(4)).ok().filter(|count| *count > 0).unwrap_or(usize::MAX);
        let mut done = 0;
        for found in
            sought.find_iter(text.as_bytes()).take_while(|_| !sought.needle().is_empty()).skip(skipped).take(count)
        {
            out.push(&text[done..found]);
            out.repeat(replacement, 1)?;
            done = found + sought.needle().len();
        }
        out.push(&text[done..]);
        Ok(())
    })
}

fn or_zero(number: Expression) -> Expression {
    number.or_else(&[Expression::integer(0).convert(&number.ty)])
}

/// Reads the escapes of Data Services.
fn unescape(text: &str) -> Tried<String> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('/') {
        let coded = |digits: &str| char::from_u32(u32::from_str_radix(digits, 16).ok()?);
        let escaped = match after.chars().next() {
            Some('x') => after.get(1..5).and_then(coded).map(|character| (character, 5)),
            Some(letter) => "abfnrtv/".find(letter).map(|at| (char::from(b"\x07\x08\x0c\n\r\t\x0b/"[at]), 1)),
            None => None,
        };
        let (character, used) = escaped.ok_or("a `/` starts an escape here; write `//` for a slash")?;
        plain.push_str(before);
        plain.push(character);
        rest = &after[used..];
    }
    Ok(plain + rest)
}

/// What becomes of characters. `None` deletes.
struct Swaps {
    ascii: [Option<char>; 128],
    others: HashMap<char, Option<char>>,
    keeps_ascii_length: bool,
}

impl Swaps {
    fn new(from: &str, to: &str) -> Self {
        let (mut others, mut to) = (HashMap::default(), to.chars());
        for character in from.chars() {
            others.entry(character).or_insert(to.next());
        }
        let ascii =
            std::array::from_fn(|code| char::from(code as u8)).map(|own| others.remove(&own).unwrap_or(Some(own)));
        Self { keeps_ascii_length: ascii.iter().all(|new| new.is_some_and(|new| new.is_ascii())), ascii, others }
    }

    fn apply(&self, text: &str, out: &mut Out) {
        if self.keeps_ascii_length && text.is_ascii() {
            return out
                .bytes
                .extend(text.bytes().map(|byte| self.ascii[usize::from(byte & 127)].unwrap_or('\0') as u8));
        }
        let swap = |own: char| *self.ascii.get(own as usize).or_else(|| self.others.get(&own)).unwrap_or(&Some(own));
        text.chars().filter_map(swap).for_each(|character| out.push_char(character));
    }
}
