//! The Gregorian calendar, in days and microseconds since 1970.
//!
//! Years are counted from March inside, so that a leap day comes last.

use std::hint::select_unpredictable as select;
use std::ops::RangeInclusive;

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// The years 1 to 9999.
pub const DAYS: RangeInclusive<i32> = -719_162..=2_932_896;
pub const MICROS: RangeInclusive<i64> = *DAYS.start() as i64 * DAY..=(*DAYS.end() as i64 + 1) * DAY - 1;

/// Days from 1 March of the year 0 to 1970.
const EPOCH: i32 = 719_468;
const DAYS_IN_400_YEARS: i32 = 146_097;

/// `None` unless the years 1 to 9999 have such a day.
#[inline(always)]
pub fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    let (days, exists) = days_and_existence(year, month, day);
    exists.then_some(days)
}

/// As [`days`], with no branch and no table, so that many dates can be worked out at once.
#[inline(always)]
pub fn days_and_existence(year: u32, month: u32, day: u32) -> (i32, bool) {
    // Exact for numbers of four digits.
    let hundreds = |number: u32| number.wrapping_mul(5243) >> 19;
    let is_leap = year & select(hundreds(year).wrapping_mul(100) == year, 15, 3) == 0;
    let length = select(month == 2, 28 + u32::from(is_leap), 30 + ((month ^ month >> 3) & 1));
    let exists = (year.wrapping_sub(1) < 9999) & (month.wrapping_sub(1) < 12) & (day.wrapping_sub(1) < length);
    let (year, month) =
        (year.wrapping_sub(u32::from(month < 3)) & 0x3fff, select(month < 3, month.wrapping_add(12), month & 15));
    let century = hundreds(year);
    let days = year * 1461 / 4 - century + century / 4 + (979 * month).wrapping_sub(2919) / 32 + (day & 31);
    (days as i32 - 1 - EPOCH, exists)
}

/// The year, month and day.
#[inline(always)]
pub fn civil(days: i32) -> (i32, u32, u32) {
    let (cycles, days) = if DAYS.contains(&days) {
        (0, days)
    } else {
        (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS))
    };
    let quarter_days = 4 * (days + EPOCH) as u32 + 3;
    let century = quarter_days / DAYS_IN_400_YEARS as u32;
    let in_century = (quarter_days % DAYS_IN_400_YEARS as u32) | 3;
    let in_year = in_century % 1461 / 4;
    let month_and_day = 2141 * in_year + 197_913;
    let next_year = u32::from(in_year >= 306);
    let year = (100 * century + in_century / 1461 + next_year) as i32 + 400 * cycles;
    (year, (month_and_day >> 16) - 12 * next_year, (month_and_day & 0xffff) / 2141 + 1)
}

/// Microseconds since midnight, if a day has such a time.
#[inline(always)]
pub fn time(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60).then(|| i64::from(hour * 3600 + minute * 60 + second) * SECOND)
}

/// The hour, minute, second and microsecond of a moment or a time.
#[inline(always)]
pub fn clock(micros: i64) -> [u32; 4] {
    let micros = micros.rem_euclid(DAY);
    let seconds = (micros / SECOND) as u32;
    [seconds / 3600, seconds / 60 % 60, seconds % 60, (micros % SECOND) as u32]
}

#[inline(always)]
pub fn day_of(micros: i64) -> i32 {
    micros.div_euclid(DAY) as i32
}
