//! The threads that talk to stores. They start with the first request, and are apart from any runtime of the caller.

use std::io;
use std::sync::{Arc, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;

use crate::scope;

const MOST_THREADS: usize = 4;
/// Only the look-up of a name, which cannot be given up, takes this long.
const LONGEST_END: Duration = Duration::from_secs(1);

/// Lives as long as a request or a [`crate::Scope`] needs it.
pub struct Network {
    /// Until it is dropped.
    runtime: Option<Runtime>,
    handle: Handle,
    /// A child of `fork` has none of its parent's threads.
    process: u32,
}

impl Network {
    fn get() -> io::Result<Arc<Self>> {
        static CURRENT: Mutex<Weak<Network>> = Mutex::new(Weak::new());
        let (mut current, process) = (CURRENT.lock(), std::process::id());
        let network = match current.upgrade().filter(|network| network.process == process) {
            Some(network) => network,
            None => {
                let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
                let runtime = Builder::new_multi_thread()
                    .worker_threads(threads)
                    .thread_name("thalweg-store")
                    .enable_all()
                    .build()?;
                Arc::new(Self { handle: runtime.handle().clone(), runtime: Some(runtime), process })
            }
        };
        *current = Arc::downgrade(&network);
        scope::open().iter().for_each(|memory| *memory.network.lock() = Some(network.clone()));
        Ok(network)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        match self.runtime.take() {
            Some(runtime) if self.process == std::process::id() => {
                // The caller may fork next, so they must be gone. Tokio lets no thread of a runtime wait for that.
                let end = move || runtime.shutdown_timeout(LONGEST_END);
                let _ = thread::Builder::new().spawn(end).map(JoinHandle::join);
            }
            inherited => std::mem::forget(inherited),
        }
    }
}

/// A request under way. Dropped, it is given up.
pub struct Pending<T> {
    reply: Mutex<mpsc::Receiver<io::Result<T>>>,
    task: Option<(AbortHandle, Arc<Network>)>,
}

impl<T: Send + 'static> Pending<T> {
    pub fn start(request: impl Future<Output = io::Result<T>> + Send + 'static) -> Self {
        let (sender, reply) = mpsc::sync_channel(1);
        let task = match Network::get() {
            Ok(network) => {
                let task = network.handle.spawn(async move { sender.send(request.await).is_ok() });
                Some((task.abort_handle(), network))
            }
            Err(cause) => {
                let _ = sender.send(Err(cause));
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
        if let Some((task, _)) = &self.task {
            task.abort();
        }
    }
}
