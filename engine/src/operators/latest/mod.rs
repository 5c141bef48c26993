//! Keeps the latest row of each key, in source order.
//!
//! All lanes enter their rows in one table of winners. A row that loses is crossed out in its chunk, and a chunk is
//! rewritten once much of it is crossed out, so memory follows the number of keys.

mod chunk;
mod winners;

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::TryStreamExt;

use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::Exec;
use crate::plan::order::{self, Collector, Turn, UNIT_ROWS};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots};
use crate::run::{Run, StepId};
use chunk::Chunk;
use winners::Winners;

#[derive(Debug)]
struct Latest {
    step: StepId,
    key: Vec<Slot>,
    by: Vec<Slot>,
}

impl Plan {
    /// Of the rows with equal `key`, keeps the one with the greatest `by`, and the last among equals.
    /// NULL equals NULL, and is less than any value. `key` must not be empty.
    pub fn latest(&self, step: StepId, mut key: Vec<Expression>, mut by: Vec<Expression>) -> Plan {
        let plan = self.materialize(step, key.iter_mut().chain(&mut by));
        let [key, by] = [key, by].map(|values| values.iter().filter_map(Expression::as_column).cloned().collect());
        plan.then(Latest { step, key, by }, [])
    }
}

impl Operator for Latest {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.iter().chain(&self.key).chain(&self.by).cloned().collect()
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let schema = inputs[0].schema();
        let memory = run.reserve(&format!("the latest rows in `{}`", run.name(self.step)));
        let (key, by) = (Slot::positions(&self.key, &schema)?, Slot::positions(&self.by, &schema)?);
        let kept = Slot::positions(&demand.slots, &schema)?;
        Ok(order::after_all("Latest", &inputs[0], plan::schema(&demand.slots), move |input, context| {
            let winners = Winners::new(&schema, &key, &by, &memory).map(Arc::new);
            let (kept, memory) = (kept.clone(), Arc::new(memory.new_empty()));
            async move {
                let winners = winners?;
                let holder = || Ok(Holder::new(winners.clone(), kept.clone(), memory.clone()));
                let chunks: Vec<Arc<Chunk>> = order::collect(&input, &context, holder).try_concat().await?;
                let units = order::gathered(chunks, UNIT_ROWS, |chunk| chunk.survivors());
                Ok(units.map(|unit| unit.into_iter().map(|chunk| chunk.release())))
            }
        }))
    }
}

/// The rows that one lane holds.
struct Holder {
    winners: Arc<Winners>,
    kept: Vec<usize>,
    memory: Arc<MemoryReservation>,
    held: Vec<Arc<Chunk>>,
    unreported: Vec<Arc<Chunk>>,
    rows_until_sweep: usize,
}

impl Holder {
    fn new(winners: Arc<Winners>, kept: Vec<usize>, memory: Arc<MemoryReservation>) -> Self {
        Self { winners, kept, memory, held: Vec::new(), unreported: Vec::new(), rows_until_sweep: 0 }
    }

    fn sweep(&mut self) -> Result<()> {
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
        self.winners.enter(&batch, &chunk)?;
        chunk.hold(&batch.project(&self.kept)?)?;
        self.held.push(chunk.clone());
        self.unreported.push(chunk);
        self.rows_until_sweep = self.rows_until_sweep.saturating_sub(batch.num_rows());
        if self.rows_until_sweep == 0 { self.sweep() } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<Self::Part> {
        Ok(std::mem::take(&mut self.unreported))
    }
}
