//! For each key, where its latest row is. Keys are spread over shards, so that lanes seldom wait for each other.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::Schema;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::utils::normalize_float_zero;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use parking_lot::{Mutex, RwLock};

use super::chunk::Chunk;
use crate::Result;

/// With more, a batch would have too few rows for each.
const MAX_SHARDS: usize = 32;

pub struct Winners {
    key: Vec<usize>,
    by: Vec<usize>,
    versions: RowConverter,
    shards: Vec<Mutex<Shard>>,
    chunks: RwLock<Vec<Arc<Chunk>>>,
}

struct Shard {
    keys: Box<dyn GroupValues>,
    winners: Vec<Winner>,
    /// The bytes of the versions that are not inline.
    long_bytes: usize,
    memory: MemoryReservation,
}

struct Winner {
    version: Version,
    chunk: u32,
    row: u32,
}

/// Values in Arrow's row format. No such row starts with another, so zeros after one do not change its order.
enum Version {
    Short([u8; Self::INLINE]),
    Long(Box<[u8]>),
}

impl Version {
    const INLINE: usize = 23;

    fn new(bytes: &[u8]) -> Self {
        let mut short = [0; Self::INLINE];
        match short.get_mut(..bytes.len()) {
            Some(start) => start.copy_from_slice(bytes),
            None => return Self::Long(bytes.into()),
        }
        Self::Short(short)
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(bytes) => bytes,
            Self::Long(bytes) => bytes,
        }
    }

    fn long_bytes(&self) -> usize {
        if let Self::Long(bytes) = self { bytes.len() } else { 0 }
    }
}

impl Winners {
    /// `key` and `by` are positions in batches of this schema.
    pub fn new(schema: &Schema, key: &[usize], by: &[usize], lanes: usize, memory: &MemoryReservation) -> Result<Self> {
        let key_schema = Arc::new(schema.project(key)?);
        let shard = |_| {
            let keys = new_group_values(key_schema.clone(), &GroupOrdering::None)?;
            Ok(Mutex::new(Shard { keys, winners: Vec::new(), long_bytes: 0, memory: memory.new_empty() }))
        };
        let shards = (0..(2 * lanes).min(MAX_SHARDS)).map(shard).collect::<Result<_>>()?;
        let fields = by.iter().map(|column| SortField::new(schema.field(*column).data_type().clone())).collect();
        let versions = RowConverter::new(fields)?;
        Ok(Self { key: key.to_vec(), by: by.to_vec(), versions, shards, chunks: RwLock::default() })
    }

    /// Holds each row against its key's winner so far, and crosses out the loser.
    pub fn enter(&self, batch: &RecordBatch, chunk: &Arc<Chunk>) -> Result<()> {
        let number = {
            let mut chunks = self.chunks.write();
            chunks.push(chunk.clone());
            chunks.len() as u32 - 1
        };
        let columns = |positions: &[usize]| -> Vec<ArrayRef> {
            positions.iter().map(|column| normalize_float_zero(batch.column(*column))).collect()
        };
        let (keys, mut groups) = (columns(&self.key), Vec::new());
        let versions = (!self.by.is_empty()).then(|| self.versions.convert_columns(&columns(&self.by))).transpose()?;
        let mut waiting: VecDeque<_> = self.shards.iter().zip(self.spread(&keys, batch.num_rows())?).collect();
        while !waiting.is_empty() {
            let free = waiting.iter().position(|(shard, _)| !shard.is_locked()).unwrap_or_default();
            let Some((shard, rows)) = waiting.remove(free).filter(|(_, rows)| !rows.is_empty()) else { continue };
            let keys = take_arrays(&keys, &rows, None)?;
            let mut shard = shard.lock();
            shard.keys.intern(&keys, &mut groups)?;
            shard.contest(&groups, number, rows.values(), versions.as_ref(), &self.chunks.read());
            let bytes = shard.keys.size() + shard.winners.capacity() * size_of::<Winner>() + shard.long_bytes;
            shard.memory.try_resize(bytes)?;
        }
        Ok(())
    }

    /// The rows of each shard.
    fn spread(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<UInt32Array>> {
        let mut hashes = vec![0; rows];
        create_hashes(keys, &RandomState::default(), &mut hashes)?;
        let shards = self.shards.len();
        let mut spread: Vec<Vec<u32>> = (0..shards).map(|_| Vec::with_capacity(2 * rows / shards)).collect();
        for (row, hash) in (0..).zip(hashes) {
            spread[(((hash >> 24) as u32 as u64 * shards as u64) >> 32) as usize].push(row);
        }
        Ok(spread.into_iter().map(UInt32Array::from).collect())
    }
}

impl Shard {
    fn contest(&mut self, groups: &[usize], chunk: u32, rows: &[u32], versions: Option<&Rows>, chunks: &[Arc<Chunk>]) {
        // Loads that depend on nothing overlap, so this fetches the winners much faster than the loop below would.
        std::hint::black_box(groups.iter().filter_map(|group| self.winners.get(*group)).fold(0, |all, w| all ^ w.row));
        self.winners.resize_with(self.keys.len(), Winner::vacant);
        let place = |winner: &Winner| (&chunks[winner.chunk as usize].turn, winner.chunk);
        for (&group, &row) in groups.iter().zip(rows) {
            let version = Version::new(versions.map_or(&[], |versions| versions.row(row as usize).data()));
            let (mut rival, winner) = (Winner { version, chunk, row }, &mut self.winners[group]);
            if winner.is_vacant()
                || rival
                    .version
                    .bytes()
                    .cmp(winner.version.bytes())
                    .then_with(|| place(&rival).cmp(&place(winner)))
                    .is_ge()
            {
                self.long_bytes = self.long_bytes + rival.version.long_bytes() - winner.version.long_bytes();
                std::mem::swap(&mut rival, winner);
            }
            if !rival.is_vacant() {
                chunks[rival.chunk as usize].cross_out(rival.row);
            }
        }
    }
}

impl Winner {
    fn vacant() -> Self {
        Self { version: Version::new(&[]), chunk: u32::MAX, row: 0 }
    }

    fn is_vacant(&self) -> bool {
        self.chunk == u32::MAX
    }
}
