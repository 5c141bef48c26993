//! Makes several rows of each row, one after another.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat, take};

use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{BATCH_ROWS, pieces};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Spread};
use crate::run::{Run, StepId};

#[derive(Debug)]
struct Unpivot {
    count: usize,
    outputs: BTreeMap<Slot, Vec<Expression>>,
}

impl Plan {
    /// Each output has a value for each of the `count` rows: all constants, or none.
    pub fn unpivot(&self, step: StepId, count: usize, mut outputs: Vec<(Slot, Vec<Expression>)>) -> Plan {
        let values = outputs.iter_mut().flat_map(|(_, values)| values).filter(|value| value.as_constant().is_none());
        let input = self.materialize(step, values);
        let slots = self.slots.iter().chain(outputs.iter().map(|(slot, _)| slot)).cloned().collect();
        let unpivot = Unpivot { count, outputs: outputs.into_iter().collect() };
        Plan::new(unpivot, vec![input], slots, self.rows.saturating_mul(count as u64))
    }
}

enum Origin {
    Repeated(usize),
    /// The same for each row of the input.
    Constants(ArrayRef),
    Columns(Vec<usize>),
}

impl Operator for Unpivot {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted | &Expression::slots_of(wanted.iter().filter_map(|slot| self.outputs.get(slot)).flatten())
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn spread(&self) -> Spread {
        Spread::Rows
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, _: &Arc<Run>) -> Result<Exec> {
        let (input, schema, count) = (inputs[0].schema(), plan::schema(&demand.slots), self.count);
        let origin = |slot: &Slot| {
            let Some(values) = self.outputs.get(slot) else { return Ok(Origin::Repeated(slot.position(&input)?)) };
            Ok(match values.iter().map(|value| Some(&**value.as_constant()?)).collect::<Option<Vec<_>>>() {
                Some(constants) => Origin::Constants(concat(&constants)?),
                None => Origin::Columns(Slot::positions(values.iter().filter_map(Expression::as_column), &input)?),
            })
        };
        let origins: Arc<[Origin]> = demand.slots.iter().map(origin).collect::<Result<_>>()?;
        Ok(lanes::expand("Unpivot", inputs[0].clone(), schema.clone(), move |batch| {
            let (origins, schema) = (origins.clone(), schema.clone());
            Ok(pieces(0..batch.num_rows(), BATCH_ROWS.div_ceil(count)).map(move |rows| {
                lanes::batch(&schema, turn(&batch, rows.clone(), count, &origins)?, rows.len() * count)
            }))
        }))
    }
}

fn turn(batch: &RecordBatch, rows: Range<usize>, count: usize, origins: &[Origin]) -> Result<Vec<ArrayRef>> {
    let (batch, length) = (batch.slice(rows.start, rows.len()), rows.len() as u32);
    let indices = |per_row: u32, per_column: u32| {
        let mut indices = Vec::with_capacity(rows.len() * count);
        (0..length).for_each(|row| indices.extend((0..count as u32).map(|column| row * per_row + column * per_column)));
        UInt32Array::from(indices)
    };
    let (by_row, by_column, transposed) = (indices(1, 0), indices(0, 1), indices(1, length));
    let column = |origin: &Origin| match origin {
        Origin::Repeated(column) => take(batch.column(*column), &by_row, None),
        Origin::Constants(values) => take(values, &by_column, None),
        Origin::Columns(columns) => {
            let columns: Vec<&dyn Array> = columns.iter().map(|column| &**batch.column(*column)).collect();
            take(&concat(&columns)?, &transposed, None)
        }
    };
    Ok(origins.iter().map(column).collect::<Result<_, _>>()?)
}
