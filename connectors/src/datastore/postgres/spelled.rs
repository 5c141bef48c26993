//! Values that the engine holds as text, on their way into a column of another type.

use serde::de::IgnoredAny;
use uuid::Uuid;

use super::shape::Shape;
use super::types::{LABELS, Native};
use super::{array, numeric};
use crate::datastore::ObjectColumn;

#[derive(Debug, Clone, PartialEq)]
pub enum Spelled {
    Text,
    Numeric(Vec<i32>),
    Uuid,
    Json,
    Jsonb,
    Enum(Vec<String>),
    /// Only the server can read these two, so they take a COPY in text.
    Array(Shape),
    Other(Shape),
}

impl Spelled {
    pub fn of(column: &ObjectColumn) -> Self {
        let native = Native::of(column);
        let labels = column.facts.get(LABELS).and_then(|labels| serde_json::from_value(labels.clone()).ok());
        let shape = || Shape::noted_in(column).unwrap_or_else(|| Shape::Plain(Native::of(column)));
        match (&*native.name, labels) {
            (_, Some(labels)) => Self::Enum(labels),
            ("text" | "character varying" | "character" | "bpchar", _) => Self::Text,
            ("numeric", _) => Self::Numeric(native.sizes),
            ("uuid", _) => Self::Uuid,
            ("json", _) => Self::Json,
            ("jsonb", _) => Self::Jsonb,
            (name, _) if name.ends_with("[]") => Self::Array(shape()),
            _ => Self::Other(shape()),
        }
    }

    pub fn is_for_the_server(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Other(_))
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
            Self::Array(_) | Self::Other(_) => out.extend_from_slice(self.text(text)?.as_bytes()),
            _ => out.extend_from_slice(text.as_bytes()),
        }
        Ok(())
    }

    /// The text that the server is to read.
    pub fn text(&self, text: &str) -> Result<String, String> {
        match self {
            Self::Array(shape) => {
                // A list as text is JSON. An array that starts with its bounds is not.
                let array = array::from_json(text, 0).unwrap_or_else(|| text.to_owned());
                shape.keeps(vec![array.clone()]).map(|()| array)
            }
            Self::Other(shape) => shape.keeps(vec![text.to_owned()]).map(|()| text.to_owned()),
            _ => self.write(text, &mut Vec::new()).map(|()| text.to_owned()),
        }
    }
}
