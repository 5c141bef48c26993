//! The plain values within an array, a range or a composite value, each of which the server may round as it reads.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use serde::{Deserialize, Serialize};
use thalweg_dsl::Type;

use super::types::{NAME_BYTES, Native, rounded};
use super::{array, numeric};
use crate::datastore::ObjectColumn;
use crate::value::{Reason, Rounding, convert};

const CENT_DIGITS: usize = 2;
/// A fact of a column during a load.
const SHAPE: &str = "shape";

/// What the type `$1` is made of. Before version 14 there are no multiranges, and no column that names them.
pub const PARTS: &str = "
    SELECT kind, format_type(type, typmod) FROM pg_type t, LATERAL (
        SELECT 'domain', 0, t.typbasetype, t.typtypmod WHERE t.typtype = 'd'
        UNION ALL SELECT 'range', 0, rngsubtype, -1 FROM pg_range r
        WHERE t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)
        UNION ALL SELECT 'field', attnum, atttypid, atttypmod FROM pg_attribute
        WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
    ) parts (kind, place, type, typmod) WHERE t.oid = CAST($1 AS text)::regtype ORDER BY place";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Plain(Native),
    Array(Box<Self>),
    /// Or a multirange.
    Range(Box<Self>),
    Composite(Vec<Self>),
}

impl Shape {
    /// Takes a type as `format_type` spells it. `parts_of` gives the rows of [`PARTS`].
    pub fn ask<E>(ty: &str, parts_of: &impl Fn(&str) -> Result<Vec<(String, String)>, E>) -> Result<Self, E> {
        if let Some(item) = ty.strip_suffix("[]") {
            return Ok(Self::Array(Self::ask(item, parts_of)?.into()));
        }
        let parts = parts_of(ty)?;
        let mut shapes = parts.iter().map(|(_, ty)| Self::ask(ty, parts_of)).collect::<Result<Vec<_>, E>>()?;
        Ok(match parts.first().map(|(kind, _)| kind.as_str()) {
            None => Self::Plain(Native::new(ty)),
            Some("domain") => shapes.remove(0),
            Some("range") => Self::Range(shapes.remove(0).into()),
            Some(_) => Self::Composite(shapes),
        })
    }

    pub fn note_in(&self, column: &mut ObjectColumn) {
        column.facts.extend(serde_json::to_value(self).map(|shape| (SHAPE.to_owned(), shape)));
    }

    pub fn noted_in(column: &ObjectColumn) -> Option<Self> {
        Self::deserialize(column.facts.get(SHAPE)?).ok()
    }

    /// The error tells what the server would round or cut in these. Whether they are well formed is left to it.
    pub fn keeps(&self, texts: Vec<String>) -> Result<(), String> {
        match self {
            Self::Plain(native) => kept(native, texts),
            Self::Array(item) => item.keeps(texts.iter().flat_map(|text| array::items(text)).collect()),
            Self::Range(bound) => bound.keeps(texts.iter().flat_map(|text| parts(text, ")]")).flatten().collect()),
            Self::Composite(fields) => {
                let mut all = texts.iter().flat_map(|text| fields.iter().zip(parts(text, ")")));
                all.try_for_each(|(field, text)| field.keeps(Vec::from_iter(text)))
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
