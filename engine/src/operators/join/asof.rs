//! Joins each left row to the nearest right row: equal keys by their index, then the one inequality by binary search.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, make_comparator};
use arrow::compute::SortOptions;
use datafusion::logical_expr::Operator as Comparison;
use futures::{StreamExt, TryFutureExt};

use super::matcher::{Held, Layout, Pairing, Pairs};
use super::probe::several_partners;
use super::sorted::{self, Sorted};
use crate::Result;
use crate::expression::{Evaluator, Expression};
use crate::operators::NONE;
use crate::operators::dealt::Depth;
use crate::operators::divide::{self, Divisible};
use crate::operators::shares::Nulls;
use crate::plan::lanes::{self, Exec, Once};
use crate::plan::order::{self, Turn};
use crate::plan::{Demand, Operator, Plan, Slot, Slots, Spread};
use crate::run::{Run, StepId};

#[derive(Debug, Clone)]
pub struct Asof {
    step: StepId,
    pairing: Pairing,
    /// `left` stands to `right` in this `comparison`.
    left: Expression,
    right: Slot,
    comparison: Comparison,
    /// The right input's name, if two of its rows must not be equally near.
    expect_one: Option<String>,
}

impl Plan {
    /// `None` unless the condition relates the two by equalities and exactly one inequality.
    pub fn asof(&self, step: StepId, right: &Plan, condition: &Expression, expect_one: Option<String>) -> Option<Plan> {
        let (mut right, mut pairing) = (right.clone(), Pairing::default());
        for part in condition.conjuncts() {
            if right.has(&part) {
                right = right.filter(step, &part);
            } else {
                pairing.add(&part, self, &right);
            }
        }
        let (guards, across): (Vec<_>, Vec<_>) = pairing.rest.drain(..).partition(|part| self.has(part));
        let [inequality] = &across[..] else { return None };
        let (comparison, [left, mut bound]) = inequality.inequality(&self.slots, &right.slots)?;
        // A row that fails a condition on the left alone is near to nothing.
        let left = match &guards[..] {
            [] => left,
            _ => Expression::case([(Expression::all(&guards), left.clone())], Expression::null(&left.ty)),
        };
        let (slots, right) = (&self.slots | &right.slots, right.materialize(step, [&mut bound]));
        let asof = Asof { step, pairing, left, right: bound.as_column()?.clone(), comparison, expect_one };
        Some(Plan::new(asof, vec![self.clone(), right], slots, self.rows))
    }
}

impl Operator for Asof {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.iter().chain(&self.pairing.slots()).chain(&self.left.slots()).chain([&self.right]).cloned().collect()
    }

    fn spread(&self) -> Spread {
        Spread::Rows
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        self.build_at(Depth::default(), inputs, &demand.slots, run)
    }
}

impl Divisible for Asof {
    const NULLS: Nulls = Nulls::MatchNothing;

    fn step(&self) -> StepId {
        self.step
    }

    fn keys(&self, input: usize) -> Vec<Expression> {
        self.pairing.keys_of(input)
    }

    fn build_at(&self, depth: Depth, inputs: Vec<Exec>, wanted: &Slots, run: &Arc<Run>) -> Result<Exec> {
        Ok(divide::if_too_large(self, depth, inputs, wanted, run, Self::in_memory))
    }
}

impl Asof {
    fn in_memory(&self, inputs: Vec<Exec>, wanted: &Slots, run: &Arc<Run>) -> Result<Exec> {
        let [passing, held] = [0, 1].map(|input| inputs[input].schema());
        let layout = Layout::new(wanted, &passing, &held)?;
        let values =
            Evaluator::new([&self.left].into_iter().chain(self.pairing.keys.iter().map(|[key, _]| key)), &passing)?;
        let (schema, lanes, search) = (layout.schema.clone(), run.lanes, Once::new());
        let setup = Arc::new(Setup { asof: self.clone(), layout, values, run: run.clone() });
        Ok(lanes::operator("Asof", inputs, schema, lanes, move |lane| {
            let (search, passing) = (search.get(|| Search::new(setup.clone(), lane.inputs[1].clone())), lane.input(0)?);
            Ok(search.map_ok(|search| passing.map(move |batch| search.join(batch?))).try_flatten_stream().boxed())
        }))
    }
}

struct Setup {
    asof: Asof,
    layout: Layout,
    /// The left side of the inequality, then the keys.
    values: Evaluator,
    run: Arc<Run>,
}

impl Setup {
    /// In this order, the nearest row is the last that meets the inequality.
    fn order(&self) -> SortOptions {
        SortOptions { descending: matches!(self.asof.comparison, Comparison::Lt | Comparison::LtEq), nulls_first: true }
    }
}

struct Search {
    setup: Arc<Setup>,
    held: Held,
    sorted: Sorted,
    /// Those of the sorted rows.
    bounds: ArrayRef,
}

impl Search {
    async fn new(setup: Arc<Setup>, input: Exec) -> Result<Self> {
        let Setup { asof, run, .. } = &*setup;
        let keys = asof.pairing.keys_of(1);
        let held =
            Held::new(order::batches(&input, &run.context), input.schema(), keys, run.clone(), asof.step).await?;
        let values = held.rows.column(asof.right.position(&input.schema())?);
        let sorted = Sorted::new(&held, values, setup.order())?;
        let bounds = sorted::bounds(values, &sorted.rows)?;
        Ok(Self { setup, held, sorted, bounds })
    }

    fn join(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (Setup { asof, layout, values, run }, turn) = (&*self.setup, Turn::of(&batch));
        let (batch, values) = values.evaluate(batch, run, asof.step)?;
        let mut firsts = self.held.index.find(&values[1..], batch.num_rows())?;
        sorted::forget_unknown(&mut firsts, &values[0]);
        let strict = matches!(asof.comparison, Comparison::Gt | Comparison::Lt);
        let ends = self.sorted.ends(
            &self.bounds,
            &values[0],
            &firsts,
            if strict { Ordering::Less } else { Ordering::Equal },
        )?;
        let compare = make_comparator(&self.bounds, &self.bounds, SortOptions::default())?;
        let (mut pairs, mut refusals) = (Pairs::default(), Vec::new());
        for (row, (first, end)) in firsts.into_iter().zip(ends).enumerate() {
            match (end - self.sorted.run(first).start, &asof.expect_one) {
                (0, _) => pairs.push(row as u32, NONE),
                (2.., Some(input)) if compare(end - 2, end - 1).is_eq() => refusals.push(several_partners(row, input)),
                _ => pairs.push(row as u32, self.sorted.rows[end - 1]),
            }
        }
        run.refuse_values(asof.step, &batch, refusals)?;
        Ok(turn.mark(layout.gather(&batch, &self.held.rows, &pairs)?))
    }
}
