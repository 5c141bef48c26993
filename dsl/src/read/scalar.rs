//! Single values. The type that is wanted decides what a scalar is, never YAML.

use super::{JsonSchema, Read, Reader, json_schema};
use crate::yaml::Node;
use crate::{Code, Diagnostic};

impl Read for String {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.scalar(node, "text").map(str::to_owned)
    }

    /// An editor's YAML takes `0010`, `NO` and `null` for other things than text.
    fn schema() -> JsonSchema {
        json_schema!({"type": ["string", "number", "boolean", "null"]})
    }
}

impl Read for bool {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parsed(node, "`true` or `false`", |text| text.to_ascii_lowercase().parse().ok())
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "boolean"})
    }

    fn absent() -> Option<Self> {
        Some(false)
    }
}

/// A tab may also be written as `tab`, or as `\t` without double quotes.
impl Read for char {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parsed(node, "one character", |text| match text {
            "tab" | "\\t" => Some('\t'),
            _ => text.parse().ok(),
        })
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "string"})
    }
}

macro_rules! counts {
    ($($ty:ty),+) => {$(
        impl Read for $ty {
            fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
                reader.parsed(node, "a whole number, 0 or more", |text| text.parse().ok())
            }

            fn schema() -> JsonSchema {
                json_schema!({"type": "integer", "minimum": 0})
            }
        }
    )+};
}

counts!(u32, u64, usize);

pub(crate) fn read_word<T: Copy>(node: &Node, reader: &mut Reader, words: &[(T, &str, &str)]) -> Option<T> {
    let text = reader.scalar(node, "a word")?;
    words.iter().find(|(_, word, _)| word.eq_ignore_ascii_case(text)).map(|(case, ..)| *case).or_else(|| {
        let error = Diagnostic::error(Code::BadValue, &node.span, format!("unknown choice `{text}`"));
        reader.refuse(error.suggest(text, words.iter().map(|(_, word, _)| *word)))
    })
}

pub(crate) fn word_schema<T>(words: &[(T, &str, &str)]) -> JsonSchema {
    let cases: Vec<_> =
        words.iter().map(|(_, word, help)| json_schema!({"const": word, "description": help.trim()})).collect();
    json_schema!({"anyOf": cases})
}
