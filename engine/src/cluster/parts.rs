//! How an executor's lanes turn their units into bytes.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::writer::StreamWriter;
use thalweg_connectors::{Packer, types};

use crate::Result;
use crate::plan::order::Collector;
use crate::plan::{Slot, lanes, weight};
use crate::run::{Run, StepId};
use crate::steps::target::Loading;

/// Writes each unit in Arrow's stream format.
pub struct Streaming {
    schema: SchemaRef,
    writer: Option<StreamWriter<Vec<u8>>>,
}

impl Streaming {
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, writer: None }
    }

    fn take(&mut self) -> Result<StreamWriter<Vec<u8>>> {
        Ok(self.writer.take().map_or_else(|| StreamWriter::try_new(Vec::new(), &self.schema), Ok)?)
    }
}

impl Collector for Streaming {
    type Part = Vec<u8>;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let writer = self.take()?;
        Ok(self.writer.insert(writer).write(&weight::compacted(&batch)?)?)
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        Ok(self.take()?.into_inner()?)
    }
}

/// Writes each unit in the target's format.
pub struct Packing {
    packer: Box<dyn Packer>,
    positions: Vec<usize>,
    schema: SchemaRef,
    run: Arc<Run>,
    step: StepId,
}

impl Packing {
    pub fn new(packer: Box<dyn Packer>, load: &Loading, rows: &Schema, run: Arc<Run>) -> Result<Self> {
        let (positions, schema) = (Slot::positions(&load.written, rows)?, types::schema(&load.columns));
        Ok(Self { packer, positions, schema, run, step: load.step })
    }
}

impl Collector for Packing {
    type Part = Vec<u8>;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let batch = batch.project(&self.positions)?;
        let refusals = self.packer.write(&lanes::batch(&self.schema, batch.columns().to_vec(), batch.num_rows())?)?;
        let written = self.run.refuse_values(self.step, &batch, refusals)?;
        self.run.tally(self.step).rows_out.add(written.num_rows());
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        Ok(self.packer.finish()?)
    }
}
