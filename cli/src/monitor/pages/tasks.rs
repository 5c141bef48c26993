//! The project's tasks and flows, and one of them over time.

use std::collections::HashSet;

use askama::Template;
use thalweg_engine::history::{History, RunFilter, RunRecord, RunStatus};
use thalweg_engine::{TaskInfo, shown_value};

use super::windows::Timeline;
use super::{Pace, Page, Pager, matches};
use crate::monitor::chart::{Bar, Chart, Unit};
use crate::monitor::request::{Asked, Problem, Result};
use crate::monitor::show::{Count, Measure, Moment, Text, link};
use crate::monitor::{Definitions, Monitor};

const LISTED: usize = 50;
const MARKED_RUNS: u32 = 16;
const PLOTTED_RUNS: usize = 90;
const MIN_PLOT_SLOTS: usize = 30;
const LISTED_RUNS: usize = 10;

/// A task or flow of the project, or one that only the history still knows.
struct Entry<'a> {
    name: &'a str,
    kind: &'static str,
    info: Option<&'a TaskInfo>,
    /// The latest first.
    runs: Vec<RunRecord>,
}

impl<'a> Entry<'a> {
    fn all(definitions: &'a Definitions, recorded: &'a [String]) -> Vec<Self> {
        let defined =
            |kind| move |info: &'a TaskInfo| Self { name: &info.name, kind, info: Some(info), runs: Vec::new() };
        let (tasks, flows) =
            (definitions.tasks.iter().map(defined("task")), definitions.flows.iter().map(defined("flow")));
        let mut entries: Vec<_> = tasks.chain(flows).collect();
        let names: HashSet<_> = entries.iter().map(|entry| entry.name.to_ascii_lowercase()).collect();
        let gone = recorded.iter().filter(|name| !names.contains(&name.to_ascii_lowercase()));
        entries.extend(gone.map(|name| Self { name, kind: "flow", info: None, runs: Vec::new() }));
        entries
    }

    fn with_runs(self, history: &History, before: Option<i64>, limit: u32) -> Result<Self> {
        let filter = RunFilter { name: Some(self.name.to_owned()), before, ..RunFilter::default() };
        let mut runs = history.runs(&filter, limit)?;
        // A task and a flow may share a name.
        runs.retain(|run| self.info.is_none() || run.kind.word() == self.kind);
        Ok(Self { kind: runs.first().map_or(self.kind, |run| run.kind.word()), runs, ..self })
    }

    fn file(&self) -> Option<String> {
        self.info.map(|info| info.file.display().to_string())
    }

    fn link(&self) -> String {
        link("/task", &[("name", Some(self.name.to_owned())), ("file", self.file())])
    }

    fn is_running(&self) -> bool {
        self.runs.iter().any(|run| run.status == RunStatus::Running)
    }
}

#[derive(Template)]
#[template(path = "tasks.html")]
struct List<'a> {
    search: &'a str,
    entries: Vec<Entry<'a>>,
    pager: Pager,
}

pub fn list(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let (history, definitions) = (monitor.history()?, monitor.definitions()?);
    let (recorded, search) = (history.names()?, asked.text("search").unwrap_or_default());
    let mut entries = Entry::all(&definitions, &recorded);
    entries.retain(|entry| matches(search, [&entry.name.to_owned(), &entry.file().unwrap_or_default()]));
    let (entries, pager) = Pager::cut(entries, LISTED, "/tasks", asked)?;
    let entries: Vec<_> =
        entries.into_iter().map(|entry| entry.with_runs(&history, None, MARKED_RUNS)).collect::<Result<_>>()?;
    Page::new("/tasks", "Tasks and flows", Pace::Calm, List { search, entries, pager })
}

#[derive(Template)]
#[template(path = "task.html")]
struct View<'a> {
    entry: &'a Entry<'a>,
    durations: Chart,
    rows: Chart,
    earlier: Option<String>,
    is_earlier: bool,
    runs: &'a [RunRecord],
    timeline: Option<Timeline<'a>>,
    fields: Vec<Field<'a>>,
    may_act: bool,
}

/// Where a variable gets a value for a run by hand.
struct Field<'a> {
    name: &'a str,
    ty: &'a str,
    default: &'a str,
    is_secret: bool,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let (history, definitions) = (monitor.history()?, monitor.definitions()?);
    let (recorded, name, before) = (history.names()?, asked.needed("name")?, asked.number("before")?);
    let named = Entry::all(&definitions, &recorded).into_iter().filter(|entry| entry.name.eq_ignore_ascii_case(name));
    let entry = named.min_by_key(|entry| entry.file().as_deref() != asked.text("file"));
    let entry = entry.ok_or_else(|| Problem::missing(format!("There is no task or flow `{name}`.")))?;
    let entry = entry.with_runs(&history, before, PLOTTED_RUNS as u32)?;

    let plot = |label, unit, parts: fn(&RunRecord) -> Vec<(&'static str, f64)>| {
        let bar = |run: &RunRecord| Bar {
            at: run.started,
            parts: parts(run),
            title: format!(
                "#{} {}: {}, {} loaded",
                run.id,
                run.status,
                run.seconds.duration(),
                run.rows_loaded.of("row")
            ),
            link: Some(format!("/runs/{}", run.id)),
        };
        Chart::new(label, entry.runs.iter().rev().map(bar).collect(), unit, MIN_PLOT_SLOTS)
    };
    let scheduled = entry.info.filter(|info| info.schedule.is_some());
    let fields = entry.info.iter().flat_map(|info| &info.variables).map(|variable| Field {
        name: &variable.name,
        ty: &variable.ty,
        default: variable.default.as_deref().unwrap_or_default(),
        is_secret: !shown_value(&variable.name, "").is_empty(),
    });
    let view = View {
        entry: &entry,
        durations: plot("Duration of each run", Unit::Seconds, |run| vec![(run.status.word(), run.seconds)]),
        rows: plot("Rows of each run", Unit::Things, |run| {
            let rejected = (run.rows_rejected > 0).then_some(("rejected", run.rows_rejected as f64));
            [("rows", run.rows_loaded as f64)].into_iter().chain(rejected).collect()
        }),
        earlier: entry.runs.get(PLOTTED_RUNS - 1).map(|run| format!("{}&before={}", entry.link(), run.id)),
        is_earlier: before.is_some(),
        runs: &entry.runs[..entry.runs.len().min(LISTED_RUNS)],
        timeline: scheduled.map(|info| Timeline::new(monitor, info, None)).transpose()?,
        fields: fields.collect(),
        may_act: monitor.may_act(),
    };
    Page::new("/tasks", entry.name, Pace::busy_if(entry.is_running(), Pace::Calm), view)
}
