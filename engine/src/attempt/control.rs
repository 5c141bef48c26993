//! The steps that hold other steps.

use std::sync::Arc;

use futures::StreamExt;
use thalweg_connectors::datastore::without_secrets;
use thalweg_dsl::task::{Call, Items, Step, StepKind};
use thalweg_dsl::{Name, Text, Type, same_name};

use super::{At, Runner};
use crate::compile::all;
use crate::expression::Expression;
use crate::task::TaskReport;
use crate::task::journal::{Spot, Stage, digest, of_calls};
use crate::task::scope::{Caught, Scope};
use crate::task::script::{Progress, fitted};
use crate::typing::Value;
use crate::{Error, Result};

/// How many branches of one `parallel` run at a time. Each flow uses all cores by itself.
const MAX_BRANCHES: usize = 16;

impl Runner {
    pub(super) async fn workflow(&self, call: &Call, at: &At<'_>, scope: &mut Scope) -> Result<()> {
        let task = self.library.workflows.get(&call.file.value).and_then(|task| task.syntax.as_ref());
        let Some(task) = task else { return Ok(()) };
        let (mut inner, mistakes) = scope.enter(task, &call.set, &self.options);
        if !mistakes.is_empty() {
            return Err(Error::Mistakes(mistakes));
        }
        let outcome = self.steps(&task.steps, 0, at, &mut inner).await;
        scope.join(&inner, &call.set);
        outcome
    }

    /// A failure stops no other branch, so that a retry has only the failed ones left.
    pub(super) async fn parallel(&self, branches: &[Step], at: &At<'_>, scope: &mut Scope) -> Result<()> {
        let start = &*scope;
        let loading = branches.iter().filter(|branch| self.holds_flow(branch)).count().clamp(1, MAX_BRANCHES);
        let branch = |position: usize| async move {
            let mut fork = start.fork();
            fork.flows_at_once = start.flows_at_once.saturating_mul(loading);
            let outcome = self.step(&branches[position], position, at, &mut fork).await;
            (position, fork, outcome)
        };
        let running = futures::stream::iter(0..branches.len()).map(branch).buffer_unordered(MAX_BRANCHES);
        let mut ended: Vec<_> = running.collect().await;
        ended.sort_by_key(|(position, ..)| *position);
        ended.iter().for_each(|(_, fork, _)| scope.join(fork, &[]));
        let mut errors: Vec<Error> = ended.into_iter().filter_map(|(.., outcome)| outcome.err()).collect();
        errors.sort_by_key(|error| !matches!(error, Error::Cancelled));
        let others = errors.iter().skip(1).filter(|error| !matches!(error, Error::Cancelled));
        let mut report = self.report.lock();
        let room = TaskReport::MAX_LISTED.saturating_sub(report.notes.len());
        report.notes.extend(others.take(room).map(|error| format!("another branch failed too: {error}")));
        errors.into_iter().next().map_or(Ok(()), Err)
    }

    fn holds_flow(&self, step: &Step) -> bool {
        matches!(step.kind, StepKind::Flow(_)) || self.library.inner(step).into_iter().any(|step| self.holds_flow(step))
    }

    /// A retry keeps to the choice, whatever the condition would say by then.
    pub(super) async fn chosen(
        &self,
        step: &Step,
        condition: &Text,
        stage: Option<Stage>,
        at: &At<'_>,
        scope: &mut Scope,
    ) -> Result<bool> {
        if let Some(Stage::Chose(holds)) = stage {
            return Ok(holds);
        }
        let holds = self.holds(step, condition, at, scope).await?;
        self.journal.note(at.path, step, Stage::Chose(holds), scope)?;
        Ok(holds)
    }

    async fn holds(&self, step: &Step, condition: &Text, at: &At<'_>, scope: &mut Scope) -> Result<bool> {
        let (condition, progress) = (condition.clone(), self.progress_of_calls(step, at, scope));
        self.interpret(at, scope, progress, move |interpreter| interpreter.holds(&condition)).await
    }

    /// A condition or a list may call `sql`, as a script does.
    fn progress_of_calls(&self, step: &Step, at: &At<'_>, scope: &Scope) -> Option<Arc<Progress>> {
        let path = of_calls(at.path);
        let stage = self.journal.earlier(&path).map(|note| note.stage);
        let earlier = if let Some(Stage::Script(spot)) = stage { spot } else { Spot::default() };
        self.journal.is_kept().then(|| Arc::new(Progress::new(self.journal.clone(), &path, step, scope, earlier)))
    }

    pub(super) async fn repeat(
        &self,
        step: &Step,
        condition: &Text,
        body: &[Step],
        stage: Option<Stage>,
        at: &At<'_>,
        scope: &mut Scope,
    ) -> Result<()> {
        let open = if let Some(Stage::Turn(turn)) = stage { Some(turn) } else { None };
        for turn in open.unwrap_or(0).. {
            if Some(turn) != open {
                if !self.holds(step, condition, at, scope).await? {
                    break;
                }
                self.journal.note(at.path, step, Stage::Turn(turn), scope)?;
            }
            self.steps(body, 0, at, scope).await?;
        }
        Ok(())
    }

    /// A retry keeps to the items too. Secret ones are not kept, so they must come out the same again.
    pub(super) async fn for_each(
        &self,
        step: &Step,
        (variable, items, body): (&Name, &Items, &[Step]),
        stage: Option<Stage>,
        at: &At<'_>,
        scope: &mut Scope,
    ) -> Result<()> {
        let declared = scope.get(variable).and_then(Value::ty).cloned();
        let (kept, withheld) = match self.journal.earlier_items(at.path) {
            Some(Stage::Items(items, ty)) => (ty.parse::<Type>().ok().map(|ty| (items, ty)), None),
            Some(Stage::SecretItems(earlier)) => (None, Some(earlier)),
            _ => (None, None),
        };
        let (items, ty) = match kept {
            Some(earlier) => earlier,
            None => {
                let (items, ty) = self.items(step, items, declared.clone(), at, scope).await?;
                if withheld.as_ref().is_some_and(|earlier| *earlier != digest(&items)) {
                    return Err(Error::Declined {
                        cause: "its items held a secret, so they were not kept, and now they are different".to_owned(),
                        fix: "Give it the same items, or run the task from its first step.".to_owned(),
                    });
                }
                let holds_secret =
                    ty.is_text() && items.iter().flatten().any(|item| scope.mask.is_secret(variable, item));
                let noted = match holds_secret || withheld.is_some() {
                    true => Stage::SecretItems(digest(&items)),
                    false => Stage::Items(items.clone(), ty.to_string()),
                };
                self.journal.note(at.path, step, noted, scope)?;
                (items, ty)
            }
        };
        let open = if let Some(Stage::Turn(turn)) = stage { Some(turn) } else { None };
        scope.variables.extend(declared.is_none().then(|| (variable.value.clone(), Value::Unset(ty.clone()))));
        let turns = async {
            for (turn, item) in items.iter().enumerate().skip(open.unwrap_or(0)) {
                let text = item.as_deref().map_or(Expression::null(&Type::Text), Expression::text);
                let value = fitted(&fitted(&text, &ty, variable)?, declared.as_ref().unwrap_or(&ty), variable)?;
                scope.assign(variable, Value::Set(value));
                if Some(turn) != open {
                    self.journal.note(at.path, step, Stage::Turn(turn), scope)?;
                }
                self.tell_variables(scope);
                self.steps(body, 0, at, scope).await?;
            }
            Ok(())
        };
        let outcome = turns.await;
        scope.variables.retain(|(name, _)| declared.is_some() || !same_name(name, variable));
        outcome
    }

    async fn items(
        &self,
        step: &Step,
        items: &Items,
        declared: Option<Type>,
        at: &At<'_>,
        scope: &mut Scope,
    ) -> Result<(Vec<Option<String>>, Type)> {
        match items.clone() {
            Items::Expression(list) => {
                let progress = self.progress_of_calls(step, at, scope);
                self.interpret(at, scope, progress, move |interpreter| interpreter.items(&list)).await
            }
            Items::Values(values) => {
                let ty = declared.unwrap_or(Type::Text);
                let spelling = |value| if let Value::Set(value) = value { value.spelling() } else { None };
                Ok((all(values.iter().map(|value| scope.written(value, &ty).map(spelling)))?, ty))
            }
        }
    }

    pub(super) async fn guarded(
        &self,
        step: &Step,
        body: &[Step],
        catch: &[Step],
        stage: Option<Stage>,
        at: &At<'_>,
        scope: &mut Scope,
    ) -> Result<()> {
        let caught = match stage {
            Some(Stage::Caught(caught)) => caught,
            _ => match self.steps(body, 0, at, scope).await {
                Err(Error::Step { step: failed, place, cause })
                    if !self.options.cancel.is_cancelled() && !self.journal.has_met_doubt() =>
                {
                    let caught =
                        Caught { message: without_secrets(&cause.to_string()), context: format!("{place}: {failed}") };
                    self.journal.note(at.path, step, Stage::Caught(caught.clone()), scope)?;
                    let all = &mut self.report.lock().caught;
                    all.extend(
                        (all.len() < TaskReport::MAX_LISTED)
                            .then(|| format!("{} failed: {}", caught.context, caught.message)),
                    );
                    caught
                }
                outcome => return outcome,
            },
        };
        let outer = scope.caught.replace(caught);
        let outcome = self.steps(catch, body.len(), at, scope).await;
        scope.caught = outer;
        // Such a `catch` only passes the failure on, so a retry goes back to the step that failed first.
        // If that fails again, the whole `catch` handles the new error.
        if outcome.as_ref().is_err_and(|error| error.exit_code().is_some()) {
            self.journal.forget_catch(at.path, body.len()..body.len() + catch.len())?;
        }
        outcome
    }
}
