//! The steps that do the work: flows, scripts and `sync`.

use std::sync::Arc;
use std::time::Duration;

use thalweg_connectors::crash_point;
use thalweg_dsl::Name;
use thalweg_dsl::task::{Call, Step};

use super::receipt::StepReceipt;
use super::{At, Runner};
use crate::bind::with_deep_stack;
use crate::task::journal::{Spot, Stage, may_act, statements_of};
use crate::task::scope::Scope;
use crate::task::script::{Host, Interpreter, Progress};
use crate::{Error, Event, Failure, Flow, Options, Project, Result};

/// How long a script may take to end by itself after a cancel. A database may keep it waiting for ever.
const GRACE: Duration = Duration::from_secs(1);

impl Runner {
    fn options_at(&self, at: &At) -> Options {
        self.options.within(at.number.unwrap_or_default())
    }

    /// The scope's datastores with the latest catalog.
    fn project_in(&self, scope: &Scope) -> Project {
        Project { settings: scope.project.settings.clone(), ..self.project.lock().clone() }
    }

    pub(super) async fn flow(
        &self,
        step: &Step,
        call: &Call,
        stage: Option<Stage>,
        at: &At<'_>,
        scope: &Scope,
    ) -> Result<()> {
        let Some(flow) = self.library.flows.get(&call.file.value) else { return Ok(()) };
        let (mut flow, options) = scope.call(flow, call, &self.options_at(at).shared_by(scope.flows_at_once))?;
        flow.project = self.project_in(scope);
        let receipt = StepReceipt { journal: self.journal.clone(), path: at.path.to_owned(), step: step.clone() };
        if let Some(Stage::Committing { name, number }) = stage
            && receipt.has_committed(&flow, name, number, &options).await?
        {
            let note = format!("{} had committed when the last attempt ended, and was not run again", call.file.value);
            let mut report = self.report.lock();
            report.steps_skipped += 1;
            report.notes.push(note);
            return Ok(());
        }
        if let Some(caller) = flow.caller.as_mut().filter(|_| self.journal.is_kept()) {
            caller.receipt = Some(Arc::new(receipt));
        }
        let (report, outcome) = match flow.run(&options).await {
            Ok(report) => (report, Ok(())),
            Err(Failure { error, report }) => (*report, Err(error)),
        };
        crash_point("task-flow-ended");
        self.report.lock().add(report);
        outcome
    }

    pub(super) async fn script(&self, step: &Step, stage: Option<Stage>, at: &At<'_>, scope: &mut Scope) -> Result<()> {
        if !self.journal.is_kept() || !may_act(step) && stage.is_none() {
            let statements = statements_of(step).to_vec();
            return self.interpret(at, scope, None, move |interpreter| interpreter.run(&statements)).await;
        }
        let earlier = if let Some(Stage::Script(spot)) = stage { spot } else { Spot::default() };
        let progress = Arc::new(Progress::new(self.journal.clone(), at.path, step, scope, earlier));
        let own = Some(progress.clone());
        let run = move |interpreter: &mut Interpreter| {
            progress.first().map_or(Ok(()), |first| interpreter.run_from(progress.statements(), first))
        };
        self.interpret(at, scope, own, run).await
    }

    pub(super) async fn interpret<T: Send + 'static>(
        &self,
        at: &At<'_>,
        scope: &mut Scope,
        progress: Option<Arc<Progress>>,
        work: impl FnOnce(&mut Interpreter) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (host, mut fork) = (Host::new(&self.job, scope, self.options_at(at), &self.store, progress), scope.fork());
        let interpret = move || (with_deep_stack(|| work(&mut Interpreter { scope: &mut fork, host })), fork);
        let (outcome, fork) = self.unless_cancelled(interpret).await?;
        scope.join(&fork, &[]);
        if fork.assigned().next().is_some() {
            self.tell_variables(scope);
        }
        outcome
    }

    pub(super) async fn sync(&self, datastore: &Name, at: &At<'_>, scope: &Scope) -> Result<()> {
        let declaring = Flow { project: self.project_in(scope), caller: Some(scope.caller()), ..Flow::default() };
        let (options, datastore) = (Options { variables: Vec::new(), ..self.options_at(at) }, datastore.clone());
        let sync = move || {
            let lines = crate::sync::unattended(&declaring, &datastore, &options)?;
            lines.into_iter().for_each(|line| options.tell(Event::Printed { line }));
            // A deployed catalog is held in memory.
            declaring.project.version().map(|version| declaring.project.at_version(version)).transpose()
        };
        if let Some(project) = self.unless_cancelled(sync).await?? {
            *self.project.lock() = project;
        }
        Ok(())
    }

    async fn unless_cancelled<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let given_up = async {
            self.options.cancel.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            done = tokio::task::spawn_blocking(work) => Ok(done?),
            () = given_up => Err(Error::Cancelled),
        }
    }
}
