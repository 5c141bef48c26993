//! When a task runs.

use std::fmt;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Timelike, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};

use super::Length;
use crate::name::Entries;
use crate::read::{JsonSchema, Read, Reader, json_schema, mapping};
use crate::yaml::Node;
use crate::{Code, Diagnostic, Span, Text, nearest};

const MAX_CONCURRENCY: usize = 50;

#[derive(Debug, Clone)]
pub struct Schedule {
    pub span: Span,
    pub timing: Timing,
    /// Always there for a tumbling window.
    pub start: Option<DateTime<Utc>>,
    pub end: Option<DateTime<Utc>>,
    pub delay: Length,
    pub retries: u32,
    pub retry_after: Option<Length>,
    pub max_concurrency: usize,
    pub after_previous: bool,
    pub on_failure: Option<Webhook>,
}

#[derive(Debug, Clone)]
pub enum Timing {
    Every(Length),
    Cron { pattern: Box<Cron>, zone: Tz },
}

mapping! {
    /// Tumbling windows (`every` and `start`), or the times of a `cron` pattern.
    #[derive(Debug)]
    struct ScheduleKeys {
        /// The length of a window, such as `15m`, `1h`, `1d` or `1mo`.
        every: Option<Length>,
        /// Minute, hour, day of the month, month and day of the week, such as `"30 2 * * MON-FRI"`.
        cron: Option<Cron>,
        /// The time zone of `cron`, such as `Europe/Berlin`. By default UTC.
        zone: Option<Tz>,
        /// The start of the first window, in UTC unless it has an offset. All windows since then are run.
        start: Option<DateTime<Utc>>,
        /// No window ends later than this.
        end: Option<DateTime<Utc>>,
        /// How long after its end a window runs.
        delay: Option<Length>,
        /// How often a failed window is tried again. By default never.
        retries: Option<u32>,
        /// The pause before each of those tries. By default it doubles, from `2s` up to `10m`.
        retry_after: Option<Length>,
        /// How many windows may run at a time, from 1, the default, to 50.
        max_concurrency: Option<usize>,
        /// Whether a window waits until the one before has succeeded. By default it does if `every` is given and
        /// `max_concurrency` is 1.
        after_previous: Option<bool>,
        /// A web address that is told when a window has failed and has no try left.
        on_failure: Option<Webhook>,
    }
}

mapping! {
    /// An address that gets a POST with JSON.
    #[derive(Debug, Clone)]
    pub struct Webhook {
        /// The address, which may hold `${env:NAME}`.
        pub url: Text,
        /// More headers for the request.
        pub headers: Entries<Text>,
    }
    scalar = address;
}

fn address(node: &Node, reader: &mut Reader) -> Option<Webhook> {
    Some(Webhook { url: Text::read(node, reader)?, headers: Vec::new() })
}

impl ScheduleKeys {
    fn schedule(self, node: &Node) -> Result<Schedule, Box<Diagnostic>> {
        let missing = |message: &str, help: &str| Diagnostic::error(Code::MissingKey, &node.head(), message).help(help);
        let bad = |key: &str, message: &str| Diagnostic::error(Code::BadValue, &node.spot(key), message);
        let timing = match (self.every, self.cron) {
            (Some(_), Some(_)) => Err(bad("cron", "a schedule has either `every` or `cron`").help("keep one"))?,
            (None, None) => Err(missing("this schedule has no times", "add `every` and `start`, or `cron`"))?,
            (Some(every), _) if every.is_zero() => Err(bad("every", "a window cannot be empty"))?,
            (Some(_), _) if self.start.is_none() => {
                Err(missing("`start` is missing", "windows count from it: `start: 2026-01-01T00:00:00Z`"))?
            }
            (Some(_), _) if self.zone.is_some() => Err(bad("zone", "windows of one length know no time zone")
                .help("give `start` an offset, or follow the zone's clocks with `cron`"))?,
            (Some(every), _) => Timing::Every(every),
            (_, Some(pattern)) => Timing::Cron { pattern: pattern.into(), zone: self.zone.unwrap_or(Tz::UTC) },
        };
        if self.start.zip(self.end).is_some_and(|(start, end)| end <= start) {
            Err(bad("end", "`end` must be later than `start`"))?;
        }
        let max_concurrency = self.max_concurrency.unwrap_or(1);
        if !(1..=MAX_CONCURRENCY).contains(&max_concurrency) {
            Err(bad("max_concurrency", &format!("`max_concurrency` must be from 1 to {MAX_CONCURRENCY}")))?;
        }
        Ok(Schedule {
            span: node.head(),
            after_previous: self.after_previous.unwrap_or(self.every.is_some() && max_concurrency == 1),
            timing,
            start: self.start,
            end: self.end,
            delay: self.delay.unwrap_or(Length::ZERO),
            retries: self.retries.unwrap_or(0),
            retry_after: self.retry_after,
            max_concurrency,
            on_failure: self.on_failure,
        })
    }
}

impl Read for Schedule {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        ScheduleKeys::read(node, reader)?.schedule(node).map_err(|mistake| reader.report(*mistake)).ok()
    }

    fn schema() -> JsonSchema {
        ScheduleKeys::schema()
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every(length) => write!(f, "every {length}"),
            Self::Cron { pattern, zone } => write!(f, "cron {pattern} in {zone}"),
        }
    }
}

impl Read for Cron {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        // So that `30 2,14 * * *` too runs once at each of its times on the days when the clocks change.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let pattern = parser.parse(reader.scalar(node, "a cron pattern")?).map_err(|cause| cause.to_string());
        let occurs = |pattern: Cron| match pattern.find_next_occurrence(&DateTime::UNIX_EPOCH, true) {
            Ok(_) => Ok(pattern),
            Err(_) => Err("no day has such a time".to_owned()),
        };
        let mistake = |cause| {
            Diagnostic::error(Code::BadValue, &node.span, format!("this cron pattern cannot be used: {cause}"))
                .help("give minute, hour, day of the month, month and day of the week: \"30 2 * * MON-FRI\"")
        };
        pattern.and_then(occurs).map_err(|cause| reader.report(mistake(cause))).ok()
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "string"})
    }
}

impl Read for Tz {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let name = reader.scalar(node, "a time zone")?;
        TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(name)).copied().or_else(|| {
            let names = || TZ_VARIANTS.iter().map(|zone| zone.name());
            let city = names().find(|zone| zone.rsplit('/').next().is_some_and(|city| city.eq_ignore_ascii_case(name)));
            let help = city.or_else(|| nearest(name, names())).map(|near| format!("did you mean `{near}`?"));
            let unknown = Diagnostic::error(Code::BadValue, &node.span, format!("`{name}` is not a time zone"));
            reader.refuse(unknown.help(help.unwrap_or_else(|| "write one such as `Europe/Berlin`".to_owned())))
        })
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "string"})
    }
}

impl Read for DateTime<Utc> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parsed(node, "a time in whole seconds, such as `2026-01-01T00:00:00Z`", moment)
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "string"})
    }
}

/// A date, or a date and a time in whole seconds, which is in UTC unless it has an offset.
pub fn moment(text: &str) -> Option<DateTime<Utc>> {
    let text = text.trim().to_ascii_uppercase().replace(" UTC", "Z").replacen('T', " ", 1);
    let with_time = |clock: &str| {
        let zoned = DateTime::parse_from_str(&text, &format!("%F {clock}%#z")).map(|moment| moment.naive_utc());
        zoned.or_else(|_| NaiveDateTime::parse_from_str(&text, &format!("%F {clock}"))).ok()
    };
    let midnight = || text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0);
    let utc = with_time("%T%.f").or_else(|| with_time("%R")).or_else(midnight)?;
    let has_full_year = text.find('-') == Some(4);
    (has_full_year && utc.nanosecond() == 0).then(|| utc.and_utc())
}
