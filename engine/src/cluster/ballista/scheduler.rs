//! Ballista's scheduler, which passes orders on unread.

use std::sync::Arc;

use ballista_core::utils::default_session_builder;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};

use super::node::Codec;
use super::{MESSAGE_BYTES, advertised, failed, listen};
use crate::cluster::{ClusterEvent, ClusterScheduler};
use crate::{Options, Result};

/// What a killed client has not fetched is cleared after this many seconds. A live one has such a share done again.
const RESULT_SECONDS: u64 = 600;

pub async fn schedule(settings: &ClusterScheduler, options: &Options) -> Result<()> {
    let external_host = advertised(settings.advertise.as_deref(), settings.listen)?;
    let (listener, address) = listen(settings.listen)?;
    let config = SchedulerConfig {
        external_host,
        bind_port: address.port(),
        task_distribution: TaskDistributionPolicy::RoundRobin,
        executor_timeout_seconds: settings.executor_timeout.as_secs(),
        expire_dead_executor_interval_seconds: 1,
        finished_job_data_clean_up_interval_seconds: RESULT_SECONDS,
        finished_job_state_clean_up_interval_seconds: RESULT_SECONDS,
        grpc_server_max_decoding_message_size: MESSAGE_BYTES,
        grpc_server_max_encoding_message_size: MESSAGE_BYTES,
        grpc_client_max_message_size: MESSAGE_BYTES,
        override_physical_codec: Some(Arc::new(Codec::default())),
        override_session_builder: Some(Arc::new(without_files)),
        ..SchedulerConfig::default()
    };
    let serve = async {
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, Arc::new(config)).await?;
        listener.set_nonblocking(true)?;
        (settings.on_event)(ClusterEvent::Ready(vec![address]));
        start_grpc_service_with_listener(tokio::net::TcpListener::from_std(listener)?, scheduler).await
    };
    tokio::select! {
        () = options.cancel.cancelled() => Ok(()),
        served = serve => served.map_err(|cause| failed("the scheduler stopped", cause)),
    }
}

/// Anybody may send a plan of DataFusion's own. No executor runs it, but planning it would open its files here.
fn without_files(config: SessionConfig) -> datafusion::error::Result<SessionState> {
    let state = default_session_builder(config)?;
    state.runtime_env().deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    Ok(state)
}
