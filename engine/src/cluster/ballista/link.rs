//! The client's connection to a scheduler. Nothing here waits without end for a process that is gone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::client::BallistaClient;
use ballista_core::config::BALLISTA_SHUFFLE_COMPRESSION_CODEC;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, ExecuteQueryParams, GetJobStatusParams, KeyValuePair, PartitionLocation,
    execute_query_params, execute_query_result, job_status::Status,
};
use ballista_core::utils::{GrpcClientConfig, create_grpc_client_endpoint};
use ballista_core::version::insert_version_header;
use datafusion_proto::bytes::physical_plan_to_bytes_with_extension_codec;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tonic::transport::Channel;

use super::node::{Codec, OrderExec};
use super::seal::Seal;
use super::{MESSAGE_BYTES, failed};
use crate::cluster::reply::Message;
use crate::{Cluster, Error, Result};

/// For a scheduler's answer, and for a cluster that is without executors.
const PATIENCE: Duration = Duration::from_secs(10);
/// For each part of a result.
const FETCH_PATIENCE: Duration = Duration::from_secs(60);
/// For the scheduler to hear that a run is over.
const FAREWELL: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub struct Link {
    cluster: Cluster,
    scheduler: Scheduler,
    web: reqwest::Client,
    session: String,
    seal: Seal,
    executors: usize,
}

#[derive(Clone)]
struct Scheduler {
    client: SchedulerGrpcClient<Channel>,
    /// The jobs that it has not been told to forget, and whether each is done.
    jobs: Arc<Mutex<HashMap<String, bool>>>,
    runtime: Handle,
}

/// Dropped, it is cancelled and its result is cleared.
pub struct Job {
    id: String,
    result: Option<PartitionLocation>,
    seal: Seal,
    order: blake3::Hash,
    scheduler: Scheduler,
}

impl Link {
    pub async fn open(cluster: &Cluster) -> Result<Self> {
        let seconds = PATIENCE.as_secs();
        let config =
            GrpcClientConfig { connect_timeout_seconds: seconds, timeout_seconds: seconds, ..Default::default() };
        let endpoint = create_grpc_client_endpoint(cluster.to_string(), Some(&config));
        let client = SchedulerGrpcClient::new(endpoint.map_err(|cause| unreachable(cluster, &cause))?.connect_lazy());
        let client = client.max_encoding_message_size(MESSAGE_BYTES as usize);
        let web = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).timeout(PATIENCE).build();
        let mut link = Self {
            cluster: cluster.clone(),
            scheduler: Scheduler { client, jobs: Arc::default(), runtime: Handle::current() },
            web: web.map_err(|cause| unreachable(cluster, &cause))?,
            session: uuid::Uuid::new_v4().to_string(),
            seal: Seal::new()?,
            executors: 0,
        };
        link.executors = link.wait_for_executors().await?;
        Ok(link)
    }

    /// How many there were at the start.
    pub fn executors(&self) -> usize {
        self.executors
    }

    /// Only the scheduler's readiness page tells their number: `ready: 2 executors registered`.
    async fn wait_for_executors(&self) -> Result<usize> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            let page = async { self.web.get(format!("{}/readyz", self.cluster)).send().await?.text().await };
            let page = page.await.map_err(|cause| unreachable(&self.cluster, &cause))?;
            let count = page.strip_prefix("ready: ").and_then(|rest| rest.split(' ').next()?.parse().ok());
            match count {
                Some(count @ 1..) => return Ok(count),
                _ if page.starts_with("not ready: ") => sleep(LONGEST_PAUSE).await,
                _ => return Err(self.failed("what listens there is not a `thalweg cluster scheduler`")),
            }
        }
        Err(self.failed(format!(
            "it has no executor; start one with `thalweg cluster executor --scheduler {}`",
            self.cluster
        )))
    }

    /// Waits until an executor has staged the order's result. The scheduler replaces one that is lost before that.
    pub async fn run(&self, order: &[u8]) -> Result<Job> {
        let (mut job, started) = (self.submit(order).await?, Instant::now());
        let (mut known, mut checked) = (started, started);
        loop {
            sleep((started.elapsed() / 32).clamp(FIRST_PAUSE, LONGEST_PAUSE)).await;
            let reply =
                self.scheduler.client.clone().get_job_status(GetJobStatusParams { job_id: job.id.clone() }).await;
            let reply = reply.map_err(|cause| unreachable(&self.cluster, &cause))?.into_inner();
            match reply.status.and_then(|job| job.status) {
                Some(Status::Successful(done)) => {
                    self.scheduler.jobs.lock().insert(job.id.clone(), true);
                    job.result = done.partition_location.into_iter().next();
                    return Ok(job);
                }
                Some(Status::Failed(failure)) => return Err(self.failed(failure.error)),
                Some(Status::Queued(_) | Status::Running(_)) => known = Instant::now(),
                None if known.elapsed() > PATIENCE => return Err(self.failed("its scheduler was restarted; run again")),
                None => {}
            }
            if checked.elapsed() > Duration::from_secs(1) {
                self.wait_for_executors().await?;
                checked = Instant::now();
            }
        }
    }

    async fn submit(&self, order: &[u8]) -> Result<Job> {
        let sealed = self.seal.close(order, &[])?;
        let plan = physical_plan_to_bytes_with_extension_codec(OrderExec::plan(&sealed), &Codec::default())?;
        // Parts in the target's format are as compressed as it wants them.
        let plain = KeyValuePair { key: BALLISTA_SHUFFLE_COMPRESSION_CODEC.into(), value: Some("none".into()) };
        let mut request = tonic::Request::new(ExecuteQueryParams {
            query: Some(execute_query_params::Query::PhysicalPlan(plan.into())),
            settings: vec![plain],
            session_id: self.session.clone(),
            operation_id: String::new(),
        });
        insert_version_header(request.metadata_mut());
        let reply = self.scheduler.client.clone().execute_query(request).await;
        match reply.map_err(|cause| unreachable(&self.cluster, &cause))?.into_inner().result {
            Some(execute_query_result::Result::Success(job)) => {
                self.scheduler.jobs.lock().insert(job.job_id.clone(), false);
                Ok(Job {
                    id: job.job_id,
                    result: None,
                    seal: self.seal.clone(),
                    order: blake3::hash(&sealed),
                    scheduler: self.scheduler.clone(),
                })
            }
            _ => {
                Err(self
                    .failed("its scheduler does not know Thalweg's plans; start it with `thalweg cluster scheduler`"))
            }
        }
    }

    pub async fn close(&self) {
        let jobs = Vec::from_iter(self.scheduler.jobs.lock().keys().cloned());
        let ended = futures::future::join_all(jobs.into_iter().map(|job| self.scheduler.clone().forget(job)));
        let _ = timeout(FAREWELL, ended).await;
    }

    fn failed(&self, cause: impl ToString) -> Error {
        failed(format!("cannot run on the cluster at {}", self.cluster), cause)
    }
}

fn unreachable(cluster: &Cluster, error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let fix = "check the address, and that `thalweg cluster scheduler` runs there";
    failed(format!("cannot reach the scheduler at {cluster}"), format!("{cause}; {fix}"))
}

impl Scheduler {
    /// If this fails, the scheduler clears the job by itself later.
    async fn forget(mut self, job_id: String) {
        let is_done = self.jobs.lock().get(&job_id).copied();
        let id = job_id.clone();
        match is_done {
            Some(true) => drop(self.client.clean_job_data(CleanJobDataParams { job_id, ..Default::default() }).await),
            Some(false) => drop(self.client.cancel_job(CancelJobParams { job_id }).await),
            None => {}
        }
        self.jobs.lock().remove(&id);
    }
}

impl Job {
    pub async fn fetch(&self) -> Result<BoxStream<'static, Result<Message>>> {
        let parts = self
            .result
            .as_ref()
            .and_then(|result| Some((result, result.executor_meta.as_ref()?, result.partition_id.clone()?)));
        let (result, executor, partition) =
            parts.ok_or_else(|| failed("cannot fetch a result", "no executor has it"))?;
        let what = format!("cannot fetch a result from the executor at {}:{}", executor.host, executor.port);
        let open = async {
            let (port, bytes) = (executor.port as u16, MESSAGE_BYTES as usize);
            let mut client = BallistaClient::try_new(
                &executor.host,
                port,
                bytes,
                false,
                None,
                1,
                0,
                MESSAGE_BYTES,
                MESSAGE_BYTES / 4,
            )
            .await?;
            client.fetch_partition(&executor.id, &partition.into(), result.file_id, result.layout(), false).await
        };
        let batches = patiently(open, PATIENCE, &what).await?;
        let messages = stream::try_unfold((batches, what), |(mut batches, what)| async move {
            let batch = patiently(async { batches.next().await.transpose() }, FETCH_PATIENCE, &what).await?;
            batch.map(|batch| Ok((Message::of(&batch)?, (batches, what)))).transpose()
        });
        let mut replies = self.seal.replies(self.order);
        Ok(messages.map(move |message: Result<Message>| replies.open(message?)).boxed())
    }
}

async fn patiently<T, E: ToString>(
    work: impl Future<Output = Result<T, E>>,
    patience: Duration,
    what: &str,
) -> Result<T> {
    timeout(patience, work).await.map_err(|_| failed(what, "it does not answer"))?.map_err(|cause| failed(what, cause))
}

impl Drop for Job {
    fn drop(&mut self) {
        self.scheduler.runtime.spawn(self.scheduler.clone().forget(std::mem::take(&mut self.id)));
    }
}
