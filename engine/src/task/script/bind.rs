//! The forms that an expression has only in a script.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments};
use thalweg_dsl::{Code, Diagnostic, Span, Text, Type, fold, nearest, same_name};

use super::functions::{ABOUT_ERROR, FUNCTIONS, Function, GET_DATA, Given};
use super::host::{Host, text};
use super::list::series;
use super::statement::Role;
use super::template::{Piece, pieces};
use crate::bind::{Binder, Dialect, Sql};
use crate::compile::{Checked, Mistakes, all, both};
use crate::expression::Expression;
use crate::functions;
use crate::typing::{Operand, Value};

const SQL: &str = "sql";

/// A call with only plain arguments.
pub struct Call<'e> {
    name: String,
    pub arguments: Vec<&'e Expr>,
}

impl<'e> Call<'e> {
    fn of(expression: &'e Expr) -> Option<Self> {
        let Expr::Function(ast::Function { name, args: FunctionArguments::List(list), over: None, .. }) = expression
        else {
            return None;
        };
        let plain = |argument: &'e FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => Some(argument),
            _ => None,
        };
        Some(Self { name: fold(&name.to_string()), arguments: list.args.iter().map(plain).collect::<Option<_>>()? })
    }

    pub fn mistake(&self, span: &Span, signature: &str) -> Mistakes {
        let count = self.arguments.len();
        let message = format!("`{}` does not take {count} argument{}", self.name, if count == 1 { "" } else { "s" });
        Diagnostic::error(Code::BadArgument, span, message).help(format!("it is `{signature}`")).into()
    }
}

pub fn literal(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) => Some(text),
        _ => None,
    }
}

impl Dialect for Host {
    fn form(
        self: Arc<Self>,
        binder: &mut Binder,
        sql: &Rc<Sql>,
        expression: &Expr,
        span: &Span,
    ) -> Option<Checked<Expression>> {
        binder.script_form(&self, sql, expression, span)
    }
}

impl Binder<'_, '_> {
    fn script_form(
        &mut self,
        host: &Arc<Host>,
        sql: &Rc<Sql>,
        expression: &Expr,
        span: &Span,
    ) -> Option<Checked<Expression>> {
        if let Some(text) = literal(expression) {
            return Some(self.filled(host, text, span, false));
        }
        if let Expr::IsNull(subject) | Expr::IsNotNull(subject) = expression {
            let negated = matches!(expression, Expr::IsNotNull(_));
            return Some(
                self.possibly_absent(host, sql, subject).map(|subject| subject.value.is_null().not_if(negated)),
            );
        }
        let call = Call::of(expression)?;
        Some(match (call.name.as_str(), &call.arguments[..]) {
            (SQL, _) => self.sql_call(host, sql, &call, span, false),
            ("generate_series", [first, last]) => {
                let ends = self.bind_all(sql, [*first, *last]);
                ends.and_then(|ends| all(ends.iter().map(|end| end.expect(&Type::BigInt))))
                    .map(|ends| series(host, ends))
            }
            ("nvl" | "ifnull" | "coalesce", [first, rest @ ..]) => {
                both(self.possibly_absent(host, sql, first), self.bind_in_script(sql, rest))
                    .and_then(|(first, rest)| self.call(&call.name, [vec![first], rest].concat(), span))
            }
            ("ifthenelse" | "decode", arguments) => {
                self.bind_in_script(sql, arguments).and_then(|arguments| self.call(&call.name, arguments, span))
            }
            (GET_DATA, _) => self.own_call(host, sql, &call, span)?.map(|saved| saved.or_else(&[Expression::text("")])),
            _ => return self.own_call(host, sql, &call, span),
        })
    }

    /// For a test of whether there is a value: a variable without one, and a name that was never saved, are NULL.
    fn possibly_absent(&mut self, host: &Arc<Host>, sql: &Rc<Sql>, expression: &Expr) -> Checked<Operand> {
        let span = sql.span(expression);
        if let Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(written), .. }) = expression
            && let Some((_, Value::Unset(ty))) =
                self.compiler.variables.iter().find(|(name, _)| same_name(name, written.trim_start_matches('$')))
        {
            return Ok(Operand::typed(Expression::null(ty), &span));
        }
        if let Some(call) = Call::of(expression)
            && call.name == GET_DATA
            && let Some(saved) = self.own_call(host, sql, &call, &span)
        {
            return Ok(Operand::typed(saved?, &span));
        }
        self.bind(sql, expression)
    }

    /// For `for_each`: a call of `sql` gives all of its rows.
    pub(super) fn list(&mut self, host: &Arc<Host>, sql: &Rc<Sql>, expression: &Expr) -> Checked<Expression> {
        match Call::of(expression) {
            Some(call) if call.name == SQL => self.sql_call(host, sql, &call, &sql.span(expression), true),
            _ => Ok(self.bind(sql, expression)?.value),
        }
    }

    /// A branch that raises an exception has no value, so it goes with one of any type.
    fn bind_in_script(&mut self, sql: &Rc<Sql>, expressions: &[&Expr]) -> Checked<Vec<Operand>> {
        let mut operands = self.bind_all(sql, expressions.iter().copied())?;
        let raises =
            |expression: &Expr| Call::of(expression).is_some_and(|call| call.name.starts_with("raise_exception"));
        let other = operands
            .iter()
            .zip(expressions)
            .rev()
            .find(|(operand, written)| !raises(written) && !operand.untyped && operand.value.ty != Type::Boolean);
        let Some(ty) = other.map(|(operand, _)| operand.value.ty.clone()) else { return Ok(operands) };
        for (operand, _) in operands.iter_mut().zip(expressions).filter(|(_, written)| raises(written)) {
            operand.value = operand.value.convert(&ty);
        }
        Ok(operands)
    }

    fn own_call(&mut self, host: &Arc<Host>, sql: &Rc<Sql>, call: &Call, span: &Span) -> Option<Checked<Expression>> {
        if let Some(function) = FUNCTIONS.iter().find(|function| function.name() == call.name) {
            return Some(self.effect(host, function, sql, call, span));
        }
        let near =
            nearest(&call.name, FUNCTIONS.iter().map(Function::name)).filter(|_| !functions::exists(&call.name))?;
        let unknown = Diagnostic::error(Code::UnknownFunction, span, format!("there is no function `{}`", call.name));
        Some(Err(unknown.help(format!("did you mean `{near}`?")).into()))
    }

    fn effect(
        &mut self,
        host: &Arc<Host>,
        function: &'static Function,
        sql: &Rc<Sql>,
        call: &Call,
        span: &Span,
    ) -> Checked<Expression> {
        if call.arguments.len() != function.takes.len() {
            return Err(call.mistake(span, function.signature));
        }
        if ABOUT_ERROR.contains(&function.name()) && host.caught.is_none() {
            let error = Diagnostic::error(Code::BadArgument, span, "no error is being handled here");
            return Err(error.help("call it in a step under `catch`").into());
        }
        let arguments = all(call.arguments.iter().zip(function.takes).map(|(argument, ty)| match literal(argument) {
            Some(text) if call.name == "print" => self.filled(host, text, &sql.span(argument), true),
            _ if ty.is_text() => Ok(self.bind(sql, argument)?.value),
            _ => self.bind(sql, argument)?.expect(ty),
        }))?;
        let act = move |host: &Host, values| (function.act)(host, &Given { function: function.name(), values });
        Ok(host.effect(arguments, function.returns.clone(), act))
    }

    /// Text with its brackets filled in: `[...]` by the value, and `{...}` by the value in quotes.
    fn filled(&mut self, host: &Arc<Host>, written: &str, span: &Span, takes_calls: bool) -> Checked<Expression> {
        let (roles, values): (Vec<_>, Vec<_>) = self.parts(written, span, takes_calls)?.into_iter().unzip();
        if let ([Role::Written], [plain]) = (&roles[..], &values[..]) {
            return Ok(plain.clone());
        }
        let shown = |(role, value): (&Role, Option<String>)| match (role, value) {
            (_, None) => "NULL".to_owned(),
            (Role::Bound, Some(value)) => format!("'{}'", value.replace('\'', "''")),
            (_, Some(value)) => value,
        };
        let values = values.iter().map(Expression::notated).collect();
        Ok(host
            .effect(values, Type::Text, move |_, values| Ok(text(Some(roles.iter().zip(values).map(shown).collect())))))
    }

    pub(super) fn parts(&mut self, written: &str, span: &Span, takes_calls: bool) -> Checked<Vec<(Role, Expression)>> {
        let mut inner = |role, expression: &str| {
            let start = span.text().find(expression).map(|start| span.range.start + start);
            let span = start.map_or_else(|| span.clone(), |start| span.at(start..start + expression.len()));
            Ok((role, self.row_wise(&Text { value: expression.to_owned(), span })?.value))
        };
        all(pieces(written, takes_calls).into_iter().map(|piece| match piece {
            Piece::Text(text) => Ok((Role::Written, Expression::text(&text))),
            Piece::Pasted(expression) => inner(Role::Pasted, expression),
            Piece::Quoted(expression) => inner(Role::Bound, expression),
        }))
    }
}
