//! ABAP's select-options, as one condition.

use std::sync::Arc;

use arrow::array::{Date32Array, TimestampMicrosecondArray};
use datafusion::logical_expr::Operator;
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::calendar::DAY;
use thalweg_dsl::flow::{RangeLine, RangeOption, Sign};
use thalweg_dsl::{Code, Diagnostic, Span, Text, Type};

use crate::compile::{Checked, Compiler, all, both};
use crate::expression::{Expression, Operation};
use crate::typing::{Operand, comparable, typed_constant};

/// The day before 0001-01-01, which stands for `00000000`.
const INITIAL_DAY: i32 = -719_163;

/// A value passes if it meets a line that includes, or there is none, and meets no line that excludes.
pub fn condition(compiler: &Compiler, column: &Operand, lines: &[RangeLine]) -> Checked<Expression> {
    let field = Field { compiler, column, initial: initial(&column.value.ty, &column.span)? };
    let of_sign = |sign| field.meets_any(lines.iter().filter(|line| line.sign == sign));
    let (included, excluded) = both(of_sign(Sign::Include), of_sign(Sign::Exclude))?;
    Ok(Expression::all(&included.into_iter().chain(excluded.as_ref().map(Expression::not)).collect::<Vec<_>>()))
}

/// ABAP has no NULL: this stands for it.
fn initial(ty: &Type, span: &Span) -> Checked<Expression> {
    let constant = |value| Ok(Expression::constant(value, ty.clone()));
    match ty.plain() {
        Type::Date => constant(Arc::new(Date32Array::from(vec![INITIAL_DAY]))),
        Type::Timestamp | Type::TimestampTz => {
            let micros = TimestampMicrosecondArray::from(vec![i64::from(INITIAL_DAY) * DAY]);
            constant(Arc::new(micros.with_data_type(to_arrow(ty))))
        }
        Type::Time => typed_constant("00:00:00", ty, span),
        Type::Boolean => Ok(Expression::boolean(false)),
        _ if ty.is_number() || matches!(ty, Type::Numc(_)) => typed_constant("0", ty, span),
        _ if ty.is_text() => Ok(Expression::text("").typed(ty.clone())),
        _ => Err(Diagnostic::error(Code::TypeMismatch, span, format!("a column of type {ty} takes no ranges")).into()),
    }
}

struct Field<'a> {
    compiler: &'a Compiler<'a>,
    column: &'a Operand,
    initial: Expression,
}

impl Field<'_> {
    /// `None` if there are no lines.
    fn meets_any<'l>(&self, lines: impl Iterator<Item = &'l RangeLine>) -> Checked<Option<Expression>> {
        let (mut listed, mut tests) = (Vec::new(), Vec::new());
        all(lines.map(|line| {
            let compare = |operator, bound| self.sides(bound).map(|[value, bound]| value.compare(operator, &bound));
            let between = || {
                let (low, high) = both(
                    compare(Operator::GtEq, &line.low),
                    compare(Operator::LtEq, line.high.as_ref().unwrap_or(&line.low)),
                )?;
                Checked::Ok(Expression::all(&[low, high]))
            };
            tests.push(match line.option {
                RangeOption::Eq => match self.sides(&line.low)? {
                    [value, bound]
                        if value == self.value() && bound.as_constant().is_some() && !bound.ty.is_float() =>
                    {
                        listed.push(bound);
                        return Ok(());
                    }
                    [value, bound] => value.compare(Operator::Eq, &bound),
                },
                RangeOption::Ne => compare(Operator::NotEq, &line.low)?,
                RangeOption::Gt => compare(Operator::Gt, &line.low)?,
                RangeOption::Ge => compare(Operator::GtEq, &line.low)?,
                RangeOption::Lt => compare(Operator::Lt, &line.low)?,
                RangeOption::Le => compare(Operator::LtEq, &line.low)?,
                RangeOption::Bt => between()?,
                RangeOption::Nb => between()?.not(),
                RangeOption::Cp => self.covers(&line.low)?,
                RangeOption::Np => self.covers(&line.low)?.not(),
            });
            Ok(())
        }))?;
        tests.extend((!listed.is_empty()).then(|| self.value().is_in(&listed)));
        Ok((!tests.is_empty()).then(|| Expression::any(&tests)))
    }

    fn value(&self) -> Expression {
        self.column.value.or_else(std::slice::from_ref(&self.initial))
    }

    /// The column's value and a bound, in one type.
    fn sides(&self, bound: &Text) -> Checked<[Expression; 2]> {
        let ty = &self.column.value.ty;
        let is_initial = bound.value.is_empty() || ty.is_moment() && bound.value == "00000000";
        // A bound may be longer than any value, as `ZZZZZ` often is.
        let ty = if matches!(ty, Type::Varchar(_)) { &Type::Text } else { ty };
        let value = if is_initial { self.initial.clone() } else { self.compiler.value_or_variable(bound, ty)? };
        let value =
            if value.is_null_constant() && value.ty.plain() == ty.plain() { self.initial.clone() } else { value };
        let column = Operand { value: self.value(), ..self.column.clone() };
        let sides = comparable(&[column, Operand { value, span: bound.span.clone(), untyped: false }])?;
        Ok([sides[0].clone(), sides[1].clone()])
    }

    /// In a pattern, `*` is any run of characters, `+` is one, and `#` makes the next stand for itself.
    fn covers(&self, pattern: &Text) -> Checked<Expression> {
        let pattern = self.compiler.value_or_variable(pattern, &Type::Text)?.notated().spelling().unwrap_or_default();
        let (mut like, mut escaped) = (String::new(), false);
        for c in pattern.chars() {
            match (std::mem::take(&mut escaped), c) {
                (false, '#') => escaped = true,
                (false, '*') => like.push('%'),
                (false, '+') => like.push('_'),
                (_, '%' | '_' | '\\') => like.extend(['\\', c]),
                _ => like.push(c),
            }
        }
        like.extend(escaped.then_some('#'));
        let column = &self.column.value;
        // Patterns apply to the stored form, in which a date is eight digits.
        let stored = if column.ty.plain() == Type::Date { column.typed(Type::Dats) } else { self.value() };
        Ok(Expression::apply(
            Operation::Like { ignore_case: false },
            vec![stored.notated(), Expression::text(&like)],
            Type::Boolean,
        ))
    }
}
