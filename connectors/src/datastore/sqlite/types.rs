//! Declared types. SQLite itself takes them only as a hint of how to store a value.

use thalweg_dsl::Type;

use crate::datastore::ObjectColumn;

/// The digits that SQLite's floats keep of any number.
const FLOAT_DIGITS: u8 = f64::DIGITS as u8;

/// What SQLite turns a value into when it stores it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Affinity {
    Text,
    /// Text that looks like a number becomes one.
    Number,
    None,
}

pub fn affinity(column: &ObjectColumn) -> Affinity {
    let declared = column.native.to_lowercase();
    match () {
        _ if declared.contains("int") => Affinity::Number,
        _ if ["char", "clob", "text"].iter().any(|word| declared.contains(word)) => Affinity::Text,
        _ if declared.is_empty() || declared.contains("blob") || declared == "any" => Affinity::None,
        _ => Affinity::Number,
    }
}

pub fn from_declared(declared: &str) -> Type {
    let declared = declared.to_lowercase();
    let (name, sizes) = declared.split_once('(').unwrap_or((&declared, ""));
    let sizes: Vec<u32> = sizes.split([',', ')']).filter_map(|size| size.trim().parse().ok()).collect();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let decimal = |precision: u32, scale: u32| {
        let fits = (1..=u32::from(Type::MAX_PRECISION)).contains(&precision) && scale <= precision;
        if fits { Type::Decimal { precision: precision as u8, scale: scale as u8 } } else { Type::Text }
    };
    match (name.trim(), &sizes[..]) {
        ("boolean" | "bool", _) => Type::Boolean,
        ("decimal" | "numeric" | "number" | "decimal_text", [precision]) => decimal(*precision, 0),
        ("decimal" | "numeric" | "number" | "decimal_text", [precision, scale]) => decimal(*precision, *scale),
        ("decimal" | "numeric" | "number", _) => Type::Double,
        ("date", _) => Type::Date,
        ("time", _) => Type::Time,
        ("datetime" | "timestamp" | "timestamp without time zone", _) => Type::Timestamp,
        ("timestamptz" | "timestamp with time zone", _) => Type::TimestampTz,
        ("interval", _) => Type::Interval,
        _ if has(&["int"]) && !has(&["point"]) => Type::BigInt,
        (_, [length @ (1..)]) if has(&["char"]) => Type::Varchar(*length),
        _ if has(&["blob", "binary", "bytea"]) => Type::Binary,
        _ if has(&["real", "floa", "doub"]) => Type::Double,
        _ => Type::Text,
    }
}

/// The type for a new column. A decimal with more digits than a float keeps is stored as text.
pub fn to_declared(ty: &Type) -> String {
    match ty.plain() {
        Type::SmallInt | Type::Int | Type::BigInt => "integer".to_owned(),
        Type::Decimal { precision, scale } if precision > FLOAT_DIGITS => format!("decimal_text({precision},{scale})"),
        Type::Real | Type::Double => "real".to_owned(),
        Type::Binary => "blob".to_owned(),
        nested if nested.is_nested() => "text".to_owned(),
        plain => plain.to_string(),
    }
}
