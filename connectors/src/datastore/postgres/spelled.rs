//! Values that the engine holds as text, on their way into a column of another type.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use serde::de::IgnoredAny;
use thalweg_dsl::Type;
use uuid::Uuid;

use super::shape::Shape;
use super::types::{LABELS, NAME_BYTES, Native, rounded};
use super::{array, numeric};
use crate::datastore::ObjectColumn;
use crate::value::{Reason, Rounding, convert};

const CENT_DIGITS: usize = 2;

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
        match (&*native.name, labels) {
            (_, Some(labels)) => Self::Enum(labels),
            ("text" | "character varying" | "character" | "bpchar", _) => Self::Text,
            ("numeric", _) => Self::Numeric(native.sizes),
            ("uuid", _) => Self::Uuid,
            ("json", _) => Self::Json,
            ("jsonb", _) => Self::Jsonb,
            (name, _) if name.ends_with("[]") => Self::Array(Shape::of(column)),
            _ => Self::Other(Shape::of(column)),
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
                shape.check(vec![array.clone()], kept).map(|()| array)
            }
            Self::Other(shape) => shape.check(vec![text.to_owned()], kept).map(|()| text.to_owned()),
            _ => self.write(text, &mut Vec::new()).map(|()| text.to_owned()),
        }
    }
}

/// Refuses what the server would round or cut as it reads the text. What we cannot read is left to it.
fn kept(native: &Native, texts: Vec<String>) -> Result<(), String> {
    let is_changed = |text: &String| {
        let fraction = |after: &str| {
            let digits = after.split_once('.').map_or("", |(_, fraction)| fraction);
            digits.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default().trim_end_matches('0').len()
        };
        match &*native.name {
            "numeric" => numeric::write_spelled(text, &native.sizes, &mut Vec::new()).is_none(),
            "money" => text.trim().parse::<f64>().is_ok() && fraction(text) > CENT_DIGITS,
            "name" => text.len() > NAME_BYTES,
            "\"char\"" => text.len() > 1 && !text.starts_with('\\'),
            name if name.starts_with("time") || name.starts_with("interval") => {
                let digits = native.sizes.first().map_or(6, |digits| digits.unsigned_abs() as usize);
                text.split(':').skip(1).any(|part| fraction(part) > digits)
            }
            _ => false,
        }
    };
    if let Some(text) = texts.iter().find(|text| is_changed(text)) {
        return Err(format!("the column would not hold `{text}` exactly; round or shorten it, or widen the column"));
    }
    let ty = native.to_type();
    if !(ty.is_float()
        || ty.is_moment()
        || matches!(ty, Type::Time | Type::Interval | Type::Varchar(_) | Type::Char(_)))
    {
        return Ok(());
    }
    let converted = convert(&(Arc::new(StringViewArray::from(texts)) as ArrayRef), &ty, Rounding::Refuse);
    let mut reasons = converted.faults.into_iter().map(|fault| fault.reason).filter(|reason| {
        use Reason::*;
        matches!(reason, LosesDigits(_) | LosesTime | LosesOffset(_) | FinerThanMicrosecond | TooLong { .. })
    });
    let reason = reasons.next().map(|reason| reason.to_string());
    reason.or_else(|| Some(rounded(&converted.values, native).pop()?.1)).map_or(Ok(()), Err)
}
