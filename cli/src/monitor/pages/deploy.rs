//! The working files beside the version that the scheduler runs.

use std::collections::HashSet;

use askama::Template;
use thalweg_engine::{Component, ComponentKind, DeployComparison, Deployment};

use super::compared::Compared;
use super::{Page, Pager, Tab};
use crate::monitor::Monitor;
use crate::monitor::request::{Asked, Result};
use crate::monitor::show::{Count, Moment, Text};

const LISTED: usize = 200;
const LISTED_DEPLOYMENTS: usize = 10;

#[derive(Template)]
#[template(path = "deploy.html")]
struct View<'a> {
    compared: &'a Compared<'a, DeployComparison>,
    tabs: Vec<Tab>,
    /// Each with its depth in the tree.
    components: Vec<(usize, &'a Component)>,
    /// By file, for the components that are listed.
    diffs: Vec<(&'a String, &'a String)>,
    pager: Pager,
    deployments: Vec<Deployment>,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let compared = &Compared::of(&monitor.undeployed, asked)?;
    let (whole, search, status) = (compared.comparison.as_deref(), compared.search, compared.status);
    // A flow that is used twice counts once.
    let (searched, mut counted) = (whole.map(|whole| whole.clone().matching(search, &[])), HashSet::new());
    let found = searched.iter().flat_map(|searched| searched.project.rows()).skip(1);
    let found = found.filter(|(_, component)| counted.insert(&component.file)).map(|(_, component)| component.status);
    let tabs = compared.tabs("/deploy", &Vec::from_iter(found));

    let shown = whole.map(|whole| whole.clone().matching(search, status.as_slice()));
    let rows = shown.iter().flat_map(|shown| shown.project.rows()).collect();
    let (components, pager) = Pager::cut(rows, LISTED, "/deploy", asked)?;
    let is_listed = |file: &&String| components.iter().any(|(_, component)| component.file == **file);
    let diffs = whole.iter().flat_map(|whole| &whole.diffs).filter(|(file, _)| is_listed(file)).collect();
    let deployments = monitor.project.deployments()?.into_iter().take(LISTED_DEPLOYMENTS).collect();
    Page::new("/deploy", "Deployment", compared.pace(), View { compared, tabs, components, diffs, pager, deployments })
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
