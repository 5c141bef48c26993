//! What all web services share: a client that logs on and tries again, and a target that never sends a row twice.

mod address;
mod call;
mod client;
mod journal;
mod logon;
mod retry;
mod target;
mod tls;

pub use address::{Visited, escaped, hide_keys, shown, with_lacking};
pub use call::{Call, NoReply, Reply, Verdict};
pub use client::{Awaited, Client};
pub use journal::Journal;
pub use reqwest::{Method, StatusCode};
pub use retry::{asked, backoff};
pub use target::{Answer, Courier, WebTarget};
