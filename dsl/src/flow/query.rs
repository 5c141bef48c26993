//! The `query` step.

use super::Join;
use crate::name::{is_word, quoted};
use crate::read::{JsonSchema, Read, Reader, Role, json_schema, mapping};
use crate::yaml::{Content, Node, Quotes};
use crate::{Code, Diagnostic, Name, Text};

mapping! {
    /// Maps, filters, joins and aggregates.
    #[derive(Debug, Clone)]
    pub struct Query {
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// Other inputs to join, in order.
        pub join: Vec<Join>,
        /// Keeps the rows for which this condition is true.
        pub filter: Option<Text> => named("where").expression(),
        /// Makes one row for each combination of these expressions.
        pub group_by: Vec<Text> => column(),
        /// Keeps the groups for which this condition is true.
        pub having: Option<Text> => expression(),
        /// Columns, and `name: expression`. Left out, all columns.
        pub select: Vec<Selection> => not_empty(),
        /// Whether repeated rows are dropped.
        pub distinct: bool,
        /// Expressions, each optionally with `asc`, `desc` and `nulls first` or `nulls last`.
        pub order_by: Vec<Text> => column(),
        /// The most rows to pass on: a number or a variable.
        pub limit: Option<Text>,
    }
}

mapping! {
    /// A query that is one SELECT.
    #[derive(Debug)]
    pub(super) struct SqlQuery {
        /// One SELECT over sources and earlier steps. It takes the place of all other keys.
        pub sql: Text => expression(),
    }
}

/// `column`, `step.column`, `step.*` or `*`; or, with a name, any expression.
#[derive(Debug, Clone)]
pub struct Selection {
    pub name: Option<Name>,
    pub expression: Text,
}

impl Read for Selection {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        match (&node.content, node.entries()) {
            // Without a name there is no expression, so the quotes that YAML took were SQL's.
            (Content::Scalar(column, Quotes::Double), _) if !is_reference(column) => {
                Some(Self { name: None, expression: Text { value: quoted(column), span: node.outer() } })
            }
            (Content::Scalar(..), _) => {
                reader.role = Role::Column;
                Some(Self { name: None, expression: Text::read(node, reader)? })
            }
            (_, [(name, expression)]) if !name.trim().is_empty() => {
                reader.role = Role::Expression;
                Some(Self { name: Some(name.clone()), expression: Text::read(expression, reader)? })
            }
            (_, [_, (second, _), ..]) => {
                let error =
                    Diagnostic::error(Code::BadValue, &second.span, "each column is an entry of its own in `select`");
                reader.refuse(error.help(format!("start it with a dash: `- {}: ...`", second.value)))
            }
            _ => reader.expected(node, "a column, or `name: expression`"),
        }
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": ["string", "object"], "additionalProperties": Text::schema(), "minProperties": 1, "maxProperties": 1})
    }
}

fn is_reference(text: &str) -> bool {
    text.contains('"') || text.split('.').all(|part| part == "*" || is_word(part))
}
