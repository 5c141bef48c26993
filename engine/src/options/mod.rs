//! What a caller can set for a check or a run, and what it hears back.

mod cluster;

use std::fmt;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use futures::FutureExt;
use tokio::sync::watch;

pub use cluster::Cluster;

use crate::{Error, Event, Input, Mask, Result, Target, UserFunction};

/// The settings of a check or a run. Fill it with `..Options::default()`, since it may gain fields.
#[derive(Clone, Default)]
pub struct Options {
    /// Names and values, as `--set` gives them. The declared type reads each value.
    pub variables: Vec<(String, String)>,
    /// The configuration whose datastore settings take the place of the usual ones.
    pub configuration: Option<String>,
    /// How many lanes work at once; by default one for each core. The runtime needs as many worker threads.
    pub threads: Option<NonZero<usize>>,
    /// The bytes that joins, sorts and groups may hold.
    pub memory: Option<usize>,
    /// Whether a run writes the objects that it meets for the first time to `catalog/`, as the command does.
    pub save_imports: bool,
    /// Whether messages may speak of the command's options, such as `--set`.
    pub is_command: bool,
    /// The rows for each source with `input`.
    pub inputs: Vec<(String, Input)>,
    /// What takes the rows of a target with `output`.
    pub outputs: Vec<(String, Arc<dyn Target>)>,
    pub functions: Vec<UserFunction>,
    /// The scheduler of a cluster, whose executors then do what they can of each flow.
    pub cluster: Option<Cluster>,
    pub cancel: Cancel,
    /// Learns the values of secret variables, and hides them in errors, reports and the history.
    pub mask: Mask,
    pub on_event: Option<Arc<dyn Fn(Event) + Send + Sync>>,
}

impl Options {
    pub fn lanes(&self) -> usize {
        // Asking reads several files.
        static CORES: LazyLock<Option<NonZero<usize>>> = LazyLock::new(|| std::thread::available_parallelism().ok());
        self.threads.or_else(|| *CORES).map_or(1, NonZero::get)
    }

    /// What messages call the place that variables are given in.
    pub(crate) fn setter(&self) -> &'static str {
        if self.is_command { "--set" } else { "variables" }
    }

    /// The advice to give a variable a value, such as `VALUE` or `TIME`.
    pub(crate) fn how_to_set(&self, name: &str, value: &str) -> String {
        match self.is_command {
            true => format!("pass `--set {name}={value}`"),
            false => format!("give `{name}` among the run's `variables`"),
        }
    }

    /// These options for one step of a task, whose events arrive as [`Event::Within`].
    pub fn within(&self, step: u64) -> Self {
        let mut options = self.clone();
        if let Some(listener) = self.on_event.clone() {
            options.on_event = Some(Arc::new(move |event| listener(Event::Within { step, event: Box::new(event) })));
        }
        options
    }

    /// As `tell`, for an event that takes work to make.
    pub(crate) fn tell_with(&self, event: impl FnOnce() -> Event) {
        if let Some(listener) = &self.on_event {
            listener(event());
        }
    }

    pub(crate) fn tell(&self, mut event: Event) {
        if let Event::Waiting { target: text } | Event::Restarted { reason: text } = &mut event {
            self.mask.hide(text);
        }
        if let Some(listener) = &self.on_event {
            listener(event);
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("threads", &self.threads).field("memory", &self.memory).finish_non_exhaustive()
    }
}

/// Stops a run from outside, unless its commit has begun. Clones share one switch.
#[derive(Debug, Clone, Default)]
pub struct Cancel {
    switch: watch::Sender<bool>,
    /// Those of the callers, which stop the run too.
    outer: Vec<watch::Sender<bool>>,
}

impl Cancel {
    pub fn cancel(&self) {
        self.switch.send_replace(true);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.switches().any(|switch| *switch.borrow())
    }

    pub async fn cancelled(&self) {
        // The senders live in `self`, so a wait ends only when its switch is set.
        let mut switches: Vec<_> = self.switches().map(watch::Sender::subscribe).collect();
        let waits = switches.iter_mut().map(|switch| switch.wait_for(|cancelled| *cancelled).map(drop).boxed());
        futures::future::select_all(waits).await;
    }

    /// Does `work`, but drops it and fails as soon as the switch is set.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.cancelled() => Err(Error::Cancelled),
            done = work => Ok(done),
        }
    }

    /// As [`Self::guard`], for work that may block for ever, on a pipe or the network. It is left to end by itself.
    pub(crate) async fn guard_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        Ok(self.guard(tokio::task::spawn_blocking(work)).await??)
    }

    /// For work on other threads, which must also stop when the future that holds the guard is dropped.
    pub(crate) fn or_dropped(&self) -> (Self, impl Drop + use<>) {
        struct Guard(Cancel);
        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        let inner = Self { switch: watch::Sender::default(), outer: self.switches().cloned().collect() };
        (inner.clone(), Guard(inner))
    }

    fn switches(&self) -> impl Iterator<Item = &watch::Sender<bool>> {
        self.outer.iter().chain([&self.switch])
    }
}
