//! The one comparison behind every mode: decides the fate of each old row, a batch at a time, on any lane.

mod versions;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::compute::{SortOptions, cast, max, take};
use arrow::datatypes::{DataType, Int64Type};

use super::cannot_load;
use super::input::{Input, Picked, describe_key};
use super::merge::Merging;
use crate::expression::Evaluator;
use crate::expression::logic::holds;
use crate::operators::NONE;
use crate::operators::join::index::KeyIndex;
use crate::steps::target::Merge;
use crate::{Error, Result, plan};

/// What the old rows have shown of an input row. Of what several versions show, the later case holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Fate {
    /// No old row has its key, or only closed versions that end in time.
    Unknown,
    /// Its key's last version was closed as it began, at this row's `at`.
    Reopened,
    /// No open version has its key, and a closed one ends after its `at`.
    Overlaps,
    Unchanged,
    Updated,
    NewVersion,
    Deleted,
    /// Its `at` lies before the start of the open version.
    TooEarly,
}

impl Fate {
    pub const ALL: [Self; 8] = [
        Self::Unknown,
        Self::Reopened,
        Self::Overlaps,
        Self::Unchanged,
        Self::Updated,
        Self::NewVersion,
        Self::Deleted,
        Self::TooEarly,
    ];
}

/// What becomes of a batch of old rows. A column is in at most one patch.
#[derive(Default)]
pub struct Verdict {
    pub deleted: Vec<u32>,
    /// The flow's values, and the ends of versions.
    pub patches: [Patch; 2],
}

#[derive(Default)]
pub struct Patch {
    pub rows: Vec<u32>,
    /// Each with a value for each of the rows.
    pub columns: Vec<(usize, ArrayRef)>,
}

impl Verdict {
    pub fn changes_nothing(&self) -> bool {
        self.deleted.is_empty() && self.patches.iter().all(|patch| patch.rows.is_empty())
    }
}

/// One pass over the old rows.
pub struct Comparison {
    pub merge: Arc<Merge>,
    /// `None` for `replace`.
    input: Option<Arc<Input>>,
    /// The keys of rejected rows.
    spared: Vec<Arc<KeyIndex>>,
    scope: Option<Evaluator>,
    deletable: Option<Evaluator>,
    /// The columns of the old batches, ascending.
    columns: Vec<usize>,
    shown: String,
    /// One for each input row.
    fates: Vec<AtomicU8>,
    /// A whole pass over the same rows, which tells the versions that may be reopened.
    earlier: Option<Arc<Comparison>>,
    reopened: AtomicU64,
    /// The old rows that are deleted or closed because the input lacks them.
    pub missing: AtomicU64,
    pub greatest_surrogate: AtomicI64,
}

/// An old batch, and its rows that have a partner in the input.
struct Pairs<'a> {
    old: &'a RecordBatch,
    rows: UInt32Array,
    partners: Vec<u32>,
    new: Picked<'a>,
}

impl Comparison {
    pub fn new(merging: &Merging, columns: Vec<usize>, earlier: Option<Arc<Self>>) -> Result<Arc<Self>> {
        let (merge, input) = (merging.merge.clone(), merging.input.clone());
        let schema = plan::schema(columns.iter().map(|column| &merge.old[*column]));
        Ok(Arc::new(Self {
            scope: merge.scope.as_ref().map(|scope| Evaluator::new([scope], &schema)).transpose()?,
            deletable: merge.deletable.as_ref().map(|own| Evaluator::new([own], &schema)).transpose()?,
            fates: (0..input.as_ref().map_or(0, |input| input.rows())).map(|_| AtomicU8::new(0)).collect(),
            spared: merging.spared.clone(),
            shown: merging.loader.loading.place.shown.clone(),
            reopened: AtomicU64::new(0),
            missing: AtomicU64::new(0),
            greatest_surrogate: AtomicI64::new(0),
            merge,
            input,
            columns,
            earlier,
        }))
    }

    /// Whether a version was reopened before another row showed that it is not its key's last.
    pub fn was_hasty(&self) -> bool {
        let reopened = self.reopened.load(Relaxed) as usize;
        reopened > 0 && reopened != (0..self.fates.len()).filter(|row| self.fate(*row) == Fate::Reopened).count()
    }

    pub fn fate(&self, row: usize) -> Fate {
        Fate::ALL[usize::from(self.fates[row].load(Relaxed))]
    }

    pub fn column<'b>(&self, old: &'b RecordBatch, column: usize) -> &'b ArrayRef {
        old.column(self.columns.partition_point(|other| *other < column))
    }

    pub fn judge(&self, old: &RecordBatch) -> Result<Verdict> {
        if let Some(surrogate) = self.merge.surrogate.filter(|column| self.columns.contains(column)) {
            let numbers = cast(self.column(old, surrogate), &DataType::Int64)?;
            self.greatest_surrogate.fetch_max(max(numbers.as_primitive::<Int64Type>()).unwrap_or(0), Relaxed);
        }
        let visible = self.in_scope(old)?;
        let Some(input) = &self.input else {
            self.missing.fetch_add(visible.count_set_bits() as u64, Relaxed);
            return Ok(Verdict { deleted: visible.set_indices_u32().collect(), ..Verdict::default() });
        };
        let keys: Vec<ArrayRef> = self.merge.key.iter().map(|column| self.column(old, *column).clone()).collect();
        let keys = self.merge.comparable_keys(&keys);
        let found = input.index.find(&keys, old.num_rows())?;
        let (mut rows, mut missing): (Vec<u32>, Vec<u32>) = match self.merge.ends_missing {
            true => visible.set_indices_u32().partition(|row| found[*row as usize] != NONE),
            false => (visible.set_indices_u32().filter(|row| found[*row as usize] != NONE).collect(), Vec::new()),
        };
        for spared in &self.spared {
            let rejected = spared.find(&keys, old.num_rows())?;
            missing.retain(|row| rejected[*row as usize] == NONE);
        }
        if let Some(Ok(deletable)) = self.deletable.as_ref().map(|deletable| deletable.attempt(old)) {
            let (deletable, new) = (holds(&deletable[0]), input.pick(rows.iter().map(|row| found[*row as usize])));
            let mut deletes = (0..).map(|nth| new.deletes(nth));
            rows.retain(|row| deletes.next() == Some(false) || deletable.value(*row as usize));
        }
        let partners: Vec<u32> = rows.iter().map(|row| found[*row as usize]).collect();
        let pairs = Pairs { old, rows: rows.into(), new: input.pick(partners.iter().copied()), partners };
        match &self.merge.versions {
            Some(versions) => self.judge_versions(versions, &pairs, missing, input),
            None => self.judge_rows(&pairs, missing, input),
        }
    }

    fn judge_rows(&self, pairs: &Pairs, mut deleted: Vec<u32>, input: &Input) -> Result<Verdict> {
        self.missing.fetch_add(deleted.len() as u64, Relaxed);
        let differs = self.differences(pairs, &self.merge.updated)?;
        let mut updated = Vec::new();
        for nth in 0..pairs.partners.len() {
            let fate = if pairs.new.deletes(nth) {
                deleted.push(pairs.rows.value(nth));
                Fate::Deleted
            } else if differs.value(nth) {
                updated.push(nth);
                Fate::Updated
            } else {
                Fate::Unchanged
            };
            self.settle(pairs.partners[nth], fate, input)?;
        }
        deleted.sort_unstable();
        Ok(Verdict { deleted, patches: [self.overwrite(pairs, &updated, input)?, Patch::default()] })
    }

    fn settle(&self, partner: u32, fate: Fate, input: &Input) -> Result<()> {
        match self.fates[partner as usize].fetch_max(fate as u8, Relaxed) <= Fate::Overlaps as u8 {
            true => Ok(()),
            false => Err(self.has_two(partner, input)),
        }
    }

    #[cold]
    fn has_two(&self, partner: u32, input: &Input) -> Error {
        let key = describe_key(&self.merge, &input.keys, partner as usize);
        let rows = if self.merge.versions.is_some() { "open versions" } else { "rows" };
        cannot_load(&self.shown, format!("it has two {rows} with the key {key}; remove one, or choose another `key`"))
    }

    fn overwrite(&self, pairs: &Pairs, which: &[usize], input: &Input) -> Result<Patch> {
        if which.is_empty() || self.merge.updated.is_empty() {
            return Ok(Patch::default());
        }
        let new = input.pick(which.iter().map(|nth| pairs.partners[*nth]));
        let columns = self.merge.updated.iter().map(|column| Ok((*column, new.values(*column)?)));
        Ok(Patch {
            rows: which.iter().map(|nth| pairs.rows.value(*nth)).collect(),
            columns: columns.collect::<Result<_>>()?,
        })
    }

    /// The pairs that differ in any of these columns. NULL equals NULL, and NaN equals NaN.
    fn differences(&self, pairs: &Pairs, columns: &[usize]) -> Result<BooleanBuffer> {
        let mut differs = BooleanBuffer::new_unset(pairs.rows.len());
        for &column in columns.iter().filter(|_| !pairs.rows.is_empty()) {
            let (old, new) = (self.column(pairs.old, column), pairs.new.values(column)?);
            let old = if pairs.rows.len() == old.len() { old.clone() } else { take(old, &pairs.rows, None)? };
            let [old, new] = [old, new].map(|values| self.merge.comparable(column, &values));
            differs |= &match old.data_type().is_nested() {
                false => cmp::distinct(&old, &new)?.into_parts().0,
                true => {
                    let order = make_comparator(&old, &new, SortOptions::default())?;
                    BooleanBuffer::collect_bool(old.len(), |row| order(row, row).is_ne())
                }
            };
        }
        Ok(differs)
    }

    pub fn in_scope(&self, old: &RecordBatch) -> Result<BooleanBuffer> {
        let Some(scope) = &self.scope else { return Ok(BooleanBuffer::new_set(old.num_rows())) };
        scope.attempt(old).map(|verdict| holds(&verdict[0])).map_err(|refusals| {
            let reason = refusals.into_iter().next().map(|refusal| refusal.reason).unwrap_or_default();
            cannot_load(&self.shown, format!("`scope` fails on one of its rows: {reason}"))
        })
    }
}
