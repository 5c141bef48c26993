//! All rows of an input, numbered and dealt into shares on disk.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use super::dealt::{Dealt, Depth};
use super::number;
use crate::Result;
use crate::expression::{Evaluator, Expression};
use crate::plan::Slot;
use crate::plan::disk::Disk;
use crate::plan::lanes::Exec;
use crate::plan::order::{self, BATCH_ROWS, Collector};
use crate::run::{Run, StepId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    AreEqual,
    /// Such rows may go to any share, and must not all go to one.
    MatchNothing,
}

pub struct Shares {
    /// An added column: each row's place in the input.
    pub position: Slot,
    pub schema: SchemaRef,
    units: Vec<Arc<Dealt>>,
}

impl Shares {
    /// A row on which a key fails is refused by `step`.
    pub async fn deal(
        input: Exec,
        keys: &[Expression],
        nulls: Nulls,
        depth: Depth,
        step: StepId,
        run: &Arc<Run>,
    ) -> Result<Self> {
        let position = number::slot();
        let input = number::numbered(&input, &position);
        let (schema, disk) = (input.schema(), Arc::new(Disk::default()));
        let keys = Evaluator::new(keys, &schema)?;
        let dealer = || {
            let (keys, disk, run) = (keys.clone(), disk.clone(), run.clone());
            Ok(Dealer { keys, nulls, depth, step, disk, run, batches: Vec::new(), shares: Vec::new() })
        };
        let units = order::collect(&input, &run.context, dealer).map_ok(Arc::new).try_collect().await?;
        Ok(Self { position, schema, units })
    }

    pub fn rows(&self, share: usize, lanes: usize) -> Exec {
        order::replay(stream::iter(self.batches(share)).boxed(), self.schema.clone(), lanes)
    }

    pub fn batches(&self, share: usize) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        let schema = self.schema.clone();
        let read = move |units: Vec<Arc<Dealt>>| {
            let batches = units.iter().map(|unit| unit.read(share..share + 1)).collect::<Result<Vec<_>>>()?;
            Ok(concat_batches(&schema, batches.iter().flatten())?)
        };
        order::gathered(self.units.clone(), BATCH_ROWS, move |unit| unit.rows(share..share + 1)).map(read)
    }
}

struct Dealer {
    keys: Evaluator,
    nulls: Nulls,
    depth: Depth,
    step: StepId,
    disk: Arc<Disk>,
    run: Arc<Run>,
    batches: Vec<RecordBatch>,
    /// For each row of `batches`.
    shares: Vec<u32>,
}

impl Collector for Dealer {
    type Part = Dealt;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let (batch, keys) = self.keys.evaluate(batch, &self.run, self.step)?;
        let start = self.shares.len();
        self.shares.extend(self.depth.shares_of(&keys, batch.num_rows())?);
        for known in keys.iter().filter_map(|key| key.nulls()).filter(|_| self.nulls == Nulls::MatchNothing) {
            let unknown = !known.inner();
            unknown
                .set_indices()
                .for_each(|row| self.shares[start + row] = ((start + row) % self.depth.shares()) as u32);
        }
        self.batches.push(batch);
        Ok(())
    }

    fn finish(&mut self) -> Result<Self::Part> {
        let (batches, shares) = (std::mem::take(&mut self.batches), std::mem::take(&mut self.shares));
        let rows = concat_batches(batches[0].schema_ref(), &batches)?;
        drop(batches);
        Dealt::new(rows, &shares, self.depth.shares())?.on(&self.disk)
    }
}
