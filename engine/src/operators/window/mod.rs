//! Window functions. The rows are never sorted: only what the functions read is, one bucket of partitions at a time
//! and on all lanes. The results are then put beside the rows, which leave in the order in which they came.

mod buckets;
mod frame;
mod functions;
mod layout;

use std::sync::Arc;

pub use frame::{Edge, Frame};
use thalweg_dsl::Type;

use super::aggregate::Measure;
use super::sort::SortKey;
use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::Exec;
use crate::plan::{Demand, Operator, Plan, Slot, Slots};
use crate::run::{Run, StepId};

/// Rows that are equal in `order` keep the order in which they came.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Window {
    pub partition: Vec<Expression>,
    pub order: Vec<SortKey>,
}

#[derive(Debug, Clone)]
pub enum Function {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(usize),
    /// The value in the `nth` row of the frame, from 0, of those for which `counts` holds.
    Pick {
        value: Expression,
        counts: Expression,
        nth: usize,
        from_end: bool,
        frame: Frame,
    },
    Measure(Measure, Frame),
}

impl Window {
    pub fn inputs(&mut self) -> impl Iterator<Item = &mut Expression> {
        self.partition.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.value))
    }
}

impl Function {
    pub fn inputs(&mut self) -> Vec<&mut Expression> {
        match self {
            Self::Pick { value, counts, frame, .. } => [value, counts].into_iter().chain(frame.inputs()).collect(),
            Self::Measure(measure, frame) => measure.inputs().chain(frame.inputs()).collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Debug, Clone)]
struct Windowing {
    step: StepId,
    window: Window,
    calls: Vec<(Slot, Function)>,
}

impl Plan {
    /// Adds a column with the function's values.
    pub fn window(&self, step: StepId, window: Window, slot: Slot, function: Function) -> Plan {
        let new = Windowing { step, window, calls: vec![(slot, function)] };
        self.with_same_window(&new).unwrap_or_else(|| new.over(self))
    }

    /// Adds each row's number in its partition, from 1.
    pub fn numbered_within(&self, step: StepId, window: Window) -> (Plan, Expression) {
        let number = Slot::derived("row number", Type::BigInt, []);
        (self.window(step, window, number.clone(), Function::RowNumber), Expression::column(&number))
    }

    /// Functions over one window share its sorting.
    fn with_same_window(&self, new: &Windowing) -> Option<Plan> {
        let (own, input) = (self.operator::<Windowing>()?, &self.inputs[0]);
        if own.step != new.step || !new.slots().is_subset(&input.slots) {
            return None;
        }
        if own.window != new.window {
            return Some(own.clone().over(&input.with_same_window(new)?));
        }
        Some(Windowing { calls: [&own.calls[..], &new.calls].concat(), ..own.clone() }.over(input))
    }
}

impl Windowing {
    fn over(self, input: &Plan) -> Plan {
        let added: Vec<Slot> = self.calls.iter().map(|(slot, _)| slot.clone()).collect();
        input.then(self, added)
    }

    fn inputs(&mut self) -> impl Iterator<Item = &mut Expression> {
        self.window.inputs().chain(self.calls.iter_mut().flat_map(|(_, function)| function.inputs()))
    }

    fn slots(&self) -> Slots {
        Expression::slots_of(self.clone().inputs().map(|input| &*input))
    }

    /// With only the wanted calls, if there are any.
    fn narrowed(&self, wanted: &Slots) -> Option<Self> {
        let calls: Vec<_> = self.calls.iter().filter(|(slot, _)| wanted.contains(slot)).cloned().collect();
        (!calls.is_empty()).then(|| Self { calls, ..self.clone() })
    }
}

impl Operator for Windowing {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted | &self.narrowed(wanted).map(|narrowed| narrowed.slots()).unwrap_or_default()
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        match self.narrowed(&demand.slots) {
            Some(windowing) => buckets::build(windowing, inputs[0].clone(), &demand.slots, run),
            None => Ok(inputs[0].clone()),
        }
    }
}
