//! One call from Python. It waits without the GIL, and looks up often enough to answer Ctrl-C.

use std::num::NonZero;
use std::pin::pin;
use std::time::Duration;

use arrow::array::RecordBatchReader;
use arrow::error::ArrowError;
use pyo3::prelude::*;
use thalweg_engine::{Error, Event, Input, Options};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::capsule::Imported;
use crate::error::{raised, to_json};
use crate::threads::Threads;

const PATIENCE: Duration = Duration::from_millis(50);

/// As `thalweg._settings.Prepared` has them.
#[derive(FromPyObject)]
pub struct Settings<'py> {
    variables: Vec<(String, String)>,
    inputs: Vec<Given<'py>>,
    configuration: Option<String>,
    threads: Option<NonZero<usize>>,
    memory: Option<usize>,
    on_event: Option<Py<PyAny>>,
    is_cancelled: Option<Py<PyAny>>,
}

#[derive(FromPyObject)]
struct Given<'py> {
    name: String,
    rows: Bound<'py, PyAny>,
    /// How many batches to take at once. `None` leaves the reading to the run.
    batches: Option<usize>,
}

impl Given<'_> {
    fn import(&self) -> PyResult<Input> {
        let stream = Imported::take(self.rows.call_method0("__arrow_c_stream__")?.cast()?)?;
        let batches = self.batches;
        let input = self.rows.py().detach(|| {
            let reader = Imported::new(stream)?;
            Ok(match batches {
                Some(most) => Input::batches(reader.schema(), reader.take(most).collect::<Result<Vec<_>, _>>()?),
                None => Input::reader(reader),
            })
        });
        input.map_err(|cause: ArrowError| {
            raised(&Error::Failed { what: format!("cannot read input {}", self.name), cause: cause.to_string() })
        })
    }
}

pub struct Session {
    pub threads: Threads,
    pub options: Options,
    events: UnboundedReceiver<Event>,
    on_event: Option<Py<PyAny>>,
    is_cancelled: Option<Py<PyAny>>,
}

/// What a wait does about an exception, such as that of Ctrl-C, once it has cancelled the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interrupted {
    Leave,
    /// A commit that has begun is not cut short, unless a second exception follows.
    AwaitTheEnd,
}

impl Session {
    /// Takes the `idle` threads if they suit.
    pub fn new(settings: Settings<'_>, idle: Option<Threads>) -> PyResult<Self> {
        let Settings { variables, inputs, configuration, threads, memory, on_event, is_cancelled } = settings;
        let mut options = Options { variables, configuration, threads, memory, ..Options::default() };
        for given in inputs {
            options = options.input(&given.name, given.import()?);
        }
        let (sender, events) = unbounded_channel();
        if on_event.is_some() {
            options = options.on_event(move |event| drop(sender.send(event)));
        }
        let count = options.lanes();
        options.threads = NonZero::new(count);
        let threads = idle.filter(|idle| idle.suit(count)).map_or_else(|| Threads::start(count), Ok)?;
        Ok(Self { threads, options, events, on_event, is_cancelled })
    }

    pub fn wait<T: Send>(
        &mut self,
        py: Python<'_>,
        interrupted: Interrupted,
        work: impl Future<Output = T> + Send,
    ) -> PyResult<T> {
        let (mut work, mut raised, mut event) = (pin!(work), None, None);
        loop {
            let Self { threads, events, .. } = self;
            let turn = async {
                tokio::select! {
                    biased;
                    done = &mut work => return Some(done),
                    Some(next) = events.recv() => event = Some(next),
                    () = tokio::time::sleep(PATIENCE) => {}
                }
                None
            };
            let done = py.detach(|| threads.block_on(turn)).flatten();
            if let Err(exception) = self.look_up(py, event.take()) {
                self.options.cancel.cancel();
                self.on_event = None;
                if interrupted == Interrupted::Leave || raised.is_some() {
                    return Err(exception);
                }
                raised = Some(exception);
            }
            if let Some(done) = done {
                return raised.map_or(Ok(done), Err);
            }
        }
    }

    /// Python's handlers and listeners run here, on the caller's thread.
    pub fn look_up(&mut self, py: Python<'_>, event: Option<Event>) -> PyResult<()> {
        py.check_signals()?;
        for event in event.into_iter().chain(std::iter::from_fn(|| self.events.try_recv().ok())) {
            if let Some(listener) = &self.on_event {
                listener.call1(py, (to_json(event)?,))?;
            }
        }
        if let Some(is_cancelled) = &self.is_cancelled
            && is_cancelled.call0(py)?.is_truthy(py)?
        {
            self.options.cancel.cancel();
        }
        Ok(())
    }
}
