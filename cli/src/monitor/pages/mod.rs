//! One file for each page. Its template, in `cli/templates/`, has the same name.

mod compared;
pub mod deploy;
mod flow;
pub mod overview;
pub mod problem;
pub mod rejected;
pub mod run;
pub mod runs;
pub mod subscriptions;
pub mod sync;
pub mod tasks;
pub mod windows;

use askama::Template;
use axum::response::Html;

use super::Monitor;
use super::request::{Asked, Result};
use super::show::{Count, link};

/// Its path, icon and title.
type MenuEntry = (&'static str, &'static str, &'static str);

/// The entries under each heading.
const MENU: [(&str, &[MenuEntry]); 2] = [
    (
        "Operate",
        &[
            ("/", "overview", "Overview"),
            ("/runs", "runs", "Runs"),
            ("/tasks", "task", "Tasks and flows"),
            ("/windows", "windows", "Windows"),
            ("/subscriptions", "changes", "Subscriptions"),
        ],
    ),
    ("Compare", &[("/sync", "source", "Datastores"), ("/deploy", "deploy", "Deployment")]),
];

/// How often an open page asks for itself, in milliseconds.
#[derive(Clone, Copy)]
pub enum Pace {
    Still = 0,
    Busy = 500,
    Calm = 2_000,
}

impl Pace {
    fn busy_if(is_busy: bool, otherwise: Self) -> Self {
        if is_busy { Self::Busy } else { otherwise }
    }
}

pub struct Page {
    /// The path of its entry in the menu.
    section: &'static str,
    title: String,
    pace: Pace,
    body: String,
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    page: &'a Page,
    pace: u32,
    project: String,
    configuration: Option<&'a str>,
    may_act: bool,
}

impl Page {
    fn new(section: &'static str, title: impl ToString, pace: Pace, body: impl Template) -> Result<Self> {
        Ok(Self { section, title: title.to_string(), pace, body: body.render()? })
    }

    fn is_in(&self, section: &str) -> bool {
        self.section == section
    }

    pub fn framed(&self, monitor: &Monitor) -> Result<Html<String>> {
        let (project, configuration) = (monitor.project.name(), monitor.options.configuration.as_deref());
        Ok(Html(
            Frame { page: self, pace: self.pace as u32, project, configuration, may_act: monitor.may_act() }
                .render()?,
        ))
    }
}

/// One choice of a filter.
pub struct Tab {
    label: String,
    count: u64,
    link: String,
    is_chosen: bool,
}

/// Shows a long list one part at a time, from the position `from` in the query.
#[derive(Template)]
#[template(path = "pager.html")]
pub struct Pager {
    first: u64,
    last: u64,
    all: u64,
    previous: Option<String>,
    next: Option<String>,
}

impl Pager {
    fn cut<T>(items: Vec<T>, size: usize, path: &str, asked: &Asked) -> Result<(Vec<T>, Self)> {
        Self::cut_around(items, size, 0, path, asked)
    }

    /// Unless the query asks for another, the part is the one that holds the item at `focus`.
    fn cut_around<T>(items: Vec<T>, size: usize, focus: usize, path: &str, asked: &Asked) -> Result<(Vec<T>, Self)> {
        let all = items.len();
        let from = asked.number("from")?.unwrap_or(focus).min(all.saturating_sub(1)) / size * size;
        let kept = asked.0.iter().filter(|(name, _)| !["id", "from", "live"].contains(&&**name));
        let kept: Vec<_> = kept.map(|(name, value)| (&**name, Some(value.clone()))).collect();
        let starting = |from: usize| link(path, &[&kept[..], &[("from", Some(from.to_string()))]].concat());
        let pager = Self {
            first: from as u64 + 1,
            last: all.min(from + size) as u64,
            all: all as u64,
            previous: from.checked_sub(size).map(starting),
            next: (from + size < all).then(|| starting(from + size)),
        };
        Ok((items.into_iter().skip(from).take(size).collect(), pager))
    }
}

/// Whether any of the texts holds what is searched for, in any letter case.
fn matches<'a>(search: &str, texts: impl IntoIterator<Item = &'a String>) -> bool {
    let search = search.to_lowercase();
    search.is_empty() || texts.into_iter().any(|text| text.to_lowercase().contains(&search))
}
