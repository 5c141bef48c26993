//! Holds the stored position against the target and the flow, and stops the run if it no longer holds.

use thalweg_connectors::value::common_type;
use thalweg_connectors::{Error as ConnectorError, Load, Place};
use thalweg_dsl::Type;
use thalweg_dsl::flow::{Rest, Start};

use super::Subscribed;
use crate::changes::store::{Next, RequestKind, State, Wish};
use crate::{Error, Result};

impl Subscribed {
    /// Decides what kind of run this is. Tells whether the target is known to have no rows.
    pub fn resume(&mut self, load: &mut dyn Load) -> Result<bool> {
        let (mut carried, is_empty) = (load.checkpoint(&self.record.checkpoint)?, load.is_known_empty()?);
        if load.is_sent_in_parts() {
            carried = carried.max(self.witness.insert(self.folder.witness(&self.replication.root)?).number);
        }
        if let Some(Next { state, request, .. }) =
            self.record.next.clone().filter(|next| Some(next.state.number) == carried)
        {
            self.settle(state, &request)?;
        }
        let (record, by) = (&self.record, self.capture().settings.by.value);
        if record.feed.is_some() && record.by != by.to_string() {
            let (name, old) = (&record.name, &record.by);
            let cause = format!(
                "it had `by: {old}`, for which the source still keeps changes; `thalweg subscriptions delete {name}` ends that"
            );
            return Err(self.failed(cause));
        }
        let now = self.replication.terms.clone();
        let old = record.current.clone().map(|old| old.renamed(&record.renames, &now));
        let is_whole = |old: &State| old.attachments().all(|attachment| self.folder.has(attachment));
        let is_fresh = carried.is_none() || record.forgets_target;
        (self.kind, self.old) = match (old, record.wish) {
            (old, Some(Wish::Reset)) => {
                (RequestKind::Full, old.filter(|old| is_whole(old) && old.terms.capture == now.capture))
            }
            (None, _) if is_fresh && self.capture().settings.start == Start::Now => (RequestKind::Start, None),
            (None, _) if is_fresh => (RequestKind::Full, None),
            (None, _) => {
                let gone = "the target was loaded by it, but its state in `.thalweg` is gone".to_owned();
                let cause = [vec![gone], self.strays()].concat().join(";\n");
                return Err(self.stop(cause, false));
            }
            (Some(old), _) if !is_whole(&old) => {
                return Err(self.stop("a part of its state in `.thalweg` is gone".into(), false));
            }
            (Some(old), _) if old.terms.capture != now.capture => {
                return Err(self.stop(
                    format!("its changes were found {}, and are now {}", old.terms.capture, now.capture),
                    false,
                ));
            }
            (Some(old), Some(Wish::Keep)) => (RequestKind::Delta, Some(old)),
            (Some(old), _) => {
                let is_keyed = !now.key.is_empty();
                let cause = match carried {
                    None => Some("the target was deleted, replaced or changed by something else"),
                    Some(number) if number < old.number => Some("the target was restored to an earlier state"),
                    Some(number) if number > old.number => Some(
                        "its state in `.thalweg` was restored, or a copy of the project has loaded the target since",
                    ),
                    Some(_) => (is_empty && is_keyed && old.rows_held > 0).then_some("the target was emptied"),
                };
                if let Some(cause) = cause.map(str::to_owned).or_else(|| old.terms.change_to(&now)) {
                    return Err(self.stop(cause, true));
                }
                (RequestKind::Delta, Some(old))
            }
        };
        self.record.next = None;
        self.widen().map(|()| is_empty)
    }

    /// The subscription is stored, so that the commands which the error names find it.
    fn stop(&mut self, cause: String, can_keep: bool) -> Error {
        (self.record.stopped, self.is_tentative) = (Some(cause.clone()), false);
        let (subscription, appends) = (self.record.name.clone(), self.replication.key.is_empty());
        self.save().err().unwrap_or(Error::PositionLost { subscription, cause, can_keep, appends })
    }

    /// Has the run start over if today's files alone are inferred as a narrower type than the marks have.
    fn widen(&self) -> Result<()> {
        let capture = self.capture();
        let settings = capture.opened.as_ref().and_then(|opened| opened.settings.as_ref());
        let Some((old, settings)) = self.old.as_ref().zip(settings.filter(|settings| settings.rest == Rest::Infer))
        else {
            return Ok(());
        };
        for (slot, stored) in capture.key.iter().chain(&capture.order).zip(&old.types) {
            let is_declared = settings.columns.iter().any(|column| column.name == slot.name());
            let wider = stored.parse::<Type>().map(|stored| common_type(&stored, slot.ty()));
            if let Some(wider) = wider.ok().filter(|wider| !is_declared && wider != slot.ty()) {
                let place = Place { file: capture.source.shown.as_str().into(), line: 1 };
                let cause = ConnectorError::Widen {
                    place,
                    column: slot.name().to_owned(),
                    value: "an earlier run".into(),
                    wider,
                };
                return Err(Error::of_source(capture.step.0, cause));
            }
        }
        Ok(())
    }
}
