//! Ballista's executor, on threads of its own, so that it answers the scheduler however busy the lanes are.

use std::fs::Permissions;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::metrics::ExecutorMetricCollectionPolicy;
use tokio::runtime::{Builder, Handle};

use super::node::Codec;
use super::seal::Seal;
use super::stage::Engine;
use super::{MESSAGE_BYTES, advertised, failed, host, listen};
use crate::cluster::worker::Worker;
use crate::cluster::{ClusterEvent, ClusterExecutor};
use crate::{Error, Options, Result};

/// Ballista hears the signal too, and takes its leave of the scheduler.
const LEAVE: Duration = Duration::from_secs(2);

pub async fn execute(settings: &ClusterExecutor, options: &Options) -> Result<()> {
    let external_host = advertised(settings.advertise.as_deref(), settings.listen)?;
    // Ballista must be told its ports, so free ones are found first.
    let bound = [listen(settings.listen)?, listen(SocketAddr::new(settings.listen.ip(), settings.control_port))?];
    let [results, control] = bound.map(|(_, address)| address);
    let staging = tempfile::Builder::new().prefix("thalweg-").permissions(Permissions::from_mode(0o700)).tempdir();
    let staging = staging.map_err(|cause| Error::io("stage results in", &std::env::temp_dir(), cause))?;
    let seal = Seal::new()?;
    let worker = Arc::new(Worker::new(options, settings.on_event.clone()));
    let config = Arc::new(ExecutorProcessConfig {
        bind_host: host(results),
        external_host: Some(external_host),
        port: results.port(),
        grpc_port: control.port(),
        scheduler_host: settings.scheduler.host.clone(),
        scheduler_port: settings.scheduler.port,
        scheduler_connect_timeout_seconds: u16::MAX,
        vcores: 1,
        work_dir: Some(staging.path().to_string_lossy().into_owned()),
        executor_heartbeat_interval_seconds: 1,
        metric_collection_policy: ExecutorMetricCollectionPolicy::Off,
        memory_pool_size: Some(0),
        grpc_max_decoding_message_size: MESSAGE_BYTES,
        grpc_max_encoding_message_size: MESSAGE_BYTES,
        override_physical_codec: Some(Arc::new(Codec::default())),
        override_execution_engine: Some(Arc::new(Engine { worker: worker.clone(), lanes: Handle::current(), seal })),
        ..ExecutorProcessConfig::default()
    });
    let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.map_err(|cause| failed("cannot start the executor's threads", cause))?;
    let serving = runtime.spawn(start_executor_process(config.clone()));
    let leave = async {
        while !config.health.is_ready() && !options.cancel.is_cancelled() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        if config.health.is_ready() {
            worker.tell(ClusterEvent::Ready(vec![results, control]));
            options.cancel.cancelled().await;
            tokio::time::sleep(LEAVE).await;
        }
    };
    let served = tokio::select! {
        () = leave => Ok(Ok(())),
        served = serving => served,
    };
    runtime.shutdown_background();
    match served? {
        Ok(()) if options.cancel.is_cancelled() => Ok(()),
        Ok(()) => Err(failed("the executor stopped", "the scheduler gave it up, or it lost its ports; start it again")),
        Err(cause) => Err(failed(format!("the executor cannot serve {}", settings.scheduler), cause)),
    }
}
