//! From a file's first values to its notations and types.

use thalweg_dsl::Type;

use super::{ColumnReader, Mode};
use crate::value::Notation;
use crate::value::notation::date::Dates;
use crate::value::notation::number::{Doubt, Number, Numbers};

/// Where a column's type comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Typing {
    Declared(Type),
    /// Inferred earlier. A value that it cannot take widens it.
    Inferred(Type),
    /// To be inferred from these values.
    Unknown,
    /// The same, but they are any of the column's values rather than its first.
    Late,
}

/// The first values of a column, without its NULLs.
#[derive(Debug, Clone)]
pub struct Sample<'a> {
    pub typing: Typing,
    pub values: Vec<&'a str>,
}

/// What the kind of file says about its numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// `1.200` has a decimal point unless other values show otherwise.
    CommaSeparated,
    /// `1.200` has two meanings until other values settle it.
    OtherText,
    /// The format itself spells numbers, always with a point.
    Typed,
}

/// A reader for each of a file's columns.
pub fn column_readers(samples: &[Sample], notation: &Notation, origin: Origin) -> Vec<ColumnReader> {
    let numbers = match (origin, notation.decimal) {
        (Origin::Typed, _) => Numbers { mark: b'.', doubt: Doubt::Commas },
        (_, Some(mark)) => Numbers { mark, doubt: Doubt::None },
        (_, None) => shown_numbers(samples, origin),
    };
    let reader = |sample: &Sample| {
        let (ty, mode) = match &sample.typing {
            Typing::Declared(ty) => (Some(ty), Mode::Declared),
            Typing::Inferred(ty) => (Some(ty), Mode::Inferred),
            Typing::Unknown | Typing::Late => (None, Mode::Inferred),
        };
        let dates = if ty.is_none_or(Type::is_moment) {
            Dates::choose(&sample.values, notation.date.as_ref())
        } else {
            Dates::OPEN
        };
        let mut reader = ColumnReader { ty: Type::Text, numbers, dates, mode };
        reader.ty = match ty {
            Some(ty) => ty.clone(),
            None if sample.typing == Typing::Late => reader.infer_late(&sample.values),
            None => reader.infer(&sample.values),
        };
        reader
    };
    samples.iter().map(reader).collect()
}

fn shown_numbers(samples: &[Sample], origin: Origin) -> Numbers {
    let declared = |mark| {
        let numbers = samples.iter().filter(|sample| matches!(&sample.typing, Typing::Declared(ty) if ty.is_number()));
        numbers.map(|sample| showing(sample, mark).count()).sum()
    };
    // Another column shows a mark only if it is all numbers, and by a fraction: `1,2` may be a list, `1.200.300` a code.
    let undeclared = |mark, with_texts: bool| {
        let numbers = samples.iter().filter(|sample| match &sample.typing {
            Typing::Declared(_) => false,
            Typing::Inferred(ty) if !ty.is_number() && !with_texts => false,
            _ => values(sample).all(|value| Number::split(value, mark).is_some()),
        });
        numbers.flat_map(|sample| showing(sample, mark)).filter(|number| number.scale() > 0).count()
    };
    let counts: (usize, usize) = match (declared(b'.'), declared(b',')) {
        (0, 0) if origin == Origin::CommaSeparated => (undeclared(b'.', false), 0),
        // A column that has turned out to be text settles nothing, not even by dropping out of a disagreement.
        (0, 0) => match (undeclared(b'.', true), undeclared(b',', true)) {
            counts @ (1.., 1..) => counts,
            _ => (undeclared(b'.', false), undeclared(b',', false)),
        },
        counts => counts,
    };
    match counts {
        (0, 0) if origin == Origin::CommaSeparated => Numbers::PLAIN,
        (1.., 0) => Numbers { mark: b'.', doubt: Doubt::None },
        (0, 1..) => Numbers { mark: b',', doubt: Doubt::None },
        (points, commas) => Numbers { mark: if commas > points { b',' } else { b'.' }, doubt: Doubt::Both },
    }
}

fn values<'a>(sample: &Sample<'a>) -> impl Iterator<Item = &'a str> {
    sample.values.iter().map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// The values that are numbers with this decimal mark, and with no other.
fn showing<'a>(sample: &Sample<'a>, mark: u8) -> impl Iterator<Item = Number<'a>> {
    let other = Numbers { mark, doubt: Doubt::None }.other_mark();
    let marked = values(sample).filter(|value| value.bytes().any(|byte| byte == b'.' || byte == b','));
    marked.filter_map(move |value| Number::split(value, mark).filter(|_| Number::split(value, other).is_none()))
}
