//! One run, and what it does with a refused row.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::execution::TaskContext;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use thalweg_connectors::Refusal;
use thalweg_connectors::value::text_at;

use super::calls::Calls;
use super::ledger::{StepId, StepInfo, Tally};
use super::memory::Memory;
use super::rejects::Rejects;
use super::watchers::{Sparing, Tracking};
use crate::expression::Evaluator;
use crate::slot::Slot;
use crate::{Error, Event, Options, RefusedRow, Result};

/// What becomes of a refused row.
pub enum OnRefusal {
    Fail,
    SetAside(Box<Rejects>),
    /// For a preview of a flow with `rejects`.
    OnlyCount,
}

pub struct Run {
    pub lanes: usize,
    pub context: Arc<TaskContext>,
    pub memory: Arc<Memory>,
    pub on_refusal: OnRefusal,
    /// Set for a load that would otherwise delete the old rows of rejected ones.
    pub spared: OnceLock<Box<dyn Sparing>>,
    pub calls: Calls,
    /// Set once changes are loaded.
    pub changes: OnceLock<Arc<dyn Tracking>>,
    pub options: Options,
    steps: Vec<(StepInfo, Tally)>,
}

impl Run {
    pub fn new(steps: &[StepInfo], on_refusal: OnRefusal, options: &Options) -> Result<Arc<Self>> {
        let lanes = options.lanes();
        let memory = Arc::new(Memory::new(options));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(memory.clone());
        let context = Arc::new(TaskContext::default().with_runtime(runtime.build_arc()?));
        let steps = steps.iter().map(|step| (step.clone(), Tally::default())).collect();
        Ok(Arc::new(Self {
            lanes,
            context,
            memory,
            on_refusal,
            spared: OnceLock::new(),
            changes: OnceLock::new(),
            calls: Calls::default(),
            options: options.clone(),
            steps,
        }))
    }

    /// A run of its own, whose rows stay out of this one's counts and rejects.
    pub fn apart(&self) -> Result<Arc<Self>> {
        let steps: Vec<StepInfo> = self.steps.iter().map(|(step, _)| step.clone()).collect();
        Self::new(&steps, OnRefusal::Fail, &self.options)
    }

    pub fn name(&self, step: StepId) -> &str {
        &self.steps[step.0].0.name
    }

    pub fn tally(&self, step: StepId) -> &Tally {
        &self.steps[step.0].1
    }

    pub fn tallies(&self) -> impl Iterator<Item = (&StepInfo, &Tally)> {
        self.steps.iter().map(|(step, tally)| (step, tally))
    }

    /// Refuses each of these rows once, and gives the others. `column` names a refusal's column.
    pub fn refuse(
        &self,
        step: StepId,
        batch: &RecordBatch,
        mut refusals: Vec<Refusal>,
        column: impl Fn(&Refusal) -> Option<String>,
    ) -> Result<RecordBatch> {
        if refusals.is_empty() {
            return Ok(batch.clone());
        }
        refusals.sort_by_key(|refusal| refusal.row);
        let mut kept = vec![true; batch.num_rows()];
        for of_row in refusals.chunk_by(|a, b| a.row == b.row) {
            let first = &of_row[0];
            kept[first.row] = false;
            let mut row = row_as_text(batch, first.row);
            // A value that could not be read is NULL in the batch, and is shown as it was written.
            for unread in of_row.iter().filter(|refusal| refusal.place.is_some()) {
                row.extend(column(unread).map(|name| (name, unread.value.clone().into())));
            }
            let refused = RefusedRow {
                step: self.name(step).to_owned(),
                column: column(first),
                value: first.value.clone(),
                reason: first.reason.clone(),
                row,
                file: first.place.as_ref().map(|place| place.file.to_string()),
                line: first.place.as_ref().map(|place| place.line),
            };
            self.reject_change(
                step,
                &refused,
                self.changes.get().is_some_and(|changes| changes.reject(batch, first.row)),
            )?;
            self.spared.get().map_or(Ok(()), |spared| spared.add(batch, of_row, &refused))?;
        }
        Ok(filter_record_batch(batch, &BooleanArray::from(kept))?)
    }

    /// Counts a refused row, and sets it aside or fails.
    pub fn reject(&self, step: StepId, refused: &RefusedRow) -> Result<()> {
        self.reject_change(step, refused, false)
    }

    /// A change that is rejected `again` does not count toward `max`.
    pub fn reject_change(&self, step: StepId, refused: &RefusedRow, again: bool) -> Result<()> {
        if self.tally(step).rejected.get() < Event::MAX_REJECTED {
            self.options.tell_with(|| Event::Rejected(Box::new(refused.clone())));
        }
        self.tally(step).rejected.add(1);
        match &self.on_refusal {
            OnRefusal::Fail => Err(Error::Refused(Box::new(refused.clone()))),
            OnRefusal::SetAside(rejects) => rejects.add(refused, !again),
            OnRefusal::OnlyCount => Ok(()),
        }
    }

    /// For when all rows are read.
    pub fn check_rejected_share(&self) -> Result<()> {
        let OnRefusal::SetAside(rejects) = &self.on_refusal else { return Ok(()) };
        let sources = self.tallies().filter(|(step, _)| step.is_source() && step.inputs.is_empty());
        rejects.check_share(sources.map(|(_, tally)| tally.rows_in.get()).sum())
    }

    /// As [`Self::refuse`], where a refusal's `column` is a position in the batch.
    pub fn refuse_values(&self, step: StepId, batch: &RecordBatch, refusals: Vec<Refusal>) -> Result<RecordBatch> {
        let name =
            |refusal: &Refusal| Slot::name_in(batch.schema_ref().field(refusal.column?).name()).map(str::to_owned);
        self.refuse(step, batch, refusals, name)
    }
}

impl Evaluator {
    /// The rows that were not refused, and the expressions' values for them.
    pub fn evaluate(&self, mut batch: RecordBatch, run: &Run, step: StepId) -> Result<(RecordBatch, Vec<ArrayRef>)> {
        loop {
            match self.attempt(&batch) {
                Ok(values) => return Ok((batch, values)),
                Err(refusals) => {
                    let column = |refusal: &Refusal| self.name(refusal.column?).map(str::to_owned);
                    batch = run.refuse(step, &batch, refusals, column)?;
                }
            }
        }
    }
}

fn row_as_text(batch: &RecordBatch, row: usize) -> serde_json::Map<String, serde_json::Value> {
    let mut values = serde_json::Map::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if let Some(name) = Slot::name_in(field.name()) {
            // Both sides of a join may have a name.
            let name =
                if values.contains_key(name) { format!("{name} ({})", values.len() + 1) } else { name.to_owned() };
            values.insert(name, text_at(column, row).into());
        }
    }
    values
}
