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

impl Merging<'_> {
    /// Writes the old rows that stay, with their changes, unless all can stay where they are.
    pub fn rewrite(&self, transaction: &mut dyn Transaction) -> Result<Arc<Comparison>> {
        if let Some(comparison) = self.unchanged(transaction)? {
            let has_new = |input| Self::new_rows(input, &comparison).iter().any(|rows| rows.count_set_bits() > 0);
            if transaction.can_append() || !self.input.as_deref().is_none_or(has_new) {
                return Ok(comparison);
            }
        }
        transaction.rewrite()?;
        let (old, comparison) = self.pass(transaction, (0..self.merge.old.len()).collect(), Needed::All)?;
        let judge = comparison.clone();
        self.loader.write(&old, transaction, move |encoding: &mut Encoding, old: RecordBatch| {
            encoding.write_all(&changed(&old, &judge.judge(&old)?)?)
        })?;
        Ok(comparison)
    }

    /// Compares up to the first old row that changes, which in most loads is among the first.
    fn unchanged(&self, transaction: &mut dyn Transaction) -> Result<Option<Arc<Comparison>>> {
        let mut columns = self.merge.compared();
        if self.is_idle() {
            return self.comparison(columns).map(Some);
        }
        columns.extend(self.merge.surrogate);
        columns.sort_unstable();
        let needed = if self.merge.surrogate.is_some() { Needed::All } else { Needed::InScope };
        let (old, comparison) = self.pass(transaction, columns, needed)?;
        for changes in self.loader.collect(&old, || Ok(Looking { comparison: comparison.clone(), changes: false })) {
            if changes? {
                return Ok(None);
            }
        }
        Ok(Some(comparison))
    }
}

struct Looking {
    comparison: Arc<Comparison>,
    changes: bool,
}

impl Collector for Looking {
    type Part = bool;

    fn push(&mut self, old: RecordBatch) -> Result<()> {
        self.changes = self.changes || !self.comparison.judge(&old)?.changes_nothing();
        Ok(())
    }

    fn finish(&mut self) -> Result<bool> {
        Ok(self.changes)
    }
}

/// A batch of all the target's columns, as it is after the load.
fn changed(old: &RecordBatch, verdict: &Verdict) -> Result<RecordBatch> {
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
