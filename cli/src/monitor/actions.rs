//! What a visitor can set going or stop, by a form or through the API.

use std::path::Path;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use thalweg_engine::Scheduler;
use thalweg_engine::history::{RunFilter, RunKind, RunRecord, RunStatus, StepRecord};

use super::Monitor;
use super::request::{Asked, Problem, Result};
use super::show::Text;

const WINDOW_PATIENCE: Duration = Duration::from_secs(3);

pub enum Retry {
    /// From the step that failed.
    Resume,
    /// With these values.
    Anew(Vec<(String, String)>),
}

pub struct Done {
    pub run: Option<i64>,
    /// Where the result shows.
    pub page: String,
}

impl Done {
    fn with(run: Option<i64>) -> Self {
        Self { run, page: run.map_or("/runs".to_owned(), |run| format!("/runs/{run}")) }
    }
}

impl Monitor {
    fn act<T>(&self, act: impl FnOnce(&Scheduler) -> thalweg_engine::Result<T>) -> Result<T> {
        let refusal = || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "This monitor was started with `--read-only`.");
        let (scheduler, threads) = self.scheduler.as_ref().ok_or_else(refusal)?;
        let _inside = threads.enter();
        Ok(act(scheduler)?)
    }

    pub fn start(&self, file: &str, variables: Vec<(String, String)>) -> Result<Done> {
        self.act(|scheduler| scheduler.start(Path::new(file), variables)).map(Done::with)
    }

    /// How this run can be tried again from here, or why not.
    pub fn way_to_retry(&self, run: &RunRecord, steps: &[StepRecord]) -> std::result::Result<Retry, String> {
        let lowered = |name: &Option<String>| name.as_ref().map(|name| name.to_lowercase());
        if matches!(run.status, RunStatus::Running | RunStatus::Succeeded) {
            return Err("Only a run that failed, was cancelled or was killed can be retried.".to_owned());
        }
        if lowered(&run.configuration) != lowered(&self.options.configuration) {
            return Err("It ran under another `--configuration` than this server, with other datastores.".to_owned());
        }
        if run.kind == RunKind::Task && self.project.can_resume(run.id) {
            return Ok(Retry::Resume);
        }
        // Its commit carries no receipt, and the history may lack its last moments, even its mode.
        if run.kind == RunKind::Flow && run.status == RunStatus::Killed {
            return Err("It was killed, perhaps after its commit, so a retry could load its rows twice. \
                        Look at its target, then start a new run."
                .to_owned());
        }
        // A flow is all or nothing, and a task that failed its check has done nothing.
        let did_nothing = steps.is_empty() && run.status == RunStatus::Failed && run.window_start.is_none();
        if run.kind == RunKind::Task && !did_nothing {
            return Err("A later run has taken its place.".to_owned());
        }
        let again = |(name, value): (&String, &Option<String>)| match value {
            Some(value) => Ok((name.clone(), value.clone())),
            None => Err(format!("`{name}` held a secret, which was not kept. Start a new run, and give it again.")),
        };
        // The server gives its own to every run.
        let given = run
            .given
            .iter()
            .filter(|(name, value)| value.is_some() || self.options.variables.iter().all(|(own, _)| own != *name));
        given.map(again).collect::<std::result::Result<_, _>>().map(Retry::Anew)
    }

    /// A window waits for its turn, which usually comes at once.
    fn next_run_of_window(&self, run: &RunRecord) -> Result<Done> {
        let filter = RunFilter { name: Some(run.name.clone()), window_start: run.window_start, ..RunFilter::default() };
        let (history, asked) = (self.history()?, Instant::now());
        while asked.elapsed() < WINDOW_PATIENCE {
            match history.runs(&filter, 1)?.first() {
                Some(next) if next.id > run.id => return Ok(Done::with(Some(next.id))),
                _ => std::thread::sleep(WINDOW_PATIENCE / 100),
            }
        }
        Ok(Done { run: None, page: format!("/windows?task={}", run.name.in_url()) })
    }
}

/// A field `set.NAME` gives a variable its value, unless it is empty.
pub fn start_from_form(monitor: &Monitor, asked: &Asked) -> Result<Done> {
    let filled = asked.0.iter().filter(|(_, value)| !value.is_empty());
    let variables = filled.filter_map(|(field, value)| Some((field.strip_prefix("set.")?.to_owned(), value.clone())));
    monitor.start(asked.needed("file")?, variables.collect())
}

pub fn cancel(monitor: &Monitor, asked: &Asked) -> Result<Done> {
    let id = monitor.act(|_| Ok(asked.id()))??;
    if !monitor.history()?.cancel(id)? {
        return Err(Problem::conflict(format!("Run {id} has ended, so there is nothing to cancel.")));
    }
    Ok(Done::with(Some(id)))
}

pub fn retry(monitor: &Monitor, asked: &Asked) -> Result<Done> {
    let history = monitor.history()?;
    let run = history.run(asked.id()?)?;
    match monitor.way_to_retry(&run, &history.steps(&run)?).map_err(Problem::conflict)? {
        Retry::Anew(variables) => monitor.start(&run.file, variables),
        Retry::Resume => match monitor.act(|scheduler| scheduler.retry(run.id))? {
            None if run.window_start.is_some() => monitor.next_run_of_window(&run),
            next => Ok(Done::with(next)),
        },
    }
}

pub fn run_window_again(monitor: &Monitor, asked: &Asked) -> Result<Done> {
    let task = asked.needed("task")?;
    let start = asked.time("start")?.ok_or_else(|| Problem::bad("The request lacks `start`."))?;
    monitor.act(|scheduler| scheduler.run_again(task, start))?;
    Ok(Done { run: None, page: format!("/task?name={}", task.in_url()) })
}
