//! Between numbers, and between them and booleans.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, BooleanArray, Int16Array, PrimitiveArray,
};
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int16Type, Int32Type,
    Int64Type, i256,
};
use thalweg_dsl::Type;

use super::{check_values, map_values};
use crate::types::to_arrow;
use crate::value::notation::float::Float;
use crate::value::notation::number::{Exact, Number, POWERS};
use crate::value::{Converted, Reason, Rounding};

pub fn convert(values: &ArrayRef, from: &Type, to: &Type, rounding: Rounding) -> Converted {
    let converted = match (from, to) {
        (Type::Boolean, _) => {
            let bits: Int16Array = values.as_boolean().iter().map(|value| value.map(i16::from)).collect();
            convert(&(Arc::new(bits) as ArrayRef), &Type::SmallInt, to, rounding)
        }
        (_, Type::Boolean) => to_boolean(values, from),
        (Type::Decimal { .. }, _) if to.digits().is_some() => between_exact(values, from, to, rounding),
        _ if from == to => Converted::exact(values.clone()),
        (Type::Real, Type::Double) => {
            map_values::<Float32Type, Float64Type>(values.as_primitive(), to, |real| Ok(real.into()))
        }
        (Type::Double, Type::Real) => {
            map_values::<Float64Type, Float32Type>(values.as_primitive(), to, |double| to_real(double, rounding))
        }
        (Type::Int, Type::Double) => {
            map_values::<Int32Type, Float64Type>(values.as_primitive(), to, |int| Ok(int.into()))
        }
        (Type::Real, _) => from_float::<Float32Type>(values.as_primitive(), to, rounding),
        (Type::Double, _) => from_float::<Float64Type>(values.as_primitive(), to, rounding),
        (_, Type::Real) => to_float::<Float32Type>(values, from, rounding),
        (_, Type::Double) => to_float::<Float64Type>(values, from, rounding),
        _ => between_exact(values, from, to, rounding),
    };
    converted.showing(values)
}

fn to_boolean(values: &ArrayRef, from: &Type) -> Converted {
    let mut converted = convert(values, from, &Type::SmallInt, Rounding::Refuse).then(|bits| {
        check_values::<Int16Type>(bits, &Type::SmallInt, |bit| matches!(bit, 0 | 1), |_| Reason::NotBoolean)
    });
    converted.faults.iter_mut().for_each(|fault| fault.reason = Reason::NotBoolean);
    converted.values = Arc::new(BooleanArray::from_unary(converted.values.as_primitive::<Int16Type>(), |bit| bit == 1));
    converted
}

/// A double that is a real, or is spelled as one, loses nothing.
fn to_real(double: f64, rounding: Rounding) -> Result<f32, Reason> {
    let real = double as f32;
    if f64::from(real) == double || double.is_nan() {
        Ok(real)
    } else if real.is_infinite() {
        Err(Reason::Overflow(Type::Real))
    } else if rounding == Rounding::HalfAwayFromZero || zmij::Buffer::new().format(real).parse() == Ok(double) {
        Ok(real)
    } else {
        Err(Reason::LosesDigits(Type::Real))
    }
}

/// Goes by the shortest spelling, so that 0.3 is 0.3.
fn from_float<F: ArrowPrimitiveType<Native: Float>>(
    values: &PrimitiveArray<F>,
    to: &Type,
    rounding: Rounding,
) -> Converted {
    let exact = Exact::of(to);
    let scale = usize::from(exact.scale);
    let factor = POWERS.get(scale).map_or(0.0, |power| *power as f64);
    let rounds_doubles = rounding != Rounding::Refuse && F::Native::TYPE == Type::Double && factor > 0.0;
    let units = |float: F::Native| {
        let scaled = float.into() * factor;
        let near = (scaled + 0.5_f64.copysign(scaled)) as i64;
        // At this size the spelling is within 0.005 units of `scaled`, so only near a tie can it round another way.
        let is_clear = rounds_doubles && scaled.abs() < 1e13 && (scaled - near as f64).abs() < 0.49;
        if (is_clear || F::Native::from_short(near, scale) == Some(float)) && exact.range.contains(&near.into()) {
            return Ok(near.into());
        }
        let mut buffer = zmij::Buffer::new();
        Number::split(buffer.format(float), b'.').ok_or_else(|| Reason::NotFinite(to.clone()))?.exact(&exact, rounding)
    };
    map_values::<F, Decimal256Type>(values, &decimal(to, true), units).then(|units| store(units, to))
}

fn to_float<T: ArrowPrimitiveType<Native: Float>>(values: &ArrayRef, from: &Type, rounding: Rounding) -> Converted {
    let scale = Exact::of(from).scale;
    let spelled =
        |units: i256| Number::split(&format!("{units}e-{scale}"), b'.').ok_or(Reason::NotNumber)?.float(rounding);
    let short = |units: i64| T::Native::from_short(units, scale.into()).map_or_else(|| spelled(units.into()), Ok);
    let long = |units: i128| units.try_into().map_or_else(|_| spelled(i256::from_i128(units)), short);
    if let Some(units) = values.as_primitive_opt::<Int64Type>() {
        return map_values::<_, T>(units, &T::Native::TYPE, short);
    }
    let units = store(values, &decimal(from, is_wide(values)));
    match units.values.as_primitive_opt::<Decimal128Type>() {
        Some(units) => map_values::<_, T>(units, &T::Native::TYPE, long),
        None => map_values::<Decimal256Type, T>(units.values.as_primitive(), &T::Native::TYPE, |units| {
            units.to_i128().map_or_else(|| spelled(units), long)
        }),
    }
}

fn between_exact(values: &ArrayRef, from: &Type, to: &Type, rounding: Rounding) -> Converted {
    let wide = is_wide(values) || matches!(to_arrow(to), DataType::Decimal256(..));
    let (units, scale) = (store(values, &decimal(from, wide)).values, Exact::of(from).scale);
    let rescaled = if wide {
        rescale::<Decimal256Type>(&units, scale, to, &decimal(to, wide), rounding, |units| units)
    } else {
        rescale::<Decimal128Type>(&units, scale, to, &decimal(to, wide), rounding, i256::as_i128)
    };
    rescaled.then(|units| store(units, to))
}

/// Brings units of `scale` to the scale and range of `to`, in an array of the type `held`.
fn rescale<T: ArrowPrimitiveType>(
    units: &ArrayRef,
    scale: u8,
    to: &Type,
    held: &Type,
    rounding: Rounding,
    native: fn(i256) -> T::Native,
) -> Converted {
    let exact = Exact::of(to);
    let (least, most) = (native(*exact.range.start()), native(*exact.range.end()));
    let factor = native(i256::from(10).wrapping_pow(scale.abs_diff(exact.scale).into()));
    let overflow = |_| Reason::Overflow(to.clone());
    if scale == exact.scale {
        return check_values::<T>(units, held, |units| (least <= units) & (units <= most), overflow);
    }
    if scale < exact.scale {
        let range = least.div_wrapping(factor)..=most.div_wrapping(factor);
        return map_values::<T, T>(units.as_primitive(), held, |units| {
            if range.contains(&units) { Ok(units.mul_wrapping(factor)) } else { Err(overflow(units)) }
        });
    }
    let half = factor.div_wrapping(native(i256::from(2)));
    map_values::<T, T>(units.as_primitive(), held, |units| {
        let cut = units.div_wrapping(factor);
        let rest = units.sub_wrapping(cut.mul_wrapping(factor));
        let rounded = match rounding {
            Rounding::HalfAwayFromZero if rest >= half => cut.add_wrapping(T::Native::ONE),
            Rounding::HalfAwayFromZero if rest.neg_wrapping() >= half => cut.sub_wrapping(T::Native::ONE),
            _ => cut,
        };
        if !(least..=most).contains(&rounded) {
            Err(overflow(units))
        } else if rounding == Rounding::Refuse && !rest.is_zero() {
            Err(Reason::LosesDigits(to.clone()))
        } else {
            Ok(rounded)
        }
    })
}

fn is_wide(values: &ArrayRef) -> bool {
    matches!(values.data_type(), DataType::Decimal256(..))
}

/// The decimal of 128 or 256 bits in which values of an exact type are worked on.
fn decimal(ty: &Type, wide: bool) -> Type {
    let precision = if wide { Type::MAX_PRECISION } else { DECIMAL128_MAX_PRECISION };
    Type::Decimal { precision, scale: ty.digits().unwrap_or_default().1 }
}

/// Moves units that are known to fit into the Arrow type of `to`.
fn store(units: &ArrayRef, to: &Type) -> Converted {
    fn from<F: ArrowPrimitiveType>(units: &ArrayRef, to: &Type, widen: impl Fn(F::Native) -> i256) -> Converted {
        let units = units.as_primitive::<F>();
        match to_arrow(to) {
            own if PrimitiveArray::<F>::is_compatible(&own) => {
                Converted::exact(Arc::new(units.clone().with_data_type(own)))
            }
            DataType::Int16 => map_values::<F, Int16Type>(units, to, |units| Ok(widen(units).as_i128() as i16)),
            DataType::Int32 => map_values::<F, Int32Type>(units, to, |units| Ok(widen(units).as_i128() as i32)),
            DataType::Int64 => map_values::<F, Int64Type>(units, to, |units| Ok(widen(units).as_i128() as i64)),
            DataType::Decimal128(..) => map_values::<F, Decimal128Type>(units, to, |units| Ok(widen(units).as_i128())),
            _ => map_values::<F, Decimal256Type>(units, to, |units| Ok(widen(units))),
        }
    }
    match units.data_type() {
        DataType::Int16 => from::<Int16Type>(units, to, i256::from),
        DataType::Int32 => from::<Int32Type>(units, to, i256::from),
        DataType::Int64 => from::<Int64Type>(units, to, i256::from),
        DataType::Decimal128(..) => from::<Decimal128Type>(units, to, i256::from_i128),
        _ => from::<Decimal256Type>(units, to, |units| units),
    }
}
