//! Arithmetic that is exact or fails.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{Decimal128Type, Decimal256Type, DecimalType, Float64Type, Int64Type};
use datafusion::error::Result;
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::text_at;
use thalweg_dsl::Type;

use super::{Arguments, Expression, Faults, Kernel};

/// The digits that fit 128 bits. Wider decimals are slower, and few other tools read them.
pub const NARROW: u8 = 38;
/// A quotient has this many more places than its operands, until it has `USUAL_SCALE`.
const QUOTIENT_PLACES: u8 = 6;
/// Up to this scale, a narrow decimal has room for 20 digits before the point.
const USUAL_SCALE: u8 = 18;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    /// Both must be numbers. `None` for a product that has more places than any decimal.
    pub fn apply(self, left: &Expression, right: &Expression) -> Option<Expression> {
        let Some(((p, s), (q, t))) = digits(left).zip(digits(right)) else { return Some(self.on_floats(left, right)) };
        let (whole, scale) = match self {
            Self::Divide => {
                let scale = s.max(t).max((s.max(t) + QUOTIENT_PLACES).min(USUAL_SCALE));
                let ratio = Some(Arc::new([left.clone(), right.clone()]));
                return Some(Expression { ratio, ..divide(left, right, scale, Direction::Nearest) });
            }
            _ if left.ty.is_integer() && right.ty.is_integer() => return Some(self.on_integers(left, right)),
            Self::Multiply => ((p - s) + (q - t), Some(s + t).filter(|scale| *scale <= Type::MAX_PRECISION)?),
            _ => ((p - s).max(q - t) + 1, s.max(t)),
        };
        let ty = decimal_for(whole, scale, p.max(q));
        let (precision, _) = ty.digits()?;
        let operand = |value: &Expression, own: u8| {
            value.convert(&Type::Decimal { precision, scale: if self == Self::Multiply { own } else { scale } })
        };
        let can_fail = precision < whole + scale || self == Self::Remainder;
        let kernel = if precision <= NARROW {
            self.on_decimals::<Decimal128Type>(&ty, precision, can_fail)
        } else {
            self.on_decimals::<Decimal256Type>(&ty, precision, can_fail)
        };
        let ratio = if self == Self::Multiply { ratio_of_product(left, right) } else { None };
        Some(Expression { ratio, ..kernel.apply([operand(left, s), operand(right, t)], ty) })
    }

    fn checked<N: ArrowNativeTypeOp>(self, a: N, b: N) -> Option<N> {
        match self {
            Self::Add => a.add_checked(b).ok(),
            Self::Subtract => a.sub_checked(b).ok(),
            Self::Multiply => a.mul_checked(b).ok(),
            Self::Divide => a.div_checked(b).ok(),
            // The one remainder that wraps, that of the least number by -1, is rightly 0.
            Self::Remainder => (!b.is_zero()).then(|| a.mod_wrapping(b)),
        }
    }

    pub fn on_integers(self, left: &Expression, right: &Expression) -> Expression {
        let body = move |arguments: &Arguments| match self {
            Self::Add => self.each::<Int64Type>(arguments, &Type::BigInt, i64::checked_add),
            Self::Subtract => self.each::<Int64Type>(arguments, &Type::BigInt, i64::checked_sub),
            Self::Multiply => self.each::<Int64Type>(arguments, &Type::BigInt, i64::checked_mul),
            _ => self.each::<Int64Type>(arguments, &Type::BigInt, |a, b| self.checked(a, b)),
        };
        Kernel::fallible(self.symbol(), body).apply([left, right].map(|side| side.convert(&Type::BigInt)), Type::BigInt)
    }

    fn on_floats(self, left: &Expression, right: &Expression) -> Expression {
        // Infinity and NaN pass through, but finite numbers never make them.
        let finite =
            move |a: f64, b: f64| self.checked(a, b).filter(|c| c.is_finite() || !a.is_finite() || !b.is_finite());
        let body = move |arguments: &Arguments| self.each::<Float64Type>(arguments, &Type::Double, finite);
        Kernel::fallible(self.symbol(), body).apply([left, right].map(|side| side.widen(&Type::Double)), Type::Double)
    }

    fn on_decimals<T: DecimalType>(self, ty: &Type, precision: u8, can_fail: bool) -> Kernel {
        let ty = ty.clone();
        let body = move |arguments: &Arguments| match self {
            Self::Add if !can_fail => self.each::<T>(arguments, &ty, |a, b| Some(a.add_wrapping(b))),
            Self::Subtract if !can_fail => self.each::<T>(arguments, &ty, |a, b| Some(a.sub_wrapping(b))),
            Self::Multiply if !can_fail => self.each::<T>(arguments, &ty, |a, b| Some(a.mul_wrapping(b))),
            _ => self.each::<T>(arguments, &ty, |a, b| {
                self.checked(a, b).filter(|c| T::is_valid_decimal_precision(*c, precision))
            }),
        };
        Kernel { can_fail, ..Kernel::new(self.symbol(), body) }
    }

    /// Applies `operation` to each row's pair, and on a failure looks again to say which rows failed and why.
    fn each<T: ArrowPrimitiveType>(
        self,
        arguments: &Arguments,
        ty: &Type,
        operation: impl Fn(T::Native, T::Native) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        let (left, right) = (arguments.array(0)?, arguments.array(1)?);
        let pairs = || left.as_primitive::<T>().values().iter().zip(right.as_primitive::<T>().values());
        let mut failed = false;
        let attempt = |(a, b): (&T::Native, &T::Native)| {
            let result = operation(*a, *b);
            failed |= result.is_none();
            result.unwrap_or_default()
        };
        let values: Vec<T::Native> = pairs().map(attempt).collect();
        let nulls = NullBuffer::union(left.nulls(), right.nulls());
        let mut faults = Faults::new(values.len());
        for (row, (a, b)) in pairs().enumerate().take_while(|_| failed) {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) && operation(*a, *b).is_none() {
                let [a_text, b_text] = [&left, &right].map(|side| text_at(side, row).unwrap_or_default());
                let reason = if b.is_zero() {
                    "division by zero; guard it with `case`, or divide by `nullif(x, 0)`".to_owned()
                } else {
                    format!("overflow: the result does not fit {ty}; cast an operand to a wider decimal")
                };
                faults.push(row, Some(format!("{a_text} {} {b_text}", self.symbol())), reason);
            }
        }
        faults.or(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(to_arrow(ty))))
    }
}

/// The precision and scale of an exact number. An integer constant has only the digits that it shows.
fn digits(value: &Expression) -> Option<(u8, u8)> {
    match value.spelling() {
        Some(constant) if value.ty.is_integer() => Some((constant.trim_start_matches('-').len() as u8, 0)),
        _ => value.ty.digits(),
    }
}

/// The type for results of up to `whole` digits before the point. It may be smaller, and they then need a check:
/// narrow operands give a narrow result, unless its scale leaves too little room.
pub fn decimal_for(whole: u8, scale: u8, widest_operand: u8) -> Type {
    let most = if widest_operand <= NARROW && scale <= USUAL_SCALE { NARROW } else { Type::MAX_PRECISION };
    Type::Decimal { precision: whole.saturating_add(scale).clamp(1, most), scale }
}

/// Where a number goes that lies between two others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// A tie goes away from zero.
    Nearest,
    TowardZero,
    Up,
    Down,
}

impl Direction {
    /// The whole number for `a / b`. Dividing in 64 bits is several times faster, and mostly enough.
    #[inline(always)]
    pub fn divide<N: ArrowNativeTypeOp + From<i64>>(self, a: N, b: N) -> Option<N> {
        match (a.to_i64(), b.to_i64()) {
            (Some(a), Some(b)) if a > i64::MIN && b > i64::MIN => self.divide_as_is(a, b).map(N::from),
            _ => self.divide_as_is(a, b),
        }
    }

    #[inline(always)]
    fn divide_as_is<N: ArrowNativeTypeOp>(self, a: N, b: N) -> Option<N> {
        if b.is_zero() {
            return None;
        }
        let cut = a.div_wrapping(b);
        let size = |n: N| if n.is_lt(N::ZERO) { n.neg_wrapping() } else { n };
        let (rest, positive) = (size(a.sub_wrapping(cut.mul_wrapping(b))), a.is_lt(N::ZERO) == b.is_lt(N::ZERO));
        let away = match self {
            Self::Nearest => rest.is_ge(size(b).sub_wrapping(rest)),
            Self::TowardZero => false,
            Self::Up | Self::Down => !rest.is_zero() & (positive == (self == Self::Up)),
        };
        let step = N::usize_as(away.into());
        Some(cut.add_wrapping(if positive { step } else { step.neg_wrapping() }))
    }
}

impl Expression {
    /// Takes over the dividend and divisor from the same value in another type.
    pub fn as_quotient_like(&self, same: &Self) -> Self {
        Self { ratio: same.ratio.clone(), ..self.clone() }
    }

    /// A quotient of exact numbers once more, rounded only at `scale`. `None` for any other value.
    pub fn quotient_at(&self, scale: u8, direction: Direction) -> Option<Self> {
        let [left, right] = self.ratio.as_deref()?;
        let coarse = Some(Arc::new(divide(self, &Self::integer(1), scale, direction)));
        Some(Self { coarse, ..divide(left, right, scale, direction) })
    }

    /// A quotient of exact numbers once more, with the digits that a number of this type keeps.
    pub(super) fn quotient_for(&self, ty: &Type) -> Option<Self> {
        let [left, right] = self.ratio.as_deref().filter(|_| ty.is_number())?;
        match ty.digits() {
            Some((_, scale)) => self.quotient_at(scale, Direction::Nearest),
            None => {
                let coarse = Some(Arc::new(Self { ratio: None, ..self.clone() }.rounded_to(&Type::Double)));
                Some(Self { coarse, ..Arithmetic::Divide.on_floats(left, right) })
            }
        }
    }
}

/// A quotient times a factor is a quotient too, as in `round(part / whole * 100, 6)`.
fn ratio_of_product(left: &Expression, right: &Expression) -> Option<Arc<[Expression; 2]>> {
    let ([dividend, divisor], factor) = match (left.ratio.as_deref(), right.ratio.as_deref()) {
        (Some(ratio), None) => (ratio, right),
        (None, Some(ratio)) => (ratio, left),
        _ => return None,
    };
    let (precision, scale) = digits(dividend)?;
    let dividend = Arithmetic::Multiply.apply(&dividend.convert(&Type::Decimal { precision, scale }), factor)?;
    Some(Arc::new([dividend, divisor.clone()]))
}

/// The quotient of exact numbers, rounded at `scale`.
fn divide(left: &Expression, right: &Expression, scale: u8, direction: Direction) -> Expression {
    let ((p, s), (q, t)) = (digits(left).unwrap_or_default(), digits(right).unwrap_or_default());
    // One side is multiplied by a power of ten, so that whole numbers divide to the wanted scale.
    let shift = i32::from(scale) + i32::from(t) - i32::from(s);
    let needed = (i32::from(p) + shift.max(0)).max(i32::from(q) - shift.min(0));
    let precision = if needed < NARROW.into() && scale <= NARROW { NARROW } else { Type::MAX_PRECISION };
    let work = Type::Decimal { precision, scale };
    let kernel = match precision {
        NARROW => quotient::<Decimal128Type>(work.clone(), shift, direction),
        _ => quotient::<Decimal256Type>(work.clone(), shift, direction),
    };
    let operands = [(left, s), (right, t)].map(|(side, scale)| side.convert(&Type::Decimal { precision, scale }));
    let whole = p - s + t + u8::from(shift < 0);
    kernel.apply(operands, work).convert(&decimal_for(whole, scale, p.max(q)))
}

fn quotient<T: DecimalType<Native: From<i64>>>(ty: Type, shift: i32, direction: Direction) -> Kernel {
    let power = |exponent: i32| T::Native::from(10).pow_checked(exponent.max(0).unsigned_abs()).ok();
    let factors = power(shift).zip(power(-shift));
    // Narrow operands were chosen for having room.
    let times = |n: T::Native, factor| match T::MAX_PRECISION {
        NARROW => Some(n.mul_wrapping(factor)),
        _ => n.mul_checked(factor).ok(),
    };
    let rounded = move |a: T::Native, b: T::Native| {
        let quotient = direction.divide(times(a, factors?.0)?, times(b, factors?.1)?);
        quotient.filter(|c| T::is_valid_decimal_precision(*c, T::MAX_PRECISION))
    };
    let name = match direction {
        Direction::Nearest => "/",
        Direction::TowardZero => "divide_toward_zero",
        Direction::Up => "divide_up",
        Direction::Down => "divide_down",
    };
    Kernel::fallible(name, move |arguments| Arithmetic::Divide.each::<T>(arguments, &ty, rounded))
}
