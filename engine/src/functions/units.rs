//! Functions that are told a unit of time.

use arrow::datatypes::{Decimal128Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use thalweg_connectors::value::Reason;
use thalweg_connectors::value::calendar::{DAY, SECOND, civil, day_of};
use thalweg_dsl::Type;

use super::dates::{add_months, day_in_week, day_in_year, in_micros, midnight, thursday, week_in_year};
use super::rows::Tried;
use super::{Call, Function};
use crate::expression::convert::common_type;
use crate::expression::{Expression, calendar};
use crate::mistakes::Checked;

const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const WEEK: i64 = 7 * DAY;
/// 1969-12-29, from which weeks count.
const MONDAY: i64 = -3 * DAY;

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "date_part(unit, value)",
        help: "A part of a date, timestamp, time or interval, also written `extract(unit from value)`. \
               The value may come first, as in Data Services. The units are `year` (`YY`), `quarter`, `month` (`MM`), \
               `week` (ISO), `day` (`DD`, `D`), `hour` (`HH`, `H`), `minute` (`MI`, `M`), `second` (`SS`, `S`), \
               `millisecond` and `microsecond`, which include the seconds. This function alone also has \
               `isoyear`, `doy`, `dow` (Sunday is 0), `isodow` (Sunday is 7) and `epoch` (seconds since 1970).",
        examples: &[
            ("extract(hour from timestamp '9999-12-31 18:05:07')", "18"),
            ("date_part('2024-03-09', 'MM')", "3"),
        ],
        bind: date_part,
    },
    Function {
        signature: "date_trunc(unit, value)",
        help: "The start of the unit in which a date, timestamp or time lies, in the same type. Weeks start on Monday.",
        examples: &[("date_trunc('quarter', timestamp '9999-12-31 18:05:07')", "9999-10-01 00:00:00")],
        bind: date_trunc,
    },
    Function {
        signature: "date_bin(stride, timestamp[, origin])",
        help: "The start of the timestamp's stride. Strides count from the origin, or from 1970.",
        examples: &[("date_bin(interval '15 minutes', timestamp '2024-03-09 18:20:07')", "2024-03-09 18:15:00")],
        bind: date_bin,
    },
    Function {
        signature: "date_diff(from, to, unit)",
        help: "How many whole units pass from the first moment to the second. `'M'` is minutes and `'MM'` months.",
        examples: &[
            ("date_diff('2024-01-31', '2024-03-30', 'D')", "59"),
            ("date_diff('2024-01-31', '2024-03-30', 'MM')", "1"),
        ],
        bind: |call| {
            let rows =
                call.rows([call.moment(0), call.moment(1), call.text(2)])?.parsing(2..3, |name| unit(name[0]))?;
            rows.values::<Int64Type, _>(Type::BigInt, |row| -> Tried<i64> {
                let (from, to) = (row.moment(0), row.moment(1));
                Ok(match *row.pattern {
                    Unit::Micros(DAY) => (to - from) / DAY,
                    Unit::Micros(length) => (to - from) / length,
                    Unit::Months(length) if from <= to => months_between(from, to)? / length,
                    Unit::Months(length) => -months_between(to, from)? / length,
                })
            })
        },
    },
    Function {
        signature: "num_to_interval(number, unit)",
        help: "An interval of that many weeks, days or shorter units.",
        examples: &[("timestamp '2024-03-09 00:00:00' + num_to_interval(1.5, 'D')", "2024-03-10 12:00:00")],
        bind: |call| {
            let rows = call.rows([in_micros(call, 0, SECOND), call.text(1)])?.parsing(1..2, fixed_unit)?;
            rows.values::<IntervalMonthDayNanoType, _>(Type::Interval, |row| -> Tried<IntervalMonthDayNano> {
                let millionths = i128::from(row.integer(0)) * i128::from(*row.pattern);
                if millionths % i128::from(SECOND) != 0 {
                    return Err(Reason::FinerThanMicrosecond.into());
                }
                let micros =
                    i64::try_from(millionths / i128::from(SECOND)).map_err(|_| Reason::Overflow(Type::Interval))?;
                Ok(calendar::of_micros(micros))
            })
        },
    },
    Function {
        signature: "interval_to_char(interval, unit)",
        help: "How many whole units an interval has, as text. An integer counts days, and a month has 30.",
        examples: &[("interval_to_char(date '2024-03-09' - date '2024-03-07', 'H')", "48")],
        bind: |call| {
            let length = match call.arguments[0].value.ty.is_integer() {
                true => in_micros(call, 0, DAY),
                false => interval(call, 0).map(|interval| calendar::micros(&interval)),
            };
            let rows = call.rows([length, call.text(1)])?.parsing(1..2, fixed_unit)?;
            Ok(rows.values::<Int64Type, _>(Type::BigInt, |row| row.integer(0) / row.pattern)?.convert(&Type::Text))
        },
    },
];

/// By its length.
#[derive(Clone, Copy)]
enum Unit {
    Months(i64),
    Micros(i64),
}

fn unit(name: &str) -> Tried<Unit> {
    let lower = name.to_ascii_lowercase();
    Ok(match lower.strip_suffix('s').filter(|singular| singular.len() > 2).unwrap_or(&lower) {
        "year" | "yy" | "yyyy" => Unit::Months(12),
        "quarter" => Unit::Months(3),
        "month" | "mm" => Unit::Months(1),
        "week" => Unit::Micros(WEEK),
        "day" | "dd" | "d" => Unit::Micros(DAY),
        "hour" | "hh" | "hh24" | "h" => Unit::Micros(HOUR),
        "minute" | "mi" | "m" => Unit::Micros(MINUTE),
        "second" | "ss" | "s" => Unit::Micros(SECOND),
        "millisecond" => Unit::Micros(1000),
        "microsecond" => Unit::Micros(1),
        _ => {
            let units = "year, quarter, month, week, day, hour, minute, second, millisecond or microsecond";
            return Err(format!("`{name}` is not a unit of time; use {units}").into());
        }
    })
}

fn fixed_unit(name: &[&str]) -> Tried<i64> {
    match unit(name[0])? {
        Unit::Micros(length) => Ok(length),
        Unit::Months(_) => Err("months differ in length; use days or a shorter unit, or `add_months`".into()),
    }
}

fn interval(call: &Call, index: usize) -> Checked<Expression> {
    let given = &call.arguments[index];
    match given.value.spelling().filter(|_| given.untyped) {
        Some(text) => crate::typing::literal::interval(&text, None, &given.span),
        None => given.expect(&Type::Interval),
    }
}

/// Where the unit and the value stand.
fn places(call: &Call) -> (usize, usize) {
    let is_unit = |index: usize| call.arguments[index].value.ty.is_text() && call.moment_or_time(index).is_err();
    if !call.arguments[0].value.ty.is_text() || is_unit(1) && !is_unit(0) { (1, 0) } else { (0, 1) }
}

fn of_clock(unit: Unit, is_time: bool) -> Tried<Unit> {
    if is_time && !matches!(unit, Unit::Micros(..DAY)) { Err("a time has no such unit".into()) } else { Ok(unit) }
}

fn date_part(call: &Call) -> Checked<Expression> {
    let (name, at) = places(call);
    let is_interval = call.arguments[at].value.ty == Type::Interval;
    let value = if is_interval { interval(call, at) } else { call.moment_or_time(at) };
    if call.arguments[name].value.spelling().is_some_and(|name| name.eq_ignore_ascii_case("epoch")) {
        let (value, ty) = (value?, Type::Decimal { precision: 19, scale: 6 });
        let (is_date, micros) = (value.ty == Type::Date, if is_interval { calendar::micros(&value) } else { value });
        let seconds = call.rows([Ok(micros)])?.values::<Decimal128Type, _>(ty, |row| i128::from(row.moment(0)))?;
        return Ok(if is_date { seconds.convert(&Type::BigInt) } else { seconds });
    }
    let is_time = value.as_ref().is_ok_and(|value| value.ty == Type::Time);
    let rows = call.rows([call.text(name), value])?;
    if is_interval {
        return rows.parsing(0..1, |name| unit(name[0]))?.values::<Int64Type, _>(Type::BigInt, |row| {
            let IntervalMonthDayNano { months, days, nanoseconds } = row.native(1);
            match *row.pattern {
                Unit::Months(12) => i64::from(months) / 12,
                Unit::Months(length) => i64::from(months) % 12 / length,
                Unit::Micros(length @ DAY..) => i64::from(days) / (length / DAY),
                Unit::Micros(HOUR) => nanoseconds / 1000 / HOUR,
                Unit::Micros(length) => on_clock(nanoseconds / 1000, length),
            }
        });
    }
    rows.parsing(0..1, move |name| part(name[0], is_time))?.ints(|row| match *row.pattern {
        Part::OfDay(part) => part(row.day(1)),
        Part::OfClock(length) => on_clock(row.moment(1).rem_euclid(DAY), length) as i32,
    })
}

enum Part {
    OfDay(fn(i32) -> i32),
    OfClock(i64),
}

fn part(name: &str, is_time: bool) -> Tried<Part> {
    Ok(Part::OfDay(match name.to_ascii_lowercase().as_str() {
        "isoyear" if !is_time => |day| civil(thursday(day)).0,
        "doy" if !is_time => day_in_year,
        "dow" if !is_time => |day| day_in_week(day) % 7,
        "isodow" if !is_time => day_in_week,
        "epoch" => return Err("`epoch` has another type than the other parts, so it must be a constant".into()),
        _ => match of_clock(unit(name)?, is_time)? {
            Unit::Months(12) => |day| civil(day).0,
            Unit::Months(3) => |day| civil(day).1.div_ceil(3) as i32,
            Unit::Months(_) => |day| civil(day).1 as i32,
            Unit::Micros(WEEK) => |day| week_in_year(thursday(day)),
            Unit::Micros(DAY) => |day| civil(day).2 as i32,
            Unit::Micros(length) => return Ok(Part::OfClock(length)),
        },
    }))
}

fn on_clock(micros: i64, length: i64) -> i64 {
    match length {
        HOUR => micros / HOUR,
        MINUTE => micros % HOUR / MINUTE,
        _ => micros % MINUTE / length,
    }
}

fn date_trunc(call: &Call) -> Checked<Expression> {
    let (name, at) = places(call);
    let value = call.moment_or_time(at);
    let ty = value.as_ref().map_or(Type::Date, |value| value.ty.clone());
    let is_time = ty == Type::Time;
    let rows = call.rows([call.text(name), value])?.parsing(0..1, move |name| of_clock(unit(name[0])?, is_time))?;
    rows.moments(ty, |row| match *row.pattern {
        Unit::Micros(length) => Ok(row.moment(1) - (row.moment(1) - MONDAY).rem_euclid(length)),
        Unit::Months(length) => {
            let (year, month, _) = civil(row.day(1));
            midnight(year.into(), (month - (month - 1) % length as u32).into(), 1)
        }
    })
}

fn date_bin(call: &Call) -> Checked<Expression> {
    let origin = if call.has(2) { call.moment(2) } else { Ok(Expression::integer(0)) };
    let rows = call.rows([interval(call, 0), call.moment(1), origin])?;
    let ty = common_type(&call.moment(1)?.ty, &Type::Timestamp).unwrap_or(Type::Timestamp);
    rows.moments(ty, |row| {
        let (IntervalMonthDayNano { months, days, nanoseconds }, moment, origin) =
            (row.native(0), row.moment(1), row.moment(2));
        match (i64::from(months), i64::from(days).saturating_mul(DAY).saturating_add(nanoseconds / 1000)) {
            (0, length @ 1..) => Ok(moment.saturating_sub((moment - origin).rem_euclid(length))),
            (length @ 1.., 0) => add_months(origin, months_between(origin, moment)?.div_euclid(length) * length),
            _ => Err("a stride is longer than zero, and has either months or shorter units".into()),
        }
    })
}

/// The most months that can be added to `from` without passing `to`.
fn months_between(from: i64, to: i64) -> Tried<i64> {
    let count = |moment| {
        let (year, month, _) = civil(day_of(moment));
        i64::from(year) * 12 + i64::from(month)
    };
    let months = count(to) - count(from);
    Ok(months - i64::from(add_months(from, months)? > to))
}
