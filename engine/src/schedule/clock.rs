//! The time that schedules go by.

use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::watch;

/// The machine's clock may be set, or sleep, at any time. So a long wait is made of short ones.
const NAP: Duration = Duration::from_secs(1);

/// The machine's, unless a test moves it.
#[derive(Debug, Clone, Default)]
pub struct Clock(pub Option<watch::Sender<DateTime<Utc>>>);

impl Clock {
    pub fn now(&self) -> DateTime<Utc> {
        self.0.as_ref().map_or_else(Utc::now, |time| *time.borrow())
    }

    pub async fn sleep_until(&self, moment: DateTime<Utc>) {
        if let Some(time) = &self.0 {
            // The sender lives in `self`, so the wait ends only with the time.
            let _ = time.subscribe().wait_for(|now| *now >= moment).await;
        }
        while let Ok(left) = (moment - self.now()).to_std()
            && !left.is_zero()
        {
            tokio::time::sleep(left.min(NAP)).await;
        }
    }
}
