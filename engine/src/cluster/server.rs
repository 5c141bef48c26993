//! The two kinds of process that a cluster is made of.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use super::ballista;
use crate::{Cluster, Options, Result};

/// What a scheduler or an executor tells of itself. It holds no value of any row.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum ClusterEvent {
    /// It listens at these addresses, and an executor has joined its scheduler.
    Ready(Vec<SocketAddr>),
    /// An executor began a share of a source. Shares count from 1.
    Began { flow: String, source: String, share: usize, shares: usize },
    /// `staged`, `failed` or `cancelled`.
    Ended { outcome: &'static str, seconds: f64 },
}

/// Hands the work of clients to executors. It needs no key, since it reads neither orders nor results.
#[derive(Clone)]
pub struct ClusterScheduler {
    /// With port 0 it takes a free one.
    pub listen: SocketAddr,
    /// The host by which executors reach it, if that is not the one in `listen`.
    pub advertise: Option<String>,
    /// How long an executor may be silent before others take over its work.
    pub executor_timeout: Duration,
    pub on_event: Arc<dyn Fn(ClusterEvent) + Send + Sync>,
}

/// Works on one share at a time, on all its threads.
#[derive(Clone)]
pub struct ClusterExecutor {
    pub scheduler: Cluster,
    /// Where clients fetch results. With port 0 it takes a free one.
    pub listen: SocketAddr,
    /// Where the scheduler sends work, at the same address. With 0 it takes a free one.
    pub control_port: u16,
    /// The host by which the others reach it, if that is not the one in `listen`.
    pub advertise: Option<String>,
    pub on_event: Arc<dyn Fn(ClusterEvent) + Send + Sync>,
}

impl ClusterScheduler {
    /// Serves until `options.cancel` is set.
    pub async fn serve(&self, options: &Options) -> Result<()> {
        ballista::schedule(self, options).await
    }
}

impl ClusterExecutor {
    /// Serves, within the options' threads and memory, until `options.cancel` is set or the process is told to end.
    pub async fn serve(&self, options: &Options) -> Result<()> {
        ballista::execute(self, options).await
    }
}
