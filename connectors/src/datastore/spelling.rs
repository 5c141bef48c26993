//! Columns that take text, and hold one value for several spellings of it.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};

use super::ObjectColumn;
use super::postgres::{respell, spelled_by_value};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Spellings {
    Uuid,
    Number,
    /// Only the server can tell which spellings of this type are one value.
    Server(String),
}

impl Spellings {
    /// `None` if other text is another value.
    pub fn of(column: &ObjectColumn) -> Option<Self> {
        let ty = column.base_type().to_lowercase();
        let is_made_of_values = ty.ends_with("[]") || ty.starts_with('_') || ty.ends_with("range");
        match &*ty {
            _ if !column.ty.is_text() => None,
            _ if column.is_number_as_text() => Some(Self::Number),
            "uuid" | "uniqueidentifier" => Some(Self::Uuid),
            "inet" | "cidr" | "macaddr" | "macaddr8" | "jsonb" | "money" => Some(Self::Server(ty)),
            _ => is_made_of_values.then_some(Self::Server(ty)),
        }
    }

    /// One spelling for each value, as far as it can be told here. What is no such value stays as it is.
    pub fn unified(&self, values: &ArrayRef) -> ArrayRef {
        let texts = values.as_string_view();
        match self {
            Self::Uuid => respell::uuids(texts, |uuid| uuid.to_string()),
            Self::Number => Arc::new(StringViewArray::from_iter(texts.iter().map(|text| text.map(spelled_by_value)))),
            Self::Server(_) => values.clone(),
        }
    }
}
