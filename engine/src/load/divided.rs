//! A keyed load whose input outgrows memory. The input and the old rows are dealt by key into shares on disk, each
//! share is compared as the whole would be, and sorts restore the order.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, stream};
use thalweg_connectors::Transaction;
use thalweg_connectors::datastore::numbers_by_value;
use thalweg_dsl::Type;

use super::compare::Comparison;
use super::edit::Edits;
use super::input::Input;
use super::merge::Merging;
use super::old::Needed;
use super::rewrite::changed;
use super::surrogate::with_surrogate;
use super::{Encoding, Loader};
use crate::expression::{Expression, Kernel};
use crate::operators::dealt::Depth;
use crate::operators::divide::in_order;
use crate::operators::shares::{Nulls, Shares};
use crate::plan::lanes::{self, Exec};
use crate::plan::{Slot, Store, order};
use crate::run::Run;
use crate::steps::target::Merge;
use crate::{Changes, Result};

/// What the shares so far make of the target.
struct Outcome {
    old: OldRows,
    new: Store,
    greatest_surrogate: i64,
    changes: Changes,
}

enum OldRows {
    /// For a table that is written anew: those that stay, and whether any has changed.
    Kept(Store, bool),
    /// For one that changes rows in place: what has yet to be applied.
    Edited(Edits),
}

impl Loader {
    pub(super) fn merge_divided(
        &self,
        merge: &Arc<Merge>,
        (input, schema): (Store, SchemaRef),
        spent: i64,
        transaction: &mut dyn Transaction,
    ) -> Result<Changes> {
        let (run, depth) = (&self.run, Depth::default());
        let deal = |rows: Exec, key: Vec<&Slot>| {
            let by_value = Kernel::new("by_value", |arguments| Ok(numbers_by_value(&arguments.array(0)?)));
            let comparable = |(column, slot): (&usize, &Slot)| match merge.numbers.contains(column) {
                true => by_value.clone().apply([Expression::column(slot)], Type::Binary),
                false => Expression::column(slot),
            };
            let key = Vec::from_iter(merge.key.iter().zip(key).map(comparable));
            self.wait(Shares::deal(rows, &key, Nulls::MatchNothing, depth, self.loading.step, run))?
        };
        let new = deal(
            replay(input, schema, run),
            merge.key.iter().map(|at| &self.loading.written[merge.written_at(*at)]).collect(),
        )?;
        let whole = Merging { loader: self, merge, input: None, spared: Vec::new() };
        let (old_rows, compared, needed) = match transaction.editor() {
            Some(_) => (OldRows::Edited(Edits::default()), merge.compared(), Needed::InScope),
            None => {
                whole.confine(transaction)?;
                (OldRows::Kept(Store::new(run.memory.clone()), false), Vec::from_iter(0..merge.old.len()), Needed::All)
            }
        };
        let old = self.old_rows(merge, transaction, compared.clone(), needed)?;
        let old = deal(old, merge.key.iter().map(|at| &merge.old[*at]).collect())?;

        // An input's last column may say whether the row deletes, so the position goes before that.
        let mut columns = Vec::from_iter(0..new.schema.fields().len());
        columns[self.loading.written.len()..].rotate_right(1);
        let schema = Arc::new(new.schema.project(&columns)?);
        let greatest = transaction.editor().zip(merge.surrogate).map(|(editor, column)| editor.greatest(column));
        let mut outcome = Outcome {
            old: old_rows,
            new: Store::new(run.memory.clone()),
            greatest_surrogate: greatest.transpose()?.flatten().unwrap_or(0).max(spent),
            changes: Changes::default(),
        };
        let spared = self.spared(merge, transaction.editor())?;
        for share in 0..depth.shares() {
            self.wait(async {})?;
            let chunks = new.batches(share).map(|batch| Ok(batch?.project(&columns)?)).collect::<Result<_>>()?;
            let input = Arc::new(self.index(merge, schema.clone(), chunks)?);
            // Rows of a repeated key are refused only now.
            let spared = [spared.clone(), self.spared(merge, transaction.editor())?].concat();
            let merging = Merging { loader: self, merge, input: Some(input.clone()), spared };
            outcome.add(&merging, &input, &compared, || old.batches(share))?;
            if let (OldRows::Edited(edits), Some(editor)) = (&mut outcome.old, transaction.editor())
                && (share + 1 == depth.shares() || !run.memory.suits_a_lane(edits.bytes()))
            {
                whole.apply(std::mem::take(edits), editor)?;
            }
        }

        self.keep_spent(merge, transaction, outcome.changes, spent, outcome.greatest_surrogate)?;

        let write = |rows: &Exec, transaction: &dyn Transaction| {
            self.write(rows, transaction, |encoding: &mut Encoding, batch| encoding.write_all(&batch))
        };
        if let OldRows::Kept(kept, have_changed) = outcome.old
            && (have_changed || outcome.new.units() > 0 && !transaction.can_append())
        {
            transaction.rewrite()?;
            write(&in_order(&replay(kept, old.schema, run), &[old.position], run)?, transaction)?;
        }
        let new = in_order(&replay(outcome.new, schema.clone(), run), &[new.position], run)?;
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
        columns: &[usize],
        old: impl Fn() -> Old,
    ) -> Result<()> {
        let mut comparison = Comparison::new(merging, columns.to_vec(), None)?;
        // Only a whole pass tells which versions may be reopened.
        if merging.merge.versions.is_some() {
            old().try_for_each(|old| comparison.judge(&old?).map(drop))?;
            comparison = Comparison::new(merging, columns.to_vec(), Some(comparison))?;
        }
        for old in old() {
            let old = old?;
            let verdict = comparison.judge(&old)?;
            match &mut self.old {
                OldRows::Kept(kept, have_changed) => {
                    *have_changed |= !verdict.changes_nothing();
                    keep(kept, changed(&old, &verdict)?)?;
                }
                OldRows::Edited(edits) => edits.add(&comparison, &old, verdict)?,
            }
        }
        let (new, changes) = merging.account(input, &comparison)?;
        for (chunk, rows) in input.chunks.iter().zip(new) {
            keep(&mut self.new, filter_record_batch(chunk, &BooleanArray::from(rows))?)?;
        }
        self.greatest_surrogate = self.greatest_surrogate.max(comparison.greatest_surrogate.load(Relaxed));
        self.changes.rows_inserted += changes.rows_inserted;
        self.changes.rows_updated += changes.rows_updated;
        self.changes.rows_deleted += changes.rows_deleted;
        self.changes.rows_unchanged += changes.rows_unchanged;
        Ok(())
    }
}

pub fn keep(store: &mut Store, rows: RecordBatch) -> Result<()> {
    if rows.num_rows() > 0 { store.push(vec![rows]) } else { Ok(()) }
}

fn replay(store: Store, schema: SchemaRef, run: &Run) -> Exec {
    let batches = (0..store.units()).flat_map(move |unit| lanes::each_of(store.read(unit)));
    order::replay(stream::iter(batches).boxed(), schema, run.lanes)
}
