//! How the templates write values.

use chrono::{DateTime, SecondsFormat, Utc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{summary, terminal};

pub trait Count {
    /// `1,234,567`
    fn grouped(&self) -> String;
    /// `1.2M`
    fn compact(&self) -> String;
    /// `1 row`, `2 rows`
    fn of(&self, noun: &str) -> String;
    /// `1.23 MB`
    fn in_bytes(&self) -> String;
}

impl Count for u64 {
    fn grouped(&self) -> String {
        terminal::number(*self)
    }

    fn compact(&self) -> String {
        let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")];
        match units.into_iter().find(|(unit, _)| *self as f64 >= *unit) {
            // Cut, since 999,999 would round to `1000K`.
            Some((unit, letter)) => format!("{}{letter}", (*self as f64 * 10.0 / unit).floor() / 10.0),
            None => self.to_string(),
        }
    }

    fn of(&self, noun: &str) -> String {
        terminal::count(*self, noun)
    }

    fn in_bytes(&self) -> String {
        indicatif::DecimalBytes(*self).to_string()
    }
}

pub trait Measure {
    fn duration(&self) -> String;
    /// Of a share, for SVG: `12.5%`
    fn percent(&self) -> String;
}

impl Measure for f64 {
    fn duration(&self) -> String {
        summary::duration(*self)
    }

    fn percent(&self) -> String {
        format!("{:.2}%", self * 100.0)
    }
}

pub trait Moment {
    fn iso(&self) -> String;
    /// Without the zone, and without seconds where they are 0.
    fn utc(&self) -> String;
}

impl Moment for DateTime<Utc> {
    fn iso(&self) -> String {
        self.to_rfc3339_opts(SecondsFormat::AutoSi, true)
    }

    fn utc(&self) -> String {
        self.format(if self.timestamp() % 60 == 0 { "%Y-%m-%d %H:%M" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
    }
}

pub trait Text {
    fn in_url(&self) -> String;
    fn first_line(&self) -> &str;
    /// Its parts, each with whether it stood between backticks, as names do in messages.
    fn code_spans(&self) -> Vec<(bool, &str)>;
}

impl Text for str {
    fn in_url(&self) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
        utf8_percent_encode(self, ESCAPED).to_string()
    }

    fn first_line(&self) -> &str {
        self.lines().next().unwrap_or_default()
    }

    fn code_spans(&self) -> Vec<(bool, &str)> {
        if self.matches('`').count() % 2 == 1 {
            return vec![(false, self)];
        }
        self.split('`').enumerate().map(|(index, part)| (index % 2 == 1, part)).collect()
    }
}

/// A link to `path` with those of the values that are there.
pub fn link(path: &str, values: &[(&str, Option<String>)]) -> String {
    let values = values.iter().filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?.in_url())));
    format!("{path}?{}", values.collect::<Vec<_>>().join("&")).trim_end_matches('?').to_owned()
}
