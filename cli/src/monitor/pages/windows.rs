//! The timeline of each scheduled task's windows, or the list of one's.

use askama::Template;
use chrono::{DateTime, Utc};
use thalweg_engine::{TaskInfo, Window, WindowState};

use super::{Pace, Page, Pager};
use crate::monitor::Monitor;
use crate::monitor::request::{Asked, Problem, Result};
use crate::monitor::show::{Moment, Text, link};

const WINDOWS: usize = 48;
const LISTED_TASKS: usize = 20;

#[derive(Template)]
#[template(path = "timeline.html")]
pub struct Timeline<'a> {
    task: &'a TaskInfo,
    /// The latest first.
    windows: Vec<Window>,
    is_latest: bool,
}

impl<'a> Timeline<'a> {
    pub fn new(monitor: &Monitor, task: &'a TaskInfo, before: Option<DateTime<Utc>>) -> Result<Self> {
        Ok(Self { task, windows: monitor.project.windows(&task.name, before, WINDOWS)?, is_latest: before.is_none() })
    }

    /// Whether a later window is due, and has not had its turn.
    fn is_behind(&self) -> bool {
        self.is_latest && self.task.next.is_some_and(|next| next < Utc::now())
    }

    fn link(&self, window: &Window) -> String {
        match window.run {
            Some(run) => format!("/runs/{run}"),
            None => link("/windows", &[("task", Some(self.task.name.clone()))]),
        }
    }
}

#[derive(Template)]
#[template(path = "windows.html")]
struct View<'a> {
    timelines: Vec<Timeline<'a>>,
    pager: Pager,
    /// The one task whose windows are also listed.
    chosen: Option<&'a str>,
    is_earlier: bool,
    earlier: Option<String>,
    may_act: bool,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let (definitions, chosen, before) = (monitor.definitions()?, asked.text("task"), asked.time("before")?);
    let scheduled = definitions.tasks.iter().filter(|task| task.schedule.is_some());
    let tasks: Vec<_> =
        scheduled.filter(|task| chosen.is_none_or(|name| task.name.eq_ignore_ascii_case(name))).collect();
    if let Some(name) = chosen.filter(|_| tasks.is_empty()) {
        return Err(Problem::missing(format!("There is no scheduled task `{name}`.")));
    }
    let (tasks, pager) = Pager::cut(tasks, LISTED_TASKS, "/windows", asked)?;
    let timeline = |task| Timeline::new(monitor, task, before);
    let timelines: Vec<_> = tasks.into_iter().map(timeline).collect::<Result<_>>()?;
    let earliest = timelines.first().and_then(|timeline| timeline.windows.get(WINDOWS - 1));
    let earlier = chosen.zip(earliest).map(|(name, window)| {
        link("/windows", &[("task", Some(name.to_owned())), ("before", Some(window.start.iso()))])
    });
    let view = View { timelines, pager, chosen, is_earlier: before.is_some(), earlier, may_act: monitor.may_act() };
    Page::new("/windows", "Windows", Pace::Calm, view)
}
