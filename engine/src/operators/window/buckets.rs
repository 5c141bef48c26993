//! Deals what window functions read into buckets of whole partitions, and their results back to the rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::{concat_batches, interleave, take};
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

use super::Windowing;
use super::layout::{Layout, column};
use crate::Result;
use crate::expression::{Evaluator, Expression, floats};
use crate::operators::dealt::{Dealt, Depth};
use crate::plan::Store;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{self, Collector};
use crate::plan::{self, Slot, Slots};
use crate::run::Run;

/// Enough that a bucket of millions of rows is sorted in the cache.
const BUCKETS: usize = 64;

pub fn build(mut windowing: Windowing, input: Exec, wanted: &Slots, run: &Arc<Run>) -> Result<Exec> {
    let mut read: Vec<(Slot, Expression)> = Vec::new();
    for value in windowing.inputs().filter(|value| value.as_constant().is_none()) {
        let known = read.iter().position(|(_, known)| known == value).unwrap_or_else(|| {
            read.push((value.slot(""), value.clone()));
            read.len() - 1
        });
        *value = Expression::column(&read[known].0);
    }
    let added = || windowing.calls.iter().map(|(slot, _)| slot);
    let passed: Vec<&Slot> = wanted.iter().filter(|slot| !added().any(|added| added == *slot)).collect();
    let setup = Arc::new(Setup {
        evaluator: Evaluator::new(read.iter().map(|(_, value)| value), &input.schema())?,
        read: plan::schema(read.iter().map(|(slot, _)| slot)),
        passed: Slot::positions(passed.iter().copied(), &input.schema())?,
        schema: plan::schema(passed.into_iter().chain(added())),
        run: run.clone(),
        windowing,
    });
    Ok(order::after_all("Window", &input, setup.schema.clone(), move |input, _| {
        Solved::new(setup.clone(), input).map_ok(Arc::new).map_ok(|solved| {
            (0..solved.places.len()).map(move |number| {
                let solved = solved.clone();
                std::iter::once_with(move || solved.unit(number)).flat_map(lanes::each_of)
            })
        })
    }))
}

struct Setup {
    windowing: Windowing,
    evaluator: Evaluator,
    /// The columns that the evaluator gives.
    read: SchemaRef,
    /// The input's columns that are passed on.
    passed: Vec<usize>,
    schema: SchemaRef,
    run: Arc<Run>,
}

struct Dealer {
    setup: Arc<Setup>,
    rows: Vec<RecordBatch>,
    read: Vec<RecordBatch>,
}

struct Unit {
    rows: Vec<RecordBatch>,
    /// For each row.
    buckets: Vec<u8>,
    /// What the functions read.
    read: Dealt,
}

impl Collector for Dealer {
    type Part = Unit;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let Setup { evaluator, run, windowing, read, passed, .. } = &*self.setup;
        let (batch, values) = evaluator.evaluate(batch, run, windowing.step)?;
        self.read.push(lanes::batch(read, values, batch.num_rows())?);
        self.rows.push(batch.project(passed)?);
        Ok(())
    }

    fn finish(&mut self) -> Result<Unit> {
        let read = concat_batches(&self.setup.read, &std::mem::take(&mut self.read))?;
        let keys = self.setup.windowing.window.partition.iter().map(|key| column(key, &read));
        let shares = Depth::default().shares_of(&keys.collect::<Result<Vec<_>>>()?, read.num_rows())?;
        let buckets = Vec::from_iter(shares.map(|share| share % BUCKETS as u32));
        let read = Dealt::new(read, &buckets, BUCKETS)?;
        let buckets = buckets.iter().map(|bucket| *bucket as u8).collect();
        Ok(Unit { rows: std::mem::take(&mut self.rows), buckets, read })
    }
}

fn advance(next: &mut [usize; BUCKETS], bucket: u8) -> usize {
    next[usize::from(bucket)] += 1;
    next[usize::from(bucket)] - 1
}

struct Solved {
    schema: SchemaRef,
    rows: Store,
    /// For each unit, its rows' buckets and where in each bucket they begin.
    places: Vec<(Vec<u8>, [usize; BUCKETS])>,
    /// For each bucket and call, the results in the order of arrival.
    results: Vec<Vec<ArrayRef>>,
    _memory: MemoryReservation,
}

impl Solved {
    async fn new(setup: Arc<Setup>, input: Exec) -> Result<Self> {
        let run = &setup.run;
        let holder = format!("the window functions in `{}`", run.name(setup.windowing.step));
        let (memory, mut rows) = (run.memory.claim(&holder), Store::new(run.memory.clone()));
        let (mut places, mut sizes, mut shares) = (Vec::new(), [0; BUCKETS], vec![Vec::new(); BUCKETS]);
        let dealer = || Ok(Dealer { setup: setup.clone(), rows: Vec::new(), read: Vec::new() });
        let mut units = order::collect(&input, &run.context, dealer);
        while let Some(unit) = units.try_next().await? {
            memory.try_grow(unit.read.bytes + unit.buckets.len())?;
            rows.push(unit.rows)?;
            places.push((unit.buckets, sizes));
            for bucket in 0..BUCKETS {
                sizes[bucket] += unit.read.rows(bucket..bucket + 1);
                shares[bucket].extend(unit.read.read(bucket..bucket + 1)?);
            }
        }
        let solve = |shares: Vec<RecordBatch>| {
            let setup = setup.clone();
            SpawnedTask::spawn(async move { setup.solve(shares) })
        };
        let mut solving = stream::iter(shares).map(solve).buffered(BUCKETS);
        let mut results = Vec::new();
        while let Some(columns) = solving.next().await {
            let columns = columns??;
            memory.try_grow(columns.iter().map(|column| column.get_array_memory_size()).sum())?;
            results.push(columns);
        }
        Ok(Self { schema: setup.schema.clone(), rows, places, results, _memory: memory })
    }

    fn unit(&self, number: usize) -> Result<Vec<RecordBatch>> {
        let (buckets, mut next) = (&self.places[number].0, self.places[number].1);
        let mut buckets = buckets.iter();
        let complete = |batch: &RecordBatch| {
            let of_batch = buckets.by_ref().take(batch.num_rows());
            let places: Vec<_> = of_batch.map(|bucket| (usize::from(*bucket), advance(&mut next, *bucket))).collect();
            let mut columns = batch.columns().to_vec();
            for call in 0..self.results[0].len() {
                let results: Vec<&dyn Array> = self.results.iter().map(|results| &*results[call]).collect();
                columns.push(interleave(&results, &places)?);
            }
            lanes::batch(&self.schema, columns, batch.num_rows())
        };
        self.rows.read(number)?.iter().map(complete).collect()
    }
}

impl Setup {
    fn solve(&self, shares: Vec<RecordBatch>) -> Result<Vec<ArrayRef>> {
        let Windowing { window, calls, .. } = &self.windowing;
        if shares.is_empty() {
            return Ok(RecordBatch::new_empty(plan::schema(calls.iter().map(|(slot, _)| slot))).columns().to_vec());
        }
        let rows = concat_batches(&self.read, &shares)?;
        drop(shares);
        let layout = Layout::new(window, rows)?;
        let arrival = layout.arrival();
        calls
            .iter()
            .map(|(slot, function)| Ok(floats::plain_nans(take(&function.compute(&layout, slot)?, &arrival, None)?)))
            .collect()
    }
}
