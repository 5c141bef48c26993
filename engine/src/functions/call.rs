//! One call of a function, as it is bound.

use chrono::{DateTime, Utc};
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::rows::Rows;
use crate::expression::Expression;
use crate::mistakes::{Checked, all};
use crate::typing::Operand;

pub struct Call<'a> {
    pub name: &'a str,
    /// As many as the function's signature allows.
    pub arguments: Vec<Operand>,
    pub span: &'a Span,
    pub now: DateTime<Utc>,
    pub flow: &'a str,
}

impl Call<'_> {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Code::BadArgument, self.span, message)
    }

    pub(super) fn error_at(&self, index: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(Code::BadArgument, &self.arguments[index].span, message)
    }

    pub(super) fn rows(&self, arguments: impl IntoIterator<Item = Checked<Expression>>) -> Checked<Rows<'_, ()>> {
        Ok(Rows::new(self, all(arguments)?))
    }

    /// The same call of another function.
    pub(super) fn renamed<'b>(&'b self, name: &'b str) -> Call<'b> {
        Call { name, arguments: self.arguments.clone(), ..*self }
    }

    pub(super) fn has(&self, index: usize) -> bool {
        index < self.arguments.len()
    }

    pub(super) fn text(&self, index: usize) -> Checked<Expression> {
        self.arguments[index].expect(&Type::Text)
    }

    pub(super) fn text_or(&self, index: usize, default: &str) -> Checked<Expression> {
        if self.has(index) { self.text(index) } else { Ok(Expression::text(default)) }
    }

    /// With `''` for NULL, and for an argument that is left out.
    pub(super) fn text_or_empty(&self, index: usize) -> Checked<Expression> {
        Ok(self.text_or(index, "")?.or_else(&[Expression::text("")]))
    }

    pub(super) fn number(&self, index: usize) -> Checked<Expression> {
        self.arguments[index].number()
    }

    pub(super) fn double(&self, index: usize) -> Checked<Expression> {
        Ok(self.number(index)?.widen(&Type::Double))
    }

    /// A number of any type, which fails for a row where it is not whole.
    pub(super) fn integer(&self, index: usize) -> Checked<Expression> {
        let number = self.number(index)?;
        let whole = if number.ty.is_integer() { number.clone() } else { number.convert(&Type::BigInt) };
        if number.as_constant().is_some() && whole.as_constant().is_none() {
            return Err(self.error_at(index, "a whole number of at most 18 digits is needed here").into());
        }
        Ok(whole)
    }

    pub(super) fn integer_or(&self, index: usize, default: i64) -> Checked<Expression> {
        if self.has(index) { self.integer(index) } else { Ok(Expression::integer(default)) }
    }

    /// A date or timestamp.
    pub(super) fn moment(&self, index: usize) -> Checked<Expression> {
        self.arguments[index].moment()
    }

    pub(super) fn moment_or_time(&self, index: usize) -> Checked<Expression> {
        self.moment(index).or_else(|mistakes| self.arguments[index].expect(&Type::Time).map_err(|_| mistakes))
    }

    /// The spelling of an argument that decides the result's type. `None` for NULL.
    pub(super) fn constant(&self, index: usize, value: &Expression) -> Checked<Option<String>> {
        let varies = || self.error_at(index, "this cannot vary by row").help("write a constant or a variable").into();
        value.as_constant().map(|_| value.spelling()).ok_or_else(varies)
    }
}

/// An integer's value, unless it is NULL or varies by row.
pub fn known(integer: &Expression) -> Option<i64> {
    integer.spelling()?.parse().ok()
}
