//! Groups on all lanes, in memory as far as there is room and on disk beyond that.
//!
//! Each lane fills a table of its own. Small tables are merged into one. Large ones, and any that outgrows its lane's
//! memory on the way, are dealt by key into shares, and each lane then finishes some shares at a time, in the cache.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::table::{Content, Shape, Table};
use crate::Result;
use crate::operators::dealt::{Dealt, Depth};
use crate::plan::disk::Disk;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{self, Collector, pieces};
use crate::plan::weight;
use crate::run::{Run, StepId};

/// One lane merges tables of up to this size sooner than all lanes deal them.
const MERGED_BYTES: usize = 48 << 20;
/// The shares that are finished together make a table of about this size.
const CACHED_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    EachLane,
    /// Keeps the order of a group's rows.
    OneLane,
    /// Deals the rows themselves, which keeps their order too. For measures that a table would not make smaller.
    DealFirst,
}

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub struct Grouping {
    shape: Arc<Shape>,
    memory: MemoryReservation,
    disk: Disk,
    run: Arc<Run>,
}

struct Part {
    dealt: Dealt,
    content: Content,
    _memory: MemoryReservation,
}

impl Grouping {
    pub fn new(shape: Shape, step: StepId, run: &Arc<Run>) -> Arc<Self> {
        let memory = run.memory.claim(&format!("the groups of `{}`", run.name(step)));
        Arc::new(Self { shape: Arc::new(shape), memory, disk: Disk::default(), run: run.clone() })
    }

    pub fn of(self: Arc<Self>, input: Exec, way: Way) -> Exec {
        lanes::deferred("Group", vec![input], self.shape.results.clone(), move |inputs, _| {
            let input = if way == Way::OneLane { order::gather(inputs[0].clone()) } else { inputs[0].clone() };
            self.clone().fill_tables(input, way)
        })
    }

    async fn fill_tables(self: Arc<Self>, input: Exec, way: Way) -> Result<Exec> {
        let tables = Mutex::new(Vec::new());
        let filler = || {
            let table = Arc::new(Mutex::new(self.table()?));
            tables.lock().push(table.clone());
            Ok(Filler { grouping: self.clone(), way, table, passed: Vec::new(), added_bytes: 0, passed_bytes: 0 })
        };
        let mut parts: Vec<Part> = order::collect(&input, &self.run.context, filler).try_concat().await?;
        let mut tables = tables.into_inner().iter().map(|table| table.lock().take()).collect::<Result<Vec<_>>>()?;
        tables.retain(|table| table.groups() > 0);
        tables.sort_by_key(Table::bytes);
        if parts.is_empty() && tables.iter().rev().skip(1).map(Table::bytes).sum::<usize>() <= MERGED_BYTES {
            let mut largest = tables.pop().map_or_else(|| self.table(), Ok)?;
            for table in tables {
                order::cut(table.states()?).try_for_each(|states| largest.add(&states?, Content::States))?;
            }
            let results = stream::iter(order::cut(largest.results()?)).boxed();
            return Ok(order::replay(results, self.shape.results.clone(), self.run.lanes));
        }
        let deal = |mut table: Table| {
            let grouping = self.clone();
            SpawnedTask::spawn(async move { grouping.deal_table(&mut table, Depth::default()) })
        };
        for dealing in Vec::from_iter(tables.into_iter().map(deal)) {
            parts.push(dealing.await??);
        }
        let (schema, lanes) = (self.shape.results.clone(), self.run.lanes);
        Ok(order::deal(order::units(self.by_shares(parts, Depth::default()), schema, lanes), lanes))
    }

    fn table(&self) -> Result<Table> {
        Table::new(self.shape.clone(), &self.memory)
    }

    /// One group cannot be divided.
    fn should_divide(&self, table: &Table) -> bool {
        table.groups() > 1 && !self.run.memory.suits_a_lane(table.bytes())
    }

    fn deal_table(&self, table: &mut Table, depth: Depth) -> Result<Part> {
        self.deal(table.take()?.states()?, Content::States, depth)
    }

    fn deal(&self, rows: RecordBatch, content: Content, depth: Depth) -> Result<Part> {
        let shares = Vec::from_iter(depth.shares_of(&self.shape.keys_of(&rows, content)?, rows.num_rows())?);
        let (dealt, memory) = (Dealt::new(rows, &shares, depth.shares())?, self.memory.new_empty());
        if !self.run.memory.has_room(dealt.bytes) {
            return Ok(Part { dealt: dealt.on(&self.disk)?, content, _memory: memory });
        }
        memory.grow(dealt.bytes);
        Ok(Part { dealt, content, _memory: memory })
    }

    /// The results for some shares at a time. Each is computed when it is first asked for.
    fn by_shares(self: Arc<Self>, parts: Vec<Part>, depth: Depth) -> impl Iterator<Item = Batches> {
        let bytes = parts.iter().map(|part| part.dealt.bytes).sum::<usize>();
        let (together, parts) = (CACHED_BYTES * depth.shares() / bytes.max(1), Arc::new(parts));
        pieces(0..depth.shares(), together.max(1)).map(move |shares| {
            let (grouping, parts) = (self.clone(), parts.clone());
            let results = std::iter::once_with(move || grouping.results(&parts, shares, depth));
            let or_error =
                |results: Result<Batches>| results.unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
            Box::new(results.flat_map(or_error)) as Batches
        })
    }

    fn results(self: Arc<Self>, parts: &[Part], shares: Range<usize>, depth: Depth) -> Result<Batches> {
        let (mut table, mut surplus, deeper) = (self.table()?, Vec::new(), depth.next());
        for part in parts {
            for rows in part.dealt.read(shares.clone())? {
                if deeper.can_divide() && self.should_divide(&table) {
                    surplus.push(self.deal_table(&mut table, deeper)?);
                }
                table.add(&rows, part.content)?;
            }
        }
        if surplus.is_empty() {
            return Ok(Box::new(order::cut(table.results()?)));
        }
        surplus.push(self.deal_table(&mut table, deeper)?);
        Ok(Box::new(self.by_shares(surplus, deeper).flatten()))
    }
}

struct Filler {
    grouping: Arc<Grouping>,
    way: Way,
    table: Arc<Mutex<Table>>,
    /// Rows that pass the table by.
    passed: Vec<RecordBatch>,
    added_bytes: usize,
    passed_bytes: usize,
}

impl Filler {
    /// Large accumulators that make little less of their rows only miss the cache. They may yet, so they still get some.
    fn is_bypassed(&self, table: &Table) -> bool {
        match self.way {
            Way::EachLane => {
                table.accumulator_bytes() > 8 * CACHED_BYTES
                    && 2 * table.bytes() > self.added_bytes
                    && self.passed_bytes < 4 * table.bytes()
            }
            Way::OneLane => false,
            Way::DealFirst => true,
        }
    }
}

impl Collector for Filler {
    /// Empty while the table takes all rows.
    type Part = Vec<Part>;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let mut table = self.table.lock();
        if self.is_bypassed(&table) {
            self.passed_bytes += weight::bytes(&batch);
            self.passed.push(batch);
            return Ok(());
        }
        self.added_bytes += weight::bytes(&batch);
        table.add(&batch, Content::Rows)
    }

    fn is_full(&self) -> bool {
        self.grouping.should_divide(&self.table.lock())
    }

    fn finish(&mut self) -> Result<Self::Part> {
        let mut parts = Vec::new();
        if let Some(schema) = self.passed.first().map(RecordBatch::schema) {
            let rows = concat_batches(&schema, &std::mem::take(&mut self.passed))?;
            parts.push(self.grouping.deal(rows, Content::Rows, Depth::default())?);
        }
        if self.is_full() {
            parts.push(self.grouping.deal_table(&mut self.table.lock(), Depth::default())?);
            (self.added_bytes, self.passed_bytes) = (0, 0);
        }
        Ok(parts)
    }
}
