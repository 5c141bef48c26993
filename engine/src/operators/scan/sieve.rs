//! Decides the fate of a block's rows. A bad value is refused only if its row is not dropped for another reason.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type};
use thalweg_connectors::{Block, Refusal, Rows};

use super::Scan;
use crate::Result;
use crate::expression::logic::holds;
use crate::expression::{Evaluator, floats};
use crate::operators::join::matcher::{Held, Matcher};
use crate::plan::lanes::{self, Exec};
use crate::plan::{Slot, Slots, order};
use crate::run::{Run, StepId};

pub struct Sieve {
    pub schema: SchemaRef,
    /// With a last column for each row's number in its block, by which its refusals are found after others were dropped.
    numbered: SchemaRef,
    pub source: StepId,
    steps: Vec<(StepId, Vec<Test>)>,
    pub run: Arc<Run>,
}

struct Test {
    /// The positions of the columns that it reads.
    reads: Vec<usize>,
    kind: TestKind,
}

enum TestKind {
    Condition(Evaluator),
    Entries(Box<(Matcher, Held)>),
}

impl Sieve {
    pub async fn new(scan: Scan, schema: SchemaRef, entries: Vec<Exec>, run: Arc<Run>) -> Result<Self> {
        let own = |slots: Slots| Slot::positions(slots.iter().filter(|slot| scan.slots.contains(slot)), &schema);
        let (mut entries, mut steps) = (entries.into_iter(), Vec::new());
        for extraction in &scan.extractions {
            let mut tests = Vec::new();
            for condition in &extraction.conditions {
                let kind = TestKind::Condition(Evaluator::new([condition], &schema)?);
                tests.push(Test { reads: own(condition.slots())?, kind });
            }
            if let Some((_, pairing)) = &extraction.entries
                && let Some(input) = entries.next()
            {
                let keys = pairing.keys.iter().map(|[_, key]| key.clone()).collect();
                let batches = order::batches(&input, &run.context);
                let held = Held::new(batches, input.schema(), keys, run.clone(), extraction.step).await?;
                let matcher = Matcher::new(pairing, 1, &schema, &input.schema())?;
                tests.push(Test { reads: own(pairing.slots())?, kind: TestKind::Entries(Box::new((matcher, held))) });
            }
            steps.push((extraction.step, tests));
        }
        let number = Arc::new(Field::new("number", DataType::UInt32, false));
        let numbered = Arc::new(Schema::new([&schema.fields()[..], &[number]].concat()));
        Ok(Self { schema, numbered, source: scan.step, steps, run })
    }

    /// The keys of the first `for_all_entries`.
    pub fn entries(&self, scan: &Scan) -> Result<Option<Rows>> {
        let mut tests = self.steps.iter().flat_map(|(step, tests)| tests.iter().map(move |test| (*step, &test.kind)));
        let keys = tests.find_map(|(step, test)| match test {
            TestKind::Entries(entries) => Some(scan.entries(&entries.1.rows, &self.run, step)),
            TestKind::Condition(_) => None,
        });
        keys.transpose()
    }

    pub fn sift(&self, block: Block) -> Result<RecordBatch> {
        let (tally, read) = (self.run.tally(self.source), block.batch.num_rows());
        tally.rows_in.add(read);
        tally.empty.add(block.empty_rows);
        tally.pruned.add(block.pruned_rows);
        tally.bytes.add(block.bytes);

        let columns = block.batch.columns().iter().cloned().map(floats::plain_nans);
        let mut batch = if block.refused.is_empty() {
            lanes::batch(&self.schema, columns.collect(), read)?
        } else {
            let numbers: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..read as u32));
            lanes::batch(&self.numbered, columns.chain([numbers]).collect(), read)?
        };
        let mut lost = Vec::new();
        for (step, tests) in &self.steps {
            let before = batch.num_rows();
            for test in tests {
                batch = self.apply(test, *step, batch, &block.refused)?;
            }
            lost.push((*step, before - batch.num_rows()));
        }
        let unsettled = batch.num_rows();
        if !block.refused.is_empty() {
            let refusals =
                in_batch(&batch, &block.refused).map(|(row, refusal)| Refusal { row, ..refusal.clone() }).collect();
            batch.remove_column(batch.num_columns() - 1);
            batch = self.run.refuse_values(self.source, &batch, refusals)?;
        }

        let mut rows = read - (unsettled - batch.num_rows());
        // What leaves the last step is counted after it, as for any step.
        let mut giver = tally;
        for (step, lost) in lost {
            giver.rows_out.add(rows);
            giver = self.run.tally(step);
            giver.rows_in.add(rows);
            rows -= lost;
        }
        Ok(batch)
    }

    fn apply(&self, test: &Test, step: StepId, batch: RecordBatch, refused: &[Refusal]) -> Result<RecordBatch> {
        let (batch, passed) = match &test.kind {
            TestKind::Condition(condition) => {
                let (batch, verdict) = condition.evaluate(batch, &self.run, step)?;
                (batch, holds(&verdict[0]))
            }
            TestKind::Entries(entries) => self.among_entries(&entries.0, &entries.1, step, batch)?,
        };
        // A test that would have read a bad value cannot drop its row.
        let undecided =
            in_batch(&batch, refused).filter(|(_, bad)| bad.column.is_none_or(|column| test.reads.contains(&column)));
        let undecided: Vec<usize> = undecided.map(|(row, _)| row).collect();
        let kept = match undecided[..] {
            [] => passed,
            _ => BooleanBuffer::collect_bool(passed.len(), |row| {
                passed.value(row) || undecided.binary_search(&row).is_ok()
            }),
        };
        let kept = filter_record_batch(&batch, &BooleanArray::from(kept))?;
        self.run.tally(step).filtered.add(batch.num_rows() - kept.num_rows());
        Ok(kept)
    }

    fn among_entries(
        &self,
        matcher: &Matcher,
        held: &Held,
        step: StepId,
        batch: RecordBatch,
    ) -> Result<(RecordBatch, BooleanBuffer)> {
        let (batch, keys) = matcher.keys.evaluate(batch, &self.run, step)?;
        let firsts = held.index.find(&keys, batch.num_rows())?;
        let (mut found, mut start) = (vec![false; batch.num_rows()], 0);
        let mut refusals = Vec::new();
        while start < found.len() {
            let matches = matcher.matches(&batch, held, &firsts, start)?;
            matches.pairs.passing.iter().for_each(|row| found[*row as usize] = true);
            refusals.extend(matches.refusals);
            start = matches.rows.end;
        }
        if refusals.is_empty() {
            return Ok((batch, found.into()));
        }
        self.among_entries(matcher, held, step, self.run.refuse_values(step, &batch, refusals)?)
    }
}

/// The refusals of the rows that are still in the batch, each with its row there.
fn in_batch<'a>(batch: &'a RecordBatch, refused: &'a [Refusal]) -> impl Iterator<Item = (usize, &'a Refusal)> {
    refused.iter().filter_map(|refusal| {
        let numbers = batch.columns().last()?.as_primitive::<UInt32Type>().values();
        Some((numbers.binary_search(&(refusal.row as u32)).ok()?, refusal))
    })
}
