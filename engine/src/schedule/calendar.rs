//! Where one window ends and the next begins.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use thalweg_dsl::task::{Schedule, Timing};

pub type Moment = DateTime<Utc>;

const FIRST_PAUSE_SECONDS: i64 = 2;
const LONGEST_PAUSE_SECONDS: i64 = 600;

/// The end of the window that starts at `moment` or holds it. `None` past the schedule's end.
pub fn boundary_after(schedule: &Schedule, moment: Moment) -> Option<Moment> {
    let end = schedule.end.unwrap_or(Moment::MAX_UTC);
    match &schedule.timing {
        Timing::Every(length) => {
            // Each counts from the start, so that a short month does not move the later ones.
            let nth = |times| length.after(schedule.start?, times);
            let (mut low, mut high) = (0, 1 << 40);
            while low < high {
                let middle = (low + high) / 2;
                if nth(middle).is_some_and(|boundary| boundary <= moment) { low = middle + 1 } else { high = middle }
            }
            Some(nth(low)?.min(end)).filter(|boundary| *boundary > moment)
        }
        Timing::Cron { pattern, zone } => {
            let next = pattern.find_next_occurrence(&moment.trunc_subsecs(0).with_timezone(zone), false).ok()?;
            Some(next.to_utc()).filter(|next| *next <= end)
        }
    }
}

/// When the window that starts at `start` may run.
pub fn due(schedule: &Schedule, start: Moment) -> Option<Moment> {
    schedule.delay.after(boundary_after(schedule, start)?, 1)
}

/// Where a cron schedule without a `start` begins: at its latest time, or with `takes_latest` at the one before.
pub fn first_start(schedule: &Schedule, now: Moment, takes_latest: bool) -> Moment {
    let now = now.min(schedule.end.unwrap_or(now)).trunc_subsecs(0);
    let Timing::Cron { pattern, zone } = &schedule.timing else { return now };
    let before = |moment: Moment, inclusive| {
        pattern.find_previous_occurrence(&moment.with_timezone(zone), inclusive).map_or(moment, |found| found.to_utc())
    };
    let latest = before(now, true);
    if takes_latest { before(latest, false) } else { latest }
}

/// When a window is tried again, after so many failures in a row.
pub fn retry(schedule: &Schedule, failures: u32, now: Moment) -> Option<Moment> {
    let doubled =
        TimeDelta::seconds((FIRST_PAUSE_SECONDS << failures.saturating_sub(1).min(16)).min(LONGEST_PAUSE_SECONDS));
    schedule
        .retry_after
        .map_or(Some(now + doubled), |pause| pause.after(now, 1))
        .filter(|_| failures <= schedule.retries)
}
