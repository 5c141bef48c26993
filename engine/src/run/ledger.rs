//! The counts of a run in progress.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::clock::Clock;
use crate::{Extraction, Report, SourceReport, StepReport};

/// A source's, step's or the target's position in its flow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StepId(pub usize);

#[derive(Debug, Clone)]
pub struct StepInfo {
    pub name: String,
    /// Its keyword, or [`StepInfo::SOURCE`].
    pub kind: &'static str,
    pub inputs: Vec<StepId>,
}

impl StepInfo {
    pub const SOURCE: &str = "source";

    pub fn is_source(&self) -> bool {
        self.kind == Self::SOURCE
    }
}

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: impl TryInto<u64>) {
        self.0.fetch_add(count.try_into().unwrap_or_default(), Relaxed);
    }

    pub fn reset(&self) {
        self.0.store(0, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Each count is taken where it happens, so that the ledger balances only if no row went missing.
#[derive(Debug, Default)]
pub struct Tally {
    pub rows_in: Counter,
    pub filtered: Counter,
    pub rejected: Counter,
    pub rows_out: Counter,
    pub empty: Counter,
    pub pruned: Counter,
    pub bytes: Counter,
    pub extraction: Mutex<Extraction>,
    pub clock: Clock,
}

impl Tally {
    /// Those that a cluster's executors report. Rejects are counted where they are kept.
    pub fn counters(&self) -> [&Counter; 6] {
        [&self.rows_in, &self.filtered, &self.rows_out, &self.empty, &self.pruned, &self.bytes]
    }
}

impl Report {
    pub(crate) fn count<'a>(&mut self, steps: impl Iterator<Item = (&'a StepInfo, &'a Tally)>) {
        let (mut handed_on, mut taken) = (0, 0);
        for (step, tally) in steps {
            let [rows_in, rows_filtered, rows_rejected, rows_out] =
                [&tally.rows_in, &tally.filtered, &tally.rejected, &tally.rows_out].map(Counter::get);
            let seconds = tally.clock.seconds();
            let accounted = rows_filtered + rows_rejected + rows_out;
            self.rows_filtered += rows_filtered;
            self.rows_rejected += rows_rejected;
            self.rows_merged += rows_in.saturating_sub(accounted);
            self.rows_added += accounted.saturating_sub(rows_in);
            self.rows_loaded = rows_out;
            handed_on += rows_out;
            if step.is_source() {
                // A nested flow's rows were read by its own sources.
                *if step.inputs.is_empty() { &mut self.rows_read } else { &mut taken } += rows_in;
                let (rows_empty, rows_pruned, bytes) = (tally.empty.get(), tally.pruned.get(), tally.bytes.get());
                let (rows_copied, rows_calculated) = (rows_in, rows_out);
                let extraction = *tally.extraction.lock();
                let report = SourceReport {
                    rows_copied,
                    rows_calculated,
                    rows_rejected,
                    rows_empty,
                    rows_pruned,
                    bytes,
                    subscriber: None,
                    extraction,
                    seconds,
                };
                self.sources.insert(step.name.clone(), report);
            } else {
                taken += rows_in;
                let (name, kind) = (step.name.clone(), step.kind);
                self.steps.push(StepReport { name, kind, rows_in, rows_filtered, rows_rejected, rows_out, seconds });
            }
        }
        // Rows that two steps read.
        self.rows_added += (taken + self.rows_loaded).saturating_sub(handed_on);
    }
}
