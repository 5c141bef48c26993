//! Checks a whole task, by going through its steps with what is known of each variable at each of them.

mod callers;
mod flow;
mod script;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use thalweg_dsl::task::{Call, Items, Step, StepKind};
use thalweg_dsl::{Code, Diagnostic, Name, Severity, Text, Type, fold};

use super::Task;
use super::library::Library;
use super::scope::{Caught, Scope, declared};
use super::store::Store;
use crate::compile::{Checked, Mistakes, Purpose};
use crate::flow::Made;
use crate::typing::Value;
use crate::{Error, Flow, Options, Result};
use script::Assignment;

/// Steps within steps, through all workflows. They run by recursion.
const MAX_DEPTH: usize = 64;
/// Each workflow may call the next many times.
const MAX_STEPS: usize = 100_000;

pub struct Checker<'a> {
    task: &'a Task,
    options: &'a Options,
    /// The run follows at once, so all values are given, and what cannot be reached now is left to its step.
    will_run: bool,
    pub library: Library,
    /// Each flow as the first step that calls it sees it, with its options. Kept only if this is set beforehand.
    pub calls: Option<Vec<(Flow, Options)>>,
    diagnostics: Vec<Diagnostic>,
    failure: Option<Error>,
    made: Arc<Vec<Made>>,
    /// The folded words of the scripts so far that make a table or a view.
    created: BTreeSet<String>,
    /// Of all files, to tell a slip in `--set`.
    variables: BTreeSet<String>,
    /// Of all flows, to tell an input that none takes. `None` once a flow could not be planned.
    places: Option<Vec<String>>,
    assignments: Vec<Assignment>,
    /// The workflows that lead here.
    open: Vec<(PathBuf, String)>,
    depth: usize,
    steps: usize,
    store: Arc<Store>,
}

impl<'a> Checker<'a> {
    pub fn new(task: &'a Task, options: &'a Options, will_run: bool) -> Self {
        Self {
            task,
            options,
            will_run,
            library: Library::default(),
            calls: None,
            diagnostics: Vec::new(),
            failure: None,
            made: Arc::default(),
            created: BTreeSet::new(),
            variables: BTreeSet::new(),
            places: Some(Vec::new()),
            assignments: Vec::new(),
            open: Vec::new(),
            depth: 0,
            steps: 0,
            store: Store::of(&task.project).into(),
        }
    }

    /// Gives the warnings if there is no mistake.
    pub fn check(&mut self) -> Result<Vec<Diagnostic>> {
        self.workflow(
            self.task,
            &[],
            &mut Scope::outermost(&self.task.project, self.options, Purpose::Check, self.will_run),
        );
        let is_sound = |found: &[Diagnostic]| found.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
        let mut found = std::mem::take(&mut self.diagnostics);
        // A file that could not be read may declare it.
        if is_sound(&found) {
            found.extend(self.options.variables.iter().filter_map(|(name, value)| self.unknown(name, value)));
            found.extend(self.places.iter().flat_map(|places| crate::assemble::handed::unused(places, self.options)));
        }
        found.sort_by_cached_key(|found| {
            (found.span.document.name.clone(), found.span.range.start, found.message.clone())
        });
        found.dedup();
        self.options.mask.diagnostics(&mut found);
        match self.failure.take() {
            _ if !is_sound(&found) => Err(Error::Mistakes(found)),
            Some(failure) => Err(self.options.mask.error(failure)),
            None => Ok(found),
        }
    }

    fn unknown(&self, name: &str, value: &str) -> Option<Diagnostic> {
        if self.variables.iter().any(|known| thalweg_dsl::same_name(known, name)) {
            return None;
        }
        self.options.mask.learn_text(name, value);
        let span = Text::detached(self.options.setter(), &format!("{name}={value}")).span_of(0..name.len());
        let message = format!("neither the task nor its flows have a variable `{name}`");
        Some(
            Diagnostic::error(Code::UnknownVariable, &span, message)
                .suggest(name, self.variables.iter().map(String::as_str)),
        )
    }

    fn report<T>(&mut self, result: Checked<T>) -> Option<T> {
        result.map_err(|mistakes| self.diagnostics.extend(mistakes.0)).ok()
    }

    fn workflow(&mut self, task: &Task, set: &[(Name, Text)], scope: &mut Scope) {
        self.diagnostics.extend(task.diagnostics.iter().cloned());
        let Some(syntax) = &task.syntax else { return };
        self.variables.extend(declared(syntax).into_iter().map(|(name, _)| name.value));
        let (mut inner, mistakes) = scope.enter(syntax, set, self.options);
        self.diagnostics.extend(mistakes);
        if self.open.is_empty() {
            let webhook = syntax.schedule.as_ref().and_then(|schedule| schedule.on_failure.as_ref());
            let opened = webhook.map(|webhook| crate::task::webhook::open_webhook(webhook, &inner));
            self.report(opened.transpose());
        }
        self.open.push((task.project.identity(Path::new(&task.file)), task.file.clone()));
        let before = self.assignments.len();
        self.steps(&syntax.steps, &mut inner);
        // What it assigned to variables of its own concerns no other branch.
        let own = self.assignments.split_off(before).into_iter();
        let is_set = |name: &str| set.iter().any(|(own, _)| fold(own) == fold(name));
        self.assignments.extend(own.filter(|own| scope.get(&own.variable).is_some() && !is_set(&own.variable)));
        self.open.pop();
        scope.join(&inner, set);
    }

    fn steps(&mut self, steps: &[Step], scope: &mut Scope) {
        steps.iter().for_each(|step| self.step(step, scope));
    }

    fn step(&mut self, step: &Step, scope: &mut Scope) {
        self.steps += 1;
        if self.depth > MAX_DEPTH || self.steps > MAX_STEPS {
            let message = format!("with its workflows, a task can have {MAX_STEPS} steps, nested {MAX_DEPTH} deep");
            if self.diagnostics.last().is_none_or(|last| last.code != Code::PastLimit) {
                self.diagnostics.push(Diagnostic::error(Code::PastLimit, &step.span, message));
            }
            return;
        }
        self.depth += 1;
        match &step.kind {
            StepKind::Flow(call) => self.flow(call, scope),
            StepKind::Workflow(call) => {
                let task = self.called(call);
                self.report(task).inspect(|task| self.workflow(task, &call.set, scope));
            }
            StepKind::Script(script) => self.script(script, scope),
            StepKind::Sync(datastore) => {
                let opened = self.interpreter(scope).bind(|binder| binder.compiler.connection(datastore));
                self.report(opened);
            }
            StepKind::Parallel(branches) => self.parallel(branches, scope),
            StepKind::Steps(steps) => self.steps(steps, scope),
            StepKind::If { condition, then, otherwise } => {
                self.condition(condition, scope);
                self.perhaps(scope, |checker, scope| checker.steps(then, scope));
                self.perhaps(scope, |checker, scope| checker.steps(otherwise, scope));
            }
            StepKind::While { condition, body } => {
                self.forget_assigned_in(step, scope);
                self.condition(condition, scope);
                self.perhaps(scope, |checker, scope| checker.steps(body, scope));
            }
            StepKind::ForEach { variable, items, body } => {
                let first = self.first_item(variable, items, scope);
                let first = self.report(first).unwrap_or(Value::Broken);
                self.forget_assigned_in(step, scope);
                self.perhaps(scope, |checker, scope| {
                    scope
                        .variables
                        .extend(scope.get(variable).is_none().then(|| (variable.value.clone(), Value::Broken)));
                    scope.assign(variable, first);
                    checker.steps(body, scope);
                });
            }
            StepKind::Try { body, catch } => {
                self.perhaps(scope, |checker, scope| checker.steps(body, scope));
                self.perhaps(scope, |checker, scope| {
                    scope.caught = Some(Caught::default());
                    checker.steps(catch, scope);
                });
            }
        }
        self.depth -= 1;
    }

    fn called(&mut self, call: &Call) -> Checked<Arc<Task>> {
        let task = self.library.workflow(&self.task.project, call)?;
        let identity = task.project.identity(Path::new(&task.file));
        let Some(start) = self.open.iter().position(|(open, _)| *open == identity) else { return Ok(task) };
        let circle: Vec<&str> = self.open[start..].iter().map(|(_, file)| file.as_str()).chain([&*task.file]).collect();
        let message = format!("workflows call each other in a circle: {}", circle.join(" -> "));
        Err(Diagnostic::error(Code::StepOrder, &call.file.span, message).help("to repeat steps, use `while`").into())
    }

    /// Checks what may run or not. Afterwards, nothing is known of the variables that it assigns.
    fn perhaps(&mut self, scope: &mut Scope, check: impl FnOnce(&mut Self, &mut Scope)) {
        let mut fork = scope.fork();
        fork.has_all_values = false;
        check(self, &mut fork);
        fork.assigned().for_each(|(name, _)| forget(name, scope));
    }

    fn first_item(&mut self, variable: &Name, items: &Items, scope: &mut Scope) -> Checked<Value> {
        let declared =
            scope.get(variable).map(|value| value.ty().cloned().ok_or_else(Mistakes::reported)).transpose()?;
        match items {
            Items::Values(values) => {
                let ty = declared.unwrap_or(Type::Text);
                let values = crate::compile::all(values.iter().map(|value| scope.written(value, &ty)))?;
                Ok(values.into_iter().next().unwrap_or(Value::Unknown(ty)))
            }
            Items::Expression(list) => {
                let (_, ty) = self.interpreter(scope).list(list)?;
                Value::Unknown(ty.clone()).retyped(&declared.unwrap_or(ty), &variable.span)
            }
        }
    }
}

fn forget(variable: &str, scope: &mut Scope) {
    if let Some(ty) = scope.get(variable).and_then(Value::ty) {
        scope.assign(variable, Value::Unknown(ty.clone()));
    }
}
