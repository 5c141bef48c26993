//! Loads a subscription's changes.

use std::sync::Arc;

use arrow::array::RecordBatch;
use thalweg_connectors::{Load, Transaction, crash_point};

use super::{Begun, Encoding, Loader, Staged};
use crate::changes::{Offer, Replication, Subscribed};
use crate::operators::count::Count;
use crate::plan::lanes::Exec;
use crate::plan::{Slot, order};
use crate::run::Run;
use crate::{Changes, Result};

/// The changes in hand, and the counts of the plan that makes their deletes.
pub struct Replicating {
    offer: Offer,
    apart: Arc<Run>,
}

impl Loader {
    pub(super) fn replicate(mut self, replication: &Arc<Replication>) -> Result<Staged> {
        let mut subscribed = Subscribed::take_turn(replication, &self.run)?;
        let mut target = self.begin()?;
        if !target.load().can_carry() {
            return Err(self.failed("it cannot keep the position of a subscription; load a file or a table"));
        }
        let mut is_empty = subscribed.resume(target.load())?;
        if subscribed.begins_feed() {
            drop(target);
            subscribed.open_feed()?;
            target = self.begin()?;
            is_empty = subscribed.resume(target.load())?;
        }
        if subscribed.is_full() {
            self.spare();
        }
        let mut staged = match subscribed.gather(&self.loading)? {
            None => target.untouched(),
            Some(offer) => {
                self.loading = offer.loading(&self.loading);
                self.run.changes.get_or_init(|| offer.tracker.clone());
                let is_plain = is_empty && offer.is_distinct();
                self.replicating = Some(Replicating { offer, apart: self.run.apart()? });
                self.apply(target, is_plain)?
            }
        };
        subscribed.check(staged.load.is_sent_in_parts())?;
        let is_touched = |changes: Changes| changes.rows_inserted + changes.rows_updated + changes.rows_deleted > 0;
        let touched = staged.changes.map_or(self.run.tally(self.loading.step).rows_in.get() > 0, is_touched);
        staged.subscribed = Some((Box::new(subscribed), touched));
        Ok(staged)
    }

    /// `is_plain` tells that the target has no rows, and that no key repeats.
    fn apply(&self, target: Begun, is_plain: bool) -> Result<Staged> {
        let only_inserts =
            self.loading.merge.as_ref().is_some_and(|merge| merge.surrogate.is_none() && merge.versions.is_none());
        let staged = match target {
            Begun::Table(transaction) if is_plain && only_inserts => self.insert_all(transaction)?,
            target => self.fill(target)?,
        };
        if staged.changes.is_none() {
            self.send_deletes(&*staged.load)?;
        }
        // A delete counts where the source sent it. One that a filter made has counted as filtered.
        if let Some(Replicating { offer, apart }) = &self.replicating {
            let ((source, sent), target) = (offer.source_deletes(), self.run.tally(self.loading.step));
            let made = apart.tally(self.loading.step).rows_in.get();
            self.run.tally(source).rows_out.add(sent);
            // A web service's rows are counted as it accepts them.
            target.rows_in.add(if staged.changes.is_some() { sent } else { made });
            let loaded = target.rows_out.get() + sent;
            target.rows_out.reset();
            target.rows_out.add(loaded.saturating_sub(made));
        }
        Ok(staged)
    }

    fn insert_all(&self, transaction: Box<dyn Transaction>) -> Result<Staged> {
        crash_point("load-begun");
        let changes = Changes { rows_inserted: self.write_flow(&*transaction)?, ..Changes::default() };
        Ok(Staged::new(transaction, Some(changes)))
    }

    /// For when the flow's rows are read: those that delete their keys.
    pub(super) fn deletes(&self) -> Result<Option<Exec>> {
        let Some(Replicating { offer, apart }) = &self.replicating else { return Ok(None) };
        let plan = offer.deletes(&self.loading).map(|plan| plan.count(Count::Entering(self.loading.step)));
        plan.map(|plan| plan.build(plan.slots.clone(), apart)).transpose()
    }

    fn send_deletes(&self, load: &dyn Load) -> Result<()> {
        let Some(deletes) = self.deletes()?.map(order::gather) else { return Ok(()) };
        let positions = Slot::positions(self.loading.written.iter().chain(&self.loading.tag), &deletes.schema())?;
        let run = self.run.clone();
        let write = move |encoding: &mut Encoding, batch: RecordBatch| {
            let rest = encoding.write_known(&batch.project(&positions)?)?;
            run.changes.get().inspect(|changes| changes.send(&rest));
            Ok(())
        };
        self.write_with(&deletes, || load.deleter().ok_or_else(|| self.failed("it takes no deletes")), write)
    }
}

impl Begun {
    fn load(&mut self) -> &mut dyn Load {
        match self {
            Self::Table(transaction) => &mut **transaction,
            Self::Stream(load) => &mut **load,
        }
    }

    fn untouched(self) -> Staged {
        match self {
            Self::Table(transaction) => Staged::new(transaction, Some(Changes::default())),
            Self::Stream(load) => Staged::new(load, None),
        }
    }
}
