//! The catalog beside the live datastores.

use askama::Template;
use thalweg_engine::{ComparedObject, Comparison, SyncStatus};

use super::compared::{Compared, STATUSES};
use super::{Page, Pager, Tab, matches};
use crate::monitor::Monitor;
use crate::monitor::actions::Done;
use crate::monitor::request::{Asked, Result};
use crate::monitor::show::{Count, Moment, Text};

const LISTED: usize = 50;

#[derive(Template)]
#[template(path = "sync.html")]
struct View<'a> {
    compared: &'a Compared<'a, Comparison>,
    tabs: Vec<Tab>,
    objects: Vec<&'a ComparedObject>,
    pager: Pager,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let compared = &Compared::of(&monitor.drift, asked)?;
    let mut objects: Vec<_> = compared.comparison.iter().flat_map(|comparison| &comparison.objects).collect();
    objects.retain(|object| matches(compared.search, [&format!("{}.{}", object.datastore, object.name)]));
    let tabs = compared.tabs("/sync", &Vec::from_iter(objects.iter().map(|object| object.status)));
    objects.retain(|object| compared.status.is_none_or(|status| object.status == status));
    // A database may hold thousands of tables that no flow uses.
    objects.sort_by_key(|object| {
        (object.status == SyncStatus::New, STATUSES.iter().position(|status| *status == object.status))
    });
    let (objects, pager) = Pager::cut(objects, LISTED, "/sync", asked)?;
    Page::new("/sync", "Datastores", compared.pace(), View { compared, tabs, objects, pager })
}

pub fn compare_again(monitor: &Monitor, _: &Asked) -> Result<Done> {
    monitor.drift.refresh();
    Ok(Done { run: None, page: "/sync".to_owned() })
}
