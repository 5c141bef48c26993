//! A driver's types and the engine's.

use odbc_api::sys::SqlDataType as Code;
use serde::{Deserialize, Serialize};
use thalweg_dsl::Type;

use super::connect::Session;
use super::driver::{Answer, Catalog, Described};
use super::product::Product;
use crate::datastore::{ObjectColumn, sqlite};

const FACT: &str = "odbc";
/// A driver that gives a greater length means that there is no limit.
const LONGEST: i64 = 10 << 20;
/// For a key of text without a limit, where a long type cannot be one.
const KEY_CHARACTERS: u32 = 400;
const MICROSECOND_DIGITS: u32 = 6;
const SQL_SERVER_TIME: Code = Code(-154);
const SQL_SERVER_OFFSET: Code = Code(-155);
const BOOLEAN: Code = Code(16);

pub const SHORT_TEXTS: [Code; 4] = [Code::EXT_W_VARCHAR, Code::VARCHAR, Code::EXT_W_CHAR, Code::CHAR];
const LONG_TEXTS: [Code; 2] = [Code::EXT_W_LONG_VARCHAR, Code::EXT_LONG_VARCHAR];

/// What the catalog keeps of a driver's description.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Facts {
    /// ODBC's number for the type.
    pub code: i16,
    /// Zero if there is no limit.
    pub size: usize,
    pub digits: i16,
    /// Whether the database finds a value that equals a constant.
    pub searchable: bool,
}

impl Facts {
    pub fn of(column: &ObjectColumn) -> Self {
        column.facts.get(FACT).and_then(|facts| Self::deserialize(facts).ok()).unwrap_or_default()
    }
}

struct Offer {
    name: String,
    code: Code,
    size: i64,
    takes_size: bool,
    searchable: bool,
    /// Unsigned, money, or counted by the database.
    is_special: bool,
}

/// The types that a driver offers, with the closest first.
pub struct Types {
    product: Product,
    offers: Vec<Offer>,
}

impl Types {
    pub fn of(session: &Session) -> Answer<Self> {
        let offer = |[name, code, size, _, _, sizes, _, _, searchable, unsigned, money, counted]: [String; 12]| Offer {
            name,
            code: Code(code.parse().unwrap_or(0)),
            size: size.parse().unwrap_or(0),
            takes_size: !sizes.is_empty(),
            searchable: searchable == "2" || searchable == "3",
            is_special: [unsigned, money, counted].iter().any(|flag| flag == "1"),
        };
        Ok(Self {
            product: session.sql.product,
            offers: session.catalog(Catalog::Types)?.into_iter().map(offer).collect(),
        })
    }

    pub fn column(&self, described: &Described) -> ObjectColumn {
        let Described { name, native, code, size, digits, .. } = described;
        let (ty, facts) = if self.product == Product::Sqlite {
            // It keeps any value in any column, and dates in any spelling.
            let ty = sqlite::types::from_declared(native);
            let is_text = ["char", "clob", "text"].iter().any(|word| native.to_lowercase().contains(word));
            let searchable = ty.is_integer() || ty.is_text() && is_text;
            (ty, Facts { code: Code::VARCHAR.0, size: 0, digits: MICROSECOND_DIGITS as i16, searchable })
        } else {
            let ty = engine_type(described);
            let is_offered = |offer: &Offer| offer.searchable && offer.name.eq_ignore_ascii_case(native);
            let is_text = native.to_lowercase().contains("char") || native == "text";
            let searchable = !ty.is_text() || is_text && (native == "bpchar" || self.offers.iter().any(is_offered));
            let size = if (1..=LONGEST).contains(size) && ty != Type::Text { *size as usize } else { 0 };
            (ty, Facts { code: *code, size, digits: digits.unwrap_or(0), searchable })
        };
        let mut column = ObjectColumn::new(name, ty, native);
        column.facts.extend(serde_json::to_value(facts).map(|facts| (FACT.to_owned(), facts)));
        column
    }

    /// The type for a new column, if the database has one that holds every value.
    pub fn declared(&self, ty: &Type, is_key: bool) -> Option<String> {
        let offers = |codes: &[Code], size: u32| {
            let fits = move |offer: &&Offer| !offer.is_special && (offer.size <= 0 || offer.size >= size.into());
            codes.iter().find_map(|code| self.offers.iter().filter(fits).find(|offer| offer.code == *code))
        };
        let plain = |codes: &[Code], size| offers(codes, size).map(|offer| offer.name.clone());
        let sized = |codes: &[Code], size, sizes: String| {
            offers(codes, size)
                .map(|offer| if offer.takes_size { format!("{}({sizes})", offer.name) } else { offer.name.clone() })
        };
        let decimal = |(precision, scale): (u8, u8)| {
            sized(&[Code::DECIMAL, Code::NUMERIC], precision.into(), format!("{precision},{scale}"))
        };
        let whole = |code| plain(&[code], 0).or_else(|| decimal(ty.digits()?));
        let clock = |codes: &[Code], size| sized(codes, size, MICROSECOND_DIGITS.to_string());
        let short_text = |length: u32| sized(&SHORT_TEXTS[..2], length, length.to_string());
        let long_text = || match offers(&LONG_TEXTS, 0) {
            Some(offer) if offer.searchable || !is_key => Some(offer.name.clone()),
            _ => short_text(KEY_CHARACTERS),
        };
        match (self.product, ty.plain()) {
            (Product::Sqlite, _) => Some(sqlite::types::to_declared(ty)),
            // The driver takes the one for the other, and does not count a time's fraction.
            (Product::Postgres, ty @ (Type::Time | Type::Timestamp | Type::TimestampTz)) => Some(ty.to_string()),
            (_, Type::Boolean) => plain(&[Code::EXT_BIT, BOOLEAN], 0),
            (_, Type::SmallInt) => whole(Code::SMALLINT),
            (_, Type::Int) => whole(Code::INTEGER),
            (_, Type::BigInt) => whole(Code::EXT_BIG_INT),
            (_, Type::Decimal { precision, scale }) => decimal((precision, scale)),
            (_, Type::Real) => plain(&[Code::REAL, Code::DOUBLE, Code::FLOAT], 0),
            (_, Type::Double) => plain(&[Code::DOUBLE, Code::FLOAT], 0),
            (_, Type::Binary) => plain(&[Code::EXT_LONG_VAR_BINARY], 0),
            (_, Type::Date) => plain(&[Code::DATE], 0),
            (_, Type::Time) => clock(&[SQL_SERVER_TIME, Code::TIME], 0),
            (_, Type::Timestamp) => clock(&[Code::TIMESTAMP], "2024-12-31 23:59:59.999999".len() as u32),
            (_, Type::TimestampTz) => clock(&[SQL_SERVER_OFFSET], 0),
            (_, Type::Varchar(length)) => short_text(length).or_else(long_text),
            _ => long_text(),
        }
    }
}

/// What has no exact counterpart is text.
fn engine_type(Described { native, code, size, digits, .. }: &Described) -> Type {
    let (native, code) = (native.to_lowercase(), Code(*code));
    let is_unsigned = native.contains("unsigned");
    let length = u32::try_from(*size).ok().filter(|_| (1..=LONGEST).contains(size) && native.contains("char"));
    match code {
        Code::EXT_BIT | BOOLEAN => Type::Boolean,
        Code::EXT_TINY_INT => Type::SmallInt,
        Code::SMALLINT if !is_unsigned => Type::SmallInt,
        Code::INTEGER if !is_unsigned && native != "oid" => Type::Int,
        Code::EXT_BIG_INT if is_unsigned => Type::Decimal { precision: 20, scale: 0 },
        Code::SMALLINT | Code::INTEGER | Code::EXT_BIG_INT => Type::BigInt,
        Code::DECIMAL | Code::NUMERIC => match (u8::try_from(*size), digits.map(u8::try_from)) {
            (Ok(precision @ 1..=Type::MAX_PRECISION), Some(Ok(scale))) if scale <= precision => {
                Type::Decimal { precision, scale }
            }
            _ => Type::Text,
        },
        // Some drivers pass exact numbers off as floats.
        Code::REAL | Code::FLOAT | Code::DOUBLE
            if ["money", "num", "dec"].iter().any(|exact| native.contains(exact)) =>
        {
            Type::Text
        }
        Code::REAL => Type::Real,
        Code::FLOAT | Code::DOUBLE => Type::Double,
        Code::EXT_BINARY | Code::EXT_VAR_BINARY | Code::EXT_LONG_VAR_BINARY => Type::Binary,
        Code::DATE => Type::Date,
        Code::TIME | SQL_SERVER_TIME => Type::Time,
        Code::TIMESTAMP if native == "timestamptz" => Type::TimestampTz,
        Code::TIMESTAMP if !native.contains("with time zone") => Type::Timestamp,
        SQL_SERVER_OFFSET => Type::TimestampTz,
        Code::CHAR | Code::EXT_W_CHAR => length.map_or(Type::Text, Type::Char),
        Code::VARCHAR | Code::EXT_W_VARCHAR => length.map_or(Type::Text, Type::Varchar),
        _ => Type::Text,
    }
}
