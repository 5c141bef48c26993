//! Feeds a plan's rows to the target.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use thalweg_connectors::{Encoder, Load, Part, types};
use tokio::task::spawn_blocking;

use super::{Run, StepId};
use crate::plan::order::{self, Collector};
use crate::plan::{Slot, lanes};
use crate::steps::target::Loading;
use crate::{Event, Options, Result};

/// Gives the target all rows, which it has yet to commit.
pub async fn stage(loading: &Loading, run: &Arc<Run>, options: &Options) -> Result<Box<dyn Load>> {
    let (target, shown, options) = (loading.target.clone(), loading.shown.clone(), options.clone());
    let load =
        spawn_blocking(move || target.begin(&|| options.tell(Event::Waiting { target: shown.clone() }))).await??;

    let rows = loading.rows.plan.build(loading.rows.slots().cloned().collect(), run)?;
    let positions = Slot::positions(loading.rows.slots(), &rows.schema())?;
    let schema = types::schema(&loading.columns);
    let mut parts = order::collect(&rows, &run.context, || {
        let (positions, schema, run) = (positions.clone(), schema.clone(), run.clone());
        Ok(Encoding { encoder: load.encoder()?, positions, schema, run, step: loading.step })
    });
    while let Some(append) = parts.try_next().await? {
        spawn_blocking(append).await??;
    }
    Ok(load)
}

struct Encoding {
    encoder: Box<dyn Encoder>,
    positions: Vec<usize>,
    schema: SchemaRef,
    run: Arc<Run>,
    step: StepId,
}

impl Collector for Encoding {
    type Part = Part;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let batch = batch.project(&self.positions)?;
        let refusals = self.encoder.write(&lanes::batch(&self.schema, batch.columns().to_vec(), batch.num_rows())?)?;
        let written = self.run.refuse_values(self.step, &batch, refusals)?;
        self.run.tally(self.step).rows_out.add(written.num_rows());
        Ok(())
    }

    fn finish(&mut self) -> Result<Part> {
        Ok(self.encoder.finish()?)
    }
}
