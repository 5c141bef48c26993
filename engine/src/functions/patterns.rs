//! Functions that hold text against a pattern. Each pattern becomes a regular expression, which runs in linear time.

use std::ops::Deref;

use regex::{Captures, Match, Regex, RegexBuilder};
use thalweg_dsl::Type;
use thread_local::ThreadLocal;

use super::rows::{Out, Tried};
use super::{Function, wildcards};

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "match_pattern(text, pattern)",
        help: "1 if the whole text matches, else 0. `X` is a capital, `x` any other letter, `9` a digit, \
               `?` any character, `*` any run, `[a-c]` one of these, `[!a-c]` none of these, and `\\` escapes.",
        examples: &[("match_pattern('DE-123', 'XX-999')", "1"), ("match_pattern('15', '[!12]9')", "0")],
        bind: |call| {
            let rows = call.rows([call.text(0), call.text(1)])?.parsing(1..2, |given| wildcards::classes(given[0]))?;
            rows.ints(|row| i32::from(row.pattern.is_match(row.text(0))))
        },
    },
    Function {
        signature: "match_simple(text, pattern)",
        help: "1 if the whole text matches, else 0. `.` is any character, `*` any run, `#` a letter, \
               `$` any run of letters, `+` and `(..)+` repeat, `[1..20]` is an integer in that range, \
               and brackets and `\\` are as in `match_pattern`. `{a;b}` is either, `<>a` anything else, \
               `{EMPTY}` is `''` and `{NULL}` is NULL.",
        examples: &[("match_simple('A-17', '#-[1..20]')", "1"), ("match_simple(NULL, '{ab+;{NULL}}')", "1")],
        bind: |call| {
            let is_null = call.arguments[0].value.is_null().convert(&Type::Int);
            let rows = call.rows([call.text_or_empty(0), call.text(1), Ok(is_null)])?;
            let rows = rows.parsing(1..2, |given| wildcards::Simple::new(given[0]))?;
            rows.ints(|row| row.pattern.matches((row.integer(2) == 0).then(|| row.text(0))).map(i32::from))
        },
    },
    Function {
        signature: "match_regex(text, regex[, flags])",
        help: "1 if the whole text matches, else 0. The flags are `CASE_INSENSITIVE`, `COMMENTS`, `DOTALL` and \
               `MULTILINE`, with commas between. Unlike Data Services, there is no look-around and no back-reference.",
        examples: &[("match_regex('de123', '[A-Z]{2}\\d+', 'CASE_INSENSITIVE')", "1")],
        bind: |call| {
            let rows = call.rows([call.text(0), call.text(1), call.text_or_empty(2)])?;
            let rows = rows.parsing(1..3, |given| whole_match(given[0], given[1]))?;
            rows.ints(|row| i32::from(row.pattern.is_match(row.text(0))))
        },
    },
    Function {
        signature: "regexp_like(text, regex[, flags])",
        help: "Whether a part of the text matches. Also written `text ~ regex`. The flags are letters of `imsxRU`.",
        examples: &[("regexp_like('Order 17', '^order', 'i')", "true")],
        bind: |call| {
            let rows = call.rows([call.text(0), call.text(1), call.text_or(2, "")])?;
            rows.parsing(1..3, |given| regex(given[0], given[1]))?.booleans(|row| row.pattern.is_match(row.text(0)))
        },
    },
    Function {
        signature: "regexp_replace(text, regex, replacement[, flags])",
        help: "Replaces the first match or, with the flag `g`, all. `\\1` to `\\9` stand for groups, \
               `\\0` for the match and `\\\\` for a backslash.",
        examples: &[("regexp_replace('a1 b22', '(\\d+)', '<\\1>', 'g')", "a<1> b<22>")],
        bind: |call| {
            let rows = call.rows([call.text(0), call.text(1), call.text(2), call.text_or(3, "")])?;
            let rows = rows.parsing(1..4, |given| Replacement::new(given[0], given[1], given[2]))?;
            rows.texts(|row, out| row.pattern.apply(row.text(0), out))
        },
    },
];

/// A regular expression of which each thread has a copy. Threads that share one take a lock for every search.
pub struct Matcher(Regex, ThreadLocal<Regex>);

impl Deref for Matcher {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.1.get_or(|| self.0.clone())
    }
}

pub fn regex(source: &str, flags: &str) -> Tried<Matcher> {
    let mut builder = RegexBuilder::new(source);
    for flag in flags.chars() {
        match flag {
            'i' => builder.case_insensitive(true),
            'm' => builder.multi_line(true),
            's' => builder.dot_matches_new_line(true),
            'x' => builder.ignore_whitespace(true),
            'R' => builder.crlf(true),
            'U' => builder.swap_greed(true),
            _ => return Err(format!("`{flag}` is not a flag here; use i, m, s, x, R or U").into()),
        };
    }
    builder.build().map(|regex| Matcher(regex, ThreadLocal::new())).map_err(|error| {
        // The library draws the pattern above its last line.
        let message = error.to_string();
        format!("the pattern is not valid: {}", message.rsplit("error: ").next().unwrap_or_default()).into()
    })
}

fn whole_match(source: &str, words: &str) -> Tried<Matcher> {
    let letter = |word: &str| match word.to_ascii_uppercase().as_str() {
        "CASE_INSENSITIVE" => Ok('i'),
        "COMMENTS" => Ok('x'),
        "DOTALL" => Ok('s'),
        "MULTILINE" => Ok('m'),
        _ => Err(format!("`{word}` is not a flag; use CASE_INSENSITIVE, COMMENTS, DOTALL or MULTILINE")),
    };
    let flags: String =
        words.split([',', ' ']).filter(|word| !word.is_empty()).map(letter).collect::<Result<_, _>>()?;
    // Alone, it cannot close the group around it. The line break ends a last comment.
    regex(source, &flags)?;
    regex(&format!("\\A(?:{source}(?x)\n)\\z"), &flags)
}

struct Replacement {
    regex: Matcher,
    most: usize,
    /// Text, each with the group that follows it.
    pieces: Vec<(String, usize)>,
    end: String,
}

impl Replacement {
    fn new(source: &str, replacement: &str, flags: &str) -> Tried<Self> {
        let regex = regex(source, &flags.replace('g', ""))?;
        let (mut pieces, mut end, mut rest) = (Vec::new(), String::new(), replacement.chars().peekable());
        while let Some(next) = rest.next() {
            let escaped = rest.next_if(|escaped| next == '\\' && (escaped.is_ascii_digit() || *escaped == '\\'));
            match escaped.and_then(|digit| digit.to_digit(10)) {
                Some(group) if group as usize >= regex.captures_len() => {
                    return Err(format!("the replacement names group {group}, which the pattern lacks").into());
                }
                Some(group) => pieces.push((std::mem::take(&mut end), group as usize)),
                None => end.push(next),
            }
        }
        Ok(Self { regex, most: if flags.contains('g') { usize::MAX } else { 1 }, pieces, end })
    }

    fn apply(&self, text: &str, out: &mut Out) -> Tried<()> {
        let mut done = 0;
        let mut replace = |found: Match, groups: Option<&Captures>| -> Tried<()> {
            out.push(&text[std::mem::replace(&mut done, found.end())..found.start()]);
            for (before, group) in &self.pieces {
                out.repeat(before, 1)?;
                out.repeat(groups.and_then(|groups| groups.get(*group)).map_or("", |group| group.as_str()), 1)?;
            }
            out.repeat(&self.end, 1)
        };
        // Groups cost far more than the match, so they are looked for only if they are used.
        if self.pieces.is_empty() {
            self.regex.find_iter(text).take(self.most).try_for_each(|found| replace(found, None))?;
        } else {
            let mut found = self.regex.captures_iter(text).take(self.most);
            found.try_for_each(|groups| groups.get(0).map_or(Ok(()), |whole| replace(whole, Some(&groups))))?;
        }
        out.push(&text[done..]);
        Ok(())
    }
}
