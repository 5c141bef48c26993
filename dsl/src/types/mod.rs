//! The types of columns and variables.

mod parse;

use std::fmt;

pub(crate) use parse::NAMES;
pub use parse::TypeError;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Type {
    Boolean,
    SmallInt,
    Int,
    BigInt,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Real,
    Double,
    Text,
    /// Text of at most this many characters.
    Varchar(u32),
    Binary,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    /// The distance between two moments.
    Interval,
    /// ABAP's date: `YYYYMMDD` in text, where `00000000` is NULL.
    Dats,
    /// ABAP's time: `HHMMSS` in text.
    Tims,
    /// ABAP's digits, kept as text and padded with zeros to this length.
    Numc(u32),
    /// ABAP's text: blanks on the right are dropped, and an empty field is `''`.
    Char(u32),
    List(Box<Type>),
    Struct(Vec<Column>),
    Map(Box<Type>, Box<Type>),
}

impl Type {
    pub const MAX_PRECISION: u8 = 76;

    /// The same values without SAP's notation.
    pub fn plain(&self) -> Type {
        match self {
            Type::Dats => Type::Date,
            Type::Tims => Type::Time,
            Type::Numc(length) | Type::Char(length) => Type::Varchar(*length),
            other => other.clone(),
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Type::SmallInt | Type::Int | Type::BigInt)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Type::Real | Type::Double)
    }

    pub fn is_number(&self) -> bool {
        self.is_float() || self.digits().is_some()
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Type::Text | Type::Varchar(_) | Type::Numc(_) | Type::Char(_))
    }

    /// A date, or a date with a time.
    pub fn is_moment(&self) -> bool {
        matches!(self, Type::Date | Type::Dats | Type::Timestamp | Type::TimestampTz)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Type::List(_) | Type::Struct(_) | Type::Map(..))
    }

    /// The precision and scale that hold every value of an exact number.
    pub fn digits(&self) -> Option<(u8, u8)> {
        match self {
            Type::SmallInt => Some((5, 0)),
            Type::Int => Some((10, 0)),
            Type::BigInt => Some((19, 0)),
            Type::Decimal { precision, scale } => Some((*precision, *scale)),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Boolean => f.write_str("boolean"),
            Type::SmallInt => f.write_str("smallint"),
            Type::Int => f.write_str("int"),
            Type::BigInt => f.write_str("bigint"),
            Type::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Type::Real => f.write_str("real"),
            Type::Double => f.write_str("double"),
            Type::Text => f.write_str("text"),
            Type::Varchar(length) => write!(f, "varchar({length})"),
            Type::Binary => f.write_str("binary"),
            Type::Date => f.write_str("date"),
            Type::Time => f.write_str("time"),
            Type::Timestamp => f.write_str("timestamp"),
            Type::TimestampTz => f.write_str("timestamptz"),
            Type::Interval => f.write_str("interval"),
            Type::Dats => f.write_str("dats"),
            Type::Tims => f.write_str("tims"),
            Type::Numc(length) => write!(f, "numc({length})"),
            Type::Char(length) => write!(f, "char({length})"),
            Type::List(item) => write!(f, "list({item})"),
            Type::Map(key, value) => write!(f, "map({key}, {value})"),
            Type::Struct(fields) => {
                let fields: Vec<String> = fields.iter().map(Column::to_string).collect();
                write!(f, "struct({})", fields.join(", "))
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub not_null: bool,
}

impl Column {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, not_null: false }
    }
}

/// As a struct's field is written: `amount decimal(15,2) not null`.
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if crate::name::is_word(&self.name) {
            f.write_str(&self.name)?;
        } else {
            f.write_str(&crate::name::quoted(&self.name))?;
        }
        write!(f, " {}{}", self.ty, if self.not_null { " not null" } else { "" })
    }
}
