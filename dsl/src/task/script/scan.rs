//! Cuts a script into words, signs and quoted texts.

use std::ops::Range;

use super::Parsed;
use crate::{Code, Diagnostic, Text};

/// The tokens, and the text as SQL at the same offsets: with `--` for `#`, and `''` for `\'`.
pub fn scan(text: &Text) -> Parsed<(String, Vec<Range<usize>>)> {
    let (mut sql, mut tokens, mut comments) = (String::new(), Vec::new(), Vec::new());
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    while let Some(first) = text.value[sql.len()..].chars().next() {
        let (start, rest) = (sql.len(), &text.value[sql.len()..]);
        let after = &rest[first.len_utf8()..];
        match first {
            _ if first == '#' || rest.starts_with("--") => {
                sql += &comment(rest.lines().next().unwrap_or_default());
                comments.push(start..sql.len());
                continue;
            }
            '/' if rest.starts_with("/*") => {
                sql += &rest[..rest[2..].find("*/").map_or(rest.len(), |end| end + 4)];
                continue;
            }
            _ if first.is_whitespace() => {
                sql.push(first);
                continue;
            }
            '\'' | '"' => {
                let unclosed = || {
                    Diagnostic::error(
                        Code::BadExpression,
                        &text.span_of(start..start + 1),
                        "this quote is never closed",
                    )
                    .help("within text, write a quote as `\\'` or `''`, and a backslash as `\\\\`")
                };
                sql += &quoted(first, after).ok_or_else(unclosed)?;
            }
            _ if first == '$' || is_word(first) => {
                sql += &rest[..first.len_utf8() + after.find(|c| !is_word(c)).unwrap_or(after.len())];
            }
            _ => sql.push(first),
        }
        tokens.push(start..sql.len());
    }
    text.overlong_comment(comments).map_or(Ok((sql, tokens)), |mistake| Err(mistake.into()))
}

/// As many bytes, and as many characters that are no blanks, since a place in a folded scalar is found by counting those.
fn comment(line: &str) -> String {
    let marks = line.chars().filter(|c| !c.is_whitespace()).count();
    let marks = if marks < 2 { 0 } else { marks };
    "-".repeat(marks) + &" ".repeat(line.len() - marks)
}

/// Quoted text, given what follows its opening quote. A doubled quote is read as two texts.
fn quoted(quote: char, after: &str) -> Option<String> {
    let (mut sql, mut chars) = (String::from(quote), after.chars());
    loop {
        match chars.next()? {
            '\\' if quote == '\'' => match chars.next()? {
                '\'' => sql += "''",
                escaped => sql.extend(['\\', escaped]),
            },
            end if end == quote => return Some(format!("{sql}{quote}")),
            other => sql.push(other),
        }
    }
}
