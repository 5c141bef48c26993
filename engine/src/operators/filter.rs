//! Keeps the rows for which a condition is true.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::filter_record_batch;

use crate::Result;
use crate::expression::{Evaluator, Expression};
use crate::plan::lanes::{self, Exec};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Spread};
use crate::run::{Run, StepId};

#[derive(Debug)]
pub struct Filter {
    step: StepId,
    pub condition: Expression,
}

impl Plan {
    /// The parts of the condition that cannot fail come first, and as early in the step as they can.
    pub fn filter(&self, step: StepId, condition: &Expression) -> Plan {
        let (risky, safe): (Vec<_>, Vec<_>) = condition.conjuncts().into_iter().partition(Expression::can_fail);
        let (mut plan, mut here) = (self.clone(), Vec::new());
        for part in safe {
            match plan.operator.absorb(&plan, step, &part) {
                Some(absorbed) => plan = absorbed,
                None => here.push(part),
            }
        }
        if !here.is_empty() {
            plan = plan.then(Filter { step, condition: Expression::all(&here) }, []);
        }
        risky.into_iter().fold(plan, |plan, condition| {
            plan.operator.absorb(&plan, step, &condition).unwrap_or_else(|| plan.then(Filter { step, condition }, []))
        })
    }
}

impl Operator for Filter {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted | &self.condition.slots()
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn hints(&self, reader: &[Expression]) -> Vec<Expression> {
        if self.condition.can_fail() { Vec::new() } else { [reader, &self.condition.conjuncts()].concat() }
    }

    fn spread(&self) -> Spread {
        Spread::Rows
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let evaluator = Evaluator::new([&self.condition], &inputs[0].schema())?;
        let kept = Slot::positions(&demand.slots, &inputs[0].schema())?;
        let (step, run) = (self.step, run.clone());
        Ok(lanes::map("Filter", inputs[0].clone(), plan::schema(&demand.slots), move |batch| {
            let (batch, verdict) = evaluator.evaluate(batch, &run, step)?;
            let passed = filter_record_batch(&batch.project(&kept)?, verdict[0].as_boolean())?;
            run.tally(step).filtered.add(batch.num_rows() - passed.num_rows());
            Ok(passed)
        }))
    }
}
