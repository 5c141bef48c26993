//! The state after this run.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use chrono::{TimeDelta, Utc};
use datafusion::logical_expr::Operator;
use thalweg_connectors::value::text_at;

use super::{Subscribed, marks};
use crate::changes::capture::Method;
use crate::changes::kept::{self, Kept};
use crate::changes::store::{Request, RequestKind, State};
use crate::changes::watermark::{self, Sighting};
use crate::expression::Expression;
use crate::plan::Slot;
use crate::{Changes, Report, Result};

/// Each run with changes adds a file of marks, until there are so many, or twice as many marks as in the first.
const MOST_MARK_FILES: usize = 32;

impl Subscribed {
    /// Once all rows are read, and before any is sent or committed.
    pub fn check(&mut self, is_sent_in_parts: bool) -> Result<()> {
        let Some(gathered) = &self.gathered else { return Ok(()) };
        let capture = self.capture();
        if let (Method::Snapshot, Some(seen), false) = (&capture.method, &gathered.seen, gathered.is_checked) {
            self.vanished(seen, &[])?;
        }
        if let (Method::Snapshot, Some(seen)) = (&capture.method, &gathered.seen) {
            self.check_keys_stay_apart(seen)?;
        }
        // If the sending fails, the service may have rows that the source then takes back before the next run.
        let held = &gathered.tracker.held;
        if is_sent_in_parts && held.rows() > 0 && matches!(capture.method, Method::Snapshot | Method::Feed(..)) {
            let (slots, twin) = (self.mark_slots(), |slot: &Slot| match slot {
                slot if *slot == capture.hidden.digest => Expression::integer(0).convert(slot.ty()),
                slot if *slot == capture.hidden.deletes => Expression::boolean(false),
                slot => Expression::column(slot),
            });
            let marks =
                held.plan().project(capture.step, slots.iter().map(|slot| (slot.clone(), twin(slot))).collect());
            let doubts = self.attach_marks(kept::batches(&marks, &slots, &self.run)?)?;
            self.record.doubts.push(doubts);
            self.is_tentative = false;
            self.save()?;
        }
        Ok(())
    }

    /// The number is still the old one.
    pub(super) fn advance(&mut self, report: &mut Report) -> Result<(State, Request)> {
        let gathered = self.gathered.take().ok_or_else(|| self.failed("they were not read"))?;
        let (capture, earlier) = (self.capture(), self.earlier());
        let Changes { rows_inserted, rows_updated, rows_deleted, rows_unchanged } = report.changes.unwrap_or_default();
        let rows_held = match earlier {
            Some(old) => (old.rows_held + rows_inserted).saturating_sub(rows_deleted),
            None => rows_inserted + rows_updated + rows_unchanged,
        };
        let mut state = State {
            terms: self.replication.terms.clone(),
            rows_held,
            is_partial: earlier.map_or(self.kind == RequestKind::Start, |old| old.is_partial),
            types: capture.key.iter().chain(&capture.order).map(|slot| slot.ty().to_string()).collect(),
            digested: self.digested(),
            rejected: self.attach_rejected(&gathered)?,
            renames: self.record.renames.read.len(),
            ..earlier.cloned().unwrap_or_default()
        };
        let source = report.sources.get(self.run.name(capture.step)).cloned().unwrap_or_default();
        let (mut bytes, mut packages) = (source.bytes, 1);
        // The rows whose marks are new.
        let rows = gathered.seen.as_ref().unwrap_or(&gathered.tracker.held);
        let high = capture.order.first().map(|order| marks::extreme(rows, order, true)).transpose()?.flatten();
        let high = high.and_then(|high| text_at(&high, 0));
        match &capture.method {
            Method::Log(_) => {
                state.window.high = self.greater(high, state.window.high.take());
                self.add_marks(&mut state, rows)?;
            }
            Method::Window => {
                let since = TimeDelta::from_std(self.began.1.elapsed()).unwrap_or_default();
                let (ty, look_back) =
                    (capture.order[0].ty(), capture.settings.look_back.as_ref().map(|back| back.value));
                let activity = self.activity.map(|activity| (activity, since));
                state.window = state.window.after(&Sighting { ty, high, look_back, activity, now: Utc::now() });
                report.notes.extend(self.window_note(&state));
                // A mark that leaves the window must still hold against the row without an order that it hid.
                let low = state.window.bound(ty).filter(|_| !capture.rereads_oldest());
                let within = low.map(|low| rows.plan().filter(capture.step, &capture.window(&low)));
                let within = within.map(|plan| Kept::all(&plan, self.mark_slots(), &self.run.apart()?)).transpose()?;
                self.replace_marks(&mut state, within.as_ref().unwrap_or(rows))?;
            }
            Method::Snapshot => self.replace_marks(&mut state, rows)?,
            Method::Feed(..) => self.add_marks(&mut state, rows)?,
        }
        let mut position = Vec::new();
        if let Some((consumed, new)) = &gathered.files {
            if state.files.as_ref().map(|old| self.folder.value(old)).transpose()?.as_ref() != Some(consumed) {
                state.files = Some(self.folder.attach_value(consumed)?);
            }
            packages = *new as u64;
            position.push(counted(consumed.digests.len() as u64, "file"));
        }
        if let Method::Snapshot = capture.method {
            position.push(counted(rows.rows(), "key"));
        }
        position.extend(
            capture
                .order
                .first()
                .zip(state.window.high.as_ref())
                .map(|(order, high)| format!("{} = {high}", order.name())),
        );
        if let Some(delivered) = &self.delivered
            && let Some(delivery) = &mut *delivered.delivery.lock()
        {
            let receipt = delivery.finish()?;
            position.push(receipt.position.shown.clone());
            report.notes.extend(receipt.notes);
            (state.feed, bytes, packages) = (Some(receipt.position), receipt.bytes, receipt.packages);
        }
        state.position = position.join(", ");
        let request = Request {
            run: report.run.clone(),
            at: self.began.0,
            kind: self.kind,
            seconds: self.began.1.elapsed().as_secs_f64(),
            rows_copied: source.rows_copied,
            rows_calculated: source.rows_calculated,
            rows_deleted: gathered.tracker.deletes.load(Relaxed),
            rows_rejected: report.rows_rejected,
            position: state.position.clone(),
            bytes,
            packages,
        };
        Ok((state, request))
    }

    fn greater(&self, new: Option<String>, old: Option<String>) -> Option<String> {
        let value = |value: &Option<String>| watermark::constant(value.as_ref()?, self.capture().order.first()?.ty());
        let is_less = value(&new).zip(value(&old)).and_then(|(new, old)| new.compare(Operator::Lt, &old).spelling());
        if is_less.as_deref() == Some("true") { old } else { new.or(old) }
    }

    fn window_note(&self, state: &State) -> Option<String> {
        let column = self.capture().order[0].name();
        if self.activity.is_some_and(|activity| activity.has_unseen) {
            return Some(format!(
                "a transaction is open whose start this user cannot see, so the next run reads from the same `{column}` again; \
                 `GRANT pg_read_all_stats` to the user shows it"
            ));
        }
        let is_stuck =
            state.window.low.is_none() && state.window.high.is_some() && !self.capture().order[0].ty().is_number();
        is_stuck.then(|| {
            format!("`{column}` holds neither times nor numbers, so every run reads all rows to find the changed ones")
        })
    }

    fn replace_marks(&self, state: &mut State, rows: &Arc<Kept>) -> Result<()> {
        let sum = marks::sum(rows, &self.capture().hidden.digest)?;
        if state.marks.is_empty() || state.sum != sum {
            (state.marks, state.sum) = (vec![self.attach_marks(rows.batches())?], sum);
        }
        Ok(())
    }

    fn add_marks(&self, state: &mut State, rows: &Arc<Kept>) -> Result<()> {
        let slots = self.mark_slots();
        if rows.rows() == 0 || slots.is_empty() {
            return Ok(());
        }
        state.marks.push(self.attach_marks(rows.batches())?);
        let all: u64 = state.marks.iter().map(|marks| marks.rows).sum();
        if state.marks.len() > MOST_MARK_FILES || state.marks.len() > 2 && all > 2 * state.marks[0].rows {
            let latest = kept::batches(&self.latest_marks(&state.marks, &slots), &slots, &self.run.apart()?)?;
            state.marks = vec![self.attach_marks(latest)?];
        }
        Ok(())
    }
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
