//! Stacks inputs. Each lane runs them one after another, so their order holds and nothing waits in memory.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::{self, Exec, Lane};
use crate::plan::order::Turn;
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Spread};
use crate::run::{Run, StepId};

#[derive(Debug)]
struct Union;

impl Plan {
    /// Each input comes with a value for each of `slots`, of that slot's type.
    pub fn union(step: StepId, slots: &[Slot], inputs: Vec<(Plan, Vec<Expression>)>) -> Plan {
        let rows = inputs.iter().fold(0, |rows: u64, (input, _)| rows.saturating_add(input.rows));
        let alike = |(input, values): (Plan, _)| input.project(step, slots.iter().cloned().zip(values).collect());
        Plan::new(Union, inputs.into_iter().map(alike).collect(), slots.iter().cloned().collect(), rows)
    }
}

impl Operator for Union {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.clone()
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn hints(&self, reader: &[Expression]) -> Vec<Expression> {
        reader.to_vec()
    }

    fn spread(&self) -> Spread {
        Spread::Stack
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        Ok(lanes::operator("Union", inputs, plan::schema(&demand.slots), run.lanes, |lane| {
            let (index, inputs, context) = (lane.index, lane.inputs.to_vec(), lane.context);
            let each = stream::iter(0..inputs.len()).map(move |input| -> Result<_> {
                let batches = Lane { index, inputs: &inputs, context: context.clone() }.input(input)?;
                Ok(batches.map_ok(move |batch| Turn::of(&batch).within(input).mark(batch)))
            });
            Ok(each.try_flatten().boxed())
        }))
    }
}
