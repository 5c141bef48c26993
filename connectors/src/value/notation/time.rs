//! Times of day, and offsets from UTC.

use super::cursor::Cursor;
use crate::value::{Reason, calendar};

/// `23:59`, `23:59:59.5`, `11:59 PM` or `235959`, in microseconds since midnight.
pub fn parse(text: &str) -> Result<i64, Reason> {
    let mut rest = Cursor(text);
    let time = take(&mut rest)?;
    if rest.is_done() { Ok(time) } else { Err(Reason::NotTime) }
}

pub(super) fn take(rest: &mut Cursor) -> Result<i64, Reason> {
    let (hour, minute, second) = clock(rest).ok_or(Reason::NotTime)?;
    let micros = match second {
        Some(_) if rest.one_of(&['.', ',']).is_some() => fraction(rest)?,
        _ => 0,
    };
    let hour = match half_of_day(rest) {
        Some(start) if (1..=12).contains(&hour) => start + hour % 12,
        Some(_) => return Err(Reason::NotTime),
        None => hour,
    };
    of_day(hour, minute, second.unwrap_or(0), micros)
}

pub(super) fn of_day(hour: u32, minute: u32, second: u32, micros: i64) -> Result<i64, Reason> {
    match calendar::time(hour, minute, second) {
        Some(time) => Ok(time + micros),
        None if (hour, minute, second, micros) == (24, 0, 0, 0) => Err(Reason::EndOfDay),
        None => Err(Reason::NotTime),
    }
}

pub(super) fn fraction(rest: &mut Cursor) -> Result<i64, Reason> {
    if rest.digits_ahead() == 0 { Err(Reason::NotTime) } else { rest.fraction(6).ok_or(Reason::FinerThanMicrosecond) }
}

fn clock(rest: &mut Cursor) -> Option<(u32, u32, Option<u32>)> {
    if rest.digits_ahead() == 6 {
        return Some((rest.number(2, 2)?, rest.number(2, 2)?, rest.number(2, 2)));
    }
    let hour = rest.number(1, 2)?;
    rest.one_of(&[':'])?;
    let minute = rest.number(2, 2)?;
    Some((hour, minute, if rest.eat(':') { Some(rest.number(2, 2)?) } else { None }))
}

/// The hour at which a following AM or PM starts.
fn half_of_day(rest: &mut Cursor) -> Option<u32> {
    let mut ahead = *rest;
    ahead.blanks();
    let (_, start) =
        [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)].into_iter().find(|(word, _)| ahead.eat_word(word))?;
    *rest = ahead;
    Some(start)
}

/// All that follows the time in a timestamp: nothing, or how far it is ahead of UTC.
pub(super) fn offset(mut rest: Cursor) -> Result<Option<i64>, Reason> {
    if rest.is_done() {
        return Ok(None);
    }
    rest.blanks();
    let named = ["z", "utc", "gmt"].into_iter().any(|word| rest.eat_word(word));
    let offset = if named && rest.is_done() { Some(0) } else { signed_offset(&mut rest) };
    offset.filter(|_| rest.is_done()).map(Some).ok_or(Reason::NotTime)
}

fn signed_offset(rest: &mut Cursor) -> Option<i64> {
    let sign = if rest.one_of(&['+', '-'])? == '-' { -1 } else { 1 };
    let hours = rest.number(2, 2)?;
    let minutes = if rest.eat(':') || !rest.is_done() { rest.number(2, 2)? } else { 0 };
    let seconds = if rest.eat(':') { rest.number(2, 2)? } else { 0 };
    Some(sign * calendar::time(hours, minutes, seconds)?)
}

/// A time that `tims` can hold.
pub fn whole_seconds(micros: i64) -> Result<i64, Reason> {
    if micros % calendar::SECOND == 0 { Ok(micros) } else { Err(Reason::LosesFraction) }
}
