//! The threads that one run at a time works on.

use std::io;
use std::time::Duration;

use pyo3::Python;
use tokio::runtime::{Builder, Runtime};

/// How long the work in hand may take to clear what it staged, after a failure.
const CLEAN_UP: Duration = Duration::from_secs(1);

pub struct Threads {
    /// Until it is dropped.
    runtime: Option<Runtime>,
    count: usize,
    process: u32,
}

impl Threads {
    pub fn start(count: usize) -> io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(count).thread_name("thalweg").enable_all().build()?;
        Ok(Self { runtime: Some(runtime), count, process: std::process::id() })
    }

    pub fn suit(&self, count: usize) -> bool {
        self.count == count && self.are_alive()
    }

    /// A child of `fork` has none of its parent's threads.
    fn are_alive(&self) -> bool {
        self.process == std::process::id()
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        Some(self.runtime.as_ref()?.block_on(work))
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if self.are_alive() {
            // They need the interpreter to give back Python's buffers.
            let mut end = || self.runtime.take().map(|runtime| runtime.shutdown_timeout(CLEAN_UP));
            Python::try_attach(|py| py.detach(&mut end));
        }
        std::mem::forget(self.runtime.take());
    }
}
