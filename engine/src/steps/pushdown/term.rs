//! From the engine's expressions to the terms of an extraction.

use std::collections::BTreeMap;

use datafusion::logical_expr::Operator;
use thalweg_connectors::datastore::extraction::{Comparison, Form as Shape, Operation as O, Term, Unable, Wildcard};
use thalweg_connectors::value::{Fit, fit};
use thalweg_dsl::Type;

use crate::expression::{Expression, Form, Kernel, Operation};
use crate::operators::aggregate::Measure;
use crate::plan::Slot;

/// No database holds a longer one.
const LONGEST_TEXT: u32 = 1 << 30;

/// What each column is within one SELECT.
pub struct Terms(pub BTreeMap<Slot, Term>);

fn test(operation: O, arguments: impl Into<Vec<Term>>) -> Term {
    Term::apply(operation, arguments.into(), Type::Boolean)
}

fn constant(spelling: Option<&str>, ty: &Type) -> Term {
    Term { ty: ty.clone(), form: Shape::Value(spelling.map(str::to_owned)) }
}

fn unable(name: &str) -> Unable {
    Unable(format!("compute `{name}`"))
}

impl Terms {
    /// For where NULL counts as false.
    pub fn condition(&self, condition: &Expression) -> Result<Term, Unable> {
        match condition.form() {
            Form::Apply(Operation::Binary(operator @ (Operator::And | Operator::Or)), parts) => {
                let parts = parts.iter().map(|part| self.condition(part)).collect::<Result<Vec<_>, _>>()?;
                Ok(test(if *operator == Operator::And { O::And } else { O::Or }, parts))
            }
            _ => match without_stand_in(condition) {
                Some((_, bare, false)) => self.value(&bare),
                _ => self.value(condition),
            },
        }
    }

    pub fn value(&self, value: &Expression) -> Result<Term, Unable> {
        if let Some((column, bare, null_passes)) = without_stand_in(value) {
            let parts = [bare, column.is_null().not_if(!null_passes)];
            return Ok(test(
                if null_passes { O::Or } else { O::And },
                [self.value(&parts[0])?, self.value(&parts[1])?],
            ));
        }
        let (operation, arguments) = match value.form() {
            Form::Column(slot) => {
                let term = self.0.get(slot).ok_or_else(|| unable(slot.name()))?;
                return Ok(Term { ty: value.ty.clone(), form: term.form.clone() });
            }
            Form::Constant(_) => return Ok(constant(value.spelling().as_deref(), &value.ty)),
            Form::Apply(operation, arguments) => (operation, arguments),
        };
        let mut terms = arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>, _>>()?;
        let operation = match operation {
            Operation::Binary(operator) => return binary(*operator, terms),
            Operation::Not => O::Not,
            Operation::IsNull => O::IsNull,
            Operation::Case => O::Case,
            Operation::In => O::In,
            Operation::Like { ignore_case: true } => return Err(unable("ilike")),
            Operation::Like { ignore_case: false } => {
                terms.truncate(1);
                O::Like(wildcards(&arguments[1].spelling().ok_or_else(|| unable("like"))?))
            }
            Operation::Kernel(kernel) => return call(kernel, terms, &value.ty),
        };
        Ok(Term::apply(operation, terms, value.ty.clone()))
    }

    /// Has this SELECT compute a join's key, so that the database can hash or index it.
    pub fn as_column(&mut self, key: &Expression) -> Result<Expression, Unable> {
        let slot = key.as_column().cloned().unwrap_or_else(|| key.slot("key"));
        self.0.insert(slot.clone(), self.value(key)?);
        Ok(Expression::column(&slot))
    }

    pub fn measure(&self, measure: &Measure, ty: &Type) -> Result<Term, Unable> {
        let name = measure.function.name();
        let operation = match (name, measure.distinct) {
            ("count", false) => O::Count,
            ("count", true) => O::CountDistinct,
            ("sum", false) => O::Sum,
            ("min" | "bool_and", _) => O::Least,
            ("max" | "bool_or", _) => O::Greatest,
            _ => return Err(unable(name)),
        };
        let [(argument, _)] = &measure.arguments[..] else { return Err(unable(name)) };
        let value = self.value(argument)?;
        let arguments = match &measure.filter {
            Some(filter) => vec![Term::apply(
                O::Case,
                vec![self.condition(filter)?, value, constant(None, &argument.ty)],
                argument.ty.clone(),
            )],
            None if operation == O::Count && argument.spelling().is_some() => Vec::new(),
            None => vec![value],
        };
        Ok(Term::apply(operation, arguments, ty.clone()))
    }
}

/// Ranges test `coalesce(column, initial)`, which no index serves. This gives the column, the test on the column alone,
/// and whether the initial value passes.
fn without_stand_in(test: &Expression) -> Option<(Expression, Expression, bool)> {
    let Form::Apply(operation @ (Operation::Binary(_) | Operation::In | Operation::Like { .. }), arguments) =
        test.form()
    else {
        return None;
    };
    let (first, rest) = arguments.split_first()?;
    let (Form::Apply(Operation::Kernel(kernel), _), [column, stand_in]) = (first.form(), first.arguments()) else {
        return None;
    };
    let with = |value: &Expression| {
        Expression::apply(operation.clone(), [std::slice::from_ref(value), rest].concat(), Type::Boolean)
    };
    let is_strict = !matches!(
        operation,
        Operation::Binary(Operator::And | Operator::Or | Operator::IsDistinctFrom | Operator::IsNotDistinctFrom)
    );
    let fits = &*kernel.name == "coalesce" && is_strict && column.as_column().is_some();
    let verdict = fits.then(|| with(stand_in).spelling()).flatten()?;
    Some((column.clone(), with(column), verdict == "true"))
}

fn binary(operator: Operator, sides: Vec<Term>) -> Result<Term, Unable> {
    let operation = match operator {
        Operator::And => O::And,
        Operator::Or => O::Or,
        Operator::Eq => O::Compare(Comparison::Equal),
        Operator::NotEq => O::Compare(Comparison::NotEqual),
        Operator::Lt => O::Compare(Comparison::Less),
        Operator::LtEq => O::Compare(Comparison::LessOrEqual),
        Operator::Gt => O::Compare(Comparison::Greater),
        Operator::GtEq => O::Compare(Comparison::GreaterOrEqual),
        Operator::IsNotDistinctFrom => {
            let nulls: Vec<Term> = sides.iter().map(|side| test(O::IsNull, [side.clone()])).collect();
            return Ok(test(O::Coalesce, [binary(Operator::Eq, sides)?, test(O::And, nulls)]));
        }
        Operator::IsDistinctFrom => return Ok(test(O::Not, [binary(Operator::IsNotDistinctFrom, sides)?])),
        other => return Err(unable(&other.to_string())),
    };
    Ok(test(operation, sides))
}

fn wildcards(like: &str) -> Vec<Wildcard> {
    let mut characters = like.chars();
    let next = || {
        Some(match characters.next()? {
            '%' => Wildcard::AnyText,
            '_' => Wildcard::AnyCharacter,
            '\\' => Wildcard::Exactly(characters.next().unwrap_or('\\')),
            other => Wildcard::Exactly(other),
        })
    };
    std::iter::from_fn(next).collect()
}

fn call(kernel: &Kernel, arguments: Vec<Term>, ty: &Type) -> Result<Term, Unable> {
    let name = &*kernel.name;
    let apply = |operation, arguments: &[Term]| Term::apply(operation, arguments.to_vec(), ty.clone());
    let spelled = |term: &Term| if let Shape::Value(spelling) = &term.form { spelling.clone() } else { None };
    let count = |term: &Term| Some(spelled(term)?.parse::<u64>().ok()?.min(LONGEST_TEXT.into()) as u32);
    let on_numbers = arguments.iter().all(|argument| argument.ty.is_number()) && ty.is_number();
    let drops_blanks = |rest: &[Term]| rest.iter().all(|characters| spelled(characters).as_deref() == Some(" "));
    Ok(match (name, &arguments[..]) {
        // The right side is computed only where the left leaves the answer open.
        ("AND", [left, _]) => {
            apply(O::Case, &[test(O::Not, [left.clone()]), constant(Some("false"), ty), apply(O::And, &arguments)])
        }
        ("OR", [left, _]) => apply(O::Case, &[left.clone(), constant(Some("true"), ty), apply(O::Or, &arguments)]),
        ("coalesce", [only]) => only.clone(),
        ("coalesce", all) => apply(O::Coalesce, all),
        ("nullif", [value, other]) if value.ty == other.ty => {
            apply(O::Case, &[binary(Operator::Eq, arguments.clone())?, constant(None, ty), value.clone()])
        }
        ("convert" | "cast", [value]) if converts(&value.ty, ty, name == "cast") => apply(O::Convert, &arguments),
        ("convert" | "cast", [value]) => return Err(Unable(format!("`cast` {} to {ty}", value.ty))),
        ("notated", [value]) if value.ty == Type::Dats => apply(O::Dats, &arguments),
        ("+", both) if on_numbers => apply(O::Add, both),
        ("-", both) if on_numbers => apply(O::Subtract, both),
        ("*", both) if on_numbers => apply(O::Multiply, both),
        ("/", both) if on_numbers => apply(O::Divide, both),
        ("||", all) => apply(O::Concatenate, all),
        ("length" | "char_length" | "character_length", [_]) => apply(O::Length, &arguments),
        ("upper", [_]) => apply(O::Upper, &arguments),
        ("lower", [_]) => apply(O::Lower, &arguments),
        ("ltrim" | "ltrim_blanks", [_, rest @ ..]) if drops_blanks(rest) => apply(O::TrimStart, &arguments[..1]),
        ("rtrim" | "rtrim_blanks", [_, rest @ ..]) if drops_blanks(rest) => apply(O::TrimEnd, &arguments[..1]),
        ("trim" | "btrim", [_, rest @ ..]) if drops_blanks(rest) => {
            apply(O::TrimStart, &[apply(O::TrimEnd, &arguments[..1])])
        }
        ("left", [_, length]) if let length @ Some(_) = count(length) => {
            apply(O::Substring { start: 1, length }, &arguments[..1])
        }
        ("substr" | "substring", [text, start, rest @ ..])
            if let Some(start @ 1..) = count(start)
                && let Some(length) = rest.first().map_or(Some(None), |length| count(length).map(Some)) =>
        {
            let part = apply(O::Substring { start, length }, &arguments[..1]);
            // Past the end, `substr` gives NULL.
            let characters = Term::apply(O::Length, vec![text.clone()], Type::Int);
            let is_within = binary(Operator::GtEq, vec![characters, constant(Some(&start.to_string()), &Type::Int)])?;
            if name == "substr" && start > 1 { apply(O::Case, &[is_within, part, constant(None, ty)]) } else { part }
        }
        ("year", [_]) => apply(O::Year, &arguments),
        ("month", [_]) => apply(O::Month, &arguments),
        ("day_in_month", [_]) => apply(O::Day, &arguments),
        _ => return Err(unable(name)),
    })
}

/// Whether [`O::Convert`] does just what the engine would.
fn converts(from: &Type, to: &Type, may_round: bool) -> bool {
    match (from.digits(), to.digits()) {
        (Some((_, scale)), Some((_, to_scale))) => may_round || scale <= to_scale,
        _ if from.is_text() => to.is_number() && may_round,
        _ if *to == Type::Double => from.is_number() && (may_round || fit(from, to) == Fit::Always),
        _ if *to == Type::Text => from.is_integer() || from.plain() == Type::Date,
        _ => from.plain() == Type::Date && *to == Type::Timestamp,
    }
}
