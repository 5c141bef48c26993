//! Brings Arrow types from elsewhere into the one that the engine uses for each type.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{
    DataType, Date32Type, Date64Type, Decimal32Type, Decimal64Type, Decimal128Type, Int64Type, IntervalMonthDayNano,
    IntervalMonthDayNanoType, Time64MicrosecondType, Time64NanosecondType, TimeUnit, TimestampMicrosecondType,
    TimestampNanosecondType,
};
use arrow::temporal_conversions::{time64ns_to_time, timestamp_ns_to_datetime};
use thalweg_dsl::Type;

use super::{convert, map_values, refuse_all};
use crate::types::to_arrow;
use crate::value::{Converted, Reason, Rounding, calendar};

/// Leaves alone what a nested value holds, and a decimal that is stored wider than it needs.
pub fn normalise(values: &ArrayRef, ty: &Type) -> Converted {
    use DataType as A;
    let own = to_arrow(ty);
    match values.data_type() {
        same if *same == own => Converted::exact(values.clone()),
        A::List(_) | A::Struct(_) | A::Map(..) | A::Decimal256(..) => Converted::exact(values.clone()),
        A::Dictionary(..) => {
            let dictionary = values.as_any_dictionary();
            // Text is taken as views, so that no entry is copied for each of its rows.
            let entries = dictionary.values();
            // A dictionary that far outnumbers the rows is shared by many blocks, and too costly to convert for each.
            let as_views = ty.is_text() && entries.len() <= 4 * values.len();
            let entries = if as_views { convert(entries, ty, Rounding::Refuse).values } else { entries.clone() };
            take(&entries, dictionary.keys(), None).map_or_else(|_| refuse_all(values, ty), |all| normalise(&all, ty))
        }
        A::RunEndEncoded(_, runs) => lossless(values, runs.data_type(), ty).then(|all| normalise(all, ty)),
        A::Decimal32(..) => {
            let wide = values.as_primitive::<Decimal32Type>().unary::<_, Decimal128Type>(i128::from);
            Converted::exact(Arc::new(wide.with_data_type(own)))
        }
        A::Decimal64(..) => {
            let wide = values.as_primitive::<Decimal64Type>().unary::<_, Decimal128Type>(i128::from);
            Converted::exact(Arc::new(wide.with_data_type(own)))
        }
        A::Date64 => map_values::<Date64Type, Date32Type>(values.as_primitive(), ty, |millis| {
            const DAY: i64 = calendar::DAY / 1000;
            if millis % DAY == 0 {
                (millis / DAY).try_into().map_err(|_| Reason::YearOutOfRange)
            } else {
                Err(Reason::LosesTime)
            }
        }),
        A::Timestamp(unit, _) | A::Time32(unit) | A::Time64(unit) | A::Duration(unit) => rescale(values, *unit, ty),
        A::LargeList(item) | A::FixedSizeList(item, _) | A::ListView(item) | A::LargeListView(item) => {
            lossless(values, &A::List(item.clone()), ty)
        }
        _ => lossless(values, &own, ty),
    }
}

/// Only text holds nanoseconds, so they must not pass through one of the engine's times.
pub fn spell_nanoseconds(values: &ArrayRef) -> Option<ArrayRef> {
    let text: StringViewArray = match values.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
            let zone = if zone.is_some() { "Z" } else { "" };
            let spell = |nanos: Option<i64>| Some(format!("{}{zone}", timestamp_ns_to_datetime(nanos?)?));
            values.as_primitive::<TimestampNanosecondType>().iter().map(spell).collect()
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            let spell = |nanos: Option<i64>| {
                nanos.map(|nanos| time64ns_to_time(nanos).map_or_else(|| nanos.to_string(), |time| time.to_string()))
            };
            values.as_primitive::<Time64NanosecondType>().iter().map(spell).collect()
        }
        _ => return None,
    };
    Some(Arc::new(text))
}

/// For the pairs of types between which Arrow's cast changes no value.
fn lossless(values: &ArrayRef, to: &DataType, ty: &Type) -> Converted {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(values, to, &options).map_or_else(|_| refuse_all(values, ty), Converted::exact)
}

fn rescale(values: &ArrayRef, unit: TimeUnit, ty: &Type) -> Converted {
    let nanos_per_unit: i64 = match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    };
    let micros = |count: i64| match unit {
        TimeUnit::Nanosecond if count % 1000 == 0 => Ok(count / 1000),
        TimeUnit::Nanosecond => Err(Reason::FinerThanMicrosecond),
        _ => count.checked_mul(nanos_per_unit / 1000).ok_or(Reason::YearOutOfRange),
    };
    let counts = match values.data_type() {
        DataType::Time32(_) => lossless(values, &DataType::Int32, ty).values,
        _ => values.clone(),
    };
    let counts = lossless(&counts, &DataType::Int64, &Type::BigInt).values;
    let counts = counts.as_primitive::<Int64Type>();
    let converted = match ty {
        Type::Time => map_values::<_, Time64MicrosecondType>(counts, ty, micros),
        Type::Interval => map_values::<_, IntervalMonthDayNanoType>(counts, ty, |count| {
            let nanos = count.checked_mul(nanos_per_unit).ok_or(Reason::Overflow(Type::Interval))?;
            Ok(IntervalMonthDayNano::new(0, 0, nanos))
        }),
        _ => map_values::<_, TimestampMicrosecondType>(counts, ty, micros),
    };
    converted.showing(values)
}
