//! How an executor runs a job's one stage: the worker sends messages, and Ballista's writer stages them.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use ballista_core::JobId;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::node::OrderExec;
use super::seal::Seal;
use crate::cluster::ClusterEvent;
use crate::cluster::order::Order;
use crate::cluster::reply::{Message, SCHEMA};
use crate::cluster::worker::Worker;
use crate::plan::lanes::{self, Exec};

const FOREIGN: &str = "this executor runs only Thalweg's flows";

/// Runs orders, and refuses any other plan.
pub struct Engine {
    pub worker: Arc<Worker>,
    pub lanes: Handle,
    pub seal: Seal,
}

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        writer: Exec,
        folder: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        let sealed = writer.children().first().and_then(|node| Some(node.downcast_ref::<OrderExec>()?.order.clone()));
        let (seal, hash) = (self.seal.clone(), blake3::hash(sealed.as_deref().unwrap_or_default()));
        let order = sealed.ok_or(FOREIGN).and_then(|sealed| seal.open(&sealed, &[]).ok_or(Seal::UNLIKE));
        let (sender, receiver) = mpsc::channel::<Message>(2);
        let receiver = Mutex::new(Some(receiver));
        let messages = lanes::operator("ThalwegShare", Vec::new(), SCHEMA.clone(), 1, move |_| {
            let mut receiver = receiver.lock().take().ok_or(crate::Error::Cancelled)?;
            let (messages, mut replies) =
                (stream::poll_fn(move |context| receiver.poll_recv(context)), seal.replies(hash));
            Ok(messages.map(move |message: Message| replies.close(message).and_then(Message::batch)).boxed())
        });
        let writer = replace_children_if_necessary(writer, vec![messages])?;
        let writer = DefaultExecutionEngine::new()
            .create_query_stage_exec(job, stage, task, partitions, writer, folder, config)?;
        let (worker, lanes) = (self.worker.clone(), self.lanes.clone());
        Ok(Arc::new(Stage { order, sender: Mutex::new(Some(sender)), writer, worker, lanes }))
    }
}

/// Ballista's writer goes on when its task is cancelled. So the work is this task's own, and ends with it.
struct Stage {
    order: Result<Vec<u8>, &'static str>,
    sender: Mutex<Option<mpsc::Sender<Message>>>,
    writer: Arc<dyn QueryStageExecutor>,
    worker: Arc<Worker>,
    lanes: Handle,
}

#[async_trait::async_trait]
impl QueryStageExecutor for Stage {
    async fn execute_query_stage(&self, task: usize, context: Arc<TaskContext>) -> Result<Vec<ShuffleWritePartition>> {
        let refused = |cause: &str| DataFusionError::Execution(cause.to_owned());
        let sender = self.sender.lock().take().ok_or_else(|| refused(FOREIGN))?;
        let order = self.order.as_ref().map_err(|cause| refused(cause))?;
        let order = Order::decode(order).map_err(DataFusionError::Execution)?;
        let mut ending = Ending { worker: self.worker.clone(), started: Instant::now(), outcome: "cancelled" };
        let work = {
            let _on_lanes = self.lanes.enter();
            SpawnedTask::spawn(async move {
                let worked = ending.worker.work(order, &sender).await;
                ending.set(if matches!(worked, Ok(true)) { "staged" } else { "failed" });
                worked
            })
        };
        let written = self.writer.execute_query_stage(task, context).await?;
        work.await.map_err(crate::Error::from)??;
        Ok(written)
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        self.writer.collect_plan_metrics()
    }
}

/// Tells how the work ended, however it did.
struct Ending {
    worker: Arc<Worker>,
    started: Instant,
    outcome: &'static str,
}

impl Ending {
    fn set(&mut self, outcome: &'static str) {
        self.outcome = outcome;
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        self.worker.tell(ClusterEvent::Ended { outcome: self.outcome, seconds: self.started.elapsed().as_secs_f64() });
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.writer, f)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.writer, f)
    }
}
