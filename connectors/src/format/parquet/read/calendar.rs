//! Spark's older ways to store moments: `INT96`, and the Julian calendar for days before 15 October 1582.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, FixedSizeBinaryArray, StringViewArray, TimestampMicrosecondArray};
use arrow::datatypes::{
    ArrowTimestampType, DataType, Date32Type, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType,
};
use chrono::{DateTime, NaiveDate};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::FileMetaData;

const JULIAN_DAY_OF_1970: i64 = 2_440_588;
const FIRST_GREGORIAN_DAY: i64 = -141_427;
const SECONDS_A_DAY: i64 = 86_400;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Calendars {
    pub julian: bool,
    pub julian_int96: bool,
}

impl Calendars {
    pub fn of(file: &FileMetaData) -> Self {
        let entry = |name: &str| {
            let mut entries = file.key_value_metadata()?.iter();
            entries.find(|entry| entry.key.strip_prefix("org.apache.spark.") == Some(name))
        };
        let version = entry("version").and_then(|entry| {
            let mut numbers = entry.value.as_ref()?.split('.').map(str::parse::<u32>);
            Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
        });
        Self {
            julian: entry("legacyDateTime").is_some() || version.is_some_and(|version| version < (3, 0)),
            julian_int96: entry("legacyINT96").is_some() || version.is_some_and(|version| version < (3, 1)),
        }
    }
}

/// How many days later the date of the same name lies in the Gregorian calendar.
fn shift(day: i64) -> i64 {
    if day >= FIRST_GREGORIAN_DAY {
        return 0;
    }
    // Years start in March here, so that a leap day is a year's last.
    let since_march_of_year_0 = day + 719_470;
    let year = (4 * since_march_of_year_0 + 3).div_euclid(1461);
    let day_of_year = since_march_of_year_0 - (1461 * year).div_euclid(4);
    let march = i32::try_from(year).ok().and_then(|year| NaiveDate::from_ymd_opt(year, 3, 1));
    march.map_or(0, |march| i64::from(march.to_epoch_days()) + day_of_year - day)
}

pub fn from_julian(array: ArrayRef) -> ArrayRef {
    fn moments<T: ArrowTimestampType>(array: &ArrayRef, per_day: i64) -> ArrayRef {
        let old = array.as_primitive::<T>();
        let new = old.unary::<_, T>(|moment| moment.saturating_add(shift(moment.div_euclid(per_day)) * per_day));
        Arc::new(new.with_timezone_opt(old.timezone()))
    }
    match array.data_type() {
        DataType::Date32 => {
            let days = array.as_primitive::<Date32Type>();
            Arc::new(days.unary::<_, Date32Type>(|day| day.saturating_add(shift(day.into()) as i32)))
        }
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            moments::<TimestampMillisecondType>(&array, SECONDS_A_DAY * 1000)
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            moments::<TimestampMicrosecondType>(&array, SECONDS_A_DAY * 1_000_000)
        }
        _ => array,
    }
}

/// Timestamps in microseconds or, if any is finer, all as text: no Arrow type has both the range and the digits.
pub fn int96(raw: &FixedSizeBinaryArray, julian: bool) -> Result<ArrayRef> {
    let moment = |bytes: &[u8]| {
        let nanoseconds = i64::from_le_bytes(*bytes.first_chunk()?);
        let day = i64::from(i32::from_le_bytes(*bytes.last_chunk()?)) - JULIAN_DAY_OF_1970;
        let day = if julian { day + shift(day) } else { day };
        let seconds = day * SECONDS_A_DAY + nanoseconds.div_euclid(1_000_000_000);
        Some((seconds, nanoseconds.rem_euclid(1_000_000_000)))
    };
    let out_of_range = || ParquetError::General("an INT96 timestamp is out of range".into());
    if raw.iter().flatten().filter_map(moment).all(|(_, nanoseconds)| nanoseconds % 1000 == 0) {
        let micros =
            |(seconds, nanoseconds): (i64, i64)| seconds.checked_mul(1_000_000)?.checked_add(nanoseconds / 1000);
        let micros = |bytes| moment(bytes).and_then(micros).ok_or_else(out_of_range);
        let values = raw.iter().map(|bytes| bytes.map(micros).transpose());
        return Ok(Arc::new(values.collect::<Result<TimestampMicrosecondArray>>()?));
    }
    let text =
        |(seconds, nanoseconds)| Some(DateTime::from_timestamp(seconds, nanoseconds as u32)?.naive_utc().to_string());
    let text = |bytes| moment(bytes).and_then(text).ok_or_else(out_of_range);
    Ok(Arc::new(raw.iter().map(|bytes| bytes.map(text).transpose()).collect::<Result<StringViewArray>>()?))
}
