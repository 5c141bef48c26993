//! The operator that stands for a cut on the client. Its lanes take the parts that the executors staged.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, MutableArrayData, RecordBatch, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamDecoder;
use chrono::Utc;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use thalweg_connectors::Size;
use thalweg_connectors::share::{Divisible, Share};
use thalweg_dsl::flow::RejectLimit;
use tokio::sync::Mutex;

use super::ballista::Link;
use super::cut::{self, Cut};
use super::delivery::{self, Assignment};
use super::order::{Fingerprint, SpelledHint, Work};
use super::recipe::Recipe;
use super::reply::{self, Kind, Message};
use crate::assemble::Compiled;
use crate::operators::scan::{Scan, hints};
use crate::plan::lanes::{self, Exec};
use crate::plan::order::Turn;
use crate::plan::{Demand, Operator, Plan, Slots, Spread, weight};
use crate::run::{OnRefusal, Run, StepInfo};
use crate::{Extraction, Options, Result};

/// In bytes. A smaller share is not worth its messages, and a larger one costs much to do again.
const SMALLEST_SHARE: u64 = 256 << 10;
const LARGEST_SHARE: u64 = 256 << 20;
const MOST_SHARES: u64 = 1 << 20;
/// So that executors which differ in speed end at about the same time.
const SHARES_PER_EXECUTOR: u64 = 4;
/// Each share reads the held sides of its joins again, so it is this many times as large as they.
const HELD_FACTOR: u64 = 4;

pub struct Remote {
    plan: Plan,
    ways: Vec<Vec<usize>>,
    reduces: bool,
    /// What does not depend on the way or the demand.
    work: Work,
    steps: Vec<StepInfo>,
    link: Arc<Link>,
}

impl Remote {
    /// The plan that takes the cut's place.
    pub(super) fn plan(cut: &Cut, recipe: Recipe, compiled: &Compiled, link: Arc<Link>) -> Result<Plan> {
        let nodes = compiled.rows_of(&compiled.steps[cut.step.0].name)?.plan.nodes();
        let work = Work {
            recipe,
            node: nodes.iter().position(|node| node.address() == cut.plan.address()).unwrap_or_default(),
            fingerprint: Fingerprint::of(&cut.plan),
            way: Vec::new(),
            wanted: Vec::new(),
            steady: false,
            hints: Vec::new(),
            packs: cut.packs,
            sets_aside: compiled.rejects.is_some(),
            most_rejects: compiled.rejects.as_ref().and_then(|rejects| match rejects.max? {
                RejectLimit::Rows(most) => Some(most),
                RejectLimit::Percent(_) => None,
            }),
            shares: 0,
        };
        let (plan, ways, steps) = (cut.plan.clone(), cut.ways.clone(), compiled.steps.clone());
        let remote = Self { plan, ways, reduces: cut.second_phase.is_some(), work, steps, link };
        let remote = Plan::new(remote, Vec::new(), cut.plan.slots.clone(), cut.plan.rows);
        Ok(match &cut.second_phase {
            Some(second) => cut.plan.rebuilt(second.clone(), vec![remote]),
            None => remote,
        })
    }

    /// Whether each of its batches is one encoded part, for [`Self::packed`], rather than rows.
    pub fn packs(&self) -> bool {
        self.work.packs
    }

    pub fn packed(batch: &RecordBatch) -> Result<Buffer> {
        Ok(Message::of(batch)?.bytes)
    }

    fn assign(&self, way: &[usize], demand: &Demand) -> Option<Vec<Assignment>> {
        let (mut conditions, mut held, mut scan) = (demand.hints.clone(), 0u64, None);
        for node in cut::along(&self.plan, way) {
            scan = node.operator::<Scan>();
            if scan.is_none() {
                conditions = node.operator.hints(&conditions);
            }
            if !matches!(node.operator.spread(), Spread::Stack) {
                let sides = node.inputs.iter().skip(usize::from(scan.is_none()));
                held = sides.flat_map(sources).map(Divisible::extent).fold(held, u64::saturating_add);
            }
        }
        let scan = scan?;
        let shares = self.shares(scan.source.divisible()?, held);
        let hints = scan.conditions().chain(&conditions).filter_map(|condition| hints::of(condition, &scan.slots));
        let work = Arc::new(Work {
            way: way.to_vec(),
            wanted: (0..)
                .zip(&self.plan.slots)
                .filter(|(_, slot)| demand.slots.contains(slot))
                .map(|(at, _)| at)
                .collect(),
            steady: demand.steady,
            hints: hints.map(|hint| SpelledHint::new(hint, scan.source.columns())).collect(),
            shares: shares.len(),
            ..self.work.clone()
        });
        let assign = |(number, share)| Assignment { work: work.clone(), number, share };
        Some(shares.into_iter().enumerate().map(assign).collect())
    }

    /// At least one, so that an empty source has its headers checked and its held sides counted.
    fn shares(&self, source: &dyn Divisible, held: u64) -> Vec<Share> {
        let extent = source.extent();
        let for_each = extent.div_ceil(self.link.executors() as u64);
        let usual = if self.reduces { for_each } else { for_each.div_ceil(SHARES_PER_EXECUTOR) };
        let bytes = usual.min(LARGEST_SHARE).max(held.saturating_mul(HELD_FACTOR).min(for_each));
        let bytes = bytes.max(SMALLEST_SHARE).max(extent / MOST_SHARES);
        let (mut shares, mut start) = (Vec::new(), 0u64);
        while start < extent || shares.is_empty() {
            let end = source.boundary(start.saturating_add(bytes).min(extent));
            shares.push(Share { positions: start..end, ..Share::default() });
            start = end;
        }
        shares
    }
}

fn sources(plan: &Plan) -> impl Iterator<Item = &dyn Divisible> {
    plan.nodes().into_iter().filter_map(|node| node.operator::<Scan>()?.source.divisible())
}

/// Notes when the sources are read, and fails if one has changed by the end: an executor watches a file only from
/// when it first looks at it.
fn watched(parts: BoxStream<'static, Result<Buffer>>, plan: Plan, run: Arc<Run>) -> impl Stream<Item = Result<Buffer>> {
    let scans: Vec<Scan> = plan.nodes().into_iter().filter_map(|node| node.operator().cloned()).collect();
    stream::once(async move {
        for scan in &scans {
            let Size { rows: rows_expected, bytes: bytes_expected } = scan.source.size();
            *run.tally(scan.step).extraction.lock() =
                Extraction { started: Some(Utc::now()), ended: None, bytes_expected, rows_expected };
        }
        let end = std::iter::once_with(move || {
            scans.iter().for_each(|scan| run.tally(scan.step).extraction.lock().ended = Some(Utc::now()));
            sources(&plan).try_for_each(Divisible::check_unchanged).err().map(|error| Err(error.into()))
        });
        parts.chain(stream::iter(end.flatten()))
    })
    .flatten()
}

impl Operator for Remote {
    fn reads(&self, _: &Slots) -> Slots {
        Slots::new()
    }

    fn build(&self, _: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        // The very columns of a local run, since a row that is refused later shows all that it has.
        let schema = match self.packs() {
            true => reply::SCHEMA.clone(),
            false => {
                let idle = Run::new(&self.steps, OnRefusal::Fail, &Options::default())?;
                self.plan.build(demand.slots.clone(), &idle)?.schema()
            }
        };
        let assignments: Option<Vec<_>> = self.ways.iter().map(|way| self.assign(way, demand)).collect();
        let assignments =
            assignments.ok_or_else(|| super::failed("cannot use the cluster", "a source has no shares"))?;
        let parts = delivery::parts(assignments.concat(), self.link.clone(), run.clone());
        let parts = watched(parts, self.plan.clone(), run.clone());
        let (parts, packs) = (Arc::new(Mutex::new(parts.enumerate().boxed().fuse())), self.packs());
        Ok(lanes::operator("Remote", Vec::new(), schema.clone(), run.lanes, move |_| {
            let taken = stream::unfold(parts.clone(), |parts| async move {
                let next = parts.lock().await.next().await;
                next.map(|next| (next, parts))
            });
            let schema = schema.clone();
            let unit = move |(number, part): (usize, Result<Buffer>)| {
                let batches = part.and_then(|bytes| match packs {
                    true => Ok(vec![Message { kind: Kind::Part, bytes }.batch()?]),
                    false => rows(bytes, &schema),
                });
                // An empty batch comes first, so that an error has its place in the order.
                let batches = [Ok(RecordBatch::new_empty(schema.clone()))].into_iter().chain(lanes::each_of(batches));
                let turn = Turn::new(number);
                lanes::paced(batches.map(move |batch| Ok(turn.mark(batch?))))
            };
            Ok(taken.flat_map(unit).boxed())
        }))
    }
}

fn rows(mut bytes: Buffer, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
    let (mut decoder, mut batches) = (StreamDecoder::new(), Vec::new());
    while let Some(batch) = decoder.decode(&mut bytes)? {
        batches.push(lanes::batch(schema, batch.columns().iter().map(own).collect::<Result<_>>()?, batch.num_rows())?);
    }
    decoder.finish()?;
    Ok(batches)
}

/// A column as it arrives lies within its whole part, which a step that holds it would keep alive and be charged for.
fn own(column: &ArrayRef) -> Result<ArrayRef> {
    let data = column.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.try_extend(0, 0, data.len())?;
    Ok(weight::compact(&make_array(copy.freeze())))
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").field("ways", &self.ways).finish_non_exhaustive()
    }
}
