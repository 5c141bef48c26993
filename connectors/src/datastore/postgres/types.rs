//! PostgreSQL's types and names. A type that the engine lacks is text, in the server's own spelling, which loses nothing.

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{
    DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, Time64MicrosecondType, TimestampMicrosecondType,
};
use serde::{Deserialize, Serialize};
use thalweg_dsl::Type;

use crate::datastore::ObjectColumn;
use crate::datastore::sql::quoted;

/// The facts of a column: a collation other than the database's, an enum's labels, and the database's encoding where
/// that is not UTF-8.
pub const COLLATION: &str = "collation";
pub const LABELS: &str = "labels";
pub const ENCODING: &str = "encoding";

/// From 1970 to 2000, where PostgreSQL counts from.
pub const EPOCH_DAYS: i32 = 10_957;
pub const DAY: i64 = 86_400_000_000;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * DAY;

/// The server cuts a longer name short.
pub const NAME_BYTES: usize = 63;
const LONGEST_VARCHAR: u32 = 10 << 20;

/// Rows, each with why it is refused.
pub type Faults = Vec<(usize, String)>;

/// A type as `format_type` spells it, such as `timestamp(3) with time zone`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Native {
    /// Without what is in brackets.
    pub name: String,
    pub sizes: Vec<i32>,
}

impl Native {
    pub fn new(spelling: &str) -> Self {
        let parts = spelling.split_once('(').and_then(|(before, rest)| Some((before, rest.split_once(')')?)));
        let (before, (sizes, after)) = parts.unwrap_or((spelling, ("", "")));
        Self {
            name: format!("{before}{after}"),
            sizes: sizes.split(',').filter_map(|size| size.parse().ok()).collect(),
        }
    }

    pub fn of(column: &ObjectColumn) -> Self {
        Self::new(column.base_type())
    }

    pub fn is_text(&self) -> bool {
        matches!(&*self.name, "text" | "character varying")
    }

    pub fn to_type(&self) -> Type {
        match (&*self.name, &self.sizes[..]) {
            ("boolean", _) => Type::Boolean,
            ("smallint", _) => Type::SmallInt,
            ("integer", _) => Type::Int,
            ("bigint", _) => Type::BigInt,
            ("real", _) => Type::Real,
            ("double precision", _) => Type::Double,
            ("numeric", &[precision @ 1..=76, scale @ 0..=76]) if scale <= precision => {
                Type::Decimal { precision: precision as u8, scale: scale as u8 }
            }
            ("character varying", &[length]) => Type::Varchar(length.unsigned_abs()),
            ("character", &[length]) => Type::Char(length.unsigned_abs()),
            ("bytea", _) => Type::Binary,
            ("date", _) => Type::Date,
            ("time without time zone", _) => Type::Time,
            ("timestamp without time zone", _) => Type::Timestamp,
            ("timestamp with time zone", _) => Type::TimestampTz,
            (name, _) if name.split(' ').next() == Some("interval") && !name.ends_with(']') => Type::Interval,
            _ => Type::Text,
        }
    }

    /// The microseconds to which the server would round a time, a timestamp or an interval.
    fn grain(&self) -> i64 {
        match self.name.strip_prefix("interval ").and_then(|fields| fields.rsplit(' ').next()) {
            Some("year" | "month" | "day") => i64::MAX,
            Some("hour") => DAY / 24,
            Some("minute") => DAY / 24 / 60,
            _ => 10i64.pow(self.sizes.first().map_or(0, |digits| 6u32.saturating_sub(digits.unsigned_abs()))),
        }
    }
}

/// The times that a column with fewer digits or fields would round without a word.
pub fn rounded(values: &ArrayRef, native: &Native) -> Faults {
    let grain = native.grain();
    let rows = |is_rounded: &dyn Fn(usize) -> bool| {
        let rows = (0..values.len()).filter(|row| values.is_valid(*row) && is_rounded(*row));
        rows.map(|row| (row, "the column would round this value; round it first, or widen the column".to_owned()))
            .collect()
    };
    match values.data_type() {
        DataType::Time64(_) if grain > 1 => rows(&|row| slice::<Time64MicrosecondType>(values)[row] % grain != 0),
        DataType::Timestamp(..) if grain > 1 => {
            rows(&|row| slice::<TimestampMicrosecondType>(values)[row] % grain != 0)
        }
        DataType::Interval(_) => rows(&|row| {
            let IntervalMonthDayNano { months, days, nanoseconds } = slice::<IntervalMonthDayNanoType>(values)[row];
            let (in_years, in_months) = (native.name.ends_with("year"), native.name.ends_with("month"));
            nanoseconds % grain.saturating_mul(1000) != 0
                || (in_years || in_months) && days != 0
                || in_years && months % 12 != 0
        }),
        _ => Faults::new(),
    }
}

pub fn slice<T: ArrowPrimitiveType>(values: &ArrayRef) -> &[T::Native] {
    values.as_primitive::<T>().values()
}

/// The type that holds all values of the engine's.
pub fn to_native(ty: &Type) -> String {
    match ty.plain() {
        Type::Int => "integer".to_owned(),
        Type::Double => "double precision".to_owned(),
        Type::Decimal { precision, scale } => format!("numeric({precision},{scale})"),
        Type::Varchar(length @ 1..=LONGEST_VARCHAR) => format!("character varying({length})"),
        Type::Varchar(_) => "text".to_owned(),
        Type::Binary => "bytea".to_owned(),
        Type::Time => "time without time zone".to_owned(),
        Type::Timestamp => "timestamp without time zone".to_owned(),
        Type::TimestampTz => "timestamp with time zone".to_owned(),
        Type::List(item) if !item.is_nested() && *item != Type::Binary => format!("{}[]", to_native(&item)),
        nested if nested.is_nested() => "json".to_owned(),
        plain => plain.to_string(),
    }
}

/// A part is quoted only where it would be misread.
pub fn full_name(schema: &str, table: &str) -> String {
    let part = |name: &str| if name.contains(['.', '"']) { quoted(name, '"') } else { name.to_owned() };
    format!("{}.{}", part(schema), part(table))
}

/// The schema, if the name has one, and the table.
pub fn name_parts(name: &str) -> (Option<String>, String) {
    let part = |name: &str| {
        name.strip_prefix('"')
            .and_then(|name| name.strip_suffix('"'))
            .map_or(name.to_owned(), |name| name.replace("\"\"", "\""))
    };
    match name.match_indices('.').find(|(at, _)| name[..*at].matches('"').count().is_multiple_of(2)) {
        Some((at, _)) => (Some(part(&name[..at])), part(&name[at + 1..])),
        None => (None, part(name)),
    }
}
