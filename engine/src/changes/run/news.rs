//! Of the rows that were read, those that earlier runs have not had.

use std::slice;
use std::sync::Arc;

use datafusion::logical_expr::Operator;
use thalweg_connectors::value::text_at;

use super::Subscribed;
use super::marks::Marks;
use crate::Result;
use crate::changes::capture::Method;
use crate::changes::kept::Kept;
use crate::changes::reading::{Reading, columns, lacks_time};
use crate::changes::store::{State, Wish};
use crate::changes::watermark;
use crate::expression::Expression;
use crate::plan::{Plan, Slot};

impl Subscribed {
    pub(super) fn news(&self, rows: &Plan, carried: &[Slot]) -> Result<Arc<Kept>> {
        let all = || Kept::all(rows, carried.to_vec(), &self.run);
        let Some(old) = self.earlier() else { return all() };
        match self.capture().method {
            Method::Log(_) => self.unless_late(all()?, old),
            Method::Window | Method::Snapshot => {
                self.unless_outdated(Kept::all(&self.changed(rows, old), carried.to_vec(), &self.run)?)
            }
            Method::Feed(..) => all(),
        }
    }

    /// The rows that are not as they were read last.
    fn changed(&self, rows: &Plan, old: &State) -> Plan {
        let (capture, marks) = (self.capture(), self.digests().latest());
        // Digests of other columns or types all differ, and what is appended twice stays.
        let are_void = old.digested != self.digested() || self.record.wish == Some(Wish::Keep);
        let (compared, operator) = match are_void && self.replication.key.is_empty() {
            true => (&capture.order[..], Operator::IsNotDistinctFrom),
            false => (slice::from_ref(&capture.hidden.digest), Operator::Eq),
        };
        let pairs = columns(compared).into_iter().zip(marks.values(compared));
        marks.sift(rows, pairs.map(|(new, old)| new.compare(operator, &old)))
    }

    /// The changes that are not older than what their keys have had.
    fn unless_late(&self, changes: Arc<Kept>, old: &State) -> Result<Arc<Kept>> {
        let order = &self.capture().order;
        let Some(least) = order.first().map(|first| changes.extreme(first, false)).transpose()?.flatten() else {
            return Ok(changes);
        };
        let [least, high] =
            [text_at(&least, 0), old.window.high.clone()].map(|value| watermark::constant(&value?, order[0].ty()));
        if least.zip(high).is_some_and(|(least, high)| watermark::exceeds(&least, &high)) {
            return Ok(changes);
        }
        let roll = self.roll();
        let pairs = columns(order).into_iter().zip(roll.values(order));
        let is_older = pairs.rev().fold(Expression::boolean(false), |rest, (new, old)| {
            let only_new_is_null = Expression::all(&[new.is_null(), old.is_null().not()]);
            let by_rest = Expression::all(&[new.compare(Operator::IsNotDistinctFrom, &old), rest]);
            Expression::any(&[new.compare(Operator::Lt, &old), only_new_is_null, by_rest])
        });
        self.only(&changes, &roll, [is_older])
    }

    /// A row without a time is read by every run, also once a newer one of its key has left the window.
    fn unless_outdated(&self, changes: Arc<Kept>) -> Result<Arc<Kept>> {
        let capture = self.capture();
        if !capture.rereads_oldest() || changes.rows() == 0 {
            return Ok(changes);
        }
        let (time, is_untimed) = (&capture.order[..1], lacks_time(&Expression::column(&capture.order[0])));
        if Kept::all(&changes.plan().filter(capture.step, &is_untimed), [], &self.run.apart()?)?.rows() == 0 {
            return Ok(changes);
        }
        let unless_timed_in =
            |marks: Marks| self.only(&changes, &marks, [is_untimed.clone(), lacks_time(&marks.values(time)[0]).not()]);
        let sure = unless_timed_in(self.roll().latest())?;
        if capture.flag.is_some() || sure.rows() == changes.rows() {
            return Ok(sure);
        }
        // Unlike a log's row, a watermark's may have lost its time. Only the rows before the window tell.
        let reading = Reading { conditions: self.replication.told.clone(), ..Reading::default() };
        let slots = capture.mark(&capture.hidden.deletes);
        let whole = Kept::all(&capture.read(&reading), slots.clone(), &self.run)?;
        unless_timed_in(Marks::of(&whole.plan(), &slots, capture))
    }

    fn only(
        &self,
        changes: &Arc<Kept>,
        marks: &Marks,
        dropped: impl IntoIterator<Item = Expression>,
    ) -> Result<Arc<Kept>> {
        Kept::all(&marks.sift(&changes.plan(), dropped), changes.slots.clone(), &self.run)
    }
}
