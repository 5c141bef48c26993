//! Date patterns, such as `DD.MM.YYYY HH24:MI:SS`.

use std::fmt;
use std::sync::Arc;

use super::cursor::Cursor;
use super::{date, time, word};
use crate::value::print::digits;
use crate::value::read::quick::{Shape, Window};
use crate::value::{Reason, calendar};

/// `YY` stands for this year and the 99 after it.
const FIRST_SHORT_YEAR: u32 = 1969;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error(
        "`{0}` is not a code of a date pattern; use YYYY, YY, MM, MON, MONTH, DD, HH24, MI, SS and FF, \
         and put other letters in double quotes"
    )]
    UnknownCode(String),
    #[error("the date pattern gives the {0} twice; MM is the month, and MI the minute")]
    Repeated(&'static str),
    #[error("a double quote in the date pattern is not closed")]
    OpenQuote,
    #[error("the date pattern lacks the year or the month; write one such as DD.MM.YYYY")]
    NoDate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Code {
    Year,
    ShortYear,
    Month,
    ShortMonthName,
    MonthName,
    Day,
    Hour,
    Minute,
    Second,
    Fraction,
    Literal(char),
}

/// A longer code comes before its start.
const CODES: [(&str, Code); 10] = [
    ("YYYY", Code::Year),
    ("YY", Code::ShortYear),
    ("MONTH", Code::MonthName),
    ("MON", Code::ShortMonthName),
    ("MM", Code::Month),
    ("DD", Code::Day),
    ("HH24", Code::Hour),
    ("MI", Code::Minute),
    ("SS", Code::Second),
    ("FF", Code::Fraction),
];

impl Code {
    fn part(self) -> Option<&'static str> {
        Some(match self {
            Code::Year | Code::ShortYear => "year",
            Code::Month | Code::ShortMonthName | Code::MonthName => "month",
            Code::Day => "day",
            Code::Hour => "hour",
            Code::Minute => "minute",
            Code::Second => "second",
            Code::Fraction => "fraction",
            Code::Literal(_) => return None,
        })
    }

    fn is_time(self) -> bool {
        matches!(self, Code::Hour | Code::Minute | Code::Second | Code::Fraction)
    }

    fn is_date(self) -> bool {
        self.part().is_some() && !self.is_time()
    }

    fn is_digits(self) -> bool {
        !matches!(self, Code::Literal(_) | Code::ShortMonthName | Code::MonthName)
    }
}

/// Reads and prints moments, as microseconds since 1970. A part that the pattern lacks is that of 1970-01-01 00:00:00.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DatePattern {
    source: Arc<str>,
    codes: Arc<[Code]>,
    /// If it is a date of fixed width, which is read faster.
    shape: Option<Shape>,
}

impl fmt::Display for DatePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

impl DatePattern {
    pub fn new(source: &str) -> Result<Self, PatternError> {
        let mut rest = Cursor(source);
        let mut codes: Vec<Code> = Vec::new();
        while let Some(next) = rest.0.chars().next() {
            if let Some((_, code)) = CODES.into_iter().find(|(name, _)| rest.eat_word(name)) {
                if let Some(part) = code.part().filter(|part| codes.iter().any(|seen| seen.part() == Some(part))) {
                    return Err(PatternError::Repeated(part));
                }
                codes.push(code);
            } else if rest.eat('"') {
                codes.extend(rest.take_while(|quoted| quoted != '"').chars().map(Code::Literal));
                rest.one_of(&['"']).ok_or(PatternError::OpenQuote)?;
            } else if next.is_ascii_alphabetic() && next != 'T' {
                return Err(PatternError::UnknownCode(rest.letters().into()));
            } else {
                rest.eat(next);
                codes.push(Code::Literal(next));
            }
        }
        Ok(Self { source: source.into(), codes: codes.into(), shape: Shape::new(&source.to_ascii_uppercase()) })
    }

    pub fn has_date(&self) -> bool {
        self.codes.iter().any(|code| code.is_date())
    }

    pub fn has_time(&self) -> bool {
        self.codes.iter().any(|code| code.is_time())
    }

    pub(super) fn has_year_and_month(&self) -> bool {
        self.has("year") && self.has("month")
    }

    /// Whether every date that is printed, with a plain time after it, reads back the same.
    pub(in crate::value) fn keeps_dates(&self) -> bool {
        self.codes.contains(&Code::Year) && self.has("month") && self.has("day") && !self.has_time()
    }

    /// Whether it has the `year`, `month`, `day`, `hour`, `minute`, `second` or `fraction`.
    pub fn has(&self, part: &str) -> bool {
        self.codes.iter().any(|code| code.part() == Some(part))
    }

    pub fn parse(&self, text: &str) -> Result<i64, Reason> {
        if let Some(micros) = self.in_shape(text) {
            return Ok(micros);
        }
        let mut rest = Cursor(text.trim());
        let micros = self.take_micros(&mut rest)?;
        if rest.is_done() { Ok(micros) } else { Err(self.mismatch()) }
    }

    /// Ignores the text after the pattern, unless that would change the parts before it: more digits, `PM` or an offset.
    pub fn parse_start(&self, text: &str) -> Result<i64, Reason> {
        if let Some(micros) = self.in_shape(text) {
            return Ok(micros);
        }
        let mut rest = Cursor(text.trim());
        let (micros, digits) = (self.take_micros(&mut rest)?, rest.digits_ahead());
        let is_packed = matches!(&self.codes[..], [.., before, last] if before.is_digits() && last.is_digits());
        let after_clock = rest.0.trim_start_matches(|c: char| c.is_ascii_digit() || ":.,".contains(c)).trim_start();
        let fits = (digits == 0 || is_packed && digits % 2 == 0)
            && (!self.has_time() || ["", "Z", "UTC"].contains(&after_clock));
        if fits { Ok(micros) } else { Err(self.mismatch()) }
    }

    #[inline]
    fn in_shape(&self, text: &str) -> Option<i64> {
        let (shape, mut window) = (self.shape.as_ref()?, Window::default());
        window.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(i64::from(shape.date(&window, text.len())?) * calendar::DAY)
    }

    fn take_micros(&self, rest: &mut Cursor) -> Result<i64, Reason> {
        self.take(rest).map(|(days, time)| i64::from(days) * calendar::DAY + time.unwrap_or(0))
    }

    pub(super) fn mismatch(&self) -> Reason {
        Reason::NotPattern(self.source.clone())
    }

    /// The day and, if there is one, the time. The text may end where the date does.
    pub(super) fn take(&self, rest: &mut Cursor) -> Result<(i32, Option<i64>), Reason> {
        let (mut year, mut month, mut day, mut hour, mut minute, mut second, mut micros) = (1970, 1, 1, 0, 0, 0, 0);
        let mut has_time = false;
        let date_end = self.codes.iter().rposition(|code| code.is_date()).map(|last| last + 1);
        for (at, code) in self.codes.iter().enumerate() {
            if rest.is_done() && Some(at) == date_end {
                break;
            }
            // A part can drop its leading zero only if no other digits touch it.
            let touches = |other| self.codes.get(other).is_some_and(|code: &Code| code.is_digits());
            let fewest = if touches(at.wrapping_sub(1)) || touches(at + 1) { 2 } else { 1 };
            has_time |= code.is_time();
            let found = match code {
                Code::Year => rest.number(4, 4).map(|number| year = number),
                Code::ShortYear => rest
                    .number(2, 2)
                    .filter(|_| touches(at + 1) || rest.digits_ahead() == 0)
                    .map(|number| year = FIRST_SHORT_YEAR + (number + 100 - FIRST_SHORT_YEAR % 100) % 100),
                Code::Month => rest.number(fewest, 2).map(|number| month = number),
                Code::ShortMonthName | Code::MonthName => word::month(rest.letters()).map(|number| month = number),
                Code::Day => rest.number(fewest, 2).map(|number| day = number),
                Code::Hour => rest.number(fewest, 2).map(|number| hour = number),
                Code::Minute => rest.number(fewest, 2).map(|number| minute = number),
                Code::Second => rest.number(fewest, 2).map(|number| second = number),
                Code::Fraction => Some(time::fraction(rest)?).map(|number| micros = number),
                Code::Literal(' ') => (rest.blanks() || self.codes[..at].last() == Some(code)).then_some(()),
                Code::Literal(literal) => rest.eat(*literal).then_some(()),
            };
            found.ok_or_else(|| self.mismatch())?;
        }
        let time = has_time.then(|| time::of_day(hour, minute, second, micros)).transpose()?;
        Ok((date::existing_day(year, month, day)?, time))
    }

    /// Month names are in capitals, and `FF` has nine digits.
    pub fn print(&self, micros: i64, out: &mut Vec<u8>) {
        let (year, month, day) = calendar::civil(calendar::day_of(micros));
        let [hour, minute, second, fraction] = calendar::clock(micros);
        let name = word::MONTHS[month as usize - 1].as_bytes();
        for code in self.codes.iter() {
            match code {
                Code::Year => digits::year(out, year),
                Code::ShortYear => digits::padded(out, year.unsigned_abs() % 100, 2),
                Code::Month => digits::padded(out, month, 2),
                Code::ShortMonthName => out.extend_from_slice(&name[..3]),
                Code::MonthName => out.extend_from_slice(name),
                Code::Day => digits::padded(out, day, 2),
                Code::Hour => digits::padded(out, hour, 2),
                Code::Minute => digits::padded(out, minute, 2),
                Code::Second => digits::padded(out, second, 2),
                Code::Fraction => {
                    digits::padded(out, fraction, 6);
                    out.extend_from_slice(b"000");
                }
                Code::Literal(literal) if literal.is_ascii() => out.push(*literal as u8),
                Code::Literal(literal) => out.extend_from_slice(literal.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
    }
}
