//! A flow as another's source. Its steps become part of the one plan, under names such as `source.step`.

use std::path::Path;

use thalweg_dsl::flow::{Empty, FlowSource};
use thalweg_dsl::{Code, Diagnostic, Name, Type, same_name};

use crate::compile::{Checked, Compiler, Mistakes, Purpose, all};
use crate::expression::Expression;
use crate::flow::Caller;
use crate::operators::count::Count;
use crate::plan::{Relation, Slot};
use crate::typing::Value;
use crate::{Flow, Options};

const MAX_DEPTH: usize = 32;
/// Each level may name a flow many times.
const MAX_STEPS: usize = 10_000;

impl Compiler<'_> {
    pub fn nest(&mut self, source: &FlowSource) -> Checked<Relation> {
        let flow = Flow { caller: self.caller_of_nested(), ..self.nested_flow(source)? };
        let syntax = flow.syntax.as_ref();
        let declared = syntax.map_or(&[][..], |syntax| &syntax.variables);
        let inherited = self.variables.iter().filter_map(|(name, value)| match value {
            Value::Set(value) => {
                Some((declared.iter().find(|(own, _)| same_name(own, name))?.0.clone(), value.clone()))
            }
            _ => None,
        });
        let set = all(source.set.iter().map(|(name, value)| {
            if syntax.is_some() && !declared.iter().any(|(own, _)| same_name(own, name)) {
                let unknown = Diagnostic::error(
                    Code::UnknownVariable,
                    &name.span,
                    format!("that flow has no variable `{}`", name.value),
                );
                return Err(unknown.suggest(name, declared.iter().map(|(own, _)| own.as_str())).into());
            }
            let given = self.value_or_variable(value, &Type::Text)?;
            // In a check, NULL stands for a value that is yet to come.
            let is_known = self.purpose == Purpose::Run || !given.is_null_constant();
            Ok(is_known.then(|| (Name { value: name.value.clone(), span: value.span.clone() }, given)))
        }))?;
        let mut handed: Vec<_> = set.into_iter().flatten().collect();
        handed.extend(inherited.filter(|(name, _)| !source.set.iter().any(|(set, _)| same_name(set, name))));
        let options = Options { variables: Vec::new(), ..self.options.clone() };

        let earlier = self.sources.len();
        let mut inner = Compiler {
            now: self.now,
            handed,
            steps: std::mem::take(&mut self.steps),
            sources: std::mem::take(&mut self.sources),
            connections: std::mem::take(&mut self.connections),
            imports: std::mem::take(&mut self.imports),
            outer: [&self.outer[..], &[self.flow]].concat(),
            outputs: self.outputs.clone(),
            ..Compiler::new(&flow, &options, self.learned, self.purpose)
        };
        inner.prefix = format!("{}.", inner.steps[self.step.0].name);
        let load = syntax.and_then(|syntax| inner.assemble(syntax)).map(|assembled| assembled.load);
        let Compiler { steps, sources, connections, imports, failure, diagnostics, .. } = inner;
        (self.steps, self.sources, self.connections, self.imports) = (steps, sources, connections, imports);
        self.sources[earlier..].iter_mut().for_each(|opened| opened.may_be_empty |= source.empty == Empty::Allow);
        self.failure = self.failure.take().or(failure);
        self.diagnostics.extend(diagnostics);

        let load = load.ok_or_else(Mistakes::reported)?;
        self.steps[load.step.0].kind = "flow";
        self.steps[self.step.0].inputs.push(load.step);
        let plan = load.rows.plan.count(Count::Leaving(load.step)).count(Count::Entering(self.step));
        Ok(self.traced(Relation { plan, ..load.rows }))
    }

    /// To a trace, the nested flow is a source like any other.
    fn traced(&self, rows: Relation) -> Relation {
        if self.trace.is_none() {
            return rows;
        }
        let traced = |slot: &Slot| slot.clone().traced(&self.steps[self.step.0].name, self.trace.as_ref());
        let copies: Vec<_> = rows.slots().map(|slot| (traced(slot), Expression::column(slot))).collect();
        Relation::new(rows.plan.compute(self.step, copies.clone()), copies.into_iter().map(|(slot, _)| slot))
    }

    /// The task's variables pass down, with the values that they have in this flow.
    fn caller_of_nested(&self) -> Option<Caller> {
        let caller = self.flow.caller.as_ref()?;
        let is_global = |name: &str| caller.variables.iter().any(|(global, _)| same_name(global, name));
        let variables = self.variables.iter().filter(|(name, _)| is_global(name)).cloned().collect();
        Some(Caller { variables, made: caller.made.clone(), ..Caller::default() })
    }

    fn nested_flow(&self, source: &FlowSource) -> Checked<Flow> {
        let error = |code, message: String| Diagnostic::error(code, &source.flow.span, message);
        let lacking = || error(Code::NoValue, "this path lacks a value".to_owned()).help("give its variables a value");
        let path = self.flow.project.root.join(self.location(&source.flow)?.ok_or_else(lacking)?);
        let flow = self.flow.project.flow(&path).map_err(|cause| error(Code::UnreadableSource, cause.to_string()))?;
        let flow = Flow { fixtures: self.flow.fixtures.clone(), ..flow };

        let around: Vec<&Flow> = self.outer.iter().copied().chain([self.flow]).collect();
        let real = |flow: &Flow| flow.project.identity(Path::new(&flow.file));
        if let Some(start) = around.iter().position(|outer| real(outer) == real(&flow)) {
            let circle: Vec<&str> =
                around[start..].iter().copied().chain([&flow]).map(|flow| flow.file.as_str()).collect();
            return Err(
                error(Code::StepOrder, format!("flows read each other in a circle: {}", circle.join(" -> "))).into()
            );
        }
        if around.len() > MAX_DEPTH || self.steps.len() > MAX_STEPS {
            let message = format!("flows can be nested {MAX_DEPTH} deep, with {MAX_STEPS} steps in all");
            return Err(error(Code::PastLimit, message).into());
        }
        Ok(flow)
    }
}
