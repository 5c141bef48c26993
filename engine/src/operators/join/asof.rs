//! Joins each left row to the nearest right row: equal keys by their index, then the one inequality by binary search.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take};
use datafusion::common::utils::normalize_float_zero;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::Operator as Comparison;
use futures::{StreamExt, TryFutureExt};

use super::matcher::{Held, Layout, Pairing, Pairs};
use super::probe::several_partners;
use crate::Result;
use crate::expression::{Evaluator, Expression, Form, Operation};
use crate::operators::NONE;
use crate::operators::divide::{self, Divisible};
use crate::operators::keys::whole_numbers;
use crate::operators::shares::{Depth, Nulls};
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
        let Form::Apply(Operation::Binary(comparison), sides) = inequality.form() else { return None };
        let ways = [(&sides[0], *comparison, &sides[1]), (&sides[1], comparison.swap()?, &sides[0])];
        let (left, comparison, bound) = ways.into_iter().find(|(a, _, b)| self.has(a) && right.has(b))?;
        if !matches!(comparison, Comparison::Gt | Comparison::GtEq | Comparison::Lt | Comparison::LtEq) {
            return None;
        }
        // A row that fails a condition on the left alone is near to nothing.
        let left = match &guards[..] {
            [] => left.clone(),
            _ => Expression::case([(Expression::all(&guards), left.clone())], Expression::null(&left.ty)),
        };
        let mut bound = bound.clone();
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
    /// The held rows that have a bound, key by key, in the order of their bounds.
    sorted: Vec<u32>,
    bounds: ArrayRef,
    /// For each of `sorted`, whether the one before it has the same key and bound.
    tied: Vec<bool>,
    /// For each key's first row, where the key's rows are in `sorted`.
    runs: Vec<Range<u32>>,
    _memory: MemoryReservation,
}

impl Search {
    async fn new(setup: Arc<Setup>, input: Exec) -> Result<Self> {
        let Setup { asof, run, .. } = &*setup;
        let keys = asof.pairing.keys_of(1);
        let held =
            Held::new(order::batches(&input, &run.context), input.schema(), keys, run.clone(), asof.step).await?;
        let bounds = normalize_float_zero(held.rows.column(asof.right.position(&input.schema())?));
        let memory = run.reserve(&format!("the join in `{}`", run.name(asof.step)));
        memory.try_grow(bounds.get_array_memory_size() + bounds.len() * size_of::<(u32, bool, Range<u32>)>())?;

        let compare = make_comparator(&bounds, &bounds, setup.order())?;
        let compare = |a: &u32, b: &u32| compare(*a as usize, *b as usize);
        let (mut sorted, mut tied) = (Vec::new(), Vec::new());
        let (mut runs, mut met) = (vec![0..0; bounds.len()], vec![false; bounds.len()]);
        for first in 0..bounds.len() {
            if met[first] {
                continue;
            }
            let start = sorted.len();
            let chain = std::iter::successors(Some(first as u32), |row| {
                Some(held.index.after(*row)).filter(|row| *row != NONE)
            });
            sorted.extend(chain.inspect(|row| met[*row as usize] = true).filter(|row| bounds.is_valid(*row as usize)));
            sorted[start..].sort_by(compare);
            tied.extend((start..sorted.len()).map(|at| at > start && compare(&sorted[at - 1], &sorted[at]).is_eq()));
            runs[first] = start as u32..sorted.len() as u32;
        }
        let bounds = take(&bounds, &UInt32Array::from(sorted.clone()), None)?;
        let bounds = whole_numbers(&bounds)?.map_or(bounds, |numbers| Arc::new(numbers));
        Ok(Self { setup, held, sorted, bounds, tied, runs, _memory: memory })
    }

    fn join(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (Setup { asof, layout, values, run }, turn) = (&*self.setup, Turn::of(&batch));
        let (batch, values) = values.evaluate(batch, run, asof.step)?;
        let mut firsts = self.held.index.find(&values[1..], batch.num_rows())?;
        if let Some(known) = values[0].nulls() {
            (!known.inner()).set_indices().for_each(|row| firsts[row] = NONE);
        }
        let (mut pairs, mut refusals) = (Pairs::default(), Vec::new());
        for (row, nearest) in self.nearest(&values[0], &firsts)?.into_iter().enumerate() {
            match (nearest, &asof.expect_one) {
                (Some(at), Some(input)) if self.tied[at] => refusals.push(several_partners(row, input)),
                _ => pairs.push(row as u32, nearest.map_or(NONE, |at| self.sorted[at])),
            }
        }
        run.refuse_values(asof.step, &batch, refusals)?;
        Ok(turn.mark(layout.gather(&batch, &self.held.rows, &pairs)?))
    }

    /// For each row, its partner's position in `sorted`.
    fn nearest(&self, values: &ArrayRef, firsts: &[u32]) -> Result<Vec<Option<usize>>> {
        let order = self.setup.order();
        Ok(match whole_numbers(values)?.zip(whole_numbers(&self.bounds)?) {
            Some((values, bounds)) => {
                let (values, bounds, flip) = (values.values(), bounds.values(), -i64::from(order.descending));
                self.search(firsts, |at, row| (bounds[at] ^ flip).cmp(&(values[row] ^ flip)))
            }
            None => self.search(firsts, make_comparator(&self.bounds, &normalize_float_zero(values), order)?),
        })
    }

    fn search(&self, firsts: &[u32], compare: impl Fn(usize, usize) -> Ordering) -> Vec<Option<usize>> {
        let strict = matches!(self.setup.asof.comparison, Comparison::Gt | Comparison::Lt);
        let utmost = if strict { Ordering::Less } else { Ordering::Equal };
        let nearest = |(row, first): (usize, &u32)| {
            let run = self.runs.get(*first as usize).filter(|run| !run.is_empty())?;
            let (mut at, mut size) = (run.start as usize, run.len());
            while size > 1 {
                at = std::hint::select_unpredictable(compare(at + size / 2, row) <= utmost, at + size / 2, at);
                size -= size / 2;
            }
            (compare(at, row) <= utmost).then_some(at)
        };
        firsts.iter().enumerate().map(nearest).collect()
    }
}
