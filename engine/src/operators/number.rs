//! Numbers the rows in their order, from 1.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use thalweg_dsl::Type;

use crate::Result;
use crate::plan::lanes::{self, Exec};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, order};
use crate::run::Run;

#[derive(Debug)]
struct Number(Slot);

impl Plan {
    pub fn numbered(&self) -> (Plan, Slot) {
        let number = slot();
        (self.then(Number(number.clone()), [number.clone()]), number)
    }
}

impl Operator for Number {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.clone()
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, _: &Arc<Run>) -> Result<Exec> {
        Ok(if demand.slots.contains(&self.0) { numbered(&inputs[0], &self.0) } else { inputs[0].clone() })
    }
}

pub fn slot() -> Slot {
    Slot::hidden(Type::BigInt)
}

/// The same rows, with their numbers in a last column.
pub fn numbered(input: &Exec, slot: &Slot) -> Exec {
    let schema = plan::extended(&input.schema(), [slot]);
    order::in_sequence("Number", input, schema.clone(), move || {
        let (schema, mut next) = (schema.clone(), 1);
        Ok(move |batch: RecordBatch| {
            let first = next;
            next += batch.num_rows() as i64;
            let numbers = Arc::new(Int64Array::from_iter_values(first..next));
            lanes::batch(&schema, [batch.columns(), &[numbers]].concat(), batch.num_rows())
        })
    })
}
