//! One object, as the catalog has it and as it is now.

use std::path::PathBuf;

use thalweg_connectors::datastore::{Object, ObjectKind};

use super::outline::Place;
use super::{Change, difference};
use crate::datastore::{Catalog, Drift};
use crate::{Result, SyncStatus};

#[derive(Debug, Clone)]
pub struct Entry {
    /// Its datastore or, for a source of files, its flow.
    pub group: String,
    pub name: String,
    pub place: Place,
    /// Its file in the catalog, whether or not that exists. A source of files has none.
    pub file: Option<PathBuf>,
    pub known: Option<Object>,
    pub live: Option<Object>,
    pub error: Option<String>,
    pub status: SyncStatus,
    pub differences: Vec<Change>,
    /// Whether the scope's patterns match it.
    pub matches: bool,
}

impl Entry {
    pub fn new(group: &str, name: &str, place: Place) -> Self {
        Self {
            group: group.to_owned(),
            name: name.to_owned(),
            place,
            file: None,
            known: None,
            live: None,
            error: None,
            status: SyncStatus::Existing,
            differences: Vec::new(),
            matches: false,
        }
    }

    pub fn hear(&mut self, live: Result<Option<Object>>) {
        match live {
            Ok(live) => self.live = live.filter(|live| live.name == self.name),
            Err(error) => self.error = Some(error.to_string()),
        }
    }

    /// With its status and differences.
    pub fn judged(mut self) -> Self {
        (self.status, self.differences) = match (&self.error, &self.known, &self.live) {
            (Some(_), ..) if self.is_query() => (
                SyncStatus::Error,
                vec![Change::of_object("error", "it fails; if that is for a rename, `--rename` repairs it")],
            ),
            (Some(_), ..) => (SyncStatus::Error, Vec::new()),
            (_, None, _) => (SyncStatus::New, Vec::new()),
            (_, _, None) => (SyncStatus::Deleted, vec![Change::of_object("deleted", "it is gone")]),
            (_, Some(known), Some(live)) => match difference::between(known, live, &self.swapped(known, live)) {
                none if none.is_empty() => (SyncStatus::Existing, none),
                some => (SyncStatus::Modified, some),
            },
        };
        self
    }

    /// A source of files has no order on record, since a `schema` has its own.
    pub fn swapped(&self, known: &Object, live: &Object) -> Vec<(String, String)> {
        if matches!(self.place, Place::Source(..)) { Vec::new() } else { Drift::swapped(known, live) }
    }

    pub fn is_query(&self) -> bool {
        self.known.as_ref().is_some_and(|known| known.kind == ObjectKind::Query)
    }

    pub fn kind(&self) -> &'static str {
        match self.live.as_ref().or(self.known.as_ref()).map(|object| object.kind) {
            _ if matches!(self.place, Place::Source(..)) => "file",
            Some(kind) => difference::kind_name(kind),
            None => "",
        }
    }

    /// Its file of the catalog, and the text that the live object would give it.
    pub fn live_file(&self) -> Result<Option<(PathBuf, Option<String>)>> {
        let Some(file) = &self.file else { return Ok(None) };
        Ok(Some((file.clone(), self.live.as_ref().map(Catalog::text).transpose()?)))
    }
}
