//! What the operators of one run share: its counts, its memory and its rejects.

mod calls;
mod clock;
mod ledger;
mod memory;
mod rejects;
mod state;
mod watchers;

pub use ledger::{Counter, StepId, StepInfo, Tally};
pub use memory::Memory;
pub use rejects::{RejectSettings, Rejects};
pub use state::{OnRefusal, Run};
pub use watchers::{Sparing, Tracking};
