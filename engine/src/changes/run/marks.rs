//! What a subscription remembers of each key. All that follows from it is done with the plan's own operators, and so
//! spills as they do.
//!
//! A mark has a key, its order, and one more value. A snapshot and a watermark compare their rows with the *digests* of
//! those that were read last. The *roll* has each key that was ever passed on, and whether that was as a delete.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::logical_expr::Operator;
use thalweg_connectors::value::{Rounding, convert};
use thalweg_dsl::flow::JoinKind;

use super::Subscribed;
use crate::changes::capture::{Capture, Method};
use crate::changes::kept::{self, Kept};
use crate::changes::reading::columns;
use crate::changes::store::{Attachment, State};
use crate::expression::Expression;
use crate::operators::join::Join;
use crate::plan::{self, Plan, Slot, lanes};
use crate::{Error, Result};

/// Each run with changes adds a file to the roll, until there are so many, or twice as many marks as in the first.
const MOST_FILES: usize = 32;

/// Marks in columns of their own, so that they can stand beside the changes.
pub struct Marks {
    pub plan: Plan,
    capture: Arc<Capture>,
    /// Each of the changes' columns, with its twin here.
    twins: Vec<(Slot, Slot)>,
    may_repeat: bool,
}

impl Marks {
    /// These rows, which have the slots and one row for each key.
    pub fn of(rows: &Plan, slots: &[Slot], capture: &Arc<Capture>) -> Self {
        let twins = twins(slots);
        let plan = rows
            .project(capture.step, twins.iter().map(|(own, twin)| (twin.clone(), Expression::column(own))).collect());
        Self { plan, capture: capture.clone(), twins, may_repeat: false }
    }

    /// The marks' values for those of the changes' columns that they have.
    pub fn values(&self, slots: &[Slot]) -> Vec<Expression> {
        let twin = |slot: &Slot| self.twins.iter().find(|(own, _)| own == slot);
        slots.iter().filter_map(twin).map(|(_, twin)| Expression::column(twin)).collect()
    }

    /// The last of each key.
    pub fn latest(self) -> Self {
        if !self.may_repeat {
            return self;
        }
        let plan = self.plan.latest(self.capture.step, self.values(&self.capture.key), Vec::new());
        Self { plan, may_repeat: false, ..self }
    }

    /// The last of each key that has a row.
    pub fn alive(self) -> Self {
        let (step, deletes) = (self.capture.step, self.values(std::slice::from_ref(&self.capture.hidden.deletes)));
        let latest = self.latest();
        Self { plan: deletes.iter().fold(latest.plan, |plan, deletes| plan.filter(step, &deletes.not())), ..latest }
    }

    /// The rows whose key has no mark with which they meet these conditions.
    pub fn sift(&self, rows: &Plan, conditions: impl IntoIterator<Item = Expression>) -> Plan {
        let same = equal(&columns(&self.capture.key), &self.values(&self.capture.key));
        let condition = Expression::all(&Vec::from_iter(same.into_iter().chain(conditions)));
        Join::new(self.capture.step, JoinKind::Anti).of(rows, &self.plan, &condition)
    }
}

fn twins(slots: &[Slot]) -> Vec<(Slot, Slot)> {
    slots.iter().map(|slot| (slot.clone(), Slot::hidden(slot.ty().clone()))).collect()
}

/// Pair by pair.
pub fn equal(left: &[Expression], right: &[Expression]) -> Vec<Expression> {
    left.iter().zip(right).map(|(left, right)| left.compare(Operator::Eq, right)).collect()
}

impl Capture {
    /// The columns of a mark that has this last value.
    pub(super) fn mark(&self, last: &Slot) -> Vec<Slot> {
        let order = self.order.iter().filter(|slot| !self.key.contains(slot));
        self.key.iter().chain(order).chain([last]).cloned().collect()
    }
}

impl Subscribed {
    pub(super) fn digests(&self) -> Marks {
        let files = self.old.iter().flat_map(|old| &old.digests).chain(&self.record.doubts);
        self.read_marks(files.cloned().collect(), &self.capture().hidden.digest)
    }

    /// A snapshot's digests have all of its keys, so it needs no other roll.
    pub(super) fn roll(&self) -> Marks {
        if let Method::Snapshot = self.capture().method {
            return self.digests();
        }
        let files = self.old.iter().flat_map(|old| &old.roll).chain(&self.record.doubts);
        self.read_marks(files.cloned().collect(), &self.capture().hidden.deletes)
    }

    fn read_marks(&self, files: Vec<Attachment>, last: &Slot) -> Marks {
        let (capture, may_repeat) = (self.capture().clone(), files.len() > 1);
        let (twins, rows) = (twins(&capture.mark(last)), files.iter().map(|file| file.rows).sum());
        let slots = Vec::from_iter(twins.iter().map(|(_, twin)| twin.clone()));
        let (folder, name) = (self.folder.clone(), self.record.name.clone());
        let plan = kept::replay(slots.clone(), rows, move || {
            let (folder, slots, name) = (folder.clone(), slots.clone(), name.clone());
            let batches = files.clone().into_iter().flat_map(move |file| folder.rows(&file));
            Box::new(batches.map(move |batch| in_types(&batch?, &slots, &name)))
        });
        Marks { plan, capture, twins, may_repeat }
    }

    /// Makes these rows the ones that the next run compares with.
    pub(super) fn note_digests(&self, state: &mut State, rows: &Arc<Kept>) -> Result<()> {
        let digest = &self.capture().hidden.digest;
        let sum = rows.sum(digest)?;
        if state.digests.is_none() || state.sum != sum {
            (state.digests, state.sum) = (Some(self.attach_marks(rows, digest)?), sum);
        }
        Ok(())
    }

    pub(super) fn enroll(&self, state: &mut State, rows: &Arc<Kept>) -> Result<()> {
        let (capture, roll) = (self.capture(), &mut state.roll);
        if rows.rows() == 0 {
            return Ok(());
        }
        roll.push(self.attach_marks(rows, &capture.hidden.deletes)?);
        if roll.len() > MOST_FILES
            || roll.len() > 2 && roll.iter().map(|file| file.rows).sum::<u64>() > 2 * roll[0].rows
        {
            // A delete with an order must hold against what comes late.
            let all = self.read_marks(std::mem::take(roll), &capture.hidden.deletes);
            let Marks { plan, twins, .. } = if capture.order.is_empty() { all.alive() } else { all.latest() };
            let slots = Vec::from_iter(twins.into_iter().map(|(_, twin)| twin));
            roll.push(self.folder.attach_rows(&slots, kept::batches(&plan, &slots, &self.run.apart()?)?)?);
        }
        Ok(())
    }

    /// Marks for changes that may or may not reach the target: no digest equals theirs, and their keys count as there.
    pub(super) fn attach_doubts(&self, rows: &Arc<Kept>) -> Result<Attachment> {
        let (capture, hidden) = (self.capture(), &self.capture().hidden);
        let (last, value) = match capture.method {
            Method::Snapshot => (&hidden.digest, Expression::integer(0).convert(hidden.digest.ty())),
            _ => (&hidden.deletes, Expression::boolean(false)),
        };
        let (slots, of) = (capture.mark(last), |slot: &Slot| match slot == last {
            true => (slot.clone(), value.clone()),
            false => (slot.clone(), Expression::column(slot)),
        });
        let marks = rows.plan().project(capture.step, slots.iter().map(of).collect());
        self.folder.attach_rows(&slots, kept::batches(&marks, &slots, &self.run)?)
    }

    fn attach_marks(&self, rows: &Arc<Kept>, last: &Slot) -> Result<Attachment> {
        let slots = self.capture().mark(last);
        self.folder
            .attach_rows(&slots.clone(), Box::new(rows.batches().map(move |batch| kept::picked(&batch?, &slots))))
    }
}

fn in_types(batch: &RecordBatch, slots: &[Slot], subscription: &str) -> Result<RecordBatch> {
    let converted = |(values, slot): (&ArrayRef, &Slot)| {
        let converted = convert(values, slot.ty(), Rounding::Refuse);
        let Some(fault) = converted.faults.first() else { return Ok(converted.values) };
        let value = fault.value.as_deref().unwrap_or_default();
        let cause = format!(
            "an earlier run read `{value}`, which is no {}; if the type has to change, delete the subscription",
            slot.ty()
        );
        Err(Error::Failed { what: format!("cannot go on with the subscription {subscription}"), cause })
    };
    lanes::batch(
        &plan::schema(slots),
        batch.columns().iter().zip(slots).map(converted).collect::<Result<_>>()?,
        batch.num_rows(),
    )
}
