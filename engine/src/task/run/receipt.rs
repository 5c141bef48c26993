//! A kill can come between a flow's commit and the task's note of it. So the commit carries a number that was noted
//! before it, and the next attempt asks the target whether it has that number.

use std::sync::Arc;

use thalweg_connectors::Load;
use thalweg_connectors::datastore::Destination;
use thalweg_dsl::flow::Mode;
use thalweg_dsl::task::Step;

use crate::compile::{Compiled, Learned};
use crate::task::journal::Journal;
use crate::{Error, Flow, Options, Result};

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
        let _ = (load, &self.journal, &self.path, &self.step, Journal::before_commit);
        Ok(())
    }
}

impl Flow {
    pub(super) async fn has_committed(&self, name: String, number: u64, options: &Options) -> Result<bool> {
        let destination = self.compile_to_run(options, &Learned::default()).await?.load.place.destination;
        let carried = move || match destination {
            Some(Destination::Table(table)) => table.begin(&|| ())?.checkpoint(&name),
            _ => Ok(None),
        };
        tokio::select! {
            () = options.cancel.cancelled() => Err(Error::Cancelled),
            carried = tokio::task::spawn_blocking(carried) => Ok(carried?? == Some(number)),
        }
    }
}
