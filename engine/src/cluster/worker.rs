//! An executor's work on one order.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::buffer::Buffer;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use thalweg_connectors::Scope;
use thalweg_dsl::flow::RejectLimit;
use tokio::sync::mpsc;

use super::order::{Fingerprint, Order, Work};
use super::parts::{Packing, Streaming};
use super::recipe::Recipe;
use super::reply::{Fault, Kind, Message, Receipt};
use super::share::SharedOut;
use super::{ClusterEvent, cut, failed};
use crate::assemble::Part;
use crate::operators::scan::Scan;
use crate::plan::{Demand, Plan, Spread, order};
use crate::run::{OnRefusal, RejectSettings, Rejects, Run, StepId};
use crate::{Error, Options, Result};

/// Listing and describing a source's files is done once for all its shares.
const RECIPES_KEPT: usize = 8;
const REJECTS_PER_MESSAGE: usize = 4096;

pub struct Worker {
    options: Options,
    on_event: Arc<dyn Fn(ClusterEvent) + Send + Sync>,
    compiled: Mutex<VecDeque<(Recipe, Arc<Part>)>>,
    /// The sources that are kept need their connections, and their secrets hidden.
    _scope: Scope,
}

impl Worker {
    pub fn new(options: &Options, on_event: Arc<dyn Fn(ClusterEvent) + Send + Sync>) -> Self {
        let options = Options { threads: options.threads, memory: options.memory, ..Options::default() };
        Self { options, on_event, compiled: Mutex::default(), _scope: Scope::default() }
    }

    pub fn tell(&self, event: ClusterEvent) {
        (self.on_event)(event);
    }

    /// Sends the share's messages, of which the receipt is the last. Tells whether it had no fault.
    pub async fn work(&self, order: Order<Work>, to: &mpsc::Sender<Message>) -> Result<bool> {
        let send = async |message| to.send(message).await.map_err(|_| Error::Cancelled);
        let mut receipt = Receipt::default();
        match self.compile(&order.work.recipe).await {
            Err(error) => receipt.fault = Some(Fault::new(&error, |_| String::new())),
            Ok(part) => {
                let run = Run::new(&part.steps, on_refusal(&order.work), &self.options)?;
                let staging = async {
                    let mut parts = self.parts(&order, &part, &run)?;
                    while let Some(bytes) = parts.try_next().await? {
                        send(Message { kind: Kind::Part, bytes: Buffer::from_vec(bytes) }).await?;
                    }
                    Ok::<_, Error>(())
                };
                receipt.fault =
                    staging.await.err().map(|error| Fault::new(&error, |step| run.name(StepId(step)).into()));
                if let OnRefusal::SetAside(rejects) = &run.on_refusal {
                    let mut rows = rejects.drain()?.peekable();
                    while rows.peek().is_some() {
                        let some: Vec<_> = rows.by_ref().take(REJECTS_PER_MESSAGE).collect::<Result<_>>()?;
                        send(Message::json(Kind::Rejects, &some)?).await?;
                    }
                }
                let counts = run.tallies().map(|(step, tally)| {
                    (step.name.clone(), tally.counters().map(|counter| counter.get()).into(), tally.clock.seconds())
                });
                receipt.counts = counts.collect();
            }
        }
        receipt.seams = order.share.seams.lock().clone();
        send(Message::json(Kind::Receipt, &receipt)?).await?;
        Ok(receipt.fault.is_none())
    }

    async fn compile(&self, recipe: &Recipe) -> Result<Arc<Part>> {
        if let Some((_, part)) = self.compiled.lock().iter().find(|(known, _)| known == recipe) {
            return Ok(part.clone());
        }
        let own = recipe.clone();
        let part = Arc::new(tokio::task::spawn_blocking(move || own.compile()).await??);
        let mut compiled = self.compiled.lock();
        compiled.truncate(RECIPES_KEPT - 1);
        compiled.push_front((recipe.clone(), part.clone()));
        Ok(part)
    }

    fn parts(&self, order: &Order<Work>, part: &Part, run: &Arc<Run>) -> Result<BoxStream<'static, Result<Vec<u8>>>> {
        let work = &order.work;
        let whole = verified(work, part, run)?;
        let chain: Vec<&Plan> = cut::along(whole, &work.way).collect();
        let (bottom, scan) = chain.last().and_then(|last| Some((last, last.operator::<Scan>()?))).ok_or_else(unlike)?;
        let (flow, source) = (work.recipe.name.clone(), run.name(scan.step).to_owned());
        self.tell(ClusterEvent::Began { flow, source, share: order.number + 1, shares: work.shares });

        let source = Arc::new(SharedOut {
            source: scan.source.clone(),
            share: order.share.clone(),
            hints: work.hints.iter().map(|hint| hint.hint(scan.source.columns())).collect(),
            forgets: (order.number > 0).then(|| run.clone()),
        });
        let mut plan = bottom.rebuilt(Arc::new(Scan { source, ..scan.clone() }), bottom.inputs.clone());
        for node in chain.iter().rev().skip(1) {
            let held = if matches!(node.operator.spread(), Spread::Stack) { &[] } else { &node.inputs[1..] };
            plan = node.rebuilt(node.operator.clone(), [&[plan], held].concat());
        }
        let slots = (0..).zip(&whole.slots).filter(|(at, _)| work.wanted.contains(at)).map(|(_, slot)| slot.clone());
        let rows = plan.build_for(Demand { slots: slots.collect(), steady: work.steady, ..Demand::default() }, run)?;
        if !work.packs {
            return Ok(order::collect(&rows, &run.context, || Ok(Streaming::new(rows.schema()))));
        }
        let load = part.load.as_ref().ok_or_else(unlike)?;
        let packing = || Packing::new(load.packer().ok_or_else(unlike)?, load, &rows.schema(), run.clone());
        Ok(order::collect(&rows, &run.context, packing))
    }
}

fn on_refusal(work: &Work) -> OnRefusal {
    let max = work.most_rejects.map(RejectLimit::Rows);
    let settings = RejectSettings { path: Default::default(), shown: String::new(), max };
    if work.sets_aside { OnRefusal::SetAside(Box::new(Rejects::new(settings, ""))) } else { OnRefusal::Fail }
}

/// The cut, if this machine sees the client's input and has compiled the client's operators.
fn verified<'a>(work: &Work, part: &'a Part, run: &Run) -> Result<&'a Plan> {
    let plan = *part.plan.nodes().get(work.node).ok_or_else(unlike)?;
    let own = Fingerprint::of(plan);
    let scans = plan.nodes().into_iter().filter_map(|node| node.operator::<Scan>());
    let mut inputs = scans.zip(own.inputs.iter().zip(&work.fingerprint.inputs));
    if let Some((scan, _)) = inputs.find(|(_, (own, theirs))| own != theirs) {
        let cause = "its files differ from the client's in name, size or version; \
                     share them under the same path, and run again once they are complete";
        return Err(failed(format!("cannot read `{}`", run.name(scan.step)), cause));
    }
    if own == work.fingerprint { Ok(plan) } else { Err(unlike()) }
}

fn unlike() -> Error {
    failed(
        "the flow compiles to another plan than on the client",
        "give every machine the same build and time zone (`TZ`)",
    )
}
