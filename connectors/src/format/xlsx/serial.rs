//! Dates and times as a sheet counts them: in days, with the time as a fraction that is good to the millisecond.

use chrono::{NaiveDate, NaiveTime};

pub const MICROS_A_DAY: i64 = 86_400_000_000;
const MILLIS_A_DAY: i64 = 86_400_000;

/// The serial numbers of 1970-01-01.
const EPOCH_1900: i64 = 25_569;
const EPOCH_1904: i64 = 24_107;

/// The 1900 system counts a 29 February 1900, which never was. Programs disagree on the days up to it.
const FALSE_LEAP_DAY: i64 = 60;

/// The serial number of a moment, unless a cell would change it.
pub fn of_moment(micros: i64) -> Option<f64> {
    let micros = micros.checked_add(EPOCH_1900 * MICROS_A_DAY)?;
    of_time(micros).filter(|_| micros / MICROS_A_DAY > FALSE_LEAP_DAY)
}

pub fn of_time(micros: i64) -> Option<f64> {
    (micros % 1000 == 0).then(|| (micros / 1000) as f64 / MILLIS_A_DAY as f64)
}

/// A date, a time or both in the plain notation. `None` if the number stands for no day.
pub fn spell(serial: f64, is_1904: bool, wants_date: bool) -> Option<String> {
    let millis = Some(serial * MILLIS_A_DAY as f64).filter(|millis| *millis >= 0.0)?.round() as i64;
    let (day, millis) = (millis / MILLIS_A_DAY, (millis % MILLIS_A_DAY) as u32);
    let time = NaiveTime::from_num_seconds_from_midnight_opt(millis / 1000, millis % 1000 * 1_000_000)?;
    let since_1970 = match day {
        0 if !(is_1904 && wants_date) => return Some(time.to_string()),
        _ if is_1904 => day - EPOCH_1904,
        FALSE_LEAP_DAY => return Some("1900-02-29".into()),
        ..FALSE_LEAP_DAY => day + 1 - EPOCH_1900,
        _ => day - EPOCH_1900,
    };
    let date = NaiveDate::from_epoch_days(since_1970.try_into().ok()?)?;
    Some(if millis == 0 { date.to_string() } else { date.and_time(time).to_string() })
}

/// Hours, which may pass 24, with minutes and seconds.
pub fn spell_duration(serial: f64) -> String {
    let millis = (serial.abs() * MILLIS_A_DAY as f64).round() as u64;
    let (sign, seconds) = (if serial < 0.0 { "-" } else { "" }, millis / 1000);
    let fraction = if millis.is_multiple_of(1000) { String::new() } else { format!(".{:03}", millis % 1000) };
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
