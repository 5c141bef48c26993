//! The plain values within an array, a range or a composite value, each of which the server may round as it reads.

use serde::{Deserialize, Serialize};

use super::array;
use super::connect::Connection;
use super::types::Native;
use crate::Result;
use crate::datastore::ObjectColumn;

/// A fact of a column during a load.
pub const SHAPE: &str = "shape";

/// What a type is made of. Before version 14 there are no multiranges, and no column that names them.
const PARTS: &str = "
    SELECT kind, format_type(type, typmod) FROM (
        SELECT 'domain', 0, typbasetype, typtypmod FROM pg_type WHERE oid = $1::regtype AND typtype = 'd'
        UNION ALL SELECT 'range', 0, rngsubtype, -1 FROM pg_range r
        WHERE $1::regtype::oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)
        UNION ALL SELECT 'field', attnum, atttypid, atttypmod FROM pg_type t JOIN pg_attribute ON attrelid = typrelid
        WHERE t.oid = $1::regtype AND attnum > 0 AND NOT attisdropped
    ) parts (kind, place, type, typmod) ORDER BY place";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Plain(Native),
    Array(Box<Self>),
    /// Or a multirange.
    Range(Box<Self>),
    Composite(Vec<Self>),
}

impl Shape {
    /// Takes a type as `format_type` spells it.
    pub fn ask(connection: &Connection, ty: &str) -> Result<Self> {
        if let Some(item) = ty.strip_suffix("[]") {
            return Ok(Self::Array(Self::ask(connection, item)?.into()));
        }
        let parts: Vec<(String, String)> =
            connection.query(PARTS, &[Some(ty)], |row| Ok((row.try_get(0)?, row.try_get(1)?)))?;
        let mut shapes = parts.iter().map(|(_, ty)| Self::ask(connection, ty)).collect::<Result<Vec<_>>>()?;
        Ok(match parts.first().map(|(kind, _)| kind.as_str()) {
            None => Self::Plain(Native::new(ty)),
            Some("domain") => shapes.remove(0),
            Some("range") => Self::Range(shapes.remove(0).into()),
            Some(_) => Self::Composite(shapes),
        })
    }

    pub fn of(column: &ObjectColumn) -> Self {
        let asked = column.facts.get(SHAPE).and_then(|shape| Self::deserialize(shape).ok());
        asked.unwrap_or_else(|| Self::Plain(Native::of(column)))
    }

    /// Has `check` see the plain values within these. Whether they are well formed is left to the server.
    pub fn check<E>(&self, texts: Vec<String>, check: fn(&Native, Vec<String>) -> Result<(), E>) -> Result<(), E> {
        match self {
            Self::Plain(native) => check(native, texts),
            Self::Array(item) => item.check(texts.iter().flat_map(|text| array::items(text)).collect(), check),
            Self::Range(bound) => {
                bound.check(texts.iter().flat_map(|text| parts(text, ")]")).flatten().collect(), check)
            }
            Self::Composite(fields) => {
                let mut all = texts.iter().flat_map(|text| fields.iter().zip(parts(text, ")")));
                all.try_for_each(|(field, text)| field.check(Vec::from_iter(text), check))
            }
        }
    }
}

/// What stands between the commas within brackets, unless it is empty.
fn parts(text: &str, closing: &str) -> Vec<Option<String>> {
    let (mut parts, mut part, mut is_inside, mut in_quotes) = (Vec::new(), String::new(), false, false);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            _ if !is_inside => is_inside = matches!(character, '(' | '['),
            '\\' => part.extend(characters.next()),
            '"' if in_quotes && characters.next_if_eq(&'"').is_some() => part.push('"'),
            '"' => in_quotes = !in_quotes,
            _ if !in_quotes && (character == ',' || closing.contains(character)) => {
                parts.push(Some(std::mem::take(&mut part)).filter(|part| !part.is_empty()));
                is_inside = character == ',';
            }
            _ => part.push(character),
        }
    }
    parts
}
