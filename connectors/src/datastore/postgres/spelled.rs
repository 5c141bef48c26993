//! Values that the engine holds as text, on their way into a column of another type.

use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::numeric;
use super::types::{LABELS, Native};
use crate::datastore::ObjectColumn;
use crate::limits::NESTING;

#[derive(Debug, Clone, PartialEq)]
pub enum Spelled {
    Text,
    Numeric(Vec<i32>),
    Uuid,
    Json,
    Jsonb,
    Enum(Vec<String>),
    /// Only the server can read these two, so they take a COPY in text.
    Array,
    Other,
}

impl Spelled {
    pub fn of(column: &ObjectColumn) -> Self {
        let native = Native::of(column);
        let labels = column.facts.get(LABELS).and_then(|labels| serde_json::from_value(labels.clone()).ok());
        match (&*native.name, labels) {
            (_, Some(labels)) => Self::Enum(labels),
            ("text" | "character varying" | "character" | "bpchar", _) => Self::Text,
            ("numeric", _) => Self::Numeric(native.sizes),
            ("uuid", _) => Self::Uuid,
            ("json", _) => Self::Json,
            ("jsonb", _) => Self::Jsonb,
            (name, _) if name.ends_with("[]") => Self::Array,
            _ => Self::Other,
        }
    }

    /// Appends the value's binary form, or its text if it has none. The error is why the column cannot hold it.
    pub fn write(&self, text: &str, out: &mut Vec<u8>) -> Result<(), String> {
        match self {
            Self::Numeric(sizes) => numeric::write_spelled(text, sizes, out)
                .ok_or("not a number that the column holds exactly; correct the value")?,
            Self::Uuid => out.extend(Uuid::try_parse(text).map_err(|_| "not a UUID; correct the value")?.as_bytes()),
            Self::Json | Self::Jsonb => {
                serde_json::from_str::<IgnoredAny>(text)
                    .map_err(|cause| format!("not JSON ({cause}); correct the value"))?;
                out.extend((*self == Self::Jsonb).then_some(1));
                out.extend_from_slice(text.as_bytes());
            }
            Self::Enum(labels) if !labels.iter().any(|label| label == text) => {
                return Err(format!("not one of the enum's labels: {}", labels.join(", ")));
            }
            // A list as text is JSON. An array that starts with its bounds is not.
            Self::Array if let Some(array) = array_from_json(text, 0) => out.extend_from_slice(array.as_bytes()),
            _ => out.extend_from_slice(text.as_bytes()),
        }
        Ok(())
    }
}

fn array_from_json(json: &str, depth: usize) -> Option<String> {
    let items: Vec<&RawValue> = serde_json::from_str(json).ok().filter(|_| depth < NESTING)?;
    let item = |item: &RawValue| match item.get() {
        "null" => Some("NULL".to_owned()),
        list if list.starts_with('[') => array_from_json(list, depth + 1),
        other => {
            let text = serde_json::from_str::<String>(other).unwrap_or_else(|_| other.to_owned());
            Some(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
        }
    };
    Some(format!("{{{}}}", items.into_iter().map(item).collect::<Option<Vec<_>>>()?.join(",")))
}
