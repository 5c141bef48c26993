//! A flow as a graph of operators, and how it becomes one DataFusion plan.
//!
//! There is no optimizer that could change a flow's meaning. Building the graph drops the columns that nothing
//! reads, computes once what is read twice, and tells scans which rows they may skip.

mod build;
pub mod disk;
pub mod lanes;
pub mod order;
mod relation;
pub mod spool;
mod stack;
pub mod weight;

use std::any::Any;
use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

pub use build::Demand;
pub use relation::{Field, Relation};
pub use spool::Store;

use crate::Result;
use crate::expression::Expression;
use crate::run::{Run, StepId};
pub use crate::slot::{Slot, Slots, extended, schema};
use lanes::Exec;

/// A description of one piece of work. It opens nothing until it is built for a run.
pub trait Operator: Any + Debug + Send + Sync {
    /// The columns it needs to give the `wanted` ones. Each input is asked for those that it has.
    fn reads(&self, wanted: &Slots) -> Slots;

    /// The executable form, with at least the demanded columns, on numbered lanes (see [`order`]).
    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec>;

    /// Conditions without which a row of its input has no effect, given those of its own reader.
    fn hints(&self, _reader: &[Expression]) -> Vec<Expression> {
        Vec::new()
    }

    /// Whether the order of its input's rows bears on which rows and values the flow gives.
    fn minds_order(&self, _reader_does: bool) -> bool {
        true
    }

    /// A column that it makes, in terms of the columns of one input, if it follows from a row of that input alone.
    fn origin(&self, _slot: &Slot, _input: usize) -> Option<Expression> {
        None
    }

    /// How it can work on shares of its first input, on a cluster.
    fn spread(&self) -> Spread {
        Spread::Whole
    }

    /// The same plan with the step's condition applied further down, if that is cheaper and gives the same rows.
    fn absorb(&self, _plan: &Plan, _step: StepId, _condition: &Expression) -> Option<Plan> {
        None
    }
}

pub enum Spread {
    /// It cannot.
    Whole,
    /// What it gives for a row does not depend on the others. It reads its other inputs to their end first.
    Rows,
    /// It passes on the rows of each input in turn.
    Stack,
    /// It reduces each share, and then this operator, or else itself, reduces their results.
    Twice(Option<Arc<dyn Operator>>),
}

#[derive(Debug)]
pub struct Node {
    pub operator: Arc<dyn Operator>,
    pub inputs: Vec<Plan>,
    /// The columns that it can give.
    pub slots: Slots,
    /// An estimate, which decides the side of a join that is held in memory.
    pub rows: u64,
    /// The operators on the longest way down to a source.
    pub depth: usize,
}

impl Drop for Node {
    fn drop(&mut self) {
        stack::with_room(|| self.inputs.clear());
    }
}

#[derive(Debug, Clone)]
pub struct Plan(Arc<Node>);

impl Plan {
    pub fn new(operator: impl Operator, inputs: Vec<Plan>, slots: Slots, rows: u64) -> Self {
        let depth = 1 + inputs.iter().map(|input| input.depth).max().unwrap_or(0);
        Self(Arc::new(Node { operator: Arc::new(operator), inputs, slots, rows, depth }))
    }

    /// Adds an operator that passes these columns on and gives the `added` ones too.
    pub fn then(&self, operator: impl Operator, added: impl IntoIterator<Item = Slot>) -> Self {
        Self::new(operator, vec![self.clone()], self.slots.iter().cloned().chain(added).collect(), self.rows)
    }

    /// The same operator over another input, which has at least the columns of its first.
    pub fn over(&self, input: Plan) -> Self {
        self.rebuilt(self.operator.clone(), vec![input])
    }

    /// The same columns, made another way.
    pub fn rebuilt(&self, operator: Arc<dyn Operator>, inputs: Vec<Plan>) -> Self {
        let depth = 1 + inputs.iter().map(|input| input.depth).max().unwrap_or(0);
        Self(Arc::new(Node { operator, inputs, slots: self.slots.clone(), rows: self.rows, depth }))
    }

    /// The same operator with another in place of one input, from which it also passes on the `added` column.
    pub fn rerouted(&self, nth: usize, input: Plan, added: Option<&Slot>) -> Self {
        let (depth, mut inputs) = (self.depth.max(1 + input.depth), self.inputs.clone());
        inputs[nth] = input;
        let slots = self.slots.iter().chain(added).cloned().collect();
        Self(Arc::new(Node { operator: self.operator.clone(), inputs, slots, rows: self.rows, depth }))
    }

    pub fn has(&self, expression: &Expression) -> bool {
        expression.slots().is_subset(&self.slots)
    }

    pub fn operator<T: Operator>(&self) -> Option<&T> {
        (&*self.operator as &dyn Any).downcast_ref()
    }
}

impl Deref for Plan {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}
