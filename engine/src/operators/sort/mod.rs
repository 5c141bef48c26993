//! Sorts. Rows with equal keys keep their order, so the result is the same on any number of lanes.

mod bytes;
mod codes;
mod keys;
mod runs;
#[cfg(test)]
mod tests;
mod top;

use std::sync::Arc;

use arrow::compute::SortOptions;

pub use codes::Codes;
pub use runs::{sorted, sorted_on_disk};

use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::Exec;
use crate::plan::{Demand, Operator, Plan, Slots, order};
use crate::run::{Run, StepId};

#[derive(Debug, Clone, PartialEq)]
pub struct SortKey {
    pub value: Expression,
    pub options: SortOptions,
}

#[derive(Debug)]
pub struct Sort {
    step: StepId,
    keys: Vec<SortKey>,
    /// A limit follows, which takes only these few rows.
    first: Option<usize>,
}

impl Plan {
    pub fn sort(&self, step: StepId, mut keys: Vec<SortKey>, first: Option<usize>) -> Plan {
        let mut plan = self.materialize(step, keys.iter_mut().map(|key| &mut key.value));
        let first =
            first.filter(|first| *first <= order::UNIT_ROWS && keys.iter().any(|key| key.value.as_column().is_some()));
        if first.is_none() {
            let position;
            (plan, position) = plan.numbered();
            keys.push(SortKey { value: Expression::column(&position), options: SortOptions::default() });
        }
        plan.then(Sort { step, keys, first }, [])
    }
}

impl Operator for Sort {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted | &Expression::slots_of(self.keys.iter().map(|key| &key.value))
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let schema = inputs[0].schema();
        let key = |key: &SortKey| key.value.as_column().map(|slot| Ok((slot.position(&schema)?, key.options)));
        let keys = self.keys.iter().filter_map(key).collect::<Result<_>>()?;
        Ok(match self.first {
            Some(count) => top::first(&inputs[0], keys::Keys(keys), count, self.step, run),
            None => runs::stable(&inputs[0], keys, run),
        })
    }
}
