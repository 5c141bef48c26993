//! The history's totals, in Prometheus's text format.

use std::collections::BTreeMap;

use thalweg_engine::history::{RunFilter, RunStatus, Total};

use super::Monitor;
use super::request::{Asked, Result};

pub const KIND: &str = "text/plain; version=0.0.4; charset=utf-8";

pub fn show(monitor: &Monitor, _: &Asked) -> Result<String> {
    let history = monitor.history()?;
    let (totals, mut text) = (history.totals()?, String::new());
    let mut names: BTreeMap<String, (String, Vec<&Total>)> = BTreeMap::new();
    let known = history.names()?;
    for name in totals.iter().map(|total| &total.name).chain(&known) {
        names.entry(name.to_ascii_lowercase()).or_insert_with(|| (label(name), Vec::new()));
    }
    for total in &totals {
        names.entry(total.name.to_ascii_lowercase()).or_default().1.push(total);
    }
    let mut metric = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
        text += &format!("# HELP thalweg_{name} {help}\n# TYPE thalweg_{name} {kind}\n");
        text.extend(samples.into_iter().map(|(labels, value)| format!("thalweg_{name}{{{labels}}} {value}\n")));
    };
    let summed = |value: fn(&Total) -> f64| {
        let sum = |totals: &[&Total]| totals.iter().fold(0.0, |sum, total| sum + value(total));
        names.values().map(|(label, totals)| (label.clone(), sum(totals))).collect()
    };

    // Zeros too, or Prometheus would see no increase at the first failure.
    let ended = names.values().flat_map(|(label, totals)| {
        RunStatus::OF_RUNS.into_iter().filter(|status| *status != RunStatus::Running).map(move |status| {
            let runs = totals.iter().find(|total| total.status == status).map_or(0, |total| total.runs);
            (format!("{label},status=\"{status}\""), runs as f64)
        })
    });
    metric("runs_total", "counter", "Runs that ended.", ended.collect());
    metric("run_seconds_total", "counter", "The time that they took.", summed(|total| total.seconds));
    metric("rows_read_total", "counter", "The rows that they read.", summed(|total| total.rows_read as f64));
    metric("rows_loaded_total", "counter", "The rows that they loaded.", summed(|total| total.rows_loaded as f64));
    metric(
        "rows_rejected_total",
        "counter",
        "The rows that they rejected.",
        summed(|total| total.rows_rejected as f64),
    );

    let last_success = names.values().filter_map(|(label, totals)| {
        let succeeded = totals.iter().find(|total| total.status == RunStatus::Succeeded)?;
        Some((label.clone(), succeeded.last_end.timestamp() as f64))
    });
    metric("last_success_timestamp_seconds", "gauge", "When a run last succeeded.", last_success.collect());

    let running = history.runs(&RunFilter { status: Some(RunStatus::Running), ..RunFilter::default() }, u32::MAX)?;
    let running = names.iter().map(|(name, (label, _))| {
        (label.clone(), running.iter().filter(|run| run.name.eq_ignore_ascii_case(name)).count() as f64)
    });
    metric("runs_running", "gauge", "Runs that go on now.", running.collect());
    Ok(text)
}

fn label(name: &str) -> String {
    format!("name=\"{}\"", name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
