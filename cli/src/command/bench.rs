//! `thalweg bench`

use std::num::NonZero;
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;
use serde::{Deserialize, Serialize};
use thalweg_engine::{Benchmark, Flow, printable};

use crate::arguments::{Resources, Variables};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::runtime;
use crate::table::{Column, table};
use crate::terminal::{self, BOLD, count, number};

const BAR_WIDTH: f64 = 32.0;
/// So much a run may differ from the next whatever it does, in seconds and in bytes.
const NOISE: [f64; 2] = [0.005, 8e6];

#[derive(Debug, clap::Args)]
pub struct Bench {
    /// The flow's file
    file: PathBuf,

    /// How many runs to time
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZero<u16>,

    /// How many runs come before those
    #[arg(long, value_name = "N", default_value_t = 1)]
    warm_up: u16,

    /// Print the figures as one JSON object, which may be saved as a baseline
    #[arg(long)]
    json: bool,

    /// Compare with these saved figures, and fail on a regression
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// How much more time or memory than the baseline's is no regression
    #[arg(long, value_name = "PERCENT", default_value_t = 10, requires = "baseline")]
    tolerance: u16,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    resources: Resources,
}

#[derive(Serialize, Deserialize)]
struct Figures {
    #[serde(flatten)]
    runs: Benchmark,
    /// Of the whole process, in bytes.
    peak_memory: Option<u64>,
}

impl Bench {
    pub fn execute(self) -> Result {
        let baseline = self.baseline.as_deref().map(Figures::read).transpose()?;
        let (flow, mut options) = (Flow::open(&self.file)?, self.resources.limit(self.variables.options()));
        let progress = Progress::of(&mut options);
        let runs = runtime::block_on(&options, flow.bench(&options, self.warm_up.into(), self.runs.into()))?;
        progress.clear();
        let figures = Figures { runs: runs?, peak_memory: peak_memory() };
        if self.json {
            terminal::json(&figures)?
        } else {
            terminal::show(figures.summary())?
        }
        figures.runs.notes.iter().for_each(|note| terminal::note(note));
        baseline.map_or(Ok(()), |baseline| figures.hold_against(&baseline, self.tolerance))
    }
}

impl Figures {
    fn read(file: &Path) -> Result<Self> {
        let read = std::fs::read(file).and_then(|json| Ok(serde_json::from_slice(&json)?));
        read.map_err(|cause| Error::BadBaseline { file: file.to_owned(), cause })
    }

    fn summary(&self) -> String {
        let Benchmark { flow, seconds, steps, .. } = &self.runs;
        let all: f64 = steps.iter().map(|step| step.seconds).sum();
        let shares = || steps.iter().map(|step| step.seconds / all.max(f64::MIN_POSITIVE));
        let steps = table([
            Column::new("step", steps.iter().map(|step| &step.name)),
            Column::new("kind", steps.iter().map(|step| &step.kind)),
            Column::new("time", steps.iter().map(|step| milliseconds(step.seconds))).right(),
            Column::new("share", shares().map(|share| format!("{:.0}%", 100.0 * share))).right(),
            Column::new("", shares().map(|share| "█".repeat((share * BAR_WIDTH).round() as usize))),
        ]);
        let [median, least, most] = [seconds.median, seconds.least, seconds.most].map(milliseconds);
        let (runs, threads) = (count(self.runs.runs as u64, "run"), count(self.runs.threads as u64, "thread"));
        let mut rates = vec![format!("{} rows/s", number(self.runs.rows_per_second as u64))];
        rates
            .extend((self.runs.bytes_read > 0).then(|| format!("{}/s", HumanBytes(self.runs.bytes_per_second as u64))));
        rates.extend(self.peak_memory.map(|bytes| format!("peak memory {}", HumanBytes(bytes))));
        let (flow, rates) = (printable(flow), rates.join(", "));
        format!(
            "{steps}\n\n{BOLD}{flow}: {median}{BOLD:#}, the median of {runs} on {threads} ({least} to {most})\n{rates}"
        )
    }

    fn hold_against(&self, baseline: &Self, tolerance: u16) -> Result {
        let (new, old) = (&self.runs, &baseline.runs);
        if (new.rows_read, new.threads) != (old.rows_read, old.threads) {
            let (rows, threads) = (count(old.rows_read, "row"), count(old.threads as u64, "thread"));
            terminal::note(&format!("the baseline read {rows} on {threads}"));
        }
        let peaks = self.peak_memory.zip(baseline.peak_memory).map(|(new, old)| ("memory", new as f64, old as f64));
        let pairs = [("time", new.seconds.median, old.seconds.median)].into_iter().chain(peaks);
        let mut worse = Vec::new();
        for ((what, new, old), noise) in pairs.zip(NOISE) {
            let percent = 100.0 * (new / old - 1.0);
            terminal::tell(format!("{what}: {percent:+.1}% against the baseline"));
            worse.extend((percent > tolerance.into() && new - old > noise).then_some(what));
        }
        if worse.is_empty() { Ok(()) } else { Err(Error::Regression { what: worse.join(" and "), tolerance }) }
    }
}

fn milliseconds(seconds: f64) -> String {
    format!("{:.1} ms", seconds * 1000.0)
}

/// Where Linux tells it. `getrusage` would count the memory of the program that started this one.
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(1024 * kibibytes.trim().parse::<u64>().ok()?)
}
