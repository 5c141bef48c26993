//! The little SQL that every database takes.

use thalweg_dsl::Type;

use super::product::Product;
use crate::datastore::extraction::{Operation, Unable};
use crate::datastore::sql::{Dialect, Operand, Rendered, like_pattern, quoted, subquery};
use crate::datastore::{Object, ObjectColumn, ObjectKind};

const SCHEMA: &str = "schema";

#[derive(Debug, Clone, Copy)]
pub struct Sql {
    pub product: Product,
    pub quote: char,
    /// Whether text can be made to sort as in the engine.
    pub sorts_bytes: bool,
}

/// An object without columns. Its schema is kept apart, since either name may have a dot.
pub fn located(schema: Option<&str>, table: &str) -> Object {
    Object {
        name: schema.map_or_else(|| table.to_owned(), |schema| format!("{schema}.{table}")),
        facts: schema.map(|schema| (SCHEMA.to_owned(), schema.into())).into_iter().collect(),
        ..Object::default()
    }
}

/// The schema and the table's own name.
pub fn place_of(object: &Object) -> (Option<&str>, &str) {
    let schema = object.facts.get(SCHEMA).and_then(|schema| schema.as_str());
    (schema, schema.and_then(|schema| object.name.strip_prefix(schema)?.strip_prefix('.')).unwrap_or(&object.name))
}

impl Dialect for Sql {
    fn name(&self, name: &str) -> String {
        quoted(name, self.quote)
    }

    fn table(&self, object: &Object) -> String {
        match (object.kind, &object.definition, place_of(object)) {
            (ObjectKind::Query, Some(sql), _) => subquery(sql),
            (_, _, (Some(schema), table)) => format!("{}.{}", self.name(schema), self.name(table)),
            (_, _, (None, table)) => self.name(table),
        }
    }

    fn literal(&self, spelling: Option<&str>, ty: &Type) -> Rendered {
        match (spelling, ty) {
            (Some(date), Type::Date) => Ok(format!("{{d '{date}'}}")),
            (Some(moment), Type::Timestamp) if !moment.contains('.') => Ok(format!("{{ts '{moment}'}}")),
            (Some(number), _) if ty.digits().is_some() => Ok(number.to_owned()),
            // Oracle takes empty text for NULL.
            (Some(text), _) if ty.is_text() && !text.is_empty() && text.chars().all(is_portable) => {
                Ok(quoted(text, '\''))
            }
            _ => Err(Unable(format!("write this {ty} for any database"))),
        }
    }

    fn value(&self, stored: &str, _: &ObjectColumn) -> Rendered {
        Ok(stored.to_owned())
    }

    fn ordered(&self, value: &Operand) -> Rendered {
        Ok(format!("{}{}", value.sql, if value.ty.is_text() { self.product.binary_collation() } else { "" }))
    }

    fn apply(&self, operation: &Operation, arguments: &[Operand], _: &Type) -> Rendered {
        match (operation, arguments) {
            (Operation::Like(pattern), [text]) => {
                Ok(format!("({} LIKE {} ESCAPE '!')", self.ordered(text)?, quoted(&like_pattern(pattern, ""), '\'')))
            }
            _ => Err(operation.unable(arguments.iter().map(|argument| argument.ty.clone()))),
        }
    }

    fn fetch_stored(&self, stored: &str, column: &ObjectColumn) -> String {
        self.product.fetch(stored, column)
    }
}

/// Whether it means itself within quotes, in any database and code page.
pub fn is_portable(character: char) -> bool {
    matches!(character, ' '..='~') && character != '\\'
}
