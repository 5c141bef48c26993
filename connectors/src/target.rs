//! Where rows go. A target stages all that it is given, and publishes it in one step.

use std::fmt::Debug;

use arrow::array::RecordBatch;

use crate::{Error, Refusal, Result};

pub trait Target: Debug + Send + Sync {
    /// Waits until no other run writes this target, and clears what a killed run left behind.
    /// Calls `waiting` first if it has to wait.
    fn begin(&self, waiting: &dyn Fn()) -> Result<Box<dyn Load>>;

    /// For a target whose rows another machine can encode. It touches nothing.
    fn packer(&self) -> Option<Box<dyn Packer>> {
        None
    }
}

/// A load in progress. Dropped without a commit, it leaves the target as it was.
pub trait Load: Send {
    /// Each thread takes one.
    fn encoder(&self) -> Result<Box<dyn Encoder>>;

    /// Appends a part that this target's [`Packer`] made.
    fn add_packed(&self, _part: &[u8]) -> Result<()> {
        Err(Error::Failed { action: "write", object: "the target".into(), cause: "it takes no encoded rows".into() })
    }

    /// For a keyed target that only takes rows: an encoder whose rows delete their keys.
    fn deleter(&self) -> Option<Box<dyn Encoder>> {
        None
    }

    /// Whether its commit can carry a number. What goes into a pipe cannot.
    fn can_carry(&self) -> bool {
        false
    }

    /// The number that the last commit carried under this name. It is asked before any row is read or written.
    fn checkpoint(&mut self, _name: &str) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Whether a commit may have carried this number, although [`Self::checkpoint`] does not give it, because the target
    /// was changed by other hands.
    fn may_have_lost(&mut self, _name: &str, _number: u64) -> Result<bool> {
        Ok(false)
    }

    /// If it [can](Self::can_carry): makes the commit carry this number, atomically with the rows, and even if no row
    /// changes.
    fn carry(&mut self, _name: &str, _number: u64) -> Result<()> {
        Ok(())
    }

    /// If this user may not keep a carried number: one by which the target will know the commit anyway.
    fn own_number(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Whether the earlier load with this [own number](Self::own_number) was committed.
    fn was_committed(&mut self, _number: u64) -> Result<bool> {
        Ok(false)
    }

    /// Whether the target has no rows, as far as that is quick to tell. It is asked before any is read or written.
    fn is_known_empty(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Writes out the rows that were kept in memory for want of more. A target of many files calls this.
    fn write_gathered(&self) -> Result<()> {
        Ok(())
    }

    /// Whether it cannot take rows back, as a web service cannot. Then [`Self::send_next`] comes before the commit.
    fn is_sent_in_parts(&self) -> bool {
        false
    }

    /// Sends some of the appended rows for good, until none are left.
    fn send_next(&mut self) -> Result<Option<Sent>> {
        Ok(None)
    }

    /// Publishes the appended parts, atomically and durably.
    fn commit(self: Box<Self>) -> Result<()>;

    /// Commits, and tells of any upkeep after that which failed.
    fn commit_with_notes(self: Box<Self>) -> Result<Vec<String>> {
        self.commit().map(|()| Vec::new())
    }
}

/// What became of some rows.
#[derive(Debug, Default)]
pub struct Sent {
    pub accepted: u64,
    /// Left out, because a failed run had got them accepted.
    pub earlier: u64,
    /// Each with its number among the appended rows, as a JSON object, and with the reason.
    pub refused: Vec<(usize, String, String)>,
}

/// Does the costly part of writing, on the thread that produced the rows.
pub trait Encoder: Send {
    /// Takes rows in the target's columns and types. Leaves out, and returns, those that the target cannot hold.
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>>;

    /// Whether it holds enough to end its part before the unit ends. Several parts wait for a slow target.
    fn is_full(&self) -> bool {
        false
    }

    /// Ends the rows written since the last call, which may be none.
    fn finish(&mut self) -> Result<Part>;
}

/// Appends encoded rows to the staged output. One thread calls the parts of a load, in the order of their rows.
pub type Part = Box<dyn FnOnce() -> Result<()> + Send>;

/// As an [`Encoder`], but its parts are bytes, which can travel to the load.
pub trait Packer: Send {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>>;

    fn finish(&mut self) -> Result<Vec<u8>>;
}
