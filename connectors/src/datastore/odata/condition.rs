//! A condition of the engine in OData's terms. It passes at least the rows that the engine's passes.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use thalweg_dsl::Type;

use super::facts::{self, Property, Version};
use super::notation::literal;
use crate::datastore::ObjectColumn;
use crate::datastore::extraction::{Comparison, Form, Operation, Term, Unable, Wildcard};
use crate::value::{Fit, Printer, Rounding, convert, fit};

/// Has no `not` around its parts, since OData and SQL differ on what that makes of NULL.
#[derive(Debug, Clone, PartialEq)]
pub enum Condition {
    Test(Test),
    /// Of no parts, it passes every row.
    All(Vec<Condition>),
    /// Of no parts, it passes none.
    Any(Vec<Condition>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Test {
    pub column: usize,
    /// `None` for a search in text.
    pub comparison: Option<Comparison>,
    /// In its plain spelling, or NULL.
    pub value: Option<String>,
    text: String,
}

pub const ALWAYS: Condition = Condition::All(Vec::new());
pub const NEVER: Condition = Condition::Any(Vec::new());

impl Condition {
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts: Vec<Self> = parts.into_iter().flat_map(Self::conjuncts).collect();
        // In SQL a test against a value rules out NULL. That settles the tests for NULL, which many services refuse.
        let valued = |part: &Self| match part {
            Self::Test(Test { column, value: Some(_), .. }) => Some(*column),
            _ => None,
        };
        let known: Vec<usize> = parts.iter().filter_map(valued).collect();
        let parts: Vec<Self> = parts.into_iter().flat_map(|part| part.without_null(&known).conjuncts()).collect();
        if parts.contains(&NEVER) {
            return NEVER;
        }
        <[Self; 1]>::try_from(parts).map_or_else(Self::All, |[only]| only)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts: Vec<Self> = parts.into_iter().flat_map(Self::alternatives).collect();
        if parts.contains(&ALWAYS) {
            return ALWAYS;
        }
        <[Self; 1]>::try_from(parts).map_or_else(Self::Any, |[only]| only)
    }

    /// For rows in which these columns are not NULL.
    fn without_null(self, columns: &[usize]) -> Self {
        match self {
            Self::Test(Test { column, comparison, value: None, .. }) if columns.contains(&column) => {
                if comparison == Some(Comparison::Equal) { NEVER } else { ALWAYS }
            }
            Self::Any(parts) => Self::any(parts.into_iter().map(|part| part.without_null(columns))),
            other => other,
        }
    }

    pub fn conjuncts(self) -> Vec<Self> {
        if let Self::All(parts) = self { parts } else { vec![self] }
    }

    fn alternatives(self) -> Vec<Self> {
        if let Self::Any(parts) = self { parts } else { vec![self] }
    }

    pub fn tests(&self) -> Vec<&Test> {
        match self {
            Self::Test(test) => vec![test],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tests).collect(),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (parts, word) = match self {
            Self::Test(test) => return f.write_str(&test.text),
            Self::All(parts) => (parts, " and "),
            Self::Any(parts) => (parts, " or "),
        };
        let enclosed = |part: &Self| if let Self::Test(_) = part { part.to_string() } else { format!("({part})") };
        f.write_str(&parts.iter().map(enclosed).collect::<Vec<_>>().join(word))
    }
}

pub struct Translator<'a> {
    pub columns: &'a [ObjectColumn],
    pub version: Version,
    /// Whether the service compares text as the engine does.
    pub sorts_bytes: bool,
}

impl Translator<'_> {
    /// For the rows in which the term is `wanted`.
    pub fn condition(&self, term: &Term, wanted: bool) -> Result<Condition, Unable> {
        let (operation, arguments) = match &term.form {
            Form::Value(value) => return Ok(if *value == Some(wanted.to_string()) { ALWAYS } else { NEVER }),
            Form::Column { position, .. } => return self.compare(*position, Comparison::Equal, &wanted.to_string()),
            Form::Apply(operation, arguments) => (operation, &arguments[..]),
        };
        let joined = |is_all, parts: Result<Vec<Condition>, Unable>| {
            parts.map(|parts| if is_all { Condition::all(parts) } else { Condition::any(parts) })
        };
        match (operation, arguments) {
            (Operation::Not, [inner]) => self.condition(inner, !wanted),
            (Operation::And | Operation::Or, parts) => joined(
                (*operation == Operation::And) == wanted,
                parts.iter().map(|part| self.condition(part, wanted)).collect(),
            ),
            (Operation::Compare(comparison), [left, right]) => self.comparison(left, *comparison, right, wanted),
            (Operation::In, [left, values @ ..]) => joined(
                !wanted,
                values.iter().map(|value| self.comparison(left, Comparison::Equal, value, wanted)).collect(),
            ),
            (Operation::IsNull, [value]) => Ok(self.is_null(self.column(value)?, wanted)),
            (Operation::Like(pattern), [text]) => self.like(self.column(text)?, pattern, wanted),
            _ => Err(operation.unable(arguments.iter().map(|argument| argument.ty.clone()))),
        }
    }

    /// The column that a term is, apart from a conversion that keeps its values and their order.
    fn column(&self, term: &Term) -> Result<usize, Unable> {
        let keeps =
            |from: &Type, to: &Type| fit(from, to) == Fit::Always && from.is_text() == to.is_text() && !to.is_float();
        match &term.form {
            Form::Column { position, .. } if !term.ty.is_nested() => Ok(*position),
            Form::Apply(Operation::Convert, from) if from.iter().all(|from| keeps(&from.ty, &term.ty)) => {
                from.first().map_or_else(|| Err(Operation::Convert.unable([])), |from| self.column(from))
            }
            Form::Apply(operation, arguments) => Err(operation.unable(arguments.iter().map(|it| it.ty.clone()))),
            _ => Err(Unable("filter by anything but a plain column against a constant".to_owned())),
        }
    }

    fn comparison(&self, left: &Term, by: Comparison, right: &Term, wanted: bool) -> Result<Condition, Unable> {
        use Comparison::*;
        let (mirrored, opposite) = match by {
            Equal => (Equal, NotEqual),
            NotEqual => (NotEqual, Equal),
            Less => (Greater, GreaterOrEqual),
            LessOrEqual => (GreaterOrEqual, Greater),
            Greater => (Less, LessOrEqual),
            GreaterOrEqual => (LessOrEqual, Less),
        };
        match (&left.form, &right.form) {
            (_, Form::Value(None)) => Ok(NEVER),
            (_, Form::Value(Some(value))) => {
                self.compare(self.column(left)?, if wanted { by } else { opposite }, value)
            }
            (Form::Value(_), _) => self.comparison(right, mirrored, left, wanted),
            _ => self.column(left).and(self.column(right)).and(Err(Unable("compare two columns".to_owned()))),
        }
    }

    pub fn compare(&self, position: usize, by: Comparison, value: &str) -> Result<Condition, Unable> {
        let column = &self.columns[position];
        if by != Comparison::Equal && self.is_collated(column) {
            return Ok(ALWAYS);
        }
        let is_ordered = !column.ty.is_text() || column.native == "Edm.String";
        let own = own_value(value, &column.ty).filter(|own| by == Comparison::Equal || self.is_kept(column, own));
        let spelled = own.and_then(|own| Some((literal(column, &own, self.version)?, own)));
        let word = match by {
            Comparison::Equal => "eq",
            Comparison::NotEqual => "ne",
            Comparison::Less => "lt",
            Comparison::LessOrEqual => "le",
            Comparison::Greater => "gt",
            Comparison::GreaterOrEqual => "ge",
        };
        match (spelled, by) {
            (None, Comparison::Equal) => Ok(NEVER),
            (None, Comparison::NotEqual) => Ok(ALWAYS),
            (Some((literal, own)), _) if is_ordered || matches!(by, Comparison::Equal | Comparison::NotEqual) => {
                let text = format!("{} {word} {literal}", column.name);
                Ok(Condition::Test(Test { column: position, comparison: Some(by), value: Some(own), text }))
            }
            // No value of the column lies between the bound and its neighbour.
            (None, _) if column.ty == Type::Date || column.ty.digits().is_some() => {
                let bound = if column.ty == Type::Date { value.split(' ').next().unwrap_or(value) } else { value };
                let closed = match by {
                    Comparison::Less | Comparison::LessOrEqual => Comparison::LessOrEqual,
                    _ => Comparison::GreaterOrEqual,
                };
                let near = Printer::plain(&converted(bound, &column.ty, Rounding::HalfAwayFromZero)).spell(0);
                near.map_or(Ok(ALWAYS), |near| self.compare(position, closed, &near))
            }
            _ => Err(Unable(format!("order `{}`, which is {}, against `{value}`", column.name, column.ty))),
        }
    }

    /// Whether the service may take other text for equal, or order it otherwise. It can then only be asked for matches.
    /// Digits of one length have one order.
    fn is_collated(&self, column: &ObjectColumn) -> bool {
        column.native == "Edm.String" && !matches!(column.ty, Type::Numc(_)) && !self.sorts_bytes
    }

    /// Whether the service takes a value in its letter case.
    fn is_kept(&self, column: &ObjectColumn, value: &str) -> bool {
        match column.native.as_str() {
            "Edm.Guid" => value.len() == 36 && !value.contains(char::is_uppercase),
            _ => !value.contains(char::is_lowercase) || !facts::read::<Property>(&column.facts).upper_case,
        }
    }

    fn is_null(&self, position: usize, wanted: bool) -> Condition {
        let column = &self.columns[position];
        let rules: Property = facts::read(&column.facts);
        // SAP sends an initial date as null whatever it declares, and empty digits are NULL here.
        let null = (!rules.never_null || column.ty.is_moment()).then_some("null");
        let empty = matches!(column.ty, Type::Numc(_)).then_some("''");
        let (comparison, word) = if wanted { (Comparison::Equal, "eq") } else { (Comparison::NotEqual, "ne") };
        let tests = null.into_iter().chain(empty).filter(|_| !rules.parameter).map(|literal| {
            let text = format!("{} {word} {literal}", column.name);
            Condition::Test(Test { column: position, comparison: Some(comparison), value: None, text })
        });
        if wanted { Condition::any(tests) } else { Condition::all(tests) }
    }

    /// A pattern that OData lacks is sent as its first run of characters.
    fn like(&self, position: usize, pattern: &[Wildcard], wanted: bool) -> Result<Condition, Unable> {
        let column = &self.columns[position];
        let character = |wildcard: &Wildcard| if let Wildcard::Exactly(it) = wildcard { Some(*it) } else { None };
        let start = pattern.iter().position(|wildcard| character(wildcard).is_some()).unwrap_or(pattern.len());
        let run: String = pattern[start..].iter().map_while(character).collect();
        let (before, after) = (&pattern[..start], &pattern[start + run.chars().count()..]);
        if before.is_empty() && after.is_empty() {
            return self.compare(position, if wanted { Comparison::Equal } else { Comparison::NotEqual }, &run);
        }
        if !wanted && self.is_collated(column) {
            return Ok(ALWAYS);
        }
        let is_exact = before.iter().chain(after).all(|wildcard| *wildcard == Wildcard::AnyText);
        let can_send = column.native == "Edm.String" && (wanted || is_exact && self.is_kept(column, &run));
        let Some(quoted) = literal(column, &run, self.version).filter(|_| can_send) else {
            return Err(Unable(format!("match `{}` against this pattern", column.name)));
        };
        let name = &column.name;
        let search = match (before.is_empty(), after.is_empty(), self.version) {
            _ if run.is_empty() => return Ok(if wanted { ALWAYS } else { NEVER }),
            (true, ..) => format!("startswith({name},{quoted})"),
            (_, true, _) => format!("endswith({name},{quoted})"),
            (.., Version::V2) => format!("substringof({quoted},{name})"),
            (.., Version::V4) => format!("contains({name},{quoted})"),
        };
        let text = if wanted { search } else { format!("not {search}") };
        Ok(Condition::Test(Test { column: position, comparison: None, value: Some(run), text }))
    }
}

/// A plain spelling in a column's type.
pub fn typed(value: &str, ty: &Type) -> ArrayRef {
    converted(value, ty, Rounding::Refuse)
}

fn converted(value: &str, ty: &Type, rounding: Rounding) -> ArrayRef {
    convert(&(Arc::new(StringViewArray::from(vec![value])) as ArrayRef), ty, rounding).values
}

/// The value as the column would spell it, if the column can have it.
fn own_value(value: &str, ty: &Type) -> Option<String> {
    Printer::plain(&typed(value, ty)).spell(0).filter(|own| !ty.is_text() || own == value)
}
