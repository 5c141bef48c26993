//! Keeps a run of rows. The others are still read, so that a bad value among them is found whatever the lanes' pace.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;

use crate::Result;
use crate::plan::lanes::Exec;
use crate::plan::{Demand, Operator, Plan, Slots, order};
use crate::run::{Run, StepId};

#[derive(Debug)]
struct Limit {
    step: StepId,
    rows: Range<usize>,
}

impl Plan {
    pub fn limit(&self, step: StepId, rows: Range<usize>) -> Plan {
        let estimate = self.rows.min(rows.len() as u64);
        Plan::new(Limit { step, rows }, vec![self.clone()], self.slots.clone(), estimate)
    }
}

impl Operator for Limit {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.clone()
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let (step, rows, run) = (self.step, self.rows.clone(), run.clone());
        Ok(order::in_sequence("Limit", &inputs[0], inputs[0].schema(), move || {
            let (rows, run, mut seen) = (rows.clone(), run.clone(), 0);
            Ok(move |batch: RecordBatch| {
                let [start, end] = [rows.start, rows.end].map(|row| row.saturating_sub(seen).min(batch.num_rows()));
                seen += batch.num_rows();
                run.tally(step).filtered.add(batch.num_rows() - (end - start));
                Ok(batch.slice(start, end - start))
            })
        }))
    }
}
