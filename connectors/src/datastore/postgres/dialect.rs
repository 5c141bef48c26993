//! PostgreSQL's SQL.

use thalweg_dsl::Type;

use super::types::{COLLATION, ENCODING, LABELS, Native, name_parts, to_native};
use crate::datastore::extraction::{Extraction, Operation, Unable, Wildcard};
use crate::datastore::sql::{Dialect, Operand, Rendered, Staging, like_pattern, quoted, standard, subquery};
use crate::datastore::{Object, ObjectColumn, ObjectKind};
use crate::value::{Fit, fit};

/// Types that are read as text, and whose own `=` an index may serve.
const INDEXED: [&str; 7] = ["bpchar", "citext", "inet", "cidr", "macaddr", "name", "oid"];

#[derive(Debug, Default, Clone, Copy)]
pub struct Postgres {
    /// The database sorts bytes, or counts characters, other than UTF-8 does.
    has_foreign_encoding: bool,
}

impl Postgres {
    pub fn of(extraction: &Extraction) -> Self {
        Self {
            has_foreign_encoding: extraction
                .first_object()
                .columns
                .iter()
                .any(|column| column.facts.contains_key(ENCODING)),
        }
    }

    fn in_utf8(self) -> Result<(), Unable> {
        if self.has_foreign_encoding {
            Err(Unable("sort or count the characters of a database that is not in UTF-8".to_owned()))
        } else {
            Ok(())
        }
    }
}

/// Means the same whatever `standard_conforming_strings` says.
pub fn text(value: &str) -> String {
    if value.contains('\\') { format!("E{}", quoted(&value.replace('\\', "\\\\"), '\'')) } else { quoted(value, '\'') }
}

/// Whether the reader takes values of this type as text.
pub fn is_spelled(ty: &Type) -> bool {
    ty.is_text() || ty.is_nested() || matches!(ty, Type::Decimal { precision: 39.., .. })
}

fn cast(sql: &str, ty: &Type) -> String {
    format!("CAST({sql} AS {})", if ty.is_text() { "text".to_owned() } else { to_native(ty) })
}

/// A database's own collation takes only the same text as equal, and keeps its indexes of use.
fn exact_text(stored: &str, column: &ObjectColumn) -> String {
    match (column.facts.contains_key(COLLATION), Native::of(column).is_text()) {
        (true, _) => format!("({stored}::text COLLATE \"C\")"),
        (false, true) => stored.to_owned(),
        (false, false) => format!("{stored}::text"),
    }
}

impl Dialect for Postgres {
    fn table(&self, object: &Object) -> String {
        match (object.kind, &object.definition, name_parts(&object.name)) {
            (ObjectKind::Query, Some(sql), _) => subquery(sql),
            (.., (Some(schema), table)) => format!("{}.{}", self.name(&schema), self.name(&table)),
            (.., (None, table)) => self.name(&table),
        }
    }

    fn literal(&self, spelling: Option<&str>, ty: &Type) -> Rendered {
        let Some(spelling) = spelling else { return Ok(cast("NULL", ty)) };
        Ok(match ty {
            _ if spelling.contains('\0') => return Err(Unable("compute with text that holds a zero byte".to_owned())),
            Type::Boolean | Type::SmallInt | Type::Int | Type::BigInt | Type::Decimal { .. } => spelling.to_owned(),
            Type::Binary => format!("decode({}, 'hex')", text(spelling)),
            _ if ty.is_text() => text(spelling),
            _ if ty.is_nested() || *ty == Type::Interval => {
                return Err(Unable(format!("compute with the {ty} {spelling}")));
            }
            _ if let Some(rest) = spelling.strip_prefix("0000-") => cast(&text(&format!("0001-{rest} BC")), ty),
            _ => format!("{} {}", to_native(ty), text(spelling)),
        })
    }

    fn value(&self, stored: &str, column: &ObjectColumn) -> Rendered {
        match column.ty {
            // Here a month equals 30 days.
            Type::Interval => Err(Unable(format!("compute with the interval `{}`", column.name))),
            // As text, 9 would be greater than 10.
            _ if column.is_number_as_text() => Err(Unable(format!(
                "compute with `{}`, a numeric without a precision, unless it is cast to a decimal,",
                column.name
            ))),
            _ if column.ty.is_text() => Ok(exact_text(stored, column)),
            _ => Ok(stored.to_owned()),
        }
    }

    fn number(&self, stored: &str, column: &ObjectColumn, ty: &Type) -> Option<String> {
        column.is_number_as_text().then(|| cast(stored, ty))
    }

    fn ordered(&self, value: &Operand) -> Rendered {
        match value.ty.is_text() {
            true => self.in_utf8().map(|()| format!("({} COLLATE \"C\")", value.sql)),
            false => Ok(value.sql.clone()),
        }
    }

    fn apply(&self, operation: &Operation, arguments: &[Operand], ty: &Type) -> Rendered {
        use Operation as O;
        let unable = || operation.unable(arguments.iter().map(|argument| argument.ty.clone()));
        let counts = matches!(operation, O::Length | O::Substring { .. })
            || matches!(operation, O::Like(pattern) if pattern.contains(&Wildcard::AnyCharacter));
        if counts {
            self.in_utf8()?;
        }
        let wall_clock = |a: &Operand| match a.ty {
            Type::TimestampTz => format!("({} AT TIME ZONE 'UTC')", a.sql),
            _ => cast(&a.sql, &Type::Timestamp),
        };
        let part = |name, a| cast(&format!("date_part('{name}', {})", wall_clock(a)), ty);
        Ok(match (operation, arguments) {
            (O::Like(pattern), [a]) => {
                format!("({} LIKE {} ESCAPE '!')", a.sql, self.literal(Some(&like_pattern(pattern, "")), &Type::Text)?)
            }
            (O::Convert, [a]) if ty.is_text() && a.ty.is_moment() => {
                format!("to_char({}, 'YYYY-MM-DD')", wall_clock(a))
            }
            // Numbers of any size compare and compute with each other as they are.
            (O::Convert, [a]) if ty.digits().is_some() && fit(&a.ty, ty) == Fit::Always => a.sql.clone(),
            (O::Convert, [a]) => cast(&a.sql, ty),
            (O::Dats, [a]) => format!("coalesce(to_char({}, 'YYYYMMDD'), '00000000')", wall_clock(a)),
            (O::Year, [a]) => part("year", a),
            (O::Month, [a]) => part("month", a),
            (O::Day, [a]) => part("day", a),
            // The server's own quotient is already rounded, and rounding twice may differ from once.
            (O::Divide, [a, b]) if let Some((_, scale)) = ty.digits() => {
                format!("round(div({} * 1e{2}, {}) * 1e-{2}, {scale})", a.sql, b.sql, scale + 1)
            }
            (O::Add | O::Subtract | O::Multiply, [a, b]) if !ty.is_float() => {
                let wide = if ty.is_integer() { cast(&a.sql, ty) } else { format!("CAST({} AS numeric)", a.sql) };
                standard(operation, &[wide, b.sql.clone()].map(|sql| Operand { sql, ty: ty.clone() }))?
            }
            (O::Least, [a]) if *ty == Type::Boolean => format!("bool_and({})", a.sql),
            (O::Greatest, [a]) if *ty == Type::Boolean => format!("bool_or({})", a.sql),
            (O::Least | O::Greatest, _) if *ty == Type::Binary => return Err(unable()),
            _ => standard(operation, arguments)?,
        })
    }

    fn fetch_stored(&self, stored: &str, column: &ObjectColumn) -> String {
        if is_spelled(&column.ty) && !Native::of(column).is_text() {
            format!("{stored}::text")
        } else {
            stored.to_owned()
        }
    }

    fn fetch_value(&self, value: &Operand) -> String {
        match value.ty {
            _ if is_spelled(&value.ty) => cast(&value.sql, &Type::Text),
            // The reader checks the digits, and refuses just that row.
            Type::Decimal { .. } => format!("CAST({} AS numeric)", value.sql),
            _ => cast(&value.sql, &value.ty),
        }
    }
}

impl Staging for Postgres {
    fn staged(&self) -> &str {
        "pg_temp.thalweg_staged"
    }

    fn key_pairs(&self, stored: &str, staged: &str, column: &ObjectColumn) -> Vec<[String; 2]> {
        let (native, own) = (Native::of(column), [stored.to_owned(), staged.to_owned()]);
        let exact = [stored, staged].map(|side| exact_text(side, column));
        let is_exact = column.facts.contains_key(LABELS)
            || matches!(&*native.name, "uuid" | "numeric" | "character")
            || native.is_text();
        match () {
            _ if !column.ty.is_text() && !column.ty.is_nested() && column.ty != Type::Interval => vec![own],
            _ if is_exact && !column.facts.contains_key(COLLATION) => vec![own],
            _ if is_exact || INDEXED.contains(&&*native.name) => vec![own, exact],
            _ => vec![exact],
        }
    }
}
