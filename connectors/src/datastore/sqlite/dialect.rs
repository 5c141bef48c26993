//! SQLite's SQL. As values, dates and times are text in their plain spelling, and decimals are blobs that sort as
//! their numbers do: see [`super::functions`].

use thalweg_dsl::Type;

use super::types::{Affinity, affinity};
use crate::datastore::extraction::{Operation, Unable, Wildcard};
use crate::datastore::sql::{Dialect, Operand, Rendered, Select, Staging, Tested, quoted, standard, subquery};
use crate::datastore::{Object, ObjectColumn, ObjectKind};

#[derive(Debug, Default, Clone, Copy)]
pub struct Sqlite {
    /// The table says `ON CONFLICT`, by which it would drop or change rows without a word.
    pub overrides_conflicts: bool,
}

impl Sqlite {
    /// What follows `INSERT` or `UPDATE`. It would also override what triggers say, so it is there only where needed.
    pub fn on_conflict(self) -> &'static str {
        if self.overrides_conflicts { " OR ABORT" } else { "" }
    }
}

fn text(value: &str) -> String {
    match value.contains('\0') {
        true => format!("({})", value.split('\0').map(text).collect::<Vec<_>>().join(" || char(0) || ")),
        false => quoted(value, '\''),
    }
}

/// Fails on what the type does not hold, and names `what` then.
fn checked(sql: &str, ty: &Type, what: &str) -> String {
    format!("thalweg_value({sql}, '{}', {})", ty.plain(), text(what))
}

fn is_plain_text(column: &ObjectColumn) -> bool {
    column.ty.is_text() && affinity(column) == Affinity::Text
}

/// A key as the staged table holds it.
pub fn key(stored: &str, column: &ObjectColumn) -> String {
    let is_as_stored =
        column.ty.is_integer() || column.ty.is_float() || column.ty == Type::Binary || is_plain_text(column);
    if is_as_stored { stored.to_owned() } else { checked(stored, &column.ty, &column.name) }
}

impl Dialect for Sqlite {
    fn table(&self, object: &Object) -> String {
        match (object.kind, &object.definition) {
            (ObjectKind::Query, Some(sql)) => subquery(sql),
            _ => format!("main.{}", self.name(&object.name)),
        }
    }

    fn literal(&self, spelling: Option<&str>, ty: &Type) -> Rendered {
        let Some(spelling) = spelling else { return Ok("NULL".to_owned()) };
        Ok(match ty {
            Type::Boolean => u8::from(spelling == "true").to_string(),
            Type::Binary => format!("x{}", text(spelling)),
            Type::TimestampTz => text(spelling.trim_end_matches('Z')),
            Type::Decimal { .. } => checked(&text(spelling), ty, "constant"),
            Type::Double if spelling != "NaN" => format!("thalweg_double({})", text(spelling)),
            _ if ty.is_integer() => spelling.to_owned(),
            _ if ty.is_text() || ty.is_moment() || *ty == Type::Time => text(spelling),
            _ => return Err(Unable(format!("compute with the {ty} {spelling}"))),
        })
    }

    fn value(&self, stored: &str, column: &ObjectColumn) -> Rendered {
        match column.ty {
            Type::Interval => Err(Unable(format!("compute with the interval `{}`", column.name))),
            _ if is_plain_text(column) => Ok(format!("{stored} COLLATE BINARY")),
            _ => Ok(checked(stored, &column.ty, &column.name)),
        }
    }

    fn tested(&self, stored: &str, column: &ObjectColumn) -> Option<Tested> {
        // Numbers sort before text, and text before blobs, so an index serves these tests too.
        let (value, unreadable) = match column.ty {
            Type::BigInt => (stored.to_owned(), format!("{stored} >= ''")),
            _ if is_plain_text(column) => (self.value(stored, column).ok()?, format!("{stored} >= x''")),
            _ => (self.value(stored, column).ok()?, format!("thalweg_unreadable({stored}, '{}')", column.ty.plain())),
        };
        Some(Tested { value, unreadable })
    }

    fn apply(&self, operation: &Operation, arguments: &[Operand], ty: &Type) -> Rendered {
        use Operation as O;
        let unable = || operation.unable(arguments.iter().map(|argument| argument.ty.clone()));
        let scale = |operand: &Operand| operand.ty.digits().map(|(_, scale)| scale).ok_or_else(unable);
        let exact = |symbol, a: &Operand, b: &Operand| {
            Ok(format!("thalweg_exact('{symbol}', {}, {}, {}, {}, '{ty}')", a.sql, scale(a)?, b.sql, scale(b)?))
        };
        let zero = Operand { sql: "0".to_owned(), ty: Type::Int };
        let part = |of: &Operand, start, length| format!("CAST(substr({}, {start}, {length}) AS INTEGER)", of.sql);
        Ok(match (operation, arguments) {
            (O::Like(pattern), [a]) => format!("({} GLOB {})", a.sql, text(&glob(pattern))),
            (O::Convert, [a]) if ty.is_text() && a.ty.is_integer() => format!("({} || '')", a.sql),
            (O::Convert, [a])
                if ty.is_text() || ty.is_integer() && a.ty.is_integer() && a.ty.digits() <= ty.digits() =>
            {
                a.sql.clone()
            }
            (O::Convert, [a]) if ty.is_moment() => format!("({} || ' 00:00:00')", a.sql),
            (O::Convert, [a]) if *ty == Type::Double => format!("thalweg_double({})", self.fetch_value(a)),
            (O::Dats, [a]) => format!("coalesce(replace({}, '-', ''), '00000000')", a.sql),
            (O::Upper, [a]) => format!("thalweg_upper({})", a.sql),
            (O::Lower, [a]) => format!("thalweg_lower({})", a.sql),
            (O::Year, [a]) => part(a, 1, 4),
            (O::Month, [a]) => part(a, 6, 2),
            (O::Day, [a]) => part(a, 9, 2),
            _ if ty.is_float() && *ty != Type::Double => return Err(unable()),
            (_, [a, b]) if let Some(symbol) = symbol(operation) => match ty.is_float() {
                true => format!("thalweg_float('{symbol}', {}, {})", a.sql, b.sql),
                false => exact(symbol, a, b)?,
            },
            (O::Convert, [a]) => exact('+', a, &zero)?,
            (O::Sum, [a]) if !ty.is_float() => {
                exact('+', &Operand { sql: format!("thalweg_sum({})", a.sql), ty: a.ty.clone() }, &zero)?
            }
            _ => standard(operation, arguments)?,
        })
    }

    fn fetch_value(&self, value: &Operand) -> String {
        match value.ty {
            Type::Decimal { scale, .. } => format!("thalweg_digits({}, {scale})", value.sql),
            _ => value.sql.clone(),
        }
    }

    fn has_quick_right_joins(&self) -> bool {
        false
    }

    /// The offset makes SQLite keep the rows, so that it can index them by a computed key.
    fn joined(&self, select: &str) -> String {
        format!("({select} LIMIT -1 OFFSET 0)")
    }
}

impl Staging for Sqlite {
    fn staged(&self) -> &str {
        "temp.thalweg_staged"
    }

    fn key_pairs(&self, stored: &str, staged: &str, column: &ObjectColumn) -> Vec<[String; 2]> {
        let exact = is_plain_text(column).then(|| format!("{stored} COLLATE BINARY"));
        [key(stored, column)].into_iter().chain(exact).map(|stored| [stored, staged.to_owned()]).collect()
    }

    fn among_staged(&self, pairs: &[[String; 2]]) -> String {
        let side = |side: usize| pairs.iter().map(|pair| pair[side].as_str()).collect::<Vec<_>>().join(", ");
        format!("({}) IN (SELECT {} FROM {} k)", side(0), side(1), self.staged())
    }

    fn with_staged(&self, select: Select, pairs: &[[String; 2]]) -> Select {
        select.and(self.among_staged(pairs))
    }

    fn update(&self, table: &Object, assignments: &str, condition: &str) -> String {
        let (table, staged) = (self.table(table), self.staged());
        format!("UPDATE{} {table} SET {assignments} FROM {staged} k WHERE {condition}", self.on_conflict())
    }
}

fn symbol(operation: &Operation) -> Option<char> {
    let symbols =
        [(Operation::Add, '+'), (Operation::Subtract, '-'), (Operation::Multiply, '*'), (Operation::Divide, '/')];
    symbols.into_iter().find(|(known, _)| known == operation).map(|(_, symbol)| symbol)
}

/// Unlike `LIKE`, `GLOB` minds letter case.
fn glob(pattern: &[Wildcard]) -> String {
    let part = |wildcard: &Wildcard| match *wildcard {
        Wildcard::AnyText => "*".to_owned(),
        Wildcard::AnyCharacter => "?".to_owned(),
        Wildcard::Exactly(c @ ('*' | '?' | '[')) => format!("[{c}]"),
        Wildcard::Exactly(c) => c.to_string(),
    };
    pattern.iter().map(part).collect()
}
