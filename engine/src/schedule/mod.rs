//! Runs tasks on their schedules. What is due follows from the clock and the windows in the store, so a scheduler
//! can be killed at any point and another take over.

mod by_hand;
mod calendar;
mod clock;
mod dispatch;
mod launch;
mod ledger;
mod overview;
mod queue;
#[cfg(test)]
mod tests;
mod webhook;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use tokio::sync::{Notify, RwLock};

pub use ledger::{Window, WindowState};
pub use overview::TaskInfo;

use crate::task::store::Store;
use crate::{Error, Options, Project, Result, TaskReport};
use clock::Clock;
use dispatch::Dispatcher;

/// The only one of its project. Clones share it.
#[derive(Clone)]
pub struct Scheduler {
    /// The working files. Each run takes what is deployed by then.
    project: Project,
    options: Options,
    store: Arc<Store>,
    clock: Clock,
    listener: Arc<dyn Fn(News) + Send + Sync>,
    /// Somebody has asked for a window.
    asked: Arc<Notify>,
    /// Each run that was started by hand holds it for reading.
    by_hand: Arc<RwLock<()>>,
    _lock: Arc<File>,
}

/// What a scheduler tells, beside the events of its runs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum News {
    Started {
        task: String,
        window: Window,
    },
    Ended {
        window: Window,
        report: Box<TaskReport>,
        error: Option<Error>,
        retry: Option<DateTime<Utc>>,
    },
    /// A task cannot be scheduled, or something beside a run went wrong. The scheduler goes on.
    Trouble(Error),
}

/// What came of the windows that had a turn.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Pass {
    pub succeeded: u64,
    /// With no retry left.
    pub failed: u64,
    pub first_error: Option<Error>,
}

impl Scheduler {
    /// Fails if the project has a scheduler, in whatever process. `options.cancel` stops this one and all its runs.
    pub fn new(project: Project, options: Options) -> Result<Self> {
        let store = Arc::new(Store::of(&project));
        let lock = store.lock("scheduler")?.ok_or(Error::SchedulerRunning)?;
        // A store of a newer format is refused now.
        store.read(|_| Ok(()))?;
        let (clock, asked, by_hand) = Default::default();
        Ok(Self { project, options, store, clock, listener: Arc::new(drop), asked, by_hand, _lock: lock.into() })
    }

    pub fn listen(self, listener: impl Fn(News) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// Runs the schedules of all tasks until it is cancelled.
    pub async fn run(&self) -> Result<()> {
        self.follow(&[]).await
    }

    /// As [`Self::run`], for the tasks in these files. None stands for all.
    pub async fn follow(&self, files: &[PathBuf]) -> Result<()> {
        let outcome = Dispatcher::new(self, files, None).serve().await;
        if self.options.cancel.is_cancelled() {
            drop(self.by_hand.write().await);
        }
        outcome
    }

    /// Runs the windows that are due now, and tries the failed ones again.
    pub async fn once(&self, files: &[PathBuf]) -> Result<Pass> {
        Dispatcher::new(self, files, Some(self.clock.now())).pass(None).await
    }

    /// Runs each task's window that holds this moment from its first step, and no other.
    pub async fn again(&self, files: &[PathBuf], moment: DateTime<Utc>) -> Result<Pass> {
        Dispatcher::new(self, files, Some(self.clock.now())).pass(Some(moment)).await
    }

    fn tell(&self, news: News) {
        (self.listener)(news);
    }
}
