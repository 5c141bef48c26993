//! The usual spellings, read eight bytes at a time.
//!
//! Each function gives the value that the general way in `notation` gives, or `None` to leave the cell to it.

use crate::value::calendar;
use crate::value::notation::number::{Doubt, Numbers, POWERS};

/// The bytes from a cell's start on. Those past its end are loaded, but never count.
pub type Window = [u8; 32];

pub const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

#[inline(always)]
fn load<const N: usize>(window: &Window, at: usize) -> [u8; N] {
    window[at.min(window.len() - N)..].first_chunk().copied().unwrap_or([0; N])
}

/// Sets the high bit of the first byte that is above 9, and of none before it.
#[inline(always)]
pub fn above_nine(word: u64) -> u64 {
    (word.wrapping_add(0x7676_7676_7676_7676) | word) & 0x8080_8080_8080_8080
}

/// Eight digits as four numbers of two digits, in every other byte.
#[inline(always)]
fn pairs(digits: u64) -> u64 {
    (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff
}

#[inline(always)]
fn value(digits: u64) -> u64 {
    let fours = (pairs(digits).wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(always)]
fn byte_of(word: u64, at: u32) -> u32 {
    u32::from((word >> (8 * at)) as u8)
}

/// The value and count of up to eight digits that start at `at` and stop before `end`.
#[inline(always)]
fn run(window: &Window, at: usize, end: usize) -> (u64, usize) {
    let word = u64::from_le_bytes(load(window, at)) ^ ZEROS;
    let count = (above_nine(word).trailing_zeros() as usize / 8).min(end - at);
    let half = 4 * (8 - count);
    (value(word << half << half), count)
}

/// Adds all the digits at `at` to `units`, and steps over them.
#[inline(always)]
fn digits(window: &Window, at: &mut usize, end: usize, mut units: u64) -> Option<u64> {
    loop {
        let (value, count) = run(window, *at, end);
        units = units.checked_mul(POWERS[count])?.checked_add(value)?;
        *at += count;
        if count < 8 || *at == end {
            return Some(units);
        }
    }
}

/// A number whose digits fit in 64 bits.
#[derive(Debug, Clone, Copy)]
pub struct Short {
    pub negative: bool,
    pub units: u64,
    pub scale: usize,
}

/// `-1234.56`, `1.234,56-` and the like. An `inferred` column takes no spelling that may be a code.
#[inline(always)]
pub fn number(window: &Window, length: usize, numbers: Numbers, inferred: bool) -> Option<Short> {
    if !(1..=24).contains(&length) {
        return None;
    }
    let byte = |at: usize| window[at % window.len()];
    let start = usize::from(window[0] == b'-');
    let end = length - usize::from((start == 0) & (byte(length - 1) == b'-'));
    let negative = end - start < length;
    let mut at = start;
    let mut units = digits(window, &mut at, end, 0)?;
    let first = at - start;
    let leading_zero = byte(start) == b'0';
    let mut scale = 0;
    if at < end {
        while byte(at) != numbers.mark {
            let (group, count) = run(window, at + 1, end);
            let grouped = byte(at) == numbers.other_mark() && count == 3 && first <= 3 && !leading_zero;
            if !grouped || numbers.doubt != Doubt::None || (inferred && at + 4 == end) {
                return None;
            }
            units = units.checked_mul(1000)?.checked_add(group)?;
            at += 4;
            if at == end {
                return (first > 0).then_some(Short { negative, units, scale });
            }
        }
        at += 1;
        scale = end - at;
        units = digits(window, &mut at, end, units)?;
        if at < end || scale == 0 || (numbers.doubt == Doubt::Both && scale == 3) {
            return None;
        }
    }
    let may_be_code = inferred && (leading_zero & ((first > 1) | (negative & (scale == 0))));
    (first > 0 && !may_be_code).then_some(Short { negative, units, scale })
}

/// Any [`number`], perhaps with an exponent such as `e-5` or `E+05` that does not make its scale negative.
#[inline(always)]
pub fn float(window: &Window, length: usize, numbers: Numbers, inferred: bool) -> Option<Short> {
    let digit = |byte: u8| isize::from(byte - b'0');
    let (end, sign, exponent) = match *window.get(..length)? {
        [.., b'0'..=b'9', b'e' | b'E', sign @ (b'-' | b'+'), tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => {
            (length - 4, sign, digit(tens) * 10 + digit(ones))
        }
        [.., b'0'..=b'9', b'e' | b'E', sign @ (b'-' | b'+'), ones @ b'0'..=b'9'] => (length - 3, sign, digit(ones)),
        _ => (length, b'+', 0),
    };
    let short = number(window, end, numbers, inferred)?;
    Some(Short { scale: short.scale.checked_add_signed(if sign == b'-' { exponent } else { -exponent })?, ..short })
}

/// Any [`number`], in units of `scale`.
#[inline(always)]
pub fn units(window: &Window, length: usize, scale: usize, numbers: Numbers, inferred: bool) -> Option<i128> {
    let short = number(window, length, numbers, inferred)?;
    let size = u128::from(short.units) * u128::from(*POWERS.get(scale.wrapping_sub(short.scale))?);
    let sign = -i128::from(short.negative);
    Some((i128::try_from(size).ok()? ^ sign) - sign)
}

/// Where the parts of a date of fixed width are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub length: usize,
    pub year: usize,
    pub month: usize,
    pub day: usize,
    /// The separators in their places, and a mask of those places.
    pub marks: u64,
    pub mask: u64,
}

impl Shape {
    /// From a pattern of `YYYY`, `MM`, `DD` and punctuation.
    pub fn new(pattern: &str) -> Option<Self> {
        let (year, month, day) = (pattern.find("YYYY")?, pattern.find("MM")?, pattern.find("DD")?);
        let marks = || pattern.bytes().enumerate().filter(|(_, byte)| b"-/. ".contains(byte));
        (pattern.len() <= 10
            && marks().count() + 8 == pattern.len()
            && pattern.trim() == pattern
            && marks().all(|(at, _)| at < 8))
        .then(|| Self {
            length: pattern.len(),
            year,
            month,
            day,
            marks: marks().map(|(at, byte)| u64::from(byte) << (8 * at)).sum(),
            mask: marks().map(|(at, _)| 0xff << (8 * at)).sum(),
        })
    }

    #[inline(always)]
    pub fn date(&self, window: &Window, length: usize) -> Option<i32> {
        let year = u64::from(u32::from_le_bytes(load(window, self.year)));
        let two = |at| u64::from(u16::from_le_bytes(load(window, at)));
        let word = (year | two(self.month) << 32 | two(self.day) << 48) ^ ZEROS;
        if length != self.length
            || above_nine(word) != 0
            || u64::from_le_bytes(load(window, 0)) & self.mask != self.marks
        {
            return None;
        }
        let pairs = pairs(word);
        calendar::days(byte_of(pairs, 0) * 100 + byte_of(pairs, 2), byte_of(pairs, 4), byte_of(pairs, 6))
    }

    /// A date, a blank or `T`, and a time.
    #[inline(always)]
    pub fn timestamp(&self, window: &Window, length: usize) -> Option<i64> {
        let time =
            time(window, self.length + 1, length).filter(|_| matches!(load(window, self.length), [b' ' | b'T']))?;
        Some(i64::from(self.date(window, self.length)?) * calendar::DAY + time)
    }
}

/// `23:59:59`, perhaps with a fraction, from `at` to `end`.
#[inline(always)]
pub fn time(window: &Window, at: usize, end: usize) -> Option<i64> {
    let word = u64::from_le_bytes(load(window, at)) ^ u64::from_le_bytes(*b"00:00:00");
    if above_nine(word) != 0 || word & 0x0000_ff00_00ff_0000 != 0 {
        return None;
    }
    let micros = match end.checked_sub(at + 8)? {
        0 => 0,
        rest @ 2..=7 if load(window, at + 8) == [b'.'] => {
            let (fraction, count) = run(window, at + 9, end);
            (count == rest - 1).then(|| fraction * POWERS[6 - count])?
        }
        _ => return None,
    };
    let pairs = word * 10 + (word >> 8);
    Some(calendar::time(byte_of(pairs, 0), byte_of(pairs, 3), byte_of(pairs, 6))? + micros as i64)
}

/// `235959`
#[inline(always)]
pub fn tims(window: &Window, length: usize) -> Option<i64> {
    let word = (u64::from_le_bytes(load(window, 0)) ^ ZEROS) & 0xffff_ffff_ffff;
    let pairs = pairs(word);
    calendar::time(byte_of(pairs, 0), byte_of(pairs, 2), byte_of(pairs, 4))
        .filter(|_| length == 6 && above_nine(word) == 0)
}

/// `true` or `false`, in any case.
#[inline(always)]
pub fn boolean(window: &Window, length: usize) -> Option<bool> {
    let word = u64::from_le_bytes(load(window, 0)) | 0x20_2020_2020;
    let is_true = (length == 4) & (word as u32 == u32::from_le_bytes(*b"true"));
    let is_false = (length == 5) & (word << 24 == u64::from_le_bytes(*b"\0\0\0false"));
    (is_true | is_false).then_some(is_true)
}
