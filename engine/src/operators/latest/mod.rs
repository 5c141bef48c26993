//! Keeps the latest row of each key, in source order.
//!
//! All lanes enter their rows in one table of winners. A row that loses is crossed out in its chunk, and a chunk is
//! rewritten once much of it is crossed out, so memory follows the number of keys.

mod chunk;
mod versions;
mod winners;

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::execution::memory_pool::{MemoryPool, MemoryReservation};
use futures::{StreamExt, TryStreamExt, stream};

use super::dealt::Depth;
use super::divide::{self, Divisible};
use super::shares::Nulls;
use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{self, Collector, Turn, UNIT_ROWS};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Spread};
use crate::run::{Run, StepId};
use chunk::{Chunk, Place};
use winners::Winners;

#[derive(Debug, Clone)]
pub struct Latest {
    step: StepId,
    pub key: Vec<Slot>,
    by: Vec<Slot>,
    /// How a row must stand in the order to another that it equals in `by`, to win.
    ties: Ordering,
}

impl Plan {
    /// Of the rows with equal `key`, keeps the one with the greatest `by`, and the last among equals.
    /// NULL equals NULL, and is less than any value.
    pub fn latest(&self, step: StepId, mut key: Vec<Expression>, mut by: Vec<Expression>) -> Plan {
        let plan = self.materialize(step, key.iter_mut().chain(&mut by));
        let [key, by] = [key, by].map(|values| values.iter().filter_map(Expression::as_column).cloned().collect());
        plan.then(Latest { step, key, by, ties: Ordering::Greater }, [])
    }

    /// Keeps the first of the rows with equal `key`.
    pub fn distinct(&self, step: StepId, key: Slots) -> Plan {
        self.then(Latest::first(step, key), [])
    }
}

impl Operator for Latest {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.iter().chain(&self.key).chain(&self.by).cloned().collect()
    }

    fn spread(&self) -> Spread {
        Spread::Twice(None)
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        self.build_at(Depth::default(), inputs, &demand.slots, run)
    }
}

impl Divisible for Latest {
    const NULLS: Nulls = Nulls::AreEqual;

    fn step(&self) -> StepId {
        self.step
    }

    fn keys(&self, _: usize) -> Vec<Expression> {
        self.key.iter().map(Expression::column).collect()
    }

    fn build_at(&self, depth: Depth, inputs: Vec<Exec>, wanted: &Slots, run: &Arc<Run>) -> Result<Exec> {
        let (latest, wanted, run) = (self.clone(), wanted.clone(), run.clone());
        Ok(lanes::deferred("Latest", inputs, plan::schema(&wanted), move |inputs, _| {
            latest.clone().contest(depth, inputs[0].clone(), wanted.clone(), run.clone())
        }))
    }
}

impl Latest {
    pub fn first(step: StepId, key: Slots) -> Self {
        Self { step, key: Vec::from_iter(key), by: Vec::new(), ties: Ordering::Less }
    }

    async fn contest(self, depth: Depth, input: Exec, wanted: Slots, run: Arc<Run>) -> Result<Exec> {
        let (schema, kept) = (input.schema(), self.reads(&wanted));
        let memory = Arc::new(run.memory.claim(&format!("the keys of `{}`", run.name(self.step))));
        let (key, by) = (Slot::positions(&self.key, &schema)?, Slot::positions(&self.by, &schema)?);
        let winners = Arc::new(Winners::new(&schema, [&key, &by], self.ties, run.lanes, &memory)?);
        let (columns, held) = (Slot::positions(&kept, &schema)?, plan::schema(&kept));
        let holder = || Ok(Holder::new(winners.clone(), columns.clone(), memory.clone()));
        let (mut parts, mut chunks) = (order::collect(&input, &run.context, holder), Vec::new());
        while let Some(more) = parts.try_next().await? {
            chunks.extend(more);
            let is_tight = |own| run.memory.is_tight(own);
            if is_tight(run.memory.reserved())
                && is_tight(winners.bytes() + chunks.iter().map(|chunk| chunk.bytes()).sum::<usize>())
                && depth.can_divide()
            {
                // A row that has lost has lost for good. The others, and all that follow, compete in their shares.
                winners.close();
                let chunks = stream::iter([Ok(chunks)]).chain(parts).map_ok(|part| stream::iter(part).map(Ok));
                let given = held.clone();
                let batches = chunks.try_flatten().map(move |chunk: Result<Arc<Chunk>>| chunk?.release(&given));
                let rest = order::replay(batches.boxed(), held, run.lanes);
                return divide::divided(&self, depth, vec![rest], &wanted, &run).await;
            }
        }
        winners.close();
        let given = Arc::new(Slot::positions(&wanted, &held)?);
        let units = order::gathered(chunks, UNIT_ROWS, |chunk| chunk.survivors()).map(move |unit| {
            let (given, held) = (given.clone(), held.clone());
            unit.into_iter().map(move |chunk| Ok(chunk.release(&held)?.project(&given)?))
        });
        Ok(order::units(units, plan::schema(&wanted), run.lanes))
    }
}

/// The rows that one lane holds.
struct Holder {
    winners: Arc<Winners>,
    kept: Vec<usize>,
    memory: Arc<MemoryReservation>,
    held: Vec<Arc<Chunk>>,
    unreported: Vec<Arc<Chunk>>,
    losers: Vec<Place>,
    rows_until_sweep: usize,
}

impl Holder {
    fn new(winners: Arc<Winners>, kept: Vec<usize>, memory: Arc<MemoryReservation>) -> Self {
        Self {
            winners,
            kept,
            memory,
            held: Vec::new(),
            unreported: Vec::new(),
            losers: Vec::new(),
            rows_until_sweep: 0,
        }
    }

    fn sweep(&mut self) -> Result<()> {
        self.winners.cross_out(&mut self.losers);
        self.held.iter().try_for_each(|chunk| chunk.shrink())?;
        self.held.retain(|chunk| chunk.survivors() > 0);
        self.rows_until_sweep = (self.held.iter().map(|chunk| chunk.survivors()).sum::<usize>() / 8).max(UNIT_ROWS / 4);
        Ok(())
    }
}

impl Collector for Holder {
    type Part = Vec<Arc<Chunk>>;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let chunk = Arc::new(Chunk::new(Turn::of(&batch), batch.num_rows(), self.memory.new_empty()));
        self.winners.enter(&batch, &chunk, &mut self.losers)?;
        chunk.hold(&batch.project(&self.kept)?)?;
        self.held.push(chunk.clone());
        self.unreported.push(chunk);
        self.rows_until_sweep = self.rows_until_sweep.saturating_sub(batch.num_rows());
        if self.rows_until_sweep == 0 { self.sweep() } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<Self::Part> {
        self.winners.cross_out(&mut self.losers);
        Ok(std::mem::take(&mut self.unreported))
    }
}
