//! Which user of this machine is at the other end of a connection, as the kernel's table of sockets tells.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};

use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use tokio::net::TcpListener;

const TABLES: [&str; 2] = ["/proc/self/net/tcp", "/proc/self/net/tcp6"];
/// A table that changes while it is read may skip a line.
const READINGS: usize = 3;

#[derive(Clone)]
pub struct Visitor {
    /// Its own end of the connection, then ours.
    ends: Option<[SocketAddr; 2]>,
    user: Arc<OnceLock<Option<u32>>>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Visitor {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        let ends = stream.io().local_addr().ok().map(|ours| [*stream.remote_addr(), ours]);
        Self { ends, user: Arc::default() }
    }
}

impl Visitor {
    /// Whether it is the user who runs this process.
    pub fn is_own_user(&self) -> bool {
        let find = || {
            let ends = self.ends?.map(|end| (end.ip().to_canonical(), end.port()));
            let mut tables = std::iter::repeat_n(TABLES, READINGS).flatten().flat_map(std::fs::read_to_string);
            tables.find_map(|table| table.lines().find_map(|line| owner(line, ends)))
        };
        *self.user.get_or_init(find) == Some(rustix::process::geteuid().as_raw())
    }
}

/// A socket that was closed has no inode, and shows as root's whoever had it.
fn owner(line: &str, ends: [(IpAddr, u16); 2]) -> Option<u32> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let [_, local, remote, _, _, _, _, user, _, inode, ..] = fields[..] else { return None };
    user.parse().ok().filter(|_| inode != "0" && [end(local), end(remote)] == ends.map(Some))
}

/// `0100007F:1EC6`: the address as words in the machine's byte order, and the port.
fn end(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let word = |at: usize| u32::from_str_radix(address.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
    let address = match address.len() {
        8 => IpAddr::from(word(0)?),
        _ => IpAddr::from(<[u8; 16]>::try_from([word(0)?, word(8)?, word(16)?, word(24)?].concat()).ok()?),
    };
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}
