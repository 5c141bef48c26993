//! How a step goes on when its rows outgrow memory.
//!
//! Rows with different keys do not bear on each other in a join or a `deduplicate`. So the inputs are dealt by key into
//! shares on disk, the step runs on each share as it would on all rows, and a sort restores their order.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use arrow::compute::SortOptions;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use super::dealt::Depth;
use super::join::index::INDEX_BYTES;
use super::shares::{Nulls, Shares};
use super::sort;
use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{self, Collector, Turn};
use crate::plan::{self, Slot, Slots, weight};
use crate::run::{Run, StepId};

/// A step whose rows bear on each other only where their keys are equal. It keeps the order of its first input, and
/// then that of the next.
pub trait Divisible: Clone + Send + Sync + 'static {
    const NULLS: Nulls;

    fn step(&self) -> StepId;

    fn keys(&self, input: usize) -> Vec<Expression>;

    /// Gives exactly the wanted columns. Where it is too large still, it may divide again.
    fn build_at(&self, depth: Depth, inputs: Vec<Exec>, wanted: &Slots, run: &Arc<Run>) -> Result<Exec>;
}

/// For a step that holds all of its second input: `in_memory` if that fits.
pub fn if_too_large<D: Divisible>(
    step: &D,
    depth: Depth,
    inputs: Vec<Exec>,
    wanted: &Slots,
    run: &Arc<Run>,
    in_memory: fn(&D, Vec<Exec>, &Slots, &Arc<Run>) -> Result<Exec>,
) -> Exec {
    let setup = Arc::new((step.clone(), wanted.clone(), run.clone()));
    lanes::deferred("Weigh", inputs, plan::schema(wanted), move |mut inputs, _| {
        let setup = setup.clone();
        async move {
            let (step, wanted, run) = &*setup;
            let (held, tight) = weigh(&inputs[1], run).await?;
            inputs[1] = held;
            match tight && depth.can_divide() && !step.keys(1).is_empty() {
                true => divided(step, depth, inputs, wanted, run).await,
                false => in_memory(step, inputs, wanted, run),
            }
        }
    })
}

/// Reads the input until it ends or memory is tight. Gives all of its rows again, and
/// whether memory was tight.
async fn weigh(input: &Exec, run: &Arc<Run>) -> Result<(Exec, bool)> {
    let mut units = order::collect(input, &run.context, || Ok(Compacting(Vec::new())));
    let (claim, mut read, mut tight) = (run.memory.claim("rows to be held"), Vec::new(), false);
    while !tight && let Some(unit) = units.try_next().await? {
        // They are in memory twice while they become one batch.
        claim.grow(unit.iter().map(|batch| 2 * weight::bytes(batch) + INDEX_BYTES * batch.num_rows()).sum());
        read.push(Ok(unit));
        tight = run.memory.is_tight(claim.size());
    }
    let rest = if tight { units } else { stream::empty().boxed() };
    let batches = stream::iter(read).chain(rest).map_ok(|unit| stream::iter(unit).map(Ok)).try_flatten();
    Ok((order::replay(batches.boxed(), input.schema(), run.lanes), tight))
}

struct Compacting(Vec<RecordBatch>);

impl Collector for Compacting {
    type Part = Vec<RecordBatch>;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.0.push(weight::compacted(&batch)?);
        Ok(())
    }

    fn finish(&mut self) -> Result<Self::Part> {
        self.0.finish()
    }
}

/// The same rows in the same order as the step would give in memory.
pub async fn divided<D: Divisible>(
    step: &D,
    depth: Depth,
    inputs: Vec<Exec>,
    wanted: &Slots,
    run: &Arc<Run>,
) -> Result<Exec> {
    let mut dealt = Vec::new();
    // The held input first, since a part of it waits in memory.
    for (nth, input) in inputs.into_iter().enumerate().rev() {
        dealt.insert(0, Shares::deal(input, &step.keys(nth), D::NULLS, depth, step.step(), run).await?);
    }
    let positions: Vec<Slot> = dealt.iter().map(|shares| shares.position.clone()).collect();
    let numbered: Slots = wanted.iter().chain(&positions).cloned().collect();
    let (step, shared, schema) = (step.clone(), run.clone(), plan::schema(&numbered));
    let solved = share_by_share(depth, schema, run, move |share| {
        let inputs = dealt.iter().map(|shares| shares.rows(share, shared.lanes)).collect();
        step.build_at(depth.next(), inputs, &numbered, &shared)
    });
    let sorted = in_order(&solved, &positions, run)?;
    let kept = Slot::positions(wanted, &sorted.schema())?;
    Ok(lanes::map("Unnumber", sorted, plan::schema(wanted), move |batch| Ok(batch.project(&kept)?)))
}

/// The rows that `solve` gives for each share, in any order. Each lane works on one share at a time.
fn share_by_share(
    depth: Depth,
    schema: SchemaRef,
    run: &Arc<Run>,
    solve: impl Fn(usize) -> Result<Exec> + Send + Sync + 'static,
) -> Exec {
    let (work, context) = (Arc::new((solve, AtomicUsize::new(0))), run.context.clone());
    lanes::operator("Shares", Vec::new(), schema, run.lanes, move |_| {
        let (work, context) = (work.clone(), context.clone());
        let shares = std::iter::from_fn(move || {
            let (solve, taken) = &*work;
            let share = Some(taken.fetch_add(1, Relaxed)).filter(|share| *share < depth.shares())?;
            let turn = Turn::new(share);
            Some(solve(share).map(|rows| order::batches(&rows, &context).map_ok(move |batch| turn.mark(batch))))
        });
        Ok(stream::iter(shares).try_flatten().boxed())
    })
}

/// Sorts by these positions. A row that lacks one comes after those that have it.
pub fn in_order(rows: &Exec, positions: &[Slot], run: &Arc<Run>) -> Result<Exec> {
    let ascending = |column| (column, SortOptions::default().nulls_last());
    let keys = Slot::positions(positions, &rows.schema())?.into_iter().map(ascending).collect();
    Ok(sort::sorted_on_disk(rows, keys, run))
}
