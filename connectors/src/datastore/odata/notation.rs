//! How OData spells values: in a reply, in a URL and in a request's body.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE};
use chrono::{NaiveDate, NaiveDateTime};
use thalweg_dsl::Type;

use super::facts::Version;
use crate::datastore::ObjectColumn;
use crate::format::json::Respell;
use crate::value::{Reason, calendar};

/// Brings the values of a reply into their plain spelling, whichever version sent them.
pub fn respelling(ty: &Type) -> Option<Respell> {
    match ty {
        Type::Date | Type::Timestamp => Some(|value, out| moment(value, false, out)),
        Type::TimestampTz => Some(|value, out| moment(value, true, out)),
        Type::Time => Some(time),
        Type::Binary => Some(binary),
        Type::Real => Some(float::<f32>),
        Type::Double => Some(float::<f64>),
        Type::Interval => Some(duration),
        _ => None,
    }
}

/// `/Date(1420529121547+0060)/` has the milliseconds on a wall clock, and the minutes by which that is ahead of UTC.
fn moment(value: &str, zoned: bool, out: &mut String) -> Result<(), String> {
    let Some(inner) = value.strip_prefix("/Date(").and_then(|rest| rest.strip_suffix(")/")) else {
        out.push_str(value);
        return Ok(());
    };
    let sign = inner.bytes().rposition(|byte| byte == b'+' || byte == b'-').filter(|at| *at > 0);
    let (millis, ahead) = sign.map_or((inner, "0"), |at| inner.split_at(at));
    let (Ok(millis), Ok(ahead)) = (millis.parse::<i64>(), ahead.parse::<i16>()) else {
        return Err("not a date: OData writes one as /Date(1395752399000)/".to_owned());
    };
    if ahead != 0 && !zoned {
        return Err("it has an offset from UTC, although `$metadata` declares none".to_owned());
    }
    let micros = millis.saturating_sub(i64::from(ahead) * 60_000).saturating_mul(1000);
    if !calendar::MICROS.contains(&micros) {
        return Err(Reason::YearOutOfRange.to_string());
    }
    let (year, month, day) = calendar::civil(calendar::day_of(micros));
    push_pairs(out, [("", year as u32 / 100), ("", year as u32 % 100), ("-", month), ("-", day)]);
    if zoned || micros % calendar::DAY != 0 {
        out.push(' ');
        push_clock(out, micros);
    }
    out.extend(zoned.then_some('Z'));
    Ok(())
}

fn push_pairs<const N: usize>(out: &mut String, pairs: [(&str, u32); N]) {
    for (before, pair) in pairs {
        out.push_str(before);
        out.extend([pair / 10, pair % 10].map(|digit| char::from(b'0' + digit as u8)));
    }
}

fn push_clock(out: &mut String, micros: i64) {
    let [hour, minute, second, fraction] = calendar::clock(micros);
    push_pairs(out, [("", hour), (":", minute), (":", second)]);
    if fraction != 0 {
        push_pairs(out, [(".", fraction / 10_000), ("", fraction / 100 % 100), ("", fraction % 100)]);
    }
}

/// V2 writes a time of day as the duration since midnight, such as `PT11H33M55S`.
fn time(value: &str, out: &mut String) -> Result<(), String> {
    if !value.starts_with('P') {
        out.push_str(value);
        return Ok(());
    }
    let since = crate::value::parse_interval(value).filter(|since| since.months == 0);
    let nanos =
        since.map(|since| i128::from(since.days) * i128::from(calendar::DAY) * 1000 + i128::from(since.nanoseconds));
    match nanos.and_then(|nanos| Some((i64::try_from(nanos / 1000).ok()?, nanos % 1000))) {
        Some((micros @ 0..calendar::DAY, 0)) => push_clock(out, micros),
        Some((0..calendar::DAY, _)) => return Err(Reason::FinerThanMicrosecond.to_string()),
        Some((calendar::DAY, 0)) => return Err("24:00:00 is the start of the next day, which a time cannot say".into()),
        _ => return Err("not a time of day: OData writes one as PT23H59M59S".to_owned()),
    }
    Ok(())
}

/// OData has one sign before the whole, where the plain spelling has one for each part.
fn duration(value: &str, out: &mut String) -> Result<(), String> {
    let Some(size) = value.strip_prefix('-') else {
        out.push_str(value);
        return Ok(());
    };
    for character in size.chars() {
        let starts_part = character.is_ascii_digit() && out.ends_with(|last: char| last.is_ascii_alphabetic());
        out.extend(starts_part.then_some('-').into_iter().chain([character]));
    }
    Ok(())
}

/// V2 has the standard alphabet, and V4 the one for URLs.
fn binary(value: &str, out: &mut String) -> Result<(), String> {
    let standard = value.trim_end_matches('=').replace('-', "+").replace('_', "/");
    let bytes = STANDARD_NO_PAD.decode(standard).map_err(|cause| format!("not base64: {cause}"))?;
    bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}")).map_err(|cause| cause.to_string())
}

/// Services print floats with more digits than they have.
fn float<F>(value: &str, out: &mut String) -> Result<(), String>
where
    F: std::str::FromStr + Into<f64> + zmij::Float + Copy,
{
    match value.parse::<F>() {
        Ok(float) if float.into().is_finite() => out.push_str(zmij::Buffer::new().format(float)),
        _ => out.push_str(value),
    }
    Ok(())
}

/// A value in a filter or a key, from its plain spelling. `None` if the property cannot have it.
pub fn literal(column: &ObjectColumn, plain: &str, version: Version) -> Option<String> {
    let quoted = || format!("'{}'", plain.replace('\'', "''"));
    let v2_or_bare = |before: &str, value: &str, after: &str| match version {
        Version::V2 => format!("{before}{value}{after}"),
        Version::V4 => value.to_owned(),
    };
    Some(match (&column.ty, column.native.as_str()) {
        (_, "Edm.Guid") => {
            let guid = uuid::Uuid::try_parse(plain).ok()?;
            v2_or_bare("guid'", &guid.hyphenated().to_string(), "'")
        }
        (ty, "Edm.String") if ty.is_text() => quoted(),
        (ty, enumeration) if ty.is_text() => format!("{enumeration}{}", quoted()),
        (Type::BigInt, _) => v2_or_bare("", plain, "L"),
        (Type::Decimal { .. }, _) => v2_or_bare("", shortest(plain), "M"),
        (Type::Real | Type::Double, _) if plain.ends_with(char::is_alphabetic) => not_finite(plain).to_owned(),
        (Type::Real, _) => v2_or_bare("", plain, "f"),
        (Type::Double, _) => v2_or_bare("", plain, "d"),
        (Type::Date, _) => v2_or_bare("datetime'", plain, "T00:00:00'"),
        (Type::Timestamp, _) => v2_or_bare("datetime'", &plain.replace(' ', "T"), "'"),
        (Type::TimestampTz, _) => v2_or_bare("datetimeoffset'", &plain.replace(' ', "T"), "'"),
        (Type::Time, _) if version == Version::V2 => format!("time'{}'", since_midnight(plain)),
        (Type::Interval, _) => format!("duration'{}'", signed_once(plain)),
        (Type::Binary, _) if version == Version::V2 => format!("X'{}'", plain.to_uppercase()),
        (Type::Binary, _) => format!("binary'{}'", URL_SAFE.encode(bytes(plain))),
        _ => plain.to_owned(),
    })
}

/// The JSON string for a value that is not text, a boolean or a small integer, from its plain spelling.
pub fn in_body(ty: &Type, plain: &str, version: Version) -> String {
    match (ty, version) {
        (Type::Decimal { .. }, _) => shortest(plain).to_owned(),
        (Type::Real | Type::Double, _) => not_finite(plain).to_owned(),
        (_, Version::V2) if let Some(millis) = whole_millis(ty, plain) => {
            format!("/Date({millis}{})/", if *ty == Type::TimestampTz { "+0000" } else { "" })
        }
        (Type::Timestamp | Type::TimestampTz, _) => plain.replace(' ', "T"),
        (Type::Time, Version::V2) => since_midnight(plain),
        (Type::Interval, _) => signed_once(plain),
        (Type::Binary, Version::V2) => STANDARD.encode(bytes(plain)),
        (Type::Binary, Version::V4) => URL_SAFE.encode(bytes(plain)),
        _ => plain.to_owned(),
    }
}

fn whole_millis(ty: &Type, plain: &str) -> Option<i64> {
    let moment = match ty {
        Type::Date => plain.parse::<NaiveDate>().ok()?.into(),
        Type::Timestamp | Type::TimestampTz => {
            NaiveDateTime::parse_from_str(plain.trim_end_matches('Z'), "%F %T%.f").ok()?
        }
        _ => return None,
    };
    let micros = moment.and_utc().timestamp_micros();
    (micros % 1000 == 0).then_some(micros / 1000)
}

/// Zeros at the end could exceed a variable scale's precision.
fn shortest(decimal: &str) -> &str {
    if decimal.contains('.') { decimal.trim_end_matches('0').trim_end_matches('.') } else { decimal }
}

fn not_finite(float: &str) -> &str {
    match float.parse::<f64>() {
        Ok(f64::INFINITY) => "INF",
        Ok(f64::NEG_INFINITY) => "-INF",
        _ => float,
    }
}

fn since_midnight(time: &str) -> String {
    format!("PT{}S", time.replacen(':', "H", 1).replacen(':', "M", 1))
}

/// Parts with different signs stay as they are, for the service to refuse.
fn signed_once(interval: &str) -> String {
    let parts = interval.matches(['M', 'D', 'H', 'S']).count();
    if interval.matches('-').count() == parts { format!("-{}", interval.replace('-', "")) } else { interval.to_owned() }
}

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).filter_map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok()).collect()
}
