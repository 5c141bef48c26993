//! Reads a source, and applies the conditions of the `abap` steps that are part of reading it.

mod entries;
pub mod hints;
mod sieve;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use chrono::Utc;
use futures::{StreamExt, TryFutureExt, stream};
use thalweg_connectors::{Request, Rows, Size, Source, Unit};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;

use super::join::matcher::Pairing;
use crate::expression::Expression;
use crate::plan::lanes::{self, Exec, Once};
use crate::plan::order::Turn;
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots};
use crate::run::{Run, StepId};
use crate::{Error, Result};
use sieve::Sieve;

#[derive(Debug, Clone)]
pub struct Scan {
    pub step: StepId,
    pub source: Arc<dyn Source>,
    /// One for each of the source's columns.
    pub slots: Vec<Slot>,
    pub extractions: Vec<Extraction>,
}

/// The rows that one `abap` step takes.
#[derive(Debug, Clone)]
pub struct Extraction {
    pub step: StepId,
    pub conditions: Vec<Expression>,
    /// Rows must have a partner among these.
    pub entries: Option<(Plan, Pairing)>,
}

impl Scan {
    pub fn plan(&self) -> Plan {
        let entries = self.extractions.iter().filter_map(|extraction| Some(extraction.entries.as_ref()?.0.clone()));
        let rows = self.source.size().rows.unwrap_or(u64::MAX);
        Plan::new(self.clone(), entries.collect(), self.slots.iter().cloned().collect(), rows)
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Expression> {
        self.extractions.iter().flat_map(|extraction| &extraction.conditions)
    }

    /// The positions of the source's columns that it converts.
    pub fn columns(&self, wanted: &Slots) -> Vec<usize> {
        let read = self.reads(wanted);
        (0..self.slots.len()).filter(|column| read.contains(&self.slots[*column])).collect()
    }
}

impl Operator for Scan {
    fn reads(&self, wanted: &Slots) -> Slots {
        let entries = self.extractions.iter().flat_map(|extraction| &extraction.entries);
        entries.fold(wanted | &Expression::slots_of(self.conditions()), |read, (_, pairing)| &read | &pairing.slots())
    }

    fn absorb(&self, _: &Plan, step: StepId, condition: &Expression) -> Option<Plan> {
        let mut scan = self.clone();
        scan.extractions.last_mut().filter(|extraction| extraction.step == step)?.conditions.push(condition.clone());
        Some(scan.plan())
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let columns = self.columns(&demand.slots);
        let schema = plan::schema(columns.iter().map(|column| &self.slots[*column]));
        let hints = self.conditions().chain(&demand.hints).filter_map(|hint| hints::of(hint, &self.slots)).collect();
        let request = Request { columns, hints };
        let (scan, lanes, run, reading) = (self.thinned(), run.lanes, run.clone(), Once::new());
        Ok(lanes::operator("Scan", inputs, schema.clone(), lanes, move |lane| {
            let reading = reading.get(|| {
                let Size { rows: rows_expected, bytes: bytes_expected } = scan.source.size();
                *run.tally(scan.step).extraction.lock() =
                    crate::Extraction { started: Some(Utc::now()), ended: None, bytes_expected, rows_expected };
                let sieve = Sieve::new(scan.clone(), schema.clone(), lane.inputs.to_vec(), run.clone());
                let (scan, request, run) = (scan.clone(), request.clone(), run.clone());
                let early = (!scan.source.wants_entries()).then(|| Cutter::start(&scan, request.clone(), None, &run));
                async move {
                    let sieve = sieve.await?;
                    let cutter = match early {
                        Some(cutter) => cutter,
                        None => Cutter::start(&scan, request, sieve.entries(&scan)?, &run),
                    };
                    Ok(Reading { sieve, cutter: Mutex::new(cutter), lanes_left: lanes.into() })
                }
            });
            let units = |reading| stream::unfold(reading, Reading::next_unit).flat_map(lanes::paced);
            Ok(reading.map_ok(units).try_flatten_stream().boxed())
        }))
    }
}

struct Reading {
    sieve: Sieve,
    cutter: Mutex<Cutter>,
    lanes_left: AtomicUsize,
}

impl Reading {
    async fn next_unit(self: Arc<Self>) -> Option<(impl Iterator<Item = Result<RecordBatch>>, Arc<Self>)> {
        let Some((turn, unit)) = self.cutter.lock().await.next().await else {
            if self.lanes_left.fetch_sub(1, Relaxed) == 1 {
                self.sieve.run.tally(self.sieve.source).extraction.lock().ended = Some(Utc::now());
            }
            return None;
        };
        // An empty batch comes first, so that even an error in the first block has its place in the order.
        let opening = Ok(RecordBatch::new_empty(self.sieve.schema.clone()));
        let (blocks, failure) = unit.map_or_else(|error| (None, Some(Err(error))), |blocks| (Some(blocks), None));
        let reading = self.clone();
        let batches = blocks.into_iter().flatten().map(move |block| {
            let failed = |cause| Error::of_source(reading.sieve.source.0, cause);
            reading.sieve.sift(block.map_err(failed)?)
        });
        Some(([opening].into_iter().chain(failure).chain(batches).map(move |batch| Ok(turn.mark(batch?))), self))
    }
}

/// Cuts the source one unit ahead of the lanes, on a thread of its own, since it may wait for a pipe or a server.
struct Cutter {
    units: mpsc::Receiver<thalweg_connectors::Result<Unit>>,
    thread: Option<JoinHandle<()>>,
    dealt: usize,
}

impl Cutter {
    fn start(scan: &Scan, request: Request, entries: Option<Rows>, run: &Run) -> Self {
        let clock = run.tally(scan.step).clock.clone();
        let (source, (sender, units)) = (scan.source.clone(), mpsc::channel(1));
        let thread = tokio::task::spawn_blocking(move || {
            let units = clock.time(|| {
                entries.map_or_else(|| source.read(&request), |rows| source.read_for_entries(&request, &rows))
            });
            let mut units = units.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
            while let Ok(room) = futures::executor::block_on(sender.reserve())
                && let Some(unit) = clock.time(|| units.next())
            {
                let failed = unit.is_err();
                room.send(unit);
                if failed {
                    break;
                }
            }
        });
        Self { units, thread: Some(thread), dealt: 0 }
    }

    async fn next(&mut self) -> Option<(Turn, Result<Unit>)> {
        let unit = match self.units.recv().await {
            Some(unit) => Ok(unit.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))),
            // A thread that panicked must not pass for the source's end.
            None => Err(self.thread.take()?.await.err()?.into()),
        };
        self.dealt += 1;
        Some((Turn::new(self.dealt), unit))
    }
}
