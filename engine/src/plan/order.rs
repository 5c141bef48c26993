//! Order, on all cores, in flat memory.
//!
//! Rows travel in units, which lanes take in turn. Every batch carries its unit's [`Turn`], turns only rise within a
//! lane, and no operator drops a batch for being empty. So whoever needs the rows in order merges the lanes by turn,
//! after the costly work was done on them. DataFusion's operators know no turns: [`deal`] numbers their output anew.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use tokio::sync::{Mutex, mpsc};

use super::lanes::{self, Batches, Exec, Lane};
use super::weight;
use crate::Result;

/// The rows of a unit that we cut ourselves.
pub const UNIT_ROWS: usize = 128 * 1024;
/// Wide rows make shorter units.
const UNIT_BYTES: usize = 14 << 20;
/// The rows of a batch that we cut ourselves.
pub const BATCH_ROWS: usize = 8 * 1024;

/// A unit's place in the order. It is text, because it travels as a batch's metadata.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn(String);

impl Turn {
    const KEY: &str = "turn";

    pub fn new(unit: usize) -> Self {
        Self(format!("{unit:010x}"))
    }

    /// After every numbered turn.
    pub fn last() -> Self {
        Self("~".to_owned())
    }

    /// The same turn, among those of one of several inputs that follow each other.
    pub fn within(&self, input: usize) -> Self {
        Self(format!("{input:08x}{}", self.0))
    }

    /// A number that orders as the turn does, if not as finely.
    pub fn roughly(&self) -> u128 {
        u128::from_be_bytes(std::array::from_fn(|at| self.0.as_bytes().get(at).copied().unwrap_or_default()))
    }

    pub fn of(batch: &RecordBatch) -> Self {
        Self(batch.schema_ref().metadata().get(Self::KEY).cloned().unwrap_or_default())
    }

    pub fn mark(&self, mut batch: RecordBatch) -> RecordBatch {
        *batch.schema_metadata_mut() = HashMap::from([(Self::KEY.to_owned(), self.0.clone())]);
        batch
    }
}

/// Makes parts from the batches of one lane, on that lane's thread.
pub trait Collector: Send + 'static {
    type Part: Send + 'static;

    fn push(&mut self, batch: RecordBatch) -> Result<()>;

    fn is_full(&self) -> bool {
        false
    }

    /// Ends the batches pushed since the last call.
    fn finish(&mut self) -> Result<Self::Part>;
}

impl Collector for Vec<RecordBatch> {
    type Part = Self;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.extend([batch]);
        Ok(())
    }

    fn finish(&mut self) -> Result<Self> {
        Ok(std::mem::take(self))
    }
}

enum Message<T> {
    Begin(Turn),
    Part(Result<T>),
}

struct Feed<T> {
    turn: Turn,
    messages: mpsc::Receiver<Message<T>>,
    task: SpawnedTask<()>,
}

/// Runs all lanes of `input` at once, and gives their parts in order. So the first error is the one of the first row.
pub fn collect<C: Collector>(
    input: &Exec,
    context: &Arc<TaskContext>,
    collector: impl Fn() -> Result<C>,
) -> BoxStream<'static, Result<C::Part>> {
    let start = |index| {
        let batches = Lane { index, inputs: std::slice::from_ref(input), context: context.clone() }.input(0)?;
        // Room to end a unit and begin the next, so a lane waits only when it is a whole unit ahead.
        let (sender, messages) = mpsc::channel(2);
        let collector = collector()?;
        let task = SpawnedTask::spawn(async move {
            if let Err(error) = feed(batches, collector, &sender).await {
                let _ = sender.send(Message::Part(Err(error))).await;
            }
        });
        Ok(Feed { turn: Turn::default(), messages, task })
    };
    match (0..lanes::count(input)).map(start).collect() {
        Ok(feeds) => stream::try_unfold(feeds, next_part).boxed(),
        Err(error) => stream::iter([Err(error)]).boxed(),
    }
}

/// A send fails only when the reader is gone, and that ends this task.
async fn feed<C: Collector>(mut batches: Batches, mut collector: C, to: &mpsc::Sender<Message<C::Part>>) -> Result<()> {
    let (mut turn, mut rows) = (None, 0);
    while let Some(batch) = batches.try_next().await? {
        let next = Turn::of(&batch);
        let begins = turn.as_ref() != Some(&next);
        // A join can swell a unit without bound.
        if rows > 0 && (begins || rows >= 4 * UNIT_ROWS || collector.is_full()) {
            rows = 0;
            let _ = to.send(Message::Part(Ok(collector.finish()?))).await;
        }
        if begins {
            turn = Some(next.clone());
            let _ = to.send(Message::Begin(next)).await;
        }
        if batch.num_rows() > 0 {
            rows += batch.num_rows();
            collector.push(batch)?;
        }
    }
    if rows > 0 {
        let _ = to.send(Message::Part(Ok(collector.finish()?))).await;
    }
    Ok(())
}

async fn next_part<T>(mut feeds: Vec<Feed<T>>) -> Result<Option<(T, Vec<Feed<T>>)>> {
    while let Some(first) = (0..feeds.len()).min_by_key(|&lane| &feeds[lane].turn) {
        match feeds[first].messages.recv().await {
            Some(Message::Begin(turn)) => feeds[first].turn = turn,
            Some(Message::Part(part)) => return Ok(Some((part?, feeds))),
            // A lane that panicked also falls silent, and must not pass for one that is done.
            None => feeds.swap_remove(first).task.await?,
        }
    }
    Ok(None)
}

/// The batches of all lanes that have rows, in order.
pub fn batches(input: &Exec, context: &Arc<TaskContext>) -> Batches {
    collect(input, context, || Ok(Vec::new())).map_ok(|unit| stream::iter(unit).map(Ok)).try_flatten().boxed()
}

/// All rows on one lane, in order.
pub fn gather(input: Exec) -> Exec {
    let schema = input.schema();
    lanes::operator("Gather", vec![input], schema, 1, |lane| Ok(batches(&lane.inputs[0], &lane.context)))
}

/// An operator that must see all rows in order. What it gives is dealt to the lanes again.
pub fn in_sequence<W>(
    name: &'static str,
    input: &Exec,
    schema: SchemaRef,
    start: impl Fn() -> Result<W> + Send + Sync + 'static,
) -> Exec
where
    W: FnMut(RecordBatch) -> Result<RecordBatch> + Send + 'static,
{
    let one_lane = lanes::operator(name, vec![input.clone()], schema, 1, move |lane| {
        let mut work = start()?;
        let done = batches(&lane.inputs[0], &lane.context).map(move |batch| work(batch?));
        Ok(done.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).boxed())
    });
    deal(one_lane, lanes::count(input))
}

/// An operator that must see all rows before it gives any. `prepare` reads the input once, and gives the units in
/// order. Each is computed by the lane that takes it.
pub fn after_all<F, Units, Unit>(
    name: &'static str,
    input: &Exec,
    schema: SchemaRef,
    prepare: impl Fn(Exec, Arc<TaskContext>) -> F + Send + Sync + 'static,
) -> Exec
where
    F: Future<Output = Result<Units>> + Send + 'static,
    Units: Iterator<Item = Unit> + Send + 'static,
    Unit: Iterator<Item = Result<RecordBatch>> + Send + 'static,
{
    let (lanes, given) = (lanes::count(input), schema.clone());
    lanes::deferred(name, vec![input.clone()], schema, move |inputs, context| {
        let given = given.clone();
        prepare(inputs[0].clone(), context).map_ok(move |prepared| units(prepared, given, lanes))
    })
}

/// Units that are known beforehand, in order. Each is computed by the lane that takes it.
pub fn units<Unit: Iterator<Item = Result<RecordBatch>> + Send + 'static>(
    units: impl Iterator<Item = Unit> + Send + 'static,
    schema: SchemaRef,
    lanes: usize,
) -> Exec {
    let units = Arc::new(parking_lot::Mutex::new(units.fuse().enumerate()));
    lanes::operator("Units", Vec::new(), schema, lanes, move |_| {
        let units = units.clone();
        let batches = std::iter::from_fn(move || units.lock().next()).flat_map(|(number, unit)| {
            let turn = Turn::new(number);
            unit.map(move |batch| Ok(turn.mark(batch?)))
        });
        Ok(lanes::paced(batches).boxed())
    })
}

/// Cuts rows into runs of at most `size`.
pub fn pieces(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(size).map(move |start| start..end.min(start.saturating_add(size)))
}

/// The same rows, in batches of the usual size.
pub fn cut(rows: RecordBatch) -> impl Iterator<Item = Result<RecordBatch>> {
    pieces(0..rows.num_rows(), BATCH_ROWS).map(move |at| Ok(rows.slice(at.start, at.len())))
}

/// Gathers pieces, in order, into runs of about `enough` rows.
pub fn gathered<T, R: Fn(&T) -> usize>(
    pieces: Vec<T>,
    enough: usize,
    rows: R,
) -> impl Iterator<Item = Vec<T>> + use<T, R> {
    let mut pieces = pieces.into_iter();
    std::iter::from_fn(move || {
        let (mut unit, mut gathered) = (Vec::new(), 0);
        while gathered < enough
            && let Some(piece) = pieces.next()
        {
            gathered += rows(&piece);
            unit.push(piece);
        }
        (gathered > 0).then_some(unit)
    })
}

/// Cuts rows that have no turns into units, and deals them to lanes. One input lane keeps its order.
pub fn deal(input: Exec, lanes: usize) -> Exec {
    let schema = input.schema();
    let input = if lanes::count(&input) == 1 { input } else { Arc::new(CoalescePartitionsExec::new(input)) };
    let deck = Arc::new(Mutex::new(Deck::default()));
    lanes::operator("Deal", vec![input], schema, lanes, move |lane| {
        let (deck, inputs, context) = (deck.clone(), lane.inputs.to_vec(), lane.context);
        let units = stream::try_unfold((deck, inputs, context), |(deck, inputs, context)| async move {
            let unit =
                deck.lock().await.next_unit(Lane { index: 0, inputs: &inputs, context: context.clone() }).await?;
            Ok::<_, crate::Error>((!unit.is_empty()).then(|| (lanes::paced(unit.into_iter()), (deck, inputs, context))))
        });
        Ok(units.try_flatten().boxed())
    })
}

/// Batches that are on their way already, as an operator's input. It can be read once.
pub fn replay(batches: Batches, schema: SchemaRef, lanes: usize) -> Exec {
    let batches = parking_lot::Mutex::new(Some(batches));
    let open = move |_: Lane| Ok(batches.lock().take().unwrap_or_else(|| stream::empty().boxed()));
    deal(lanes::operator("Replay", Vec::new(), schema, 1, open), lanes)
}

#[derive(Default)]
struct Deck {
    batches: Option<Batches>,
    dealt: usize,
}

impl Deck {
    async fn next_unit(&mut self, lane: Lane<'_>) -> Result<Vec<Result<RecordBatch>>> {
        let mut batches = match self.batches.take() {
            Some(batches) => batches,
            None => lane.input(0)?,
        };
        let turn = Turn::new(self.dealt);
        self.dealt += 1;
        let (mut unit, mut rows, mut enough) = (Vec::new(), 0, UNIT_ROWS);
        while rows < enough {
            match batches.next().await {
                Some(Ok(batch)) => {
                    if rows == 0 && batch.num_rows() > 0 {
                        enough = enough.min(1 + UNIT_BYTES * batch.num_rows() / weight::bytes(&batch).max(1));
                    }
                    rows += batch.num_rows();
                    unit.push(Ok(turn.mark(batch)));
                }
                end => {
                    unit.extend(end);
                    batches = stream::empty().boxed();
                    break;
                }
            }
        }
        self.batches = Some(batches);
        Ok(unit)
    }
}
