//! What the pages of both comparisons share: the state of the work, the search, and a tab for each status.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use thalweg_engine::SyncStatus;

use super::{Pace, Tab};
use crate::monitor::cached::Cached;
use crate::monitor::request::{Asked, Problem, Result};
use crate::monitor::show::link;

/// The most pressing first.
pub const STATUSES: [SyncStatus; 5] =
    [SyncStatus::Error, SyncStatus::Deleted, SyncStatus::Modified, SyncStatus::New, SyncStatus::Existing];

pub struct Compared<'a, T> {
    pub at: Option<DateTime<Utc>>,
    pub is_working: bool,
    pub problem: Option<Problem>,
    pub comparison: Option<Arc<T>>,
    pub search: &'a str,
    pub status: Option<SyncStatus>,
}

impl<'a, T: Send + Sync + 'static> Compared<'a, T> {
    pub fn of(cached: &Cached<T>, asked: &'a Asked) -> Result<Self> {
        let known = cached.known(!asked.is_refresh());
        let (at, answer) = known.answer.unzip();
        Ok(Self {
            at,
            is_working: known.is_working,
            problem: answer.clone().and_then(Result::err),
            comparison: answer.and_then(Result::ok),
            search: asked.text("search").unwrap_or_default(),
            status: asked.parsed("status", "new, existing, modified, deleted or error")?,
        })
    }

    pub fn pace(&self) -> Pace {
        Pace::busy_if(self.is_working, Pace::Still)
    }

    /// A tab for all that was `found`, and one for each status.
    pub fn tabs(&self, path: &str, found: &[SyncStatus]) -> Vec<Tab> {
        let search = Some(self.search.to_owned()).filter(|search| !search.is_empty());
        let tab = |status: Option<SyncStatus>| {
            let word = status.map(|status| status.to_string().to_lowercase());
            Tab {
                label: word.clone().unwrap_or("all".to_owned()),
                count: found.iter().filter(|found| status.is_none_or(|status| **found == status)).count() as u64,
                link: link(path, &[("search", search.clone()), ("status", word)]),
                is_chosen: status == self.status,
            }
        };
        [None].into_iter().chain(STATUSES.map(Some)).map(tab).collect()
    }
}
