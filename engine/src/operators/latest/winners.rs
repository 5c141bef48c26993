//! For each key, where its latest row is. Keys are spread over shards, so that lanes seldom wait for each other.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::utils::normalize_float_zero;
use datafusion::execution::memory_pool::MemoryReservation;
use parking_lot::{Mutex, RwLock};

use super::chunk::Chunk;
use crate::Result;
use crate::operators::keys::{Entry, KeyTable, Spelled, compare_starts};

/// With more, a batch would have too few rows for each.
const SHARDS: usize = 32;

/// The numbers of a chunk and of a row in it.
pub type Loser = (u32, u32);

pub struct Winners {
    key: Vec<usize>,
    by: Vec<usize>,
    /// Turns `by` into bytes that compare as its values do, NULL first.
    versions: RowConverter,
    ties: Ordering,
    /// `None` once it is closed.
    shards: Vec<Mutex<Option<(KeyTable, MemoryReservation)>>>,
    chunks: RwLock<Vec<Arc<Chunk>>>,
}

impl Winners {
    /// `key` and `by` are positions in batches of this schema.
    pub fn new(
        schema: &Schema,
        key: &[usize],
        by: &[usize],
        ties: Ordering,
        memory: &MemoryReservation,
    ) -> Result<Self> {
        let shards = (0..SHARDS).map(|_| Mutex::new(Some((KeyTable::new(), memory.new_empty())))).collect();
        let fields = by.iter().map(|column| SortField::new(schema.field(*column).data_type().clone())).collect();
        let versions = RowConverter::new(fields)?;
        Ok(Self { key: key.to_vec(), by: by.to_vec(), versions, ties, shards, chunks: RwLock::default() })
    }

    fn versions(&self, batch: &RecordBatch) -> Result<Option<Rows>> {
        let columns: Vec<_> = self.by.iter().map(|column| normalize_float_zero(batch.column(*column))).collect();
        Ok((!columns.is_empty()).then(|| self.versions.convert_columns(&columns)).transpose()?)
    }

    pub fn bytes(&self) -> usize {
        self.shards.iter().filter_map(|shard| Some(shard.lock().as_ref()?.1.size())).sum()
    }

    /// Lets go of the keys. No row that enters from now on is crossed out.
    pub fn close(&self) {
        self.shards.iter().for_each(|shard| *shard.lock() = None);
    }

    /// Crossing out is done for many rows at once, since each lane's would otherwise wait for the others' cache lines.
    pub fn cross_out(&self, losers: &mut Vec<Loser>) {
        let chunks = self.chunks.read();
        losers.drain(..).for_each(|(chunk, row)| chunks[chunk as usize].cross_out(row));
    }

    /// Holds each row against its key's winner so far. The batch's own losers are crossed out, and others are added
    /// to `losers`.
    pub fn enter(&self, batch: &RecordBatch, chunk: &Arc<Chunk>, losers: &mut Vec<Loser>) -> Result<()> {
        let number = {
            let mut chunks = self.chunks.write();
            chunks.push(chunk.clone());
            chunks.len() as u32 - 1
        };
        let keys = Spelled::new(batch.project(&self.key)?.columns(), batch.num_rows())?;
        let versions = self.versions(batch)?;
        let version = |row: u32| versions.as_ref().map_or(&[][..], |versions| versions.row(row as usize).data());
        let room = || Vec::with_capacity(2 * batch.num_rows() / SHARDS);
        let mut waiting: VecDeque<_> = self.shards.iter().map(|shard| (shard, room())).collect();
        for (row, hash) in (0..batch.num_rows() as u32).map(|row| keys.hashed(row)) {
            waiting[(hash as u32 >> (u32::BITS - SHARDS.ilog2())) as usize].1.push((row, hash));
        }
        waiting.retain(|(_, rows)| !rows.is_empty());
        while let Some((shard, rows)) =
            waiting.remove(waiting.iter().position(|(shard, _)| !shard.is_locked()).unwrap_or_default())
        {
            let Some((table, memory)) = &mut *shard.lock() else { continue };
            let chunks = self.chunks.read();
            table.visit(&keys, &rows, |row, entry| {
                match contest(entry, number, row, version(row), self.ties, &chunks) {
                    Some((of, row)) if of == number => chunk.cross_out(row),
                    loser => losers.extend(loser),
                }
            });
            memory.resize(table.bytes());
        }
        Ok(())
    }
}

/// A key keeps three numbers: its winner's chunk, its row, and the room for its version. The version follows them.
fn contest(
    mut entry: Entry,
    chunk: u32,
    row: u32,
    version: &[u8],
    ties: Ordering,
    chunks: &[Arc<Chunk>],
) -> Option<Loser> {
    let mut loser = None;
    let mut numbers = [chunk, row, version.len() as u32].map(u32::to_ne_bytes);
    if let Some((kept, rest)) = entry.kept().and_then(|kept| kept.split_first_chunk_mut::<12>()) {
        let [old_chunk, old_row, room] = std::array::from_fn(|at| u32::from_ne_bytes(kept.as_chunks().0[at]));
        // Two versions that differ do so before the shorter ends.
        let shared = version.len().min(room as usize);
        let place = |chunk: u32, row: u32| (&chunks[chunk as usize].turn, chunk, row);
        let order = compare_starts(version, &rest[..shared]);
        if order.is_lt() || order.is_eq() && place(chunk, row).cmp(&place(old_chunk, old_row)) != ties {
            return Some((chunk, row));
        }
        loser = Some((old_chunk, old_row));
        if shared == version.len() {
            numbers[2] = room.to_ne_bytes();
            kept.copy_from_slice(numbers.as_flattened());
            rest[..shared].copy_from_slice(version);
            return loser;
        }
    }
    entry.keep(&[numbers.as_flattened(), version]);
    loser
}
