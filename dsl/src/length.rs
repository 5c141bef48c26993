//! Lengths of time, such as `15m` or `1 day`.

use std::fmt;

use chrono::{DateTime, Months, TimeDelta, Utc};

use crate::read::{JsonSchema, Read, Reader, json_schema};
use crate::yaml::Node;

const DAY: u32 = 86_400;
/// Each with its spellings, of which the first is shown. The longest comes first.
const UNITS: [(Length, &[&str]); 7] = [
    (Length::Months(12), &["y", "yr", "year"]),
    (Length::Months(1), &["mo", "mon", "month"]),
    (Length::Seconds(7 * DAY), &["w", "wk", "week"]),
    (Length::Seconds(DAY), &["d", "day"]),
    (Length::Seconds(3600), &["h", "hr", "hour"]),
    (Length::Seconds(60), &["m", "min", "minute"]),
    (Length::Seconds(1), &["s", "sec", "second"]),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Seconds(u32),
    Months(u32),
}

impl Length {
    pub const ZERO: Self = Self::Seconds(0);

    /// `1h30m`, `2 days`. `1M` is refused, because some mean a month by it.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut rest, mut sum) = (text.trim(), None);
        while !rest.is_empty() {
            let (count, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
            let after = after.trim_start();
            let (unit, after) = after.split_at(after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len()));
            let lower = unit.to_ascii_lowercase();
            let word = lower.strip_suffix('s').filter(|word| word.len() > 1).unwrap_or(&lower);
            let (one, _) = UNITS.iter().find(|(_, words)| words.contains(&word) && unit != "M")?;
            let part = one.amount().checked_mul(count.parse().ok()?)?;
            sum = Some(match (sum.unwrap_or(one.with(0)), one) {
                (Self::Seconds(before), Self::Seconds(_)) | (Self::Months(before), Self::Months(_)) => {
                    one.with(before.checked_add(part)?)
                }
                _ => return None,
            });
            rest = after.trim_start();
        }
        sum
    }

    pub fn is_zero(self) -> bool {
        self.amount() == 0
    }

    /// The moment that lies this length, `times` times, after `start`.
    pub fn after(self, start: DateTime<Utc>, times: i64) -> Option<DateTime<Utc>> {
        let amount = i64::from(self.amount()).checked_mul(times)?;
        match self {
            Self::Seconds(_) => start.checked_add_signed(TimeDelta::try_seconds(amount)?),
            Self::Months(_) => start.checked_add_months(Months::new(amount.try_into().ok()?)),
        }
    }

    fn amount(self) -> u32 {
        let (Self::Seconds(amount) | Self::Months(amount)) = self;
        amount
    }

    fn with(self, amount: u32) -> Self {
        if let Self::Seconds(_) = self { Self::Seconds(amount) } else { Self::Months(amount) }
    }
}

/// In the longest unit that divides it.
impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let divides = |one: &Length| one.with(0) == self.with(0) && self.amount().is_multiple_of(one.amount());
        let (one, words) = UNITS.iter().find(|(one, _)| divides(one)).ok_or(fmt::Error)?;
        write!(f, "{}{}", self.amount() / one.amount(), words[0])
    }
}

impl Read for Length {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let wanted = "a length of time, such as `30s`, `15m`, `1h`, `1d`, `1w` or `1mo`";
        reader.parsed(node, wanted, |text| if text == "0" { Some(Self::ZERO) } else { Self::parse(text) })
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": ["string", "integer"]})
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Length::{self, Months, Seconds};

    #[test]
    fn lengths_are_read_as_people_write_them() {
        let read = ["90s", "1h30m", "1H", "15 Minutes", "2 days 1 hr", "1w", "3mo", "1 year"].map(Length::parse);
        let seconds = [90, 5400, 3600, 900, 176_400, 604_800].map(Seconds);
        assert_eq!(read.to_vec(), seconds.into_iter().chain([Months(3), Months(12)]).map(Some).collect::<Vec<_>>());
        for refused in ["", "5", "h", "1M", "5ms", "1.5h", "-1h", "1mo1d", "99999999999s", "9999w", "1ä"] {
            assert_eq!(Length::parse(refused), None, "{refused}");
        }
    }

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn a_length_reads_back(amount in 1..5000u32, unit in prop::sample::select(&[1, 60, 3600, 86_400][..])) {
            for length in [Seconds(amount * unit), Months(amount)] {
                prop_assert_eq!(Length::parse(&length.to_string()), Some(length));
            }
        }
    }
}
