//! What a step sees: the variables, the datastores, and the error that is being handled.

use std::collections::BTreeSet;
use std::sync::Arc;

use thalweg_dsl::flow::{Entries, Variable};
use thalweg_dsl::task::{self as syntax, Call};
use thalweg_dsl::{Code, Diagnostic, Name, Text, Type, fold, same_name};

use crate::compile::{Checked, Compiler, Learned, Mistakes, Purpose, all};
use crate::flow::{Caller, WINDOW};
use crate::typing::{Value, typed_constant};
use crate::{Flow, Mask, Options, Project};

type Declared = [(Name, Option<Variable>)];

#[derive(Debug, Clone)]
pub struct Scope {
    pub variables: Vec<(String, Value)>,
    /// The folded names of those that steps have assigned, since the task, workflow or branch began.
    assigned: BTreeSet<String>,
    /// With the datastores of the task and of those that called it.
    pub project: Arc<Project>,
    pub workflow: String,
    pub caught: Option<Caught>,
    pub purpose: Purpose,
    /// As for a [`Caller`].
    pub has_all_values: bool,
    /// How many flows may run at once, here and in the other branches, and so share the memory.
    pub flows_at_once: usize,
    pub mask: Mask,
    is_command: bool,
}

#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Caught {
    pub message: String,
    /// The step that failed.
    pub context: String,
}

impl Scope {
    pub fn outermost(project: &Project, options: &Options, purpose: Purpose, has_all_values: bool) -> Self {
        let (variables, assigned, workflow) = Default::default();
        Self {
            variables,
            assigned,
            project: project.clone().into(),
            workflow,
            caught: None,
            purpose,
            has_all_values,
            flows_at_once: 1,
            mask: options.mask.clone(),
            is_command: options.is_command,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.variables.iter().find(|(known, _)| same_name(known, name)).map(|(_, value)| value)
    }

    /// One that it does not have is passed over.
    pub fn assign(&mut self, name: &str, value: Value) {
        if let Some((_, old)) = self.variables.iter_mut().find(|(known, _)| same_name(known, name)) {
            self.mask.learn(name, &value);
            *old = value;
            self.assigned.insert(fold(name));
        }
    }

    pub fn assigned(&self) -> impl Iterator<Item = &(String, Value)> {
        self.variables.iter().filter(|(name, _)| self.assigned.contains(&fold(name)))
    }

    pub fn as_text(&self) -> Vec<(String, Option<String>)> {
        let text = |value: &Value| if let Value::Set(value) = value { value.notated().spelling() } else { None };
        self.variables.iter().map(|(name, value)| (name.clone(), text(value))).collect()
    }

    /// A copy, whose assignments come back through [`Self::join`].
    pub fn fork(&self) -> Self {
        Self { assigned: BTreeSet::new(), ..self.clone() }
    }

    /// Takes over what was assigned in a fork, apart from the variables that were `set` for it alone.
    pub fn join(&mut self, fork: &Self, set: &[(Name, Text)]) {
        for (name, value) in fork.assigned().filter(|(name, _)| !set.iter().any(|(own, _)| same_name(own, name))) {
            self.assign(name, value.clone());
        }
    }

    /// The scope of a task's steps, with its mistakes.
    pub fn enter(&self, task: &syntax::Task, set: &[(Name, Text)], options: &Options) -> (Self, Vec<Diagnostic>) {
        let mut project = Project::clone(&self.project);
        let is_new =
            |(name, _): &&(Name, _)| !self.project.settings.datastores.0.iter().any(|(old, _)| same_name(old, name));
        project.settings.datastores.0.extend(task.datastores.0.iter().filter(is_new).cloned());
        project.settings.configurations.extend(task.configurations.iter().cloned());

        let declared = declared(task);
        let handed = self.hand_over(&declared, set, options);
        let (caller, options, mut mistakes) = match handed {
            Ok((caller, options)) => (caller, options, Vec::new()),
            Err(mistakes) => (self.caller(), Options { variables: Vec::new(), ..options.clone() }, mistakes.0),
        };
        for (name, Variable { ty, .. }) in
            declared.iter().filter_map(|(name, variable)| Some((name, variable.as_ref()?)))
        {
            let error = |message| Diagnostic::error(Code::TypeMismatch, &name.span, message);
            match self.get(name).and_then(Value::ty) {
                _ if ty.is_nested() => {
                    mistakes.push(error(format!("a task's variable cannot be {ty}")).help("use text"))
                }
                Some(outer) if outer != ty => mistakes.push(
                    error(format!("this is {ty} here, and {outer} in the task that calls it"))
                        .help("give both one type"),
                ),
                _ => {}
            }
        }
        let (flow, learned) = (Flow { project, caller: Some(caller), ..Flow::default() }, Learned::default());
        let mut compiler = Compiler::new(&flow, &options, &learned, self.purpose);
        compiler.declare(&declared);
        compiler.report(compiler.check_configuration());
        let Compiler { variables, diagnostics, .. } = compiler;
        mistakes.extend(diagnostics);
        (Self { variables, project: flow.project.into(), workflow: task.name.value.clone(), ..self.fork() }, mistakes)
    }

    /// A flow as a step runs it, and its options.
    pub fn call(&self, flow: &Flow, call: &Call, options: &Options) -> Checked<(Flow, Options)> {
        let declared = flow.syntax.as_ref().map_or(&[][..], |syntax| &syntax.variables);
        let set = if flow.syntax.is_some() { &call.set[..] } else { &[] };
        let (caller, options) = self.hand_over(declared, set, options)?;
        Ok((Flow { project: Project::clone(&self.project), caller: Some(caller), ..flow.clone() }, options))
    }

    pub fn caller(&self) -> Caller {
        Caller { variables: self.variables.clone(), has_all_values: self.has_all_values, ..Caller::default() }
    }

    /// A value as it is written in YAML: `$NAME`, or text that may hold `${NAME}`.
    pub fn written(&self, text: &Text, ty: &Type) -> Checked<Value> {
        let (flow, learned) = (Flow { caller: Some(self.caller()), ..Flow::default() }, Learned::default());
        let options = Options { is_command: self.is_command, ..Options::default() };
        let mut compiler = Compiler::new(&flow, &options, &learned, self.purpose);
        compiler.declare(&Vec::new());
        if let Some(name) = text.value.strip_prefix('$').filter(|name| name.starts_with(char::is_alphabetic)) {
            compiler.variable(name, &text.span)?;
            return match self.get(name).ok_or_else(Mistakes::reported)? {
                Value::Unset(from) => Value::Unknown(from.clone()).retyped(ty, &text.span),
                value => value.retyped(ty, &text.span),
            };
        }
        Ok(match compiler.location(text)? {
            Some(filled) => Value::Set(typed_constant(&filled, ty, &text.span)?),
            None => Value::Unknown(ty.clone()),
        })
    }

    /// `--set` reaches a called file only for what that file alone declares. The task has taken in the rest.
    fn hand_over(&self, declared: &Declared, set: &[(Name, Text)], options: &Options) -> Checked<(Caller, Options)> {
        let own = |name: &str| declared.iter().find(|(own, _)| same_name(own, name));
        let set = all(set.iter().map(|(name, text)| {
            let ty = match (own(name), self.get(name)) {
                (Some((_, variable)), _) => variable.as_ref().map(|variable| &variable.ty),
                (None, Some(value)) => value.ty(),
                (None, None) => {
                    let message = format!("neither that file nor this task has a variable `{}`", name.value);
                    let names = declared.iter().map(|(own, _)| own.as_str());
                    return Err(Diagnostic::error(Code::UnknownVariable, &name.span, message)
                        .suggest(name, names)
                        .into());
                }
            };
            Ok((name.value.clone(), self.written(text, ty.ok_or_else(Mistakes::reported)?)?))
        }))?;
        let mut caller = self.caller();
        caller.variables.retain(|(name, _)| !set.iter().any(|(own, _)| same_name(own, name)));
        caller.variables.extend(set);
        let mut options = options.clone();
        options.variables.retain(|(name, _)| {
            own(name).is_some() && !caller.variables.iter().any(|(global, _)| same_name(global, name))
        });
        Ok((caller, options))
    }
}

/// A task's variables, with those of its window if it has a schedule.
pub fn declared(task: &syntax::Task) -> Entries<Option<Variable>> {
    let lacking = WINDOW.iter().filter(|name| !task.variables.iter().any(|(own, _)| same_name(own, name)));
    let window = lacking.filter_map(|name| {
        let name = Name { value: (*name).to_owned(), span: task.schedule.as_ref()?.span.clone() };
        Some((name, Some(Variable { ty: Type::Timestamp, default: None })))
    });
    task.variables.iter().cloned().chain(window).collect()
}
