//! Sorts on all lanes, in memory as far as there is room and on disk beyond that.
//!
//! Each unit is sorted into a run. A sample of the runs then cuts the keys into ranges of about a unit each, and a lane
//! sorts one range's rows from all runs. So each sort stays in the cache, and no lane merges for the others.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{SortOptions, concat_batches, take_record_batch};
use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::TryStreamExt;

use super::keys::Keys;
use crate::Result;
use crate::plan::disk::{Disk, Stored};
use crate::plan::lanes::Exec;
use crate::plan::order::{self, BATCH_ROWS, Collector, UNIT_ROWS, pieces};
use crate::plan::weight;
use crate::run::Run;

/// A run is cut into blocks of so many rows, and the first row of each is in the sample.
const BLOCK_ROWS: usize = 512;
/// Wide rows make shorter blocks on disk, since a range reads up to a block too much from each run.
const BLOCK_BYTES: usize = 64 << 10;

/// `keys` are positions in a batch. No two rows may be equal in all of them.
pub fn sorted(input: &Exec, keys: Vec<(usize, SortOptions)>, run: &Arc<Run>) -> Exec {
    sort(input, [Keys(keys.clone()), Keys(keys)], true, run)
}

/// As [`sorted`], where the last key rises with the input. Each sort keeps that order anyway, so it only cuts ranges.
pub(super) fn stable(input: &Exec, keys: Vec<(usize, SortOptions)>, run: &Arc<Run>) -> Exec {
    let keys = Keys(keys);
    sort(input, [keys.without_last(), keys], true, run)
}

/// As [`sorted`], for rows that are known to be too many for memory.
pub fn sorted_on_disk(input: &Exec, keys: Vec<(usize, SortOptions)>, run: &Arc<Run>) -> Exec {
    sort(input, [Keys(keys.clone()), Keys(keys)], false, run)
}

fn sort(input: &Exec, [deciding, keys]: [Keys; 2], may_hold: bool, run: &Arc<Run>) -> Exec {
    let (memory, disk) = (run.memory.claim("a sort"), Disk::default());
    let setup = Arc::new(Setup { keys, deciding, schema: input.schema(), may_hold, memory, disk, run: run.clone() });
    order::after_all("Sort", input, input.schema(), move |input, context| {
        let setup = setup.clone();
        async move {
            let sorter = || Ok(Sorter { setup: setup.clone(), batches: Vec::new() });
            let runs = order::collect(&input, &context, sorter).try_collect().await?;
            let ranges = Arc::new(Ranges::new(setup, runs)?);
            // Lazily, so that the lane which takes a range sorts it.
            Ok(pieces(0..ranges.sample.num_rows(), ranges.blocks).map(move |range| {
                let ranges = ranges.clone();
                std::iter::once_with(move || ranges.order(range)).flat_map(batches)
            }))
        }
    })
}

fn batches(ordered: Result<(RecordBatch, UInt32Array)>) -> impl Iterator<Item = Result<RecordBatch>> {
    let (ordered, failure) = ordered.map_or_else(|error| (None, Some(Err(error))), |it| (Some(it), None));
    let batches = ordered.into_iter().flat_map(|(rows, order)| {
        pieces(0..order.len(), BATCH_ROWS)
            .map(move |at| Ok(take_record_batch(&rows, &order.slice(at.start, at.len()))?))
    });
    batches.chain(failure)
}

struct Setup {
    keys: Keys,
    /// Those that it takes to sort rows which are in the input's order, run by run.
    deciding: Keys,
    schema: SchemaRef,
    may_hold: bool,
    memory: MemoryReservation,
    disk: Disk,
    run: Arc<Run>,
}

struct SortedRun {
    /// The keys of each block's first row.
    sample: RecordBatch,
    rows: Blocks,
    bytes: usize,
}

enum Blocks {
    Memory(RecordBatch),
    Disk(Vec<Stored>),
}

struct Sorter {
    setup: Arc<Setup>,
    batches: Vec<RecordBatch>,
}

impl Collector for Sorter {
    type Part = SortedRun;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.batches.push(batch);
        Ok(())
    }

    fn finish(&mut self) -> Result<SortedRun> {
        let Setup { keys, deciding, schema, may_hold, memory, disk, run } = &*self.setup;
        let rows = deciding.sorted(concat_batches(schema, &std::mem::take(&mut self.batches))?)?;
        let bytes = weight::bytes(&rows);
        let holds = *may_hold && run.memory.has_room(bytes);
        let block_rows =
            if holds { BLOCK_ROWS } else { (BLOCK_BYTES * rows.num_rows() / bytes.max(1)).clamp(1, BLOCK_ROWS) };
        let firsts = UInt32Array::from_iter_values((0..rows.num_rows() as u32).step_by(block_rows));
        let sample = weight::compacted(&take_record_batch(&keys.of(&rows)?, &firsts)?)?;
        let rows = if holds {
            memory.grow(bytes);
            Blocks::Memory(weight::compacted(&rows)?)
        } else {
            let block = |at: Range<usize>| disk.write(&[rows.slice(at.start, at.len())]);
            Blocks::Disk(pieces(0..rows.num_rows(), block_rows).map(block).collect::<Result<_>>()?)
        };
        Ok(SortedRun { sample, rows, bytes })
    }
}

struct Ranges {
    setup: Arc<Setup>,
    runs: Vec<SortedRun>,
    /// Those of all runs, in order.
    sample: RecordBatch,
    /// How many rows of the sample make a range.
    blocks: usize,
}

impl Ranges {
    fn new(setup: Arc<Setup>, runs: Vec<SortedRun>) -> Result<Self> {
        let schema = setup.keys.of(&RecordBatch::new_empty(setup.schema.clone()))?.schema();
        let sample = setup.keys.alone().sorted(concat_batches(&schema, runs.iter().map(|run| &run.sample))?)?;
        let block_bytes = runs.iter().map(|run| run.bytes).sum::<usize>() / sample.num_rows().max(1);
        // A range reads up to a block too much from each run on disk, so many runs call for long ranges.
        let on_disk = runs.iter().filter(|run| matches!(run.rows, Blocks::Disk(_))).count();
        let mut blocks = (UNIT_ROWS / BLOCK_ROWS).max(2 * on_disk);
        while blocks > 1 && !setup.run.memory.suits_a_lane(blocks * block_bytes) {
            blocks /= 2;
        }
        Ok(Self { setup, runs, sample, blocks })
    }

    /// The rows from one row of the sample up to another, and their numbers in the order of the keys.
    fn order(&self, range: Range<usize>) -> Result<(RecordBatch, UInt32Array)> {
        let Setup { keys, deciding, schema, .. } = &*self.setup;
        let within = |rows: &RecordBatch| keys.alone().between(rows, &self.sample, &range);
        let mut parts = Vec::new();
        for run in &self.runs {
            let rows = match &run.rows {
                Blocks::Memory(rows) => rows.clone(),
                Blocks::Disk(blocks) => {
                    let Range { start, end } = within(&run.sample)?;
                    let read = blocks[start.saturating_sub(1)..end].iter().map(Stored::read);
                    concat_batches(schema, read.collect::<Result<Vec<_>>>()?.iter().flatten())?
                }
            };
            let wanted = within(&keys.of(&rows)?)?;
            parts.extend((!wanted.is_empty()).then(|| rows.slice(wanted.start, wanted.len())));
        }
        let rows = concat_batches(schema, &std::mem::take(&mut parts))?;
        deciding.order(&rows, usize::MAX).map(|order| (rows, order))
    }
}
