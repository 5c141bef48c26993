//! The threads that talk to stores. They start with the first request, and are apart from any runtime of the caller.

use std::io;
use std::sync::{LazyLock, mpsc};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

const MOST_THREADS: usize = 4;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    Builder::new_multi_thread().worker_threads(threads).thread_name("thalweg-store").enable_all().build()
});

/// A request under way. Dropped, it is given up.
pub struct Pending<T> {
    reply: Mutex<mpsc::Receiver<io::Result<T>>>,
    task: Option<AbortHandle>,
}

impl<T: Send + 'static> Pending<T> {
    pub fn start(request: impl Future<Output = io::Result<T>> + Send + 'static) -> Self {
        let (sender, reply) = mpsc::sync_channel(1);
        let task = match &*RUNTIME {
            Ok(runtime) => Some(runtime.spawn(async move { sender.send(request.await).is_ok() }).abort_handle()),
            Err(cause) => {
                let _ = sender.send(Err(io::Error::other(cause.to_string())));
                None
            }
        };
        Self { reply: Mutex::new(reply), task }
    }

    /// Blocks on a plain channel, which a thread of another runtime may do too.
    pub fn wait(mut self) -> io::Result<T> {
        self.reply.get_mut().recv().map_err(|_| io::Error::other("the request ended without a reply"))?
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}
