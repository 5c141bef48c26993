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
        let number = Slot::derived("row number", Type::BigInt, []);
        (self.then(Number(number.clone()), [number.clone()]), number)
    }
}

impl Operator for Number {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.clone()
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, _: &Arc<Run>) -> Result<Exec> {
        let schema = plan::extended(&inputs[0].schema(), [&self.0]);
        if !demand.slots.contains(&self.0) {
            return Ok(inputs[0].clone());
        }
        Ok(order::in_sequence("Number", &inputs[0], schema.clone(), move || {
            let (schema, mut next) = (schema.clone(), 1);
            Ok(move |batch: RecordBatch| {
                let first = next;
                next += batch.num_rows() as i64;
                let numbers = Arc::new(Int64Array::from_iter_values(first..next));
                lanes::batch(&schema, [batch.columns(), &[numbers]].concat(), batch.num_rows())
            })
        }))
    }
}
