//! From the graph of operators to one DataFusion plan.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::lanes::Exec;
use super::spool::Spool;
use super::{Node, Plan, Slots};
use crate::Result;
use crate::expression::Expression;
use crate::run::Run;

/// What its readers ask of an operator.
#[derive(Debug, Default)]
pub struct Demand {
    pub slots: Slots,
    /// Conditions that cannot fail, and that a row must meet to have any effect.
    pub hints: Vec<Expression>,
    pub readers: usize,
    /// The rows must come in the same order in every run, whatever the number of lanes.
    pub steady: bool,
}

enum Built {
    Once(Exec),
    Shared(Spool),
}

impl Plan {
    pub fn address(&self) -> *const Node {
        Arc::as_ptr(&self.0)
    }

    /// Every node, each after its inputs.
    pub fn nodes(&self) -> Vec<&Plan> {
        let (mut nodes, mut seen, mut stack) = (Vec::new(), HashSet::new(), vec![(self, false)]);
        while let Some((plan, inputs_done)) = stack.pop() {
            if inputs_done {
                nodes.push(plan);
            } else if seen.insert(plan.address()) {
                stack.push((plan, true));
                stack.extend(plan.inputs.iter().rev().map(|input| (input, false)));
            }
        }
        nodes
    }

    /// The same plan with other nodes in the place of those at these addresses.
    pub fn swapping(&self, mut swapped: HashMap<*const Node, Plan>) -> Plan {
        for plan in self.nodes() {
            if !swapped.contains_key(&plan.address()) {
                let inputs = plan.inputs.iter().map(|input| swapped[&input.address()].clone()).collect();
                swapped.insert(plan.address(), plan.rebuilt(plan.operator.clone(), inputs));
            }
        }
        swapped[&self.address()].clone()
    }

    /// Every node with what is asked of it when this one gives `wanted`, each after its inputs.
    pub fn demands(&self, wanted: Slots) -> Vec<(&Plan, Demand)> {
        self.demands_for(Demand { slots: wanted, ..Demand::default() })
    }

    fn demands_for(&self, own: Demand) -> Vec<(&Plan, Demand)> {
        let mut asked = HashMap::from([(self.address(), Demand { readers: 1, ..own })]);
        let mut demands = Vec::new();
        for plan in self.nodes().into_iter().rev() {
            let demand = asked.remove(&plan.address()).unwrap_or_default();
            let reads = plan.operator.reads(&demand.slots);
            for input in &plan.inputs {
                let of_input = asked.entry(input.address()).or_default();
                of_input.slots.extend(reads.intersection(&input.slots).cloned());
                of_input.readers += 1;
                of_input.steady |= plan.operator.minds_order(demand.steady);
                of_input.hints = if of_input.readers == 1 { plan.operator.hints(&demand.hints) } else { Vec::new() };
            }
            demands.push((plan, demand));
        }
        demands.reverse();
        demands
    }

    pub fn build(&self, wanted: Slots, run: &Arc<Run>) -> Result<Exec> {
        self.build_for(Demand { slots: wanted, ..Demand::default() }, run)
    }

    pub fn build_for(&self, own: Demand, run: &Arc<Run>) -> Result<Exec> {
        let mut built: HashMap<*const Node, Built> = HashMap::new();
        let read = |built: &HashMap<_, _>, plan: &Plan| match &built[&plan.address()] {
            Built::Once(exec) => exec.clone(),
            Built::Shared(spool) => spool.reader(run),
        };
        for (plan, demand) in self.demands_for(own) {
            let inputs = plan.inputs.iter().map(|input| read(&built, input)).collect();
            let exec = plan.operator.build(inputs, &demand, run)?;
            let exec = if demand.readers > 1 { Built::Shared(Spool::new(exec)) } else { Built::Once(exec) };
            built.insert(plan.address(), exec);
        }
        Ok(read(&built, self))
    }
}
