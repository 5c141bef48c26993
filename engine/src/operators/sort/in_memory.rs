//! Sorts rows that may all stay in memory, on all lanes.
//!
//! Each unit is sorted into a run. A sample of the runs then cuts the keys into ranges of about a unit each, and a lane
//! sorts one range's rows from all runs. So each sort stays in the cache, and no lane merges for the others.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, concat_batches, take_record_batch};
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, Rows, SortField};
use futures::TryStreamExt;

use crate::Result;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{self, BATCH_ROWS, Collector, UNIT_ROWS, pieces};

/// One row in so many is in the sample.
const SAMPLED: usize = 512;
/// The bytes of a key that fit in a `u128` beside its row's number.
const PACKED_BYTES: usize = 12;

/// Positions in a batch, each with its direction. No two rows may be equal in all of them.
#[derive(Clone)]
pub struct Keys(pub Vec<(usize, SortOptions)>);

pub fn sort(input: &Exec, keys: Keys) -> Exec {
    order::after_all("Sort", input, input.schema(), move |input, context| {
        let (keys, schema) = (keys.clone(), input.schema());
        async move {
            let sorter = || Ok(Sorter { keys: keys.clone(), schema: schema.clone(), batches: Vec::new() });
            let runs: Vec<RecordBatch> = order::collect(&input, &context, sorter).try_collect().await?;
            Ok(keys.ranges(&schema, &runs)?.into_iter().map(move |range| {
                let (keys, schema) = (keys.clone(), schema.clone());
                // Lazily, so that the lane which takes the range sorts it.
                std::iter::once_with(move || keys.order(&schema, &range)).flat_map(|ordered| {
                    let (ordered, failure) =
                        ordered.map_or_else(|error| (None, Some(Err(error))), |it| (Some(it), None));
                    let batches = ordered.into_iter().flat_map(|(rows, order)| {
                        let length = order.len();
                        let batch =
                            move |at: Range<usize>| Ok(take_record_batch(&rows, &order.slice(at.start, at.len()))?);
                        pieces(0..length, BATCH_ROWS).map(batch)
                    });
                    batches.chain(failure)
                })
            }))
        }
    })
}

struct Sorter {
    keys: Keys,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Collector for Sorter {
    type Part = RecordBatch;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.batches.push(batch);
        Ok(())
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        lanes::compacted(&self.keys.sorted(&self.schema, &std::mem::take(&mut self.batches))?)
    }
}

impl Keys {
    fn sorted(&self, schema: &SchemaRef, batches: &[RecordBatch]) -> Result<RecordBatch> {
        let (rows, order) = self.order(schema, batches)?;
        Ok(take_record_batch(&rows, &order)?)
    }

    /// The rows as one batch, and their numbers in the order of the keys.
    fn order(&self, schema: &SchemaRef, batches: &[RecordBatch]) -> Result<(RecordBatch, UInt32Array)> {
        let rows = concat_batches(schema, batches)?;
        let columns: Vec<ArrayRef> = self.0.iter().map(|(column, _)| rows.column(*column).clone()).collect();
        let field = |(column, options): &(usize, _)| {
            SortField::new_with_options(schema.field(*column).data_type().clone(), *options)
        };
        let keys = RowConverter::new(self.0.iter().map(field).collect())?.convert_columns(&columns)?;
        Ok((rows, ascending(&keys)))
    }

    /// For each range of keys in turn, its rows in each run.
    fn ranges(&self, schema: &SchemaRef, runs: &[RecordBatch]) -> Result<Vec<Vec<RecordBatch>>> {
        let sample = |run: &RecordBatch| {
            take_record_batch(run, &UInt32Array::from_iter_values((0..run.num_rows() as u32).step_by(SAMPLED)))
        };
        let sample = self.sorted(schema, &runs.iter().map(sample).collect::<Result<Vec<_>, _>>()?)?;
        let mut ranges = vec![Vec::new(); sample.num_rows().div_ceil(UNIT_ROWS / SAMPLED)];
        for run in runs {
            let comparator =
                |&(column, options): &_| make_comparator(run.column(column), sample.column(column), options);
            let comparators = self.0.iter().map(comparator).collect::<Result<Vec<_>, _>>()?;
            let (rows, mut start) = (Vec::from_iter(0..run.num_rows()), 0);
            for (number, range) in ranges.iter_mut().enumerate() {
                let bound = (number + 1) * (UNIT_ROWS / SAMPLED);
                let is_before = |row: &usize| {
                    let mut orders = comparators.iter().map(|compare| compare(*row, bound));
                    bound >= sample.num_rows() || orders.find(|order| order.is_ne()).is_some_and(|order| order.is_lt())
                };
                let length = rows[start..].partition_point(is_before);
                range.extend((length > 0).then(|| run.slice(start, length)));
                start += length;
            }
        }
        Ok(ranges)
    }
}

/// The rows' numbers in the order of their bytes. Most are settled by the first bytes in which any rows differ.
fn ascending(keys: &Rows) -> UInt32Array {
    let Some(first) = keys.iter().next() else { return UInt32Array::new_null(0) };
    let mut differing = vec![0; first.data().len()];
    for key in keys {
        differing.truncate(key.data().len());
        differing.iter_mut().zip(key.data().iter().zip(first.data())).for_each(|(bits, (a, b))| *bits |= a ^ b);
    }
    let telling: Vec<usize> = (0..).filter(|at| differing.get(*at) != Some(&0)).take(PACKED_BYTES).collect();
    let pack = |(key, row): (arrow::row::Row, u32)| {
        let mut bytes = u128::from(row).to_be_bytes();
        bytes.iter_mut().zip(&telling).for_each(|(byte, at)| *byte = key.data().get(*at).copied().unwrap_or_default());
        u128::from_be_bytes(bytes)
    };
    let mut packed: Vec<u128> = keys.iter().zip(0..).map(pack).collect();
    packed.sort_unstable();
    for unsettled in packed.chunk_by_mut(|a, b| a >> u32::BITS == b >> u32::BITS).filter(|rows| rows.len() > 1) {
        unsettled.sort_unstable_by_key(|packed| keys.row(*packed as u32 as usize));
    }
    UInt32Array::from_iter_values(packed.into_iter().map(|packed| packed as u32))
}
