//! One run of a subscription: from the target's checkpoint, through the changes, to the commit that moves it.

mod advance;
mod deletes;
pub mod files;
mod gather;
mod keys;
mod marks;
mod news;
mod rejected;
mod resume;

use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};
use thalweg_connectors::changes::{Start, Subscriber};
use thalweg_connectors::datastore::Activity;
use thalweg_connectors::{Error as ConnectorError, Load, crash_point};
use thalweg_dsl::flow::Capture as By;

pub use advance::counted;
pub use deletes::Offer;

use super::capture::{Capture, Method};
use super::feed::Delivered;
use super::replication::Replication;
use super::store::{FeedPlace, Folder, Next, Record, Request, RequestKind, State, Turn, Wish, Witness};
use crate::run::Run;
use crate::{Error, Event, Report, Result};
use gather::Gathered;

pub struct Subscribed {
    replication: Arc<Replication>,
    run: Arc<Run>,
    folder: Folder,
    record: Record,
    kind: RequestKind,
    /// The state that the run goes on from. A full load takes only the keys from it.
    old: Option<State>,
    /// Whether the subscription is to leave no trace unless the run commits.
    is_tentative: bool,
    /// For a web service.
    witness: Option<Witness>,
    activity: Option<Activity>,
    delivered: Option<Arc<Delivered>>,
    gathered: Option<Gathered>,
    began: (DateTime<Utc>, Instant),
    _turn: Turn,
}

impl Subscribed {
    /// Waits until no other run of this project has the subscription.
    pub fn take_turn(replication: &Arc<Replication>, run: &Arc<Run>) -> Result<Self> {
        let Replication { capture, target, owner, root, .. } = &**replication;
        let folder = Folder::of(root, &capture.source, target, &capture.id)?;
        let turn = folder.take_turn(|| {
            run.options.tell(Event::Waiting { target: target.shown.clone() });
            Ok(())
        })?;
        let new = || Record::new(&owner.flow, run.name(capture.step), &capture.source, target, &capture.id);
        let (record, is_tentative) = match folder.read()? {
            Some(gone) if gone.is_forgotten() => (Record { forgets_target: true, ..new() }, false),
            Some(record) => (record, false),
            None => (new(), true),
        };
        run.options
            .tell(Event::Subscribed { source: run.name(capture.step).to_owned(), subscriber: record.name.clone() });
        // Before the target's transaction, which would count as open too.
        let table = capture.opened.as_ref().and_then(|opened| opened.table.as_ref());
        let store = table
            .and_then(|table| table.connection.store.as_ref())
            .filter(|_| matches!(capture.method, Method::Window));
        let began = (Utc::now(), Instant::now());
        let activity = store.map(|store| store.activity()).transpose()?.flatten();
        Ok(Self {
            replication: replication.clone(),
            run: run.clone(),
            kind: RequestKind::Full,
            old: None,
            witness: None,
            delivered: None,
            gathered: None,
            folder,
            record,
            is_tentative,
            activity,
            began,
            _turn: turn,
        })
    }

    fn capture(&self) -> &Arc<Capture> {
        &self.replication.capture
    }

    pub fn is_full(&self) -> bool {
        self.kind == RequestKind::Full
    }

    /// Whether a feed has to begin, which may wait for every open transaction of its server, and so for the target's.
    pub fn begins_feed(&self) -> bool {
        matches!(self.capture().method, Method::Feed(..)) && self.kind != RequestKind::Delta
    }

    /// Does nothing if there is no feed, or it is open.
    pub fn open_feed(&mut self) -> Result<()> {
        let capture = self.capture().clone();
        let (Method::Feed(feed, _), None, Some(source)) = (&capture.method, &self.delivered, capture.scanned()) else {
            return Ok(());
        };
        let start = match self.old.as_ref().and_then(|old| old.feed.clone()).filter(|_| self.kind == RequestKind::Delta)
        {
            Some(position) => Start::After(position),
            None => {
                // What a killed run leaves at the source must be found again, and SAP keeps even a failed run's.
                self.is_tentative &= capture.settings.by.value == By::Log;
                self.save()?;
                // A later key must not be taken for one that is there now, even if that is never loaded.
                let full = self.kind == RequestKind::Full || self.replication.may_merge_keys();
                Start::First { full, reset: self.record.wish == Some(Wish::Reset) }
            }
        };
        let subscriber = Subscriber { id: self.record.name.clone(), folder: self.folder.for_feed() };
        let delivery = feed.open(&subscriber, &start).inspect_err(|error| {
            if let ConnectorError::Lost { cause, .. } = error {
                self.record.stopped = Some(thalweg_connectors::datastore::without_secrets(cause));
                let _ = self.save();
            }
        })?;
        self.delivered = Some(Arc::new(Delivered::new(delivery, source.columns())));
        Ok(())
    }

    /// What the source keeps for subscriptions that this project does not have, or has lost with its state.
    fn strays(&self) -> Vec<String> {
        let Method::Feed(feed, _) = &self.capture().method else { return Vec::new() };
        let ask = || {
            let known = Folder::all(&self.replication.root, "")?.into_iter().map(|(_, record)| record.name);
            Ok::<_, Error>(feed.strays(&Vec::from_iter(known))?)
        };
        ask().unwrap_or_else(|error| {
            vec![format!("it is not known what the source keeps for lost subscriptions: {error}")]
        })
    }

    /// Stores the record, as this flow's.
    fn save(&mut self) -> Result<()> {
        self.describe();
        self.folder.write(&self.record)
    }

    /// Tells whether that changed anything.
    fn describe(&mut self) -> bool {
        let Replication { capture, owner, target, .. } = &*self.replication;
        let table = capture.opened.as_ref().and_then(|opened| opened.table.as_ref());
        let record = &mut self.record;
        let before = (record.owner.clone(), record.feed.clone());
        if let (Method::Feed(_, settings), Some(table)) = (&capture.method, table) {
            let (datastore, object) = (table.connection.name.value.clone(), table.object.clone());
            record.feed =
                Some(FeedPlace { datastore, object, key: settings.key.clone(), additive: settings.additive.clone() });
        }
        if record.feed.is_none() || record.by.is_empty() {
            record.by = capture.settings.by.value.to_string();
        }
        (record.source.shown, record.target.shown) = (capture.source.shown.clone(), target.shown.clone());
        record.owner = owner.clone();
        before != (record.owner.clone(), record.feed.clone())
    }

    /// Moves the position and the target together. A load that is not `touched` is dropped, and the target left alone.
    pub fn commit(mut self, mut load: Box<dyn Load>, touched: bool, report: &mut Report) -> Result<()> {
        let (mut state, request) = self.advance(report)?;
        let commits = touched || self.kind != RequestKind::Delta || self.record.wish.is_some();
        let number = if commits { self.record.next_number(Utc::now()) } else { state.number };
        if commits {
            state.number = number;
            self.record.next = Some(Next { state: state.clone(), request: request.clone(), grants_wish: true });
            self.save()?;
            crash_point("changes-prepared");
            load.carry(&self.record.checkpoint, state.number)?;
            crash_point("load-staged");
            let was_tentative = std::mem::take(&mut self.is_tentative);
            let is_undone = |error: &ConnectorError| {
                matches!(error, ConnectorError::Constraint { .. } | ConnectorError::Moved { .. })
            };
            let committed = load.commit_with_notes();
            report.notes.extend(committed.inspect_err(|error| self.is_tentative = was_tentative && is_undone(error))?);
            crash_point("load-committed");
            // The target has the rows, and tells the next run so.
            let settled = self.settle(state, &request);
            report.notes.extend(
                settled.err().map(|error| format!("the next run will bring the subscription up to date: {error}")),
            );
        } else {
            drop(load);
            match self.describe() || self.record.current.as_ref() != Some(&state) || self.record.stopped.is_some() {
                true => self.settle(state, &request)?,
                false => self.folder.log(&request)?,
            }
        }
        if let Some(Err(error)) = self.witness.as_ref().map(|witness| witness.note(number)) {
            report.notes.push(format!("if `.thalweg` is lost, the next run will pass for a first one: {error}"));
        }
        crash_point("changes-settled");
        if let Some(delivery) = self.delivered.as_ref().and_then(|delivered| delivered.delivery.lock().take()) {
            report.notes.extend(
                delivery
                    .confirm()
                    .err()
                    .map(|error| format!("the source keeps these changes until the next run: {error}")),
            );
        }
        if let Some(source) = report.sources.get_mut(self.run.name(self.capture().step)) {
            source.subscriber = Some(self.record.name.clone());
        }
        Ok(())
    }

    /// Makes a state the current one.
    fn settle(&mut self, state: State, request: &Request) -> Result<()> {
        let record = &mut self.record;
        if record.next.take().is_none_or(|next| next.grants_wish) {
            record.wish = None;
        }
        (record.current, record.stopped, record.doubts, record.forgets_target) = (Some(state), None, Vec::new(), false);
        self.folder.log(request)?;
        self.save()
    }

    fn failed(&self, cause: impl Into<String>) -> Error {
        self.capture().failed(&self.run, cause)
    }
}

impl Drop for Subscribed {
    fn drop(&mut self) {
        // The lanes may still hold the source.
        drop(self.delivered.as_ref().and_then(|delivered| delivered.delivery.lock().take()));
        if self.is_tentative {
            self.folder.empty();
        } else if let Ok(Some(stored)) = self.folder.read() {
            self.folder.tidy(&stored);
        }
    }
}
