//! Listens to a run and writes its history, on a thread of its own.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use thalweg_connectors::Scope;

use super::presence::Presence;
use super::store::{Fault, Store};
use super::transcript::{Entry, Transcript};
use super::{HistoryError, RunKind, RunRecord, RunStatus, Trigger, Values};
use crate::{Cancel, Error, Options, Project};

const DEFAULT_DAYS: u32 = 90;
const DEFAULT_RUNS: u32 = 100_000;
const DEFAULT_REJECTED_ROWS: u32 = 100;
const WRITE_INTERVAL: Duration = Duration::from_millis(200);
/// How often a run with no news writes all the same, so that a killed one's duration is about right.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How many entries wait for a store that cannot take them just now.
const MAX_BACKLOG: usize = 100;

#[derive(Debug, Clone)]
pub struct NewRun {
    pub kind: RunKind,
    pub name: String,
    /// As it was opened.
    pub file: PathBuf,
    pub trigger: Trigger,
    pub window: Option<(DateTime<Utc>, DateTime<Utc>)>,
}

/// One run's entry in the history. Trouble with the history never fails the run. Dropped without
/// [`finish`](Self::finish), it leaves a run that shows as killed.
pub struct Recorder(Result<Option<Recording>, HistoryError>);

struct Recording {
    id: i64,
    transcript: Arc<Mutex<Transcript>>,
    stop: Sender<()>,
    writer: JoinHandle<Result<(), HistoryError>>,
}

impl Recorder {
    /// Enters the run, and listens to it through `options`, whose `cancel` is set when [`History::cancel`] asks.
    ///
    /// [`History::cancel`]: super::History::cancel
    pub fn attach(project: &Project, run: NewRun, options: &mut Options) -> Self {
        let folder = Store::folder_of(project);
        Self(Recording::start(project, &folder, run, options).map_err(|fault| fault.at(&folder)))
    }

    /// The run's number, if it is being recorded.
    pub fn id(&self) -> Option<i64> {
        Some(self.0.as_ref().ok()?.as_ref()?.id)
    }

    /// Writes how the run ended. Gives a note for the user if the history lacks it.
    pub fn finish(self, error: Option<&Error>) -> Option<String> {
        let written = self.0.and_then(|recording| {
            let Some(Recording { transcript, stop, writer, .. }) = recording else { return Ok(()) };
            transcript.lock().end(error);
            drop(stop);
            writer.join().unwrap_or(Ok(()))
        });
        written.err().map(|cause| format!("this run is not recorded: {cause}"))
    }
}

impl Recording {
    fn start(project: &Project, folder: &Path, run: NewRun, options: &mut Options) -> Result<Option<Self>, Fault> {
        let retention = project.settings.history.clone().unwrap_or_default();
        let (days, runs) = (retention.days.unwrap_or(DEFAULT_DAYS), retention.runs.unwrap_or(DEFAULT_RUNS));
        // A flow that came through a pipe has no folder.
        if runs == 0 || ["/dev", "/dev/fd", "/proc/self/fd"].iter().any(|pipes| project.root == Path::new(pipes)) {
            return Ok(None);
        }
        let (mut record, mut store) = (run.record(project, options), Store::to_write(folder)?);
        let presence = store.begin(&mut record)?;
        let (id, cancel) = (record.id, options.cancel.clone());
        let rejected_rows = retention.rejected_rows.unwrap_or(DEFAULT_REJECTED_ROWS) as usize;
        let transcript = Arc::new(Mutex::new(Transcript::new(record, options, rejected_rows)));

        let (stop, stopped) = mpsc::channel();
        let mut writer = Writer {
            store,
            presence,
            cancel,
            transcript: transcript.clone(),
            backlog: VecDeque::new(),
            _scope: Scope::default(),
        };
        let writer = thread::Builder::new().name("history".into()).spawn(move || {
            // The next run tries again.
            let _ = writer.tidy(id, days, runs);
            writer.follow(&stopped).map_err(|fault| fault.at(&writer.store.folder))
        })?;

        let (listener, next) = (transcript.clone(), options.on_event.take());
        options.on_event = Some(Arc::new(move |event| {
            listener.lock().hear(&event);
            if let Some(next) = &next {
                next(event);
            }
        }));
        Ok(Some(Self { id, transcript, stop, writer }))
    }
}

impl NewRun {
    fn record(self, project: &Project, options: &Options) -> RunRecord {
        let file = self.file.strip_prefix(&project.root).map(Path::to_owned).ok().or_else(|| {
            Some(self.file.canonicalize().ok()?.strip_prefix(project.root.canonicalize().ok()?).ok()?.to_owned())
        });
        let file = file.unwrap_or(self.file);
        let file = file.strip_prefix(".").unwrap_or(&file).display().to_string();
        let given: Values = options.variables.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        RunRecord {
            id: 0,
            kind: self.kind,
            name: self.name,
            file,
            status: RunStatus::Running,
            trigger: self.trigger,
            started: Utc::now(),
            seconds: 0.0,
            window_start: self.window.map(|(start, _)| start),
            window_end: self.window.map(|(_, end)| end),
            configuration: options.configuration.clone(),
            version: project.version(),
            rows_read: 0,
            rows_loaded: 0,
            rows_rejected: 0,
            variables: Values::new(),
            given,
            error: None,
            steps_omitted: 0,
        }
    }
}

struct Writer {
    store: Store,
    presence: Presence,
    cancel: Cancel,
    transcript: Arc<Mutex<Transcript>>,
    backlog: VecDeque<Entry>,
    /// Knows the run's secrets until its last entry is written.
    _scope: Scope,
}

impl Writer {
    fn tidy(&self, latest: i64, days: u32, runs: u32) -> Result<(), Fault> {
        self.store.mark_killed(&self.store.gone()?)?;
        self.store.prune(latest, days, runs)?;
        self.store.shorten_log()
    }

    fn follow(&mut self, stopped: &Receiver<()>) -> Result<(), Fault> {
        let mut written = Instant::now();
        while stopped.recv_timeout(WRITE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if self.presence.is_asked_to_stop() {
                self.cancel.cancel();
            }
            if self.transcript.lock().is_changed() || written.elapsed() > HEARTBEAT {
                // What fails stays in the backlog.
                let _ = self.write();
                written = Instant::now();
            }
        }
        self.write()
    }

    fn write(&mut self) -> Result<(), Fault> {
        let entry = self.transcript.lock().entry();
        if self.backlog.len() == MAX_BACKLOG {
            self.backlog.pop_front();
        }
        self.backlog.push_back(entry.without_secrets());
        while let Some(entry) = self.backlog.front() {
            self.store.enter(entry)?;
            self.backlog.pop_front();
        }
        Ok(())
    }
}
