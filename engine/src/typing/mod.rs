//! The rules by which types agree, and the mistakes where they do not. It knows neither names nor SQL's syntax.

pub mod literal;
mod operand;
mod operators;
mod value;

use thalweg_dsl::{Code, Diagnostic, Span};

pub use literal::type_named;
pub use operand::{Operand, cast_advice, comparable, typed_constant, unify};
pub use operators::{arithmetic, cast, compare, concat, field_at, field_of, like};
pub use value::Value;

use crate::mistakes::Mistakes;

pub fn unsupported(span: &Span) -> Mistakes {
    Diagnostic::error(Code::Unsupported, span, "Thalweg does not have this form of SQL").help("see docs/sql.md").into()
}
