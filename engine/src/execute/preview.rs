//! The first rows at a step. Nothing is written.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use futures::TryStreamExt;
use thalweg_connectors::types;
use thalweg_connectors::value::text_at;
use thalweg_dsl::Column;

use crate::compile::Learned;
use crate::plan::{Slot, lanes, order};
use crate::run::{OnRefusal, Rejects, Run};
use crate::steps::share_scans;
use crate::{Flow, Options, RefusedRow, Report, Result};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Preview {
    pub columns: Vec<Column>,
    pub batch: RecordBatch,
    /// Among the rows that were read to find these.
    pub rows_rejected: u64,
    /// In what a run would differ.
    pub notes: Vec<String>,
}

impl Preview {
    /// Row by row, each value in its plain spelling.
    pub fn cells(&self) -> Vec<Vec<Option<String>>> {
        (0..self.batch.num_rows())
            .map(|row| self.batch.columns().iter().map(|column| text_at(column, row)).collect())
            .collect()
    }
}

#[derive(Clone, Copy)]
pub enum Sample {
    First(usize),
    /// All rows, with the rejected ones and within the limit on those.
    Whole,
}

impl Flow {
    /// The first rows that a source or step gives, or else that the target would load.
    pub async fn preview(&self, options: &Options, step: Option<&str>, rows: usize) -> Result<Preview> {
        Ok(self.sample(options, step, Sample::First(rows)).await?.0)
    }

    pub(crate) async fn sample(
        &self,
        options: &Options,
        step: Option<&str>,
        sample: Sample,
    ) -> Result<(Preview, Vec<RefusedRow>)> {
        let mut learned = Learned::default();
        loop {
            match options.cancel.guard(self.try_sample(options, &learned, step, sample)).await? {
                Err(error) if learned.learn_from(&error, options) => {}
                outcome => return outcome.map_err(|error| options.mask.error(error)),
            }
        }
    }

    async fn try_sample(
        &self,
        options: &Options,
        learned: &Learned,
        step: Option<&str>,
        sample: Sample,
    ) -> Result<(Preview, Vec<RefusedRow>)> {
        let compiled = self.compile_to_run(options, learned).await?;
        let relation = step.map_or(Ok(&compiled.load.rows), |name| compiled.rows_of(name))?;
        let on_refusal = match (compiled.rejects.clone(), sample) {
            (None, _) => OnRefusal::Fail,
            (Some(_), Sample::First(_)) => OnRefusal::OnlyCount,
            (Some(settings), Sample::Whole) => OnRefusal::SetAside(Box::new(Rejects::new(settings, ""))),
        };
        let wanted = if let Sample::First(rows) = sample { rows } else { usize::MAX };
        let run = Run::new(&compiled.steps, on_refusal, options)?;
        let plan = share_scans(&relation.plan, relation.slots().cloned().collect(), &mut compiled.sources.clone());
        let exec = plan.build(relation.slots().cloned().collect(), &run)?;
        let positions = Slot::positions(relation.slots(), &exec.schema())?;
        let columns: Vec<Column> = relation.slots().map(|slot| Column::new(slot.name(), slot.ty().clone())).collect();
        let schema = types::schema(&columns);

        let (mut batches, mut found, mut missing) = (order::batches(&exec, &run.context), Vec::new(), wanted);
        while missing > 0
            && let Some(batch) = batches.try_next().await?
        {
            let batch = batch.project(&positions)?.slice(0, missing.min(batch.num_rows()));
            missing -= batch.num_rows();
            found.push(lanes::batch(&schema, batch.columns().to_vec(), batch.num_rows())?);
        }
        let mut report = Report::default();
        report.count(run.tallies());
        let rejected = match &run.on_refusal {
            OnRefusal::SetAside(rejects) => {
                rejects.check_share(report.rows_read).and_then(|()| rejects.drain()?.collect::<Result<Vec<_>>>())?
            }
            _ => Vec::new(),
        };
        Ok((
            Preview {
                columns,
                batch: concat_batches(&schema, &found)?,
                rows_rejected: report.rows_rejected,
                notes: run.calls.notes(),
            },
            rejected,
        ))
    }
}
