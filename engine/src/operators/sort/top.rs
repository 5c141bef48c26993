//! The first few rows of a sort. A row must beat the last of the best so far to be looked at further.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use parking_lot::Mutex;

use super::keys::Keys;
use crate::Result;
use crate::plan::lanes::Exec;
use crate::plan::order::{self, BATCH_ROWS, Collector};
use crate::plan::weight;
use crate::run::{Run, StepId};

/// The other rows count as filtered by `step`.
pub fn first(input: &Exec, keys: Keys, count: usize, step: StepId, run: &Arc<Run>) -> Exec {
    let best = Mutex::new(RecordBatch::new_empty(input.schema()));
    let top = Arc::new(Top { keys, count, schema: input.schema(), best, step, run: run.clone() });
    order::after_all("Top", input, input.schema(), move |input, context| {
        let top = top.clone();
        async move {
            let mut units = order::collect(&input, &context, || Ok(Picker::new(top.clone())));
            while let Some(unit) = units.try_next().await? {
                if unit.num_rows() > 0 {
                    let best = top.best.lock().clone();
                    let best = top.first_of(&[best, unit])?;
                    *top.best.lock() = best;
                }
            }
            let best = top.best.lock().clone();
            Ok(std::iter::once(order::cut(best)))
        }
    })
}

struct Top {
    keys: Keys,
    count: usize,
    schema: SchemaRef,
    /// Of the units that have ended, in order. So they win a tie with any row that a lane is yet to see.
    best: Mutex<RecordBatch>,
    step: StepId,
    run: Arc<Run>,
}

impl Top {
    fn first_of(&self, batches: &[RecordBatch]) -> Result<RecordBatch> {
        let rows = concat_batches(&self.schema, batches)?;
        let first = self.keys.first(&rows, self.count)?;
        self.run.tally(self.step).filtered.add(rows.num_rows() - first.num_rows());
        weight::compacted(&first)
    }
}

struct Picker {
    top: Arc<Top>,
    /// Of this unit's earlier rows.
    best: RecordBatch,
    later: Vec<RecordBatch>,
    later_rows: usize,
}

impl Picker {
    fn new(top: Arc<Top>) -> Self {
        Self { best: RecordBatch::new_empty(top.schema.clone()), later: Vec::new(), later_rows: 0, top }
    }

    fn settle(&mut self) -> Result<()> {
        self.later.insert(0, self.best.clone());
        (self.best, self.later_rows) = (self.top.first_of(&std::mem::take(&mut self.later))?, 0);
        Ok(())
    }
}

impl Collector for Picker {
    type Part = RecordBatch;

    fn push(&mut self, mut batch: RecordBatch) -> Result<()> {
        let Top { keys, count, best, step, run, .. } = &*self.top;
        let best = best.lock().clone();
        for best in [&best, &self.best].into_iter().filter(|best| best.num_rows() >= 1.max(*count)) {
            let precedes = keys.precedence(&batch, best)?;
            let better =
                BooleanArray::from(BooleanBuffer::collect_bool(batch.num_rows(), |row| precedes(row, count - 1)));
            run.tally(*step).filtered.add(better.false_count());
            batch = filter_record_batch(&batch, &better)?;
        }
        self.later_rows += batch.num_rows();
        self.later.push(batch);
        if self.later_rows >= (4 * count).max(BATCH_ROWS / 2) { self.settle() } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        self.settle()?;
        Ok(std::mem::replace(&mut self.best, RecordBatch::new_empty(self.top.schema.clone())))
    }
}
