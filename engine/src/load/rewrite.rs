//! Applies a comparison to a table that can only be written anew, such as a single file.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, interleave};
use thalweg_connectors::Transaction;

use super::Encoding;
use super::compare::{Comparison, Verdict};
use super::merge::Merging;
use super::old::Needed;
use crate::Result;
use crate::plan::lanes;
use crate::plan::order::Collector;
use crate::run::OnRefusal;

impl Merging<'_> {
    /// Writes the old rows that stay, with their changes, unless all can stay where they are.
    pub fn rewrite(&self, transaction: &mut dyn Transaction) -> Result<Arc<Comparison>> {
        self.confine(transaction)?;
        // What is written cannot be taken back, so a history that goes on past a late row must know of it beforehand.
        let looks_at_all = self.merge.versions.is_some() && !matches!(self.loader.run.on_refusal, OnRefusal::Fail);
        let (first, changes) = self.look(transaction, looks_at_all)?;
        let has_new = |input| Self::new_rows(input, &first).iter().any(|rows| rows.count_set_bits() > 0);
        if !changes && (transaction.can_append() || !self.input.as_deref().is_none_or(has_new)) {
            return Ok(first);
        }
        transaction.rewrite()?;
        let columns: Vec<usize> = (0..self.merge.old.len()).collect();
        let old = self.loader.old_rows(self.merge, transaction, columns.clone(), Needed::All)?;
        let comparison = Comparison::new(self, columns, looks_at_all.then_some(first))?;
        let judge = comparison.clone();
        self.loader.write(&old, transaction, move |encoding: &mut Encoding, old: RecordBatch| {
            encoding.write_all(&changed(&old, &judge.judge(&old)?)?)
        })?;
        Ok(comparison)
    }

    /// Lets the table set aside the rows that cannot change. A surrogate key follows the greatest of all rows.
    pub fn confine(&self, transaction: &mut dyn Transaction) -> Result<()> {
        let merge = self.merge;
        if merge.surrogate.is_none() {
            let input = self.input.as_ref().filter(|input| !merge.ends_missing && input.rows() > 0);
            let keys = input.map(|input| merge.rows(merge.key.clone(), input.keys.clone())).transpose()?;
            transaction.confine(&merge.scope_hints(), keys.as_ref());
        }
        Ok(())
    }

    /// Whether any old row changes. Unless it looks `at_all`, it stops at the first, which in most loads comes early.
    fn look(&self, transaction: &mut dyn Transaction, at_all: bool) -> Result<(Arc<Comparison>, bool)> {
        let mut columns = self.merge.compared();
        columns.extend(self.merge.surrogate);
        columns.sort_unstable();
        let (comparison, mut changes) = (Comparison::new(self, columns.clone(), None)?, false);
        if self.is_idle() {
            return Ok((comparison, changes));
        }
        let needed = if self.merge.surrogate.is_some() { Needed::All } else { Needed::InScope };
        let old = self.loader.old_rows(self.merge, transaction, columns, needed)?;
        for found in
            self.loader.collect(&old, || Ok(Looking { comparison: comparison.clone(), at_all, changes: false }))
        {
            changes |= found?;
            if changes && !at_all {
                break;
            }
        }
        Ok((comparison, changes))
    }
}

struct Looking {
    comparison: Arc<Comparison>,
    at_all: bool,
    changes: bool,
}

impl Collector for Looking {
    type Part = bool;

    fn push(&mut self, old: RecordBatch) -> Result<()> {
        if self.at_all || !self.changes {
            self.changes |= !self.comparison.judge(&old)?.changes_nothing();
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.changes && !self.at_all
    }

    fn finish(&mut self) -> Result<bool> {
        Ok(self.changes)
    }
}

/// A batch of all the target's columns, as it is after the load.
pub fn changed(old: &RecordBatch, verdict: &Verdict) -> Result<RecordBatch> {
    let mut stays = vec![true; old.num_rows()];
    verdict.deleted.iter().for_each(|row| stays[*row as usize] = false);
    let mut columns: Vec<Option<ArrayRef>> = vec![None; old.num_columns()];
    for patch in verdict.patches.iter().filter(|patch| !patch.rows.is_empty()) {
        let mut places: Vec<(usize, usize)> = (0..old.num_rows()).map(|row| (0, row)).collect();
        patch.rows.iter().enumerate().for_each(|(nth, row)| places[*row as usize] = (1, nth));
        let mut stay = stays.iter();
        places.retain(|_| stay.next() == Some(&true));
        for (column, values) in &patch.columns {
            columns[*column] = Some(interleave(&[old.column(*column), values].map(|values| &**values), &places)?);
        }
    }
    let stays = BooleanArray::from(BooleanBuffer::from(stays));
    let column = |(patched, old): (Option<ArrayRef>, &ArrayRef)| patched.map_or_else(|| filter(old, &stays), Ok);
    let columns = columns.into_iter().zip(old.columns()).map(column).collect::<Result<_, _>>()?;
    lanes::batch(old.schema_ref(), columns, old.num_rows() - verdict.deleted.len())
}
