//! Applies a comparison to a table that changes rows in place.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat, take, take_arrays};
use arrow::row::{RowConverter, SortField};
use foldhash::HashSet;
use thalweg_connectors::{Editor, Rows, Transaction, crash_point};

use super::compare::{Comparison, Verdict};
use super::merge::Merging;
use super::old::Needed;
use crate::Result;
use crate::plan::order::{Collector, UNIT_ROWS};
use crate::plan::weight;

/// The columns of some rows.
type Piece = Vec<ArrayRef>;

#[derive(Default)]
pub struct Edits {
    /// Addresses, which may each stand for many rows.
    deletes: Vec<Piece>,
    rows_deleted: u64,
    /// For each patch of a verdict: the columns that it sets, and the addresses followed by the values.
    updates: [(Vec<usize>, Vec<Piece>); 2],
}

impl Merging<'_> {
    /// Deletes and updates.
    pub fn edit(&self, transaction: &mut dyn Transaction) -> Result<Arc<Comparison>> {
        let merge = self.merge;
        if self.is_idle() {
            return Comparison::new(self, merge.compared(), None);
        }
        let (mut comparison, mut edits) = self.find_edits(transaction, None)?;
        if comparison.was_hasty() {
            (comparison, edits) = self.find_edits(transaction, Some(comparison))?;
        }
        if let Some(editor) = transaction.editor() {
            if let Some(surrogate) = merge.surrogate {
                comparison.greatest_surrogate.fetch_max(editor.greatest(surrogate)?.unwrap_or(0), Relaxed);
            }
            self.apply(edits, editor)?;
        }
        Ok(comparison)
    }

    fn find_edits(
        &self,
        transaction: &mut dyn Transaction,
        earlier: Option<Arc<Comparison>>,
    ) -> Result<(Arc<Comparison>, Edits)> {
        let merge = self.merge;
        let needed = match &self.input {
            Some(input) if !merge.ends_missing => Needed::WithKeys(merge.rows(merge.key.clone(), input.keys.clone())?),
            _ => Needed::InScope,
        };
        let old = self.loader.old_rows(merge, transaction, merge.compared(), needed)?;
        let (comparison, mut edits) = (Comparison::new(self, merge.compared(), earlier)?, Edits::default());
        let start = || Ok(Editing { comparison: comparison.clone(), edits: Edits::default() });
        for more in self.loader.collect(&old, start) {
            edits.extend(more?);
        }
        Ok((comparison, edits))
    }

    pub fn apply(&self, edits: Edits, editor: &mut dyn Editor) -> Result<()> {
        let address = self.merge.address();
        let rows = |columns: &[usize], values: &[ArrayRef]| self.merge.rows(columns.to_vec(), values.to_vec());
        let mut found = 0;
        for keys in slices(distinct(joined(&edits.deletes)?)?) {
            found += editor.delete(&rows(&address, &keys)?)?;
        }
        self.expect(found, edits.rows_deleted, "deleted")?;
        crash_point("load-deleted");
        for (columns, pieces) in edits.updates {
            for piece in slices(joined(&pieces)?) {
                let (keys, values) = piece.split_at(address.len());
                let keys: Rows = rows(&address, keys)?;
                self.expect(editor.update(&keys, &rows(&columns, values)?)?, keys.batch.num_rows() as u64, "updated")?;
            }
        }
        crash_point("load-updated");
        Ok(())
    }

    /// Other rows than the meant ones must never change unnoticed.
    fn expect(&self, found: u64, meant: u64, done: &str) -> Result<()> {
        if found == meant {
            return Ok(());
        }
        Err(self.loader.failed(format!(
            "{meant} rows were to be {done}, but the datastore found {found}; \
             a trigger, a cascade or another writer changed them, or it compares their keys in another way"
        )))
    }
}

impl Edits {
    /// Takes in the verdict on some old rows.
    pub fn add(&mut self, comparison: &Comparison, old: &RecordBatch, verdict: Verdict) -> Result<()> {
        let (Verdict { deleted, patches }, address) = (verdict, comparison.merge.address());
        let addresses = |rows: Vec<u32>| {
            let rows = UInt32Array::from(rows);
            let picked = |column: &usize| Ok(weight::compact(&take(comparison.column(old, *column), &rows, None)?));
            address.iter().map(picked).collect::<Result<Piece>>()
        };
        if !deleted.is_empty() {
            self.rows_deleted += deleted.len() as u64;
            self.deletes.push(distinct(addresses(deleted)?)?);
        }
        for (own, patch) in self.updates.iter_mut().zip(patches).filter(|(_, patch)| !patch.rows.is_empty()) {
            let (columns, values): (_, Piece) = patch.columns.into_iter().unzip();
            own.0 = columns;
            own.1.push([addresses(patch.rows)?, values].concat());
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let pieces = self.deletes.iter().chain(self.updates.iter().flat_map(|(_, pieces)| pieces));
        pieces.flatten().map(|column| column.get_array_memory_size()).sum()
    }

    fn extend(&mut self, more: Self) {
        self.deletes.extend(more.deletes);
        self.rows_deleted += more.rows_deleted;
        for (own, (columns, pieces)) in self.updates.iter_mut().zip(more.updates).filter(|(_, more)| !more.1.is_empty())
        {
            own.0 = columns;
            own.1.extend(pieces);
        }
    }
}

struct Editing {
    comparison: Arc<Comparison>,
    edits: Edits,
}

impl Collector for Editing {
    type Part = Edits;

    fn push(&mut self, old: RecordBatch) -> Result<()> {
        self.edits.add(&self.comparison, &old, self.comparison.judge(&old)?)
    }

    fn finish(&mut self) -> Result<Edits> {
        Ok(std::mem::take(&mut self.edits))
    }
}

fn joined(pieces: &[Piece]) -> Result<Piece> {
    let column = |at: usize| Ok(concat(&pieces.iter().map(|piece| &*piece[at]).collect::<Vec<_>>())?);
    (0..pieces.first().map_or(0, Vec::len)).map(column).collect()
}

fn slices(piece: Piece) -> impl Iterator<Item = Piece> {
    let rows = piece.first().map_or(0, |column| column.len());
    let slice =
        move |start: usize| piece.iter().map(|column| column.slice(start, UNIT_ROWS.min(rows - start))).collect();
    (0..rows).step_by(UNIT_ROWS).map(slice)
}

/// Each row once, where NULL equals NULL.
fn distinct(piece: Piece) -> Result<Piece> {
    if piece.is_empty() {
        return Ok(piece);
    }
    let converter = RowConverter::new(piece.iter().map(|column| SortField::new(column.data_type().clone())).collect())?;
    let (rows, mut seen) = (converter.convert_columns(&piece)?, HashSet::default());
    let firsts = (0..).zip(&rows).filter(|(_, row)| seen.insert(*row)).map(|(number, _)| number);
    Ok(take_arrays(&piece, &UInt32Array::from_iter_values(firsts), None)?)
}
