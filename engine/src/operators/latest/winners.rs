//! For each key, where its latest row is. On many lanes, keys are spread over shards, so that lanes seldom wait.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::Schema;
use datafusion::execution::memory_pool::MemoryReservation;
use parking_lot::{Mutex, RwLock};
use thalweg_connectors::prefetch;

use super::chunk::{Chunk, Place};
use super::versions::{Versioner, Versions};
use crate::Result;
use crate::operators::dealt::Depth;
use crate::operators::groups::Lists;
use crate::operators::keys::Numbering;

/// Whole numbers are looked up so quickly that one shard keeps up with so many lanes. Spreading them costs a hash.
const LANES_A_SHARD: usize = 3;
/// With more, a batch would have too few rows for each.
const MOST_SHARDS: usize = 32;
/// A record is asked for so many rows before its turn.
const AHEAD: usize = 32;

pub struct Winners {
    key: Vec<usize>,
    versioner: Versioner,
    ties: Ordering,
    /// `None` once it is closed.
    shards: Vec<Mutex<Option<Shard>>>,
    chunks: RwLock<Vec<Arc<Chunk>>>,
}

struct Shard {
    numbering: Numbering,
    /// For each key, its winner's place and the head of its version.
    records: Vec<u64>,
    /// The rest of each version, as far as there is any.
    tails: Vec<Box<[u8]>>,
    tail_bytes: usize,
    memory: MemoryReservation,
}

impl Winners {
    /// `key` and `by` are positions in batches of this schema.
    pub fn new(
        schema: &Schema,
        [key, by]: [&[usize]; 2],
        ties: Ordering,
        lanes: usize,
        memory: &MemoryReservation,
    ) -> Result<Self> {
        let shard = |_| {
            let (numbering, memory) = (Numbering::default(), memory.new_empty());
            Mutex::new(Some(Shard { numbering, records: Vec::new(), tails: Vec::new(), tail_bytes: 0, memory }))
        };
        let count = match key {
            [] => 1,
            [only] if schema.field(*only).data_type().is_integer() => lanes.div_ceil(LANES_A_SHARD),
            _ => lanes,
        };
        let (versioner, shards) = (Versioner::new(schema, by)?, (0..count.min(MOST_SHARDS)).map(shard).collect());
        Ok(Self { key: key.to_vec(), versioner, ties, shards, chunks: RwLock::default() })
    }

    pub fn bytes(&self) -> usize {
        self.shards.iter().filter_map(|shard| Some(shard.lock().as_ref()?.memory.size())).sum()
    }

    /// Lets go of the keys. No row that enters from now on is crossed out.
    pub fn close(&self) {
        self.shards.iter().for_each(|shard| *shard.lock() = None);
    }

    /// Crossing out is done for many rows at once, since each lane's would otherwise wait for the others' cache lines.
    pub fn cross_out(&self, losers: &mut Vec<Place>) {
        let chunks = self.chunks.read();
        losers.drain(..).for_each(|place| chunks[place.chunk()].cross_out(place.row()));
    }

    /// Holds each row against its key's winner so far. The batch's own losers are crossed out, and others are added
    /// to `losers`.
    pub fn enter(&self, batch: &RecordBatch, chunk: &Arc<Chunk>, losers: &mut Vec<Place>) -> Result<()> {
        let (versions, shares) = (self.versioner.of(batch)?, self.shares(batch)?);
        let own = {
            let mut chunks = self.chunks.write();
            chunks.push(chunk.clone());
            chunks.len() - 1
        };
        let (mut waiting, mut lost) =
            (VecDeque::from_iter(self.shards.iter().zip(shares)), vec![0; batch.num_rows().div_ceil(64)]);
        while let Some((shard, (rows, keys))) =
            waiting.remove(waiting.iter().position(|(shard, _)| !shard.is_locked()).unwrap_or_default())
        {
            let (Some(shard), mut numbers) = (&mut *shard.lock(), Vec::new()) else { continue };
            shard.numbering.number(&keys, rows.len(), &mut numbers)?;
            let chunks = self.chunks.read();
            let rank = |place: Place| (&chunks[place.chunk()].turn, place);
            let wins_tie = |new, old| rank(new).cmp(&rank(old)) == self.ties;
            for (nth, (number, row)) in numbers.iter().zip(rows.values()).enumerate() {
                let later = numbers.get(nth + AHEAD).map_or(0, |later| *later as usize * (1 + self.versioner.width));
                prefetch(&shard.records, later);
                prefetch(&shard.records, later + self.versioner.width);
                match shard.contest(*number as usize, Place::new(own, *row), &versions, wins_tie) {
                    Some(loser) if loser.chunk() == own => lost[loser.row() / 64] |= 1 << (loser.row() % 64),
                    loser => losers.extend(loser),
                }
            }
            let held = size_of_val(&shard.records[..]) + size_of_val(&shard.tails[..]) + shard.tail_bytes;
            shard.memory.resize(shard.numbering.bytes() + held);
        }
        chunk.cross_out_all(&lost);
        Ok(())
    }

    /// For each shard, its rows of the batch and their keys.
    fn shares(&self, batch: &RecordBatch) -> Result<Vec<(UInt32Array, Vec<ArrayRef>)>> {
        let (keys, count) = (batch.project(&self.key)?.columns().to_vec(), self.shards.len() as u32);
        let rows = 0..batch.num_rows() as u32;
        if count == 1 {
            return Ok(vec![(UInt32Array::from_iter_values(rows), keys)]);
        }
        let shards = Vec::from_iter(Depth::default().shares_of(&keys, rows.len())?.map(|share| share % count));
        let lists = Lists::new(self.shards.len(), shards.iter().copied().zip(rows));
        let share = |shard| {
            let rows = UInt32Array::from(lists.of(shard).to_vec());
            Ok(take_arrays(&keys, &rows, None).map(|keys| (rows, keys))?)
        };
        (0..count).map(share).collect()
    }
}

impl Shard {
    /// Gives the loser, unless the key is new.
    #[inline(always)]
    fn contest(
        &mut self,
        key: usize,
        new: Place,
        versions: &Versions,
        wins_tie: impl Fn(Place, Place) -> bool,
    ) -> Option<Place> {
        let (head, tail) = (versions.head(new.row()), versions.tail(new.row()));
        let mut loser = None;
        if let Some((place, old_head)) = self.records[key * (1 + head.len())..].split_first_mut() {
            let old_tail = || self.tails.get(key).map_or(&[][..], |tail| tail);
            let order = head.cmp(&old_head[..head.len()]);
            let order = order.then_with(|| tail.map_or(Ordering::Equal, |tail| tail.cmp(old_tail())));
            if order.is_lt() || order.is_eq() && !wins_tie(new, Place(*place)) {
                return Some(new);
            }
            loser = Some(Place(std::mem::replace(place, new.0)));
            old_head.iter_mut().zip(head).for_each(|(old, new)| *old = *new);
        } else {
            [new.0].iter().chain(head).for_each(|word| self.records.push(*word));
        }
        if tail.is_some() || key < self.tails.len() {
            self.tails.resize_with(self.tails.len().max(key + 1), Box::default);
            let old = std::mem::replace(&mut self.tails[key], tail.unwrap_or_default().into());
            self.tail_bytes = self.tail_bytes + self.tails[key].len() - old.len();
        }
        loser
    }
}
