//! `thalweg schedule`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde_json::json;
use thalweg_engine::{Error as EngineError, News, Pass, Project, Scheduler, Task, Window, printable};

use crate::arguments::{OnCluster, Resources, Variables};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::table::{Column, table};
use crate::terminal::{self, BOLD, GOOD, count};
use crate::{runtime, task};

#[derive(Debug, clap::Args)]
pub struct Schedule {
    /// The tasks' files [default: all tasks of this project that have a schedule]
    #[arg(value_name = "TASK")]
    files: Vec<PathBuf>,

    /// Run the windows that are due, try the failed ones again, and end
    #[arg(long, group = "action")]
    once: bool,

    /// Run the task's window that holds this time again, from its first step
    #[arg(long, value_name = "TIME", group = "action", requires = "files", value_parser = moment)]
    again: Option<DateTime<Utc>>,

    /// Show the task's latest windows, and run nothing
    #[arg(long, group = "action", requires = "files")]
    list: bool,

    /// How many windows to list
    #[arg(long, value_name = "N", default_value_t = 30, requires = "list")]
    limit: usize,

    /// Print the list, or what came of the windows, as JSON
    #[arg(long, requires = "action")]
    json: bool,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    resources: Resources,

    #[command(flatten)]
    cluster: OnCluster,
}

fn moment(text: &str) -> Result<DateTime<Utc>, &'static str> {
    thalweg_engine::moment(text).ok_or("give a time such as 2026-01-01T00:00:00Z, or a day")
}

impl Schedule {
    pub fn execute(self) -> Result {
        let Self { files, once, again, list, limit, json, variables, resources, cluster } = self;
        let project = Project::find(files.first().and_then(|file| file.parent()).unwrap_or(Path::new("")))?;
        if list {
            return files.iter().try_for_each(|file| show_windows(&project, file, limit, json));
        }
        let mut options = cluster.spread(resources.limit(variables.options()));
        let progress = task::listen(&mut options, json);
        let scheduler = match (Scheduler::new(project.clone(), options.clone()), again) {
            (Err(EngineError::SchedulerRunning), Some(moment)) => return ask(&project, &files, moment),
            (scheduler, _) => scheduler?.listen(announce(progress.clone(), json)),
        };
        let pass = async {
            match again {
                Some(moment) => scheduler.again(&files, moment).await.map(Some),
                None if once => scheduler.once(&files).await.map(Some),
                None => scheduler.follow(&files).await.map(|()| None),
            }
        };
        let pass = runtime::block_on(&options, pass)?;
        progress.clear();
        pass?.map_or(Ok(()), |pass| conclude(pass, json))
    }
}

fn ask(project: &Project, files: &[PathBuf], moment: DateTime<Utc>) -> Result {
    for file in files {
        project.ask_for_window(in_force(project, file)?.name(), moment)?;
    }
    terminal::note("a scheduler is running on this project, and will run the window within seconds");
    Ok(())
}

fn in_force(project: &Project, file: &Path) -> Result<Task> {
    Ok(project.deployed()?.task(file)?)
}

pub fn announce(progress: Arc<Progress>, is_json: bool) -> impl Fn(News) + Send + Sync {
    move |news| {
        progress.aside(|| match news {
            News::Started { task, window } if !is_json => {
                let attempt =
                    if window.attempts > 1 { format!(", attempt {}", window.attempts) } else { String::new() };
                terminal::tell(format!("{BOLD}Running{BOLD:#} {} for {}{attempt}", printable(&task), span(&window)));
            }
            News::Ended { window, report, error, retry } => {
                if !is_json {
                    task::summarize(&report);
                }
                if let Some(error) = error {
                    Error::from(error).show();
                    let next =
                        retry.map(|at| format!("; the next try is at {}", at.format("%F %T UTC"))).unwrap_or_default();
                    terminal::note(&format!("{} failed for {}{next}", report.task, span(&window)));
                }
            }
            News::Trouble(trouble) => Error::from(trouble).show(),
            _ => {}
        });
    }
}

fn span(window: &Window) -> String {
    format!("{} to {}", window.start.naive_utc(), window.end)
}

fn conclude(Pass { succeeded, failed, first_error, .. }: Pass, is_json: bool) -> Result {
    if is_json {
        let (status, error) =
            (if first_error.is_none() { "succeeded" } else { "failed" }, first_error.as_ref().map(ToString::to_string));
        terminal::json(
            &json!({"status": status, "windows_succeeded": succeeded, "windows_failed": failed, "error": error}),
        )?;
    } else if succeeded > 0 {
        terminal::tell(format!("{GOOD}Ran{GOOD:#} {}", count(succeeded, "window")));
    } else if first_error.is_none() {
        terminal::tell("No window is due.");
    }
    first_error.map_or(Ok(()), |first| Err(Error::WindowsFailed { failed, first }))
}

fn show_windows(project: &Project, file: &Path, limit: usize, is_json: bool) -> Result {
    let task = in_force(project, file)?;
    let windows = project.windows(task.name(), None, limit)?;
    if is_json {
        return terminal::json(&json!({"task": task.name(), "windows": windows}));
    }
    if windows.is_empty() {
        terminal::tell(format!("No window of {} has run.", printable(task.name())));
        return Ok(());
    }
    let column = |name, cell: fn(&Window) -> String| Column::new(name, windows.iter().map(cell));
    terminal::show(table([
        column("start (UTC)", |window| window.start.naive_utc().to_string()),
        column("end", |window| window.end.naive_utc().to_string()),
        column("state", |window| window.state.word().to_owned()),
        column("attempts", |window| window.attempts.to_string()).right(),
        column("run", |window| window.run.map(|run| run.to_string()).unwrap_or_default()).right(),
        column("error", |window| window.error.iter().flat_map(|error| error.lines().next()).collect()),
    ]))
}
