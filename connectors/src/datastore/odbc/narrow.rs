//! Conditions that a database can test without losing a row, however it compares text.
//!
//! The engine tests the rows again, so a condition here may let too many through. Under any collation and padding, text
//! equals itself and starts with its own start. Nothing else about text is taken for granted.

use thalweg_dsl::Type;

use super::dialect::{Sql, is_portable};
use super::types::Facts;
use crate::datastore::Object;
use crate::datastore::extraction::{Comparison, Form, Operation, Term, Wildcard};
use crate::datastore::sql::Dialect;
use crate::value::{Fit, fit};

/// Databases limit the length of lists and the depth of conditions.
const MOST_PARTS: usize = 400;

/// Conditions that are true for at least the rows for which all of these are.
pub fn weakened(sql: &Sql, object: &Object, conditions: &[Term]) -> Vec<Term> {
    Weakener { sql, object }.all(conditions.iter().map(|condition| (condition, true)).collect())
}

struct Weakener<'a> {
    sql: &'a Sql,
    object: &'a Object,
}

/// A term, and whether it has to be true or false.
type Claim<'a> = (&'a Term, bool);

fn test(operation: Operation, arguments: impl Into<Vec<Term>>) -> Term {
    Term::apply(operation, arguments.into(), Type::Boolean)
}

fn joined(operation: Operation, mut parts: Vec<Term>) -> Option<Term> {
    if parts.len() <= 1 { parts.pop() } else { Some(test(operation, parts)) }
}

/// The claims that a nest of ANDs, or one of ORs, is made of.
fn flattened(mut open: Vec<Claim>, all: bool) -> Vec<Claim> {
    let mut parts = Vec::new();
    while let Some((term, truth)) = open.pop() {
        match &term.form {
            Form::Apply(Operation::Not, inner) => open.extend(inner.iter().map(|term| (term, !truth))),
            Form::Apply(operation @ (Operation::And | Operation::Or), inner)
                if ((*operation == Operation::And) == truth) == all =>
            {
                open.extend(inner.iter().map(|term| (term, truth)));
            }
            _ => parts.push((term, truth)),
        }
    }
    parts.reverse();
    parts
}

impl Weakener<'_> {
    fn all(&self, claims: Vec<Claim>) -> Vec<Term> {
        let claims = flattened(claims, true);
        let parts = claims.iter().filter_map(|claim| self.one(*claim));
        parts.chain(self.shared_starts(&claims)).take(MOST_PARTS).collect()
    }

    fn any(&self, claim: Claim) -> Option<Term> {
        let claims = Some(flattened(vec![claim], false)).filter(|claims| claims.len() <= MOST_PARTS)?;
        joined(
            Operation::Or,
            claims.into_iter().map(|claim| joined(Operation::And, self.all(vec![claim]))).collect::<Option<_>>()?,
        )
    }

    fn one(&self, (term, truth): Claim) -> Option<Term> {
        let Form::Apply(operation, arguments) = &term.form else { return None };
        let as_claimed = |term| if truth { term } else { test(Operation::Not, [term]) };
        match (operation, &arguments[..]) {
            (Operation::And | Operation::Or, _) => self.any((term, truth)),
            (Operation::IsNull, [column]) => Some(as_claimed(test(Operation::IsNull, [self.column(column)?]))),
            (Operation::Compare(_), _) => self.comparison((term, truth)),
            (Operation::In, [column, values @ ..])
                if (truth || !column.ty.is_text()) && values.iter().all(|value| self.is_constant(value)) =>
            {
                let column = self.column(column)?;
                let among = |values: &[Term]| test(Operation::In, [std::slice::from_ref(&column), values].concat());
                Some(as_claimed(joined(Operation::Or, values.chunks(MOST_PARTS).map(among).collect())?))
                    .filter(|_| values.len() <= MOST_PARTS * 10)
            }
            (Operation::Like(pattern), [column]) if truth => {
                let start =
                    pattern.iter().map_while(|part| if let Wildcard::Exactly(c) = part { Some(*c) } else { None });
                starts_with(self.column(column)?, start)
            }
            _ => None,
        }
    }

    /// A stored column that the database can search.
    fn column(&self, term: &Term) -> Option<Term> {
        match &term.form {
            Form::Column { position, .. } => {
                Facts::of(self.object.columns.get(*position)?).searchable.then(|| term.clone())
            }
            Form::Apply(Operation::Convert, inner) => {
                let is_alike = |inner: &&Term| term.ty.digits().is_some() && fit(&inner.ty, &term.ty) == Fit::Always;
                self.column(inner.first().filter(is_alike)?)
            }
            _ => None,
        }
    }

    fn is_constant(&self, term: &Term) -> bool {
        matches!(&term.form, Form::Value(spelling) if self.sql.literal(spelling.as_deref(), &term.ty.plain()).is_ok())
    }

    /// A claim as a column, what holds of it, and a constant.
    fn compared<'t>(&self, (term, truth): Claim<'t>) -> Option<(Term, Comparison, &'t Term)> {
        use Comparison as C;
        let Form::Apply(Operation::Compare(comparison), arguments) = &term.form else { return None };
        let [a, b] = &arguments[..] else { return None };
        let swapped = |comparison, pairs: &[[C; 2]]| {
            let pair = pairs.iter().find(|pair| pair.contains(&comparison));
            pair.map_or(comparison, |[a, b]| if *a == comparison { *b } else { *a })
        };
        let opposites = [[C::Equal, C::NotEqual], [C::Less, C::GreaterOrEqual], [C::Greater, C::LessOrEqual]];
        let comparison = if truth { *comparison } else { swapped(*comparison, &opposites) };
        let (column, comparison, value) = match self.column(a) {
            Some(column) => (column, comparison, b),
            None => {
                (self.column(b)?, swapped(comparison, &[[C::Less, C::Greater], [C::LessOrEqual, C::GreaterOrEqual]]), a)
            }
        };
        self.is_constant(value).then_some((column, comparison, value))
    }

    fn comparison(&self, claim: Claim) -> Option<Term> {
        let (column, comparison, value) = self.compared(claim)?;
        let compare = |comparison| test(Operation::Compare(comparison), [column.clone(), value.clone()]);
        match comparison {
            _ if !column.ty.is_text() || comparison == Comparison::Equal => Some(compare(comparison)),
            _ if !self.sorts(&column) => None,
            // Only an ordering comparison gets the binary collation.
            Comparison::NotEqual => {
                Some(test(Operation::Or, [compare(Comparison::Less), compare(Comparison::Greater)]))
            }
            _ => Some(compare(comparison)),
        }
    }

    /// A padded column sorts by its blanks too.
    fn sorts(&self, column: &Term) -> bool {
        let is_padded = |position: usize| matches!(self.object.columns[position].ty, Type::Char(_));
        self.sql.sorts_bytes && matches!(column.form, Form::Column { position, .. } if !is_padded(position))
    }

    fn bound<'t>(&self, claim: Claim<'t>, sides: [Comparison; 2]) -> Option<(Term, &'t str)> {
        let (column, side, value) = self.compared(claim)?;
        let Form::Value(Some(text)) = &value.form else { return None };
        (value.ty.is_text() && sides.contains(&side) && !self.sorts(&column)).then_some((column, text))
    }

    /// Ranges let NULL pass an upper bound, which does not matter beside a lower one.
    fn upper_bound<'t>(&self, claim: Claim<'t>) -> Option<(Term, &'t str)> {
        let parts = flattened(vec![claim], false);
        let (column, text) = self.bound(*parts.first()?, [Comparison::Less, Comparison::LessOrEqual])?;
        let is_null = test(Operation::IsNull, [column.clone()]);
        parts[1..].iter().all(|(term, truth)| *truth && **term == is_null).then_some((column, text))
    }

    /// Text between two bounds starts with what they both start with.
    fn shared_starts(&self, claims: &[Claim]) -> Vec<Term> {
        let highs: Vec<_> = claims.iter().filter_map(|claim| self.upper_bound(*claim)).take(MOST_PARTS).collect();
        let start = |claim: &Claim| {
            let (column, low) = self.bound(*claim, [Comparison::Greater, Comparison::GreaterOrEqual])?;
            let (_, high) = highs.iter().find(|(other, _)| other.form == column.form)?;
            starts_with(column, low.chars().zip(high.chars()).map_while(|(low, high)| (low == high).then_some(low)))
        };
        claims.iter().filter_map(start).collect()
    }
}

fn starts_with(column: Term, start: impl Iterator<Item = char>) -> Option<Term> {
    // A bracket opens a class of characters in SQL Server.
    let mut pattern: Vec<_> = start.take_while(|c| is_portable(*c) && *c != '[').map(Wildcard::Exactly).collect();
    pattern.push(Wildcard::AnyText);
    (pattern.len() > 1).then(|| test(Operation::Like(pattern), [column]))
}
