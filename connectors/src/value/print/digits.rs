//! Spells numbers, dates and times.
//!
//! Digits are made eight at a time in one word, which is stored whole and then cut, so no branch depends on a length.

use crate::value::calendar;
use crate::value::notation::float::Float;
use crate::value::notation::number::POWERS;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const EIGHT: u64 = POWERS[8];

/// `00` to `99`, the first digit in the low byte.
const PAIRS: [u16; 128] = {
    let mut pairs = [0; 128];
    let mut number = 0;
    while number < 100 {
        pairs[number as usize] = u16::from_le_bytes([b'0' + number / 10, b'0' + number % 10]);
        number += 1;
    }
    pairs
};

#[inline(always)]
fn pair(number: u32) -> u64 {
    PAIRS[number as usize % PAIRS.len()].into()
}

/// The eight digits of a number below 10^8 as the values 0 to 9, the first in the low byte.
#[inline(always)]
fn spread(number: u64) -> u64 {
    let number = number as u32;
    let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}

/// Appends the first `length` of `bytes`.
#[inline(always)]
fn put<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// A number of at most `width` digits, where `width` is 1 to 8.
#[inline(always)]
pub fn padded(out: &mut Vec<u8>, number: u32, width: usize) {
    put(out, ((spread(number.into()) | ZEROS) >> (8 * (8 - width))).to_le_bytes(), width);
}

/// `units / 10^scale`, with all `scale` places.
#[inline(always)]
pub fn decimal(out: &mut Vec<u8>, units: i128, scale: usize, mark: u8) {
    let size = units.unsigned_abs();
    if size >= u128::from(EIGHT * EIGHT) || scale >= 8 {
        return long_decimal(out, itoa::Buffer::new().format(units), scale, mark);
    }
    let size = size as u64;
    put(out, [b'-'], usize::from(units < 0));
    let (low, skipped) = if size < EIGHT {
        let low = spread(size);
        (low, (low.trailing_zeros() as usize / 8).min(7 - scale))
    } else {
        let high = spread(size / EIGHT);
        let skipped = high.trailing_zeros() as usize / 8;
        put(out, ((high | ZEROS) >> (8 * skipped)).to_le_bytes(), 8 - skipped);
        (spread(size % EIGHT), 0)
    };
    put(out, ((low | ZEROS) >> (8 * skipped)).to_le_bytes(), 8 - scale - skipped);
    if scale > 0 {
        put(out, ((low | ZEROS) >> (8 * (8 - scale)) << 8 | u64::from(mark)).to_le_bytes(), 1 + scale);
    }
}

/// As [`decimal`], with the units spelled as an integer.
#[inline(never)]
pub fn long_decimal(out: &mut Vec<u8>, units: &str, scale: usize, mark: u8) {
    let digits = units.trim_start_matches('-').as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    put(out, [b'-'], units.len() - digits.len());
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(mark);
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// The shortest spelling that reads back the same.
#[inline]
pub fn float<F: Float>(out: &mut Vec<u8>, number: F, mark: u8) {
    let start = out.len();
    match number.into() {
        f64::INFINITY => out.extend_from_slice(b"Infinity"),
        f64::NEG_INFINITY => out.extend_from_slice(b"-Infinity"),
        _ => out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes()),
    }
    if mark != b'.'
        && let Some(point) = out[start..].iter_mut().find(|byte| **byte == b'.')
    {
        *point = mark;
    }
}

/// A year beyond four digits is printed only to show why it was refused.
#[inline(always)]
pub fn year(out: &mut Vec<u8>, year: i32) {
    match u32::try_from(year) {
        Ok(year @ ..10_000) => put(out, (pair(year / 100) | pair(year % 100) << 16).to_le_bytes(), 4),
        _ => long_decimal(out, itoa::Buffer::new().format(year), 0, b'.'),
    }
}

/// `2024-12-31`
#[inline(always)]
pub fn date(out: &mut Vec<u8>, days: i32) {
    const DASHES: u64 = u64::from_le_bytes(*b"-\0\0-\0\0\0\0");
    let (number, month, day) = calendar::civil(days);
    year(out, number);
    put(out, (DASHES | pair(month) << 8 | pair(day) << 32).to_le_bytes(), 6);
}

/// `20241231`
#[inline(always)]
pub fn dats(out: &mut Vec<u8>, days: i32) {
    let (number, month, day) = calendar::civil(days);
    year(out, number);
    put(out, (pair(month) | pair(day) << 16).to_le_bytes(), 4);
}

/// `23:59:59`, with a fraction only when there is one.
#[inline(always)]
pub fn time(out: &mut Vec<u8>, micros: i64) {
    const COLONS: u64 = u64::from_le_bytes(*b"\0\0:\0\0:\0\0");
    let [hour, minute, second, fraction] = calendar::clock(micros);
    put(out, (COLONS | pair(hour) | pair(minute) << 24 | pair(second) << 48).to_le_bytes(), 8);
    if fraction > 0 {
        let digits = spread(fraction.into());
        put(
            out,
            ((digits | ZEROS) >> 16 << 8 | u64::from(b'.')).to_le_bytes(),
            7 - digits.leading_zeros() as usize / 8,
        );
    }
}

/// `235959`
#[inline(always)]
pub fn tims(out: &mut Vec<u8>, micros: i64) {
    let [hour, minute, second, _] = calendar::clock(micros);
    put(out, (pair(hour) | pair(minute) << 16 | pair(second) << 32).to_le_bytes(), 6);
}

pub fn hex(out: &mut Vec<u8>, bytes: &[u8]) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    out.extend(bytes.iter().flat_map(|byte| [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]));
}
