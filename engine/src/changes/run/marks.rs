//! What a subscription remembers of each key, and what follows from that. It is all done with the plan's own operators,
//! so it spills as they do.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{SortOptions, concat, concat_batches, sort_limit};
use arrow::datatypes::Int64Type;
use datafusion::logical_expr::Operator;
use thalweg_connectors::value::{Rounding, convert, text_at};
use thalweg_dsl::Type;
use thalweg_dsl::flow::JoinKind;

use super::Subscribed;
use crate::changes::capture::Method;
use crate::changes::kept::{self, Batches, Kept};
use crate::changes::reading::{Reading, columns, lacks_time};
use crate::changes::store::Attachment;
use crate::expression::Expression;
use crate::operators::join::Join;
use crate::operators::join::index::{KeyIndex, NONE};
use crate::plan::{self, Plan, Slot, lanes};
use crate::{Error, Result};

impl Subscribed {
    /// The columns of a mark: the key first. A log without an order needs none.
    pub(super) fn mark_slots(&self) -> Vec<Slot> {
        let capture = self.capture();
        let last = match capture.method {
            Method::Log(_) if capture.order.is_empty() => return Vec::new(),
            Method::Log(_) => None,
            Method::Window | Method::Snapshot => Some(&capture.hidden.digest),
            Method::Feed(..) => Some(&capture.hidden.deletes),
        };
        let order = capture.order.iter().filter(|slot| !capture.key.contains(slot));
        capture.key.iter().chain(order).chain(last).cloned().collect()
    }

    pub(super) fn old_marks(&self) -> Vec<Attachment> {
        self.old.iter().flat_map(|old| &old.marks).chain(&self.record.doubts).cloned().collect()
    }

    /// All marks of these files, in these columns and their types.
    fn read_marks(&self, marks: &[Attachment], slots: &[Slot]) -> Plan {
        let (folder, rows) = (self.folder.clone(), marks.iter().map(|marks| marks.rows).sum());
        let (marks, slots, name) = (marks.to_vec(), slots.to_vec(), self.record.name.clone());
        kept::replay(slots.clone(), rows, move || {
            let (folder, slots, name) = (folder.clone(), slots.clone(), name.clone());
            let batches = marks.clone().into_iter().flat_map(move |marks| folder.rows(&marks));
            Box::new(batches.map(move |batch| in_types(&batch?, &slots, &name)))
        })
    }

    /// The latest mark of each key that has a row, or whose delete must hold against a late file.
    pub(super) fn latest_marks(&self, marks: &[Attachment], slots: &[Slot]) -> Plan {
        let (capture, mut plan) = (self.capture(), self.read_marks(marks, slots));
        let own = |of: &[Slot]| columns(&self.among(of, slots));
        if marks.len() > 1 {
            plan = plan.latest(capture.step, own(&capture.key), own(&capture.order));
        }
        let deletes = own(std::slice::from_ref(&capture.hidden.deletes));
        deletes.iter().fold(plan, |plan, deletes| plan.filter(capture.step, &deletes.not()))
    }

    /// Columns for the marks beside those of the changes.
    fn twins(&self) -> Vec<Slot> {
        self.mark_slots().iter().map(|slot| Slot::hidden(slot.ty().clone())).collect()
    }

    /// The twins of those columns that a mark has.
    fn among(&self, slots: &[Slot], twins: &[Slot]) -> Vec<Slot> {
        let own = self.mark_slots();
        slots.iter().filter_map(|slot| Some(twins[own.iter().position(|own| own == slot)?].clone())).collect()
    }

    /// The rows that have no mark with the same values in these columns.
    pub(super) fn unlike_marks(&self, rows: &Plan, compared: &[Slot]) -> Plan {
        let twins = self.twins();
        let marks = self.latest_marks(&self.old_marks(), &twins);
        let pairs = columns(compared).into_iter().zip(columns(&self.among(compared, &twins)));
        // Nothing but a change time can be NULL.
        let is_time = |value: &Expression| self.capture().order.iter().any(|slot| value.as_column() == Some(slot));
        let same = pairs.map(|(new, old)| {
            new.compare(if is_time(&new) { Operator::IsNotDistinctFrom } else { Operator::Eq }, &old)
        });
        self.without(rows, &marks, &twins, same.collect())
    }

    /// The changes that are not older than what their keys have had.
    pub(super) fn not_before_marks(&self, rows: &Plan) -> Plan {
        let (order, twins) = (&self.capture().order, self.twins());
        let pairs = columns(order).into_iter().zip(columns(&self.among(order, &twins)));
        let is_older = pairs.rev().fold(Expression::boolean(false), |rest, (new, old)| {
            let only_new_is_null = Expression::all(&[new.is_null(), old.is_null().not()]);
            let by_rest = Expression::all(&[new.compare(Operator::IsNotDistinctFrom, &old), rest]);
            Expression::any(&[new.compare(Operator::Lt, &old), only_new_is_null, by_rest])
        });
        self.without(rows, &self.read_marks(&self.old_marks(), &twins), &twins, vec![is_older])
    }

    /// All changes but those that have no order although their keys have had one.
    pub(super) fn not_resurfaced(&self, rows: &Plan) -> Plan {
        let twins = self.twins();
        self.not_hidden_by(rows, &self.read_marks(&self.old_marks(), &twins), &twins)
    }

    /// All changes but those that have no order although the source has a row of their key with one. Reads all of it.
    pub(super) fn not_outdated(&self, rows: &Plan) -> Result<Plan> {
        let (capture, twins) = (self.capture(), self.twins());
        let own: Vec<Slot> = self.mark_slots().into_iter().filter(|slot| *slot != capture.hidden.digest).collect();
        let reading = Reading { conditions: self.replication.told.clone(), ..Reading::default() };
        let whole = Kept::all(&capture.read(&reading), own.clone(), &self.run)?;
        let latest = whole.plan().project(capture.step, twins.iter().cloned().zip(columns(&own)).collect());
        Ok(self.not_hidden_by(rows, &latest, &twins))
    }

    fn not_hidden_by(&self, rows: &Plan, marks: &Plan, twins: &[Slot]) -> Plan {
        let first = &self.capture().order[..1];
        let (new, old) = (Expression::column(&first[0]), Expression::column(&self.among(first, twins)[0]));
        self.without(rows, marks, twins, vec![lacks_time(&new), lacks_time(&old).not()])
    }

    fn without(&self, rows: &Plan, marks: &Plan, twins: &[Slot], conditions: Vec<Expression>) -> Plan {
        let capture = self.capture();
        let keys =
            columns(&capture.key).into_iter().zip(columns(twins)).map(|(new, old)| new.compare(Operator::Eq, &old));
        Join::new(capture.step, JoinKind::Anti).of(
            rows,
            marks,
            &Expression::all(&Vec::from_iter(keys.chain(conditions))),
        )
    }

    /// The marked keys that are not among those `seen`. Fails if one of these repeats.
    pub(super) fn vanished(&self, seen: &Arc<Kept>, marks: &[Attachment]) -> Result<Arc<Kept>> {
        let (capture, run, is_old) = (self.capture(), self.run.apart()?, Slot::hidden(Type::Boolean));
        let slots = [&capture.key[..], std::slice::from_ref(&is_old)].concat();
        let side = |plan: Plan, is_old| (plan, [columns(&capture.key), vec![Expression::boolean(is_old)]].concat());
        let both = vec![side(self.latest_marks(marks, &self.mark_slots()), true), side(seen.plan(), false)];
        let latest = Plan::union(capture.step, &slots, both).latest(capture.step, columns(&capture.key), Vec::new());
        let (vanished, mut distinct) = (Kept::new(capture.key.clone(), &self.run), 0);
        for batch in kept::batches(&latest, &slots, &run)? {
            let batch = batch?;
            let is_old = batch.column(capture.key.len()).as_boolean();
            distinct += is_old.false_count() as u64;
            vanished.push(&arrow::compute::filter_record_batch(&batch, is_old)?)?;
        }
        if distinct == seen.rows() { Ok(vanished) } else { Err(self.repeated_key(seen)?) }
    }

    /// Fails if the target's key makes one of two keys that were `seen`.
    pub(super) fn check_keys_stay_apart(&self, seen: &Arc<Kept>) -> Result<()> {
        let (replication, step) = (&self.replication, self.capture().step);
        if replication.keeps_key || replication.key.is_empty() {
            return Ok(());
        }
        let key: Vec<Slot> = replication.key.iter().map(|part| Slot::hidden(part.ty.clone())).collect();
        let run = self.run.apart()?;
        let all = Kept::all(&replication.keyed(seen.plan(), step, &key, true), key.clone(), &run)?;
        let distinct = Kept::all(&all.plan().latest(step, columns(&key), Vec::new()), key.clone(), &run)?;
        if distinct.rows() == all.rows() {
            return Ok(());
        }
        Err(self.failed(format!(
            "two of its keys give one key of the target, [{}], so a change of either would hit the other's row; \
             mend the source, or choose a `key` for the target that keeps them apart",
            replication.terms.key.join(", ")
        )))
    }

    fn repeated_key(&self, seen: &Arc<Kept>) -> Result<Error> {
        let key = &self.capture().key;
        let batches = seen.batches().map(|batch| kept::picked(&batch?, key)).collect::<Result<Vec<_>>>()?;
        let keys = concat_batches(&plan::schema(key), &batches)?;
        let index = KeyIndex::new(keys.columns(), keys.num_rows())?;
        let row = (0..keys.num_rows()).find(|row| index.after(*row as u32) != NONE).unwrap_or_default();
        let part = |(slot, values): (&Slot, &ArrayRef)| {
            format!("{} = {}", slot.name(), text_at(values, row).unwrap_or_default())
        };
        let key = key.iter().zip(keys.columns()).map(part).collect::<Vec<_>>().join(", ");
        Ok(self.failed(format!(
            "two rows have the key `{key}`, and a snapshot cannot tell which holds; mend that, or add to `changes.key`"
        )))
    }

    pub(super) fn attach_marks(&self, batches: Batches) -> Result<Attachment> {
        let slots = self.mark_slots();
        self.folder.attach_rows(&slots.clone(), Box::new(batches.map(move |batch| kept::picked(&batch?, &slots))))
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

/// The greatest value of a column, or else the least, which may be NULL. `None` if there is none.
pub fn extreme(rows: &Arc<Kept>, slot: &Slot, greatest: bool) -> Result<Option<ArrayRef>> {
    let first = |values: &ArrayRef| {
        sort_limit(values, Some(SortOptions { descending: greatest, nulls_first: !greatest }), Some(1))
    };
    let of_batch = |batch: RecordBatch| Ok(lanes::compact(&first(batch.column(slot.position(batch.schema_ref())?))?));
    let firsts = rows.batches().map(|batch| of_batch(batch?)).collect::<Result<Vec<_>>>()?;
    let firsts: Vec<_> = firsts.iter().map(|value| &**value).collect();
    Ok(if firsts.is_empty() { None } else { Some(first(&concat(&firsts)?)?) })
}

/// Differs for other rows, whatever their order.
pub fn sum(rows: &Arc<Kept>, digest: &Slot) -> Result<i64> {
    rows.batches().try_fold(0i64, |sum, batch| {
        let batch = batch?;
        let digests = batch.column(digest.position(batch.schema_ref())?).as_primitive::<Int64Type>();
        Ok(digests.values().iter().fold(sum, |sum, digest| sum.wrapping_add(*digest)))
    })
}
