//! The working files beside the version that the scheduler runs.

use std::collections::HashSet;

use askama::Template;
use chrono::{DateTime, Utc};
use thalweg_engine::{Component, ComponentKind, DeployComparison, Deployment, SyncStatus};

use super::sync::{chosen_status, status_tabs};
use super::{Pace, Page, Pager, Tab};
use crate::monitor::Monitor;
use crate::monitor::request::{Asked, Problem, Result};
use crate::monitor::show::{Count, Moment, Text};

const LISTED: usize = 200;
const LISTED_DEPLOYMENTS: usize = 10;

#[derive(Template)]
#[template(path = "deploy.html")]
struct View<'a> {
    at: Option<DateTime<Utc>>,
    is_working: bool,
    problem: Option<&'a Problem>,
    comparison: Option<&'a DeployComparison>,
    search: &'a str,
    status: Option<SyncStatus>,
    tabs: Vec<Tab>,
    /// Each with its depth in the tree.
    components: Vec<(usize, &'a Component)>,
    /// By file, for the components that are listed.
    diffs: Vec<(&'a String, &'a String)>,
    pager: Pager,
    deployments: Vec<Deployment>,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let known = monitor.undeployed.known(!asked.is_refresh());
    let (at, answer) = known.answer.unzip();
    let whole = answer.iter().flatten().next().map(|comparison| &**comparison);
    let (search, status) = (asked.text("search").unwrap_or_default(), chosen_status(asked)?);

    // A flow that is used twice counts once.
    let (searched, mut counted) = (whole.map(|whole| whole.clone().matching(search, &[])), HashSet::new());
    let found = searched.iter().flat_map(|searched| searched.project.rows()).skip(1);
    let found = found.filter(|(_, component)| counted.insert(&component.file)).map(|(_, component)| component.status);
    let tabs = status_tabs("/deploy", asked, found.collect())?;

    let shown = whole.map(|whole| whole.clone().matching(search, status.as_slice()));
    let rows = shown.iter().flat_map(|shown| shown.project.rows()).collect();
    let (components, pager) = Pager::cut(rows, LISTED, "/deploy", asked)?;
    let is_listed = |file: &&String| components.iter().any(|(_, component)| component.file == **file);
    let diffs = whole.iter().flat_map(|whole| &whole.diffs).filter(|(file, _)| is_listed(file)).collect();
    let view = View {
        at,
        is_working: known.is_working,
        problem: answer.as_ref().and_then(|answer| answer.as_ref().err()),
        comparison: whole,
        search,
        status,
        tabs,
        diffs,
        components,
        pager,
        deployments: monitor.project.deployments()?.into_iter().take(LISTED_DEPLOYMENTS).collect(),
    };
    Page::new("/deploy", "Deployment", Pace::busy_if(known.is_working, Pace::Still), view)
}

/// The lines of a unified diff below its heading, each with its class.
fn diff_lines(diff: &str) -> impl Iterator<Item = (&'static str, &str)> {
    diff.lines().skip_while(|line| !line.starts_with("@@")).map(|line| match line.bytes().next() {
        Some(b'+') => ("added", line),
        Some(b'-') => ("removed", line),
        Some(b'@') => ("hunk", line),
        _ => ("kept", line),
    })
}

fn symbol(component: &Component) -> &'static str {
    match component.kind {
        ComponentKind::Project => "project",
        ComponentKind::Task | ComponentKind::Workflow => "task",
        ComponentKind::Flow | ComponentKind::Test => "flow",
        ComponentKind::Object => "object",
    }
}
