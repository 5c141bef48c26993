//! The credentials that go with each request to a service's own host.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use thalweg_dsl::Text;
use thalweg_dsl::datastore::Web;
use url::{Url, form_urlencoded};

use super::call::header;
use super::{Call, Reply, escaped};
use crate::datastore::{Context, Secret};
use crate::format::json::Envelope;

const API_KEY_HEADER: &str = "X-API-Key";
/// For a token that does not say how long it lasts.
const TOKEN_SECONDS: u32 = 300;

/// The headers that never change. A user and a password in `url` move there.
pub fn fixed_headers(web: &Web, url: &mut Url, context: &Context) -> Result<HeaderMap, String> {
    // A secret that was read from a file often ends in a line break.
    let key = |setting: &Text| Secret::new(context.secret(setting).expose().trim()).expose().to_owned();
    let mut pairs: Vec<(String, String)> = Vec::new();
    if !url.username().is_empty() || url.password().is_some() {
        let plain = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let password = Secret::new(plain(url.password().unwrap_or_default()));
        pairs.push(("Authorization".into(), basic(&plain(url.username()), &password)));
        let _ = (url.set_username(""), url.set_password(None));
    }
    for (name, value) in &web.headers {
        let is_secret = value.value.contains("${env:") || name.eq_ignore_ascii_case("authorization");
        pairs.push((name.value.clone(), if is_secret { key(value) } else { context.text(value) }));
    }
    if let (Some(user), Some(password)) = (&web.user, &web.password) {
        pairs.push(("Authorization".into(), basic(&context.text(user), &context.secret(password))));
    }
    pairs.extend(web.token.iter().map(|token| ("Authorization".into(), format!("Bearer {}", key(token)))));
    let name = web.api_key_header.as_ref().map_or(API_KEY_HEADER.into(), |name| context.text(name));
    pairs.extend(web.api_key.as_ref().map(|api_key| (name, key(api_key))));
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let (name, value) = header(&name, &value)?;
        headers.insert(name, value);
    }
    Ok(headers)
}

fn basic(user: &str, password: &Secret) -> String {
    format!("Basic {}", Secret::new(BASE64_STANDARD.encode(format!("{user}:{}", password.expose()))).expose())
}

/// The request that trades OAuth client credentials for a token.
pub fn token_call(web: &Web, url: Url, context: &Context) -> Result<Call, String> {
    let client = web.client_id.as_ref().map(|client| context.text(client)).unwrap_or_default();
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("grant_type", "client_credentials");
    form.extend_pairs(web.scope.iter().map(|scope| ("scope", context.text(scope))));
    let mut call = Call { idempotent: true, ..Call::new(Method::POST, url) }.header("accept", "application/json");
    match &web.client_secret {
        Some(secret) => {
            let secret = Secret::new(escaped(context.secret(secret).expose()));
            call = call.header_of("authorization", &basic(&escaped(&client), &secret))?;
        }
        // The client's certificate vouches for it.
        None => drop(form.append_pair("client_id", &client)),
    }
    Ok(call.body("application/x-www-form-urlencoded", form.finish()))
}

#[derive(Debug)]
pub struct Token {
    pub header: (HeaderName, HeaderValue),
    /// Well before it expires, since a 401 is never tried again.
    pub renew_at: Instant,
}

impl Token {
    pub fn of(reply: &Reply) -> Result<Self, String> {
        if !reply.status.is_success() {
            return Err(reply.complaint());
        }
        let json = reply.text().ok().and_then(|text| Envelope::of(text).ok());
        let field = |name| json.as_ref()?.text(&[name]);
        let token = Secret::new(field("access_token").ok_or("its reply has no `access_token`")?);
        let seconds = field("expires_in").and_then(|seconds| seconds.parse().ok()).unwrap_or(TOKEN_SECONDS);
        Ok(Self {
            header: header("authorization", &format!("Bearer {}", token.expose()))?,
            renew_at: Instant::now() + Duration::from_secs(seconds.into()) / 2,
        })
    }
}
