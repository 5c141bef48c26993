//! The columns that a source or the target declares.

use crate::read::{JsonSchema, Read, Reader, json_schema, read_entries};
use crate::types::NAMES;
use crate::yaml::Node;
use crate::{Code, Column, Diagnostic, Name, Spanned, Type, TypeError};

/// The columns to read. A source without `schema` has no columns and infers the rest.
#[derive(Debug, Clone, Default)]
pub struct Schema {
    /// Each with the span of its name.
    pub columns: Vec<Spanned<Column>>,
    pub rest: Rest,
}

/// What becomes of the columns that a schema does not list.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Rest {
    Skip,
    #[default]
    Infer,
    As(Type),
}

impl Read for Schema {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let mut rest = Rest::Skip;
        let is_last = |name: &Name| node.entries().last().is_some_and(|(last, _)| last.value == name.value);
        let columns = read_entries(node, reader, |name, ty, reader| {
            if name.value != "*" {
                return read_column(name, ty, reader).map(Some);
            }
            if !is_last(name) {
                let error = Diagnostic::error(Code::BadValue, &name.span, "`\"*\"` stands for the rest of the columns");
                return reader.refuse(error.help("make it the last entry"));
            }
            let infers = reader.scalar(ty, "`infer` or a type")?.eq_ignore_ascii_case("infer");
            rest = if infers { Rest::Infer } else { Rest::As(Type::read(ty, reader)?) };
            Some(None)
        })?;
        Some(Self { columns: columns.into_iter().flatten().collect(), rest })
    }

    fn schema() -> JsonSchema {
        <Vec<Spanned<Column>>>::schema()
    }
}

impl Read for Vec<Spanned<Column>> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        read_entries(node, reader, read_column)
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "object", "additionalProperties": Type::schema()})
    }
}

fn read_column(name: &Name, ty: &Node, reader: &mut Reader) -> Option<Spanned<Column>> {
    if name.value == "*" {
        let error = Diagnostic::error(Code::BadValue, &name.span, "only a source's schema can have `\"*\"`");
        return reader.refuse(error.help("list each column, or leave `schema` out to take the input's"));
    }
    let column = read_type(ty, reader, |text| Column::parse(name, text))?;
    Some(Spanned { value: column, span: name.span.clone() })
}

impl Read for Type {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        read_type(node, reader, str::parse)
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "string", "examples": NAMES})
    }
}

fn read_type<T>(node: &Node, reader: &mut Reader, parse: impl Fn(&str) -> Result<T, TypeError>) -> Option<T> {
    match parse(reader.scalar(node, "a type")?) {
        Ok(parsed) => Some(parsed),
        Err(TypeError { message, help }) => {
            reader.refuse(Diagnostic::error(Code::BadType, &node.span, message).help(help))
        }
    }
}
