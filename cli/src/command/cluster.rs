//! `thalweg cluster`

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use thalweg_engine::{Cluster, ClusterEvent, ClusterExecutor, ClusterScheduler, Options, printable};

use crate::arguments::Resources;
use crate::error::Result;
use crate::{runtime, terminal};

#[derive(Debug, clap::Subcommand)]
pub enum Role {
    /// Hand the work of `run --cluster` to executors
    Scheduler {
        #[command(flatten)]
        address: Address,

        /// The port for clients and executors; 0 takes a free one
        #[arg(long, default_value_t = Cluster::PORT)]
        port: u16,

        /// How long an executor may be silent before others take over its work
        #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u64).range(3..=86_400))]
        executor_timeout: u64,
    },
    /// Work for a scheduler, on one share of a source at a time
    Executor {
        /// The scheduler's address
        #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:50050")]
        scheduler: Cluster,

        #[command(flatten)]
        address: Address,

        /// The port from which clients fetch results [default: a free one]
        #[arg(long)]
        port: Option<u16>,

        /// The port to which the scheduler sends work [default: a free one]
        #[arg(long, value_name = "PORT")]
        control_port: Option<u16>,

        #[command(flatten)]
        resources: Resources,
    },
}

#[derive(Debug, clap::Args)]
pub struct Address {
    /// The address to listen on. Beyond loopback, give clients and executors one THALWEG_CLUSTER_KEY
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind: IpAddr,

    /// The host by which other machines reach this one [default: the address to listen on]
    #[arg(long, value_name = "HOST", required_if_eq_any = [("bind", "0.0.0.0"), ("bind", "::")])]
    advertise: Option<String>,
}

impl Role {
    pub fn execute(self) -> Result {
        let on_event = Arc::new(show);
        match self {
            Role::Scheduler { address: Address { bind, advertise }, port, executor_timeout } => {
                let (listen, executor_timeout) = (SocketAddr::new(bind, port), Duration::from_secs(executor_timeout));
                let (scheduler, options) =
                    (ClusterScheduler { listen, advertise, executor_timeout, on_event }, Options::default());
                Ok(runtime::block_on(&options, scheduler.serve(&options))??)
            }
            Role::Executor { scheduler, address: Address { bind, advertise }, port, control_port, resources } => {
                let (listen, control_port) = (SocketAddr::new(bind, port.unwrap_or(0)), control_port.unwrap_or(0));
                terminal::tell(format!("Joining {scheduler}"));
                let executor = ClusterExecutor { scheduler, listen, control_port, advertise, on_event };
                let options = resources.limit(Options::default());
                Ok(runtime::block_on(&options, executor.serve(&options))??)
            }
        }
    }
}

fn show(event: ClusterEvent) {
    let now = chrono::Utc::now().format("%F %TZ");
    match event {
        ClusterEvent::Ready(addresses) => {
            let urls: Vec<String> = addresses.iter().map(|address| format!("http://{address}")).collect();
            // The process serves all the same if nobody reads this.
            let _ = terminal::data(&format!("Listening on {}", urls.join(" and ")));
            if addresses.iter().any(|address| !address.ip().is_loopback()) {
                terminal::note(
                    "let only trusted machines reach these ports, and give clients and executors one THALWEG_CLUSTER_KEY",
                );
            }
        }
        ClusterEvent::Began { flow, source, share, shares } => {
            terminal::tell(format!(
                "{now} began {}: share {share} of {shares} of {}",
                printable(&flow),
                printable(&source)
            ));
        }
        ClusterEvent::Ended { outcome, seconds } => terminal::tell(format!("{now} {outcome} after {seconds:.2} s")),
        _ => {}
    }
}
