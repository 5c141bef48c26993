//! Values that YAML reads otherwise than their writer meant, found by reading a line as the writer did.

use std::ops::Range;

use crate::{Code, Diagnostic, Span};

/// How far to look along a line: further than a person writes, and near enough that a huge line costs little.
const REACH: usize = 1000;

/// A value that needs quotes.
pub(super) struct Hazard {
    pub range: Range<usize>,
    reason: &'static str,
}

impl Hazard {
    pub fn diagnostic(&self, span: &Span) -> Diagnostic {
        let help = format!("put it in quotes: {}", in_quotes(span.text()));
        Diagnostic::error(Code::CutByYaml, span, self.reason).help(help)
    }
}

/// How to write `text` so that YAML leaves it as it is.
pub(crate) fn in_quotes(text: &str) -> String {
    if text.contains(['"', '\\']) { format!("'{}'", text.replace('\'', "''")) } else { format!("\"{text}\"") }
}

/// The hazard that ended an unquoted scalar early, if one did. `bracketed` is whether it stands inside `[]` or `{}`.
pub(super) fn in_scalar(text: &str, scalar: Range<usize>, bracketed: bool) -> Option<Hazard> {
    if !text.get(scalar.clone())?.contains(['(', '\'', '"', '$']) {
        return None;
    }
    let end = meant_end(&text[..line_end(text, scalar.end)], scalar.start, bracketed);
    if end > scalar.end { classify(text, scalar.start..end, bracketed) } else { None }
}

/// The first hazard on the line in which YAML found a syntax error.
pub(super) fn in_line(text: &str, offset: usize, mut depth: usize) -> Option<Hazard> {
    let text = &text[..line_end(text, offset)];
    let mut at = text.rfind('\n').map_or(0, |end| end + 1);
    if offset - at > REACH {
        return None;
    }
    loop {
        match &text.as_bytes()[at..] {
            [] | [b'#', ..] => return None,
            [b':', b' ', b',', b',', ..] => return classify(text, at + 2..at + 3, true),
            [b'[' | b'{', ..] => depth += 1,
            [b']' | b'}', ..] => depth = depth.saturating_sub(1),
            [b' ' | b'\t' | b':', ..] | [b'-', b' ', ..] => {}
            [b',', ..] if depth > 0 => {}
            _ => {
                let end = meant_end(text, at, depth > 0);
                if let Some(hazard) = classify(text, at..end, depth > 0) {
                    return Some(hazard);
                }
                at = text.ceil_char_boundary(end.max(at + 1));
                continue;
            }
        }
        at += 1;
    }
}

fn line_end(text: &str, offset: usize) -> usize {
    let near = text.floor_char_boundary(offset)..text.floor_char_boundary(offset + REACH);
    text[near.clone()].find(['\r', '\n']).map_or(near.end, |end| near.start + end)
}

/// Where the value at `start` ends for someone to whom quotes, parentheses and `${}` hold things together.
fn meant_end(line: &str, start: usize, bracketed: bool) -> usize {
    let bytes = line.as_bytes();
    let (mut at, mut is_closed) = (start, true);
    loop {
        at += match &bytes[at..] {
            [] | [b':'] | [b':', b' ', ..] | [b' ' | b'\t', b'#', ..] => break,
            [b',' | b']' | b'}', ..] if bracketed => break,
            // An apostrophe, as in O'Brien, or an inch mark.
            [b'\'' | b'"', ..] if at > start && bytes[at - 1].is_ascii_alphanumeric() => 1,
            rest @ ([b'\'' | b'"' | b'(', ..] | [b'$', b'{', ..]) if is_closed => {
                let length = group_length(rest);
                is_closed = length.is_some();
                length.unwrap_or(1)
            }
            _ => 1,
        };
    }
    start + line[start..at].trim_end().len()
}

/// The length of the quoted text, parentheses or `${}` that `bytes` starts with, if that is closed.
fn group_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    match bytes {
        [b'$', b'{', ..] => bytes.iter().position(|byte| *byte == b'}').map(|end| end + 1),
        [quote @ (b'\'' | b'"'), ..] => loop {
            at += match &bytes.get(at..)? {
                [] => return None,
                [b'\\', _, ..] if *quote == b'"' => 2,
                [b'\'', b'\'', ..] if *quote == b'\'' => 2,
                [byte, ..] if byte == quote => return Some(at + 1),
                _ => 1,
            };
        },
        [b'(', ..] => {
            let mut depth = 1;
            while depth > 0 {
                match bytes.get(at)? {
                    b'(' => depth += 1,
                    b')' => depth -= 1,
                    b'\'' | b'"' => at += group_length(&bytes[at..])? - 1,
                    _ => {}
                }
                at += 1;
            }
            Some(at)
        }
        _ => None,
    }
}

fn classify(text: &str, range: Range<usize>, bracketed: bool) -> Option<Hazard> {
    let value = text.get(range.clone())?;
    let reason = match value.as_bytes() {
        [b'\'' | b'"', ..] if group_length(value.as_bytes())? < value.len() => {
            "this value starts with a quote, so YAML ends it at the closing quote"
        }
        [b'\'' | b'"', ..] => return None,
        [b'*', next, ..] if next.is_ascii_alphabetic() && !value.contains('.') => return None,
        [b'*', ..] => "YAML takes a leading `*` for an alias",
        [b'@' | b'`' | b'%' | b',' | b'!', ..] | [b'|' | b'>', _, _, _, ..] => {
            "YAML allows no unquoted value to start with this character"
        }
        _ if bracketed && value.contains("${") => "inside `[]` or `{}`, YAML cuts this value at the `{`",
        _ if bracketed && value.contains(',') => "inside `[]` or `{}`, YAML cuts this value at the comma",
        _ if bracketed && value.contains(['[', ']', '{', '}']) => {
            "inside `[]` or `{}`, YAML cuts this value at the bracket"
        }
        _ if value.contains(": ") => "YAML cuts this value at `: `, which it takes for the end of a key",
        _ if value.contains(" #") => "YAML cuts this value at ` #`, which it takes for the start of a comment",
        _ => return None,
    };
    Some(Hazard { range, reason })
}
