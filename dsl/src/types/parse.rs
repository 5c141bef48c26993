//! A type from its name.

use std::str::FromStr;

use super::{Column, Type};
use crate::nearest;

const MAX_DEPTH: usize = 32;
/// PostgreSQL's limit, which is the highest in common use.
const MAX_LENGTH: u32 = 10_485_760;

/// The name of each type, as it is suggested.
pub(crate) const NAMES: [&str; 18] = [
    "boolean",
    "smallint",
    "int",
    "bigint",
    "decimal",
    "real",
    "double",
    "text",
    "varchar",
    "binary",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "dats",
    "tims",
    "numc",
    "char",
];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {help}")]
pub struct TypeError {
    pub message: String,
    pub help: String,
}

fn refuse<T>(message: impl Into<String>, help: impl Into<String>) -> Result<T, TypeError> {
    Err(TypeError { message: message.into(), help: help.into() })
}

impl FromStr for Type {
    type Err = TypeError;

    fn from_str(text: &str) -> Result<Self, TypeError> {
        match Column::parse("", text)? {
            Column { not_null: true, .. } => refuse("only a column can be `not null`", "remove `not null`"),
            column => Ok(column.ty),
        }
    }
}

impl Column {
    /// A column of the type that `text` names, which may end in `not null`.
    pub fn parse(name: &str, text: &str) -> Result<Self, TypeError> {
        let mut parser = Parser { rest: text, depth: 0 };
        let column = parser.column(name.to_owned())?;
        match parser.rest.trim() {
            "" => Ok(column),
            rest => refuse(format!("`{rest}` cannot follow `{}`", column.ty), "only `not null` may follow a type"),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn column(&mut self, name: String) -> Result<Column, TypeError> {
        Ok(Column { name, ty: self.ty()?, not_null: self.phrase("not null") })
    }

    fn ty(&mut self) -> Result<Type, TypeError> {
        let name = self.word();
        Ok(match name.to_ascii_lowercase().as_str() {
            "boolean" | "bool" => Type::Boolean,
            "smallint" | "int2" => Type::SmallInt,
            "int" | "integer" | "int4" => Type::Int,
            "bigint" | "int8" | "long" => Type::BigInt,
            "decimal" | "numeric" | "dec" => self.decimal()?,
            "real" | "float4" => Type::Real,
            "double" | "float" | "float8" => {
                self.phrase("precision");
                Type::Double
            }
            "text" | "string" => Type::Text,
            "varchar" | "nvarchar" => self.varchar()?,
            "character" if self.phrase("varying") => self.varchar()?,
            "binary" | "bytea" | "blob" | "varbinary" => Type::Binary,
            "date" => Type::Date,
            "time" => Type::Time,
            "timestamp" if self.phrase("with time zone") => Type::TimestampTz,
            "timestamp" | "datetime" => {
                self.phrase("without time zone");
                Type::Timestamp
            }
            "timestamptz" => Type::TimestampTz,
            "interval" => Type::Interval,
            "dats" => Type::Dats,
            "tims" => Type::Tims,
            "numc" => Type::Numc(self.length("numc")?),
            "char" | "character" => Type::Char(self.length("char")?),
            "list" | "array" => self.nested("list(int)", |parser| Ok(Type::List(Box::new(parser.ty()?))))?,
            "map" => self.nested("map(text, int)", Self::map)?,
            "struct" => self.nested("struct(id int, name text)", Self::fields)?,
            _ => {
                let message =
                    if name.is_empty() { "a type is missing".into() } else { format!("unknown type `{name}`") };
                return match nearest(name, NAMES) {
                    Some(near) => refuse(message, format!("did you mean `{near}`?")),
                    None => refuse(message, format!("the types are {}", NAMES.join(", "))),
                };
            }
        })
    }

    fn decimal(&mut self) -> Result<Type, TypeError> {
        const FORM: &str = "`decimal(15,2)` has 15 digits, 2 of them after the point";
        let (precision, scale) = match self.numbers().as_deref() {
            Some(&[precision]) => (precision, 0),
            Some(&[precision, scale]) => (precision, scale),
            _ => return refuse("a decimal needs its precision and scale", FORM),
        };
        let Ok(precision @ 1..=Type::MAX_PRECISION) = u8::try_from(precision) else {
            return refuse(format!("a decimal's precision is from 1 to {}", Type::MAX_PRECISION), FORM);
        };
        match u8::try_from(scale) {
            Ok(scale) if scale <= precision => Ok(Type::Decimal { precision, scale }),
            _ => refuse("a decimal's scale cannot exceed its precision", FORM),
        }
    }

    fn varchar(&mut self) -> Result<Type, TypeError> {
        if self.rest.trim_start().starts_with('(') { self.length("varchar").map(Type::Varchar) } else { Ok(Type::Text) }
    }

    fn length(&mut self, name: &str) -> Result<u32, TypeError> {
        match self.numbers().as_deref() {
            Some(&[length @ 1..=MAX_LENGTH]) => Ok(length),
            _ => refuse(format!("`{name}` needs a length from 1 to {MAX_LENGTH}"), format!("for example `{name}(10)`")),
        }
    }

    fn numbers(&mut self) -> Option<Vec<u32>> {
        let (inside, rest) = self.rest.trim_start().strip_prefix('(')?.split_once(')')?;
        self.rest = rest;
        inside.split(',').map(|number| number.trim().parse().ok()).collect()
    }

    fn nested(&mut self, form: &str, inside: fn(&mut Self) -> Result<Type, TypeError>) -> Result<Type, TypeError> {
        if self.depth == MAX_DEPTH {
            return refuse(format!("a type is nested more than {MAX_DEPTH} deep"), "flatten it");
        }
        if self.mark('(') {
            self.depth += 1;
            let ty = inside(self)?;
            self.depth -= 1;
            if self.mark(')') {
                return Ok(ty);
            }
        }
        refuse("a nested type needs its parts in parentheses", format!("for example `{form}`"))
    }

    fn map(&mut self) -> Result<Type, TypeError> {
        let key = self.ty()?;
        if !self.mark(',') {
            return refuse("a map needs the types of its keys and its values", "for example `map(text, int)`");
        }
        Ok(Type::Map(Box::new(key), Box::new(self.ty()?)))
    }

    fn fields(&mut self) -> Result<Type, TypeError> {
        let mut fields: Vec<Column> = Vec::new();
        loop {
            let Some(name) = self.field_name() else {
                return refuse("a struct's field needs a name", "for example `struct(id int, name text)`");
            };
            // Letter case tells fields apart, as it may in the files and services whose types the catalog keeps.
            if fields.iter().any(|field| field.name == name) {
                return refuse(format!("a struct has two fields named `{name}`"), "remove or rename one");
            }
            self.mark(':');
            fields.push(self.column(name)?);
            if !self.mark(',') {
                return Ok(Type::Struct(fields));
            }
        }
    }

    fn field_name(&mut self) -> Option<String> {
        if !self.mark('"') {
            return Some(self.word().to_owned()).filter(|name| !name.is_empty());
        }
        let mut name = String::new();
        loop {
            let (part, rest) = self.rest.split_once('"')?;
            name.push_str(part);
            self.rest = rest.strip_prefix('"').unwrap_or(rest);
            if !rest.starts_with('"') {
                return Some(name);
            }
            name.push('"');
        }
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        self.rest = rest;
        word
    }

    /// Takes these words if they all come next.
    fn phrase(&mut self, words: &str) -> bool {
        let before = self.rest;
        let found = words.split(' ').all(|word| self.word().eq_ignore_ascii_case(word));
        if !found {
            self.rest = before;
        }
        found
    }

    fn mark(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }
}
