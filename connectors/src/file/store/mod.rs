//! Object stores and web servers.

mod condition;
mod connect;
mod read;
mod runtime;
#[cfg(feature = "delta")]
mod shelf;
mod upload;

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use object_store::path::Path;
use url::Url;

pub use self::connect::Store;
pub use self::read::{Object, ReadAhead, download};
pub use self::runtime::{Network, Pending};
pub use self::upload::Upload;
use super::location::{mismatch, shown};
use crate::Result;

#[derive(Clone)]
pub enum Address {
    /// The key is taken as it is written, and may be a prefix or a pattern.
    Bucket {
        cloud: Cloud,
        bucket: String,
        key: String,
    },
    Web(Url),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cloud {
    Amazon,
    Google,
    Azure,
}

impl Address {
    pub fn parse(scheme: &str, rest: &str, name: &Arc<str>) -> Result<Self> {
        let text = format!("{scheme}://{rest}");
        let cloud = match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" => Cloud::Amazon,
            "gs" => Cloud::Google,
            "az" => Cloud::Azure,
            "http" | "https" => {
                let fix = "percent-encode what is not part of the URL's syntax";
                return Url::parse(&text).map(Self::Web).map_err(|cause| mismatch(name, cause.to_string(), fix));
            }
            _ => {
                return Err(mismatch(name, format!("`{scheme}://` is unknown"), "use s3://, gs://, az:// or https://"));
            }
        };
        if text != **name {
            return Err(mismatch(name, "the URL holds credentials", "give them in the cloud's environment variables"));
        }
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || Path::parse(key).is_err() {
            let fix = format!("write {scheme}://bucket/folder/file, with no `.`, `..` or empty step");
            return Err(mismatch(name, "this is not the URL of an object", fix));
        }
        Ok(Self::Bucket { cloud, bucket: bucket.to_owned(), key: key.to_owned() })
    }
}

impl std::fmt::Debug for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bucket { cloud, bucket, key } => write!(f, "{cloud:?}:{bucket}/{key}"),
            Self::Web(url) => f.write_str(&shown(url.as_str())),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("another writer changed it during this run; run again")]
struct Change;

/// Whether a request failed because the object is no longer the one that was first seen.
pub fn is_change(cause: &io::Error) -> bool {
    cause.get_ref().is_some_and(|inner| inner.is::<Change>())
}

/// A store's own message quotes the request's URL and the server's reply, and either may hold a secret.
/// This keeps only the first cause.
fn explain(error: object_store::Error) -> io::Error {
    use object_store::Error::{AlreadyExists, NotFound, NotSupported, PermissionDenied, Precondition, Unauthenticated};
    let first = std::iter::successors(error.source(), |&cause| cause.source()).last();
    let cause = without_reply(first.map_or_else(|| error.to_string(), ToString::to_string));
    match error {
        Precondition { .. } | AlreadyExists { .. } => io::Error::other(Change),
        NotFound { .. } => io::Error::new(io::ErrorKind::NotFound, cause),
        NotSupported { .. } => io::Error::new(io::ErrorKind::Unsupported, cause),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            io::Error::new(io::ErrorKind::PermissionDenied, format!("{cause}; check the credentials"))
        }
        _ => io::Error::other(cause),
    }
}

/// A message without its URLs, and with only the status and code of a reply that it quotes.
pub fn without_reply(mut cause: String) -> String {
    if let Some((_, reply)) = cause.split_once("status code: ").or_else(|| cause.split_once("error response: ")) {
        let code = reply.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
        let code = code.map(|(code, _)| format!(" ({code:.40})")).unwrap_or_default();
        let status = reply.split([':', '<']).next().unwrap_or_default();
        cause = format!("the server replied {status}{code}");
    }
    let cause = cause.split(' ').map(|word| if word.contains("://") { "the URL" } else { word });
    cause.collect::<Vec<_>>().join(" ")
}
