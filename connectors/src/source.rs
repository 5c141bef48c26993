//! Where rows come from.
//!
//! A source is cut into [`Unit`]s, which threads take in turn and read on their own. A unit is many [`Block`]s, each
//! small enough to stay in cache, and becomes one part of the target.

use std::cmp::Ordering;
use std::fmt::Debug;
use std::ops::Bound;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, make_comparator};
use thalweg_dsl::Column;

use crate::datastore::extraction::{Selection, Term, Unable};
use crate::share::Divisible;
use crate::{Place, Result, Rows};

pub trait Source: Debug + Send + Sync {
    fn columns(&self) -> &[Column];

    fn size(&self) -> Size;

    /// What the user should know although nothing is wrong, such as a column that only some files have.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// What it would ask of its datastore to read these columns, for `explain`.
    fn statement(&self, _columns: &[usize]) -> Option<String> {
        None
    }

    /// For a service that takes conditions: a source of the same columns with at least the selected rows.
    fn narrowed(&self, _: &Selection) -> Option<Result<Arc<dyn Source>, Unable>> {
        None
    }

    /// For a source that tests what it can of any conditions, and demands none: one of the same columns, which may leave
    /// out the rows that fail one.
    fn thinned(&self, _conditions: &[Term]) -> Option<Arc<dyn Source>> {
        None
    }

    /// Whether it has all that its service demands, such as a filter. Asked offline, once the flow is whole.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Whether it was narrowed to entries, and so is read with [`Self::read_for_entries`].
    fn wants_entries(&self) -> bool {
        false
    }

    /// For a source that other machines can read too.
    fn divisible(&self) -> Option<&dyn Divisible> {
        None
    }

    /// Starts to read from the first row.
    fn read(&self, request: &Request) -> Result<Units>;

    /// Reads at least the rows that equal one of the entries, and each only once.
    fn read_for_entries(&self, request: &Request, _entries: &Rows) -> Result<Units> {
        self.read(request)
    }
}

/// An estimate, for planning joins and showing progress.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Positions in [`Source::columns`], ascending. No other column is converted. May be empty.
    pub columns: Vec<usize>,
    pub hints: Vec<Hint>,
}

/// The reader drops each row whose value lies outside these bounds, so a source may leave such rows out.
#[derive(Debug, Clone)]
pub struct Hint {
    pub column: usize,
    /// One value of the column's type.
    pub low: Bound<ArrayRef>,
    pub high: Bound<ArrayRef>,
    /// Whether rows in which the column is NULL are wanted.
    pub nulls: bool,
}

impl Hint {
    /// Whether it wants no value from `min` to `max`.
    pub(crate) fn excludes(&self, min: &ArrayRef, max: &ArrayRef) -> bool {
        let beyond = |value, bound: &Bound<ArrayRef>, side: Ordering| match bound {
            Bound::Included(bound) => compare(value, bound) == Some(side),
            Bound::Excluded(bound) => compare(value, bound).is_some_and(|order| order != side.reverse()),
            Bound::Unbounded => false,
        };
        beyond(max, &self.low, Ordering::Less) || beyond(min, &self.high, Ordering::Greater)
    }
}

/// Of two single values, if they have one type.
pub(crate) fn compare(a: &ArrayRef, b: &ArrayRef) -> Option<Ordering> {
    let comparable = a.data_type() == b.data_type() && b.is_valid(0);
    Some(make_comparator(a, b, Default::default()).ok().filter(|_| comparable)?(0, 0))
}

/// The units in source order. Threads take turns at `next`, so it does as little as it can.
pub type Units = Box<dyn Iterator<Item = Result<Unit>> + Send>;

/// Some 100,000 rows or some megabytes, in order.
pub type Unit = Box<dyn Iterator<Item = Result<Block>> + Send>;

#[derive(Debug)]
pub struct Block {
    /// The requested columns, as [`crate::types::schema`] gives them. A refused value is NULL here.
    pub batch: RecordBatch,
    /// By ascending row.
    pub refused: Vec<Refusal>,
    /// Rows without content, which are not in `batch`.
    pub empty_rows: u64,
    /// Rows that a hint ruled out unread.
    pub pruned_rows: u64,
    /// This block's share of [`Size::bytes`].
    pub bytes: u64,
}

impl From<RecordBatch> for Block {
    fn from(batch: RecordBatch) -> Self {
        Self { batch, refused: Vec::new(), empty_rows: 0, pruned_rows: 0, bytes: 0 }
    }
}

/// Why a row of a batch cannot be taken.
#[derive(Debug, Clone)]
pub struct Refusal {
    pub row: usize,
    /// The column's position in the batch, or `None` when the row as a whole is at fault.
    pub column: Option<usize>,
    /// The value as it was written, or the whole row.
    pub value: Option<String>,
    /// The cause and, where there is one, the fix.
    pub reason: String,
    pub place: Option<Place>,
}
