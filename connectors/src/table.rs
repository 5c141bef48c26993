//! A target whose old rows can be read and changed. It knows no load modes: the engine compares the rows, and says
//! what to delete, update and insert.
//!
//! Every position here is one in the table's own columns, and every batch has the types of [`crate::types`].

use std::fmt::Debug;

use arrow::array::{ArrayRef, RecordBatch};

use crate::{Encoder, Hint, Load, Request, Result, Units};

pub trait Table: Debug + Send + Sync {
    /// Waits until no other run writes this table, and calls `waiting` first if it has to. Where nothing can be locked,
    /// the commit fails with [`crate::Error::Moved`] if another writer came between.
    fn begin(&self, waiting: &dyn Fn()) -> Result<Box<dyn Transaction>>;
}

/// Nobody sees any of it before the commit. Dropped without one, it leaves the table as it was.
///
/// As a [`Load`] it inserts. Once a [`crate::Part`] was called, only more parts, `carry` and `commit` follow, so a bulk
/// insert may stay open until then. A part that is dropped uncalled has no effect.
pub trait Transaction: Load {
    /// The rows that the table had at the start, or at least those that have one of `keys` and meet the hints. It is
    /// no fault to give more, but each only once. With few keys, the cost follows their number where an index allows.
    ///
    /// With an [`Editor`], the units are read to their end, or dropped, before any other call.
    fn rows(&mut self, request: &Request, keys: Option<&Rows>) -> Result<Units>;

    /// Deletes every row, and tells how many there were. The table itself stays, with all that belongs to it.
    /// It is an [`crate::Error::Mismatch`] if rows of other tables would go or change too; the fix names `mirror`.
    fn clear(&mut self) -> Result<u64>;

    /// Without one, a table can only be rewritten: see [`Self::rewrite`].
    fn editor(&mut self) -> Option<&mut dyn Editor>;

    /// For a table without an editor: what is inserted takes the place of all rows. Meanwhile [`Self::rows`] goes on
    /// giving the old ones, in their order. Such a table has no column that fills itself. If it is neither rewritten
    /// nor given a row, the commit leaves its data alone.
    fn rewrite(&mut self) -> Result<()> {
        self.clear().map(drop)
    }

    /// For a table without an editor, before any reading: only rows that meet the hints and have one of `keys` matter.
    /// It may set others aside, which [`Self::rows`] then leaves out and [`Self::rewrite`] keeps.
    fn confine(&mut self, _hints: &[Hint], _keys: Option<&Rows>) {}

    /// Whether a table without an editor can take new rows without being rewritten.
    fn can_append(&self) -> bool {
        true
    }

    /// An encoder that only finds the rows which the table cannot hold. It is taken before any other call.
    fn screen(&self) -> Result<Box<dyn Encoder>> {
        self.encoder()
    }
}

/// Changes rows in place, in bulk. Each call brings at most some 100,000 rows, and tells how many it found, which the
/// engine holds against what it read. Deletes come first, then updates, then inserts.
pub trait Editor {
    /// The greatest value in a column of whole numbers.
    fn greatest(&mut self, column: usize) -> Result<Option<i64>>;

    /// Values for a column as the table would give them back, such as a UUID in lower case. It comes before any reading.
    fn respell(&mut self, _column: usize, values: &ArrayRef) -> Result<ArrayRef> {
        Ok(values.clone())
    }

    /// Deletes each row that has one of these keys, which all differ and were read from the table. Here NULL equals
    /// NULL, and text equals only the same text, whatever the collation.
    fn delete(&mut self, keys: &Rows) -> Result<u64>;

    /// Sets the columns of `values` in the one row that has the key beside them, matched as for a delete.
    fn update(&mut self, keys: &Rows, values: &Rows) -> Result<u64>;
}

/// Values for some of a table's columns.
#[derive(Debug, Clone)]
pub struct Rows {
    /// One for each column of the batch.
    pub columns: Vec<usize>,
    pub batch: RecordBatch,
}
