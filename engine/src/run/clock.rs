//! Time per step. A lane carries each batch through many steps, so a thread says whenever it turns to another one.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

thread_local! {
    /// Whom this thread has worked for, and since when. Its own processor time stands still while it has no work.
    static SERVING: RefCell<Option<(Clock, ThreadTime)>> = const { RefCell::new(None) };
}

/// The time that all threads together have spent on one step.
#[derive(Debug, Clone, Default)]
pub struct Clock(Arc<AtomicU64>);

impl Clock {
    /// What this thread computes from now on is for this step.
    pub fn take_over(&self) {
        SERVING.with_borrow_mut(|serving| {
            if serving.as_ref().is_none_or(|(clock, _)| !Arc::ptr_eq(&clock.0, &self.0))
                && let Ok(now) = ThreadTime::try_now()
                && let Some((clock, since)) = serving.replace((self.clone(), now))
            {
                clock.add(now.duration_since(since));
            }
        });
    }

    /// For work outside the lanes, where waiting for a disk or a server counts too.
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let (started, done) = (Instant::now(), work());
        self.add(started.elapsed());
        done
    }

    pub fn seconds(&self) -> f64 {
        Duration::from_nanos(self.0.load(Relaxed)).as_secs_f64()
    }

    pub fn add(&self, time: Duration) {
        self.0.fetch_add(time.as_nanos() as u64, Relaxed);
    }
}
