//! The highest points of a plan up to which each share of a source can be worked on apart.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::portable::Portable;
use crate::assemble::Compiled;
use crate::expression::Expression;
use crate::operators::scan::Scan;
use crate::plan::{Node, Operator, Plan, Spread};
use crate::run::StepId;

pub struct Cut {
    pub plan: Plan,
    /// The first step whose plan holds it.
    pub step: StepId,
    /// The ways down to the scans that are shared out, in the order of their rows. Each says which input to take in turn.
    /// What lies off the way is read whole for each share, unless it is another input of a union.
    pub ways: Vec<Vec<usize>>,
    /// What the client does with the results of all shares, if they are yet to be combined.
    pub second_phase: Option<Arc<dyn Operator>>,
    /// Whether the executors also encode the target's rows.
    pub packs: bool,
}

#[derive(Default, Clone, Copy)]
struct Facts {
    readers: usize,
    step: Option<StepId>,
    /// How many scans its rows come from, if each share of them can pass on its own.
    scans: Option<usize>,
    /// Whether another executor would compute other values.
    is_volatile: bool,
}

struct Survey(HashMap<*const Node, Facts>);

pub fn find(compiled: &Compiled, portable: &Portable) -> Vec<Cut> {
    let (load, survey) = (&compiled.load, Survey::of(compiled, portable));
    let (mut cuts, mut seen, mut open) = (Vec::new(), HashSet::new(), vec![&load.rows.plan]);
    while let Some(plan) = open.pop() {
        if !seen.insert(plan.address()) {
            continue;
        }
        let second_phase = match plan.operator.spread() {
            Spread::Twice(second) if survey.passing(&plan.inputs[0]).is_some() => {
                Some(second.unwrap_or_else(|| plan.operator.clone()))
            }
            _ => None,
        };
        let Facts { step, scans, .. } = survey.facts(plan);
        let ways = (scans.is_some() || second_phase.is_some()).then(|| ways(plan));
        match step.zip(ways).filter(|(_, ways)| survey.is_closed(plan, ways.len())) {
            Some((step, ways)) => {
                let is_all = plan.address() == load.rows.plan.address() && second_phase.is_none();
                let packs = is_all && load.packer().is_some();
                cuts.push(Cut { plan: plan.clone(), step, ways, second_phase, packs });
            }
            None => open.extend(&plan.inputs),
        }
    }
    cuts
}

impl Survey {
    fn of(compiled: &Compiled, portable: &Portable) -> Self {
        let mut steps = HashMap::new();
        for step in portable.steps() {
            let mut open = Vec::from_iter(compiled.rows_of(&compiled.steps[step.0].name).map(|rows| &rows.plan));
            while let Some(plan) = open.pop() {
                steps.entry(plan.address()).or_insert_with(|| {
                    open.extend(&plan.inputs);
                    step
                });
            }
        }
        let mut survey = Self(HashMap::new());
        for (plan, demand) in compiled.load.rows.plan.demands(Default::default()) {
            let step = steps.get(&plan.address()).copied();
            let scans = step.and_then(|_| survey.scans(plan));
            let is_volatile = step.is_some() && describe(plan).contains(Expression::VOLATILE)
                || plan.inputs.iter().any(|input| survey.facts(input).is_volatile);
            survey.0.insert(plan.address(), Facts { readers: demand.readers, step, scans, is_volatile });
        }
        survey
    }

    fn facts(&self, plan: &Plan) -> Facts {
        self.0.get(&plan.address()).copied().unwrap_or_default()
    }

    fn passing(&self, input: &Plan) -> Option<usize> {
        self.facts(input).scans.filter(|_| self.facts(input).readers == 1)
    }

    fn scans(&self, plan: &Plan) -> Option<usize> {
        let can_hold = |inputs: &[Plan]| inputs.iter().all(|input| !self.facts(input).is_volatile);
        match (plan.operator.spread(), &plan.inputs[..]) {
            (_, held) if plan.operator::<Scan>().is_some() => can_hold(held).then_some(1),
            (Spread::Rows, [input]) => self.passing(input),
            // A held side is counted with its scan's first share, so it must belong to one scan.
            (Spread::Rows, [input, held @ ..]) => self.passing(input).filter(|scans| *scans == 1 && can_hold(held)),
            (Spread::Stack, inputs) => inputs.iter().map(|input| self.passing(input)).sum(),
            _ => None,
        }
    }

    /// Whether nothing below it is also read from outside, or on another way, and so would be counted twice.
    fn is_closed(&self, plan: &Plan, ways: usize) -> bool {
        let mut readers: HashMap<_, usize> = HashMap::new();
        let nodes = plan.nodes();
        nodes.iter().flat_map(|node| &node.inputs).for_each(|input| *readers.entry(input.address()).or_default() += 1);
        readers.iter().all(|(node, inside)| self.0[node].readers == *inside && (ways == 1 || *inside == 1))
    }
}

fn ways(plan: &Plan) -> Vec<Vec<usize>> {
    let (mut ways, mut open) = (Vec::new(), vec![(plan, Vec::new())]);
    while let Some((plan, mut way)) = open.pop() {
        if plan.operator::<Scan>().is_some() {
            ways.push(way);
        } else if matches!(plan.operator.spread(), Spread::Stack) {
            open.extend(plan.inputs.iter().enumerate().rev().map(|(nth, input)| (input, [&way[..], &[nth]].concat())));
        } else {
            way.push(0);
            open.push((&plan.inputs[0], way));
        }
    }
    ways
}

/// The operators along a way, from the top down to its scan.
pub fn along<'a>(plan: &'a Plan, way: &'a [usize]) -> impl Iterator<Item = &'a Plan> {
    let mut way = way.iter();
    std::iter::successors(Some(plan), move |plan| plan.inputs.get(*way.next()?))
}

/// What one operator does. A scan's source is left out, since it differs from machine to machine.
pub fn describe(plan: &Plan) -> String {
    let Some(scan) = plan.operator::<Scan>() else { return format!("{:?}", plan.operator) };
    let pairings = scan.extractions.iter().flat_map(|extraction| &extraction.entries).map(|(_, pairing)| pairing);
    format!("{:?}", (scan.source.columns(), Vec::from_iter(scan.conditions()), Vec::from_iter(pairings)))
}
