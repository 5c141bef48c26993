//! What a run offers its target: the upserts through the steps, and after them the deletes, which pass no step.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::BooleanArray;
use thalweg_dsl::Type;
use thalweg_dsl::flow::JoinKind;

use super::marks::equal;
use crate::changes::deliver::Tracker;
use crate::changes::reading::columns;
use crate::changes::replication::Replication;
use crate::expression::{Expression, Kernel};
use crate::operators::join::Join;
use crate::plan::{Plan, Slot};
use crate::run::StepId;
use crate::steps::target::{Loading, Merge};

pub struct Offer {
    pub replication: Arc<Replication>,
    pub tracker: Arc<Tracker>,
    /// The flow's rows, with their tags.
    pub rows: Plan,
    /// Whether they are all that the source has.
    pub is_whole: bool,
    /// Whether an upsert that does not arrive deletes its key.
    pub derives: bool,
    pub heeds_steady: bool,
    /// Whether a delete must leave a row alone that this flow's filters would not have passed.
    pub spares_others: bool,
    /// Where two keys of the source may give one of the target: those whose rows the source has, and their columns.
    pub taken: Option<(Plan, Vec<Slot>)>,
}

impl Offer {
    /// The load of these changes.
    pub fn loading(&self, whole: &Loading) -> Loading {
        let (mut loading, deletes) = (whole.clone(), Slot::hidden(Type::Boolean));
        loading.rows.plan = self.rows.compute(whole.step, vec![(deletes.clone(), Expression::boolean(false))]);
        loading.tag = Some(self.tracker.tag.clone());
        let merge = |merge: &Arc<Merge>| Merge {
            ends_missing: merge.ends_missing && self.is_whole,
            deletes: Some(deletes),
            deletable: self.replication.own_rows.clone().filter(|_| self.spares_others),
            ..Merge::clone(merge)
        };
        loading.merge = whole.merge.as_ref().map(merge).map(Arc::new);
        loading
    }

    /// Whether no two rows can have one key.
    pub fn is_distinct(&self) -> bool {
        self.replication.keeps_key && !self.replication.route.may_multiply()
    }

    /// Once all upserts are loaded: the deletes that the source sent.
    pub fn source_deletes(&self) -> (StepId, u64) {
        (self.replication.capture.step, self.tracker.deletes.load(Relaxed))
    }

    /// Once all upserts are loaded: the rows that delete their keys, in the columns of [`Self::loading`].
    pub fn deletes(&self, loading: &Loading) -> Option<Plan> {
        let merge = loading.merge.as_ref().filter(|_| self.derives || self.source_deletes().1 > 0)?;
        let (replication, step, tag) = (&self.replication, loading.step, Expression::column(&self.tracker.tag));
        let (capture, ends) = (&replication.capture, Slot::hidden(Type::Boolean));
        let is_sent = Expression::column(&capture.hidden.deletes);
        let value = if self.derives { self.missing(tag.clone()) } else { is_sent.clone() };
        let mut plan = self.tracker.held.plan().compute(step, vec![(ends.clone(), value)]);
        let ends = Expression::column(&ends);

        let key = replication.key_slots();
        let keyed = |plan: Plan| replication.keyed(plan, step, &key, self.heeds_steady);
        plan = match replication.keeps_key {
            true => keyed(plan.filter(step, &ends)),
            // Where two keys of the source become one, the row that is there wins.
            false => keyed(plan).latest(step, columns(&key), vec![ends.not(), is_sent.not()]).filter(step, &ends),
        };
        if let Some((taken, slots)) = &self.taken {
            let is_anothers = [equal(&columns(&key), &columns(slots)), vec![is_sent.clone()]].concat();
            plan = Join::new(step, JoinKind::Anti).of(&plan, taken, &Expression::all(&is_anothers));
        }

        let value = |(column, slot): (&usize, &Slot)| {
            let versions = merge.versions.as_ref().filter(|versions| versions.from == *column);
            let value = match (merge.key.iter().position(|part| part == column), versions) {
                (Some(part), _) => Expression::column(&key[part]),
                (None, Some(versions)) => {
                    let (usual, none) = (
                        Expression::constant(versions.missing_at.clone(), slot.ty().clone()),
                        Expression::null(slot.ty()),
                    );
                    let own = replication.at.as_ref().map_or(none.clone(), Expression::or_null);
                    // Only a log's deletes are rows of their own. Others have at most the values of the last version.
                    let own =
                        if capture.flag.is_some() { own } else { Expression::case([(is_sent.clone(), none)], own) };
                    own.or_else(&[usual])
                }
                (None, None) => Expression::null(slot.ty()),
            };
            (slot.clone(), value)
        };
        let hidden = [(self.tracker.tag.clone(), tag), (merge.deletes.clone()?, Expression::boolean(true))];
        Some(plan.project(step, merge.written.iter().zip(&loading.written).map(value).chain(hidden).collect()))
    }

    fn missing(&self, tag: Expression) -> Expression {
        let tracker = self.tracker.clone();
        let kernel = Kernel::new("missing", move |arguments| {
            Ok(Arc::new(BooleanArray::from(tracker.missing(&arguments.array(0)?))))
        });
        kernel.apply([tag], Type::Boolean)
    }
}
