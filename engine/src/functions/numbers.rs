//! Functions of numbers.

use arrow::array::ArrowNativeTypeOp;
use arrow::datatypes::{Decimal128Type, Decimal256Type, DecimalType, Float32Type, Float64Type, Int64Type, i256};
use thalweg_connectors::value::Reason;
use thalweg_dsl::Type;

use super::call::known;
use super::rows::{Row, Tried};
use super::{Call, Function};
use crate::expression::Expression;
use crate::expression::arithmetic::{Arithmetic, Direction, NARROW, decimal_for};
use crate::mistakes::{Checked, both};
use crate::typing::arithmetic;

pub const NO_NUMBER: &str = "the result is not a finite number; guard the call with `case`";

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "abs(number)",
        help: "The number without its sign.",
        examples: &[("abs(-12.50)", "12.50")],
        bind: abs,
    },
    Function {
        signature: "sign(number)",
        help: "-1, 0 or 1. NaN gives NULL.",
        examples: &[("sign(-0.001)", "-1")],
        bind: |call| {
            let rows = call.rows([call.double(0)])?;
            rows.ints(|row| row.native::<f64>(0).partial_cmp(&0.0).map(|order| order as i32))
        },
    },
    Function {
        signature: "mod(dividend, divisor)",
        help: "The remainder, with the dividend's sign. Also written `dividend % divisor`.",
        examples: &[("mod(-7.5, 2)", "-1.5")],
        bind: |call| arithmetic(Arithmetic::Remainder, &call.arguments[0], &call.arguments[1], call.span),
    },
    Function {
        signature: "power(base, exponent)",
        help: "Also written `base ^ exponent`. It is exact for an integer exponent if the base is whole, \
               or if the exponent is constant and the result has at most 38 places. Otherwise it is a double. \
               An exponent that varies by row cannot be negative for a whole base.",
        examples: &[("power(3, 39)", "4052555153018976267"), ("power(1.05, 3)", "1.157625"), ("power(10, -2)", "0.01")],
        bind: power,
    },
    Function {
        signature: "log(number[, other])",
        help: "The logarithm to base 10, as a double. With two arguments, the first is the base.",
        examples: &[("log(1000)", "3.0"), ("log(2, 8)", "3.0")],
        bind: |call| {
            let base = if call.has(1) { call.double(0) } else { Ok(Expression::integer(10).widen(&Type::Double)) };
            on_doubles(call, [base, call.double(call.arguments.len() - 1)], |base, number| match base {
                2.0 => number.log2(),
                ..=0.0 => f64::NAN,
                _ => number.log10() / base.log10(),
            })
        },
    },
];

fn abs(call: &Call) -> Checked<Expression> {
    let value = call.number(0)?;
    let (ty, rows) = (value.ty.clone(), call.rows([Ok(value)])?);
    match ty {
        Type::Real => rows.values::<Float32Type, _>(ty, |row| row.native::<f32>(0).abs()),
        Type::Double => rows.values::<Float64Type, _>(ty, |row| row.native::<f64>(0).abs()),
        Type::Decimal { precision: ..=NARROW, .. } => {
            rows.values::<Decimal128Type, _>(ty, |row| row.native::<i128>(0).wrapping_abs())
        }
        Type::Decimal { .. } => rows.values::<Decimal256Type, _>(ty, |row| row.native::<i256>(0).wrapping_abs()),
        _ => rows.values::<Int64Type, _>(Type::BigInt, |row| -> Tried<i64> {
            Ok(row.integer(0).checked_abs().ok_or(Reason::Overflow(Type::BigInt))?)
        }),
    }
}

/// Infinity and NaN pass through, but finite numbers never make them.
fn on_doubles(call: &Call, arguments: [Checked<Expression>; 2], compute: fn(f64, f64) -> f64) -> Checked<Expression> {
    call.rows(arguments)?.values::<Float64Type, _>(Type::Double, move |row| -> Tried<f64> {
        let (a, b): (f64, f64) = (row.native(0), row.native(1));
        Ok(Some(compute(a, b)).filter(|c| c.is_finite() || !a.is_finite() || !b.is_finite()).ok_or(NO_NUMBER)?)
    })
}

fn power(call: &Call) -> Checked<Expression> {
    let (base, exponent) = both(call.number(0), call.number(1))?;
    let exact = match known(&exponent) {
        _ if !exponent.ty.is_integer() => None,
        Some(negative @ ..0) => {
            let base = base.ty.digits().map(|(_, scale)| base.convert(&Type::Decimal { precision: NARROW, scale }));
            let power = base.and_then(|base| exact_power(call, &base, Expression::integer(negative.saturating_neg())));
            power.transpose()?.and_then(|power| reciprocal(&power)).map(Ok)
        }
        _ => exact_power(call, &base, exponent),
    };
    exact.unwrap_or_else(|| on_doubles(call, [call.double(0), call.double(1)], f64::powf))
}

/// Of a constant, if a decimal holds it exactly.
fn reciprocal(constant: &Expression) -> Option<Expression> {
    constant.as_constant()?;
    let quotient = Arithmetic::Divide.apply(&Expression::integer(1), constant)?;
    (0..=NARROW).find_map(|scale| {
        let [up, down] = [Direction::Up, Direction::Down].map(|direction| quotient.quotient_at(scale, direction));
        down.filter(|down| down.as_constant().is_some() && Some(down) == up.as_ref())
    })
}

/// `None` if no decimal has enough places.
fn exact_power(call: &Call, base: &Expression, exponent: Expression) -> Option<Checked<Expression>> {
    let (precision, scale) = base.ty.digits()?;
    let times = |digits: u8| match known(&exponent) {
        Some(exponent) => u8::try_from(exponent.saturating_mul(digits.into())).unwrap_or(u8::MAX),
        None => u8::MAX * digits.min(1),
    };
    let places = Some(times(scale)).filter(|places| *places <= NARROW)?;
    let ty = decimal_for(times(precision - scale).max(1), places, precision);
    Some(if base.ty.is_integer() {
        call.rows([Ok(base.clone()), Ok(exponent)]).and_then(|rows| {
            rows.values::<Int64Type, _>(Type::BigInt, |row| raise(row.integer(0), row, &Type::BigInt, |_| true))
        })
    } else if precision <= NARROW && ty.digits()?.0 <= NARROW {
        decimal_power::<Decimal128Type>(call, base, exponent, places).map(|power| power.convert(&ty))
    } else {
        decimal_power::<Decimal256Type>(call, base, exponent, places).map(|power| power.convert(&ty))
    })
}

fn decimal_power<T: DecimalType>(
    call: &Call,
    base: &Expression,
    exponent: Expression,
    places: u8,
) -> Checked<Expression> {
    let held = |scale| Type::Decimal { precision: T::MAX_PRECISION, scale };
    let (base, ty) = (base.convert(&held(base.ty.digits().unwrap_or_default().1)), held(places));
    call.rows([Ok(base), Ok(exponent)])?.values::<T, _>(ty.clone(), move |row| {
        raise(row.native::<T::Native>(0), row, &ty, |units| T::is_valid_decimal_precision(units, T::MAX_PRECISION))
    })
}

fn raise<N: ArrowNativeTypeOp>(units: N, row: Row<()>, ty: &Type, fits: impl Fn(N) -> bool) -> Tried<N> {
    let exponent = match row.integer(1) {
        ..0 => {
            return Err("a whole base has no whole power here; write `1 / power(x, -n)`, or cast it to double".into());
        }
        // Only 0, 1 and -1 have such powers, and for them only the parity counts.
        exponent => u32::try_from(exponent).unwrap_or(u32::MAX - u32::from(exponent % 2 == 0)),
    };
    Ok(units.pow_checked(exponent).ok().filter(|units| fits(*units)).ok_or_else(|| Reason::Overflow(ty.clone()))?)
}
