//! Columns that follow from the row before. Only one row is held.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat;
use arrow::compute::kernels::cmp::distinct;

use crate::Result;
use crate::expression::Expression;
use crate::expression::floats::plain_zeros;
use crate::plan::lanes::{self, Exec};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, order, weight};
use crate::run::{Run, StepId};

#[derive(Debug, Clone, Copy)]
pub enum Recall {
    /// Each value as it was in the row before. NULL in the first row.
    Values,
    /// The row's number in its run of rows with equal values, from 1.
    Run,
}

#[derive(Debug)]
struct Previous {
    recall: Recall,
    values: Vec<Slot>,
    added: Vec<Slot>,
}

impl Plan {
    pub fn recall(&self, step: StepId, recall: Recall, mut values: Vec<Expression>, added: Vec<Slot>) -> Plan {
        let input = self.materialize(step, &mut values);
        let values = values.iter().filter_map(Expression::as_column).cloned().collect();
        input.then(Previous { recall, values, added: added.clone() }, added)
    }
}

impl Previous {
    fn is_wanted(&self, wanted: &Slots) -> bool {
        self.added.iter().any(|slot| wanted.contains(slot))
    }
}

impl Operator for Previous {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.iter().chain(self.values.iter().filter(|_| self.is_wanted(wanted))).cloned().collect()
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, _: &Arc<Run>) -> Result<Exec> {
        if !self.is_wanted(&demand.slots) {
            return Ok(inputs[0].clone());
        }
        let (recall, positions) = (self.recall, Slot::positions(&self.values, &inputs[0].schema())?);
        let schema = plan::extended(&inputs[0].schema(), &self.added);
        Ok(order::in_sequence("Previous", &inputs[0], schema.clone(), move || {
            let (schema, positions) = (schema.clone(), positions.clone());
            let nothing = |position: &usize| new_null_array(schema.field(*position).data_type(), 1);
            let (mut last, mut number): (Vec<ArrayRef>, _) = (positions.iter().map(nothing).collect(), 0);
            Ok(move |batch: RecordBatch| {
                let (values, rows) = (batch.project(&positions)?, batch.num_rows());
                let shift = |(values, last): (&ArrayRef, &mut ArrayRef)| {
                    let shifted = concat(&[last, &values.slice(0, rows - 1)]);
                    *last = weight::compact(&values.slice(rows - 1, 1));
                    shifted
                };
                let before = values.columns().iter().zip(&mut last).map(shift).collect::<Result<Vec<_>, _>>()?;
                let added = match recall {
                    Recall::Values => before,
                    Recall::Run => vec![count_runs(&values, &before, &mut number)?],
                };
                lanes::batch(&schema, [batch.columns(), &added].concat(), rows)
            })
        }))
    }
}

fn count_runs(values: &RecordBatch, before: &[ArrayRef], number: &mut i64) -> Result<ArrayRef> {
    let mut changed = BooleanBuffer::new_unset(values.num_rows());
    for (values, before) in values.columns().iter().zip(before) {
        changed = &changed | distinct(&plain_zeros(values), &plain_zeros(before))?.values();
    }
    Ok(Arc::new(Int64Array::from_iter_values(changed.iter().map(|changed| {
        *number = if changed { 1 } else { *number + 1 };
        *number
    }))))
}
