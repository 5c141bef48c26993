//! Answers that take too long for a page to wait for, such as a comparison with a database.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use parking_lot::{Condvar, Mutex};
use thalweg_engine::{Options, Project};

use super::request::{Problem, Result};
use crate::runtime::STACK_BYTES;

/// How long a page waits for a new answer before it shows the last one.
const PATIENCE: Duration = Duration::from_millis(40);

type Work<T> = fn(&Project, &Options) -> thalweg_engine::Result<T>;

pub struct Cached<T>(Arc<Shared<T>>);

struct Shared<T> {
    project: Project,
    options: Options,
    work: Work<T>,
    lifetime: Duration,
    state: Mutex<Known<T>>,
    finished: Condvar,
}

pub struct Known<T> {
    /// With the time at which the work on it began.
    pub answer: Option<(DateTime<Utc>, Result<Arc<T>>)>,
    pub is_working: bool,
    finished: Instant,
}

impl<T: Send + Sync + 'static> Cached<T> {
    pub fn new(project: &Project, options: &Options, lifetime: Duration, work: Work<T>) -> Self {
        let state = Mutex::new(Known { answer: None, is_working: false, finished: Instant::now() });
        let (project, options) = (project.clone(), options.clone());
        Self(Arc::new(Shared { project, options, work, lifetime, state, finished: Condvar::new() }))
    }

    /// What is known within a moment. With `renew`, an answer past its lifetime is worked out again.
    pub fn known(&self, renew: bool) -> Known<T> {
        let mut state = self.0.state.lock();
        if !state.is_working && (state.answer.is_none() || renew && state.finished.elapsed() > self.0.lifetime) {
            self.start(&mut state);
            self.0.finished.wait_for(&mut state, PATIENCE);
        }
        Known { answer: state.answer.clone(), ..*state }
    }

    /// The latest answer. Only the first is waited for.
    pub fn recent(&self) -> Result<Arc<T>> {
        self.known(true).answer.map_or_else(|| self.fresh(), |(_, answer)| answer)
    }

    /// Waits for a new answer, or for the one in hand.
    pub fn fresh(&self) -> Result<Arc<T>> {
        self.refresh();
        let mut state = self.0.state.lock();
        self.0.finished.wait_while(&mut state, |state| state.is_working);
        state.answer.clone().ok_or_else(|| Problem::internal("No thread could be started."))?.1
    }

    pub fn refresh(&self) {
        let mut state = self.0.state.lock();
        if !state.is_working {
            self.start(&mut state);
        }
    }

    fn start(&self, state: &mut Known<T>) {
        let shared = self.0.clone();
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            // The project file may have changed since the server started.
            let work = || Ok(Arc::new((shared.work)(&Project::find(shared.project.root())?, &shared.options)?));
            let began = Utc::now();
            let answer = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Problem::internal("It crashed.")));
            *shared.state.lock() = Known { answer: Some((began, answer)), is_working: false, finished: Instant::now() };
            shared.finished.notify_all();
        });
        state.is_working = thread.is_ok();
    }
}
