//! What the engine tells of a flow, as plain data.

mod explanation;
mod flow;
mod status;
mod verification;

pub use explanation::{
    Explanation, Filling, MappedColumn, Placement, RunsOn, SourceColumn, SourceExplanation, StepExplanation,
};
pub use flow::{Changes, Extraction, Report, SourceReport, Status, StepReport};
pub use status::SyncStatus;
pub use verification::{DifferentValue, KeyList, KeyedRow, Verification, VerifySettings};
