//! Functions that give SQLite the engine's meaning where it has none of its own: checked types and exact decimals.
//!
//! A decimal is the 32 bytes of its digits as a whole number, first byte highest and sign flipped, so that it sorts.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{Decimal128Type, Decimal256Type, DecimalType, Float64Type, Int64Type, i256};
use chrono::NaiveDate;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};
use thalweg_dsl::Type;

use super::cell::{Cells, shown, units};
use crate::value::text_at;

const DIVISION_BY_ZERO: &str = "division by zero; guard it with `case`, or divide by `nullif(x, 0)`";

pub fn register(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function("thalweg_value", 3, flags, |call| {
        let (stored, ty) = (call.get_raw(0), type_at(call, 1)?);
        value(stored, &ty).ok_or_else(|| {
            let (stored, column) = (shown(stored), shown(call.get_raw(2)));
            failure(format!("column `{column}` is declared as {ty}, but holds `{stored}`; correct the value"))
        })
    })?;
    connection.create_scalar_function("thalweg_unreadable", 2, flags, |call| {
        Ok(value(call.get_raw(0), &*type_at(call, 1)?).is_none())
    })?;
    connection.create_scalar_function("thalweg_exact", 6, flags, exact)?;
    connection.create_scalar_function("thalweg_float", 3, flags, float)?;
    connection.create_scalar_function("thalweg_double", 1, flags, |call| {
        Ok(Some(call.get_raw(0))
            .filter(|value| *value != ValueRef::Null)
            .and_then(|value| shown(value).parse::<f64>().ok()))
    })?;
    connection.create_scalar_function("thalweg_digits", 2, flags, |call| {
        let scale = call.get(1)?;
        Ok(number(call.get_raw(0))?.map(|units| Decimal256Type::format_decimal(units, Type::MAX_PRECISION, scale)))
    })?;
    connection.create_scalar_function("thalweg_upper", 1, flags, |call| {
        Ok(call.get::<Option<String>>(0)?.map(|text| text.to_uppercase()))
    })?;
    connection.create_scalar_function("thalweg_lower", 1, flags, |call| {
        Ok(call.get::<Option<String>>(0)?.map(|text| text.to_lowercase()))
    })?;
    connection.create_aggregate_function("thalweg_sum", 1, flags, Sum)
}

fn failure(message: impl Into<String>) -> Error {
    Error::UserFunctionError(message.into().into())
}

fn type_at(call: &Context, position: i32) -> Result<Arc<Type>> {
    call.get_or_create_aux(position, |spelling| shown(spelling).parse::<Type>().map_err(|error| error.message))
}

/// What the reader would make of a stored value, or `None` if it would refuse it.
fn value(stored: ValueRef, ty: &Type) -> Option<Value> {
    match (stored, ty) {
        (ValueRef::Null, _) => return Some(Value::Null),
        (ValueRef::Integer(whole), Type::BigInt) => return Some(Value::Integer(whole)),
        (ValueRef::Real(real), Type::Double) => return Some(Value::Real(real)),
        (ValueRef::Text(day), Type::Date) if is_plain_date(day) => return Some(Value::Text(shown(stored))),
        (_, Type::Decimal { scale, .. }) if let Some(units) = units(stored, *scale) => {
            return fitted(i256::from_i128(units), ty);
        }
        _ => {}
    }
    let mut cells = Cells::new(ty, 1);
    cells.push(stored);
    let values = Some(cells.finish().0).filter(|values| values.is_valid(0))?;
    Some(match ty {
        Type::Boolean => Value::Integer(values.as_boolean().value(0).into()),
        Type::BigInt => Value::Integer(values.as_primitive::<Int64Type>().value(0)),
        Type::SmallInt | Type::Int => Value::Integer(text_at(&values, 0)?.parse().ok()?),
        Type::Double => Value::Real(values.as_primitive::<Float64Type>().value(0)),
        Type::Decimal { precision: ..=38, .. } => {
            blob(i256::from_i128(values.as_primitive::<Decimal128Type>().value(0)))
        }
        Type::Decimal { .. } => blob(values.as_primitive::<Decimal256Type>().value(0)),
        Type::Binary => Value::Blob(values.as_binary_view().value(0).to_vec()),
        Type::TimestampTz => Value::Text(text_at(&values, 0)?.trim_end_matches('Z').to_owned()),
        _ => Value::Text(text_at(&values, 0)?),
    })
}

fn is_plain_date(text: &[u8]) -> bool {
    let number =
        |digits: &[u8]| digits.iter().try_fold(0, |sum, digit| Some(sum * 10 + char::from(*digit).to_digit(10)?));
    let date = || {
        NaiveDate::from_ymd_opt(
            number(&text[..4]).filter(|year| *year > 0)? as i32,
            number(&text[5..7])?,
            number(&text[8..])?,
        )
    };
    matches!(text, [_, _, _, _, b'-', _, _, b'-', _, _]) && date().is_some()
}

fn blob(units: i256) -> Value {
    Value::Blob((units ^ i256::MIN).to_be_bytes().to_vec())
}

/// The digits of an integer or a decimal.
fn number(value: ValueRef) -> Result<Option<i256>> {
    match value {
        ValueRef::Null => Ok(None),
        ValueRef::Integer(whole) => Ok(Some(whole.into())),
        ValueRef::Blob(bytes) if let Ok(bytes) = bytes.try_into() => Ok(Some(i256::from_be_bytes(bytes) ^ i256::MIN)),
        other => Err(failure(format!("`{}` is not a whole number; correct the value", shown(other)))),
    }
}

fn fitted(units: i256, ty: &Type) -> Option<Value> {
    let whole = || units.to_i128().and_then(|whole| i64::try_from(whole).ok());
    match *ty {
        Type::Decimal { precision, .. } => {
            Decimal256Type::is_valid_decimal_precision(units, precision).then(|| blob(units))
        }
        Type::SmallInt => whole().filter(|whole| i16::try_from(*whole).is_ok()).map(Value::Integer),
        Type::Int => whole().filter(|whole| i32::try_from(*whole).is_ok()).map(Value::Integer),
        _ => whole().map(Value::Integer),
    }
}

/// Takes a symbol, two numbers that are each followed by their scale, and the result's type.
fn exact(call: &mut Context) -> Result<Value> {
    let (Some(a), Some(b)) = (number(call.get_raw(1))?, number(call.get_raw(3))?) else { return Ok(Value::Null) };
    let (a_scale, b_scale, ty): (u32, u32, _) = (call.get(2)?, call.get(4)?, type_at(call, 5)?);
    let scale = ty.digits().map_or(0, |(_, scale)| u32::from(scale));
    let power = |exponent| i256::from(10).checked_pow(exponent);
    let rescaled = |units: i256, from: u32| match scale.checked_sub(from) {
        Some(more) => units.checked_mul(power(more)?),
        None => quotient(units, power(from - scale)?),
    };
    if b == i256::ZERO && call.get_raw(0) == ValueRef::Text(b"/") {
        return Err(failure(DIVISION_BY_ZERO));
    }
    let result = || match call.get_raw(0) {
        ValueRef::Text(b"+") => rescaled(a, a_scale)?.checked_add(rescaled(b, b_scale)?),
        ValueRef::Text(b"-") => rescaled(a, a_scale)?.checked_sub(rescaled(b, b_scale)?),
        ValueRef::Text(b"*") => rescaled(a.checked_mul(b)?, a_scale + b_scale),
        _ => match (scale + b_scale).checked_sub(a_scale) {
            Some(shift) => quotient(a.checked_mul(power(shift)?)?, b),
            None => quotient(a, b.checked_mul(power(a_scale - scale - b_scale)?)?),
        },
    };
    let overflow = || failure(format!("overflow: a result is outside the range of {ty}; cast to a wider type first"));
    result().and_then(|units| fitted(units, &ty)).ok_or_else(overflow)
}

/// Rounded half away from zero.
fn quotient(units: i256, divisor: i256) -> Option<i256> {
    let half = divisor.checked_abs()?.checked_div(2.into())?;
    units.checked_add(half.checked_mul(units.signum())?)?.checked_div(divisor)
}

/// SQLite's own operators give NULL for NaN and for a division by zero.
fn float(call: &mut Context) -> Result<Option<f64>> {
    let (Some(a), Some(b)): (Option<f64>, Option<f64>) = (call.get(1)?, call.get(2)?) else { return Ok(None) };
    let result = match call.get_raw(0) {
        ValueRef::Text(b"+") => a + b,
        ValueRef::Text(b"-") => a - b,
        ValueRef::Text(b"*") => a * b,
        _ if b == 0.0 => return Err(failure(DIVISION_BY_ZERO)),
        _ => a / b,
    };
    if result.is_nan() || result.is_infinite() && a.is_finite() && b.is_finite() {
        return Err(failure("a result is NaN or past the range of a double; compute it in a `query`"));
    }
    Ok(Some(result))
}

struct Sum;

impl Aggregate<Option<i256>, Value> for Sum {
    fn init(&self, _: &mut Context) -> Result<Option<i256>> {
        Ok(None)
    }

    fn step(&self, call: &mut Context, sum: &mut Option<i256>) -> Result<()> {
        if let Some(units) = number(call.get_raw(0))? {
            *sum = Some(sum.unwrap_or_default().checked_add(units).ok_or_else(|| failure("overflow in a sum"))?);
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context, sum: Option<Option<i256>>) -> Result<Value> {
        Ok(sum.flatten().map_or(Value::Null, blob))
    }
}
