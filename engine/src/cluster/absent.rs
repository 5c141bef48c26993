//! Stands for Ballista in a build without it.

use futures::stream::BoxStream;

use super::reply::Message;
use super::{ClusterExecutor, ClusterScheduler, failed};
use crate::{Cluster, Options, Result};

pub enum Link {}

pub enum Job {}

fn absent<T>() -> Result<T> {
    Err(failed("cannot use a cluster", Cluster::ABSENT))
}

impl Link {
    pub async fn open(_: &Cluster) -> Result<Self> {
        absent()
    }

    pub fn executors(&self) -> usize {
        match *self {}
    }

    pub async fn run(&self, _: &[u8]) -> Result<Job> {
        match *self {}
    }

    pub async fn close(&self) {}
}

impl Job {
    pub async fn fetch(&self) -> Result<BoxStream<'static, Result<Message>>> {
        match *self {}
    }
}

pub async fn schedule(_: &ClusterScheduler, _: &Options) -> Result<()> {
    absent()
}

pub async fn execute(_: &ClusterExecutor, _: &Options) -> Result<()> {
    absent()
}
