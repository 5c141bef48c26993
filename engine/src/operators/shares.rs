//! Rows on disk, dealt into shares by the hash of their keys.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::SchemaRef;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::utils::normalize_float_zero;
use futures::{StreamExt, TryStreamExt, stream};

use super::groups::Lists;
use super::number;
use crate::Result;
use crate::expression::{Evaluator, Expression};
use crate::plan::Slot;
use crate::plan::disk::{Disk, Stored};
use crate::plan::lanes::Exec;
use crate::plan::order::{self, BATCH_ROWS, Collector};
use crate::run::{Run, StepId};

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

    fn share(self, hash: u64) -> u32 {
        let unused = hash.wrapping_mul(0xD6E8_FEB8_6659_FD93) << Self::BITS[..self.0].iter().sum::<u32>();
        (unused >> (u64::BITS - Self::BITS[self.0])) as u32
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    AreEqual,
    /// Such rows may go to any share, and must not all go to one.
    MatchNothing,
}

pub struct Shares {
    /// An added column: each row's place in the input.
    pub position: Slot,
    pub schema: SchemaRef,
    /// For each share, its pieces in order, each with its count of rows.
    pieces: Vec<Vec<(Stored, usize)>>,
}

impl Shares {
    /// A row on which a key fails is refused by `step`.
    pub async fn deal(
        input: Exec,
        keys: &[Expression],
        nulls: Nulls,
        depth: Depth,
        step: StepId,
        run: &Arc<Run>,
    ) -> Result<Self> {
        let position = number::slot();
        let input = number::numbered(&input, &position);
        let (schema, disk) = (input.schema(), Arc::new(Disk::default()));
        let keys = Evaluator::new(keys, &schema)?;
        let dealer = || {
            let (keys, disk, run) = (keys.clone(), disk.clone(), run.clone());
            Ok(Dealer { keys, nulls, depth, step, disk, run, batches: Vec::new(), shares: Vec::new() })
        };
        let (mut units, mut pieces) = (order::collect(&input, &run.context, dealer), vec![Vec::new(); depth.shares()]);
        while let Some(unit) = units.try_next().await? {
            pieces.iter_mut().zip(unit).for_each(|(pieces, piece)| pieces.extend(piece));
        }
        Ok(Self { position, schema, pieces })
    }

    pub fn rows(&self, share: usize, lanes: usize) -> Exec {
        order::replay(stream::iter(self.batches(share)).boxed(), self.schema.clone(), lanes)
    }

    pub fn batches(&self, share: usize) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        let schema = self.schema.clone();
        let read = move |pieces: Vec<(Stored, usize)>| {
            let batches = pieces.iter().map(|(piece, _)| piece.read()).collect::<Result<Vec<_>>>()?;
            Ok(concat_batches(&schema, batches.iter().flatten())?)
        };
        order::gathered(self.pieces[share].clone(), BATCH_ROWS, |(_, rows)| *rows).map(read)
    }
}

/// The share of each of these keys.
fn shares_of(keys: &[ArrayRef], rows: usize, depth: Depth) -> Result<impl Iterator<Item = u32> + use<>> {
    let (keys, mut hashes): (Vec<_>, _) = (keys.iter().map(normalize_float_zero).collect(), vec![0; rows]);
    create_hashes(&keys, &RandomState::default(), &mut hashes)?;
    Ok(hashes.into_iter().map(move |hash| depth.share(hash)))
}

struct Dealer {
    keys: Evaluator,
    nulls: Nulls,
    depth: Depth,
    step: StepId,
    disk: Arc<Disk>,
    run: Arc<Run>,
    batches: Vec<RecordBatch>,
    /// For each row of `batches`.
    shares: Vec<u32>,
}

impl Collector for Dealer {
    type Part = Vec<Option<(Stored, usize)>>;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let (batch, keys) = self.keys.evaluate(batch, &self.run, self.step)?;
        let start = self.shares.len();
        self.shares.extend(shares_of(&keys, batch.num_rows(), self.depth)?);
        for known in keys.iter().filter_map(|key| key.nulls()).filter(|_| self.nulls == Nulls::MatchNothing) {
            let unknown = !known.inner();
            unknown
                .set_indices()
                .for_each(|row| self.shares[start + row] = ((start + row) % self.depth.shares()) as u32);
        }
        self.batches.push(batch);
        Ok(())
    }

    fn finish(&mut self) -> Result<Self::Part> {
        let (batches, shares) = (std::mem::take(&mut self.batches), std::mem::take(&mut self.shares));
        let rows = concat_batches(batches[0].schema_ref(), &batches)?;
        drop(batches);
        let members = Lists::new(self.depth.shares(), shares.iter().copied().zip(0..shares.len() as u32));
        let piece = |members: &[u32]| {
            let piece = take_record_batch(&rows, &UInt32Array::from(members.to_vec()))?;
            Ok((self.disk.write(&[piece])?, members.len()))
        };
        let filled = |share| Some(members.of(share)).filter(|members| !members.is_empty());
        (0..self.depth.shares() as u32).map(|share| filled(share).map(piece).transpose()).collect()
    }
}
