//! Finds this run's changes. A first load streams; any other is read whole first, so that a run without news ends early.

use std::sync::Arc;

use datafusion::logical_expr::Operator;
use thalweg_connectors::value::text_at;
use thalweg_dsl::flow::Mode;

use super::files::Consumed;
use super::{Offer, Subscribed, marks};
use crate::Result;
use crate::changes::capture::Method;
use crate::changes::deliver::Tracker;
use crate::changes::kept::Kept;
use crate::changes::reading::{Reading, columns};
use crate::changes::store::{Folder, RequestKind, State, Wish, short_hash};
use crate::changes::watermark;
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
        let seen = (compares || self.kind == RequestKind::Start).then(|| Kept::new(self.mark_slots(), &run));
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
            let vanished = self.deleted_keys(&news, seen.as_ref(), loading.mode)?;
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
        self.gathered = Some(Gathered { reading, seen, is_checked, tracker: tracker.clone(), files });
        if is_idle && !was_emptied && self.kind == RequestKind::Delta && self.record.wish.is_none() {
            return Ok(None);
        }
        // A reset follows earlier loads, even if their state is gone.
        let has_loaded = !is_first || self.record.wish == Some(Wish::Reset);
        let offer = Offer {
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

    /// The rows that earlier runs have not had.
    fn news(&self, rows: &Plan, carried: &[Slot]) -> Result<Arc<Kept>> {
        let (capture, all) = (self.capture(), |plan: &Plan| Kept::all(plan, carried.to_vec(), &self.run));
        let Some(old) = self.earlier() else { return all(rows) };
        let news = match capture.method {
            // Digests of other columns or types all differ, and what is appended twice stays.
            Method::Window
                if self.replication.key.is_empty()
                    && (old.digested != self.digested() || self.record.wish == Some(Wish::Keep)) =>
            {
                all(&self.unlike_marks(rows, &capture.order))?
            }
            Method::Window if capture.rereads_oldest() => {
                let changed = self.unlike_marks(rows, std::slice::from_ref(&capture.hidden.digest));
                let changed = all(&changed)?;
                let sure = all(&self.not_resurfaced(&changed.plan()))?;
                // Unlike a log's row, a watermark's may have lost its time. Only the rows before the window tell.
                if capture.flag.is_some() || sure.rows() == changed.rows() {
                    sure
                } else {
                    all(&self.not_outdated(&changed.plan())?)?
                }
            }
            Method::Window | Method::Snapshot => {
                all(&self.unlike_marks(rows, std::slice::from_ref(&capture.hidden.digest)))?
            }
            Method::Log(_) | Method::Feed(..) => all(rows)?,
        };
        let (Method::Log(_), Some(order)) = (&capture.method, capture.order.first()) else { return Ok(news) };
        let Some(least) = marks::extreme(&news, order, false)? else { return Ok(news) };
        let [least, high] =
            [text_at(&least, 0), old.window.high.clone()].map(|value| watermark::constant(&value?, order.ty()));
        let is_after = least.zip(high).and_then(|(least, high)| least.compare(Operator::Gt, &high).spelling());
        if is_after.as_deref() == Some("true") { Ok(news) } else { all(&self.not_before_marks(&news.plan())) }
    }

    /// The keys that the source has lost without a word, if there are any.
    fn deleted_keys(&self, news: &Arc<Kept>, seen: Option<&Arc<Kept>>, mode: Mode) -> Result<Option<Arc<Kept>>> {
        let (capture, marks) = (self.capture(), self.old_marks());
        let was_emptied = self.delivered.as_ref().is_some_and(|delivered| delivered.was_emptied());
        let present = match (&capture.method, seen) {
            (Method::Snapshot, Some(seen)) => {
                self.check_inner_rejects()?;
                let sum = marks::sum(seen, &capture.hidden.digest)?;
                if news.rows() == 0 && marks.len() == 1 && self.earlier().is_some_and(|old| old.sum == sum) {
                    return Ok(None);
                }
                seen
            }
            (Method::Feed(..), _)
                if was_emptied && mode == Mode::Upsert && self.earlier().is_some_and(|old| old.is_partial) =>
            {
                return Err(self.failed(
                    "the source was truncated, and after `start: now` it is not known which of the target's rows came from it; \
                     `mode: mirror` deletes them all",
                ));
            }
            (Method::Feed(..), _) if was_emptied || self.kind == RequestKind::Full => news,
            _ => return Ok(None),
        };
        let vanished = self.vanished(present, &marks)?;
        let tally = self.run.tally(capture.step);
        if vanished.rows() > 0 && tally.rows_in.get() + tally.pruned.get() == 0 && !capture.may_be_empty {
            return Err(self.failed(
                "the source has no rows, which would empty the target; if that is meant, give it `empty: allow`",
            ));
        }
        Ok((vanished.rows() > 0).then_some(vanished))
    }

    /// A row that a nested flow refuses would pass for deleted.
    fn check_inner_rejects(&self) -> Result<()> {
        let capture = self.capture();
        match self
            .run
            .tallies()
            .take(capture.inner.end)
            .skip(capture.inner.start)
            .find(|(_, tally)| tally.rejected.get() > 0)
        {
            Some((step, _)) => {
                Err(capture.unknown_key(&self.run, &format!("`{}` refused it, within the source", step.name)))
            }
            None => Ok(()),
        }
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
