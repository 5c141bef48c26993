//! Whether a request is sent again, and after how long.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::Reply;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A service that asks for more patience than this is taken to have said no.
const LONGEST_ASKED: Duration = Duration::from_secs(900);

/// Doubles with each try. Its last quarter is random, so that requests which failed together come back apart.
pub fn backoff(tries: u32) -> Duration {
    let random = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 255.0;
    FIRST_PAUSE.saturating_mul(2u32.saturating_pow(tries)).min(LONGEST_PAUSE).mul_f64(0.75 + random / 4.0)
}

/// `None` if this reply is the last word.
pub fn pause_after(reply: &Reply, idempotent: bool, tries: u32) -> Option<Duration> {
    let is_passing = match reply.status.as_u16() {
        408 | 429 | 503 => true,
        500 | 502 | 504 => idempotent,
        _ => false,
    };
    let pause = is_passing.then(|| asked(reply).unwrap_or_default().max(backoff(tries)))?;
    (pause <= LONGEST_ASKED).then_some(pause)
}

/// A date counts from the server's own clock, if it tells that.
pub fn asked(reply: &Reply) -> Option<Duration> {
    let date = |name| Some(DateTime::parse_from_rfc2822(reply.header(name)?).ok()?.to_utc());
    match reply.header("retry-after")?.trim().parse() {
        Ok(seconds) => Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)).filter(|_| seconds >= 0.0),
        Err(_) => (date("retry-after")? - date("date").unwrap_or_else(Utc::now)).to_std().ok(),
    }
}
