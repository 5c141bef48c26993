//! All that knows Ballista. A share is one job, whose plan is one node that carries the order.

mod executor;
mod link;
mod node;
mod scheduler;
mod seal;
mod stage;

use std::net::SocketAddr;

pub use executor::execute;
pub use link::{Job, Link};
pub use scheduler::schedule;

use super::failed;
use crate::Result;

/// The largest order, or block of a result. A flow's file can have a few megabytes.
const MESSAGE_BYTES: u32 = 64 << 20;

fn listen(address: SocketAddr) -> Result<(std::net::TcpListener, SocketAddr)> {
    let bound = std::net::TcpListener::bind(address).and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound
        .map(|(address, listener)| (listener, address))
        .map_err(|cause| failed(format!("cannot listen on {address}"), cause))
}

/// The address without its port, as it stands in a URL.
fn host(address: SocketAddr) -> String {
    if address.is_ipv6() { format!("[{}]", address.ip()) } else { address.ip().to_string() }
}

/// The host that the other processes are told to connect to.
fn advertised(advertise: Option<&str>, listen: SocketAddr) -> Result<String> {
    match advertise {
        Some(host) => Ok(host.to_owned()),
        None if listen.ip().is_unspecified() => {
            Err(failed(format!("others cannot connect to {}", listen.ip()), "name this machine with `--advertise`"))
        }
        None => Ok(host(listen)),
    }
}
