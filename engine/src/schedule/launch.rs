//! One run under the scheduler, with its entry in the history and a switch of its own to cancel it.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::pin::pin;

use futures::FutureExt;
use thalweg_connectors::datastore::without_secrets;

use super::{News, Scheduler, Window, WindowState};
use crate::attempt::Start;
use crate::flow::WINDOW;
use crate::history::{NewRun, Recorder, RunKind, Trigger};
use crate::task::point::{Point, kept_deployment};
use crate::{Cancel, Error, Mask, Options, Project, Result, Task, TaskReport};

/// A window's run that has ended.
pub struct Attempt {
    /// Unless its file could not be read.
    pub task: Option<Task>,
    pub window: Window,
    pub report: Box<TaskReport>,
    pub error: Option<Error>,
}

/// A run that is entered in the history.
pub struct Launch {
    pub options: Options,
    pub recorder: Recorder,
}

impl Project {
    /// What is deployed now, or else the working files with the settings that they have now.
    pub(super) fn in_force(&self) -> Result<Self> {
        Self::find(&self.root)?.deployed()
    }
}

impl Scheduler {
    /// The version with which a run was interrupted, unless its task has been renamed since; or else the one in force.
    pub(super) fn version_for(&self, run: i64, file: &Path) -> Result<Project> {
        let in_force = self.project.in_force()?;
        let kept =
            kept_deployment(&self.store, run)?.filter(|kept| in_force.version().is_some_and(|last| *kept < last));
        let name = |project: &Project| project.task(file).ok().map(|task| task.name().to_owned());
        let kept = kept.map(|version| in_force.at_version(version)).transpose()?;
        Ok(kept.filter(|kept| name(kept) == name(&in_force)).unwrap_or(in_force))
    }

    pub(super) fn launch(&self, project: &Project, run: NewRun, variables: Vec<(String, String)>) -> Launch {
        let variables = [self.options.variables.clone(), variables].concat();
        let mut options =
            Options { variables, cancel: Cancel::default(), mask: Mask::default(), ..self.options.clone() };
        Launch { recorder: Recorder::attach(project, run, &mut options), options }
    }

    /// Waits for the run, cancels it if the scheduler stops, and closes its entry.
    pub(super) async fn see_through<T>(
        &self,
        recorder: Recorder,
        cancel: Cancel,
        run: impl Future<Output = (T, Option<Error>)>,
    ) -> (T, Option<Error>)
    where
        T: Default,
    {
        // A fault of ours in one run must not leave its window running for ever.
        let mut run = pin!(AssertUnwindSafe(run).catch_unwind());
        let ended = tokio::select! {
            ended = &mut run => ended,
            () = self.options.cancel.cancelled() => {
                cancel.cancel();
                run.await
            }
        };
        let broken = |_| {
            (
                T::default(),
                Some(Error::Failed { what: "the run".into(), cause: "it ended in an internal error".into() }),
            )
        };
        let (report, error) = ended.unwrap_or_else(broken);
        let told = error.clone();
        if let Ok(Some(cause)) = tokio::task::spawn_blocking(move || recorder.finish(told.as_ref())).await {
            self.tell(News::Trouble(Error::Failed { what: "the history".into(), cause }));
        }
        (report, error)
    }

    pub(super) async fn run_window(&self, file: PathBuf, mut window: Window) -> Attempt {
        // The run's secrets stay known until its error is put into words for the webhook.
        let _secrets = thalweg_connectors::Scope::default();
        (window.state, window.attempts, window.error) = (WindowState::Running, window.attempts + 1, None);
        let (point, task) = (
            Point::of_window(&self.store, window.id),
            self.version_for(window.id, &file).and_then(|project| project.task(&file)),
        );
        let (report, error) = match &task {
            Ok(task) => self.attempt(task, &file, &mut window, point).await,
            Err(error) => (Box::default(), point.end(Some(error)).err().or(Some(error.clone()))),
        };
        if let (Ok(task), Some(Error::Cancelled), true) = (&task, &error, self.options.cancel.is_cancelled())
            && let Err(trouble) = Point::of_window(&self.store, window.id).interrupted(task)
        {
            self.tell(News::Trouble(trouble));
        }
        window.state = if error.is_none() { WindowState::Succeeded } else { WindowState::Failed };
        window.error = error.as_ref().map(|error| without_secrets(&error.to_string()));
        Attempt { task: task.ok(), window, report, error }
    }

    async fn attempt(
        &self,
        task: &Task,
        file: &Path,
        window: &mut Window,
        point: Point,
    ) -> (Box<TaskReport>, Option<Error>) {
        let (name, bounds) = (task.name().to_owned(), [window.start, window.end]);
        let run = NewRun {
            kind: RunKind::Task,
            name,
            file: file.to_owned(),
            trigger: Trigger::Schedule,
            window: Some(bounds.into()),
        };
        let Launch { options, recorder } = self.launch(&task.project, run, Vec::new());
        let mut options = options.shared_by(task.schedule().map_or(1, |schedule| schedule.max_concurrency));
        options.variables.extend(
            WINDOW.into_iter().zip(bounds).map(|(name, moment)| (name.to_owned(), moment.naive_utc().to_string())),
        );
        window.run = recorder.id();
        self.tell(News::Started { task: task.name().to_owned(), window: window.clone() });
        let task = task.resumable(window.run);
        self.see_through(recorder, options.cancel.clone(), async {
            parted(task.attempt(Start::Window(point), &options).await)
        })
        .await
    }
}

pub fn parted(outcome: Result<TaskReport, crate::TaskFailure>) -> (Box<TaskReport>, Option<Error>) {
    outcome.map_or_else(|failure| (failure.report, Some(failure.error)), |report| (report.into(), None))
}
