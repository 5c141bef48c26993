//! Numbers in text. No digit passes through a float on its way to an exact type.

use std::ops::RangeInclusive;

use arrow::datatypes::i256;
use thalweg_dsl::Type;

use super::cursor::Cursor;
use super::float::Float;
use crate::value::{Reason, Rounding};

/// What may set off thousands, apart from the point or comma that is not the decimal mark.
const GROUP_MARKS: [char; 6] = [' ', '\'', '’', '\u{a0}', '\u{202f}', '\u{2009}'];
const MINUS: [char; 2] = ['-', '−'];

/// The notation of a file's numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Numbers {
    pub mark: u8,
    pub doubt: Doubt,
}

/// Which numbers are refused because the other decimal mark would read them too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    None,
    /// `1,234`
    Commas,
    /// `1,234` and `1.234`
    Both,
}

impl Numbers {
    pub const PLAIN: Numbers = Numbers { mark: b'.', doubt: Doubt::Commas };

    pub fn other_mark(self) -> u8 {
        other_mark(self.mark)
    }

    /// The float whose shortest spelling this is, if it is too long to be a group of thousands.
    pub fn shortest<F: Float>(self, text: &str) -> Option<F> {
        let float = (self.mark == b'.' && text.len() > "-100.000".len()).then(|| text.parse().ok())??;
        let mut buffer = zmij::Buffer::new();
        let spelled = buffer.format(float);
        (spelled == text || has_digits_of(text, spelled)).then_some(float)
    }

    /// Knowing that the number is `whole` leaves `1,234` one meaning.
    pub fn split(self, text: &str, whole: bool) -> Result<Number<'_>, Reason> {
        let other = || Number::split(text, self.other_mark());
        let Some(number) = Number::split(text, self.mark) else {
            let other_mark = Reason::OtherDecimalMark { expected: self.mark.into(), found: self.other_mark().into() };
            return Err(other().map_or(Reason::NotNumber, |_| other_mark));
        };
        let in_doubt = match self.doubt {
            Doubt::None => false,
            Doubt::Commas => number.group == Some(',') && !whole,
            Doubt::Both if whole && number.group == Some(',') => number.whole.ends_with("000"),
            Doubt::Both => number.fraction.is_some() || matches!(number.group, Some('.' | ',')),
        };
        if in_doubt && other().is_some() { Err(Reason::AmbiguousNumber) } else { Ok(number) }
    }
}

/// Whether `text` is like `1.5e-05`, with the digits of `spelled`. Programs differ in how and when they write an exponent.
fn has_digits_of(text: &str, spelled: &str) -> bool {
    let Some((mantissa, exponent)) = text.trim_start_matches('-').split_once('e') else { return false };
    let [first @ b'1'..=b'9', b'.', rest @ ..] = mantissa.as_bytes() else { return false };
    let digits = spelled.split('e').next().unwrap_or_default().trim_matches(['-', '0', '.']).as_bytes();
    let Some((own_first, own_rest)) = digits.split_first() else { return false };
    exponent.starts_with(['+', '-'])
        && !rest.is_empty()
        && first == own_first
        && rest == own_rest.strip_prefix(b".").unwrap_or(own_rest)
}

fn other_mark(mark: u8) -> u8 {
    if mark == b'.' { b',' } else { b'.' }
}

/// A number as it is spelled.
#[derive(Debug, Clone, Copy)]
pub struct Number<'a> {
    pub negative: bool,
    pub plus: bool,
    /// With its group marks.
    pub whole: &'a str,
    pub whole_digits: usize,
    pub group: Option<char>,
    /// What follows the decimal mark, if there is one.
    pub fraction: Option<&'a str>,
    pub exponent: Option<i64>,
}

impl<'a> Number<'a> {
    pub fn split(text: &'a str, mark: u8) -> Option<Self> {
        let mut rest = Cursor(text);
        let plus = rest.eat('+');
        let leading_minus = !plus && rest.one_of(&MINUS).is_some();

        let start = rest.0;
        let first = rest.digits();
        let (mut whole_digits, mut group) = (first.len(), None);
        if (1..=3).contains(&first.len()) && !first.starts_with('0') {
            let mut ahead = rest;
            let found = ahead.one_of(&[other_mark(mark).into()]).or_else(|| ahead.one_of(&GROUP_MARKS));
            group = found.filter(|_| ahead.digits_ahead() > 0);
            while group.is_some_and(|group| rest.eat(group)) {
                whole_digits += Some(rest.digits().len()).filter(|digits| *digits == 3)?;
            }
        }
        let whole = &start[..start.len() - rest.0.len()];

        let fraction = rest.eat(mark.into()).then(|| rest.digits());
        let exponent = match rest.one_of(&['e', 'E']) {
            Some(_) => {
                let sign = if rest.one_of(&['+', '-']) == Some('-') { -1 } else { 1 };
                Some(sign * i64::from(rest.number(1, 9)?))
            }
            None => None,
        };
        let trailing_minus = !plus && !leading_minus && {
            rest.blanks();
            rest.one_of(&MINUS).is_some()
        };
        let negative = leading_minus || trailing_minus;
        let number = Self { negative, plus, whole, whole_digits, group, fraction, exponent };
        (rest.is_done() && whole_digits + number.scale() > 0).then_some(number)
    }

    /// The count of digits after the mark.
    pub fn scale(&self) -> usize {
        self.fraction.map_or(0, str::len)
    }

    fn digits(&self) -> impl Iterator<Item = u8> + Clone {
        self.whole.bytes().filter(u8::is_ascii_digit).chain(self.fraction.unwrap_or_default().bytes())
    }

    /// The digits without zeros at either end, how many they are, and how many places stand before the mark.
    fn significant(&self) -> (impl Iterator<Item = u8> + Clone, usize, i64) {
        let zeros = self.digits().take_while(|digit| *digit == b'0').count();
        let end = self.digits().zip(1..).fold(zeros, |end, (digit, at)| if digit == b'0' { end } else { at });
        let places = self.whole_digits as i64 - zeros as i64 + self.exponent.unwrap_or(0);
        (self.digits().take(end).skip(zeros), end - zeros, if end == zeros { 0 } else { places })
    }

    fn same_value(&self, spelled: &str) -> bool {
        Number::split(spelled, b'.').is_some_and(|other| {
            let ((digits, _, places), (other_digits, _, other_places)) = (self.significant(), other.significant());
            places == other_places && digits.eq(other_digits)
        })
    }

    /// The number in units of the last place of `to`.
    pub fn exact(&self, to: &Exact, rounding: Rounding) -> Result<i256, Reason> {
        let (mut digits, count, places) = self.significant();
        let kept = places + i64::from(to.scale);
        if count == 0 {
            return Ok(i256::ZERO);
        }
        if kept > i64::from(Type::MAX_PRECISION) {
            return Err(Reason::Overflow(to.ty.clone()));
        }
        let mut units = i256::ZERO;
        let mut left = kept.max(0) as u32;
        while left > 0 {
            let step = left.min(18);
            let part = (0..step).fold(0, |part, _| part * 10 + i64::from(digits.next().unwrap_or(b'0') - b'0'));
            units = units.wrapping_mul(10_i64.pow(step).into()).wrapping_add(part.into());
            left -= step;
        }
        let next = digits.next();
        if rounding == Rounding::HalfAwayFromZero && kept >= 0 && next >= Some(b'5') {
            units = units.wrapping_add(i256::ONE);
        }
        let units = if self.negative { units.wrapping_neg() } else { units };
        if !to.range.contains(&units) {
            Err(Reason::Overflow(to.ty.clone()))
        } else if next.is_some() && rounding == Rounding::Refuse {
            Err(Reason::LosesDigits(to.ty.clone()))
        } else {
            Ok(units)
        }
    }

    /// How many digits it has, without zeros at either end.
    pub fn significant_digits(&self) -> usize {
        self.significant().1
    }

    /// The nearest float. Unless it may round, that float's shortest spelling has to be this number.
    pub fn float<F: Float>(&self, rounding: Rounding) -> Result<F, Reason> {
        let (digits, count, places) = self.significant();
        let mut plain = String::with_capacity(count + 24);
        plain.push_str(if self.negative { "-0." } else { "0." });
        plain.extend(digits.map(char::from));
        plain.push('e');
        plain.push_str(itoa::Buffer::new().format(places));
        let float: F = plain.parse().map_err(|_| Reason::NotNumber)?;
        if float.into().is_infinite() {
            Err(Reason::Overflow(F::TYPE))
        } else if rounding == Rounding::Refuse && !self.same_value(zmij::Buffer::new().format(float)) {
            Err(Reason::LosesDigits(F::TYPE))
        } else {
            Ok(float)
        }
    }

    /// As [`Self::float`], but also takes a float that was printed with more digits than it needs, as by `%.17g`.
    pub fn printed_float<F: Float>(&self, rounding: Rounding) -> Result<F, Reason> {
        self.float(rounding).or_else(|reason| {
            let float = self.float::<F>(Rounding::HalfAwayFromZero)?;
            let decimals = self.significant_digits().clamp(1, 800) - 1;
            if self.same_value(&format!("{float:.decimals$e}")) { Ok(float) } else { Err(reason) }
        })
    }
}

/// An integer or decimal type, as a range of units of its last place.
#[derive(Debug, Clone)]
pub struct Exact {
    pub ty: Type,
    pub scale: u8,
    pub range: RangeInclusive<i256>,
}

impl Exact {
    pub fn of(ty: &Type) -> Self {
        let (precision, scale) = ty.digits().unwrap_or_default();
        let most = match ty {
            Type::SmallInt => i16::MAX.into(),
            Type::Int => i32::MAX.into(),
            Type::BigInt => i64::MAX.into(),
            _ => i256::from(10).wrapping_pow(precision.into()).wrapping_sub(i256::ONE),
        };
        let least = most.wrapping_neg().wrapping_sub(i32::from(ty.is_integer()).into());
        Self { ty: ty.clone(), scale, range: least..=most }
    }
}

/// Of ten.
pub const POWERS: [u64; 20] = {
    let mut powers = [1; 20];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};
