//! Makes a row of each item of a list.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, ListArray};
use arrow::compute::take;
use thalweg_dsl::flow::Vacant;

use super::NONE;
use super::join::matcher::{indices, pick};
use crate::Result;
use crate::expression::{Evaluator, Expression};
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{BATCH_ROWS, pieces};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Spread};
use crate::run::{Run, StepId};

/// How many items a list is taken to have, for planning joins.
const USUAL_ITEMS: u64 = 4;

#[derive(Debug)]
struct Unnest {
    step: StepId,
    list: Expression,
    item: Slot,
    sequence: Option<Slot>,
    empty: Vacant,
}

impl Plan {
    pub fn unnest(&self, step: StepId, list: Expression, item: Slot, sequence: Option<Slot>, empty: Vacant) -> Plan {
        let slots = self.slots.iter().chain([&item]).chain(&sequence).cloned().collect();
        let rows = self.rows.saturating_mul(USUAL_ITEMS);
        Plan::new(Unnest { step, list, item, sequence, empty }, vec![self.clone()], slots, rows)
    }
}

#[derive(Clone, Copy)]
enum Origin {
    Repeated(usize),
    Item,
    Sequence,
}

impl Operator for Unnest {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted | &self.list.slots()
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn spread(&self) -> Spread {
        Spread::Rows
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let (input, schema) = (inputs[0].schema(), plan::schema(&demand.slots));
        let origin = |slot: &Slot| match slot {
            _ if *slot == self.item => Ok(Origin::Item),
            _ if Some(slot) == self.sequence.as_ref() => Ok(Origin::Sequence),
            _ => slot.position(&input).map(Origin::Repeated),
        };
        let origins: Arc<[Origin]> = demand.slots.iter().map(origin).collect::<Result<_>>()?;
        let (evaluator, step, empty, run) = (Evaluator::new([&self.list], &input)?, self.step, self.empty, run.clone());
        Ok(lanes::expand("Unnest", inputs[0].clone(), schema.clone(), move |batch| {
            let (batch, lists) = evaluator.evaluate(batch, &run, step)?;
            let (lists, origins, schema) = (lists[0].as_list::<i32>().clone(), origins.clone(), schema.clone());
            let (rows, items, dropped) = pairs(&lists, empty);
            run.tally(step).filtered.add(dropped);
            Ok(pieces(0..rows.len(), BATCH_ROWS).map(move |piece| {
                let (rows, items) = (&rows[piece.clone()], &items[piece]);
                let repeated = indices(rows);
                let column = |origin: &Origin| match *origin {
                    Origin::Repeated(column) => Ok(take(batch.column(column), &repeated, None)?),
                    Origin::Item => chosen(lists.values(), items),
                    Origin::Sequence => Ok(sequence(&lists, rows, items)),
                };
                lanes::batch(&schema, origins.iter().map(column).collect::<Result<_>>()?, rows.len())
            }))
        }))
    }
}

/// For each new row, its old row and its item or [`NONE`]; and how many old rows give none.
fn pairs(lists: &ListArray, empty: Vacant) -> (Vec<u32>, Vec<u32>, usize) {
    let (mut rows, mut items, mut dropped) = (Vec::new(), Vec::new(), 0);
    for (row, ends) in lists.offsets().windows(2).enumerate() {
        match (lists.is_valid(row) && ends[0] < ends[1], empty) {
            (true, _) => items.extend(ends[0] as u32..ends[1] as u32),
            (false, Vacant::Keep) => items.push(NONE),
            (false, Vacant::Drop) => dropped += 1,
        }
        rows.resize(items.len(), row as u32);
    }
    (rows, items, dropped)
}

fn chosen(values: &ArrayRef, items: &[u32]) -> Result<ArrayRef> {
    match items {
        [first, .., last] if !items.contains(&NONE) && (last - first) as usize + 1 == items.len() => {
            Ok(values.slice(*first as usize, items.len()))
        }
        _ => pick(values, &indices(items)),
    }
}

fn sequence(lists: &ListArray, rows: &[u32], items: &[u32]) -> ArrayRef {
    let number = |(row, item): (&u32, &u32)| (*item != NONE).then(|| *item as i32 - lists.offsets()[*row as usize] + 1);
    Arc::new(rows.iter().zip(items).map(number).collect::<Int32Array>())
}
