//! Text as it was typed, and what to do where YAML has eaten the quotes of SQL.

use super::{JsonSchema, Read, Reader};
use crate::name::{is_word, quoted};
use crate::yaml::{Content, Node, Quotes, in_quotes, sql_comments};
use crate::{Code, Diagnostic, Text};

/// The words by which several words make an expression, and not a name with blanks.
const KEYWORDS: [&str; 17] = [
    "and", "as", "asc", "between", "case", "desc", "distinct", "div", "ilike", "in", "interval", "is", "like", "not",
    "nulls", "or", "select",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A path, or a value of a declared type.
    Value,
    Expression,
    /// An expression that is never a constant.
    Column,
}

impl Read for Text {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Content::Scalar(value, quotes) = &node.content else {
            return reader.expected(node, if reader.role == Role::Value { "a single value" } else { "an expression" });
        };
        let text = Text { value: value.to_string(), span: node.span.clone() };
        match (reader.role, quotes) {
            (Role::Value, _) => Some(text),
            (Role::Column, _) | (_, Quotes::Double) if needs_quotes(value) => {
                Some(Text { value: quoted(value), span: node.outer() })
            }
            (Role::Column, Quotes::None) if value.contains(',') && !value.contains(['(', '[', '\'', '"']) => {
                let error = Diagnostic::error(Code::BadValue, &node.span, "commas make a list only inside brackets");
                reader.refuse(error.help(format!("write `[{value}]`")))
            }
            (Role::Expression, Quotes::Single) if !is_evidently_expression(value) => reader.refuse(eaten(node, value)),
            (Role::Expression, Quotes::Double) if is_digits(value) => reader.refuse(eaten(node, value)),
            (Role::Expression, Quotes::None) if is_date(value) => {
                let error =
                    Diagnostic::error(Code::BadExpression, &node.span, "in an expression, this is a subtraction");
                reader.refuse(error.help(format!("for the date, write `date '{value}'`")))
            }
            (Role::Expression, Quotes::None) if is_date_with_slashes(value) => {
                let error = Diagnostic::error(Code::BadExpression, &node.span, "in an expression, this is a division");
                reader.refuse(error.help("write a date like `date '2024-12-31'`"))
            }
            (Role::Expression, Quotes::None) if is_padded(value) => {
                let message = "in an expression, this is a number, which loses its leading zeros";
                let error = Diagnostic::error(Code::BadExpression, &node.span, message);
                reader.refuse(error.help(format!("for text, write \"'{value}'\"; for the number, drop them")))
            }
            _ if value.trim().is_empty() => reader.expected(node, "an expression"),
            _ => text.overlong_comment(sql_comments(value)).map_or(Some(text), |mistake| reader.refuse(mistake)),
        }
    }

    fn schema() -> JsonSchema {
        String::schema()
    }
}

fn eaten(node: &Node, value: &str) -> Diagnostic {
    let meaning = if is_word(value) { "a column" } else { "an expression" };
    let text = in_quotes(&format!("'{value}'"));
    let error = |message| Diagnostic::error(Code::QuotesEaten, &node.outer(), message);
    if value.trim().is_empty() {
        return error("YAML removes these quotes, which leaves nothing".into()).help(format!("for text, write {text}"));
    }
    error(format!("YAML removes these quotes, so `{value}` would be {meaning}, not text"))
        .help(format!("for text, write {text}; for {meaning}, leave the quotes out"))
}

/// Whether this is no expression as it stands, and so can only be a name: `/BIC/ZAREA`, `Order Id`.
fn needs_quotes(value: &str) -> bool {
    let is_plain = value.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '/' | ' '));
    let has_blanks = value.trim().contains(' ') && !value.contains('/') && !is_digits(value);
    is_plain && (value.starts_with('/') || has_blanks) && !has_keyword(value)
}

fn is_evidently_expression(value: &str) -> bool {
    let has_operator = [" + ", " - ", " * ", " / ", " % ", "||"].iter().any(|operator| value.contains(operator));
    let has_call = value.match_indices('(').any(|(at, _)| value[..at].ends_with(char::is_alphanumeric));
    let has_name = value.contains(char::is_alphabetic);
    value.contains(['\'', '"'])
        || has_name && (value.contains(['=', '<', '>', '$']) || has_operator || has_call || has_keyword(value))
}

fn has_keyword(value: &str) -> bool {
    value.contains(char::is_whitespace)
        && value.split_whitespace().any(|word| KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word)))
}

/// A code, a date or a time, which would lose its zeros or be computed.
fn is_digits(value: &str) -> bool {
    !value.contains(" - ") && !value.contains(" / ") && value.chars().all(|c| c.is_ascii_digit() || "-.:/ ".contains(c))
}

fn is_date(value: &str) -> bool {
    has_digits(value, '-', [4, 2, 2])
}

fn is_date_with_slashes(value: &str) -> bool {
    has_digits(value, '/', [4, 2, 2]) || has_digits(value, '/', [2, 2, 4])
}

fn has_digits(value: &str, between: char, lengths: [usize; 3]) -> bool {
    value.split(between).map(str::len).eq(lengths) && value.chars().all(|c| c.is_ascii_digit() || c == between)
}

fn is_padded(value: &str) -> bool {
    value.len() > 1 && value.starts_with('0') && value.chars().all(|c| c.is_ascii_digit())
}
