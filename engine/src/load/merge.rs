//! A load that keeps some of the old rows: the keyed modes, and `replace` within a scope.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use futures::StreamExt;
use thalweg_connectors::datastore::numbers_by_value;
use thalweg_connectors::{Editor, Rows, Transaction, types};
use thalweg_dsl::Column;

use super::compare::{Comparison, Fate};
use super::input::Input;
use super::surrogate::{self, with_surrogate};
use super::{Encoding, Loader};
use crate::operators::join::index::KeyIndex;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{BATCH_ROWS, Turn, UNIT_ROWS};
use crate::steps::target::Merge;
use crate::{Changes, Result};

/// What the old rows are held against.
pub struct Merging<'a> {
    pub loader: &'a Loader,
    pub merge: &'a Arc<Merge>,
    /// `None` for `replace`, whose rows are not held.
    pub input: Option<Arc<Input>>,
    pub spared: Vec<Arc<KeyIndex>>,
}

impl Loader {
    /// The keys of the rows that were refused since the last call.
    pub(super) fn spared(&self, merge: &Merge, editor: Option<&mut dyn Editor>) -> Result<Vec<Arc<KeyIndex>>> {
        let keys = self.run.spared.get().map(|spared| spared.keys()).transpose()?;
        let Some(mut keys) = keys.flatten() else { return Ok(Vec::new()) };
        if let Some(editor) = editor {
            let respelled = merge.key.iter().zip(&keys).map(|(column, values)| Ok(editor.respell(*column, values)?));
            keys = respelled.collect::<Result<_>>()?;
        }
        Ok(vec![Arc::new(KeyIndex::new(&merge.comparable_keys(&keys), keys[0].len())?)])
    }

    pub(super) fn merge(&self, merge: &Arc<Merge>, transaction: &mut dyn Transaction) -> Result<Changes> {
        let (spent, mut spilled) = (surrogate::spent(merge, transaction)?, None);
        let input = (!merge.key.is_empty()).then(|| self.input(merge, transaction, Some(&mut spilled)));
        let input = input.transpose()?.map(Arc::new);
        if let Some(input) = spilled {
            return self.merge_divided(merge, input, spent, transaction);
        }
        let merging = Merging { loader: self, merge, input, spared: self.spared(merge, transaction.editor())? };
        let comparison = match transaction.editor() {
            Some(_) => merging.edit(transaction)?,
            None => merging.rewrite(transaction)?,
        };
        let Some(input) = &merging.input else {
            let rows_deleted = comparison.missing.load(Relaxed);
            return Ok(Changes { rows_deleted, rows_inserted: self.write_flow(transaction)?, ..Changes::default() });
        };
        let (new, changes) = merging.account(input, &comparison)?;
        let greatest = comparison.greatest_surrogate.load(Relaxed).max(spent);
        self.keep_spent(merge, transaction, changes, spent, greatest)?;
        if new.iter().any(|rows| rows.count_set_bits() > 0) {
            let rows = merging.numbered(input, new, greatest);
            self.write(&rows, transaction, |encoding: &mut Encoding, batch| encoding.write_all(&batch))?;
        }
        Ok(changes)
    }
}

impl Merge {
    /// Where a column of the target is among those that the flow gives.
    pub(super) fn written_at(&self, column: usize) -> usize {
        self.written.partition_point(|other| *other < column)
    }

    /// The columns whose values find just the meant rows again.
    pub(super) fn address(&self) -> Vec<usize> {
        let scoped = self.scope.as_ref().map(|scope| scope.slots()).unwrap_or_default();
        let mut address = self.key.clone();
        address.extend(self.versions.as_ref().map(|versions| versions.from));
        address.extend((0..self.old.len()).filter(|at| scoped.contains(&self.old[*at]) && !self.key.contains(at)));
        address
    }

    /// The columns that a comparison reads, ascending.
    pub(super) fn compared(&self) -> Vec<usize> {
        let mut columns = self.address();
        if !self.key.is_empty() {
            columns.extend(self.updated.iter().copied().chain(self.versions.as_ref().map(|versions| versions.to)));
        }
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// A column's values in a form that is equal where the target takes them for the same.
    pub(super) fn comparable(&self, column: usize, values: &ArrayRef) -> ArrayRef {
        if self.numbers.contains(&column) { numbers_by_value(values) } else { values.clone() }
    }

    pub(super) fn comparable_keys(&self, keys: &[ArrayRef]) -> Vec<ArrayRef> {
        self.key.iter().zip(keys).map(|(column, values)| self.comparable(*column, values)).collect()
    }

    /// Values in the form in which a table takes them.
    pub(super) fn rows(&self, columns: Vec<usize>, values: Vec<ArrayRef>) -> Result<Rows> {
        let named: Vec<Column> =
            columns.iter().map(|at| Column::new(self.old[*at].name(), self.old[*at].ty().clone())).collect();
        Ok(Rows { batch: RecordBatch::try_new(types::schema(&named), values)?, columns })
    }
}

impl Merging<'_> {
    /// Whether no old row can change, as when a stream brings no changes.
    pub fn is_idle(&self) -> bool {
        !self.merge.ends_missing && self.input.as_ref().is_some_and(|input| input.rows() == 0)
    }

    /// For each chunk of the input, the rows to insert.
    pub fn new_rows(input: &Input, comparison: &Comparison) -> Vec<BooleanBuffer> {
        let of_chunk = |(chunk, start): (&RecordBatch, &usize)| {
            let deletes = input.deletes(chunk);
            BooleanBuffer::collect_bool(chunk.num_rows(), |row| match comparison.fate(start + row) {
                Fate::Unknown => !deletes.is_some_and(|deletes| deletes.value(row)),
                fate => fate == Fate::NewVersion,
            })
        };
        input.chunks.iter().zip(&input.starts).map(of_chunk).collect()
    }

    /// Counts what became of every input row, and gives the new keys and new versions.
    pub fn account(&self, input: &Input, comparison: &Comparison) -> Result<(Vec<BooleanBuffer>, Changes)> {
        let (run, step) = (&self.loader.run, self.loader.loading.step);
        let mut counts = [0u64; Fate::ALL.len()];
        (0..input.rows()).for_each(|row| counts[comparison.fate(row) as usize] += 1);
        let count = |fate: Fate| counts[fate as usize];
        let refused = count(Fate::TooEarly) + count(Fate::Overlaps);
        if refused > 0 {
            let is_early = |row: &u32| matches!(comparison.fate(*row as usize), Fate::TooEarly | Fate::Overlaps);
            let reason = |row: u32| {
                let bound = match comparison.fate(row as usize) {
                    Fate::TooEarly => "start of its key's current version",
                    _ => "end of its key's last version",
                };
                format!("its `at` lies before the {bound}; load changes in the order of their time")
            };
            input.refuse(&(0..input.rows() as u32).filter(is_early).collect::<Vec<_>>(), reason, run, step)?;
        }

        if comparison.was_hasty() {
            return Err(self.loader.failed("two of its versions of one key start at the same time; remove one"));
        }

        let new = Self::new_rows(input, comparison);
        let inserted = new.iter().map(|rows| rows.count_set_bits() as u64).sum::<u64>();
        let loaded = input.rows() as u64 - refused;
        run.tally(step).rows_out.add(loaded);
        let (rows_inserted, rows_updated) = (
            inserted - count(Fate::NewVersion),
            count(Fate::Updated) + count(Fate::Reopened) + count(Fate::NewVersion),
        );
        // The rest are deletes of keys that the target does not have.
        let rows_unchanged = count(Fate::Unchanged);
        let rows_deleted = comparison.missing.load(Relaxed) + count(Fate::Deleted);
        Ok((new, Changes { rows_inserted, rows_updated, rows_deleted, rows_unchanged }))
    }

    /// The new rows on all lanes, each with the next surrogate key after `greatest`.
    fn numbered(&self, input: &Arc<Input>, new: Vec<BooleanBuffer>, greatest: i64) -> Exec {
        let (mut pieces, mut next, mut gathered) = (Vec::new(), i128::from(greatest) + 1, 0);
        for (chunk, rows) in input.chunks.iter().zip(&new) {
            for start in (0..chunk.num_rows()).step_by(BATCH_ROWS) {
                let rows = rows.slice(start, BATCH_ROWS.min(rows.len() - start));
                let count = rows.count_set_bits();
                let turn = gathered / UNIT_ROWS;
                pieces.extend(
                    (count > 0).then(|| (turn, chunk.slice(start, rows.len()), BooleanArray::from(rows), next)),
                );
                (next, gathered) = (next + count as i128, gathered + count);
            }
        }
        let (merge, shown, count) =
            (self.merge.clone(), self.loader.loading.place.shown.clone(), self.loader.run.lanes);
        lanes::operator("Insert", Vec::new(), input.schema.clone(), count, move |lane| {
            let own: Vec<_> = pieces.iter().filter(|(turn, ..)| turn % count == lane.index).cloned().collect();
            let (merge, shown) = (merge.clone(), shown.clone());
            let batches = own.into_iter().map(move |(turn, batch, rows, first)| {
                let batch = with_surrogate(&merge, filter_record_batch(&batch, &rows)?, first, &shown)?;
                Ok(Turn::new(turn).mark(batch))
            });
            Ok(lanes::paced(batches).boxed())
        })
    }
}
