//! The threads that a run works on, and the signals that cancel it.

use std::io;
use std::process;
use std::time::Duration;

use thalweg_engine::{Cancel, Options};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

use crate::error::{Error, Result};
use crate::terminal;

/// As much as the main thread has, so that a run takes every expression that `check` does.
pub const STACK_BYTES: usize = 8 << 20;
/// How long the work in hand may take to clear what it staged, after a failure.
const CLEAN_UP: Duration = Duration::from_secs(1);

/// Does `work` on as many threads as the options say. Ctrl-C and SIGTERM cancel it through them.
pub fn block_on<T, E>(options: &Options, work: impl Future<Output = Result<T, E>>) -> Result<Result<T, E>> {
    cancel_on_signal(options.cancel.clone()).map_err(Error::Start)?;
    let runtime = Builder::new_multi_thread()
        .worker_threads(options.lanes())
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(Error::Start)?;
    let outcome = runtime.block_on(work);
    // A lane may still wait for input that nobody needs any more.
    if outcome.is_ok() {
        // Threads that ended now would clean up after an ODBC driver's libraries while the process's exit does too.
        std::mem::forget(runtime)
    } else {
        runtime.shutdown_timeout(CLEAN_UP)
    }
    Ok(outcome)
}

/// Listens on a thread of its own, so that it hears a signal however busy the lanes are.
fn cancel_on_signal(cancel: Cancel) -> io::Result<()> {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let mut next = async move || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        runtime.block_on(next());
        cancel.cancel();
        runtime.block_on(next());
        terminal::error("stopped at once by a second signal");
        process::exit(1);
    })?;
    Ok(())
}
