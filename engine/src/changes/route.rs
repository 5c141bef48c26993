//! The operators between a source with `changes` and the target, each of which must work on one row at a time.

use std::collections::HashSet;
use std::sync::Arc;

use thalweg_dsl::{Code, Diagnostic};

use super::capture::{Capture, Captured};
use crate::compile::{Checked, Compiler, Mistakes};
use crate::expression::Expression;
use crate::operators::aggregate::Aggregate;
use crate::operators::call::Call;
use crate::operators::compute::Compute;
use crate::operators::count::Count;
use crate::operators::filter::Filter;
use crate::operators::join::asof::Asof;
use crate::operators::join::{Partners, Sided};
use crate::operators::latest::Latest;
use crate::operators::sort::Sort;
use crate::operators::validate::Validate;
use crate::plan::{Node, Plan, Slot};
use crate::run::StepId;

/// From the target down.
pub struct Route(Vec<Leg>);

struct Leg {
    plan: Plan,
    /// The input that the changes come from.
    input: usize,
    step: StepId,
}

impl Route {
    /// `None` if no source of the plan has `changes`.
    pub fn find(compiler: &Compiler, target: &Plan) -> Checked<Option<(Arc<Capture>, Self)>> {
        let address = |plan: &Plan| std::ptr::from_ref::<Node>(plan);
        let (mut carriers, mut captures) = (HashSet::new(), Vec::new());
        for (plan, _) in target.demands(Default::default()) {
            let capture = plan.operator().map(|Captured(capture)| capture);
            if capture.is_some() || plan.inputs.iter().any(|input| carriers.contains(&address(input))) {
                carriers.insert(address(plan));
            }
            captures.extend(capture.cloned());
        }
        let capture = match &captures[..] {
            [] => return Ok(None),
            [capture] => capture.clone(),
            [_, second, ..] => {
                let message = "a flow can follow the changes of one source only";
                let help = "give each source a flow of its own, or read this one whole by removing its `changes`";
                return Err(Diagnostic::error(Code::WrongOnChanges, &second.settings.by.span, message)
                    .help(help)
                    .into());
            }
        };
        let (mut legs, mut plan, mut step) = (Vec::new(), target, compiler.step);
        while plan.operator::<Captured>().is_none() {
            if let Some(Count::Leaving(left)) = plan.operator() {
                step = *left;
            }
            let mut inputs = (0..plan.inputs.len()).filter(|at| carriers.contains(&address(&plan.inputs[*at])));
            let (Some(input), None) = (inputs.next(), inputs.next()) else {
                return Err(wrong(compiler, &capture, step, "it reads them twice"));
            };
            legs.push(Leg { plan: plan.clone(), input, step });
            plan = &plan.inputs[input];
        }
        let route = Self(legs);
        match (0..route.0.len()).rev().find_map(|at| Some((at, route.fault(at, &capture)?))) {
            Some((at, fault)) => Err(wrong(compiler, &capture, route.0[at].step, fault)),
            None => Ok(Some((capture, route))),
        }
    }

    /// Why an operator cannot work on changes alone.
    fn fault(&self, at: usize, capture: &Capture) -> Option<&'static str> {
        let Leg { plan, input, .. } = &self.0[at];
        // A sort numbers its rows first.
        let sorts = |leg: &Leg| leg.plan.operator::<Sort>().is_some();
        let is_row_wise = plan.operator::<Count>().is_some()
            || plan.operator::<Compute>().is_some()
            || plan.operator::<Filter>().is_some()
            || plan.operator::<Validate>().is_some()
            || plan.operator::<Call>().is_some()
            || plan.operator::<Asof>().is_some() && *input == 0
            || self.0[at.saturating_sub(1)..=at].iter().any(sorts);
        if let Some(Sided { join, .. }) = plan.operator() {
            let looks_up = join.partners != Partners::None && join.outer[*input] && !join.outer[1 - input];
            return (!looks_up)
                .then_some("its join would miss what changes on the other side; a `left` join looks values up");
        }
        if let Some(Latest { key, .. }) = plan.operator() {
            let key: Vec<Expression> = key.iter().map(|slot| self.trace(at, Expression::column(slot))).collect();
            let is_idle = capture.key.iter().all(|slot| key.iter().any(|part| part.as_column() == Some(slot)));
            return (!is_idle).then_some("it compares rows of different keys");
        }
        match plan.operator::<Aggregate>() {
            Some(_) => Some("it groups rows"),
            None => (!is_row_wise).then_some("it does not make one row of each row, by itself"),
        }
    }

    /// A value below the first `legs`, in terms of the source's columns as far as it follows from them.
    pub fn trace(&self, legs: usize, value: Expression) -> Expression {
        let before = |value: Expression, leg: &Leg| {
            value.replace(&|part| leg.plan.operator.origin(part.as_column()?, leg.input))
        };
        self.0[legs..].iter().fold(value, before)
    }

    /// Each condition that drops rows, with its step.
    pub fn filters(&self) -> Vec<(StepId, Expression)> {
        let of_leg = |(at, leg): (usize, &Leg)| {
            let parts =
                leg.plan.operator::<Filter>().map(|filter| self.trace(at, filter.condition.clone()).conjuncts());
            let step = leg.step;
            parts
                .into_iter()
                .flatten()
                .filter(|part| part.kernel_name() != Some("demanded"))
                .map(move |part| (step, part))
        };
        self.0.iter().enumerate().rev().flat_map(of_leg).collect()
    }

    /// Whether a join may turn one change into several rows.
    pub fn may_multiply(&self) -> bool {
        self.0.iter().any(|leg| leg.plan.operator::<Sided>().is_some_and(|sided| sided.join.partners == Partners::All))
    }

    /// The same operators over other rows, whose `tag` they pass on.
    pub fn over(&self, rows: Plan, tag: Option<&Slot>) -> Plan {
        self.0.iter().rev().fold(rows, |rows, leg| leg.plan.rerouted(leg.input, rows, tag))
    }
}

fn wrong(compiler: &Compiler, capture: &Capture, step: StepId, cause: &str) -> Mistakes {
    let (name, source) = (&compiler.steps[step.0].name, &compiler.steps[capture.step.0].name);
    let message = format!("`{name}` would be wrong on the changes of `{source}` alone: {cause}");
    let help = "replicate the source into a table first, and let a second flow read all of that";
    let span = compiler.place_of(step).unwrap_or(&capture.settings.by.span);
    Diagnostic::error(Code::WrongOnChanges, span, message).help(help).into()
}
