//! How much a run may hold, and when it goes on on disk.
//!
//! Only rows that are held are counted. A third of the limit is for them; the rest is for the rows on their way, for
//! what the allocator has yet to give back, and for a step that cannot spill.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Once, OnceLock};

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation, human_readable_size};

use crate::{Event, Options};

/// A run that holds more says so.
const MUCH: usize = 48 << 20;
/// Below this no machine's memory is at stake, and a small run need not ask what there is.
const TRIFLE: usize = 1 << 20;

#[derive(Debug)]
pub struct Memory {
    limit: OnceLock<usize>,
    held: AtomicUsize,
    lanes: usize,
    options: Options,
    told: Once,
}

impl Memory {
    pub fn new(options: &Options) -> Self {
        let limit = options.memory.map(OnceLock::from).unwrap_or_default();
        Self { limit, held: AtomicUsize::new(0), lanes: options.lanes(), options: options.clone(), told: Once::new() }
    }

    /// An empty claim, to grow as rows are held.
    pub fn claim(self: &Arc<Self>, holder: &str) -> MemoryReservation {
        MemoryConsumer::new(holder).register(&(self.clone() as Arc<dyn MemoryPool>))
    }

    /// Whether a step that has claimed `own` bytes had better go on on disk. That does not pay for a small one.
    pub fn is_tight(&self, own: usize) -> bool {
        self.passes(own, 32) && self.passes(self.reserved(), 3)
    }

    /// Whether rows may stay in memory that could as well wait on disk.
    pub fn has_room(&self, bytes: usize) -> bool {
        !self.passes(self.reserved() + bytes, 5)
    }

    /// Whether every lane may work on so many bytes at once.
    pub fn suits_a_lane(&self, bytes: usize) -> bool {
        !self.passes(bytes, 5 * self.lanes)
    }

    /// Whether `bytes` are more than one in so many `parts` of the limit.
    fn passes(&self, bytes: usize, parts: usize) -> bool {
        (bytes > TRIFLE || self.limit.get().is_some()) && bytes > self.limit() / parts
    }

    pub fn limit(&self) -> usize {
        *self.limit.get_or_init(|| {
            let mut system = sysinfo::System::new();
            system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
            let all = system.cgroup_limits().map_or(system.total_memory(), |container| container.total_memory);
            usize::try_from(all / 4 * 3).unwrap_or(usize::MAX)
        })
    }
}

impl MemoryPool for Memory {
    fn name(&self) -> &str {
        "the run's memory"
    }

    fn grow(&self, _: &MemoryReservation, additional: usize) {
        if self.held.fetch_add(additional, Relaxed) + additional > MUCH {
            self.told.call_once(|| self.options.tell(Event::Holding));
        }
    }

    fn shrink(&self, _: &MemoryReservation, shrink: usize) {
        self.held.fetch_sub(shrink, Relaxed);
    }

    fn try_grow(&self, claim: &MemoryReservation, additional: usize) -> Result<()> {
        if self.passes(self.reserved() + additional, 1) {
            let (holder, limit) = (claim.consumer().name(), human_readable_size(self.limit()));
            return Err(DataFusionError::ResourcesExhausted(format!("no room for {holder} in {limit}")));
        }
        self.grow(claim, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.held.load(Relaxed)
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Options {
    /// For one of so many runs that work at the same time, within the memory of all.
    pub(crate) fn shared_by(mut self, runs: usize) -> Self {
        if runs > 1 {
            self.memory = Some(Memory::new(&self).limit().div_ceil(runs));
        }
        self
    }
}
