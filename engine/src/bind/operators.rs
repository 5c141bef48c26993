//! SQL's operators, `case` and `cast`.

use std::rc::Rc;

use datafusion::logical_expr::Operator;
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, CastKind, Expr, UnaryOperator};
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::prelude::{Prelude, Reach};
use super::{Binder, Operand, Sql, comparable, literal, type_named, unify, unsupported};
use crate::compile::{Checked, all, both};
use crate::expression::Expression;
use crate::expression::arithmetic::Arithmetic;
use crate::plan::Plan;
pub(super) use crate::typing::arithmetic;
use crate::typing::{cast, compare, concat, like};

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
        if matches!(operator, B::Eq | B::NotEq)
            && operands.iter().any(Operand::is_untyped_null)
            && !self.fields.is_empty()
        {
            let warning = Diagnostic::warning(Code::BadValue, span, "a comparison with NULL is never true");
            self.compiler.warn(warning.help("test with `is null` or `is not null`"));
        }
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

    /// A value that is compared several times.
    fn subject(&mut self, sql: &Rc<Sql>, expression: &Expr) -> Checked<Operand> {
        self.bind(sql, expression).map(|operand| self.drawn_once(operand))
    }

    /// What is random in it is drawn once for each row, beforehand, so that all its uses agree.
    pub(super) fn drawn_once(&mut self, Operand { mut value, span, untyped }: Operand) -> Operand {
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
        Operand { value, span, untyped }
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
