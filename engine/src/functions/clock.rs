//! The moment of the run, and wall clocks in time zones.

use std::sync::Arc;

use arrow::array::TimestampMicrosecondArray;
use chrono::{DateTime, FixedOffset, Local, Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::calendar::{self, DAY, SECOND};
use thalweg_dsl::Type;

use super::rows::Tried;
use super::{Call, Function};
use crate::expression::Expression;
use crate::mistakes::Checked;

/// The last year for which the zones' changes are listed.
const LISTED_UNTIL: i32 = 2099;
/// Stands for the machine's own zone.
const LOCAL: &str = "local";

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "now()",
        help: "The start of the run, as a timestamptz. It is the same for every row, as are all the clocks here.",
        examples: &[("now() = current_timestamp", "true")],
        bind: |call| Ok(now(call, Zone::UTC, Type::TimestampTz)),
    },
    Function {
        signature: "current_date()",
        help: "The day in UTC. The brackets may be left out.",
        examples: &[("current_date = to_date(now())", "true")],
        bind: |call| keep(call, Ok(now(call, Zone::UTC, Type::Timestamp)), Type::Date),
    },
    Function {
        signature: "current_time()",
        help: "The time of day in UTC.",
        examples: &[("concat_date_time(current_date, current_time) = sysutcdate()", "true")],
        bind: |call| keep(call, Ok(now(call, Zone::UTC, Type::Timestamp)), Type::Time),
    },
    Function {
        signature: "sysutcdate()",
        help: "The date and time in UTC, as a timestamp.",
        examples: &[("sysutcdate() = now() at time zone 'UTC'", "true")],
        bind: |call| Ok(now(call, Zone::UTC, Type::Timestamp)),
    },
    Function {
        signature: "sysdate()",
        help: "The date and time in the machine's zone, as a timestamp. For a date, write `to_date(sysdate())`: \
               Data Services drops the time by itself, and Thalweg does not.",
        examples: &[("sysdate() = utc_to_local(now())", "true")],
        bind: |call| Ok(now(call, Zone::Machine, Type::Timestamp)),
    },
    Function {
        signature: "systime()",
        help: "The time of day in the machine's zone.",
        examples: &[("systime() = to_time(sysdate())", "true")],
        bind: |call| keep(call, Ok(now(call, Zone::Machine, Type::Timestamp)), Type::Time),
    },
    Function {
        signature: "utc_to_local(timestamp[, zone])",
        help: "The wall clock in a zone at this time in UTC. A zone is a name such as `'Europe/Berlin'`, \
               an offset east of UTC such as `'UTC+08:00'`, or `'local'`, the machine's zone and the default.",
        examples: &[("utc_to_local('2024-07-01 12:00:00', 'Europe/Berlin')", "2024-07-01 14:00:00")],
        bind: |call| shift(call, call.moment(0), call.text_or(1, LOCAL), Zone::wall_clock, Type::Timestamp),
    },
    Function {
        signature: "local_to_utc(timestamp[, zone])",
        help: "The reverse of `utc_to_local`. A time that daylight saving repeats is taken at its first occurrence. \
               One that it skips is read with the offset from before the change.",
        examples: &[
            ("local_to_utc('2024-10-27 02:30:00', 'Europe/Berlin')", "2024-10-27 00:30:00"),
            ("local_to_utc('2024-03-31 02:30:00', 'Europe/Berlin')", "2024-03-31 01:30:00"),
        ],
        bind: |call| match call.moment(0) {
            Ok(instant) if instant.ty == Type::TimestampTz => {
                let error = call.error_at(0, "a wall clock is needed here, but this is timestamptz");
                Err(error.help("`to_local_time` gives its time in UTC").into())
            }
            clock => shift(call, clock, call.text_or(1, LOCAL), Zone::instant, Type::Timestamp),
        },
    },
    Function {
        signature: "timezone(zone, timestamp)",
        help: "Also written `timestamp at time zone zone`. Turns a timestamptz into the zone's wall clock, \
               and a wall clock in the zone into a timestamptz, as the two functions above do.",
        examples: &[("timestamp '2024-07-01 12:00:00' at time zone 'Asia/Tokyo'", "2024-07-01 03:00:00Z")],
        bind: |call| match call.moment(1) {
            Ok(instant) if instant.ty == Type::TimestampTz => {
                shift(call, Ok(instant), call.text(0), Zone::wall_clock, Type::Timestamp)
            }
            clock => shift(call, clock, call.text(0), Zone::instant, Type::TimestampTz),
        },
    },
    Function {
        signature: "to_local_time(timestamp)",
        help: "A timestamptz's wall clock in UTC.",
        examples: &[("to_local_time(timestamptz '2024-07-01 00:30:00+02:00')", "2024-06-30 22:30:00")],
        bind: |call| keep(call, call.moment(0), Type::Timestamp),
    },
];

/// The machine's zone as its offsets from 1900 to 2100, if one of these `expressions` may ask it about a row.
pub fn machine_zone(expressions: &str) -> Option<Vec<i64>> {
    const HOUR: i64 = 3_600_000_000;
    const WEEK: i64 = 7 * 24 * HOUR;
    ["utc_to_local(", "local_to_utc(", "timezone("].iter().find(|call| expressions.contains(*call))?;
    let offset = |instant| Zone::Machine.wall_clock(instant) - instant;
    let hours = |start| if offset(start) == offset(start + WEEK) { 0..1 } else { 0..WEEK / HOUR };
    let weeks = (-70 * 53..130 * 53).map(|week| week * WEEK);
    Some(weeks.flat_map(|start| hours(start).map(move |hour| offset(start + hour * HOUR))).collect())
}

fn now(call: &Call, zone: Zone, ty: Type) -> Expression {
    let micros = TimestampMicrosecondArray::from(vec![zone.wall_clock(call.now.timestamp_micros())]);
    Expression::constant(Arc::new(micros.with_data_type(to_arrow(&ty))), ty)
}

/// What a date, time or timestamp keeps of a moment.
pub fn keep(call: &Call, moment: Checked<Expression>, ty: Type) -> Checked<Expression> {
    call.rows([moment])?.moments(ty, |row| Ok(row.moment(0)))
}

fn shift(
    call: &Call,
    moment: Checked<Expression>,
    zone: Checked<Expression>,
    convert: fn(Zone, i64) -> i64,
    ty: Type,
) -> Checked<Expression> {
    let rows = call.rows([moment, zone])?.parsing(1..2, |name| Zone::named(name[0]))?;
    rows.moments(ty, move |row| Ok(convert(*row.pattern, row.moment(0))))
}

#[derive(Clone, Copy)]
enum Zone {
    Named(Tz),
    /// Seconds east of UTC.
    Fixed(i32),
    Machine,
}

impl Zone {
    const UTC: Self = Self::Fixed(0);

    fn named(name: &str) -> Tried<Self> {
        let offset = name.strip_prefix("UTC").unwrap_or(name);
        let offset = if offset.len() == "+08".len() { format!("{offset}:00") } else { offset.to_owned() };
        let fixed = offset.parse::<FixedOffset>().ok().filter(|_| offset.len() <= "+08:00".len());
        let listed = || TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(name)).copied();
        let zone = fixed.map(|offset| Self::Fixed(offset.local_minus_utc())).or_else(|| listed().map(Self::Named));
        let unknown = || format!("`{name}` is not a time zone; write one such as 'Europe/Berlin' or 'UTC+01:00'");
        Ok(zone.or((name == LOCAL).then_some(Self::Machine)).ok_or_else(unknown)?)
    }

    /// How many microseconds its clocks are ahead of UTC at an instant.
    fn offset(self, instant: i64) -> i64 {
        let utc = |micros| DateTime::from_timestamp_micros(micros).unwrap_or_default().naive_utc();
        let seconds = match self {
            Self::Fixed(seconds) => seconds,
            Self::Named(zone) => zone.offset_from_utc_datetime(&utc(in_listed_year(instant))).fix().local_minus_utc(),
            Self::Machine => Local.offset_from_utc_datetime(&utc(instant)).local_minus_utc(),
        };
        i64::from(seconds) * SECOND
    }

    fn wall_clock(self, instant: i64) -> i64 {
        instant + self.offset(instant)
    }

    fn instant(self, clock: i64) -> i64 {
        let (before, after) = (self.offset(clock - DAY), self.offset(clock + DAY));
        let holds = |offset| self.offset(clock - offset) == offset;
        clock - if before != after && !holds(before) && holds(after) { after } else { before }
    }
}

/// A later instant moves to a listed year in which its date has the same weekday, so that the last rules go on.
fn in_listed_year(instant: i64) -> i64 {
    let today = calendar::day_of(instant);
    let (year, month, day) = calendar::civil(today);
    let listed = (LISTED_UNTIL - 40..LISTED_UNTIL).rev().take_while(|_| year > LISTED_UNTIL);
    let twin = listed.filter_map(|year| calendar::days(year as u32, month, day)).find(|twin| (today - twin) % 7 == 0);
    twin.map_or(instant, |twin| instant - i64::from(today - twin) * DAY)
}
