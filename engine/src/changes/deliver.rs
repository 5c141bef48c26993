//! Hands the upserts to the steps, and follows what becomes of each change.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use parking_lot::{Mutex, RwLock};
use thalweg_connectors::Refusal;

use super::capture::Capture;
use super::faults::Faults;
use super::kept::{self, Kept};
use crate::Result;
use crate::expression::logic::holds;
use crate::expression::{Evaluator, Expression};
use crate::plan::lanes::{self, Exec};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots};
use crate::run::{Run, Tracking};

/// A tag is twice a change's number, plus one if an earlier run rejected it.
pub struct Tracker {
    pub tag: Slot,
    /// Every change with its tag, in the columns that are needed later.
    pub held: Arc<Kept>,
    pub deletes: AtomicU64,
    next: AtomicI64,
    arrived: Tags,
    pub rejected: Tags,
    /// For a web service, which tells the rows that it refuses by their places.
    sent: Mutex<Vec<i64>>,
}

#[derive(Default)]
pub struct Tags(RwLock<Vec<u64>>);

impl Tags {
    fn add(&self, tags: &[i64]) {
        let mut bits = self.0.write();
        for number in tags.iter().map(|tag| (tag >> 1) as usize) {
            if bits.len() <= number / 64 {
                bits.resize(number / 64 + 1, 0);
            }
            bits[number / 64] |= 1 << (number % 64);
        }
    }

    pub fn among(&self, tags: &dyn Array) -> BooleanBuffer {
        let (bits, tags) = (self.0.read(), tags.as_primitive::<Int64Type>().values());
        let has = |number: usize| bits.get(number / 64).is_some_and(|bits| bits >> (number % 64) & 1 == 1);
        BooleanBuffer::collect_bool(tags.len(), |row| has((tags[row] >> 1) as usize))
    }

    pub fn is_empty(&self) -> bool {
        self.0.read().is_empty()
    }
}

impl Tracker {
    pub fn new(capture: &Capture, held: impl IntoIterator<Item = Slot>, run: &Run) -> Arc<Self> {
        let hidden = &capture.hidden;
        Arc::new(Self {
            held: Kept::new(held.into_iter().chain([hidden.tag.clone(), hidden.deletes.clone()]), run),
            tag: hidden.tag.clone(),
            deletes: AtomicU64::new(0),
            next: AtomicI64::new(0),
            arrived: Tags::default(),
            rejected: Tags::default(),
            sent: Mutex::default(),
        })
    }

    fn tags<'a>(&self, batch: &'a RecordBatch) -> Option<&'a [i64]> {
        Some(batch.column(self.tag.position(batch.schema_ref()).ok()?).as_primitive::<Int64Type>().values())
    }

    /// The same rows, noted as having reached the target.
    pub fn arriving(self: &Arc<Self>, plan: &Plan) -> Plan {
        let tracker = self.clone();
        kept::watch(plan, vec![self.tag.clone()], move |batch| {
            tracker.arrived.add(tracker.tags(batch).unwrap_or_default());
            Ok(())
        })
    }

    /// Those that a filter dropped, and the deletes.
    pub fn missing(&self, tags: &dyn Array) -> BooleanBuffer {
        !&(&self.arrived.among(tags) | &self.rejected.among(tags))
    }

    fn reject_tag(&self, tag: i64) -> bool {
        self.rejected.add(&[tag]);
        tag & 1 == 1
    }
}

impl Tracking for Tracker {
    fn reject(&self, batch: &RecordBatch, row: usize) -> bool {
        self.tags(batch).is_some_and(|tags| self.reject_tag(tags[row]))
    }

    fn send(&self, batch: &RecordBatch) {
        self.sent.lock().extend(self.tags(batch).unwrap_or_default());
    }

    fn reject_sent(&self, place: usize) -> bool {
        self.sent.lock().get(place).is_some_and(|tag| self.reject_tag(*tag))
    }
}

impl Capture {
    /// The upserts among the changes. One with an unreadable value is refused, unless it fails a condition of `sieve`.
    pub fn deliver(
        self: &Arc<Self>,
        changes: &Plan,
        faults: &Arc<Faults>,
        sieve: Vec<Expression>,
        tracker: Option<Arc<Tracker>>,
    ) -> Plan {
        let tag = tracker.as_ref().map(|tracker| tracker.tag.clone());
        changes.then(Deliver { capture: self.clone(), faults: faults.clone(), sieve, tracker }, tag)
    }
}

#[derive(Clone)]
struct Deliver {
    capture: Arc<Capture>,
    faults: Arc<Faults>,
    sieve: Vec<Expression>,
    tracker: Option<Arc<Tracker>>,
}

impl fmt::Debug for Deliver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Deliver")
    }
}

impl Operator for Deliver {
    fn reads(&self, wanted: &Slots) -> Slots {
        let hidden = &self.capture.hidden;
        let held = self.tracker.iter().flat_map(|tracker| tracker.held.slots.iter().chain([&hidden.again]));
        let own = wanted.iter().chain(held).chain([&hidden.deletes, &hidden.fault]).cloned();
        own.chain(Expression::slots_of(&self.sieve)).collect()
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let (deliver, run, wanted) = (self.clone(), run.clone(), Vec::from_iter(demand.slots.iter().cloned()));
        Ok(lanes::map("Deliver", inputs[0].clone(), plan::schema(&wanted), move |batch| {
            let (batch, hidden) = (deliver.tagged(batch)?, &deliver.capture.hidden);
            let upserts = BooleanArray::from(!&holds(batch.column(hidden.deletes.position(batch.schema_ref())?)));
            deliver
                .tracker
                .iter()
                .for_each(|tracker| _ = tracker.deletes.fetch_add(upserts.false_count() as u64, Relaxed));
            let fault = hidden.fault.position(batch.schema_ref())?;
            if batch.column(fault).null_count() == batch.num_rows() {
                return Ok(filter_record_batch(&kept::picked(&batch, &wanted)?, &upserts)?);
            }
            let batch = filter_record_batch(&batch, &upserts)?;
            kept::picked(&run.refuse_values(deliver.capture.step, &batch, deliver.refusals(&batch, fault)?)?, &wanted)
        }))
    }
}

impl Deliver {
    fn tagged(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let Some(tracker) = &self.tracker else { return Ok(batch) };
        let again = holds(batch.column(self.capture.hidden.again.position(batch.schema_ref())?));
        let first = tracker.next.fetch_add(batch.num_rows() as i64, Relaxed);
        let tags = Int64Array::from_iter_values(again.iter().zip(first..).map(|(again, n)| 2 * n + i64::from(again)));
        let schema = plan::extended(batch.schema_ref(), [&tracker.tag]);
        let batch = lanes::batch(&schema, [batch.columns(), &[Arc::new(tags)]].concat(), batch.num_rows())?;
        tracker.held.push(&batch).map(|()| batch)
    }

    fn refusals(&self, batch: &RecordBatch, fault: usize) -> Result<Vec<Refusal>> {
        let verdict = |condition: &Expression| {
            let passes = Evaluator::new([condition], batch.schema_ref())?.attempt(batch).ok();
            Ok((condition.slots(), passes.map(|verdict| holds(&verdict[0]))))
        };
        let verdicts = self.sieve.iter().map(verdict).collect::<Result<Vec<_>>>()?;
        let mut refusals = Vec::new();
        for row in (0..batch.num_rows()).filter(|row| batch.column(fault).is_valid(*row)) {
            let faults = self.faults.of(batch.column(fault), row);
            let is_bad = |slot: &Slot| faults.iter().any(|fault| fault.column.as_deref() == Some(slot.name()));
            let is_dropped = |(read, passes): &(Slots, Option<BooleanBuffer>)| {
                passes.as_ref().is_some_and(|passes| !passes.value(row)) && !read.iter().any(is_bad)
            };
            if !verdicts.iter().any(is_dropped) {
                refusals.extend(faults.into_iter().map(|fault| fault.refusal(&self.capture, batch, row)));
            }
        }
        Ok(refusals)
    }
}
