//! Decides who gets an answer, and what a browser may do with it.

use std::net::IpAddr;
use std::sync::Arc;

use askama::Template;
use axum::Json;
use axum::extract::{ConnectInfo, Form, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use blake3::Hash;
use serde::Deserialize;

use super::Monitor;
use super::pages::problem;
use super::request::{Problem, Result};
use super::visitor::Visitor;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Guard(Option<Keys>);

/// Hashes, which compare in constant time.
struct Keys {
    token: Hash,
    /// A browser sends a cookie to every port of a host. So it holds this, which ends with the server, and not the token.
    session: Hash,
    cookie: String,
}

impl Guard {
    pub fn new(token: Option<&str>, port: u16) -> Self {
        Self(token.map(|token| Keys {
            token: blake3::hash(token.as_bytes()),
            session: blake3::hash(uuid::Uuid::new_v4().as_bytes()),
            cookie: format!("thalweg-{port}"),
        }))
    }

    fn check(&self, request: &Request) -> Result<()> {
        let (headers, path) = (request.headers(), request.uri().path());
        let forbidden = |message| Err(Problem::new(StatusCode::FORBIDDEN, message));
        // A site can point its own name at this machine. With a token that gets it nowhere, so any name will do.
        if self.0.is_none() && !is_loopback(value(headers, "host").unwrap_or_default()) {
            return forbidden("Without a token, the monitor answers only to `localhost` and loopback addresses.");
        }
        let visitor = request.extensions().get::<ConnectInfo<Visitor>>();
        if self.0.is_none() && !visitor.is_some_and(|ConnectInfo(visitor)| visitor.is_own_user()) {
            return forbidden("Without a token, the monitor answers only the user who started it. See `--token-file`.");
        }
        if is_from_another_site(request.method(), headers) {
            return forbidden("The monitor does not answer the pages of other sites.");
        }
        match &self.0 {
            Some(keys) if path != "/login" && !path.starts_with("/assets/") && !keys.fit(headers) => {
                Err(Problem::new(StatusCode::UNAUTHORIZED, "Send the token as `Authorization: Bearer TOKEN`."))
            }
            _ => Ok(()),
        }
    }
}

impl Keys {
    fn fit(&self, headers: &HeaderMap) -> bool {
        let bearer = value(headers, "authorization").and_then(|value| value.split_once(' '));
        let cookies = headers.get_all(header::COOKIE).iter().flat_map(HeaderValue::to_str);
        let mut cookies = cookies.flat_map(|line| line.split(';')).filter_map(|cookie| cookie.trim().split_once('='));
        bearer.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && self.is_token(token))
            || cookies.any(|(name, value)| name == self.cookie && Hash::from_hex(value).ok() == Some(self.session))
    }

    fn is_token(&self, text: &str) -> bool {
        blake3::hash(text.trim().as_bytes()) == self.token
    }
}

fn value<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

/// Following a link here is fine, since the other site does not see the page.
fn is_from_another_site(method: &Method, headers: &HeaderMap) -> bool {
    match value(headers, "sec-fetch-site") {
        Some("same-origin" | "none") => false,
        Some(_) => method != Method::GET || value(headers, "sec-fetch-dest") != Some("document"),
        // Over plain HTTP to another machine, a browser tells only this.
        None => value(headers, "origin").is_some_and(|origin| {
            let hosts = origin.split_once("://").zip(value(headers, "host"));
            !hosts.is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
        }),
    }
}

pub async fn admit(State(monitor): State<Arc<Monitor>>, request: Request, next: Next) -> Response {
    let uri = request.uri().clone();
    let is_for_tools = uri.path().starts_with("/api/") || uri.path() == "/metrics";
    let wanted = uri.path_and_query().filter(|_| request.method() == Method::GET).map_or("/", |path| path.as_str());
    let mut response = match monitor.guard.check(&request) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    if let Some(refusal) = response.extensions_mut().remove::<Problem>() {
        let body = match refusal.status {
            _ if is_for_tools => Json(serde_json::json!({"error": refusal.message})).into_response(),
            StatusCode::UNAUTHORIZED => Login { next: wanted, has_failed: false }.into_response(),
            // Whoever is not let in learns nothing of the project, not even its name.
            StatusCode::FORBIDDEN => refusal.message.into_response(),
            _ => problem::show(&refusal).and_then(|page| page.framed(&monitor)).into_response(),
        };
        response = (refusal.status, body).into_response();
    }
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[derive(Template)]
#[template(path = "login.html")]
struct Login<'a> {
    next: &'a str,
    has_failed: bool,
}

impl IntoResponse for Login<'_> {
    fn into_response(self) -> Response {
        (StatusCode::UNAUTHORIZED, Html(self.to_string())).into_response()
    }
}

#[derive(Deserialize)]
pub struct Credentials {
    token: String,
    #[serde(default)]
    next: String,
}

pub async fn log_in(
    State(monitor): State<Arc<Monitor>>,
    headers: HeaderMap,
    Form(given): Form<Credentials>,
) -> Response {
    let next = if is_own_path(&given.next) { &given.next } else { "/" };
    let Some(keys) = monitor.guard.0.as_ref().filter(|keys| keys.is_token(&given.token)) else {
        return Login { next, has_failed: true }.into_response();
    };
    let secure =
        if value(&headers, "origin").is_some_and(|origin| origin.starts_with("https:")) { "; Secure" } else { "" };
    let cookie = format!("{}={}; Path=/; HttpOnly; SameSite=Lax{secure}", keys.cookie, keys.session);
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

/// A browser takes `//host` and `/\host` for another site.
fn is_own_path(path: &str) -> bool {
    path.starts_with('/')
        && !path.starts_with("//")
        && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}
