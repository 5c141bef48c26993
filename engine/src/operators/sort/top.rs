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
use crate::plan::order::{self, BATCH_ROWS, Collector, pieces};
use crate::plan::weight;
use crate::run::{Run, StepId};

/// The other rows count as filtered by `step`.
pub fn first(input: &Exec, keys: Keys, count: usize, step: StepId, run: &Arc<Run>) -> Exec {
    let best = Mutex::new(RecordBatch::new_empty(input.schema()));
    let top = Arc::new(Top { keys, count, schema: input.schema(), best, step, run: run.clone() });
    order::after_all("Top", input, input.schema(), move |input, context| {
        let top = top.clone();
        async move {
            let mut units = order::collect(&input, &context, || Ok(Picker { top: top.clone(), rows: Vec::new() }));
            while let Some(unit) = units.try_next().await? {
                if unit.num_rows() > 0 {
                    let best = top.best.lock().clone();
                    let best = top.first_of(&[best, unit])?;
                    *top.best.lock() = best;
                }
            }
            let best = top.best.lock().clone();
            let batches = pieces(0..best.num_rows(), BATCH_ROWS).map(move |at| Ok(best.slice(at.start, at.len())));
            Ok(std::iter::once(batches))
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
    rows: Vec<RecordBatch>,
}

impl Collector for Picker {
    type Part = RecordBatch;

    fn push(&mut self, mut batch: RecordBatch) -> Result<()> {
        let Top { keys, count, best, step, run, .. } = &*self.top;
        let best = best.lock().clone();
        if let Some(last) = count.checked_sub(1).filter(|last| *last < best.num_rows()) {
            let precedes = keys.precedence(&batch, &best)?;
            let better = BooleanArray::from(BooleanBuffer::collect_bool(batch.num_rows(), |row| precedes(row, last)));
            run.tally(*step).filtered.add(better.false_count());
            batch = filter_record_batch(&batch, &better)?;
        }
        self.rows.push(batch);
        Ok(())
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        self.top.first_of(&std::mem::take(&mut self.rows))
    }
}
