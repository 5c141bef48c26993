//! `thalweg runs`

use chrono::{DateTime, Local, Utc};
use thalweg_engine::history::{FlowNode, FlowRecord, History, RunFilter, RunRecord, RunStatus, StepRecord, WholeRun};
use thalweg_engine::printable;

use crate::arguments::{Folder, run_status};
use crate::error::{Error, Result};
use crate::summary::duration;
use crate::table::{Column, table};
use crate::terminal::{self, BAD, BOLD, DIM, GOOD, count, number};

/// How much of an error's first line the list shows.
const ERROR_CHARS: usize = 60;
const SHOWN_REJECTED: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Runs {
    /// A run's number or `last`, to show that run; or the name of a task or flow, to list its runs
    #[arg(value_name = "RUN|NAME")]
    which: Option<String>,

    /// Only runs that are running, succeeded, failed, cancelled or killed
    #[arg(long, value_parser = run_status)]
    status: Option<RunStatus>,

    /// How many runs to list
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: u32,

    /// Ask the run to stop, whichever process it is in
    #[arg(long, requires = "which", conflicts_with = "json")]
    cancel: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    folder: Folder,
}

impl Runs {
    pub fn execute(self) -> Result {
        let history = History::open(&self.folder.project()?)?;
        let mut filter = RunFilter { status: self.status, ..RunFilter::default() };
        let which = self.which.as_deref();
        let id = match which.and_then(|which| which.trim_start_matches('#').parse().ok()) {
            Some(id) => Some(id),
            None if which.is_some_and(|which| which.eq_ignore_ascii_case("last")) => {
                Some(history.runs(&filter, 1)?.first().ok_or(Error::NoRuns)?.id)
            }
            None => None,
        };
        filter.name.clone_from(&self.which);
        match id {
            Some(id) if self.cancel => cancel(&history, id),
            Some(id) if self.json => terminal::json(&history.whole_run(id)?),
            Some(id) => terminal::show(whole(&history.whole_run(id)?)),
            None if self.cancel => {
                let running = history.runs(&RunFilter { status: Some(RunStatus::Running), ..filter }, u32::MAX)?;
                running.first().ok_or(Error::NoRuns)?;
                running.iter().try_for_each(|run| cancel(&history, run.id))
            }
            None if self.json => terminal::json(&history.runs(&filter, self.limit)?),
            None => list(&history, &filter, self.limit),
        }
    }
}

fn cancel(history: &History, id: i64) -> Result {
    if !history.cancel(id)? {
        return Err(Error::NotRunning(id));
    }
    terminal::tell(format!("{GOOD}Asked{GOOD:#} run {id} to stop"));
    Ok(())
}

fn list(history: &History, filter: &RunFilter, limit: u32) -> Result {
    let runs = history.runs(filter, limit)?;
    if runs.is_empty() {
        terminal::note(&match history.names()? {
            names if names.is_empty() => "no run is recorded in this project yet".to_owned(),
            names => format!("no run matches; there are runs of {}", names.join(", ")),
        });
        return Ok(());
    }
    let column = |name, cell: fn(&RunRecord) -> String| Column::new(name, runs.iter().map(cell));
    terminal::show(table([
        column("run", |run| run.id.to_string()).right(),
        column("name", |run| run.name.clone()),
        column("status", |run| run.status.to_string()),
        column("started", |run| local(run.started)),
        column("took", |run| duration(run.seconds)).right(),
        column("window", |run| run.window_start.map(utc).unwrap_or_default()),
        column("loaded", |run| number(run.rows_loaded)).right(),
        column("rejected", |run| unless_zero(run.rows_rejected)).right(),
        column("error", |run| {
            let line = run.error.iter().flat_map(|error| error.lines()).next().unwrap_or_default();
            line.char_indices()
                .nth(ERROR_CHARS)
                .map_or_else(|| line.to_owned(), |(end, _)| format!("{}...", &line[..end]))
        }),
    ]))
}

fn whole(WholeRun { run, steps, flows, lines, rejected, .. }: &WholeRun) -> String {
    let mut parts = vec![heading(run)];
    if steps.iter().any(|step| step.number > 0) {
        parts.push(task_steps(steps, run.steps_omitted));
    }
    parts.extend(flows.values().map(flow));
    if !lines.is_empty() {
        let time = |at: DateTime<Utc>| at.with_timezone(&Local).format("%H:%M:%S");
        parts.push(section("Printed", lines.iter().map(|line| format!("{}  {}", time(line.at), line.text))));
    }
    if !rejected.is_empty() {
        let shown = rejected.len().min(SHOWN_REJECTED);
        let title = format!("Rejected ({shown} of {})", number(run.rows_rejected.max(shown as u64)));
        parts.push(section(&title, rejected[..shown].iter().map(|row| row.refused.to_string())));
    }
    parts.extend(run.error.iter().map(|error| section("Error", [error.clone()])));
    parts.join("\n\n")
}

fn heading(run: &RunRecord) -> String {
    let style = match run.status {
        RunStatus::Succeeded => GOOD,
        RunStatus::Failed | RunStatus::Killed => BAD,
        _ => BOLD,
    };
    let name = printable(&run.name);
    let mut lines = vec![format!("{BOLD}Run {} of {} {name}{BOLD:#} {style}{}{style:#}", run.id, run.kind, run.status)];
    let mut detail = |label: &str, text: &str| lines.push(format!("  {DIM}{label:<13}{DIM:#} {}", printable(text)));
    detail("file", &run.file);
    run.version.iter().for_each(|version| detail("deployment", &version.to_string()));
    run.configuration.iter().for_each(|name| detail("configuration", name));
    detail("started", &format!("{}, by the {}", local(run.started), run.trigger));
    detail("took", &duration(run.seconds));
    if let Some((start, end)) = run.window_start.zip(run.window_end) {
        detail("window", &format!("{} to {}", utc(start), utc(end)));
    }
    let [read, loaded, rejected] = [run.rows_read, run.rows_loaded, run.rows_rejected].map(number);
    detail("rows", &format!("{read} read, {loaded} loaded, {rejected} rejected"));
    for (name, value) in &run.variables {
        detail("variable", &format!("${name} = {}", value.as_deref().unwrap_or("NULL")));
    }
    lines.join("\n")
}

fn task_steps(steps: &[StepRecord], omitted: u64) -> String {
    let column = |name, cell: fn(&StepRecord) -> String| Column::new(name, steps.iter().map(cell));
    let listed = table([
        column("step", |step| format!("{}{}", "  ".repeat(step.depth), step.name)),
        column("kind", |step| step.kind.clone()),
        column("status", |step| step.status.to_string()),
        column("took", |step| duration(step.seconds)).right(),
        column("loaded", |step| if step.has_flow { number(step.rows_loaded) } else { String::new() }).right(),
        column("rejected", |step| unless_zero(step.rows_rejected)).right(),
        column("at", |step| step.place.clone()),
    ]);
    if omitted == 0 { listed } else { format!("{listed}\nand {} more", count(omitted, "step")) }
}

fn flow(flow: &FlowRecord) -> String {
    let column = |name, cell: fn(&FlowNode) -> String| Column::new(name, flow.nodes.iter().map(cell));
    let nodes = table([
        column("step", |node| node.name.clone()),
        column("kind", |node| node.kind.clone()),
        column("rows in", |node| number(node.rows_in)).right(),
        column("filtered", |node| unless_zero(node.rows_filtered)).right(),
        column("rejected", |node| unless_zero(node.rows_rejected)).right(),
        column("rows out", |node| number(node.rows_out)).right(),
        column("time", |node| duration(node.seconds)).right(),
    ]);
    format!("{BOLD}Flow {}{BOLD:#} into {} ({})\n{nodes}", printable(&flow.name), printable(&flow.target), flow.mode)
}

fn section(title: &str, texts: impl IntoIterator<Item = String>) -> String {
    let indented = |text: String| text.lines().map(|line| format!("\n  {}", printable(line))).collect::<String>();
    format!("{BOLD}{title}{BOLD:#}{}", texts.into_iter().map(indented).collect::<String>())
}

fn unless_zero(rows: u64) -> String {
    if rows == 0 { String::new() } else { number(rows) }
}

pub fn local(time: DateTime<Utc>) -> String {
    time.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string()
}

fn utc(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%dT%H:%M:%SZ").to_string()
}
