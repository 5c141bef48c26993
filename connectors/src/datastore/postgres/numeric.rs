//! `numeric` on the wire: the count of digits, the weight of the first, the sign and the scale, then digits in base 10,000.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder};
use arrow::datatypes::i256;

const BASE: u64 = 10_000;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const MINUS_INFINITY: u16 = 0xF000;
const MOST_WHOLE_DIGITS: i64 = 131_072;
const MOST_SCALE: i64 = 16_383;

/// The number times ten to the power of `scale`. The error is what to show of a number that has no such form.
#[inline]
pub fn read(wire: &[u8], scale: u8) -> Result<i128, &'static str> {
    const TOO_LONG: &str = "a number of more than 38 digits";
    let [_, weight, sign, _, digits @ ..] = wire.as_chunks::<2>().0 else { return Err(TOO_LONG) };
    let exponent = 4 * (i32::from(i16::from_be_bytes(*weight)) + 1 - digits.len() as i32) + i32::from(scale);
    let values = digits.iter().map(|digit| u16::from_be_bytes(*digit));
    let magnitude = if digits.len() <= 4 && (-3..=18).contains(&exponent) {
        let (whole, power) =
            (values.fold(0, |sum, digit| sum * BASE + u64::from(digit)), 10u64.pow(exponent.unsigned_abs()));
        if exponent >= 0 {
            Some(i128::from(whole) * i128::from(power))
        } else {
            whole.is_multiple_of(power).then(|| (whole / power).into())
        }
    } else {
        wide(values, exponent)
    };
    match u16::from_be_bytes(*sign) {
        NAN => Err("NaN"),
        INFINITY => Err("Infinity"),
        MINUS_INFINITY => Err("-Infinity"),
        NEGATIVE => magnitude.map(|units| -units).ok_or(TOO_LONG),
        _ => magnitude.ok_or(TOO_LONG),
    }
}

fn wide(mut digits: impl Iterator<Item = u16>, exponent: i32) -> Option<i128> {
    let whole = digits.try_fold(i256::ZERO, |sum, digit| {
        sum.checked_mul(i256::from(BASE as i64))?.checked_add(i32::from(digit).into())
    })?;
    let power = i256::from(10).checked_pow(exponent.unsigned_abs())?;
    let units =
        if exponent >= 0 { whole.checked_mul(power)? } else { (whole % power == i256::ZERO).then(|| whole / power)? };
    units.to_i128()
}

/// Appends a number that is `units` divided by ten to the power of `scale`.
#[inline]
pub fn write(units: i128, scale: u8, out: &mut Vec<u8>) {
    // From the last to the first. The last is filled up with zeros.
    let (mut digits, mut count) = ([0u16; 12], 1);
    let (fractions, spare) = (scale.div_ceil(4), (4 - scale % 4) % 4);
    let (last, fill) = (10u64.pow(u32::from(4 - spare)), 10u64.pow(spare.into()));
    let mut push = |digit: u64| {
        digits[count] = digit as u16;
        count += 1;
    };
    let (mut rest, lowest) = match u64::try_from(units.unsigned_abs()) {
        Ok(small) => (small / last, small % last),
        Err(_) => {
            let mut rest = units.unsigned_abs() / u128::from(last);
            while rest > u64::MAX.into() {
                push((rest % u128::from(BASE)) as u64);
                rest /= u128::from(BASE);
            }
            (rest as u64, (units.unsigned_abs() % u128::from(last)) as u64)
        }
    };
    while rest > 0 {
        push(rest % BASE);
        rest /= BASE;
    }
    digits[0] = (lowest * fill) as u16;
    head(count, count as i64 - 1 - i64::from(fractions), if units < 0 { NEGATIVE } else { 0 }, scale.into(), out);
    digits[..count].iter().rev().for_each(|digit| out.extend_from_slice(&digit.to_be_bytes()));
}

#[inline]
fn head(digits: usize, weight: i64, sign: u16, scale: i64, out: &mut Vec<u8>) {
    let head = u64::from(digits as u16) << 48
        | u64::from(weight as u16) << 32
        | u64::from(sign) << 16
        | u64::from(scale as u16);
    out.extend_from_slice(&head.to_be_bytes());
}

/// Appends a number from its spelling, unless it is none, or a column of these sizes would round it or cannot hold it.
pub fn write_spelled(spelling: &str, sizes: &[i32], out: &mut Vec<u8>) -> Option<()> {
    let spelling = spelling.trim_ascii();
    let (is_negative, unsigned) = (spelling.starts_with('-'), spelling.strip_prefix(['-', '+']).unwrap_or(spelling));
    if spelling.eq_ignore_ascii_case("nan") {
        head(0, 0, NAN, 0, out);
        return Some(());
    }
    if ["inf", "infinity"].iter().any(|word| unsigned.eq_ignore_ascii_case(word)) {
        return sizes.is_empty().then(|| head(0, 0, if is_negative { MINUS_INFINITY } else { INFINITY }, 0, out));
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let ((whole, fraction), exponent) =
        (mantissa.split_once('.').unwrap_or((mantissa, "")), i64::from(exponent.parse::<i32>().ok()?));
    let all = [whole.as_bytes(), fraction.as_bytes()].concat();
    if all.is_empty() || !all.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let first = all.iter().position(|digit| *digit != b'0').unwrap_or(all.len());
    let digits = &all[first..all.iter().rposition(|digit| *digit != b'0').map_or(first, |last| last + 1)];
    // How many of the digits stand before the point, which may be more than there are, or less than none.
    let point = if digits.is_empty() { 0 } else { whole.len() as i64 + exponent - first as i64 };
    let (most_whole, most_scale) = match *sizes {
        [precision, scale] if !digits.is_empty() => (i64::from(precision - scale), i64::from(scale)),
        _ => (MOST_WHOLE_DIGITS, MOST_SCALE),
    };
    let scale = (fraction.len() as i64 - exponent).max(0);
    if point > most_whole || digits.len() as i64 - point > most_scale || scale > MOST_SCALE {
        return None;
    }
    let padded: Vec<u8> =
        std::iter::repeat_n(b'0', (-point).rem_euclid(4) as usize).chain(digits.iter().copied()).collect();
    let sign = if is_negative && !digits.is_empty() { NEGATIVE } else { 0 };
    head(padded.len().div_ceil(4), (point - 1).div_euclid(4), sign, scale, out);
    for group in padded.chunks(4) {
        let digit = (0..4).fold(0u16, |sum, at| sum * 10 + group.get(at).map_or(0, |digit| u16::from(digit - b'0')));
        out.extend_from_slice(&digit.to_be_bytes());
    }
    Some(())
}

/// One of the spellings of a number, which is the same for all of them.
pub fn spelled_by_value(spelling: &str) -> String {
    let mut wire = Vec::new();
    let Some(()) = write_spelled(spelling, &[], &mut wire) else { return spelling.to_owned() };
    let words: Vec<u16> = wire.as_chunks().0.iter().map(|word| u16::from_be_bytes(*word)).collect();
    let (weight, sign, digits) = (i64::from(words[1].cast_signed()), words[2], &words[4..]);
    match sign {
        NAN => "NaN".to_owned(),
        INFINITY => "Infinity".to_owned(),
        MINUS_INFINITY => "-Infinity".to_owned(),
        _ => {
            let (sign, exponent) = (if sign == NEGATIVE { "-" } else { "" }, 4 * (weight + 1 - digits.len() as i64));
            format!("{sign}0{}e{exponent}", String::from_iter(digits.iter().map(|digit| format!("{digit:04}"))))
        }
    }
}

/// For numbers that travel as text: bytes that are equal where the numbers are, as for `1.5` and `1.50`.
pub fn numbers_by_value(spellings: &ArrayRef) -> ArrayRef {
    const SCALE_BYTES: std::ops::Range<usize> = 6..8;
    let (mut all, mut wire) = (BinaryViewBuilder::with_capacity(spellings.len()), Vec::new());
    for spelling in spellings.as_string_view() {
        wire.clear();
        match spelling.map(|spelling| (write_spelled(spelling, &[], &mut wire), spelling)) {
            Some((Some(()), _)) => wire[SCALE_BYTES].fill(0),
            Some((None, no_number)) => wire.extend([u8::MAX].into_iter().chain(no_number.bytes())),
            None => {}
        }
        all.append_option(spelling.map(|_| &wire));
    }
    Arc::new(all.finish())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_number_reads_back(any in any::<i128>(), digits in 0..=38u32, scale in 0..=38u8) {
            let (units, mut wire, mut spelled) = (any % 10i128.pow(digits), Vec::new(), Vec::new());
            write(units, scale, &mut wire);
            write_spelled(&format!("{units}e-{scale}"), &[38, scale.into()], &mut spelled).unwrap();
            prop_assert_eq!([read(&wire, scale), read(&spelled, scale)], [Ok(units); 2]);
        }
    }

    #[test]
    fn what_a_column_would_change_is_refused() {
        let fits = |spelling, sizes: &[i32]| write_spelled(spelling, sizes, &mut Vec::new()).is_some();
        assert!(fits("12300", &[3, -2]) && fits("0", &[3, -2]) && fits("NaN", &[3, -2]) && fits("-inf", &[]));
        assert!(!fits("12340", &[3, -2]) && !fits("123000", &[3, -2]) && !fits("inf", &[3, -2]));
        assert!(["", ".", "1,5", "1e", "1e999999", "--1"].iter().all(|spelling| !fits(spelling, &[])));
    }
}
