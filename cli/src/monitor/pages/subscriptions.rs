//! Where each reader of changes stands, and what each of its requests brought.

use std::sync::Arc;

use askama::Template;
use thalweg_engine::{Request, Subscription};

use super::{Pace, Page, Pager, matches};
use crate::monitor::Monitor;
use crate::monitor::chart::{Bar, Chart, Unit};
use crate::monitor::request::{Asked, Problem, Result};
use crate::monitor::show::{Count, Measure, Moment, Text};

const LISTED: usize = 50;
const MIN_PLOT_SLOTS: usize = 30;

#[derive(Template)]
#[template(path = "subscriptions.html")]
struct List<'a> {
    search: &'a str,
    subscriptions: Vec<&'a Subscription>,
    pager: Pager,
}

pub fn list(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let (all, search) = (monitor.subscriptions.recent()?, asked.text("search").unwrap_or_default());
    let found = all.iter().filter(|one| matches(search, [&one.name, &one.flow, &one.source, &one.target]));
    let (subscriptions, pager) = Pager::cut(found.collect(), LISTED, "/subscriptions", asked)?;
    Page::new("/subscriptions", "Subscriptions", Pace::Calm, List { search, subscriptions, pager })
}

#[derive(Template)]
#[template(path = "subscription.html")]
struct View<'a> {
    subscription: &'a Subscription,
    chart: Chart,
    /// Each with its page in the history, while that is kept.
    requests: Vec<(Request, Option<String>)>,
    pager: Pager,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let (name, history) = (asked.needed("name")?, monitor.history()?);
    let find = |all: Arc<Vec<Subscription>>| all.iter().find(|one| one.name == name).cloned();
    let subscription = find(monitor.subscriptions.recent()?).or_else(|| find(monitor.subscriptions.fresh().ok()?));
    let subscription = subscription.ok_or_else(|| Problem::missing(format!("There is no subscription `{name}`.")))?;
    let (listed, pager) = Pager::cut(monitor.project.requests(name)?, LISTED, "/subscription", asked)?;
    let mut requests = Vec::new();
    for request in listed {
        let page = history.find_flow(&request.run)?.map(|(run, step)| format!("/runs/{run}?step={step}"));
        requests.push((request, page));
    }
    let bar = |(request, page): &(Request, Option<String>)| Bar {
        at: request.at,
        parts: vec![
            ("rows", request.rows_calculated as f64),
            ("reduced", request.rows_copied.saturating_sub(request.rows_calculated) as f64),
        ],
        title: format!("{} copied, {} calculated", request.rows_copied.of("row"), request.rows_calculated.grouped()),
        link: page.clone(),
    };
    let chart =
        Chart::new("Rows of each request", requests.iter().rev().map(bar).collect(), Unit::Things, MIN_PLOT_SLOTS);
    Page::new("/subscriptions", name, Pace::Calm, View { subscription: &subscription, chart, requests, pager })
}
