//! Input that comes only once. It is kept as it is read, but only in a run that may read it again.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use thalweg_dsl::flow::Rest;
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::Opened;
use crate::Options;
use crate::operators::scan::Scan;
use crate::plan::Relation;
use crate::plan::spool::Store;
use crate::program::input::{OneShot, Supply};
use crate::program::{Batches, BoxError, Source};
use crate::run::{Memory, StepId};

/// Whether a late value can make the run start over. Known once all sources are open.
pub fn may_start_over(sources: &[Opened]) -> bool {
    sources.iter().filter_map(|opened| opened.settings.as_ref()).any(|files| files.rest != Rest::Skip)
}

/// The inputs of one run that come only once, through all of its attempts.
#[derive(Clone, Default)]
pub struct Replays {
    sources: Arc<Mutex<Vec<(StepId, Replay)>>>,
    /// Dropped with the run, which ends the wait for a stream.
    running: watch::Sender<()>,
}

impl std::fmt::Debug for Replays {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Replays")
    }
}

impl Replays {
    pub fn source(&self, step: StepId, input: &Arc<OneShot>) -> Arc<dyn Source> {
        let mut sources = self.sources.lock();
        let known = sources.iter().map(|(_, replay)| replay).find(|replay| Arc::ptr_eq(&replay.input, input));
        let replay = known.cloned().unwrap_or_else(|| Replay {
            input: input.clone(),
            progress: Arc::default(),
            running: self.running.subscribe(),
        });
        sources.push((step, replay.clone()));
        Arc::new(replay)
    }

    /// Has each input kept if the run `may_read_again`, or if the plan reads it twice.
    pub fn prepare(&self, rows: &Relation, may_read_again: bool, options: &Options) {
        let sources = self.sources.lock();
        for (_, replay) in sources.iter() {
            let reads_it = |scan: &&Scan| {
                sources.iter().any(|(step, other)| *step == scan.step && Arc::ptr_eq(&other.input, &replay.input))
            };
            let demands = rows.plan.demands(rows.slots().cloned().collect());
            let scans = demands.iter().filter_map(|(plan, _)| plan.operator::<Scan>()).filter(reads_it).count();
            // An earlier attempt may hold the lock while it waits for a batch, and has settled this.
            if (scans > 1 || may_read_again)
                && let Some(mut progress) = replay.progress.try_lock().filter(|progress| progress.pulled == 0)
            {
                progress.kept = Some(lasting_store(options.memory));
            }
        }
    }
}

#[derive(Clone)]
struct Replay {
    input: Arc<OneShot>,
    progress: Arc<Mutex<Progress>>,
    running: watch::Receiver<()>,
}

#[derive(Default)]
struct Progress {
    supply: Option<Supply>,
    kept: Option<Store>,
    pulled: usize,
    ended: bool,
    /// After a failure rows may be missing, so every later read fails too.
    failure: Option<String>,
}

const USED_UP: &str = "its rows come only once, and were read before; hand in a new stream";

impl Replay {
    fn batch(&mut self, number: usize) -> Result<Option<RecordBatch>, BoxError> {
        let progress = self.progress.clone();
        let progress = &mut *progress.lock();
        if number < progress.pulled {
            return Ok(progress.kept.as_ref().ok_or(USED_UP)?.read(number)?.pop());
        }
        // Set beforehand, so that it stands after a panic of the program's reader.
        if let Some(failure) = progress.failure.replace("its reader stopped".to_owned()) {
            return Err(progress.failure.insert(failure).clone().into());
        }
        let batch = self.pull(progress);
        progress.failure = batch.as_ref().err().map(ToString::to_string);
        batch
    }

    fn pull(&mut self, progress: &mut Progress) -> Result<Option<RecordBatch>, BoxError> {
        if progress.ended {
            return Ok(None);
        }
        let supply = progress.supply.take().or_else(|| self.input.supply.lock().take()).ok_or(USED_UP)?;
        let next = match progress.supply.insert(supply) {
            Supply::Reader(batches) => batches.next(),
            Supply::Stream(batches) => Handle::current().block_on(async {
                tokio::select! {
                    batch = futures::StreamExt::next(batches) => batch,
                    _ = self.running.changed() => Some(Err("the run has ended".into())),
                }
            }),
        };
        let batch = next.transpose()?;
        match (&batch, &mut progress.kept) {
            (Some(batch), Some(kept)) => kept.push(vec![batch.clone()])?,
            (Some(_), None) => {}
            (None, _) => (progress.ended, progress.supply) = (true, None),
        }
        progress.pulled += usize::from(batch.is_some());
        Ok(batch)
    }
}

impl Source for Replay {
    fn schema(&self) -> SchemaRef {
        self.input.schema.clone()
    }

    fn read(&self, _: &[usize]) -> Result<Batches, BoxError> {
        let mut replay = self.clone();
        Ok(Box::new((0..).map_while(move |number| replay.batch(number).transpose())))
    }
}

/// For rows that outlast one attempt of a run.
pub fn lasting_store(memory: Option<usize>) -> Store {
    Store::new(Arc::new(Memory::new(&Options { memory, ..Default::default() })))
}
