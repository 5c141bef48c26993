//! The client of one service, as its settings describe it.

mod exchange;

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::cookie::Jar;
use reqwest::header::HeaderMap;
use thalweg_dsl::Text;
use thalweg_dsl::datastore::Web;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::address::names_key;
use super::logon::{self, Token};
use super::tls::Tls;
use super::{Call, NoReply, Reply, hide_keys, shown, with_lacking};
use crate::datastore::Context;
use crate::file::Pending;
use crate::{Error, Result};

const TIMEOUT_SECONDS: u32 = 300;
const RETRIES: u32 = 5;
const BATCH_ROWS: usize = 100;

/// Clones share the connections, the cookies and the token.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    name: Arc<str>,
    root: PathBuf,
    url: Url,
    headers: HeaderMap,
    token_call: Option<Call>,
    tls: Tls,
    timeout: Duration,
    retries: u32,
    batch_rows: usize,
    /// Only this one shows the client's certificate.
    home: OnceLock<Result<reqwest::Client, String>>,
    away: OnceLock<Result<reqwest::Client, String>>,
    cookies: Jar,
    token: Mutex<Option<Result<Token, NoReply>>>,
    /// Requests go one at a time until one was answered, so that a bad password is tried once and one session is opened.
    answered: OnceCell<()>,
    /// The 401 that answers every later request too.
    denied: OnceLock<Reply>,
}

/// A request under way. Dropped, it is given up.
pub struct Awaited(Pending<Result<Reply, NoReply>>);

impl Awaited {
    pub fn wait(self) -> Result<Reply, NoReply> {
        self.0.wait().unwrap_or_else(|cause| Err(NoReply { cause: cause.to_string(), lost: true }))
    }
}

impl Client {
    /// Connects to nothing, and reads no file.
    pub fn new(web: &Web, context: &Context) -> Result<Self> {
        Self::with_query(web, &[], context)
    }

    /// `query` joins that of the URL, and so tells this service from others.
    pub fn with_query(web: &Web, query: &[(&str, String)], context: &Context) -> Result<Self> {
        let mistake = |cause: String| context.mismatch(cause, "correct the datastore's settings");
        let mut url = with_lacking(address("url", &web.url, context)?, query);
        let headers = logon::fixed_headers(web, &mut url, context).map_err(mistake)?;
        let token_url = web.token_url.as_ref().map(|url| address("token_url", url, context)).transpose()?;
        let path = |setting: &Text| context.root.join(context.text(setting));
        let tls = Tls {
            trusts_system: token_url.iter().chain([&url]).any(|url| url.scheme() == "https"),
            ca: web.ca.as_ref().map(path),
            identity: web.certificate.as_ref().map(|file| (path(file), path(web.private_key.as_ref().unwrap_or(file)))),
        };
        Ok(Self(Arc::new(Shared {
            name: context.name.clone(),
            root: context.root.clone(),
            url,
            headers,
            token_call: token_url.map(|url| logon::token_call(web, url, context)).transpose().map_err(mistake)?,
            tls,
            timeout: Duration::from_secs(web.timeout.unwrap_or(TIMEOUT_SECONDS).into()),
            retries: web.retries.unwrap_or(RETRIES),
            batch_rows: web.batch.unwrap_or(BATCH_ROWS),
            home: OnceLock::new(),
            away: OnceLock::new(),
            cookies: Jar::default(),
            token: Mutex::default(),
            answered: OnceCell::new(),
            denied: OnceLock::new(),
        })))
    }

    /// The datastore's name.
    pub fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    pub fn url(&self) -> &Url {
        &self.0.url
    }

    /// Tells this service, and a tenant within it, from others. It stays the same when a key is renewed.
    pub(crate) fn identity(&self) -> String {
        let Shared { url, headers, .. } = &*self.0;
        let headers =
            headers.iter().map(|(name, value)| (name.as_str().into(), String::from_utf8_lossy(value.as_ref())));
        let settings = url.query_pairs().chain(headers).filter(|(name, _)| !names_key(name));
        let settings: BTreeSet<String> = settings.map(|(name, value)| format!(" {name}={value}")).collect();
        shown(url).trim_end_matches('/').to_owned() + &String::from_iter(settings)
    }

    /// The project's folder.
    pub fn root(&self) -> &std::path::Path {
        &self.0.root
    }

    /// The most rows that a target may put in one request.
    pub fn batch_rows(&self) -> usize {
        self.0.batch_rows
    }

    /// The service's URL, with its query, and with an encoded path added to its own.
    pub fn below(&self, path: &str) -> Url {
        let mut url = self.0.url.clone();
        url.set_path(&format!("{}/{}", self.0.url.path().trim_end_matches('/'), path.trim_start_matches('/')));
        url
    }

    /// Whether the settings already give each request this header, or this option of the query.
    pub fn sends(&self, name: &str) -> bool {
        self.0.headers.contains_key(name) || self.0.url.query_pairs().any(|(given, _)| given == name)
    }

    /// Whether credentials go there.
    pub fn is_home(&self, url: &Url) -> bool {
        self.0.is_home(url)
    }

    pub fn start(&self, call: Call) -> Awaited {
        let shared = self.0.clone();
        Awaited(Pending::start(async move { Ok(shared.follow(call).await) }))
    }

    pub fn send(&self, call: Call) -> Result<Reply, NoReply> {
        self.start(call).wait()
    }

    /// A reply that is not a success is an error.
    pub fn read(&self, call: Call) -> Result<Reply> {
        self.checked(self.send(call))
    }

    pub fn checked(&self, outcome: Result<Reply, NoReply>) -> Result<Reply> {
        match outcome {
            Ok(reply) if reply.status.is_success() => Ok(reply),
            Ok(reply) if !self.is_home(&reply.url) && matches!(reply.status.as_u16(), 401 | 403) => {
                let cause = "credentials go only to the scheme, host and port of the datastore's `url`";
                Err(reply.unreadable(format!("it answered {}, and {cause}", reply.status)))
            }
            Ok(reply) => Err(reply.unreadable(reply.complaint())),
            Err(NoReply { cause, .. }) => Err(Error::Unreachable { datastore: self.0.name.clone(), cause }),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Client({})", self.0.name)
    }
}

fn address(key: &str, setting: &Text, context: &Context) -> Result<Url> {
    // Such a client only tells a check what its service could do, and sends nothing.
    let text = if context.lacks(setting) { "http://unset.invalid".to_owned() } else { context.text(setting) };
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.ok_or_else(|| context.mismatch(format!("`{key}` is not a web address"), "start it with `https://`"))?;
    hide_keys(&url);
    Ok(url)
}
