//! The values of window functions for the sorted rows of one bucket.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, BooleanArray, Float64Array, Int64Array,
    PrimitiveArray, UInt32Array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{SortOptions, filter, take};
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, Float64Type};
use datafusion::common::ScalarValue;
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::{Rounding, convert};

use super::Function;
use super::frame::slide;
use super::layout::Layout;
use crate::Result;
use crate::expression::Faults;
use crate::expression::logic::holds;
use crate::operators::aggregate::Measure;
use crate::operators::sort::Codes;
use crate::plan::Slot;

/// Where a row stands. Positions count from its partition's first row.
struct Standing {
    row: usize,
    peers: Range<usize>,
    earlier_peer_runs: usize,
    partition_rows: usize,
}

impl Function {
    pub(super) fn compute(&self, layout: &Layout, slot: &Slot) -> Result<ArrayRef> {
        Ok(match self {
            Self::RowNumber => whole(layout, |at| at.row + 1),
            Self::Rank => whole(layout, |at| at.peers.start + 1),
            Self::DenseRank => whole(layout, |at| at.earlier_peer_runs + 1),
            Self::Ntile(tiles) => whole(layout, |at| tile(at.row, at.partition_rows, *tiles) + 1),
            Self::PercentRank => share(layout, |at| (at.peers.start, (at.partition_rows - 1).max(1))),
            Self::CumeDist => share(layout, |at| (at.peers.end, at.partition_rows)),
            Self::Pick { value, counts, nth, from_end, frame } => {
                let counted = holds(&layout.column(counts)?);
                let (before, rows) = (counts_before(&counted), Vec::from_iter(counted.set_indices_u32()));
                let pick = |frame: Range<usize>| {
                    let mut candidates = rows[before[frame.start] as usize..before[frame.end] as usize].iter().copied();
                    if *from_end { candidates.nth_back(*nth) } else { candidates.nth(*nth) }
                };
                take(&layout.column(value)?, &frame.rows(layout)?.map(pick).collect::<UInt32Array>(), None)?
            }
            Self::Measure(measure, frame) => aggregate(measure, frame.rows(layout)?, layout, slot)?,
        })
    }
}

fn standings<T>(layout: &Layout, value: impl Fn(Standing) -> T) -> Vec<T> {
    let mut values = Vec::with_capacity(layout.len());
    for partition in &layout.partitions {
        for (earlier_peer_runs, peers) in layout.peers(partition).enumerate() {
            let (peers, partition_rows) = (peers.start - partition.start..peers.end - partition.start, partition.len());
            let standing = |row| Standing { row, peers: peers.clone(), earlier_peer_runs, partition_rows };
            values.extend(peers.clone().map(standing).map(&value));
        }
    }
    values
}

fn whole(layout: &Layout, value: impl Fn(Standing) -> usize) -> ArrayRef {
    Arc::new(Int64Array::from(standings(layout, |at| value(at) as i64)))
}

fn share(layout: &Layout, fraction: impl Fn(Standing) -> (usize, usize)) -> ArrayRef {
    let divide = |(part, all): (usize, usize)| part as f64 / all as f64;
    Arc::new(Float64Array::from(standings(layout, |at| divide(fraction(at)))))
}

/// The first tiles have one row more than the others.
fn tile(row: usize, rows: usize, tiles: usize) -> usize {
    let (size, larger) = (rows / tiles, rows % tiles);
    if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size }
}

/// For each position and for the end.
fn counts_before(counted: &BooleanBuffer) -> Vec<u32> {
    let mut count = 0;
    let running = counted.iter().map(|counted| {
        count += u32::from(counted);
        count
    });
    [0].into_iter().chain(running).collect()
}

fn aggregate(
    measure: &Measure,
    frames: impl Iterator<Item = Range<usize>>,
    layout: &Layout,
    slot: &Slot,
) -> Result<ArrayRef> {
    let chosen = measure.filter.as_ref().map(|filter| layout.column(filter)).transpose()?;
    let chosen = chosen.map_or_else(|| BooleanBuffer::new_set(layout.len()), |chosen| holds(&chosen));
    let values = layout.column(&measure.arguments[0].0)?;
    let counted = values.nulls().map_or_else(|| chosen.clone(), |known| known.inner() & &chosen);
    Ok(match (measure.function.name(), values.data_type()) {
        ("count", _) if !measure.distinct => {
            let before = counts_before(&counted);
            Arc::new(Int64Array::from_iter_values(frames.map(|rows| (before[rows.end] - before[rows.start]).into())))
        }
        ("sum", DataType::Decimal128(..)) => sum::<Decimal128Type>(&values, &counted, frames, slot),
        ("sum", DataType::Decimal256(..)) => sum::<Decimal256Type>(&values, &counted, frames, slot),
        ("sum", DataType::Float64) => sum::<Float64Type>(&values, &counted, frames, slot),
        (name @ ("min" | "max" | "bool_and" | "bool_or"), _) => {
            let options = SortOptions::default().with_descending(matches!(name, "max" | "bool_or"));
            let codes = Codes::new(&values, Some(options))?.values;
            let better = |a, b| std::cmp::min_by_key(a, b, |row| codes[*row as usize]);
            let best = slide(frames, |row| counted.value(row).then_some(row as u32), better);
            take(&values, &best.collect::<UInt32Array>(), None)?
        }
        _ => accumulate(measure, &chosen.into(), frames, layout, slot)?,
    })
}

/// The values' type has room for any sum.
fn sum<T: ArrowPrimitiveType>(
    values: &ArrayRef,
    counted: &BooleanBuffer,
    frames: impl Iterator<Item = Range<usize>>,
    slot: &Slot,
) -> ArrayRef {
    let values = values.as_primitive::<T>().values();
    let sums = slide(frames, |row| counted.value(row).then(|| values[row]), T::Native::add_wrapping);
    Arc::new(sums.collect::<PrimitiveArray<T>>().with_data_type(to_arrow(slot.ty())))
}

/// With DataFusion's accumulator, which starts anew whenever a frame loses a row.
fn accumulate(
    measure: &Measure,
    chosen: &BooleanArray,
    frames: impl Iterator<Item = Range<usize>>,
    layout: &Layout,
    slot: &Slot,
) -> Result<ArrayRef> {
    let (function, before) = (measure.physical(slot, layout.batch.schema_ref())?, counts_before(chosen.values()));
    let mut arguments = Vec::new();
    for argument in function.expressions() {
        arguments.push(filter(&layout.sorted(&argument.evaluate(&layout.batch)?.into_array(layout.len())?)?, chosen)?);
    }
    let (mut accumulator, mut held) = (function.create_accumulator()?, 0..0);
    let (mut results, mut of_rows) = (Vec::new(), Vec::with_capacity(layout.len()));
    for frame in frames.map(|frame| before[frame.start] as usize..before[frame.end] as usize) {
        if frame != held || results.is_empty() {
            if frame.start != held.start || frame.end < held.end {
                (accumulator, held.end) = (function.create_accumulator()?, frame.start);
            }
            let new = arguments.iter().map(|values| values.slice(held.end, frame.end - held.end));
            accumulator.update_batch(&new.collect::<Vec<_>>())?;
            results.push(accumulator.evaluate()?);
            held = frame;
        }
        of_rows.push(results.len() as u32 - 1);
    }
    let results = Faults::check(convert(&ScalarValue::iter_to_array(results)?, slot.ty(), Rounding::Refuse))?;
    Ok(take(&results, &UInt32Array::from(of_rows), None)?)
}
