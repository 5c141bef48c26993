//! Constants and type names as they are written in SQL.

use arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use datafusion::sql::sqlparser::ast;
use thalweg_connectors::value::Rounding;
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::typed_constant;
use crate::expression::{Expression, calendar};
use crate::mistakes::Checked;

/// `7` is an integer, `1.10` a decimal, and `1e3` a double.
pub fn number(digits: &str, span: &Span) -> Checked<Expression> {
    let digits = &digits.replace('_', "");
    if let Ok(integer) = digits.parse() {
        return Ok(Expression::integer(integer));
    }
    if digits.contains(['e', 'E']) {
        let nearest = Expression::text(digits).cast(&Type::Double, Rounding::HalfAwayFromZero);
        return if nearest.as_constant().is_some() { Ok(nearest) } else { typed_constant(digits, &Type::Double, span) };
    }
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = (whole.trim_start_matches(['-', '0']).len() + fraction.len()).max(1);
    if precision > Type::MAX_PRECISION.into() {
        let message = format!("a number can have at most {} digits", Type::MAX_PRECISION);
        return Err(Diagnostic::error(Code::PastLimit, span, message).into());
    }
    typed_constant(digits, &Type::Decimal { precision: precision as u8, scale: fraction.len() as u8 }, span)
}

pub fn interval(amount: &str, unit: Option<&ast::DateTimeField>, span: &Span) -> Checked<Expression> {
    let text = unit.map_or_else(|| amount.to_owned(), |unit| format!("{amount} {unit}"));
    // The library takes an amount without a unit for months.
    let parsed = parse_interval_month_day_nano(&text)
        .ok()
        .filter(|span| text.trim_end().ends_with(char::is_alphabetic) && span.nanoseconds % 1000 == 0);
    parsed.map(calendar::interval).ok_or_else(|| {
        let error = Diagnostic::error(Code::BadValue, span, format!("`{text}` is not an interval"));
        error.help("write an amount and a unit, such as `interval '3 days'`").into()
    })
}

pub fn type_named(name: &str, span: &Span) -> Checked<Type> {
    name.parse()
        .map_err(|error: thalweg_dsl::TypeError| Diagnostic::error(Code::BadType, span, error.to_string()).into())
}
