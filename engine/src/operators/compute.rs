//! Computes columns. One that nothing reads is never computed.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Result;
use crate::expression::{Evaluator, Expression};
use crate::plan::lanes::{self, Exec};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Spread};
use crate::run::{Run, StepId};

#[derive(Debug)]
pub struct Compute {
    step: StepId,
    pub columns: BTreeMap<Slot, Expression>,
}

impl Plan {
    /// Adds columns.
    pub fn compute(&self, step: StepId, columns: Vec<(Slot, Expression)>) -> Plan {
        let added: Vec<Slot> = columns.iter().map(|(slot, _)| slot.clone()).collect();
        if added.is_empty() {
            self.clone()
        } else {
            self.then(Compute { step, columns: columns.into_iter().collect() }, added)
        }
    }

    /// Gives these columns in place of its own.
    pub fn project(&self, step: StepId, columns: Vec<(Slot, Expression)>) -> Plan {
        let slots = columns.iter().map(|(slot, _)| slot.clone()).collect();
        Plan::new(Compute { step, columns: columns.into_iter().collect() }, vec![self.clone()], slots, self.rows)
    }

    /// Turns each value into a plain column, so that DataFusion's operators get nothing that could fail.
    pub fn materialize<'a>(&self, step: StepId, values: impl IntoIterator<Item = &'a mut Expression>) -> Plan {
        let mut columns = Vec::new();
        for value in values.into_iter().filter(|value| value.as_column().is_none()) {
            let slot = value.slot(&value.to_string());
            columns.push((slot.clone(), std::mem::replace(value, Expression::column(&slot))));
        }
        self.compute(step, columns)
    }
}

impl Compute {
    pub fn only_renames(&self) -> bool {
        self.columns.values().all(|value| value.as_column().is_some())
    }

    /// The same value in terms of the input's columns.
    fn before(&self, value: &Expression) -> Expression {
        value.replace(&|part| self.columns.get(part.as_column()?).cloned())
    }

    fn values(&self, wanted: &Slots) -> Vec<Expression> {
        wanted.iter().map(|slot| self.columns.get(slot).cloned().unwrap_or_else(|| Expression::column(slot))).collect()
    }
}

impl Operator for Compute {
    fn reads(&self, wanted: &Slots) -> Slots {
        Expression::slots_of(&self.values(wanted))
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn hints(&self, reader: &[Expression]) -> Vec<Expression> {
        if self.only_renames() { reader.iter().map(|hint| self.before(hint)).collect() } else { Vec::new() }
    }

    fn absorb(&self, plan: &Plan, step: StepId, condition: &Expression) -> Option<Plan> {
        self.only_renames().then(|| plan.over(plan.inputs[0].filter(step, &self.before(condition))))
    }

    fn origin(&self, slot: &Slot, _: usize) -> Option<Expression> {
        self.columns.get(slot).cloned()
    }

    fn spread(&self) -> Spread {
        Spread::Rows
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let values = self.values(&demand.slots);
        let names = demand.slots.iter().map(|slot| Some(slot.name()));
        let evaluator = Evaluator::named(names.zip(&values), &inputs[0].schema())?;
        let (schema, step, run) = (plan::schema(&demand.slots), self.step, run.clone());
        Ok(lanes::map("Compute", inputs[0].clone(), schema.clone(), move |batch| {
            let (batch, columns) = evaluator.evaluate(batch, &run, step)?;
            lanes::batch(&schema, columns, batch.num_rows())
        }))
    }
}
