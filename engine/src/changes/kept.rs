//! Rows that a run needs again: in memory while they are few, and on disk beyond that.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt64Array, make_comparator};
use arrow::compute::{SortOptions, concat, take};
use arrow::datatypes::Int64Type;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::RwLock;
use tokio::runtime::Handle;

use crate::Result;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::Collector;
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Store, order, weight};
use crate::run::Run;

const PART_BYTES: usize = 12 << 20;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub struct Kept {
    pub slots: Vec<Slot>,
    /// With the number of its rows.
    store: RwLock<(Store, u64)>,
}

impl Kept {
    pub fn new(slots: impl IntoIterator<Item = Slot>, run: &Run) -> Arc<Self> {
        let slots = Vec::from_iter(Slots::from_iter(slots));
        Arc::new(Self { slots, store: RwLock::new((Store::new(run.memory.clone()), 0)) })
    }

    /// Runs the plan.
    pub fn all(plan: &Plan, slots: impl IntoIterator<Item = Slot>, run: &Arc<Run>) -> Result<Arc<Self>> {
        let kept = Self::new(slots, run);
        batches(plan, &kept.slots, run)?.try_for_each(|batch| kept.push(&batch?))?;
        Ok(kept)
    }

    /// Takes its own columns of the batch.
    pub fn push(&self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() > 0 {
            let own = weight::compacted(&picked(batch, &self.slots)?)?;
            let (store, rows) = &mut *self.store.write();
            store.push(vec![own])?;
            *rows += batch.num_rows() as u64;
        }
        Ok(())
    }

    pub fn rows(&self) -> u64 {
        self.store.read().1
    }

    pub fn batches(self: &Arc<Self>) -> Batches {
        let kept = self.clone();
        Box::new(
            (0..self.store.read().0.units()).flat_map(move |number| lanes::each_of(kept.store.read().0.read(number))),
        )
    }

    pub fn plan(self: &Arc<Self>) -> Plan {
        let kept = self.clone();
        replay(self.slots.clone(), self.rows(), move || kept.batches())
    }

    /// The greatest value of a column, or else the least, which may be NULL. `None` if there are no rows.
    pub fn extreme(self: &Arc<Self>, slot: &Slot, greatest: bool) -> Result<Option<ArrayRef>> {
        let of_batch = |batch: RecordBatch| extreme(batch.column(slot.position(batch.schema_ref())?), greatest);
        let each = self.batches().map(|batch| of_batch(batch?)).collect::<Result<Vec<_>>>()?;
        let each: Vec<&dyn Array> = each.iter().map(|value| &**value).collect();
        if each.is_empty() { Ok(None) } else { extreme(&concat(&each)?, greatest).map(Some) }
    }

    /// Of a column of digests. It differs for other rows, whatever their order.
    pub fn sum(self: &Arc<Self>, digest: &Slot) -> Result<i64> {
        self.batches().try_fold(0i64, |sum, batch| {
            let batch = batch?;
            let digests = batch.column(digest.position(batch.schema_ref())?).as_primitive::<Int64Type>();
            Ok(digests.values().iter().fold(sum, |sum, digest| sum.wrapping_add(*digest)))
        })
    }

    /// The same rows, which it keeps as they pass.
    pub fn from(self: &Arc<Self>, plan: &Plan) -> Plan {
        let kept = self.clone();
        watch(plan, self.slots.clone(), move |batch| kept.push(batch))
    }
}

/// One of the values, of which there is at least one. NULL is the least.
fn extreme(values: &ArrayRef, greatest: bool) -> Result<ArrayRef> {
    let order = make_comparator(values, values, SortOptions::default())?;
    let (rows, order) = (0..values.len(), |a: &usize, b: &usize| order(*a, *b));
    let row = if greatest { rows.max_by(order) } else { rows.min_by(order) };
    Ok(take(values, &UInt64Array::from_iter_values(row.map(|row| row as u64)), None).map(|it| weight::compact(&it))?)
}

/// Just these columns, in this order.
pub fn picked(batch: &RecordBatch, slots: &[Slot]) -> Result<RecordBatch> {
    let columns = batch.project(&Slot::positions(slots, batch.schema_ref())?)?.columns().to_vec();
    lanes::batch(&plan::schema(slots), columns, batch.num_rows())
}

/// Runs a plan, and waits for each batch of these columns.
pub fn batches(plan: &Plan, slots: &[Slot], run: &Arc<Run>) -> Result<Batches> {
    let picking = || Ok(Picking { slots: slots.to_vec(), batches: Vec::new(), bytes: 0 });
    let parts = order::collect(&plan.build(slots.iter().cloned().collect(), run)?, &run.context, picking);
    let mut batches = parts.map_ok(|part| stream::iter(part).map(Result::<RecordBatch>::Ok)).try_flatten().boxed();
    let cancel = run.options.cancel.clone();
    Ok(Box::new(std::iter::from_fn(move || {
        Some(Handle::current().block_on(cancel.guard(batches.next())).transpose()?.flatten())
    })))
}

/// Makes small parts in buffers of their own. Several wait for each lane, and a sort's units are large.
struct Picking {
    slots: Vec<Slot>,
    batches: Vec<RecordBatch>,
    bytes: usize,
}

impl Collector for Picking {
    type Part = Vec<RecordBatch>;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let own = weight::compacted(&picked(&batch, &self.slots)?)?;
        self.bytes += weight::bytes(&own);
        self.batches.push(own);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.bytes >= PART_BYTES
    }

    fn finish(&mut self) -> Result<Self::Part> {
        self.bytes = 0;
        Ok(std::mem::take(&mut self.batches))
    }
}

/// A plan of the batches that `open` gives, which have one column for each slot.
pub fn replay(slots: Vec<Slot>, rows: u64, open: impl Fn() -> Batches + Send + Sync + 'static) -> Plan {
    Plan::new(Replay { slots: slots.clone(), open: Box::new(open) }, Vec::new(), slots.into_iter().collect(), rows)
}

/// The same rows. `see` gets each batch, with at least these columns.
pub fn watch(plan: &Plan, slots: Vec<Slot>, see: impl Fn(&RecordBatch) -> Result<()> + Send + Sync + 'static) -> Plan {
    plan.then(Watch { slots, see: Arc::new(see) }, [])
}

struct Replay {
    slots: Vec<Slot>,
    open: Box<dyn Fn() -> Batches + Send + Sync>,
}

impl Operator for Replay {
    fn reads(&self, _: &Slots) -> Slots {
        Slots::new()
    }

    fn build(&self, _: Vec<Exec>, _: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let schema = plan::schema(&self.slots);
        let own = schema.clone();
        let named = move |batch: RecordBatch| lanes::batch(&own, batch.columns().to_vec(), batch.num_rows());
        Ok(order::replay(lanes::paced((self.open)().map(move |batch| named(batch?))).boxed(), schema, run.lanes))
    }
}

type See = dyn Fn(&RecordBatch) -> Result<()> + Send + Sync;

struct Watch {
    slots: Vec<Slot>,
    see: Arc<See>,
}

impl Operator for Watch {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.iter().chain(&self.slots).cloned().collect()
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, _: &Arc<Run>) -> Result<Exec> {
        let see = self.see.clone();
        Ok(lanes::map("Watch", inputs[0].clone(), inputs[0].schema(), move |batch| see(&batch).map(|()| batch)))
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Replay")
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Watch")
    }
}
