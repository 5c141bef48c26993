//! Functions of the calendar. Each takes a date or a timestamp.

use thalweg_connectors::value::Reason;
use thalweg_connectors::value::calendar::{self, DAY, SECOND, civil};
use thalweg_dsl::Type;

use super::rows::Tried;
use super::{Call, Function};
use crate::expression::Expression;
use crate::expression::arithmetic::Arithmetic;
use crate::mistakes::Checked;

/// The Julian Day Number of 1970-01-01.
const JULIAN_EPOCH: i32 = 2_440_588;

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "year(date)",
        help: "The year.",
        examples: &[("year('9999-12-31')", "9999")],
        bind: |call| of_day(call, |day| civil(day).0),
    },
    Function {
        signature: "quarter(date)",
        help: "1 to 4.",
        examples: &[("quarter('2024-04-01')", "2")],
        bind: |call| of_day(call, |day| civil(day).1.div_ceil(3) as i32),
    },
    Function {
        signature: "month(date)",
        help: "1 to 12.",
        examples: &[("month('2024-04-01')", "4")],
        bind: |call| of_day(call, |day| civil(day).1 as i32),
    },
    Function {
        signature: "day_in_month(date)",
        help: "1 to 31.",
        examples: &[("day_in_month('2024-02-29')", "29")],
        bind: |call| of_day(call, |day| civil(day).2 as i32),
    },
    Function {
        signature: "day_in_week(date)",
        help: "1 for Monday to 7 for Sunday.",
        examples: &[("day_in_week('2024-01-07')", "7")],
        bind: |call| of_day(call, day_in_week),
    },
    Function {
        signature: "day_in_year(date)",
        help: "1 to 366.",
        examples: &[("day_in_year('2024-12-31')", "366")],
        bind: |call| of_day(call, day_in_year),
    },
    Function {
        signature: "isweekend(date)",
        help: "1 on Saturday and Sunday, else 0.",
        examples: &[("isweekend('2024-01-07')", "1")],
        bind: |call| of_day(call, |day| i32::from(day_in_week(day) > 5)),
    },
    Function {
        signature: "week_in_month(date)",
        help: "1 for the days 1 to 7, and so on.",
        examples: &[("week_in_month('2024-05-08')", "2")],
        bind: |call| of_day(call, |day| civil(day).2.div_ceil(7) as i32),
    },
    Function {
        signature: "week_in_year(date[, kind])",
        help: "With `'WW'`, the default, week 1 is the first seven days. `'IW'` gives the ISO week.",
        examples: &[("week_in_year('2024-12-30')", "53"), ("week_in_year('2024-12-30', 'IW')", "1")],
        bind: |call| {
            let is_iso = |kind: &[&str]| match kind[0].to_ascii_uppercase().as_str() {
                "IW" => Ok(true),
                "WW" => Ok(false),
                _ => Err("the kind of week is 'WW' or 'IW'".into()),
            };
            let rows = call.rows([call.moment(0), call.text_or(1, "WW")])?.parsing(1..2, is_iso)?;
            rows.ints(|row| week_in_year(if *row.pattern { thursday(row.day(0)) } else { row.day(0) }))
        },
    },
    Function {
        signature: "fiscal_day(start, date)",
        help: "The day's number in a year that starts on `'MM.DD'`.",
        examples: &[("fiscal_day('03.01', '1999-04-20')", "51")],
        bind: |call| {
            let start = |given: &[&str]| {
                let numbers =
                    given[0].split_once('.').and_then(|(month, day)| month.parse().ok().zip(day.parse().ok()));
                let yearly = numbers.filter(|(month, day)| calendar::days(2001, *month, *day).is_some());
                Ok(yearly.ok_or("the start is a month and a day that every year has, such as '04.01'")?)
            };
            call.rows([call.text(0), call.moment(1)])?.parsing(0..1, start)?.ints(|row| -> Tried<i32> {
                let ((year, month, day), start) = (civil(row.day(1)), *row.pattern);
                let year = i64::from(year) - i64::from((month, day) < start);
                Ok(row.day(1) - calendar::day_of(midnight(year, start.0.into(), start.1.into())?) + 1)
            })
        },
    },
    Function {
        signature: "julian(date)",
        help: "The Julian Day Number.",
        examples: &[("julian('2000-01-01')", "2451545")],
        bind: |call| of_day(call, |day| day + JULIAN_EPOCH),
    },
    Function {
        signature: "julian_to_date(number)",
        help: "The reverse of `julian`.",
        examples: &[("julian_to_date(2451545)", "2000-01-01")],
        bind: |call| {
            let rows = call.rows([call.integer(0)])?;
            rows.moments(Type::Date, |row| Ok(row.integer(0).saturating_sub(JULIAN_EPOCH.into()).saturating_mul(DAY)))
        },
    },
    Function {
        signature: "add_months(date, months)",
        help: "Keeps the day if the new month has it. A month's last day stays the last, unlike with an interval.",
        examples: &[("add_months('2023-02-28', 1)", "2023-03-31"), ("add_months('2023-01-30', 1)", "2023-02-28")],
        bind: |call| {
            let rows = call.rows([call.moment(0), call.integer(1)])?;
            rows.moments(call.moment(0)?.ty, |row| add_months(row.moment(0), row.integer(1)))
        },
    },
    Function {
        signature: "last_date(date)",
        help: "The last day of the month.",
        examples: &[("last_date('2024-02-10')", "2024-02-29")],
        bind: |call| {
            call.rows([call.moment(0)])?.moments(Type::Date, |row| {
                let (year, month, day) = civil(row.day(0));
                Ok((i64::from(row.day(0)) + i64::from(month_length(year.into(), month) - day)) * DAY)
            })
        },
    },
    Function {
        signature: "make_date(year, month, day)",
        help: "A date from its parts.",
        examples: &[("make_date(2024, 2, 29)", "2024-02-29")],
        bind: |call| {
            let rows = call.rows([0, 1, 2].map(|index| call.integer(index)))?;
            rows.moments(Type::Date, |row| midnight(row.integer(0), row.integer(1), row.integer(2)))
        },
    },
    Function {
        signature: "make_time(hour, minute, second)",
        help: "A time from its parts. The second may have a fraction.",
        examples: &[("make_time(18, 5, 7.5)", "18:05:07.5")],
        bind: |call| {
            let rows = call.rows([call.integer(0), call.integer(1), in_micros(call, 2, SECOND)])?;
            rows.moments(Type::Time, |row| {
                let part = |index| u32::try_from(row.integer(index)).unwrap_or(u32::MAX);
                let minute = calendar::time(part(0), part(1), 0).filter(|_| (0..60 * SECOND).contains(&row.integer(2)));
                Ok(minute.ok_or("a day has no such time; correct the value")? + row.integer(2))
            })
        },
    },
    Function {
        signature: "concat_date_time(date, time)",
        help: "A timestamp from the day of the first and the time of the second.",
        examples: &[("concat_date_time('2024-03-09', '18:05:07')", "2024-03-09 18:05:07")],
        bind: |call| {
            let rows = call.rows([call.moment(0), call.moment_or_time(1)])?;
            rows.moments(Type::Timestamp, |row| Ok(i64::from(row.day(0)) * DAY + row.moment(1).rem_euclid(DAY)))
        },
    },
];

fn of_day(call: &Call, part: impl Fn(i32) -> i32 + Send + Sync + 'static) -> Checked<Expression> {
    call.rows([call.moment(0)])?.ints(move |row| part(row.day(0)))
}

/// An argument that counts a unit of this length, in microseconds. A float is rounded to them.
pub fn in_micros(call: &Call, index: usize, unit: i64) -> Checked<Expression> {
    let micros = Arithmetic::Multiply.apply(&call.number(index)?, &Expression::integer(unit));
    let micros = micros.ok_or_else(|| call.error_at(index, "this has too many decimal places"))?;
    Ok(if micros.ty.is_float() { micros.rounded_to(&Type::BigInt) } else { micros.convert(&Type::BigInt) })
}

#[inline]
pub fn day_in_week(day: i32) -> i32 {
    (day + 3).rem_euclid(7) + 1
}

#[inline]
pub fn day_in_year(day: i32) -> i32 {
    calendar::days(civil(day).0.unsigned_abs(), 1, 1).map_or(0, |first| day - first + 1)
}

#[inline]
pub fn week_in_year(day: i32) -> i32 {
    (day_in_year(day) + 6) / 7
}

/// The day that decides which year an ISO week belongs to.
#[inline]
pub fn thursday(day: i32) -> i32 {
    day + 4 - day_in_week(day)
}

#[inline]
pub fn midnight(year: i64, month: i64, day: i64) -> Tried<i64> {
    let [year, month, day] = [year, month, day].map(|part| u32::try_from(part).unwrap_or(0));
    let reason = || if (1..=9999).contains(&year) { Reason::NoSuchDay } else { Reason::YearOutOfRange };
    Ok(i64::from(calendar::days(year, month, day).ok_or_else(reason)?) * DAY)
}

#[inline]
fn month_length(year: i64, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(calendar::days(year as u32, 2, 29).is_some()),
        _ => 30 + ((month + month / 8) & 1),
    }
}

#[inline]
pub fn add_months(moment: i64, months: i64) -> Tried<i64> {
    let (year, month, day) = civil(calendar::day_of(moment));
    let count = months.saturating_add(i64::from(year) * 12 + i64::from(month) - 1);
    let (new_year, new_month) = (count.div_euclid(12), count.rem_euclid(12) + 1);
    let last = month_length(new_year, new_month as u32);
    let day = if day == month_length(year.into(), month) { last } else { day.min(last) };
    Ok(midnight(new_year, new_month, day.into())? + moment.rem_euclid(DAY))
}
