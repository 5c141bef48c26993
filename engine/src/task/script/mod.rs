//! Checks and runs scripts. A statement is bound anew each time that it runs, with the variables' values as constants.

mod bind;
mod effect;
mod functions;
mod host;
mod list;
mod progress;
mod sql;
mod statement;
mod template;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use thalweg_connectors::datastore::without_secrets;
use thalweg_connectors::value::{Fit, Rounding, convert, fit, text_at};
use thalweg_dsl::task::script::{Statement, parse_expression};
use thalweg_dsl::{Code, Diagnostic, Name, Span, Text, Type};

pub use host::Host;
pub use progress::Progress;

use super::scope::Scope;
use crate::bind::{Binder, Term, with_deep_stack};
use crate::compile::{Checked, Compiler, Learned, Mistakes, both};
use crate::expression::Expression;
use crate::expression::convert::common_type;
use crate::flow::Caller;
use crate::typing::{Operand, Value, typed_constant};
use crate::{Error, Flow, Options, Result};

/// Binds the expressions of one step, and computes them if it is asked to.
pub struct Interpreter<'a> {
    pub scope: &'a mut Scope,
    pub host: Arc<Host>,
}

impl Interpreter<'_> {
    pub fn bind<T>(&self, work: impl FnOnce(&mut Binder) -> Checked<T>) -> Checked<T> {
        let variables = self.scope.variables.clone();
        let caller = Caller { has_all_values: self.scope.has_all_values, ..Caller::default() };
        let flow =
            Flow { project: Arc::unwrap_or_clone(self.scope.project.clone()), caller: Some(caller), ..Flow::default() };
        let (options, learned) = (Options { variables: Vec::new(), ..self.host.options.clone() }, Learned::default());
        let mut compiler = Compiler::new(&flow, &options, &learned, self.scope.purpose);
        compiler.variables = variables;
        let bound = with_deep_stack(|| {
            let mut binder = Binder::new(&mut compiler, &[]);
            binder.dialect = Some(self.host.clone());
            work(&mut binder)
        });
        *self.host.failure.lock() = compiler.failure;
        let found = if compiler.diagnostics.is_empty() { Ok(()) } else { Err(Mistakes(compiler.diagnostics)) };
        both(bound, found).map(|(bound, ())| bound)
    }

    pub fn expression(&self, text: &Text) -> Checked<Expression> {
        self.bind(|binder| Ok(binder.row_wise(text)?.value))
    }

    /// A whole number is true unless it is 0.
    pub fn condition(&self, text: &Text) -> Checked<Expression> {
        self.bind(|binder| match binder.row_wise(&in_sql(text)?)? {
            Operand { value, .. } if value.ty.is_integer() => {
                Ok(value.compare(datafusion::logical_expr::Operator::NotEq, &Expression::integer(0).convert(&value.ty)))
            }
            operand => operand.condition(),
        })
    }

    /// What `for_each` goes through, and the type of its items.
    pub fn list(&self, text: &Text) -> Checked<(Expression, Type)> {
        let list = self.bind(|binder| {
            let term = Term::parse(&in_sql(text)?)?;
            binder.row_wise_term(&term).and_then(|_| binder.list(&self.host, &term.sql, &term.ast))
        })?;
        if let Type::List(item) = list.ty.clone()
            && !item.is_nested()
        {
            return Ok((list, *item));
        }
        let error = Diagnostic::error(
            Code::TypeMismatch,
            &text.span,
            format!("a list is needed here, but this is {}", list.ty),
        );
        Err(error.help("write `[a, b]`, `generate_series(1, $N)`, `string_to_array($LIST, ',')` or `sql(...)`").into())
    }

    /// The value for a variable, and that variable's type. Text is read as that type, and no value changes.
    pub fn assignment(&self, variable: &Name, value: &Text) -> Checked<(Expression, Type)> {
        self.bind(|binder| {
            let ty = match self.scope.get(variable) {
                Some(known) => known.ty().cloned().ok_or_else(Mistakes::reported),
                None => binder.compiler.variable(variable, &variable.span).map(|value| value.ty),
            };
            let (ty, operand) = both(ty, binder.row_wise(value))?;
            let from = &operand.value.ty;
            if operand.untyped
                && let Some(text) = operand.value.spelling()
            {
                return Ok((typed_constant(&text, &ty, &operand.span)?, ty));
            }
            if !from.is_text() && (fit(from, &ty) == Fit::Never || !ty.is_text() && common_type(from, &ty).is_none()) {
                return Err(operand.mismatch(&ty.to_string(), &ty).into());
            }
            Ok((operand.value, ty))
        })
    }

    pub fn run(&mut self, statements: &[Statement]) -> Result<()> {
        statements.iter().try_for_each(|statement| {
            self.begin(statement)?;
            match statement {
                Statement::Assign { variable, value } => {
                    let (bound, ty) = self.assignment(variable, value).map_err(|mistakes| self.failure(mistakes))?;
                    let computed = Expression::constant(self.compute(Ok(bound.clone()), &value.span)?, bound.ty);
                    self.scope.assign(variable, Value::Set(fitted(&computed, &ty, variable)?));
                    Ok(())
                }
                Statement::Call(call) => self.compute(self.expression(call), &call.span).map(drop),
                Statement::If { branches, otherwise } => {
                    for (condition, body) in branches {
                        if self.holds(condition)? {
                            return self.run(body);
                        }
                    }
                    self.run(otherwise)
                }
                Statement::While { condition, body } => {
                    while self.holds(condition)? {
                        self.run(body)?;
                        self.begin(statement)?;
                    }
                    Ok(())
                }
            }
        })
    }

    /// Goes on at `first`, if that is one of these statements or lies within one.
    pub fn run_from(&mut self, statements: &[Statement], first: &Statement) -> Result<()> {
        let leads_there = |statement: &Statement| statement.walk().any(|inner| std::ptr::eq(inner, first));
        let Some(mut next) = statements.iter().position(leads_there) else { return Ok(()) };
        match &statements[next] {
            statement if std::ptr::eq(statement, first) => {}
            Statement::If { branches, otherwise } => {
                let mut bodies = branches.iter().map(|(_, body)| body).chain([otherwise]);
                bodies.try_for_each(|body| self.run_from(body, first))?;
                next += 1;
            }
            Statement::While { body, .. } => self.run_from(body, first)?,
            Statement::Assign { .. } | Statement::Call(_) => {}
        }
        self.run(&statements[next..])
    }

    /// The note comes first, so that a cancel leaves no doubt about the statement before.
    fn begin(&self, statement: &Statement) -> Result<()> {
        self.host.progress.iter().try_for_each(|progress| progress.begin(statement, self.scope))?;
        self.host.heed_cancel()
    }

    pub fn holds(&self, condition: &Text) -> Result<bool> {
        Ok(self.compute(self.condition(condition), &condition.span)?.as_boolean().true_count() == 1)
    }

    /// The values of a list in their plain spelling, and their type.
    pub fn items(&self, text: &Text) -> Result<(Vec<Option<String>>, Type)> {
        let (list, ty) = self.list(text).map_err(|mistakes| self.failure(mistakes))?;
        let items = self.compute(Ok(list), &text.span)?.as_list_opt::<i32>().and_then(|list| list.iter().next()?);
        let spelled = |items: ArrayRef| (0..items.len()).map(|row| text_at(&items, row)).collect();
        Ok((items.map(spelled).unwrap_or_default(), ty))
    }

    fn compute(&self, bound: Checked<Expression>, span: &Span) -> Result<ArrayRef> {
        bound.map_err(|mistakes| self.failure(mistakes))?.value().map_err(|error| {
            match (self.host.failure.lock().take(), error) {
                (Some(own @ (Error::Raised { .. } | Error::Cancelled)), _) => own,
                (Some(cause), _) => failed(span, cause.to_string()),
                (None, Error::Failed { cause, .. }) => failed(span, cause),
                (None, other) => other,
            }
        })
    }

    fn failure(&self, mistakes: Mistakes) -> Error {
        self.host.failure.lock().take().unwrap_or_else(|| mistakes.into())
    }
}

fn in_sql(text: &Text) -> Checked<Text> {
    parse_expression(text).map_err(|mistake| Mistakes::from(*mistake))
}

/// A constant as a value of a variable. Empty text, such as `get_data` gives at first, is NULL in any other type.
pub fn fitted(value: &Expression, ty: &Type, variable: &Name) -> Result<Expression> {
    let cannot = |spelling: &str, reason: &str| {
        failed(&variable.span, format!("`{}` is {ty} and cannot hold `{spelling}`: {reason}", variable.value))
    };
    match (value.as_constant(), value.notated().spelling()) {
        (_, Some(text)) if text.is_empty() && !ty.is_text() => Ok(Expression::null(ty)),
        (_, Some(text)) if value.ty.is_text() || ty.is_text() => {
            typed_constant(&text, ty, &variable.span).map_err(|mistakes| {
                cannot(&text, &String::from_iter(mistakes.0.into_iter().filter_map(|mistake| mistake.help)))
            })
        }
        (Some(array), Some(text)) => {
            let converted =
                convert(array, ty, if ty.is_float() { Rounding::HalfAwayFromZero } else { Rounding::Refuse });
            match converted.faults.first() {
                Some(fault) => Err(cannot(&text, &fault.reason.to_string())),
                None => Ok(Expression::constant(converted.values, ty.clone())),
            }
        }
        _ => Ok(Expression::null(ty)),
    }
}

fn failed(span: &Span, cause: String) -> Error {
    Error::Failed { what: span.to_string(), cause: without_secrets(&cause) }
}
