//! One request's way: with the logon and cookies, past redirects, and again after a passing fault.

use std::error::Error as _;
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::cookie::CookieStore;
use reqwest::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};
use reqwest::{Method, StatusCode};
use url::Url;

use super::Shared;
use crate::datastore::web::address::KEY_BYTES;
use crate::datastore::web::logon::Token;
use crate::datastore::web::tls::Tls;
use crate::datastore::web::{Call, NoReply, Reply, retry, shown};
use crate::datastore::without_secrets;
use crate::limits::REPLY_BYTES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Below what servers usually allow, since a request into a connection that is just being closed counts as lost.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1500);
const MOST_REDIRECTS: usize = 10;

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
    pub fn is_home(&self, url: &Url) -> bool {
        url.origin() == self.url.origin()
    }

    /// A body goes to no other host, and a request that changes something never becomes one that does not.
    pub async fn follow(&self, mut call: Call) -> Result<Reply, NoReply> {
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
