//! Between dates, times and timestamps. A wall clock is taken to be in UTC where a zone matters.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Date32Type, Time64MicrosecondType, TimestampMicrosecondType};
use thalweg_dsl::Type;

use super::{check_values, map_values};
use crate::value::calendar::{self, DAY, DAYS, MICROS};
use crate::value::notation::time::whole_seconds;
use crate::value::{Converted, Reason};

pub fn convert(values: &ArrayRef, from: &Type, to: &Type) -> Converted {
    let is_time = |micros| (0..DAY).contains(&micros);
    let not_time = |micros| if micros == DAY { Reason::EndOfDay } else { Reason::NotTime };
    match (from, to) {
        (_, Type::Time) => check_values::<Time64MicrosecondType>(values, to, is_time, not_time),
        (_, Type::Tims) => {
            map_values::<Time64MicrosecondType, Time64MicrosecondType>(values.as_primitive(), to, |micros| {
                if is_time(micros) { whole_seconds(micros) } else { Err(not_time(micros)) }
            })
        }
        (Type::Date, Type::Date | Type::Dats) => {
            check_values::<Date32Type>(values, to, |days| DAYS.contains(&days), |_| Reason::YearOutOfRange)
        }
        (Type::Date, _) => map_values::<Date32Type, TimestampMicrosecondType>(values.as_primitive(), to, |days| {
            if DAYS.contains(&days) { Ok(i64::from(days) * DAY) } else { Err(Reason::YearOutOfRange) }
        }),
        (_, Type::Date | Type::Dats) => {
            map_values::<TimestampMicrosecondType, Date32Type>(values.as_primitive(), to, |micros| match micros % DAY {
                _ if !MICROS.contains(&micros) => Err(Reason::YearOutOfRange),
                0 => Ok(calendar::day_of(micros)),
                _ => Err(Reason::LosesTime),
            })
        }
        _ => check_values::<TimestampMicrosecondType>(
            values,
            to,
            |micros| MICROS.contains(&micros),
            |_| Reason::YearOutOfRange,
        ),
    }
}
