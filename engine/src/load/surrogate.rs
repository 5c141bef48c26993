//! Numbers new rows, and never gives out the number of a row that a load has deleted.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use thalweg_connectors::Transaction;
use thalweg_connectors::value::{Rounding, convert};

use super::{Loader, cannot_load};
use crate::plan::lanes;
use crate::steps::target::Merge;
use crate::{Changes, Result};

/// Under this name a target carries the greatest number so far, once its rows no longer show that.
const SPENT: &str = "surrogate_key";

/// What the target carries, or zero.
pub fn spent(merge: &Merge, transaction: &mut dyn Transaction) -> Result<i64> {
    let carried = merge.surrogate.map(|_| transaction.checkpoint(SPENT)).transpose()?;
    Ok(carried.flatten().map_or(0, u64::cast_signed))
}

impl Loader {
    /// After all edits. `greatest` is the number that new rows would have followed.
    pub(super) fn keep_spent(
        &self,
        merge: &Merge,
        transaction: &mut dyn Transaction,
        changes: Changes,
        spent: i64,
        greatest: i64,
    ) -> Result<()> {
        let may_lack = merge.versions.is_none() && changes.rows_inserted == 0;
        let Some(column) = merge.surrogate.filter(|_| may_lack) else { return Ok(()) };
        let deletes = changes.rows_deleted > 0;
        let is_due = match transaction.editor() {
            Some(editor) => deletes && greatest > spent && editor.greatest(column)?.unwrap_or(0) < greatest,
            // A file in a bucket passes no number on to its next version unasked.
            None => deletes || spent == greatest && spent > 0 && changes.rows_updated > 0,
        };
        let carried = if is_due { transaction.carry(SPENT, greatest.cast_unsigned()) } else { Ok(()) };
        carried.map_err(|error| {
            let name = merge.old[column].name();
            self.failed(format!(
                "the row with the greatest `{name}` is deleted, and that number cannot be kept from new rows: {error}; \
                 grant what is missing, or give the column a sequence"
            ))
        })
    }
}

pub fn with_surrogate(merge: &Merge, batch: RecordBatch, first: i128, shown: &str) -> Result<RecordBatch> {
    let Some(surrogate) = merge.surrogate else { return Ok(batch) };
    let numbers: Int64Array = (first..).take(batch.num_rows()).map(|number| i64::try_from(number).ok()).collect();
    let slot = &merge.old[surrogate];
    let numbers = convert(&(Arc::new(numbers) as ArrayRef), slot.ty(), Rounding::Refuse);
    if !numbers.faults.is_empty() || numbers.values.null_count() > 0 {
        return Err(cannot_load(
            shown,
            format!("`{}` has no numbers left; give it a wider type than {}", slot.name(), slot.ty()),
        ));
    }
    let mut columns = batch.columns().to_vec();
    columns[merge.written_at(surrogate)] = numbers.values;
    lanes::batch(batch.schema_ref(), columns, batch.num_rows())
}
