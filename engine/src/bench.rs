//! Repeated timed runs of a flow, which leave its target, its rejects and its subscription alone.

use std::num::NonZero;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::assemble::compile;
use crate::compile::{Learned, Purpose};
use crate::{Error, Flow, Options, Report, Result};

/// Seconds, over the runs.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Benchmark {
    pub flow: String,
    pub runs: usize,
    pub threads: usize,
    pub seconds: Spread,
    pub rows_read: u64,
    pub rows_loaded: u64,
    pub bytes_read: u64,
    pub rows_per_second: f64,
    pub bytes_per_second: f64,
    /// The sources, then the steps, then the target.
    pub steps: Vec<StepTime>,
    /// In what a real run differs.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepTime {
    pub name: String,
    pub kind: String,
    /// The median of what all threads together spent on it.
    pub seconds: f64,
}

impl Spread {
    fn of(times: impl Iterator<Item = f64>) -> Self {
        let mut times = Vec::from_iter(times);
        times.sort_by(f64::total_cmp);
        let at = |nth: usize| times.get(nth).copied().unwrap_or_default();
        let last = times.len().saturating_sub(1);
        Self { median: at(last / 2).midpoint(at(last.div_ceil(2))), least: at(0), most: at(last) }
    }
}

impl Flow {
    /// Times `runs` runs after `warm_up` others. A file target is written in a temporary folder; the rows
    /// for a datastore or an `output` are dropped.
    pub async fn bench(&self, options: &Options, warm_up: usize, runs: NonZero<usize>) -> Result<Benchmark> {
        let options = &Options { save_imports: false, ..options.clone() };
        // Not `explain`, which may hide a part of the path.
        let compiled = compile(self, options, &Learned::default(), Purpose::Check);
        let target = self.explanation(&compiled.map_err(|error| options.mask.error(error))?);
        let kept = (target.mode != "replace" || target.scope.is_some()).then(|| self.project.root.join(&target.target));
        let old = kept.as_deref().filter(|old| old.is_file());
        let mut reports = vec![self.rehearse(options, old).await?];
        while reports.len() < warm_up + runs.get() {
            let outcome = match self.rehearse(options, old).await {
                Ok(report) if report.rows_read == reports[0].rows_read => {
                    reports.push(report);
                    continue;
                }
                Ok(report) => format!("read {}", report.rows_read),
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => format!("failed: {error}"),
            };
            let cause = format!("the first run read {} rows, and a later one {outcome}", reports[0].rows_read);
            let cause = format!("{cause}\nUse sources that stay the same and can be read again.");
            return Err(Error::Failed { what: format!("cannot time `{}`", self.name()), cause });
        }
        let mut benchmark = Benchmark::of(&reports[0], &reports[warm_up..], options);
        if self.syntax.iter().flat_map(|flow| &flow.target).any(|target| target.file.is_none()) {
            benchmark.notes.push(format!("the rows for {} were dropped, so loading them is not timed", target.target));
        }
        Ok(benchmark)
    }

    /// `old` is the target's file, if its rows bear on the load.
    async fn rehearse(&self, options: &Options, old: Option<&Path>) -> Result<Report> {
        let failed = |cause| Error::io("write a stand-in for the target in", &std::env::temp_dir(), cause);
        let stage = tempfile::tempdir().map_err(failed)?;
        if let Some((old, name)) = old.and_then(|old| Some((old, old.file_name()?))) {
            std::fs::copy(old, stage.path().join(name)).map_err(failed)?;
        }
        let flow = Self { rehearsal: Some(std::path::absolute(stage.path()).map_err(failed)?), ..self.clone() };
        flow.run(options).await.map_err(|failure| failure.error)
    }
}

impl Benchmark {
    fn of(first: &Report, timed: &[Report], options: &Options) -> Self {
        let step = |name: &str, kind: &str, seconds: &dyn Fn(&Report) -> f64| StepTime {
            name: name.to_owned(),
            kind: kind.to_owned(),
            seconds: Spread::of(timed.iter().map(seconds)).median,
        };
        let sources = first.sources.keys().map(|name| step(name, "source", &|run| run.sources[name].seconds));
        let steps = (0..).zip(&first.steps).map(|(nth, own)| step(&own.name, own.kind, &|run| run.steps[nth].seconds));
        let seconds = Spread::of(timed.iter().map(|run| run.seconds));
        let bytes_read = first.sources.values().map(|source| source.bytes).sum();
        Self {
            flow: first.flow.clone(),
            runs: timed.len(),
            threads: options.lanes(),
            seconds,
            rows_read: first.rows_read,
            rows_loaded: first.rows_loaded,
            bytes_read,
            rows_per_second: first.rows_read as f64 / seconds.median,
            bytes_per_second: bytes_read as f64 / seconds.median,
            steps: sources.chain(steps).collect(),
            notes: first.notes.clone(),
        }
    }
}
