//! A kill can come between a flow's commit and the task's note of it. So the commit carries a number that was noted
//! before it, and the next attempt asks the target whether it has that number.

use std::sync::Arc;

use thalweg_connectors::datastore::Destination;
use thalweg_connectors::{Load, crash_point};
use thalweg_dsl::flow::Mode;
use thalweg_dsl::task::Step;

use crate::compile::{Compiled, Learned};
use crate::task::journal::Journal;
use crate::{Flow, Options, Result};

#[derive(Debug, Clone)]
pub struct Receipt {
    pub(super) journal: Arc<Journal>,
    pub(super) path: String,
    pub(super) step: Step,
}

impl Receipt {
    /// The flow's receipt, if loading the same rows once more would change the target again.
    pub fn of(flow: &Flow, compiled: &Compiled) -> Option<Self> {
        let (receipt, syntax) = (flow.caller.as_ref()?.receipt.as_ref()?, flow.syntax.as_ref()?);
        // A subscription moves with the commit.
        if compiled.load.replication.is_some() {
            return None;
        }
        let datastore = syntax.target.as_ref()?.datastore.as_ref();
        let mut read = compiled.sources.iter().filter_map(|source| source.table.as_ref());
        let may_read_target = read.any(|found| {
            let is_target = found.object.definition.is_some()
                || found.connection.shown(&found.object.name) == compiled.load.place.shown;
            is_target && datastore.is_some_and(|datastore| thalweg_dsl::same_name(datastore, &found.connection.name))
        });
        let calls = compiled.steps.iter().any(|step| step.kind == "call");
        (matches!(compiled.load.mode, Mode::Append | Mode::History) || may_read_target || calls)
            .then(|| receipt.clone())
    }

    /// Right before the commit.
    pub fn attach(&self, load: &mut dyn Load) -> Result<()> {
        if load.can_carry() {
            let own = load.own_number()?;
            let carried = self.journal.before_commit(&self.path, &self.step, own)?;
            crash_point("task-receipt-noted");
            carried.map_or(Ok(()), |(name, number)| load.carry(&name, number))?;
        }
        Ok(())
    }
}

impl Flow {
    pub(super) async fn has_committed(&self, name: Option<String>, number: u64, options: &Options) -> Result<bool> {
        let learned = Learned::default();
        let destination = self.compile_to_run(options, &learned).await?.load.place.destination;
        let ask = move || {
            let mut load: Box<dyn Load> = match destination {
                Some(Destination::Table(table)) => table.begin(&|| ())?,
                Some(Destination::Stream(target)) => target.begin(&|| ())?,
                None => return Ok(false),
            };
            match name {
                Some(name) => load.checkpoint(&name).map(|carried| carried == Some(number)),
                None => load.was_committed(number),
            }
        };
        Ok(options.cancel.guard_blocking(ask).await??)
    }
}
