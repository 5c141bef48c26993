//! A kill can come between a flow's commit and the task's note of it. So the commit carries a number that was noted
//! before it, and the next attempt asks the target whether it has that number.

use std::sync::Arc;

use thalweg_connectors::datastore::Destination;
use thalweg_connectors::{Load, crash_point};
use thalweg_dsl::task::Step;

use crate::compile::Learned;
use crate::flow::Receipt;
use crate::steps::target::Place;
use crate::task::journal::Journal;
use crate::{Flow, Options, Result};

#[derive(Debug, Clone)]
pub struct StepReceipt {
    pub(super) journal: Arc<Journal>,
    pub(super) path: String,
    pub(super) step: Step,
}

impl Receipt for StepReceipt {
    fn attach(&self, load: &mut dyn Load) -> Result<()> {
        if load.can_carry() {
            let own = load.own_number()?;
            let carried = self.journal.before_commit(&self.path, &self.step, own)?;
            crash_point("task-receipt-noted");
            carried.map_or(Ok(()), |(name, number)| load.carry(&name, number))?;
        }
        Ok(())
    }
}

impl StepReceipt {
    /// Whether the commit that an earlier attempt noted has happened.
    pub(super) async fn has_committed(
        &self,
        flow: &Flow,
        name: Option<String>,
        number: u64,
        options: &Options,
    ) -> Result<bool> {
        let learned = Learned::default();
        let Place { destination, shown, .. } = flow.compile_to_run(options, &learned).await?.load.place;
        let ask = move || -> thalweg_connectors::Result<Option<bool>> {
            let mut load: Box<dyn Load> = match destination {
                Some(Destination::Table(table)) => table.begin(&|| ())?,
                Some(Destination::Stream(target)) => target.begin(&|| ())?,
                None => return Ok(Some(false)),
            };
            match name {
                Some(name) if load.may_have_lost(&name, number)? => Ok(None),
                Some(name) => Ok(Some(load.checkpoint(&name)? == Some(number))),
                None => load.was_committed(number).map(Some),
            }
        };
        options.cancel.guard_blocking(ask).await??.ok_or_else(|| self.journal.commit_in_doubt(&self.path, &shown))
    }
}
