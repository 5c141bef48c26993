//! Rounding. It is exact for exact numbers, and takes a float to be what it is spelled as.

use arrow::array::ArrowNativeTypeOp;
use arrow::datatypes::{Decimal128Type, Decimal256Type, DecimalType, Float64Type};
use thalweg_connectors::value::Reason;
use thalweg_dsl::Type;

use super::call::known;
use super::rows::{Row, Tried};
use super::{Call, Function};
use crate::expression::Expression;
use crate::expression::arithmetic::{Direction, NARROW, decimal_for};
use crate::mistakes::{Checked, both};

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "round(number[, places])",
        help: "Rounds half away from zero, left of the point if `places` is negative. \
               A decimal gets a constant `places` as its scale; Data Services keeps the old one. \
               A quotient, or a multiple of one, is computed at these places and so rounded only once.",
        examples: &[("round(-2.5)", "-3"), ("round(1649, -2)", "1600"), ("round(2 / 3, 10)", "0.6666666667")],
        bind: |call| bind(call, Direction::Nearest),
    },
    Function {
        signature: "trunc(number[, places])",
        help: "As `round`, toward zero.",
        examples: &[("trunc(-7.86, 1)", "-7.8"), ("trunc(2 / 3, 6)", "0.666666")],
        bind: |call| bind(call, Direction::TowardZero),
    },
    Function {
        signature: "ceil(number)",
        help: "Rounds up to a whole number.",
        examples: &[("ceil(-12.223)", "-12")],
        bind: |call| bind(call, Direction::Up),
    },
    Function {
        signature: "floor(number)",
        help: "Rounds down to a whole number.",
        examples: &[("floor(-12.223)", "-13"), ("floor(9999999 / 10000000)", "0")],
        bind: |call| bind(call, Direction::Down),
    },
];

fn bind(call: &Call, direction: Direction) -> Checked<Expression> {
    let (value, places) = both(call.number(0), call.integer_or(1, 0))?;
    round(call, &value, places, direction)
}

pub fn round(call: &Call, value: &Expression, places: Expression, direction: Direction) -> Checked<Expression> {
    let constant = known(&places);
    let Some((precision, scale)) = value.ty.digits() else {
        let is_real = value.ty == Type::Real;
        let rows = call.rows([Ok(value.widen(&Type::Double)), Ok(places)])?;
        let rounded = move |row: Row<()>| round_float(row.native(0), row.integer(1), direction, is_real);
        return Ok(rows.values::<Float64Type, _>(Type::Double, rounded)?.widen(&value.ty));
    };
    if value.ty.is_integer() && constant >= Some(0) {
        return Ok(value.clone());
    }
    let wanted = match constant {
        Some(places) => places.clamp(0, (Type::MAX_PRECISION - (precision - scale)).into()) as u8,
        None => scale,
    };
    if constant >= Some(0)
        && let Some(quotient) = value.quotient_at(wanted, direction)
    {
        return Ok(quotient);
    }
    // Cutting off digits that lie further right changes no rounding.
    let further = if constant.is_some() { 0 } else { scale.max(18) + 1 };
    let value = value.quotient_at(further, Direction::TowardZero).unwrap_or_else(|| value.clone());
    let (digits, held) = value.ty.digits().unwrap_or_default();
    let wanted = if constant.is_some() { wanted } else { held - u8::from(held > scale) };
    let ty = decimal_for(digits - held + 1, wanted, digits);
    let rounded = if ty.digits() <= Some((NARROW, NARROW)) && digits <= NARROW {
        round_exact::<Decimal128Type>(call, &value, places, direction, ty)?
    } else {
        let wide = Type::Decimal { precision: Type::MAX_PRECISION, scale: wanted };
        round_exact::<Decimal256Type>(call, &value, places, direction, wide)?.convert(&ty)
    };
    Ok(if value.ty.is_integer() { rounded.convert(&Type::BigInt) } else { rounded })
}

fn round_exact<T: DecimalType<Native: From<i64>>>(
    call: &Call,
    value: &Expression,
    places: Expression,
    direction: Direction,
    ty: Type,
) -> Checked<Expression> {
    let ((_, scale), (precision, wanted)) = value.ty.digits().zip(ty.digits()).unwrap_or_default();
    let powers: Vec<T::Native> =
        (0..=T::MAX_PRECISION).map(|power| T::Native::from(10).pow_wrapping(power.into())).collect();
    let units = value.convert(&Type::Decimal { precision: T::MAX_PRECISION, scale });
    call.rows([Ok(units), Ok(places)])?.values::<T, _>(ty.clone(), move |row| -> Tried<T::Native> {
        let places = row.integer(1).clamp(-100, scale.min(wanted).into());
        let Some(dropped) = powers.get((i64::from(scale) - places) as usize) else { return Ok(T::Native::ZERO) };
        let kept = direction.divide(row.native(0), *dropped);
        let units = match (i64::from(wanted) - places) as usize {
            0 => kept,
            zeros => kept.zip(powers.get(zeros)).and_then(|(kept, power)| kept.mul_checked(*power).ok()),
        };
        let fitting = units.filter(|units| T::is_valid_decimal_precision(*units, precision));
        Ok(fitting.ok_or_else(|| Reason::Overflow(ty.clone()))?)
    })
}

/// Holds the number against the floats that are nearest to the candidates, so that 2.675 is a tie as it is in a `cast`.
fn round_float(number: f64, places: i64, direction: Direction, is_real: bool) -> Tried<f64> {
    const EXACT: [f64; 23] = {
        let (mut powers, mut at) = ([1.0; 23], 1);
        while at < powers.len() {
            powers[at] = powers[at - 1] * 10.0;
            at += 1;
        }
        powers
    };
    let float = |count: f64| {
        let float = match EXACT.get(places.unsigned_abs() as usize) {
            Some(power) if places < 0 => count * power,
            Some(power) => count / power,
            None => format!("{count}e{}", -places.clamp(-400, 400)).parse().unwrap_or(f64::NAN),
        };
        if is_real { f64::from(float as f32) } else { float }
    };
    let size = number.abs();
    let estimate = size / float(1.0);
    if !estimate.is_finite() || estimate >= if is_real { 1_i64 << 23 } else { 1 << 51 } as f64 {
        return Ok(number);
    }
    let near = (estimate + 0.5) as i64 as f64;
    let below = if float(near) > size { near - 1.0 } else { near };
    let away = match direction {
        Direction::Nearest => float(below + 0.5) <= size,
        Direction::TowardZero => false,
        Direction::Up | Direction::Down => float(below) < size && (number > 0.0) == (direction == Direction::Up),
    };
    let rounded = float(below + f64::from(u8::from(away)));
    // Adding zero turns -0 into 0.
    if rounded.is_finite() { Ok(rounded.copysign(number) + 0.0) } else { Err(Reason::Overflow(Type::Double).into()) }
}
