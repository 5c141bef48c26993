//! Rows dealt into shares by the hash of their keys, in memory or on disk.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use datafusion::common::hash_utils::{RandomState, create_hashes};

use super::groups::Lists;
use crate::Result;
use crate::expression::floats::plain_zeros;
use crate::plan::disk::{Disk, Stored};
use crate::plan::weight;

/// How often some rows have been divided. Each time takes other bits of their keys' hash.
#[derive(Debug, Clone, Copy, Default)]
pub struct Depth(usize);

impl Depth {
    const BITS: [u32; 3] = [8, 4, 4];

    /// What is too large after the last division is most likely one key.
    pub fn can_divide(self) -> bool {
        self.0 < Self::BITS.len()
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn shares(self) -> usize {
        1 << Self::BITS[self.0]
    }

    /// The share of each of these keys.
    pub fn shares_of(self, keys: &[ArrayRef], rows: usize) -> Result<impl Iterator<Item = u32> + use<>> {
        let (keys, mut hashes): (Vec<_>, _) = (keys.iter().map(plain_zeros).collect(), vec![0; rows]);
        create_hashes(&keys, &RandomState::default(), &mut hashes)?;
        let (used, wanted) = (Self::BITS[..self.0].iter().sum::<u32>(), Self::BITS[self.0]);
        let share = move |hash: u64| (hash.wrapping_mul(0xD6E8_FEB8_6659_FD93) << used >> (u64::BITS - wanted)) as u32;
        Ok(hashes.into_iter().map(share))
    }
}

/// The rows of one share keep their order.
pub struct Dealt {
    /// Where each share starts, and where the last one ends.
    starts: Vec<u32>,
    place: Place,
    pub bytes: usize,
}

enum Place {
    Memory(RecordBatch),
    /// `None` for a share without rows.
    Disk(Vec<Option<Stored>>),
}

impl Dealt {
    /// `shares` has a number below `count` for each row.
    pub fn new(mut rows: RecordBatch, shares: &[u32], count: usize) -> Result<Self> {
        let Lists { starts, members } = Lists::new(count, shares.iter().copied().zip(0..shares.len() as u32));
        if !members.is_sorted() {
            rows = take_record_batch(&rows, &UInt32Array::from(members))?;
        }
        let rows = weight::compacted(&rows)?;
        Ok(Self { starts, bytes: weight::bytes(&rows), place: Place::Memory(rows) })
    }

    pub fn on(self, disk: &Disk) -> Result<Self> {
        let write = |share| {
            let rows = self.read(share..share + 1)?;
            (!rows.is_empty()).then(|| disk.write(&rows)).transpose()
        };
        let stored = (0..self.starts.len() - 1).map(write).collect::<Result<_>>()?;
        Ok(Self { place: Place::Disk(stored), ..self })
    }

    pub fn rows(&self, shares: Range<usize>) -> usize {
        (self.starts[shares.end] - self.starts[shares.start]) as usize
    }

    /// No batch is empty.
    pub fn read(&self, shares: Range<usize>) -> Result<Vec<RecordBatch>> {
        match &self.place {
            _ if self.rows(shares.clone()) == 0 => Ok(Vec::new()),
            Place::Memory(rows) => Ok(vec![rows.slice(self.starts[shares.start] as usize, self.rows(shares))]),
            Place::Disk(stored) => {
                Ok(stored[shares].iter().flatten().map(Stored::read).collect::<Result<Vec<_>>>()?.concat())
            }
        }
    }
}
