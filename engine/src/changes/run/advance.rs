//! The state after this run.

use std::sync::atomic::Ordering::Relaxed;

use chrono::{TimeDelta, Utc};
use thalweg_connectors::value::text_at;

use super::Subscribed;
use crate::changes::capture::Method;
use crate::changes::kept::Kept;
use crate::changes::store::{Request, RequestKind, State, Wish};
use crate::changes::watermark::{self, Sighting};
use crate::{Changes, Report, Result};

impl Subscribed {
    /// Once all rows are read, and before any is sent or committed.
    pub fn check(&mut self, is_sent_in_parts: bool) -> Result<()> {
        let Some(gathered) = &self.gathered else { return Ok(()) };
        let (method, held) = (&self.capture().method, &gathered.tracker.held);
        if let (Method::Snapshot, Some(seen), false) = (method, &gathered.seen, gathered.is_checked) {
            self.vanished(seen)?;
        }
        if self.replication.may_merge_keys() && (held.rows() > 0 || self.kind == RequestKind::Start) {
            let is_all = matches!(method, Method::Snapshot) || self.kind == RequestKind::Start;
            self.check_keys_stay_apart(gathered.seen.as_ref().filter(|_| is_all).unwrap_or(held))?;
        }
        // If the sending fails, the service may have rows that the source then takes back before the next run.
        if is_sent_in_parts && held.rows() > 0 && matches!(method, Method::Snapshot | Method::Feed(..)) {
            let doubts = self.attach_doubts(held)?;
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
            renames: self.old.as_ref().map_or(self.record.renames.len(), |old| old.renames),
            ..earlier.cloned().unwrap_or_default()
        };
        let source = report.sources.get(self.run.name(capture.step)).cloned().unwrap_or_default();
        let (mut bytes, mut packages) = (source.bytes, 1);
        let rows = gathered.seen.as_ref().unwrap_or(&gathered.tracker.held);
        let high = capture.order.first().map(|order| rows.extreme(order, true)).transpose()?.flatten();
        let high = high.and_then(|high| text_at(&high, 0));
        match &capture.method {
            Method::Log(_) => state.window.high = self.greater(high, state.window.high.take()),
            Method::Window => {
                let since = TimeDelta::from_std(self.began.1.elapsed()).unwrap_or_default();
                let (ty, look_back) =
                    (capture.order[0].ty(), capture.settings.look_back.as_ref().map(|back| back.value));
                let activity = self.activity.map(|activity| (activity, since));
                state.window = state.window.after(&Sighting { ty, high, look_back, activity, now: Utc::now() });
                report.notes.extend(self.window_note(&state));
                let within = state.window.bound(ty).map(|low| rows.plan().filter(capture.step, &capture.window(&low)));
                let slots = capture.mark(&capture.hidden.digest);
                let within = within.map(|plan| Kept::all(&plan, slots, &self.run.apart()?)).transpose()?;
                self.note_digests(&mut state, within.as_ref().unwrap_or(rows))?;
            }
            Method::Snapshot => self.note_digests(&mut state, rows)?,
            Method::Feed(..) => {}
        }
        let is_keyed = !self.replication.key.is_empty();
        if is_keyed && !matches!(capture.method, Method::Snapshot) || capture.rereads_oldest() {
            self.enroll(&mut state, if self.kind == RequestKind::Start { rows } else { &gathered.tracker.held })?;
        }
        if self.kind != RequestKind::Delta {
            report.notes.extend(self.strays());
        }
        let knows_rows = self.old.as_ref().is_some_and(|old| old.terms.key == state.terms.key);
        if is_keyed && self.record.wish == Some(Wish::Reset) && !knows_rows && !gathered.ends_missing {
            report.notes.push(
                "the subscription no longer knows which rows it had loaded, so any that the source has lost stay; \
                 `thalweg verify` shows them"
                    .to_owned(),
            );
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
        let is_less = value(&new).zip(value(&old)).is_some_and(|(new, old)| watermark::exceeds(&old, &new));
        if is_less { old } else { new.or(old) }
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
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
