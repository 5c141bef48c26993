//! An entity set's changes: SAP's ODP through V2, and V4's delta links.

mod delivery;
mod entities;
mod fetch;
mod images;
mod queue;
mod stage;
mod totals;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::delivery::Request;
use self::images::Control;
use self::stage::Stage;
use super::facts::{self, Property, Set, Version};
use super::service::{Service, unreadable};
use super::source::EntitySet;
use crate::changes::{Backlog, Delivery, Feed, FeedSettings, Position, Start, Subscriber};
use crate::datastore::Object;
use crate::{Error, Result, Source};

const FORMAT: u32 = 1;

#[derive(Debug, Clone)]
pub struct Tracked {
    service: Arc<Service>,
    object: Arc<Object>,
    facts: Set,
    shown: Arc<str>,
    key: Vec<usize>,
    additive: Vec<usize>,
    control: Control,
}

/// Where the next changes are asked for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Cursor {
    token: String,
    /// For a service without a list of tokens.
    link: Option<String>,
}

/// What a [`Position`] holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Bookmark {
    cursor: Cursor,
    /// The file in the subscriber's folder that has the additive columns' totals at this point.
    totals: Option<String>,
}

impl Tracked {
    pub fn new(service: Arc<Service>, object: &Object, settings: &FeedSettings) -> Result<Self> {
        let (shown, control, key) = (service.shown(&object.name), Control::of(object), settings.key_of(object));
        let facts: Set = facts::read(&object.facts);
        let refuse =
            |cause: &str, fix: &str| Err(Error::Mismatch { file: shown.clone(), cause: cause.into(), fix: fix.into() });
        let name = |at: &usize| &object.columns[*at].name;
        let is_amount = |at: &usize| {
            let property: Property = facts::read(&object.columns[*at].facts);
            settings.additive.contains(at) || settings.key.is_empty() && (property.measure || property.unit.is_some())
        };
        if facts.version == Version::V2 && control.mode.is_none() {
            return refuse("it is no ODP data set with deltas", "use `by: watermark` or `by: snapshot`");
        }
        if key.is_empty() {
            return refuse("it has no key", "give `changes` a `key`");
        }
        if let Some(at) = key.iter().find(|at| is_amount(at) || control.has(**at)) {
            let cause = format!("its key holds `{}`, which differs between the images of one row", name(at));
            return refuse(&cause, "give `changes` a `key` of the columns that tell rows apart");
        }
        if let Some(at) = settings.additive.iter().find(|at| totals::type_of(&object.columns[**at].ty).is_none()) {
            return refuse(
                &format!("`{}` cannot be added up exactly", name(at)),
                "list only decimals and integers in `additive`",
            );
        }
        EntitySet::new(service.clone(), object).check()?;
        let (object, additive) = (Arc::new(object.clone()), settings.additive.clone());
        Ok(Self { service, object, facts, shown, key, additive, control })
    }

    fn lost(&self, cause: impl Into<String>) -> Error {
        Error::Lost { object: self.shown.clone(), cause: cause.into() }
    }

    fn failure(&self, cause: impl ToString) -> Error {
        unreadable(&self.shown, cause.to_string())
    }

    fn bookmark(&self, position: &Position) -> Result<Bookmark> {
        position.read(FORMAT, &self.shown)
    }
}

impl Feed for Tracked {
    fn key(&self) -> &[usize] {
        &self.key
    }

    fn rows(&self) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(EntitySet::new(self.service.clone(), &self.object)))
    }

    fn open(&self, subscriber: &Subscriber, start: &Start) -> Result<Box<dyn Delivery>> {
        Ok(Box::new(Request::open(self.clone(), Stage::new(subscriber), start)?))
    }

    fn backlog(&self, subscriber: &Subscriber, position: &Position) -> Result<Backlog> {
        let cursor = self.bookmark(position)?.cursor;
        let Some(tokens) = self.tokens()? else { return Ok(Backlog::default()) };
        let later = self.check_token(&tokens, &cursor, Stage::new(subscriber).has_begun(&cursor))?;
        Ok(Backlog { requests: Some(later as u64), bytes: None })
    }

    /// A subscription that is now another reader's stays.
    fn remove(&self, subscriber: &Subscriber, position: Option<&Position>) -> Result<()> {
        let _turn = self.take_turn()?;
        let Some(tokens) = self.tokens()? else { return Ok(()) };
        let is_own = match position.filter(|_| !tokens.is_empty()) {
            Some(position) => self.check_token(&tokens, &self.bookmark(position)?.cursor, true).is_ok(),
            None => position.is_some() || Stage::new(subscriber).has_subscribed(),
        };
        if is_own && self.is_subscribed()? { self.terminate() } else { Ok(()) }
    }
}
