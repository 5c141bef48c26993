//! What an operation takes and gives, as the catalog keeps it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use thalweg_dsl::{Column, Type};

use super::paging::Guess;
use crate::datastore::{Object, ObjectColumn, ObjectKind};

/// The keys of a column's facts. A parameter has a place: `path`, `query` or `header`.
pub(super) const PLACE: &str = "in";
/// A parameter that is also a field of the body.
pub(super) const IN_BODY: &str = "in_body";
/// What stands between the items of a list in one parameter. Without it, the parameter is repeated.
pub(super) const SEPARATOR: &str = "separator";
/// The paths within a column, such as `.lines.note`, at which a NULL is sent rather than left out.
pub(super) const NULLABLE: &str = "nullable";
/// The paths at which text stands for any JSON.
pub(super) const VERBATIM: &str = "json";

/// The object's columns are the rows that a GET gives, or else its request.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Operation {
    #[serde(skip)]
    pub(super) name: String,
    pub(super) method: String,
    pub(super) path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) body: Option<Body>,
    /// The parameters, then the fields of the body.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub request: Vec<ObjectColumn>,
    /// The members of a reply. One that is no object counts as the only member of one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) reply: Vec<ObjectColumn>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) reply_is_bare: bool,
    /// The path of the member that holds the rows. Empty if the reply is the list, or the one row.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) items: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) paging: Option<Guess>,
    #[serde(skip)]
    pub(super) rows: Vec<ObjectColumn>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Body {
    pub content_type: String,
    /// Whether it is a list of rows rather than one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub list: bool,
    /// The only member of an object around the list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub most: Option<usize>,
}

impl Operation {
    /// `None` for an object of another kind of datastore.
    pub fn of(object: &Object) -> Option<Self> {
        let facts = (object.kind == ObjectKind::Operation).then(|| object.facts.clone().into_iter().collect())?;
        let mut operation = Self { name: object.name.clone(), ..serde_json::from_value(Value::Object(facts)).ok()? };
        operation.columns().clone_from(&object.columns);
        Some(operation)
    }

    pub(super) fn into_object(mut self, label: Option<String>) -> Object {
        let columns = std::mem::take(self.columns());
        let facts = serde_json::to_value(&self).and_then(serde_json::from_value).unwrap_or_default();
        Object { name: self.name, kind: ObjectKind::Operation, label, facts, columns, ..Object::default() }
    }

    fn columns(&mut self) -> &mut Vec<ObjectColumn> {
        if self.is_get() { &mut self.rows } else { &mut self.request }
    }

    pub fn is_get(&self) -> bool {
        self.method == "GET"
    }

    pub(super) fn is_idempotent(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "PUT" | "DELETE")
    }

    /// The columns that a `call` adds.
    pub fn reply(&self) -> Vec<Column> {
        self.reply.iter().map(ObjectColumn::plain).collect()
    }

    /// Where in a request a column goes, unless it is only a field of the body.
    pub fn place_of(column: &ObjectColumn) -> Option<&str> {
        column.facts.get(PLACE)?.as_str()
    }

    /// The type of a whole reply.
    pub(super) fn reply_type(&self) -> Type {
        match &self.reply[..] {
            [only] if self.reply_is_bare => only.ty.clone(),
            _ => Type::Struct(self.reply()),
        }
    }
}

/// The keys of a path such as `meta.next`, and the type there. A key may hold dots itself, as `@odata.nextLink` does.
pub(super) fn locate<'a>(ty: &'a Type, path: &str) -> Option<(Vec<String>, &'a Type)> {
    if path.is_empty() || path == "." {
        return Some((Vec::new(), ty));
    }
    let Type::Struct(fields) = ty else { return None };
    fields.iter().find_map(|field| {
        let rest = path.strip_prefix(&field.name)?;
        let (mut keys, ty) = locate(&field.ty, if rest.is_empty() { rest } else { rest.strip_prefix('.')? })?;
        keys.insert(0, field.name.clone());
        Some((keys, ty))
    })
}

/// The columns of the rows that a value of this type is, or lists.
pub(super) fn row_columns(ty: &Type) -> Option<&[Column]> {
    match if let Type::List(item) = ty { &**item } else { ty } {
        Type::Struct(fields) if !fields.is_empty() => Some(fields),
        _ => None,
    }
}
