//! Rows that several operators read: computed once, kept in memory while they are few, and on disk beyond that.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use super::disk::{Disk, Stored};
use super::lanes::{self, Exec, Once};
use super::order::{self, Turn};
use crate::Result;
use crate::run::{Memory, Run};

const MEMORY_BYTES: usize = 256 << 20;

pub struct Spool {
    input: Exec,
    stored: Arc<Once<Store>>,
}

/// Units of rows, each of which can be read again by its number.
pub struct Store {
    units: Vec<Unit>,
    memory: Arc<Memory>,
    claim: MemoryReservation,
    disk: Disk,
}

enum Unit {
    Memory(Vec<RecordBatch>),
    Disk(Stored),
}

impl Spool {
    pub fn new(input: Exec) -> Self {
        Self { input, stored: Arc::new(Once::new()) }
    }

    pub fn reader(&self, run: &Arc<Run>) -> Exec {
        let (stored, dealt, run) = (self.stored.clone(), Arc::new(AtomicUsize::new(0)), run.clone());
        lanes::operator("Spool", vec![self.input.clone()], self.input.schema(), run.lanes, move |lane| {
            let dealt = dealt.clone();
            let replay = |stored: Arc<Store>| {
                let count = stored.units.len();
                let numbers =
                    std::iter::from_fn(move || Some(dealt.fetch_add(1, Relaxed)).filter(|number| *number < count));
                lanes::paced(numbers.flat_map(move |number| {
                    let turn = Turn::new(number);
                    lanes::each_of(stored.read(number)).map(move |batch| Ok(turn.mark(batch?)))
                }))
            };
            Ok(stored
                .get(|| Store::fill(lane.inputs[0].clone(), run.clone()))
                .map_ok(replay)
                .try_flatten_stream()
                .boxed())
        })
    }
}

impl Store {
    pub fn new(memory: Arc<Memory>) -> Self {
        Self { units: Vec::new(), claim: memory.claim("stored rows"), memory, disk: Disk::default() }
    }

    async fn fill(input: Exec, run: Arc<Run>) -> Result<Self> {
        let mut stored = Self::new(run.memory.clone());
        let mut units = order::collect(&input, &run.context, || Ok(Vec::new()));
        while let Some(batches) = units.try_next().await? {
            stored.push(batches)?;
        }
        Ok(stored)
    }

    /// There must be at least one batch.
    pub fn push(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        let bytes: usize = batches.iter().map(RecordBatch::get_array_memory_size).sum();
        let unit = if self.claim.size() + bytes <= MEMORY_BYTES && self.memory.has_room(bytes) {
            self.claim.grow(bytes);
            Unit::Memory(batches)
        } else {
            Unit::Disk(self.disk.write(&batches)?)
        };
        self.units.push(unit);
        Ok(())
    }

    pub fn units(&self) -> usize {
        self.units.len()
    }

    pub fn read(&self, number: usize) -> Result<Vec<RecordBatch>> {
        match &self.units[number] {
            Unit::Memory(batches) => Ok(batches.clone()),
            Unit::Disk(stored) => stored.read(),
        }
    }
}
