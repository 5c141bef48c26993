//! The parts of a load that must hear of each refused row, at whichever step.

use arrow::array::{ArrayRef, RecordBatch};
use thalweg_connectors::Refusal;

use crate::{RefusedRow, Result};

/// Keeps the keys of refused rows, whose old rows stay although the input lacks them.
pub trait Sparing: Send + Sync {
    /// Notes the key of a refused row. `refusals` are all those of that row.
    fn add(&self, batch: &RecordBatch, refusals: &[Refusal], refused: &RefusedRow) -> Result<()>;

    /// Takes those noted so far.
    fn keys(&self) -> Result<Option<Vec<ArrayRef>>>;
}

/// Follows what becomes of each change of a subscription.
pub trait Tracking: Send + Sync {
    /// Notes a refused row, if it is a change. Tells whether an earlier run rejected it too.
    fn reject(&self, batch: &RecordBatch, row: usize) -> bool;

    /// For the rows of a web service, in their order.
    fn send(&self, batch: &RecordBatch);

    /// As [`Self::reject`], for the row at this place among those sent.
    fn reject_sent(&self, place: usize) -> bool;
}
