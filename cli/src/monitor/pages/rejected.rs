//! A run's rejected rows, with their reasons.

use askama::Template;
use thalweg_engine::history::{RejectedRow, RunRecord, RunStatus};

use super::{Pace, Page, Pager};
use crate::monitor::Monitor;
use crate::monitor::request::{Asked, Result};
use crate::monitor::show::{Count, Text};

const LISTED: usize = 50;

#[derive(Template)]
#[template(path = "rejected.html")]
struct View<'a> {
    run: &'a RunRecord,
    /// How many were rejected, and how many of those the history holds.
    all: u64,
    kept: u64,
    file: Option<String>,
    rows: Vec<RejectedRow>,
    pager: Pager,
}

pub fn show(monitor: &Monitor, asked: &Asked) -> Result<Page> {
    let history = monitor.history()?;
    let (run, step) = (history.run(asked.id()?)?, asked.number("step")?);
    let kept = history.count_rejected(run.id, step)?;
    let (places, pager) = Pager::cut((0..kept).collect(), LISTED, &format!("/runs/{}/rejected", run.id), asked)?;
    let rows = history.rejected(run.id, step, places.first().copied().unwrap_or(0), LISTED as u32)?;
    let flow = history.flow(run.id, step.unwrap_or(0))?;
    let all = flow.as_ref().map_or(run.rows_rejected, |flow| flow.nodes.iter().map(|node| node.rows_rejected).sum());
    let view = View { run: &run, all, kept, file: flow.and_then(|flow| flow.rejects), rows, pager };
    let pace = Pace::busy_if(run.status == RunStatus::Running, Pace::Still);
    Page::new("/runs", format!("Rejected rows of #{}", run.id), pace, view)
}
