//! One call of a function, as it is bound.

use chrono::{DateTime, Utc};
use thalweg_dsl::{Code, Diagnostic, Span};

use crate::bind::Operand;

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
}
