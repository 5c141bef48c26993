//! From which value of a rising column the next run has to read, so that no late commit is missed.

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use datafusion::logical_expr::Operator;
use serde::{Deserialize, Serialize};
use thalweg_connectors::datastore::Activity;
use thalweg_dsl::flow::LookBack;
use thalweg_dsl::task::Length;
use thalweg_dsl::{Text, Type};

use crate::expression::Expression;
use crate::typing::typed_constant;

const USUAL_COUNT: u64 = 1000;
const HOUR: Length = Length::Seconds(3600);
const DAY: Length = Length::Seconds(24 * 3600);
/// No clock on earth is further ahead of UTC, or behind it.
const AHEAD: TimeDelta = TimeDelta::hours(14);
const BEHIND: TimeDelta = TimeDelta::hours(12);

/// Values are in their plain spelling.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// Without one, all rows are read. It never falls.
    pub low: Option<String>,
    /// The greatest value so far.
    pub high: Option<String>,
    /// A time on the database's clock, and a counter's value that no transaction begun after it can lie below.
    awaited: Option<(i64, String)>,
}

/// What a run has learned.
pub struct Sighting<'a> {
    pub ty: &'a Type,
    pub high: Option<String>,
    pub look_back: Option<LookBack>,
    /// As it was before the rows were read, and how long that is ago.
    pub activity: Option<(Activity, TimeDelta)>,
    pub now: DateTime<Utc>,
}

impl Window {
    pub fn after(&self, seen: &Sighting) -> Self {
        let mut next = Self { high: seen.high.clone().or(self.high.clone()), ..self.clone() };
        let Some(high) = next.high.clone() else { return next };
        let low = match Moment::of(&high, seen) {
            Some(moment) => moment.low(seen),
            None => next.settled(high, seen).and_then(|high| less(&high, seen)),
        };
        let rises = |new: &String| {
            constant(new, seen.ty).is_some_and(|new| self.bound(seen.ty).is_none_or(|old| exceeds(&new, &old)))
        };
        Self { low: low.filter(rises).or(next.low), ..next }
    }

    pub fn bound(&self, ty: &Type) -> Option<Expression> {
        constant(self.low.as_ref()?, ty)
    }

    /// The greatest value of a counter that no open transaction can lie below.
    fn settled(&mut self, high: String, seen: &Sighting) -> Option<String> {
        let Some((activity, age)) = seen.activity.filter(|(open, _)| open.oldest.is_some() || open.has_unseen) else {
            self.awaited = None;
            return Some(high);
        };
        let is_over = |(time, _): &mut (i64, String)| !activity.has_unseen && activity.oldest > Some(*time);
        let settled = self.awaited.take_if(is_over).map(|(_, high)| high);
        self.awaited.get_or_insert((activity.now + age.num_microseconds()?, high));
        settled
    }
}

pub fn constant(value: &str, ty: &Type) -> Option<Expression> {
    typed_constant(value, ty, &Text::detached("", "").span).ok()
}

/// Of two constants.
pub fn exceeds(one: &Expression, other: &Expression) -> bool {
    one.compare(Operator::Gt, other).spelling().as_deref() == Some("true")
}

/// A counter's value before the look-back. Other text has no order that can be trusted: `10` sorts before `9`.
fn less(high: &str, seen: &Sighting) -> Option<String> {
    let count = match seen.look_back {
        Some(LookBack::Count(count)) => count,
        _ => USUAL_COUNT,
    };
    let (whole, fraction) = high.split_once('.').unwrap_or((high, ""));
    let whole = whole.parse::<i128>().ok().filter(|_| !fraction.contains(['e', 'E']))?;
    let low = whole.checked_sub(i128::from(count) + i128::from(high.starts_with('-') && !fraction.is_empty()))?;
    match seen.ty {
        Type::Numc(_) => Some(format!("{:01$}", low.max(0), high.len())),
        ty => ty.is_number().then(|| low.to_string()),
    }
}

/// A value that tells a time, and how it is written.
struct Moment(NaiveDateTime, Shape);

#[derive(Clone, Copy)]
enum Shape {
    Day(&'static str),
    Time(&'static str),
    /// Since 1970, in units of so many microseconds.
    Count(i64),
}

impl Moment {
    fn of(value: &str, seen: &Sighting) -> Option<Self> {
        let is_time = matches!(seen.look_back, Some(LookBack::Time(_)));
        if matches!(seen.look_back, Some(LookBack::Count(1..)))
            && (seen.ty.is_number() || matches!(seen.ty, Type::Numc(_)))
        {
            return None;
        }
        let digits = value.split('.').next().filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        let time = |text: &str, read: &str, write| {
            Some(Self(NaiveDateTime::parse_and_remainder(text, read).ok()?.0, Shape::Time(write)))
        };
        let day = |text: &str, form| Some(Self(NaiveDate::parse_from_str(text, form).ok()?.into(), Shape::Day(form)));
        let Some(digits) = digits else {
            let form = if *seen.ty == Type::TimestampTz { "%F %TZ" } else { "%F %T" };
            // A blank sorts before `T`, so the bound holds for both.
            let plain = value.replacen('T', " ", 1);
            return time(&plain, "%F %T", form).or_else(|| time(&plain, "%F %R", "%F %R")).or_else(|| day(value, "%F"));
        };
        let compact = match digits.len() {
            14 => time(digits, "%Y%m%d%H%M%S", "%Y%m%d%H%M%S"),
            8 if is_time || seen.ty.is_text() && !matches!(seen.ty, Type::Numc(_)) => day(digits, "%Y%m%d"),
            _ => None,
        };
        let unit = match digits.len() {
            10 => 1_000_000,
            13 => 1_000,
            16 => 1,
            _ => return compact,
        };
        let moment = DateTime::from_timestamp_micros(digits.parse::<i64>().ok()?.checked_mul(unit)?)?;
        (seen.ty.is_number() && (is_time || moment < seen.now + AHEAD))
            .then(|| Self(moment.naive_utc(), Shape::Count(unit)))
    }

    fn low(&self, seen: &Sighting) -> Option<String> {
        let Self(high, shape) = *self;
        // A time in the future is a slip, and must not hide all that changes until then.
        let high = if high.and_utc() > seen.now + AHEAD { seen.now - BEHIND } else { high.and_utc().min(seen.now) };
        let back = match (seen.look_back, shape) {
            (Some(LookBack::Time(length)), _) => length,
            (Some(LookBack::Count(0)), _) => Length::ZERO,
            (_, Shape::Day(_)) => DAY,
            _ => HOUR,
        };
        // An age is the same in every zone.
        let oldest = match seen.activity {
            Some((Activity { has_unseen: true, .. }, _)) => return None,
            Some((Activity { now, oldest, .. }, age)) => {
                age + TimeDelta::microseconds(now - oldest.unwrap_or(now).min(now))
            }
            None => TimeDelta::zero(),
        };
        let low = match back {
            Length::Seconds(seconds) => high.checked_sub_signed(TimeDelta::seconds(seconds.into()))?,
            Length::Months(months) => high.checked_sub_months(chrono::Months::new(months))?,
        };
        let low = low.checked_sub_signed(oldest)?;
        Some(match shape {
            Shape::Day(form) | Shape::Time(form) => low.format(form).to_string(),
            Shape::Count(unit) => low.timestamp_micros().div_euclid(unit).to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen<'a>(ty: &'a Type, high: &str) -> Sighting<'a> {
        let now = "2025-06-01T12:00:00Z".parse().unwrap();
        Sighting { ty, high: Some(high.to_owned()), look_back: None, activity: None, now }
    }

    #[test]
    fn the_usual_look_back_suits_each_way_to_write_a_time() {
        let stamp = Type::Decimal { precision: 21, scale: 7 };
        for (ty, high, low) in [
            (Type::Timestamp, "2025-01-01 00:30:00.5", Some("2024-12-31 23:30:00")),
            (Type::TimestampTz, "2025-01-01 00:30:00Z", Some("2024-12-31 23:30:00Z")),
            (Type::Date, "2025-01-01", Some("2024-12-31")),
            (Type::Dats, "2025-01-01", Some("2024-12-31")),
            (Type::Text, "2025-01-01T00:30:00.000Z", Some("2024-12-31 23:30:00")),
            (Type::Text, "20250101", Some("20241231")),
            (stamp, "20250101003000.1234567", Some("20241231233000")),
            (Type::BigInt, "1735691400000", Some("1735687800000")),
            (Type::Int, "10", Some("-990")),
            (Type::Numc(6), "001500", Some("000500")),
            (Type::Text, "9", None),
            (Type::Timestamp, "2025-06-01 20:00:00", Some("2025-06-01 11:00:00")),
            (Type::Timestamp, "9999-12-31 00:00:00", Some("2025-05-31 23:00:00")),
        ] {
            assert_eq!(Window::default().after(&seen(&ty, high)).low.as_deref(), low, "{high}");
        }
    }

    #[test]
    fn the_bound_never_falls() {
        let window = Window::default().after(&seen(&Type::Int, "5000"));
        assert_eq!(window.after(&seen(&Type::Int, "4500")).low.as_deref(), Some("4000"));
    }

    #[test]
    fn a_counter_waits_for_the_transactions_that_were_open() {
        let open = |high, now, oldest| Sighting {
            activity: Some((Activity { now, oldest, has_unseen: false }, TimeDelta::zero())),
            ..seen(&Type::Int, high)
        };
        let first = Window::default().after(&open("5000", 100, Some(50)));
        let second = first.after(&open("7000", 200, Some(50)));
        let third = second.after(&open("9000", 300, Some(250)));
        let fourth = third.after(&open("9500", 400, None));
        let lows = [first, second, third, fourth].map(|window| window.low);
        assert_eq!(lows, [None, None, Some("4000".into()), Some("8500".into())]);
    }
}
