//! The threads that one run at a time works on.
//!
//! None may be alive at a `fork`. Tokio's threads sleep in `parking_lot`'s one table for the process, and a child
//! that inherits their entries loses its own wake-ups and writes to freed memory.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use pyo3::prelude::*;
use thalweg_engine::Error;
use tokio::runtime::{Builder, Runtime};

use crate::error::raised;

/// How long the work in hand may take to clear what it staged, after a failure.
const CLEAN_UP: Duration = Duration::from_secs(1);

const FORKED: &str = "this process was forked while its parent had a run or a stream under way; \
                      end those before the fork, or start workers with `spawn`";

/// How many [`Threads`] have not ended, and the process that started them.
static ALIVE: AtomicUsize = AtomicUsize::new(0);
static OWNER: AtomicU32 = AtomicU32::new(0);

static IDLE: Mutex<Vec<Weak<Idle>>> = Mutex::new(Vec::new());

pub struct Threads {
    /// Until it is dropped.
    runtime: Option<Runtime>,
    count: usize,
}

impl Threads {
    pub fn start(count: usize) -> PyResult<Self> {
        if are_inherited() {
            return Err(raised(&Error::Failed { what: "cannot start threads".into(), cause: FORKED.into() }));
        }
        let runtime = Builder::new_multi_thread().worker_threads(count).thread_name("thalweg").enable_all().build()?;
        OWNER.store(std::process::id(), SeqCst);
        ALIVE.fetch_add(1, SeqCst);
        Ok(Self { runtime: Some(runtime), count })
    }

    pub fn suit(&self, count: usize) -> bool {
        self.count == count && !are_inherited()
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        Some(self.runtime.as_ref()?.block_on(work))
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if !are_inherited() {
            // They need the interpreter to give back Python's buffers.
            let mut end = || self.runtime.take().map(|runtime| runtime.shutdown_timeout(CLEAN_UP));
            Python::try_attach(|py| py.detach(&mut end));
            ALIVE.fetch_sub(1, SeqCst);
        }
        std::mem::forget(self.runtime.take());
    }
}

/// A child of `fork` has none of the threads that its parent's runs had, and can start none.
pub fn are_inherited() -> bool {
    ALIVE.load(SeqCst) > 0 && OWNER.load(SeqCst) != std::process::id()
}

/// The threads of the last run, for the next.
pub struct Idle(Mutex<Option<Threads>>);

impl Idle {
    pub fn new() -> Arc<Self> {
        let (idle, mut all) = (Arc::new(Self(Mutex::default())), IDLE.lock().unwrap_or_else(PoisonError::into_inner));
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&idle));
        idle
    }

    pub fn swap(&self, threads: Option<Threads>) -> Option<Threads> {
        std::mem::replace(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner), threads)
    }
}

/// For the moment before a `fork`.
#[pyfunction]
pub fn end_idle_threads() {
    // A copy, since other threads get the GIL while these end.
    let all = IDLE.lock().unwrap_or_else(PoisonError::into_inner).clone();
    all.iter().filter_map(Weak::upgrade).for_each(|idle| drop(idle.swap(None)));
}
