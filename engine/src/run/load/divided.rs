//! A keyed load of a file whose input outgrows memory. The input and the old rows are dealt by key into shares on disk,
//! each share is compared as the whole would be, and sorts restore the order.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, stream};
use thalweg_connectors::Transaction;

use super::compare::Comparison;
use super::input::Input;
use super::merge::{Merging, with_surrogate};
use super::old::Needed;
use super::rewrite::changed;
use super::{Encoding, Loader};
use crate::Result;
use crate::expression::Expression;
use crate::operators::divide::in_order;
use crate::operators::shares::{Depth, Nulls, Shares};
use crate::plan::disk::{Disk, Stored};
use crate::plan::lanes::{self, Exec};
use crate::plan::{Slot, order};
use crate::run::{Changes, Run};
use crate::steps::target::Merge;

/// Rows that wait on disk, in order.
pub struct Spilled {
    schema: SchemaRef,
    disk: Disk,
    pieces: Vec<Stored>,
}

impl Spilled {
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, disk: Disk::default(), pieces: Vec::new() }
    }

    pub fn push(&mut self, rows: RecordBatch) -> Result<()> {
        if rows.num_rows() > 0 {
            self.pieces.push(self.disk.write(&[rows])?);
        }
        Ok(())
    }

    fn rows(self, run: &Run) -> Exec {
        let batches = self.pieces.into_iter().flat_map(|piece| lanes::each_of(piece.read()));
        order::replay(stream::iter(batches).boxed(), self.schema, run.lanes)
    }
}

/// What the shares so far make of the target.
struct Outcome {
    /// The old rows that stay, with their changes.
    kept: Spilled,
    new: Spilled,
    changes_old: bool,
    greatest_surrogate: i64,
    changes: Changes,
}

impl Loader {
    pub(super) fn merge_divided(
        &self,
        merge: &Arc<Merge>,
        input: Spilled,
        transaction: &mut dyn Transaction,
    ) -> Result<Changes> {
        let (run, depth) = (&self.run, Depth::default());
        let deal = |rows: Exec, key: Vec<&Slot>| {
            let key = Vec::from_iter(key.into_iter().map(Expression::column));
            self.wait(Shares::deal(rows, &key, Nulls::MatchNothing, depth, self.loading.step, run))?
        };
        let new =
            deal(input.rows(run), merge.key.iter().map(|at| &self.loading.written[merge.written_at(*at)]).collect())?;
        Merging { loader: self, merge, input: None, spared: Vec::new() }.confine(transaction)?;
        let old = self.old_rows(merge, transaction, (0..merge.old.len()).collect(), Needed::All)?;
        let old = deal(old, merge.key.iter().map(|at| &merge.old[*at]).collect())?;

        // An input's last column may say whether the row deletes, so the position goes before that.
        let mut columns = Vec::from_iter(0..new.schema.fields().len());
        columns[self.loading.written.len()..].rotate_right(1);
        let schema = Arc::new(new.schema.project(&columns)?);
        let mut outcome = Outcome {
            kept: Spilled::new(old.schema.clone()),
            new: Spilled::new(schema.clone()),
            changes_old: false,
            greatest_surrogate: 0,
            changes: Changes::default(),
        };
        let spared = self.spared()?;
        for share in 0..depth.shares() {
            self.wait(async {})?;
            let chunks = new.batches(share).map(|batch| Ok(batch?.project(&columns)?)).collect::<Result<_>>()?;
            let input = Arc::new(self.index(merge, schema.clone(), chunks)?);
            // Rows of a repeated key are refused only now.
            let spared = [spared.clone(), self.spared()?].concat();
            let merging = Merging { loader: self, merge, input: Some(input.clone()), spared };
            outcome.add(&merging, &input, || old.batches(share))?;
        }

        let write = |rows: &Exec, transaction: &dyn Transaction| {
            self.write(rows, transaction, |encoding: &mut Encoding, batch| encoding.write_all(&batch))
        };
        if outcome.changes_old || !outcome.new.pieces.is_empty() && !transaction.can_append() {
            transaction.rewrite()?;
            write(&in_order(&outcome.kept.rows(run), &[old.position], run)?, transaction)?;
        }
        let new = in_order(&outcome.new.rows(run), &[new.position], run)?;
        let (merge, shown, greatest) = (merge.clone(), self.loading.place.shown.clone(), outcome.greatest_surrogate);
        let numbered = order::in_sequence("Insert", &new, schema, move || {
            let (merge, shown, mut next) = (merge.clone(), shown.clone(), i128::from(greatest) + 1);
            Ok(move |batch: RecordBatch| {
                let first = next;
                next += batch.num_rows() as i128;
                with_surrogate(&merge, batch, first, &shown)
            })
        });
        write(&numbered, transaction)?;
        Ok(outcome.changes)
    }
}

impl Outcome {
    fn add<Old: Iterator<Item = Result<RecordBatch>>>(
        &mut self,
        merging: &Merging,
        input: &Input,
        old: impl Fn() -> Old,
    ) -> Result<()> {
        let columns = Vec::from_iter(0..merging.merge.old.len());
        let mut comparison = Comparison::new(merging, columns.clone(), None)?;
        // Only a whole pass tells which versions may be reopened.
        if merging.merge.versions.is_some() {
            old().try_for_each(|old| comparison.judge(&old?).map(drop))?;
            comparison = Comparison::new(merging, columns, Some(comparison))?;
        }
        for old in old() {
            let old = old?;
            let verdict = comparison.judge(&old)?;
            self.changes_old |= !verdict.changes_nothing();
            self.kept.push(changed(&old, &verdict)?)?;
        }
        let (new, changes) = merging.account(input, &comparison)?;
        for (chunk, rows) in input.chunks.iter().zip(new) {
            self.new.push(filter_record_batch(chunk, &BooleanArray::from(rows))?)?;
        }
        self.greatest_surrogate = self.greatest_surrogate.max(comparison.greatest_surrogate.load(Relaxed));
        self.changes.rows_inserted += changes.rows_inserted;
        self.changes.rows_updated += changes.rows_updated;
        self.changes.rows_deleted += changes.rows_deleted;
        self.changes.rows_unchanged += changes.rows_unchanged;
        Ok(())
    }
}
