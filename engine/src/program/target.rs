//! What takes the rows of a target with `output`.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::BoxError;

/// A target of the program's own. It is called on threads that may block, and a run waits for it.
pub trait Target: Send + Sync {
    /// Starts a load of rows in this schema.
    fn begin(&self, schema: SchemaRef) -> Result<Box<dyn Load>, BoxError>;

    /// Whether a load that is dropped leaves no trace. A late value that widens an inferred type makes a run drop its
    /// load and begin another. If this is `false`, a run that may do so keeps its rows until it has all of them.
    fn can_start_over(&self) -> bool {
        true
    }
}

/// A load in progress. A run that fails drops it without a commit.
pub trait Load: Send {
    /// Takes the next rows, in order.
    fn write(&mut self, batch: RecordBatch) -> Result<(), BoxError>;

    /// Publishes all rows. The run succeeds if this does.
    fn commit(self: Box<Self>) -> Result<(), BoxError>;
}
