//! Our operators as DataFusion runs them. A lane is one of a plan's partitions: a stream that one thread works on.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::future::{BoxFuture, Shared};
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt};

use super::order::Turn;
use super::stack::{Roomy, with_room};
use crate::Result;

pub type Exec = Arc<dyn ExecutionPlan>;
pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// One lane of an operator, about to start.
pub struct Lane<'a> {
    pub index: usize,
    pub inputs: &'a [Exec],
    pub context: Arc<TaskContext>,
}

impl Lane<'_> {
    /// The same lane of an input.
    pub fn input(&self, input: usize) -> Result<Batches> {
        Ok(self.inputs[input].execute(self.index, self.context.clone())?.err_into().boxed())
    }
}

pub fn count(exec: &Exec) -> usize {
    exec.properties().partitioning.partition_count()
}

/// An operator whose lanes `open` starts.
pub fn operator(
    name: &'static str,
    inputs: Vec<Exec>,
    schema: SchemaRef,
    lanes: usize,
    open: impl Fn(Lane) -> Result<Batches> + Send + Sync + 'static,
) -> Exec {
    let properties = PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(lanes),
        EmissionType::Incremental,
        Boundedness::Bounded,
    );
    Arc::new(LanesExec { name, inputs, properties: Arc::new(properties), open: Arc::new(open) })
}

/// An operator that turns each batch into one other, which keeps its turn.
pub fn map(
    name: &'static str,
    input: Exec,
    schema: SchemaRef,
    work: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
) -> Exec {
    let (lanes, work) = (count(&input), Arc::new(work));
    operator(name, vec![input], schema, lanes, move |lane| {
        let work = work.clone();
        let each = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            Ok(Turn::of(&batch).mark(work(batch)?))
        };
        Ok(lane.input(0)?.map(each).boxed())
    })
}

/// An operator that turns each batch into any number of others, which keep its turn.
pub fn expand<I: Iterator<Item = Result<RecordBatch>> + Send + 'static>(
    name: &'static str,
    input: Exec,
    schema: SchemaRef,
    work: impl Fn(RecordBatch) -> Result<I> + Send + Sync + 'static,
) -> Exec {
    let (lanes, work, nothing) = (count(&input), Arc::new(work), RecordBatch::new_empty(schema.clone()));
    operator(name, vec![input], schema, lanes, move |lane| {
        let (work, nothing) = (work.clone(), nothing.clone());
        let each = move |batch: Result<RecordBatch>| -> Result<_> {
            let batch = batch?;
            let (turn, mut batches) = (Turn::of(&batch), work(batch)?);
            let first = batches.next().unwrap_or_else(|| Ok(nothing.clone()));
            Ok(paced([first].into_iter().chain(batches).map(move |batch| Ok(turn.mark(batch?)))))
        };
        Ok(lane.input(0)?.map(each).try_flatten().boxed())
    })
}

/// An operator that first looks at its inputs, and then stands for the one that `choose` gives.
pub fn deferred<F: Future<Output = Result<Exec>> + Send + 'static>(
    name: &'static str,
    inputs: Vec<Exec>,
    schema: SchemaRef,
    choose: impl Fn(Vec<Exec>, Arc<TaskContext>) -> F + Send + Sync + 'static,
) -> Exec {
    let (lanes, chosen) = (count(&inputs[0]), Once::new());
    operator(name, inputs, schema, lanes, move |Lane { index, inputs, context }| {
        let chosen = chosen.get(|| choose(inputs.to_vec(), context.clone()));
        let open =
            async move |chosen: Arc<Exec>| Lane { index, inputs: std::slice::from_ref(&chosen), context }.input(0);
        Ok(chosen.and_then(open).try_flatten_stream().boxed())
    })
}

/// The batches of an iterator, with a pause after each, so that other tasks and cancellation get their chance.
pub fn paced(batches: impl Iterator<Item = Result<RecordBatch>>) -> impl Stream<Item = Result<RecordBatch>> {
    futures::stream::iter(batches).then(|batch| tokio::task::yield_now().map(|()| batch))
}

/// The batches one by one, or else the error.
pub fn each_of(batches: Result<Vec<RecordBatch>>) -> impl Iterator<Item = Result<RecordBatch>> {
    batches.map_or_else(|error| vec![Err(error)], |batches| batches.into_iter().map(Ok).collect()).into_iter()
}

/// Work that is done once and that all lanes wait for. It starts when it is first asked for.
pub struct Once<T>(std::sync::OnceLock<Shared<BoxFuture<'static, Result<Arc<T>>>>>);

impl<T: Send + Sync + 'static> Once<T> {
    pub fn new() -> Self {
        Self(std::sync::OnceLock::new())
    }

    pub fn get<F>(&self, start: impl FnOnce() -> F) -> Shared<BoxFuture<'static, Result<Arc<T>>>>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let spawn = || SpawnedTask::spawn(start()).map(|done| Ok(Arc::new(done??))).boxed().shared();
        self.0.get_or_init(spawn).clone()
    }
}

/// A batch that may have no columns.
pub fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

#[derive(Clone)]
struct LanesExec {
    name: &'static str,
    inputs: Vec<Exec>,
    properties: Arc<PlanProperties>,
    open: Arc<dyn Fn(Lane) -> Result<Batches> + Send + Sync>,
}

impl Drop for LanesExec {
    fn drop(&mut self) {
        with_room(|| self.inputs.clear());
    }
}

impl fmt::Debug for LanesExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl DisplayAs for LanesExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl ExecutionPlan for LanesExec {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Exec> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DataFusionResult<TreeNodeRecursion>,
    ) -> DataFusionResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Exec>) -> DataFusionResult<Exec> {
        let mut exec = Self::clone(&self);
        exec.inputs = inputs;
        Ok(Arc::new(exec))
    }

    fn execute(&self, index: usize, context: Arc<TaskContext>) -> DataFusionResult<SendableRecordBatchStream> {
        let batches = Roomy(with_room(|| (self.open)(Lane { index, inputs: &self.inputs, context }))?);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.err_into())))
    }
}
