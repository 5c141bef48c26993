//! Has the lanes encode rows, and appends their parts to the target in order.

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use thalweg_connectors::{Encoder, Load, Part, Refusal, crash_point, types};

use super::{Loader, cannot_load};
use crate::Result;
use crate::plan::Slot;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{self, Collector};
use crate::run::{Run, StepId};

impl Loader {
    /// Inserts the flow's rows as they come, and tells how many.
    pub(super) fn write_flow(&self, load: &dyn Load) -> Result<u64> {
        if self.is_packed() {
            return self.write_packed(load);
        }
        let (rows, step) = (self.flow_rows(None)?, self.loading.step);
        // A web service tells the rows that it refuses by their places.
        let sent = self.run.changes.get().filter(|_| load.is_sent_in_parts()).cloned();
        let rows = if sent.is_some() { order::gather(rows) } else { rows };
        let positions = Slot::positions(self.loading.written.iter().chain(&self.loading.tag), &rows.schema())?;
        let run = self.run.clone();
        let write = move |encoding: &mut Encoding, batch: RecordBatch| {
            let written = encoding.write_or_refuse(&batch.project(&positions)?, &run, step)?;
            sent.iter().for_each(|changes| changes.send(&written));
            run.tally(step).rows_out.add(written.num_rows());
            Ok(())
        };
        self.write(&rows, load, write)?;
        Ok(self.run.tally(step).rows_out.get())
    }

    /// Has each lane encode its batches with `write`, and appends the parts in order.
    pub(super) fn write(
        &self,
        rows: &Exec,
        load: &dyn Load,
        write: impl Fn(&mut Encoding, RecordBatch) -> Result<()> + Clone + Send + 'static,
    ) -> Result<()> {
        self.write_with(rows, || Ok(load.encoder()?), write)
    }

    pub(super) fn write_with(
        &self,
        rows: &Exec,
        encoder: impl Fn() -> Result<Box<dyn Encoder>>,
        write: impl Fn(&mut Encoding, RecordBatch) -> Result<()> + Clone + Send + 'static,
    ) -> Result<()> {
        let writing = || Ok(Writing { encoding: self.encoding(encoder()?), write: write.clone() });
        for append in self.collect(rows, writing) {
            self.run.tally(self.loading.step).clock.time(append?)?;
            crash_point("load-inserted");
        }
        Ok(())
    }

    pub(super) fn encoding(&self, encoder: Box<dyn Encoder>) -> Encoding {
        Encoding { encoder, schema: types::schema(&self.loading.columns), shown: self.loading.place.shown.clone() }
    }
}

/// One lane's encoder. Its batches start with the written columns.
pub struct Encoding {
    pub encoder: Box<dyn Encoder>,
    schema: SchemaRef,
    shown: String,
}

impl Encoding {
    /// Refuses the rows that the target cannot hold, and gives the others.
    pub fn write_or_refuse(&mut self, batch: &RecordBatch, run: &Run, step: StepId) -> Result<RecordBatch> {
        let refusals = self.encode(batch)?;
        run.refuse_values(step, batch, refusals)
    }

    /// For rows that cannot be set aside any more.
    pub fn write_all(&mut self, batch: &RecordBatch) -> Result<()> {
        let Some(refusal) = self.encode(batch)?.into_iter().next() else { return Ok(()) };
        let column = refusal.column.map(|at| format!(" in the column `{}`", self.schema.field(at).name()));
        let (value, column) = (refusal.value.unwrap_or_default(), column.unwrap_or_default());
        Err(cannot_load(&self.shown, format!("it cannot hold `{value}`{column}: {}", refusal.reason)))
    }

    /// Leaves out the keys that the target cannot hold, and so does not have. Gives the others.
    pub fn write_known(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut known = vec![true; batch.num_rows()];
        self.encode(batch)?.iter().for_each(|refusal| known[refusal.row] = false);
        Ok(filter_record_batch(batch, &known.into())?)
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let columns = batch.columns()[..self.schema.fields().len()].to_vec();
        Ok(self.encoder.write(&lanes::batch(&self.schema, columns, batch.num_rows())?)?)
    }
}

struct Writing<F> {
    encoding: Encoding,
    write: F,
}

impl<F: Fn(&mut Encoding, RecordBatch) -> Result<()> + Send + 'static> Collector for Writing<F> {
    type Part = Part;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        (self.write)(&mut self.encoding, batch)
    }

    fn is_full(&self) -> bool {
        self.encoding.encoder.is_full()
    }

    fn finish(&mut self) -> Result<Part> {
        Ok(self.encoding.encoder.finish()?)
    }
}
