//! What is running, what failed, and what comes next.

use std::path::Path;

use askama::Template;
use chrono::{DurationRound, TimeDelta, Utc};
use thalweg_engine::TaskInfo;
use thalweg_engine::history::{Activity, RunFilter, RunRecord, RunStatus};

use super::{Pace, Page};
use crate::monitor::Monitor;
use crate::monitor::chart::{Bar, Chart, Unit};
use crate::monitor::request::{Asked, Result};
use crate::monitor::show::{Count, Measure, Moment, Text};

const HOURS: i32 = 24;
const LISTED: usize = 8;
const MAX_RUNNING: u32 = 50;

#[derive(Template)]
#[template(path = "overview.html")]
struct View<'a> {
    running: u64,
    day: Activity,
    chart: Chart,
    /// The latest run of each task or flow for which that one failed.
    failing: Vec<RunRecord>,
    /// Tasks that the scheduler cannot run.
    broken: Vec<&'a TaskInfo>,
    upcoming: Vec<&'a TaskInfo>,
    runs: Vec<RunRecord>,
}

pub fn show(monitor: &Monitor, _: &Asked) -> Result<Page> {
    let (history, hour) = (monitor.history()?, TimeDelta::hours(1));
    let this_hour = Utc::now().duration_trunc(hour).unwrap_or_default();
    let (mut day, mut bars) = (Activity::default(), Vec::new());
    for back in (0..HOURS).rev() {
        let activity = history.activity(this_hour - hour * back, hour)?;
        day.runs += activity.runs;
        day.failed += activity.failed;
        day.rows_loaded += activity.rows_loaded;
        day.rows_rejected += activity.rows_rejected;
        bars.push(bar(&activity));
    }

    let mut failing = Vec::new();
    for name in history.names()? {
        let latest = history.runs(&RunFilter { name: Some(name), ..RunFilter::default() }, 1)?;
        failing.extend(latest.into_iter().filter(|run| matches!(run.status, RunStatus::Failed | RunStatus::Killed)));
    }
    failing.sort_by_key(|run| -run.id);

    let definitions = monitor.definitions()?;
    // A run is named for its file if that had no readable name yet.
    let is_mended = |run: &RunRecord| {
        let mut all = definitions.tasks.iter().chain(&definitions.flows);
        run.name == run.file && all.any(|info| info.file == Path::new(&run.file) && info.problem.is_none())
    };
    failing.retain(|run| !is_mended(run));
    let broken = definitions.tasks.iter().filter(|task| task.problem.is_some()).collect();
    let mut upcoming: Vec<_> = definitions.tasks.iter().filter(|task| task.next.is_some()).collect();
    upcoming.sort_by_key(|task| task.next);
    upcoming.truncate(LISTED);

    let live = RunFilter { status: Some(RunStatus::Running), ..RunFilter::default() };
    let (mut runs, running) = (history.runs(&live, MAX_RUNNING)?, history.count(&live)?);
    let latest = history.runs(&RunFilter::default(), (runs.len() + LISTED) as u32)?;
    runs.extend(latest.into_iter().filter(|run| run.status != RunStatus::Running).take(LISTED));

    let chart = Chart::new("Runs in each hour", bars, Unit::Things, 0);
    let view = View { running, day, chart, failing, broken, upcoming, runs };
    Page::new("/", "Overview", Pace::busy_if(running > 0, Pace::Calm), view)
}

fn bar(hour: &Activity) -> Bar {
    let parts = [("rows", hour.runs - hour.failed), ("failed", hour.failed)];
    Bar {
        at: hour.start,
        parts: parts.into_iter().filter(|(_, runs)| *runs > 0).map(|(class, runs)| (class, runs as f64)).collect(),
        title: format!(
            "{}, {} failed, {} loaded",
            hour.runs.of("run"),
            hour.failed.grouped(),
            hour.rows_loaded.of("row")
        ),
        link: None,
    }
}
