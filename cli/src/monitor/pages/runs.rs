//! Runs, live and past, by task and status.

use askama::Template;
use thalweg_engine::history::{RunFilter, RunRecord, RunStatus};

use super::{Pace, Page, Tab};
use crate::monitor::Monitor;
use crate::monitor::request::{Asked, Result};
use crate::monitor::show::{Count, Measure, Moment, Text, link};

const LISTED: usize = 50;

#[derive(Template)]
#[template(path = "runs.html")]
struct View {
    filter: RunFilter,
    /// Each with whether it is the chosen one.
    names: Vec<(String, bool)>,
    tabs: Vec<Tab>,
    runs: Vec<RunRecord>,
    latest: Option<String>,
    earlier: Option<String>,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let (history, filter) = (monitor.history()?, asked.run_filter()?);
    let to = |status: Option<RunStatus>, before: Option<i64>| {
        let (status, before) = (status.map(|status| status.to_string()), before.map(|id| id.to_string()));
        let window = filter.window_start.map(|start| start.iso());
        link("/runs", &[("name", filter.name.clone()), ("window", window), ("status", status), ("before", before)])
    };
    let tab = |status: Option<RunStatus>, count| Tab {
        label: status.map_or("all", RunStatus::word).to_owned(),
        count,
        link: to(status, None),
        is_chosen: status == filter.status,
    };
    let mut tabs = Vec::new();
    for status in RunStatus::OF_RUNS.map(Some) {
        tabs.push(tab(status, history.count(&RunFilter { status, before: None, ..filter.clone() })?));
    }
    tabs.insert(0, tab(None, tabs.iter().map(|tab| tab.count).sum()));

    let mut runs = history.runs(&filter, LISTED as u32 + 1)?;
    let earlier = runs.get(LISTED).map(|run| to(filter.status, Some(run.id + 1)));
    runs.truncate(LISTED);
    let latest = filter.before.map(|_| to(filter.status, None));
    let is_chosen = |name: &String| filter.name.as_ref().is_some_and(|chosen| chosen.eq_ignore_ascii_case(name));
    let names = history.names()?.into_iter().map(|name| (name.clone(), is_chosen(&name))).collect();
    let pace = Pace::busy_if(runs.iter().any(|run| run.status == RunStatus::Running), Pace::Calm);
    Page::new("/runs", "Runs", pace, View { filter, names, tabs, runs, latest, earlier })
}
