//! Sends requests to one service: with its logon and cookies, past redirects, and again after a passing fault.

use std::collections::BTreeSet;
use std::error::Error as _;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::cookie::{CookieStore, Jar};
use reqwest::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};
use reqwest::{Method, StatusCode};
use thalweg_dsl::Text;
use thalweg_dsl::datastore::Web;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::address::{KEY_BYTES, names_key};
use super::logon::{self, Token};
use super::tls::Tls;
use super::{Call, NoReply, Reply, hide_keys, retry, shown, with_lacking};
use crate::datastore::{Context, without_secrets};
use crate::file::Pending;
use crate::limits::REPLY_BYTES;
use crate::{Error, Result};

const TIMEOUT_SECONDS: u32 = 300;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Below what servers usually allow, since a request into a connection that is just being closed counts as lost.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1500);
const RETRIES: u32 = 5;
const BATCH_ROWS: usize = 100;
const MOST_REDIRECTS: usize = 10;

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

/// A server may renew its cookies with every reply, so they are too many to keep as secrets.
fn without_cookies<'a>(body: &[u8], cookies: impl Iterator<Item = &'a HeaderValue>) -> Bytes {
    let pairs = cookies.filter_map(|cookies| cookies.to_str().ok()).flat_map(|cookies| cookies.split(';'));
    let values = pairs.filter_map(|pair| Some(pair.split_once('=')?.1)).filter(|value| value.len() >= KEY_BYTES);
    values.fold(String::from_utf8_lossy(body).into_owned(), |body, value| body.replace(value, "***")).into()
}

/// A request that got no reply, and whether another try may do better.
struct Miss {
    no_reply: NoReply,
    is_passing: bool,
}

impl From<NoReply> for Miss {
    fn from(no_reply: NoReply) -> Self {
        Self { no_reply, is_passing: false }
    }
}

impl Shared {
    fn is_home(&self, url: &Url) -> bool {
        url.origin() == self.url.origin()
    }

    /// A body goes to no other host, and a request that changes something never becomes one that does not.
    async fn follow(&self, mut call: Call) -> Result<Reply, NoReply> {
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.persist(&call, || self.try_once(&call)).await?;
            let next = reply.header("location").and_then(|location| reply.link(location).ok());
            let next = next.filter(|next| match reply.status.as_u16() {
                301..=303 => call.method.is_safe(),
                307 | 308 => call.method.is_safe() || self.is_home(next),
                _ => false,
            });
            let Some(next) = next else { return Ok(reply) };
            if !self.is_home(&next) {
                call.headers = call
                    .headers
                    .get("accept")
                    .map(|accept| (reqwest::header::ACCEPT, accept.clone()))
                    .into_iter()
                    .collect();
            }
            call.url = next;
        }
        Err(NoReply::unsent(format!("{} redirects more than {MOST_REDIRECTS} times in a row", shown(&call.url))))
    }

    async fn persist<F>(&self, call: &Call, try_once: impl Fn() -> F) -> Result<Reply, NoReply>
    where
        F: Future<Output = Result<Reply, Miss>>,
    {
        let mut tries = 0;
        loop {
            let outcome = try_once().await;
            let pause = match &outcome {
                Ok(reply) => retry::pause_after(reply, call.idempotent, tries),
                Err(miss) => {
                    (miss.is_passing && (call.idempotent || !miss.no_reply.lost)).then(|| retry::backoff(tries))
                }
            };
            match pause.filter(|_| tries < self.retries && !call.once) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return outcome.map_err(|miss| miss.no_reply),
            }
            tries += 1;
        }
    }

    async fn try_once(&self, call: &Call) -> Result<Reply, Miss> {
        if !self.is_home(&call.url) {
            let connect = || self.connect(&Tls { trusts_system: true, identity: None, ..self.tls.clone() });
            return self.exchange(self.away.get_or_init(connect), call, call.headers.clone()).await;
        }
        let mut first = None;
        let go_first = async || first.insert(self.with_logon(call).await).as_ref().map(drop).map_err(drop);
        let _ = self.answered.get_or_try_init(go_first).await;
        match first {
            Some(outcome) => outcome,
            None => self.with_logon(call).await,
        }
    }

    async fn with_logon(&self, call: &Call) -> Result<Reply, Miss> {
        if let Some(denied) = self.denied.get() {
            return Ok(denied.clone());
        }
        let mut headers = call.headers.clone();
        headers.extend(self.headers.clone());
        if let Some(token_call) = &self.token_call {
            let mut token = self.token.lock().await;
            token.take_if(|token| token.as_ref().is_ok_and(|token| token.renew_at <= Instant::now()));
            let token = match &mut *token {
                Some(token) => token,
                none => none.insert(self.fetch_token(token_call).await),
            };
            headers.extend([token.as_ref().map_err(NoReply::clone)?.header.clone()]);
        }
        let cookies = self.cookies.cookies(&call.url);
        headers.extend(cookies.clone().map(|cookies| (COOKIE, cookies)));
        let mut reply = self.exchange(self.home(), call, headers).await?;
        self.cookies.set_cookies(&mut reply.headers.get_all(SET_COOKIE).iter(), &call.url);
        if !reply.status.is_success() {
            reply.body = without_cookies(&reply.body, cookies.iter().chain(&self.cookies.cookies(&call.url)));
        }
        if reply.status == StatusCode::UNAUTHORIZED {
            self.denied.get_or_init(|| reply.clone());
        }
        Ok(reply)
    }

    async fn fetch_token(&self, call: &Call) -> Result<Token, NoReply> {
        let reply = self.persist(call, || self.exchange(self.home(), call, call.headers.clone())).await;
        let token = reply.map_err(|miss| miss.cause).and_then(|reply| Token::of(&reply));
        token.map_err(|cause| NoReply::unsent(format!("no token from {}: {cause}", shown(&call.url))))
    }

    fn home(&self) -> &Result<reqwest::Client, String> {
        self.home.get_or_init(|| self.connect(&self.tls))
    }

    fn connect(&self, tls: &Tls) -> Result<reqwest::Client, String> {
        reqwest::Client::builder()
            .use_preconfigured_tls(tls.config()?)
            .user_agent(concat!("thalweg/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT.min(self.timeout / 2))
            .timeout(self.timeout)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build()
            .map_err(|cause| cause.to_string())
    }

    async fn exchange(
        &self,
        http: &Result<reqwest::Client, String>,
        call: &Call,
        headers: HeaderMap,
    ) -> Result<Reply, Miss> {
        let missed = |error| self.missed(&call.url, error);
        let mut request = http.as_ref().map_err(NoReply::unsent)?.request(call.method.clone(), call.url.clone());
        if !matches!(call.method, Method::GET | Method::HEAD) {
            request = request.header("content-length", call.body.len()).body(call.body.clone());
        }
        let mut response = request.headers(headers).send().await.map_err(missed)?;
        let mut body = Vec::with_capacity(response.content_length().unwrap_or(0).min(REPLY_BYTES as u64) as usize);
        while let Some(chunk) = response.chunk().await.map_err(missed)? {
            if body.len() + chunk.len() > REPLY_BYTES {
                let (url, limit) = (shown(&call.url), REPLY_BYTES >> 20);
                let cause = format!("a reply from {url} is past the limit of {limit} MiB; ask for smaller pages");
                return Err(NoReply { cause, lost: true }.into());
            }
            body.extend_from_slice(&chunk);
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Reply { status: response.status(), headers, body: body.into(), url: call.url.clone() })
    }

    fn missed(&self, url: &Url, error: reqwest::Error) -> Miss {
        let error = error.without_url();
        let root = std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(&error);
        let is_tls = is_tls(root);
        let cause = match () {
            () if error.is_timeout() && !error.is_connect() => {
                format!("no whole reply came within {} s; see the setting `timeout`", self.timeout.as_secs())
            }
            () if is_tls => format!("{root}; see the settings `ca` and `certificate`"),
            () => root.to_string(),
        };
        let cause = without_secrets(&format!("{}: {cause}", shown(url)));
        Miss { no_reply: NoReply { cause, lost: !error.is_connect() && !error.is_builder() }, is_passing: !is_tls }
    }
}

/// An I/O error does not give what it wraps as its source.
fn is_tls(error: &(dyn std::error::Error + 'static)) -> bool {
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    error.is::<rustls::Error>() || wrapped.is_some_and(|wrapped| is_tls(wrapped))
}
