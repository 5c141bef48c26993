//! Finds this run's changes. A first load streams; any other is read whole first, so that a run without news ends early.

use std::sync::Arc;

use super::files::Consumed;
use super::{Offer, Subscribed};
use crate::Result;
use crate::changes::capture::Method;
use crate::changes::deliver::Tracker;
use crate::changes::kept::Kept;
use crate::changes::reading::{Reading, columns};
use crate::changes::store::{Folder, RequestKind, State, Wish};
use crate::datastore::short_hash;
use crate::expression::Expression;
use crate::plan::{Plan, Slot};
use crate::run::OnRefusal;
use crate::steps::target::Loading;

/// What the next state is made from.
pub struct Gathered {
    pub reading: Reading,
    /// The mark of each row that was read, where all are compared or none is loaded.
    pub seen: Option<Arc<Kept>>,
    /// Whether those are known to have no key twice.
    pub is_checked: bool,
    pub tracker: Arc<Tracker>,
    /// Whether a full load ends the target's other rows.
    pub ends_missing: bool,
    /// With the number of new ones.
    pub files: Option<(Consumed, usize)>,
}

impl Subscribed {
    /// `None` if there is nothing to load.
    pub fn gather(&mut self, loading: &Loading) -> Result<Option<Offer>> {
        self.open_feed()?;
        let (replication, run) = (self.replication.clone(), self.run.clone());
        let (capture, hidden) = (&replication.capture, &replication.capture.hidden);
        let siblings = self.has_siblings()?;
        // Rows that other filters let through must now be seen, to be deleted.
        let sees_all = self.kind == RequestKind::Full
            && self.old.as_ref().is_some_and(|old| old.terms.has_other_filters(&replication.terms))
            && !siblings;
        let mut reading = Reading {
            conditions: if sees_all { Vec::new() } else { replication.told.clone() },
            low: self
                .earlier()
                .and_then(|old| old.window.bound(capture.order.first()?.ty()))
                .filter(|_| matches!(capture.method, Method::Window)),
            delivered: self.delivered.clone(),
            ..Reading::default()
        };
        let (files, has_rows) = self.choose_files(&mut reading)?;

        let compares = matches!(capture.method, Method::Window | Method::Snapshot);
        let carried = [&replication.needed[..], &[hidden.deletes.clone(), hidden.fault.clone()]].concat();
        let mut rows = if has_rows { capture.read(&reading) } else { Kept::new(carried.clone(), &run).plan() };
        let marked = capture.mark(&hidden.deletes).into_iter().chain(compares.then(|| hidden.digest.clone()));
        let seen = (compares || self.kind == RequestKind::Start).then(|| Kept::new(marked, &run));
        if compares {
            rows = rows.compute(capture.step, vec![(hidden.digest.clone(), capture.digest(&replication.needed))]);
        }
        rows = seen.iter().fold(rows, |rows, seen| seen.from(&rows));

        let is_first = self.kind == RequestKind::Full && self.old.is_none() && self.record.doubts.is_empty();
        let (mut is_checked, mut is_idle) = (false, false);
        let changes = if self.kind == RequestKind::Start {
            Kept::all(&rows, [], &run)?;
            self.as_new(&Kept::new(carried, &run).plan())
        } else if is_first {
            self.as_new(&rows)
        } else {
            let news = self.news(&rows, &carried)?;
            let vanished = self.lost_keys(&news, seen.as_ref(), loading)?;
            is_checked = true;
            let rejected = self.rejected_before(&reading.faults, &carried);
            is_idle = news.rows() == 0 && vanished.is_none() && rejected.is_none();
            self.united(rejected, &news, vanished, &carried)
        };

        let was_emptied = self.delivered.as_ref().is_some_and(|delivered| delivered.was_emptied());
        let keeps_rejects = !matches!(run.on_refusal, OnRefusal::Fail);
        let later =
            Expression::slots_of(&replication.at).into_iter().chain(capture.key.iter().chain(&capture.order).cloned());
        let whole = replication.needed.iter().chain([&hidden.fault]).filter(|_| keeps_rejects).cloned();
        let tracker = Tracker::new(capture, later.chain(whole), &run);
        let upserts = capture.deliver(&changes, &reading.faults, replication.sieve.clone(), Some(tracker.clone()));
        let ends_missing = loading.merge.as_ref().is_some_and(|merge| merge.ends_missing);
        self.gathered = Some(Gathered { reading, seen, is_checked, tracker: tracker.clone(), ends_missing, files });
        if is_idle && !was_emptied && self.kind == RequestKind::Delta && self.record.wish.is_none() {
            return Ok(None);
        }
        // A reset follows earlier loads, even if their state is gone.
        let has_loaded = !is_first || self.record.wish == Some(Wish::Reset);
        // A snapshot deletes only keys that it has had, and those were apart.
        let may_hit_others = replication.may_merge_keys() && !matches!(capture.method, Method::Snapshot);
        let offer = Offer {
            taken: (may_hit_others && self.earlier().is_some()).then(|| {
                let key = replication.key_slots();
                let values = key.iter().cloned().zip(columns(&key)).collect();
                (self.keys_after(&tracker.held, &key).project(capture.step, values), key)
            }),
            is_whole: self.kind == RequestKind::Full || was_emptied,
            derives: has_loaded && (replication.has_filters || sees_all),
            heeds_steady: !sees_all,
            spares_others: siblings
                && replication.has_filters
                && loading.merge.as_ref().is_some_and(|merge| merge.scope.is_none()),
            rows: tracker.arriving(&replication.route.over(upserts, Some(&tracker.tag))),
            replication: replication.clone(),
            tracker,
        };
        if offer.spares_others && replication.own_rows.is_none() {
            return Err(self.failed(
                "another subscription loads the same keys into this target, and the target lacks a column that the filters \
                 read, so its rows cannot be told from this one's; load those columns too",
            ));
        }
        Ok(Some(offer))
    }

    /// Whether other subscriptions, which may have other filters, load the same keys from this source into this target.
    fn has_siblings(&self) -> Result<bool> {
        let replication = &self.replication;
        let (source, target) = (&replication.capture.source, &replication.target);
        if replication.terms.filters.is_empty() || !replication.has_filters && self.kind == RequestKind::Delta {
            return Ok(false);
        }
        let folders = Folder::all(&replication.root, &Folder::start(source, target))?;
        Ok(folders.iter().any(|(_, other)| {
            let has_same_key = other.current.as_ref().is_some_and(|state| state.terms.key == replication.terms.key);
            other.joins(source, target) && other.id != self.record.id && has_same_key
        }))
    }

    /// The state that this run adds to.
    pub(super) fn earlier(&self) -> Option<&State> {
        self.old.as_ref().filter(|_| self.kind == RequestKind::Delta)
    }

    fn as_new(&self, rows: &Plan) -> Plan {
        rows.compute(self.capture().step, vec![(self.capture().hidden.again.clone(), Expression::boolean(false))])
    }

    /// The changes that were rejected before, unless a new one replaces them, and then the new ones.
    fn united(&self, rejected: Option<Plan>, news: &Arc<Kept>, vanished: Option<Arc<Kept>>, carried: &[Slot]) -> Plan {
        let (capture, has_rejected) = (self.capture(), rejected.is_some());
        let as_delete = |slot: &Slot| match slot {
            slot if capture.key.contains(slot) => Expression::column(slot),
            slot if *slot == capture.hidden.deletes => Expression::boolean(true),
            slot => Expression::null(slot.ty()),
        };
        let side = |plan, values: Vec<Expression>, again| (plan, [values, vec![Expression::boolean(again)]].concat());
        let sides = [
            rejected.map(|rejected| side(rejected, columns(carried), true)),
            Some(side(news.plan(), columns(carried), false)),
            vanished.map(|vanished| side(vanished.plan(), carried.iter().map(as_delete).collect(), false)),
        ];
        let slots = [carried, std::slice::from_ref(&capture.hidden.again)].concat();
        let all = Plan::union(capture.step, &slots, sides.into_iter().flatten().collect());
        if has_rejected { all.latest(capture.step, columns(&capture.key), Vec::new()) } else { all }
    }

    /// The types that a digest is made from.
    pub(super) fn digested(&self) -> String {
        let types: Vec<String> = self.replication.needed.iter().map(|slot| slot.ty().plain().to_string()).collect();
        short_hash(&[&types.join(",")])
    }
}
