//! Arithmetic on dates, timestamps and intervals. A whole number counts days.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Date32Array, Int32Array, Int64Array, IntervalMonthDayNanoArray};
use arrow::compute::binary;
use arrow::compute::kernels::numeric;
use arrow::datatypes::{
    Date32Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, TimestampMicrosecondType,
};
use datafusion::error::Result;
use thalweg_dsl::Type;

use super::arithmetic::Arithmetic;
use super::convert::common_type;
use super::{Expression, Faults, Kernel};

pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The years 1 to 9999, in days since 1970.
const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;

/// `None` where the operator has no meaning for these types.
pub fn apply(operator: Arithmetic, left: &Expression, right: &Expression) -> Option<Expression> {
    use Arithmetic::{Add, Multiply, Subtract};
    let (a, b) = (left.ty.plain(), right.ty.plain());
    Some(match operator {
        Add if b.is_moment() && !a.is_moment() => return apply(Add, right, left),
        Multiply if b == Type::Interval && a.is_integer() => return apply(Multiply, right, left),
        Multiply if a == Type::Interval && b.is_integer() => times(left, right),
        Subtract if a == Type::Date && b == Type::Date => days_between(left, right),
        Subtract if a.is_moment() && b.is_moment() => {
            let ty = common_type(&a, &b)?;
            time_between(&left.convert(&ty), &right.convert(&ty))
        }
        Add if a == Type::Date && b.is_integer() => add_days(left, right),
        Subtract if a == Type::Date && b.is_integer() => {
            add_days(left, &Subtract.apply(&Expression::integer(0), right)?)
        }
        Add | Subtract if a.is_moment() && b.is_integer() => {
            return apply(operator, left, &times(&interval(IntervalMonthDayNano::new(0, 1, 0)), right));
        }
        Add | Subtract if b == Type::Interval && (a.is_moment() || a == Type::Interval) => {
            let whole_days =
                |value: &ArrayRef| value.as_primitive::<IntervalMonthDayNanoType>().value(0).nanoseconds == 0;
            let moved = shift(operator, &left.convert(if a == Type::Date { &Type::Timestamp } else { &a }), right);
            if right.as_constant().is_some_and(whole_days) { moved.convert(&a) } else { moved }
        }
        _ => return None,
    })
}

pub fn interval(value: IntervalMonthDayNano) -> Expression {
    Expression::constant(Arc::new(IntervalMonthDayNanoArray::from(vec![value])), Type::Interval)
}

/// An interval's length in microseconds, with 30 days to the month. Intervals compare by it.
pub fn micros(interval: &Expression) -> Expression {
    let kernel = Kernel::new("microseconds", |arguments| {
        let length = |span: IntervalMonthDayNano| {
            let days = i64::from(span.months) * 30 + i64::from(span.days);
            days.saturating_mul(MICROS_PER_DAY).saturating_add(span.nanoseconds / 1000)
        };
        let lengths: Int64Array = arguments.array(0)?.as_primitive::<IntervalMonthDayNanoType>().unary(length);
        Ok(Arc::new(lengths))
    });
    kernel.apply([interval.clone()], Type::BigInt)
}

/// The dates or timestamps, unless one lies outside the years 1 to 9999.
pub fn within_calendar(moments: ArrayRef) -> Result<ArrayRef> {
    let mut faults = Faults::new(moments.len());
    let mut check = |row: usize, day: i64| {
        if !DAYS.contains(&day) && moments.is_valid(row) {
            faults.push(row, None, "overflow: the result lies outside the years 1 to 9999");
        }
    };
    if let Some(dates) = moments.as_primitive_opt::<Date32Type>() {
        dates.values().iter().enumerate().for_each(|(row, day)| check(row, (*day).into()));
    } else if let Some(times) = moments.as_primitive_opt::<TimestampMicrosecondType>() {
        times.values().iter().enumerate().for_each(|(row, time)| check(row, time.div_euclid(MICROS_PER_DAY)));
    }
    faults.or(moments)
}

fn add_days(date: &Expression, days: &Expression) -> Expression {
    let kernel = Kernel::fallible("+", |arguments| {
        let (dates, days) = (arguments.array(0)?, arguments.array(1)?);
        let later = |date: i32, days: i64| days.saturating_add(date.into()).try_into().unwrap_or(i32::MAX);
        let dates: Date32Array = binary(dates.as_primitive::<Date32Type>(), days.as_primitive::<Int64Type>(), later)?;
        within_calendar(Arc::new(dates))
    });
    kernel.apply([date.clone(), days.convert(&Type::BigInt)], Type::Date)
}

fn days_between(later: &Expression, earlier: &Expression) -> Expression {
    let kernel = Kernel::new("-", |arguments| {
        let (a, b) = (arguments.array(0)?, arguments.array(1)?);
        let days: Int32Array =
            binary(a.as_primitive::<Date32Type>(), b.as_primitive::<Date32Type>(), i32::wrapping_sub)?;
        Ok(Arc::new(days))
    });
    kernel.apply([later.clone(), earlier.clone()], Type::Int)
}

fn time_between(later: &Expression, earlier: &Expression) -> Expression {
    let kernel = Kernel::new("-", |arguments| {
        let (a, b) = (arguments.array(0)?, arguments.array(1)?);
        let [a, b] = [&a, &b].map(|side| side.as_primitive::<TimestampMicrosecondType>());
        let spans: IntervalMonthDayNanoArray = binary(a, b, |a, b| {
            let micros = a.wrapping_sub(b);
            IntervalMonthDayNano::new(0, (micros / MICROS_PER_DAY) as i32, micros % MICROS_PER_DAY * 1000)
        })?;
        Ok(Arc::new(spans))
    });
    kernel.apply([later.clone(), earlier.clone()], Type::Interval)
}

fn shift(operator: Arithmetic, moment: &Expression, by: &Expression) -> Expression {
    let shift = if operator == Arithmetic::Add { numeric::add } else { numeric::sub };
    let kernel = Kernel::fallible(operator.symbol(), move |arguments| {
        within_calendar(shift(&arguments.array(0)?, &arguments.array(1)?)?)
    });
    kernel.apply([moment.clone(), by.clone()], moment.ty.clone())
}

fn times(interval: &Expression, factor: &Expression) -> Expression {
    let kernel = Kernel::fallible("*", |arguments| {
        let (spans, factors) = (arguments.array(0)?, arguments.array(1)?);
        let scaled = |span: IntervalMonthDayNano, factor: i64| {
            let part = |part: i32| factor.checked_mul(part.into())?.try_into().ok();
            Some(IntervalMonthDayNano::new(part(span.months)?, part(span.days)?, factor.checked_mul(span.nanoseconds)?))
        };
        let mut faults = Faults::new(spans.len());
        let pairs = spans.as_primitive::<IntervalMonthDayNanoType>().iter().zip(factors.as_primitive::<Int64Type>());
        let each = |(row, (span, factor))| {
            scaled(span?, factor?).or_else(|| {
                faults.push(row, None, "overflow: the interval is too long");
                None
            })
        };
        let spans: IntervalMonthDayNanoArray = pairs.enumerate().map(each).collect();
        faults.or(Arc::new(spans))
    });
    kernel.apply([interval.clone(), factor.convert(&Type::BigInt)], Type::Interval)
}
