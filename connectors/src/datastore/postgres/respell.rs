//! The server's own spelling of values that travel as text, which is what a load compares with the old rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use uuid::Uuid;

use super::array;
use super::connect::Connection;
use super::spelled::Spelled;
use crate::Result;
use crate::datastore::ObjectColumn;

/// As [`crate::Editor::respell`]. A value that the column cannot hold stays as it is.
pub fn values(connection: &Connection, column: &ObjectColumn, values: &ArrayRef) -> Result<ArrayRef> {
    let Some(texts) = values.as_string_view_opt() else { return Ok(values.clone()) };
    let (spelled, ty) = (Spelled::of(column), column.base_type());
    match spelled {
        Spelled::Uuid => Ok(uuids(texts, |uuid| uuid.to_string())),
        // A cast would cut bits to the column's length.
        Spelled::Jsonb | Spelled::Array(_) | Spelled::Other(_) if !ty.starts_with("bit") => {
            let sendable = |text: &str| spelled.text(text).ok().filter(|text| !text.contains('\0'));
            let sql =
                format!("SELECT CAST(v AS {ty})::text FROM unnest($1::text[]) WITH ORDINALITY u (v, n) ORDER BY n");
            by_server(texts, sendable, |all| connection.query(&sql, &[Some(all)], |row| row.try_get(0)))
        }
        _ => Ok(values.clone()),
    }
}

pub fn uuids(texts: &StringViewArray, spell: fn(Uuid) -> String) -> ArrayRef {
    let respelled = |text: &str| Uuid::try_parse(text).map_or_else(|_| text.to_owned(), spell);
    Arc::new(texts.iter().map(|text| text.map(respelled)).collect::<StringViewArray>())
}

/// `ask` gets an array of what is `sendable`, and gives the spelling of each of its items.
pub fn by_server(
    texts: &StringViewArray,
    sendable: impl Fn(&str) -> Option<String>,
    ask: impl FnOnce(&str) -> Result<Vec<String>>,
) -> Result<ArrayRef> {
    let sent: Vec<Option<String>> = texts.iter().map(|text| sendable(text?)).collect();
    let answers = ask(&array::of(sent.iter().flatten().map(String::as_str)))?;
    let mut answers = answers.iter().map(String::as_str);
    let respelled = texts.iter().zip(&sent).map(|(text, sent)| sent.as_ref().and_then(|_| answers.next()).or(text));
    Ok(Arc::new(respelled.collect::<StringViewArray>()))
}
