//! One entry of a step's `join`.

use crate::read::{JsonSchema, Read, Reader, json_schema, mapping, with_first_key, words};
use crate::yaml::Node;
use crate::{Code, Diagnostic, Name, Spanned, Text};

/// Has `on` or `using`, never both.
#[derive(Debug, Clone)]
pub struct Join {
    pub kind: JoinKind,
    pub input: Name,
    pub alias: Option<Name>,
    pub on: Option<Text>,
    pub using: Vec<Name>,
    pub expect: Option<Spanned<Expect>>,
}

words! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum JoinKind {
        /// Keeps the pairs of rows that match.
        Inner = "inner",
        /// Also keeps the rows that find no match in this input.
        Left = "left",
        /// Also keeps the rows of this input that find no match.
        Right = "right",
        /// Keeps the rows of both sides, matched or not.
        Full = "full",
        /// Keeps the rows that have a match in this input.
        Semi = "semi",
        /// Keeps the rows that have no match in this input.
        Anti = "anti",
        /// A left join to the nearest row that meets the one inequality in `on`.
        Asof = "asof",
    }
}

words! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum Expect {
        /// A row that matches more than once is refused.
        One = "one",
    }
}

mapping! {
    /// The first key gives the kind of join and the input.
    #[derive(Debug)]
    struct JoinKeys {
        /// Another name for the input.
        alias: Option<Name> => named("as"),
        /// The condition on which two rows match.
        on: Option<Text> => expression(),
        /// Columns that both sides have and that must be equal.
        using: Vec<Name> => not_empty(),
        /// How many matches a row may have.
        expect: Option<Spanned<Expect>>,
    }
    check = check_condition;
}

fn check_condition(join: &JoinKeys, node: &Node) -> Option<Diagnostic> {
    match (&join.on, join.using.first()) {
        (None, None) => Some(Diagnostic::error(Code::MissingKey, &node.span, "a join needs `on` or `using`")),
        (Some(on), Some(column)) => Some(
            Diagnostic::error(Code::BadValue, &column.span, "a join has `on` or `using`, not both")
                .related(&on.span, "add the columns to this condition"),
        ),
        _ => None,
    }
}

impl Read for Join {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let Some((key, input)) = node.entries().first() else {
            return reader.expected(node, "a join, such as `left: customers`");
        };
        let Some(kind) = JoinKind::from_word(key) else {
            let message = format!("a join starts with its kind, and `{}` is none", key.value);
            let kinds = JoinKind::WORDS.iter().map(|(_, word, _)| *word);
            return reader.refuse(Diagnostic::error(Code::UnknownKey, &key.span, message).suggest(key, kinds));
        };
        let input = Name::read(input, reader);
        let JoinKeys { alias, on, using, expect } = JoinKeys::read(&node.tail(), reader)?;
        Some(Self { kind, input: input?, alias, on, using, expect })
    }

    fn schema() -> JsonSchema {
        let kinds = JoinKind::WORDS.iter().map(|(_, word, help)| with_first_key(JoinKeys::schema(), word, help));
        json_schema!({"anyOf": kinds.collect::<Vec<_>>()})
    }
}
