//! SQL's operators, `case` and `cast`.

use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{Array, AsArray, StringViewBuilder, make_array};
use arrow::buffer::NullBuffer;
use datafusion::logical_expr::Operator;
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, CastKind, Expr, UnaryOperator};
use thalweg_connectors::value::{Fit, Rounding, fit};
use thalweg_dsl::{Code, Diagnostic, Span, Type, same_name};

use super::prelude::{Prelude, Reach};
use super::{Binder, Operand, Sql, comparable, literal, type_named, unify, unsupported};
use crate::compile::{Checked, all, both};
use crate::expression::arithmetic::Arithmetic;
use crate::expression::{Expression, Kernel, Operation, calendar};
use crate::plan::Plan;

impl Binder<'_, '_> {
    pub(super) fn operation(&mut self, sql: &Rc<Sql>, expression: &Expr, span: &Span) -> Checked<Expression> {
        Ok(match expression {
            Expr::BinaryOp { left, op: op @ (BinaryOperator::Eq | BinaryOperator::NotEq), right }
                if matches!(**left, Expr::Tuple(_)) =>
            {
                let values = self.bind_all(sql, row(left))?;
                self.same_row(sql, &values, right)?.not_if(*op == BinaryOperator::NotEq)
            }
            Expr::BinaryOp { left, op, right } => self.binary(sql, expression, [left, right], op, span)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => self.bind(sql, expr)?.condition()?.not(),
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } => self.bind(sql, expr)?.number()?,
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => self.minus(sql, expr, span)?,
            Expr::IsNull(value) => self.bind(sql, value)?.value.is_null(),
            Expr::IsNotNull(value) => self.bind(sql, value)?.value.is_null().not(),
            Expr::IsTrue(value) => self.bind(sql, value)?.condition()?.is_true(),
            Expr::IsNotTrue(value) => self.bind(sql, value)?.condition()?.is_true().not(),
            Expr::IsFalse(value) => self.bind(sql, value)?.condition()?.not().is_true(),
            Expr::IsNotFalse(value) => self.bind(sql, value)?.condition()?.not().is_true().not(),
            Expr::IsDistinctFrom(a, b) => compare(Operator::IsDistinctFrom, &self.bind_all(sql, [&**a, b])?)?,
            Expr::IsNotDistinctFrom(a, b) => compare(Operator::IsNotDistinctFrom, &self.bind_all(sql, [&**a, b])?)?,
            Expr::Between { expr, negated, low, high } => {
                let values = self.compared(sql, expr, [&**low, high])?;
                let ends =
                    [values[0].compare(Operator::GtEq, &values[1]), values[0].compare(Operator::LtEq, &values[2])];
                Expression::all(&ends).not_if(*negated)
            }
            Expr::InList { expr, list, negated } if matches!(**expr, Expr::Tuple(_)) => {
                let values = all(row(expr).iter().map(|value| self.subject(sql, value)))?;
                let tests = all(list.iter().map(|other| self.same_row(sql, &values, other)))?;
                Expression::any(&tests).not_if(*negated)
            }
            Expr::InList { expr, list, negated } => {
                let values = self.compared(sql, expr, list)?;
                let hashable = |value: &Expression| value.as_constant().is_some() && !value.ty.is_float();
                let (constants, others): (Vec<_>, Vec<_>) = values[1..].iter().cloned().partition(hashable);
                let among_constants = (!constants.is_empty()).then(|| values[0].is_in(&constants));
                let tests = among_constants
                    .into_iter()
                    .chain(others.iter().map(|other| values[0].compare(Operator::Eq, other)));
                Expression::any(&tests.collect::<Vec<_>>()).not_if(*negated)
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                let escape = escape_char.as_ref().and_then(|escape| escape.value.clone().into_string());
                let ignore_case = matches!(expression, Expr::ILike { .. });
                like(&self.bind_all(sql, [&**expr, pattern])?, escape, ignore_case)?.not_if(*negated)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(sql, operand.as_deref(), conditions, else_result.as_deref())?
            }
            Expr::Cast { kind, expr, data_type, format: None, array: false } => {
                let (value, ty) = both(self.bind(sql, expr), type_named(&data_type.to_string(), span))?;
                let converted = cast(&value, &ty)?;
                if matches!(kind, CastKind::Cast | CastKind::DoubleColon) {
                    converted
                } else {
                    value.value.try_cast(&ty)
                }
            }
            _ => return Err(unsupported(span)),
        })
    }

    fn binary(
        &mut self,
        sql: &Rc<Sql>,
        whole: &Expr,
        sides: [&Expr; 2],
        operator: &BinaryOperator,
        span: &Span,
    ) -> Checked<Expression> {
        use BinaryOperator as B;
        let operands = match operator {
            B::And | B::Or => self.bind_in_turn(sql, chain(whole, operator))?,
            B::StringConcat => self.bind_all(sql, chain(whole, operator))?,
            _ => self.bind_all(sql, sides)?,
        };
        let conditions = || all(operands.iter().map(Operand::condition));
        let calculate = |operator| arithmetic(operator, &operands[0], &operands[1], span);
        match operator {
            B::And => Ok(Expression::all(&conditions()?)),
            B::Or => Ok(Expression::any(&conditions()?)),
            B::StringConcat => Ok(concat(operands.iter().map(|operand| &operand.value))),
            B::Eq => compare(Operator::Eq, &operands),
            B::NotEq => compare(Operator::NotEq, &operands),
            B::Lt => compare(Operator::Lt, &operands),
            B::LtEq => compare(Operator::LtEq, &operands),
            B::Gt => compare(Operator::Gt, &operands),
            B::GtEq => compare(Operator::GtEq, &operands),
            B::Plus => calculate(Arithmetic::Add),
            B::Minus => calculate(Arithmetic::Subtract),
            B::Multiply => calculate(Arithmetic::Multiply),
            B::Divide => calculate(Arithmetic::Divide),
            B::Modulo => calculate(Arithmetic::Remainder),
            B::PGExp => self.call("power", operands, span),
            B::PGRegexMatch => self.call("regexp_like", operands, span),
            B::PGRegexNotMatch => Ok(self.call("regexp_like", operands, span)?.not()),
            _ => Err(Diagnostic::error(Code::Unsupported, span, format!("there is no operator `{operator}`")).into()),
        }
    }

    /// A value and what it is held against, in one type.
    fn compared<'e>(
        &mut self,
        sql: &Rc<Sql>,
        subject: &Expr,
        others: impl IntoIterator<Item = &'e Expr>,
    ) -> Checked<Vec<Expression>> {
        let (subject, others) = both(self.subject(sql, subject), self.bind_all(sql, others))?;
        comparable(&[vec![subject], others].concat())
    }

    /// A value that is compared several times. What is random in it is drawn once for each row, beforehand.
    fn subject(&mut self, sql: &Rc<Sql>, expression: &Expr) -> Checked<Operand> {
        let Operand { mut value, span, untyped } = self.bind(sql, expression)?;
        let is_draw = |part: &&Expression| part.arguments().is_empty() && part.is_volatile();
        let draws: Vec<Expression> = value.parts().filter(is_draw).cloned().collect();
        for draw in draws.into_iter().filter(|_| !self.fields.is_empty()) {
            let (step, slot) = (self.compiler.step, draw.slot(span.text()));
            value = value.replace(&|part| (*part == draw).then(|| Expression::column(&slot)));
            let outputs = vec![slot.clone()];
            let attach = Box::new(move |rows: &Plan, _: Vec<Expression>| rows.compute(step, vec![(slot, draw)]));
            let (reach, inputs) = (Reach::OtherTable, Vec::new());
            self.preludes.0.push(Prelude { reach, span: span.clone(), outputs, inputs, attach });
        }
        Ok(Operand { value, span, untyped })
    }

    fn same_row(&mut self, sql: &Rc<Sql>, values: &[Operand], other: &Expr) -> Checked<Expression> {
        let others = self.bind_all(sql, row(other))?;
        if others.len() != values.len() {
            let message = format!("{} values are needed here", values.len());
            return Err(Diagnostic::error(Code::TypeMismatch, &sql.span(other), message).into());
        }
        let equal = |(value, other): (&Operand, Operand)| compare(Operator::Eq, &[value.clone(), other]);
        Ok(Expression::all(&all(values.iter().zip(others).map(equal))?))
    }

    fn minus(&mut self, sql: &Rc<Sql>, value: &Expr, span: &Span) -> Checked<Expression> {
        if let Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = value {
            return literal::number(&format!("-{digits}"), span);
        }
        let value = self.bind(sql, value)?;
        let minus_one = Operand { value: Expression::integer(-1), span: span.clone(), untyped: false };
        let negated = arithmetic(Arithmetic::Multiply, &value, &minus_one, span)?;
        Ok(if matches!(value.value.ty, Type::Decimal { .. } | Type::Real) {
            negated.widen(&value.value.ty).as_quotient_like(&negated)
        } else {
            negated
        })
    }

    fn case(
        &mut self,
        sql: &Rc<Sql>,
        subject: Option<&Expr>,
        branches: &[ast::CaseWhen],
        default: Option<&Expr>,
    ) -> Checked<Expression> {
        let subject = subject.map(|subject| self.subject(sql, subject)).transpose()?;
        let conditions = all(branches.iter().enumerate().map(|(position, branch)| {
            let when = self.branch_if(position > 0, |binder| binder.bind(sql, &branch.condition))?;
            subject
                .as_ref()
                .map_or_else(|| when.condition(), |subject| compare(Operator::Eq, &[subject.clone(), when.clone()]))
        }));
        let results = branches.iter().map(|branch| &branch.result).chain(default);
        let results = self.branch_if(true, |binder| binder.bind_all(sql, results));
        let (conditions, results) = both(conditions, results.and_then(|results| unify(&results)))?;
        let default = results.get(branches.len()).cloned().unwrap_or_else(|| Expression::null(&results[0].ty));
        Ok(Expression::case(conditions.into_iter().zip(results), default))
    }
}

/// The values of `(a, b)`, or a single one.
pub fn row(expression: &Expr) -> &[Expr] {
    if let Expr::Tuple(values) = expression { values } else { std::slice::from_ref(expression) }
}

/// The operands of `a and b and c`, found without recursion.
pub fn chain<'e>(mut expression: &'e Expr, operator: &BinaryOperator) -> Vec<&'e Expr> {
    let mut operands = Vec::new();
    while let Expr::BinaryOp { left, op, right } = expression
        && op == operator
    {
        operands.push(&**right);
        expression = left;
    }
    operands.push(expression);
    operands.reverse();
    operands
}

fn compare(operator: Operator, operands: &[Operand]) -> Checked<Expression> {
    let values = comparable(operands)?;
    Ok(values[0].compare(operator, &values[1]))
}

pub fn arithmetic(operator: Arithmetic, left: &Operand, right: &Operand, span: &Span) -> Checked<Expression> {
    let error = |message: String| Diagnostic::error(Code::TypeMismatch, span, message);
    let on_calendar = |operand: &Operand| operand.value.ty.is_moment() || operand.value.ty == Type::Interval;
    if !on_calendar(left) && !on_calendar(right) {
        let (left, right) = both(left.number(), right.number())?;
        let too_fine =
            || error(format!("this has more than {} decimal places", Type::MAX_PRECISION)).help("round an operand");
        return Ok(operator.apply(&left, &right).ok_or_else(too_fine)?);
    }
    let typed = |operand: &Operand| match operand.untyped {
        true if operand.is_untyped_null() => operand.number(),
        true => operand.moment(),
        false => Ok(operand.value.clone()),
    };
    let (left, right) = both(typed(left), typed(right))?;
    calendar::apply(operator, &left, &right).ok_or_else(|| {
        let undefined = error(format!("{} {} {} has no meaning", left.ty, operator.symbol(), right.ty));
        undefined.help("a date takes whole days or an interval, such as `interval '12 hours'`").into()
    })
}

/// Numbers round half away from zero. Any other value converts without loss, or fails.
pub fn cast(operand: &Operand, to: &Type) -> Checked<Expression> {
    if !operand.is_untyped_null() && fit(&operand.value.ty, to) == Fit::Never {
        let error = Diagnostic::error(
            Code::TypeMismatch,
            &operand.span,
            format!("{} cannot be cast to {to}", operand.value.ty),
        );
        return Err(if to.is_moment() && operand.value.ty.is_number() {
            error.help(operand.cast_advice(to))
        } else {
            error
        }
        .into());
    }
    Ok(operand.value.cast(to, Rounding::HalfAwayFromZero))
}

/// Any values, as text, one after another. NULL if any is.
pub fn concat<'a>(values: impl IntoIterator<Item = &'a Expression>) -> Expression {
    let kernel = Kernel::new("||", |arguments| {
        let arrays = (0..arguments.count()).map(|index| arguments.array(index)).collect::<Result<Vec<_>, _>>()?;
        let parts: Vec<_> = arrays.iter().map(|part| part.as_string_view()).collect();
        let known = parts.iter().fold(None, |known, part| NullBuffer::union(known.as_ref(), part.nulls()));
        let (mut joined, mut text) = (StringViewBuilder::with_capacity(arguments.rows()), String::new());
        for row in 0..arguments.rows() {
            if known.as_ref().is_some_and(|known| known.is_null(row)) {
                joined.append_null();
            } else {
                text.clear();
                text.extend(parts.iter().map(|part| part.value(row)));
                joined.try_append_value(&text)?;
            }
        }
        Ok(Arc::new(joined.finish()))
    });
    kernel.apply(values.into_iter().map(|value| value.convert(&Type::Text)).collect::<Vec<_>>(), Type::Text)
}

fn like(operands: &[Operand], escape: Option<String>, ignore_case: bool) -> Checked<Expression> {
    let (text, mut pattern) = both(operands[0].expect(&Type::Text), operands[1].expect(&Type::Text))?;
    if let Some(escape) = escape.filter(|escape| escape != "\\") {
        // Arrow knows only the backslash.
        let written = pattern.spelling().ok_or_else(|| unsupported(&operands[1].span))?;
        let mut escaped = false;
        let translate = |c: char| match (std::mem::take(&mut escaped), c) {
            (false, _) if escape.starts_with(c) => {
                escaped = true;
                String::new()
            }
            (true, _) | (_, '\\') => format!("\\{c}"),
            _ => c.to_string(),
        };
        pattern = Expression::text(&written.chars().map(translate).collect::<String>());
    }
    Ok(Expression::apply(Operation::Like { ignore_case }, vec![text, pattern], Type::Boolean))
}

pub fn field_of(value: &Expression, name: &str, span: &Span) -> Checked<Expression> {
    let Type::Struct(fields) = &value.ty else {
        return Err(Diagnostic::error(Code::TypeMismatch, span, format!("{} has no fields", value.ty)).into());
    };
    let Some(position) = fields.iter().position(|field| same_name(&field.name, name)) else {
        let unknown = Diagnostic::error(Code::UnknownColumn, span, format!("there is no field `{name}`"));
        return Err(unknown.suggest(name, fields.iter().map(|field| &*field.name)).into());
    };
    Ok(field_at(value, position, &fields[position]))
}

pub fn field_at(value: &Expression, position: usize, field: &thalweg_dsl::Column) -> Expression {
    let kernel = Kernel::new(&format!("field_{}", field.name), move |arguments| {
        let structs = arguments.array(0)?;
        let field = structs.as_struct().column(position);
        if structs.null_count() == 0 {
            return Ok(field.clone());
        }
        let known = NullBuffer::union(structs.nulls(), field.nulls());
        Ok(make_array(field.to_data().into_builder().nulls(known).build()?))
    });
    kernel.apply([value.clone()], field.ty.clone())
}
