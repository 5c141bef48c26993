//! Where one database's SQL differs from another's.
//!
//! A column is *stored* as the database keeps it. It becomes a *value* once it compares and computes as in the engine.

use thalweg_dsl::Type;

use super::Select;
use crate::datastore::extraction::{Operation, Unable, Wildcard};
use crate::datastore::{Object, ObjectColumn};

/// SQL that can stand as an operand without further brackets.
pub type Rendered = Result<String, Unable>;

pub struct Operand {
    pub sql: String,
    pub ty: Type,
}

/// A column in a condition, where the database may hold what its type does not.
pub struct Tested {
    pub value: String,
    /// True for a row whose value must be refused rather than tested.
    pub unreadable: String,
}

pub trait Dialect {
    fn name(&self, name: &str) -> String {
        quoted(name, '"')
    }

    /// A table, view or query, as it follows FROM.
    fn table(&self, object: &Object) -> String;

    /// A value from its plain spelling, or NULL.
    fn literal(&self, spelling: Option<&str>, ty: &Type) -> Rendered;

    /// The value of a stored column. Text must equal only the same text.
    fn value(&self, stored: &str, column: &ObjectColumn) -> Rendered;

    /// A column that is read as text as a number of this type, if the database holds it as a number.
    fn number(&self, _stored: &str, _column: &ObjectColumn, _ty: &Type) -> Option<String> {
        None
    }

    /// `None` if each stored value is one of the column's type.
    fn tested(&self, _stored: &str, _column: &ObjectColumn) -> Option<Tested> {
        None
    }

    /// The same value, in a form that sorts as in the engine.
    fn ordered(&self, value: &Operand) -> Rendered {
        Ok(value.sql.clone())
    }

    /// Any operation but logic, comparisons, `IN`, `CASE` and `COALESCE`. [`standard`] knows the usual forms.
    fn apply(&self, operation: &Operation, arguments: &[Operand], ty: &Type) -> Rendered;

    /// A stored column, as the reader takes it.
    fn fetch_stored(&self, stored: &str, _column: &ObjectColumn) -> String {
        stored.to_owned()
    }

    /// A value, as the reader takes it.
    fn fetch_value(&self, value: &Operand) -> String {
        value.sql.clone()
    }

    /// False if a right or full join would compare each row with each. It is then spelled in left joins.
    fn has_quick_right_joins(&self) -> bool {
        true
    }

    /// A SELECT as the right side of a join.
    fn joined(&self, select: &str) -> String {
        format!("({select})")
    }
}

/// The SQL of a database whose keyed reads and edits go through a temporary table.
pub trait Staging: Dialect {
    /// The temporary table of [`super::keyed::Session::stage`].
    fn staged(&self) -> &str;

    /// Pairs that are all equal just when a stored key equals a staged one. One of them should suit an index.
    fn key_pairs(&self, stored: &str, staged: &str, column: &ObjectColumn) -> Vec<[String; 2]>;

    /// Whether the staged table, as `k`, has a row in which each pair is equal.
    fn among_staged(&self, pairs: &[[String; 2]]) -> String {
        format!("EXISTS (SELECT 1 FROM {} k WHERE {})", self.staged(), super::keyed::all_equal(pairs))
    }

    /// The rows that have one of the staged keys, which all differ. A planner cannot know that, and for `EXISTS` it
    /// would scan the table, or look the keys up in no order.
    fn with_staged(&self, select: Select, pairs: &[[String; 2]]) -> Select {
        select.join(&format!("{} k", self.staged()), &super::keyed::all_equal(pairs))
    }

    /// Sets columns from the staged table, as `k`.
    fn update(&self, table: &Object, assignments: &str, condition: &str) -> String {
        format!("UPDATE {} SET {assignments} FROM {} k WHERE {condition}", self.table(table), self.staged())
    }
}

/// Text between two marks, in which each mark is doubled.
pub fn quoted(text: &str, mark: char) -> String {
    format!("{mark}{}{mark}", text.replace(mark, &String::from_iter([mark, mark])))
}

/// A pattern for `LIKE ... ESCAPE '!'`. `special` are the characters besides `%` and `_` that have a meaning there.
pub fn like_pattern(pattern: &[Wildcard], special: &str) -> String {
    let part = |wildcard: &Wildcard| match *wildcard {
        Wildcard::AnyText => "%".to_owned(),
        Wildcard::AnyCharacter => "_".to_owned(),
        Wildcard::Exactly(c) if "%_!".contains(c) || special.contains(c) => format!("!{c}"),
        Wildcard::Exactly(c) => c.to_string(),
    };
    pattern.iter().map(part).collect()
}

/// The form that most databases have. A dialect passes on only those operations for which it gives the engine's result.
pub fn standard(operation: &Operation, arguments: &[Operand]) -> Rendered {
    use Operation as O;
    let sql: Vec<&str> = arguments.iter().map(|argument| argument.sql.as_str()).collect();
    Ok(match (operation, &sql[..]) {
        (O::Add, [a, b]) => format!("({a} + {b})"),
        (O::Subtract, [a, b]) => format!("({a} - {b})"),
        (O::Multiply, [a, b]) => format!("({a} * {b})"),
        (O::Divide, [a, b]) => format!("({a} / {b})"),
        (O::Concatenate, parts) => format!("({})", parts.join(" || ")),
        (O::Length, [a]) => format!("length({a})"),
        (O::Substring { start, length: None }, [a]) => format!("substr({a}, {start})"),
        (O::Substring { start, length: Some(length) }, [a]) => format!("substr({a}, {start}, {length})"),
        (O::TrimStart, [a]) => format!("ltrim({a})"),
        (O::TrimEnd, [a]) => format!("rtrim({a})"),
        (O::Count, []) => "count(*)".to_owned(),
        (O::Count, [a]) => format!("count({a})"),
        (O::CountDistinct, [a]) => format!("count(DISTINCT {a})"),
        (O::Sum, [a]) => format!("sum({a})"),
        (O::Least, [a]) => format!("min({a})"),
        (O::Greatest, [a]) => format!("max({a})"),
        _ => return Err(operation.unable(arguments.iter().map(|argument| argument.ty.clone()))),
    })
}
