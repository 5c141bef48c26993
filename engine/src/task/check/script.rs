//! Checks scripts, and follows what they assign.

use std::collections::BTreeSet;

use thalweg_dsl::task::script::{Script, Statement};
use thalweg_dsl::task::{Step, StepKind};
use thalweg_dsl::{Code, Diagnostic, Name, Text, fold, same_name};

use super::{Checker, forget};
use crate::Error;
use crate::task::scope::Scope;
use crate::task::script::{Host, Interpreter, fitted};
use crate::typing::Value;

pub struct Assignment {
    pub variable: Name,
    /// Its new value follows from its old one.
    counts: bool,
}

impl Checker<'_> {
    pub(super) fn interpreter<'s>(&self, scope: &'s mut Scope) -> Interpreter<'s> {
        Interpreter { host: Host::new(self.task.name(), scope, self.options.clone(), &self.store, None), scope }
    }

    pub(super) fn script(&mut self, script: &Script, scope: &mut Scope) {
        let words: BTreeSet<String> = words(&script.text.value).collect();
        if words.contains("create") || words.contains("rename") {
            self.created.extend(words);
        }
        self.statements(&script.statements, scope);
    }

    pub(super) fn condition(&mut self, condition: &Text, scope: &mut Scope) {
        let bound = self.interpreter(scope).condition(condition);
        self.report(bound);
    }

    fn statements(&mut self, statements: &[Statement], scope: &mut Scope) {
        for statement in statements {
            match statement {
                Statement::Assign { variable, value } => self.assign(variable, value, scope),
                Statement::Call(call) => {
                    let bound = self.interpreter(scope).expression(call);
                    self.report(bound);
                }
                Statement::If { branches, otherwise } => {
                    for (condition, body) in branches {
                        self.condition(condition, scope);
                        self.perhaps(scope, |checker, scope| checker.statements(body, scope));
                    }
                    self.perhaps(scope, |checker, scope| checker.statements(otherwise, scope));
                }
                Statement::While { condition, body } => {
                    assigned_by(body).for_each(|variable| forget(variable, scope));
                    self.condition(condition, scope);
                    self.perhaps(scope, |checker, scope| checker.statements(body, scope));
                }
            }
        }
    }

    /// A value that follows from constants and known variables alone is known too.
    fn assign(&mut self, variable: &Name, value: &Text, scope: &mut Scope) {
        let used: Vec<String> = value.value.split('$').skip(1).filter_map(|rest| words(rest).next()).collect();
        self.assignments.push(Assignment { variable: variable.clone(), counts: used.contains(&fold(variable)) });
        let is_known =
            !value.value.contains('(') && used.iter().all(|name| matches!(scope.get(name), Some(Value::Set(_))));
        let bound = self.interpreter(scope).assignment(variable, value);
        forget(variable, scope);
        let Some((bound, ty)) = self.report(bound).filter(|(bound, _)| is_known && bound.as_constant().is_some())
        else {
            return;
        };
        match fitted(&bound, &ty, variable) {
            Ok(known) => scope.assign(variable, Value::Set(known)),
            Err(Error::Failed { cause, .. }) if used.is_empty() => {
                self.diagnostics.push(Diagnostic::error(Code::AlwaysFails, &value.span, cause));
            }
            Err(_) => {}
        }
    }

    /// A later turn of a loop sees what an earlier one assigned, in its workflows too.
    pub(super) fn forget_assigned_in(&mut self, step: &Step, scope: &mut Scope) {
        let (mut workflows, mut seen) = (Vec::new(), BTreeSet::new());
        let mut visit = |steps: &[Step], workflows: &mut Vec<_>| {
            for step in steps.iter().flat_map(Step::walk) {
                match &step.kind {
                    StepKind::Script(script) => assigned_by(&script.statements).for_each(|name| forget(name, scope)),
                    StepKind::ForEach { variable, .. } => forget(variable, scope),
                    StepKind::Workflow(call) if seen.insert(call.file.value.clone()) => {
                        workflows.extend(self.library.workflow(&self.task.project, call).ok());
                    }
                    _ => {}
                }
            }
        };
        visit(std::slice::from_ref(step), &mut workflows);
        while let Some(workflow) = workflows.pop() {
            visit(workflow.steps(), &mut workflows);
        }
    }

    /// Each branch has a copy of the variables, so two that counted in one would each miss the other's count.
    pub(super) fn parallel(&mut self, branches: &[Step], scope: &mut Scope) {
        let (start, mut forks) = (self.assignments.len(), Vec::new());
        for branch in branches {
            let (before, mut fork) = (self.assignments.len(), scope.fork());
            self.step(branch, &mut fork);
            forks.push(fork);
            let (earlier, own) = self.assignments[start..].split_at(before - start);
            for own in own.iter().filter(|own| scope.get(&own.variable).is_some()) {
                let clashes =
                    |other: &&Assignment| (own.counts || other.counts) && same_name(&other.variable, &own.variable);
                let Some(other) = earlier.iter().find(clashes) else { continue };
                let message =
                    format!("branches that run at the same time cannot both count in `{}`", own.variable.value);
                let error = Diagnostic::error(Code::StepOrder, &own.variable.span, message)
                    .related(&other.variable.span, "another branch assigns it here");
                self.diagnostics.push(error.help("give each branch a variable of its own, and add them up afterwards"));
            }
        }
        forks.iter().for_each(|fork| scope.join(fork, &[]));
    }
}

fn assigned_by(statements: &[Statement]) -> impl Iterator<Item = &Name> {
    statements.iter().flat_map(Statement::walk).filter_map(|statement| match statement {
        Statement::Assign { variable, .. } => Some(variable),
        _ => None,
    })
}

pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).map(fold)
}
