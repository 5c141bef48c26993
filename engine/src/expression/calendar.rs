//! Arithmetic on dates, timestamps and intervals. A whole number counts days.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Date32Array, Int32Array, Int64Array, IntervalMonthDayNanoArray, TimestampMicrosecondArray,
};
use arrow::compute::binary;
use arrow::compute::kernels::numeric;
use arrow::datatypes::{
    Date32Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, TimestampMicrosecondType,
};
use datafusion::error::Result;
use thalweg_connectors::value::calendar::{self, DAY, DAYS, MICROS};
use thalweg_dsl::Type;

use super::arithmetic::Arithmetic;
use super::convert::common_type;
use super::{Expression, Faults, Kernel};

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
            days.saturating_mul(DAY).saturating_add(span.nanoseconds / 1000)
        };
        let lengths: Int64Array = arguments.array(0)?.as_primitive::<IntervalMonthDayNanoType>().unary(length);
        Ok(Arc::new(lengths))
    });
    kernel.apply([interval.clone()], Type::BigInt)
}

/// The same length in days and less, in which form intervals sort as they compare.
pub fn in_days(interval: &Expression) -> Expression {
    let kernel = Kernel::new("in_days", |arguments| {
        let spans: IntervalMonthDayNanoArray = arguments.array(0)?.as_primitive::<Int64Type>().unary(of_micros);
        Ok(Arc::new(spans))
    });
    kernel.apply([micros(interval)], Type::Interval)
}

pub fn of_micros(micros: i64) -> IntervalMonthDayNano {
    IntervalMonthDayNano::new(0, (micros / DAY) as i32, micros % DAY * 1000)
}

/// The dates or timestamps, unless one lies outside the years 1 to 9999.
fn within_calendar(moments: ArrayRef) -> Result<ArrayRef> {
    let mut faults = Faults::new(moments.len());
    let mut check = |row: usize, is_within: bool| {
        if !is_within && moments.is_valid(row) {
            faults.push(row, None, "overflow: the result lies outside the years 1 to 9999");
        }
    };
    if let Some(dates) = moments.as_primitive_opt::<Date32Type>() {
        dates.values().iter().enumerate().for_each(|(row, day)| check(row, DAYS.contains(day)));
    } else if let Some(times) = moments.as_primitive_opt::<TimestampMicrosecondType>() {
        times.values().iter().enumerate().for_each(|(row, time)| check(row, MICROS.contains(time)));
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
        let spans: IntervalMonthDayNanoArray = binary(a, b, |a, b| of_micros(a.wrapping_sub(b)))?;
        Ok(Arc::new(spans))
    });
    kernel.apply([later.clone(), earlier.clone()], Type::Interval)
}

fn shift(operator: Arithmetic, moment: &Expression, by: &Expression) -> Expression {
    let is_later = operator == Arithmetic::Add;
    let kernel = Kernel::fallible(operator.symbol(), move |arguments| {
        let (moments, spans) = (arguments.array(0)?, arguments.array(1)?);
        let Some(times) = moments.as_primitive_opt::<TimestampMicrosecondType>() else {
            let combine = if is_later { numeric::add } else { numeric::sub };
            return Ok(combine(&moments, &spans)?);
        };
        let sign = if is_later { 1 } else { -1 };
        let move_by = |time, span| moved(time, span, sign).unwrap_or(i64::MAX);
        let times: TimestampMicrosecondArray =
            binary(times, spans.as_primitive::<IntervalMonthDayNanoType>(), move_by)?;
        within_calendar(Arc::new(times.with_data_type(moments.data_type().clone())))
    });
    kernel.apply([moment.clone(), by.clone()], moment.ty.clone())
}

/// Months come first. A day that the new month lacks becomes its last.
#[inline]
fn moved(mut time: i64, span: IntervalMonthDayNano, sign: i64) -> Option<i64> {
    if span.months != 0 {
        let (year, month, day) = calendar::civil(calendar::day_of(time));
        let count = i64::from(year) * 12 + i64::from(month) - 1 + sign * i64::from(span.months);
        let (year, month) = (u32::try_from(count / 12).ok()?, u32::try_from(count % 12).ok()? + 1);
        let day = (day.min(28)..=day).rev().find_map(|day| calendar::days(year, month, day))?;
        time = i64::from(day) * DAY + time.rem_euclid(DAY);
    }
    let length = i64::from(span.days).checked_mul(DAY)?.checked_add(span.nanoseconds / 1000)?;
    time.checked_add(length.checked_mul(sign)?)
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
