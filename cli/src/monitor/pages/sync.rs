//! The catalog beside the live datastores.

use askama::Template;
use chrono::{DateTime, Utc};
use thalweg_engine::{ComparedObject, Comparison, SyncStatus};

use super::{Pace, Page, Pager, Tab, matches};
use crate::monitor::Monitor;
use crate::monitor::actions::Done;
use crate::monitor::request::{Asked, Problem, Result};
use crate::monitor::show::{Count, Moment, Text, link};

const LISTED: usize = 50;
/// The most pressing first.
const STATUSES: [SyncStatus; 5] =
    [SyncStatus::Error, SyncStatus::Deleted, SyncStatus::Modified, SyncStatus::New, SyncStatus::Existing];

#[derive(Template)]
#[template(path = "sync.html")]
struct View<'a> {
    at: Option<DateTime<Utc>>,
    is_working: bool,
    problem: Option<&'a Problem>,
    comparison: Option<&'a Comparison>,
    search: &'a str,
    status: Option<SyncStatus>,
    tabs: Vec<Tab>,
    objects: Vec<&'a ComparedObject>,
    pager: Pager,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let known = monitor.drift.known(!asked.is_refresh());
    let (at, answer) = known.answer.unzip();
    let comparison = answer.iter().flatten().next().map(|comparison| &**comparison);
    let (search, status) = (asked.text("search").unwrap_or_default(), chosen_status(asked)?);
    let mut objects: Vec<_> = comparison.iter().flat_map(|comparison| &comparison.objects).collect();
    objects.retain(|object| matches(search, [&format!("{}.{}", object.datastore, object.name)]));
    let tabs = status_tabs("/sync", asked, objects.iter().map(|object| object.status).collect())?;
    objects.retain(|object| status.is_none_or(|status| object.status == status));
    // A database may hold thousands of tables that no flow uses.
    objects.sort_by_key(|object| {
        (object.status == SyncStatus::New, STATUSES.iter().position(|status| *status == object.status))
    });
    let (objects, pager) = Pager::cut(objects, LISTED, "/sync", asked)?;
    let problem = answer.as_ref().and_then(|answer| answer.as_ref().err());
    let view = View { at, is_working: known.is_working, problem, comparison, search, status, tabs, objects, pager };
    Page::new("/sync", "Datastores", Pace::busy_if(known.is_working, Pace::Still), view)
}

pub fn compare_again(monitor: &Monitor, _: &Asked) -> Result<Done> {
    monitor.drift.refresh();
    Ok(Done { run: None, page: "/sync".to_owned() })
}

pub fn chosen_status(asked: &Asked) -> Result<Option<SyncStatus>> {
    asked.parsed("status", "new, existing, modified, deleted or error")
}

/// For both comparisons: a tab for all that was `found`, and one for each status.
pub fn status_tabs(path: &str, asked: &Asked, found: Vec<SyncStatus>) -> Result<Vec<Tab>> {
    let chosen = chosen_status(asked)?;
    let tab = |status: Option<SyncStatus>| {
        let word = status.map(|status| status.to_string().to_lowercase());
        Tab {
            label: word.clone().unwrap_or("all".to_owned()),
            count: found.iter().filter(|found| status.is_none_or(|status| **found == status)).count() as u64,
            link: link(path, &[("search", asked.text("search").map(str::to_owned)), ("status", word)]),
            is_chosen: status == chosen,
        }
    };
    Ok([None].into_iter().chain(STATUSES.map(Some)).map(tab).collect())
}
