//! Runs a task's steps. An attempt after a failure passes through the same steps, and skips those noted as done.

mod control;
mod receipt;
mod work;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use thalweg_dsl::task::{Step, StepKind};
use thalweg_dsl::{Code, shown_value};

use crate::compile::Purpose;
use crate::task::check::Checker;
use crate::task::journal::{Journal, Stage};
use crate::task::library::Library;
use crate::task::point::Point;
use crate::task::scope::Scope;
use crate::task::store::Store;
use crate::task::{Task, TaskFailure, TaskReport, label, place};
use crate::{Error, Event, Options, Project, Result, Status, TaskStep};

pub enum Start {
    Anew,
    /// The run by hand with this row in the store, or else the latest.
    Resume(Option<i64>),
    Window(Point),
}

struct Runner {
    job: String,
    options: Options,
    library: Library,
    store: Arc<Store>,
    journal: Arc<Journal>,
    /// With the catalog as the latest `sync` step left it.
    project: Mutex<Project>,
    started_steps: AtomicU64,
    report: Mutex<TaskReport>,
}

/// One execution of a step, or of the whole task.
struct At<'a> {
    path: &'a str,
    number: Option<u64>,
}

impl Task {
    /// Checks the whole task, then runs it from its first step. Each flow commits by itself.
    pub async fn run(&self, options: &Options) -> Result<TaskReport, TaskFailure> {
        self.attempt(Start::Anew, options).await
    }

    /// Goes on with the latest [`resumable`](Self::resumable) run from where it failed or was killed, with the
    /// variables as they were.
    pub async fn resume(&self, options: &Options) -> Result<TaskReport, TaskFailure> {
        self.attempt(Start::Resume(None), options).await
    }

    pub(crate) async fn attempt(&self, start: Start, options: &Options) -> Result<TaskReport, TaskFailure> {
        let (started, mut report, mut point) = (Instant::now(), TaskReport::default(), None);
        let ((cancel, _until_dropped), _secrets) = (options.cancel.or_dropped(), thalweg_connectors::Scope::default());
        let options = &Options { cancel, ..options.clone() };
        let mut outcome = self.check_and_run(start, options, &mut point, &mut report).await;
        if let Some(point) = point {
            let error = outcome.as_ref().err().cloned();
            let ended = tokio::task::spawn_blocking(move || point.end(error.as_ref())).await;
            outcome = outcome.and(ended.map_err(Error::from).flatten());
            report.can_resume &= outcome.is_err();
        }
        (report.task, report.seconds) = (self.name().to_owned(), started.elapsed().as_secs_f64());
        match outcome {
            Ok(()) => Ok(TaskReport { status: Status::Succeeded, ..report }),
            Err(error) => Err(TaskFailure { error, report: report.into() }),
        }
    }

    async fn check_and_run(
        &self,
        start: Start,
        options: &Options,
        point: &mut Option<Point>,
        report: &mut TaskReport,
    ) -> Result<()> {
        let (mut store, mut options) = (Arc::new(Store::of(&self.project)), options.clone());
        let mut anew = "start anew instead of resuming";
        match start {
            Start::Resume(id) if self.syntax.is_some() => {
                let resumed;
                (resumed, options) = Point::resume(&store, self, id, &options)?;
                *point = Some(resumed);
            }
            Start::Window(window) => {
                (store, anew) =
                    (window.store.clone(), "run the window from its first step with `thalweg schedule --again`");
                *point = Some(window);
            }
            _ => {}
        }
        // A window that fails its check has had an attempt. A call by hand replaces nothing until it has passed.
        let checked = self.checked(&options, report).await;
        if point.is_none() && self.is_resumable && checked.is_ok() {
            match Point::begin(&store, self, &options) {
                Err(unwritable @ Error::Connector(_)) => {
                    report.notes.push(format!("this run cannot be resumed: {unwritable}"))
                }
                begun => *point = Some(begun?),
            }
        }
        let mut journal = Journal::default();
        if let Some(point) = point.as_ref().filter(|point| checked.is_ok() || point.is_window()) {
            point.attempt(self, self.history, &options)?;
            journal = Journal::open(&store, point.id)?;
        }
        let library = checked?;
        journal.compare(self.steps(), &library, anew)?;
        report.can_resume = journal.is_kept();
        let runner = Runner {
            job: self.name().to_owned(),
            project: self.project.clone().into(),
            report: std::mem::take(report).into(),
            journal: journal.into(),
            started_steps: 0.into(),
            options,
            library,
            store,
        };
        let outcome = runner.task(self).await;
        *report = runner.report.into_inner();
        outcome
    }

    async fn checked(&self, options: &Options, report: &mut TaskReport) -> Result<Library> {
        let (task, settings) = (self.clone(), options.clone());
        let check = move || {
            let mut checker = Checker::new(&task, &settings, true);
            checker.check().map(|warnings| (warnings, checker.library))
        };
        let (warnings, library) = options.cancel.guard_blocking(check).await??;
        // Each flow's run tells what is still true of it.
        let own = warnings
            .iter()
            .filter(|warning| warning.span.document.name == self.file && warning.code != Code::CheckedLater);
        report.notes.extend(own.map(|warning| format!("{}: {}", warning.span, warning.message)));
        Ok(library)
    }
}

impl Runner {
    async fn task(&self, task: &Task) -> Result<()> {
        let Some(syntax) = &task.syntax else { return Ok(()) };
        let outermost = Scope::outermost(&task.project, &self.options, Purpose::Run, true);
        let (mut scope, _) = outermost.enter(syntax, &[], &self.options);
        self.tell_variables(&scope);
        let outcome = self.steps(&syntax.steps, 0, &At { path: "", number: None }, &mut scope).await;
        self.tell_variables(&scope);
        let shown = |(name, value): (String, Option<String>)| {
            let value = value.map(|value| self.options.mask.scrubbed(&shown_value(&name, &value)));
            (name, value)
        };
        self.report.lock().variables = scope.as_text().into_iter().map(shown).collect();
        outcome
    }

    fn tell_variables(&self, scope: &Scope) {
        self.options.tell_with(|| Event::Variables(scope.as_text()));
    }

    /// `first` is the position of the first of them within the step that holds them.
    async fn steps(&self, steps: &[Step], first: usize, outer: &At<'_>, scope: &mut Scope) -> Result<()> {
        for (position, step) in (first..).zip(steps) {
            self.step(step, position, outer, scope).await?;
        }
        Ok(())
    }

    fn step<'a>(
        &'a self,
        step: &'a Step,
        position: usize,
        outer: &'a At,
        scope: &'a mut Scope,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if self.options.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            let (path, number) =
                (format!("{}/{position}", outer.path), self.started_steps.fetch_add(1, Ordering::Relaxed) + 1);
            let told = || TaskStep {
                number,
                parent: outer.number,
                kind: step.kind.keyword(),
                name: label(step),
                place: place(step),
            };
            let earlier = self.journal.earlier(&path);
            earlier.iter().try_for_each(|note| note.restore(scope, &self.options))?;
            let stage = earlier.map(|note| note.stage);
            if let Some(Stage::Done) = stage {
                self.report.lock().steps_skipped += 1;
                self.options.tell_with(|| Event::StepSkipped(told()));
                return Ok(());
            }
            self.options.tell_with(|| Event::StepStarted(told()));
            let outcome = self.work(step, stage, &At { path: &path, number: Some(number) }, scope).await;
            let outcome = outcome.and_then(|()| self.journal.note(&path, step, Stage::Done, scope));
            let outcome = outcome.map_err(|error| self.options.mask.error(error));
            self.options.tell_with(|| Event::StepEnded { number, error: outcome.clone().err() });
            outcome.map_err(|error| match error {
                Error::Cancelled | Error::Step { .. } => error,
                cause => Error::Step { step: described(step), place: place(step), cause: cause.into() },
            })
        })
    }

    /// `stage` is where an earlier attempt left it.
    async fn work(&self, step: &Step, stage: Option<Stage>, at: &At<'_>, scope: &mut Scope) -> Result<()> {
        match &step.kind {
            StepKind::Flow(call) => Box::pin(self.flow(step, call, stage, at, scope)).await,
            StepKind::Workflow(call) => self.workflow(call, at, scope).await,
            StepKind::Script(_) => self.script(step, stage, at, scope).await,
            StepKind::Sync(datastore) => self.sync(datastore, at, scope).await,
            StepKind::Parallel(branches) => self.parallel(branches, at, scope).await,
            StepKind::Steps(steps) => self.steps(steps, 0, at, scope).await,
            StepKind::If { condition, then, otherwise } => {
                match self.chosen(step, condition, stage, at, scope).await? {
                    true => self.steps(then, 0, at, scope).await,
                    false => self.steps(otherwise, then.len(), at, scope).await,
                }
            }
            StepKind::While { condition, body } => self.repeat(step, condition, body, stage, at, scope).await,
            StepKind::ForEach { variable, items, body } => {
                self.for_each(step, (variable, items, body), stage, at, scope).await
            }
            StepKind::Try { body, catch } => self.guarded(step, body, catch, stage, at, scope).await,
        }
    }
}

/// ``the flow `orders.yaml` ``, `the script`
fn described(step: &Step) -> String {
    let kind = match &step.kind {
        StepKind::Flow(_) | StepKind::Workflow(_) | StepKind::Script(_) | StepKind::Sync(_) => {
            step.kind.keyword().to_owned()
        }
        kind => format!("`{}` step", kind.keyword()),
    };
    match label(step) {
        label if label.is_empty() => format!("the {kind}"),
        label => format!("the {kind} `{label}`"),
    }
}
