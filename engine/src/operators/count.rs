//! Counts the rows that enter or leave a step. No filter moves past it, so each step sees just its own rows.

use std::sync::Arc;

use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::{self, Exec};
use crate::plan::{Demand, Operator, Plan, Slots};
use crate::run::{Run, StepId};

#[derive(Debug, Clone, Copy)]
pub enum Count {
    Entering(StepId),
    Leaving(StepId),
}

impl Plan {
    pub fn count(&self, count: Count) -> Plan {
        self.then(count, [])
    }
}

impl Operator for Count {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.clone()
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn hints(&self, reader: &[Expression]) -> Vec<Expression> {
        reader.to_vec()
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let (count, run) = (*self, run.clone());
        Ok(lanes::map("Count", inputs[0].clone(), inputs[0].schema(), move |batch| {
            match count {
                Count::Entering(step) => run.tally(step).rows_in.add(batch.num_rows()),
                Count::Leaving(step) => run.tally(step).rows_out.add(batch.num_rows()),
            }
            Ok(batch)
        }))
    }
}
