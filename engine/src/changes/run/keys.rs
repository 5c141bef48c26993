//! The keys that the source has: those that it has lost without a word, and those that the target cannot tell apart.

use std::slice;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::filter_record_batch;
use thalweg_connectors::value::text_at;
use thalweg_dsl::Type;
use thalweg_dsl::flow::{JoinKind, Mode};

use super::marks::equal;
use super::{Subscribed, counted};
use crate::changes::capture::Method;
use crate::changes::kept::{self, Kept};
use crate::changes::reading::columns;
use crate::changes::store::RequestKind;
use crate::expression::Expression;
use crate::operators::join::Join;
use crate::plan::{Plan, Slot};
use crate::steps::target::Loading;
use crate::{Error, Result};

impl Subscribed {
    /// The keys to delete because the source no longer has them, if there are any.
    pub(super) fn lost_keys(
        &self,
        news: &Arc<Kept>,
        seen: Option<&Arc<Kept>>,
        loading: &Loading,
    ) -> Result<Option<Arc<Kept>>> {
        let capture = self.capture();
        let was_emptied = self.delivered.as_ref().is_some_and(|delivered| delivered.was_emptied());
        let present = match (&capture.method, seen) {
            (Method::Snapshot, Some(seen)) => {
                self.check_inner_rejects()?;
                let sum = seen.sum(&capture.hidden.digest)?;
                let is_as_before = self.record.doubts.is_empty() && self.earlier().is_some_and(|old| old.sum == sum);
                if news.rows() == 0 && is_as_before {
                    return Ok(None);
                }
                seen
            }
            (Method::Feed(..), _)
                if was_emptied && loading.mode == Mode::Upsert && self.earlier().is_some_and(|old| old.is_partial) =>
            {
                return Err(self.failed(
                    "the source was truncated, and after `start: now` it is not known which of the target's rows came from it; \
                     `mode: mirror` deletes them all",
                ));
            }
            (Method::Feed(..), _) if was_emptied || self.kind == RequestKind::Full => news,
            _ if self.kind == RequestKind::Full && loading.merge.as_ref().is_some_and(|merge| !merge.ends_missing) => {
                return self.check_none_vanished(news, loading.mode).map(|()| None);
            }
            _ => return Ok(None),
        };
        let vanished = self.vanished(present)?;
        let tally = self.run.tally(capture.step);
        if vanished.rows() > 0 && tally.rows_in.get() + tally.pruned.get() == 0 && !capture.may_be_empty {
            return Err(self.failed(
                "the source has no rows, which would empty the target; if that is meant, give it `empty: allow`",
            ));
        }
        Ok((vanished.rows() > 0).then_some(vanished))
    }

    /// For a reset of a log or a watermark. Their old rows are often cleared away, and then only the target has them.
    fn check_none_vanished(&self, present: &Arc<Kept>, mode: Mode) -> Result<()> {
        let vanished = self.vanished(present)?;
        let Some(example) = self.first_key(&vanished, &self.capture().key)? else { return Ok(()) };
        let ends = if mode == Mode::History {
            "`missing: close` closes their versions"
        } else {
            "`mode: mirror` deletes their rows"
        };
        Err(self.failed(format!(
            "it lacks {} that earlier runs have read, such as `{example}`, and does not tell whether those were deleted \
             or only archived.\n{ends}. After `thalweg subscriptions delete {}`, a run loads everything and leaves them.",
            counted(vanished.rows(), "key"),
            self.record.name
        )))
    }

    /// A row that a nested flow refuses would pass for deleted.
    fn check_inner_rejects(&self) -> Result<()> {
        let capture = self.capture();
        let mut inner = self.run.tallies().take(capture.inner.end).skip(capture.inner.start);
        let Some((step, _)) = inner.find(|(_, tally)| tally.rejected.get() > 0) else { return Ok(()) };
        Err(capture.unknown_key(&self.run, &format!("`{}` refused it, within the source", step.name)))
    }

    /// The keys of the roll that are not `present`. Fails if one of these repeats.
    pub(super) fn vanished(&self, present: &Arc<Kept>) -> Result<Arc<Kept>> {
        let (capture, roll, is_old) = (self.capture(), self.roll().alive(), Slot::hidden(Type::Boolean));
        let (key, slots) = (&capture.key, [&capture.key[..], slice::from_ref(&is_old)].concat());
        let side = |plan, key: Vec<Expression>, is_old| (plan, [key, vec![Expression::boolean(is_old)]].concat());
        let both = vec![side(roll.plan.clone(), roll.values(key), true), side(present.plan(), columns(key), false)];
        let latest = Plan::union(capture.step, &slots, both).latest(capture.step, columns(key), Vec::new());
        let (vanished, mut distinct) = (Kept::new(key.clone(), &self.run), 0);
        for batch in kept::batches(&latest, &slots, &self.run.apart()?)? {
            let batch = batch?;
            let is_old = batch.column(key.len()).as_boolean();
            distinct += is_old.false_count() as u64;
            vanished.push(&filter_record_batch(&batch, is_old)?)?;
        }
        if distinct == present.rows() { Ok(vanished) } else { Err(self.repeated_key(present)?) }
    }

    fn repeated_key(&self, present: &Arc<Kept>) -> Result<Error> {
        let key = self.rivals(&present.plan(), &self.capture().key)?.map(|[key, _]| key).unwrap_or_default();
        Ok(self.failed(format!(
            "two rows have the key `{key}`, and it cannot be told which holds; mend that, or add to `changes.key`"
        )))
    }

    /// The source's keys that have a row after this run, whose marks are `rows`. The target's key is in these columns.
    pub(super) fn keys_after(&self, rows: &Arc<Kept>, target_key: &[Slot]) -> Plan {
        let (capture, mut plan) = (self.capture(), rows.plan());
        let (step, deletes) = (capture.step, &capture.hidden.deletes);
        if self.earlier().is_some() && !matches!(capture.method, Method::Snapshot) {
            let (roll, slots) = (self.roll(), [&capture.key[..], slice::from_ref(deletes)].concat());
            let both = vec![(roll.plan.clone(), roll.values(&slots)), (plan, columns(&slots))];
            plan = Plan::union(step, &slots, both).latest(step, columns(&capture.key), Vec::new());
        }
        self.replication.keyed(plan.filter(step, &Expression::column(deletes).not()), step, target_key, true)
    }

    /// Fails if the target's key makes one of two keys that the source has.
    pub(super) fn check_keys_stay_apart(&self, rows: &Arc<Kept>) -> Result<()> {
        let key = self.replication.key_slots();
        let Some([one, other]) = self.rivals(&self.keys_after(rows, &key), &key)? else { return Ok(()) };
        let unseen = match (&self.capture().method, &self.capture().flag) {
            (Method::Window, None) => ". A watermark sees no deletes: if one of them is gone, reset the subscription",
            _ => "",
        };
        Err(self.failed(format!(
            "`{one}` and `{other}` give one key of the target, [{}], so a change of either would hit the other's row; \
             delete one in the source, or choose a `key` for the target that keeps them apart{unseen}",
            self.replication.terms.key.join(", ")
        )))
    }

    /// The source's keys of two rows that are equal in these columns, if there are any.
    fn rivals(&self, rows: &Plan, columns_alike: &[Slot]) -> Result<Option<[String; 2]>> {
        let (step, key, run) = (self.capture().step, &self.capture().key, self.run.apart()?);
        let (numbered, number) = rows.numbered();
        let slots = [&key[..], columns_alike, slice::from_ref(&number)].concat();
        let all = Kept::all(&numbered, slots.clone(), &run)?;
        let last = Kept::all(&all.plan().latest(step, columns(columns_alike), Vec::new()), slots.clone(), &run)?;
        if last.rows() == all.rows() {
            return Ok(None);
        }
        let twins: Vec<Slot> = slots.iter().map(|slot| Slot::hidden(slot.ty().clone())).collect();
        let last = last.plan().project(step, twins.iter().cloned().zip(columns(&slots)).collect());
        let mut conditions = equal(&columns(&slots[key.len()..]), &columns(&twins[key.len()..]));
        conditions.last_mut().into_iter().for_each(|is_same_row| *is_same_row = is_same_row.not());
        let pairs = Join::new(step, JoinKind::Inner).of(&all.plan(), &last, &Expression::all(&conditions));
        let pairs = Kept::all(&pairs, key.iter().chain(&twins[..key.len()]).cloned(), &run)?;
        Ok(self.first_key(&pairs, key)?.zip(self.first_key(&pairs, &twins[..key.len()])?).map(Into::into))
    }

    /// `id = 7, region = EU`, from these columns of the first row.
    fn first_key(&self, rows: &Arc<Kept>, slots: &[Slot]) -> Result<Option<String>> {
        let Some(batch) = rows.batches().next() else { return Ok(None) };
        let part = |(slot, values): (&Slot, &ArrayRef)| {
            format!("{} = {}", slot.name(), text_at(values, 0).unwrap_or_default())
        };
        let values = kept::picked(&batch?, slots)?;
        Ok(Some(self.capture().key.iter().zip(values.columns()).map(part).collect::<Vec<_>>().join(", ")))
    }
}
