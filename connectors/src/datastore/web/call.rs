//! A request, and what may come of it.

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use url::Url;

use super::shown;
use crate::datastore::without_secrets;
use crate::{Error, Result};

/// How much of a reply a message shows. An error body is far shorter, unless it is a whole page.
const SHOWN_BYTES: usize = 16 << 10;

#[derive(Debug, Clone)]
pub struct Call {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether sending it twice does no more than sending it once.
    pub idempotent: bool,
    /// It is never sent again, whatever comes of it.
    pub once: bool,
}

impl Call {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            idempotent: method.is_idempotent(),
            once: false,
            method,
            url,
            headers: HeaderMap::new(),
            body: Bytes::new(),
        }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.insert(name, HeaderValue::from_static(value));
        self
    }

    /// For text from outside. The error says why a header cannot hold it.
    pub fn header_of(mut self, name: &str, value: &str) -> Result<Self, String> {
        let (name, value) = header(name, value)?;
        self.headers.insert(name, value);
        Ok(self)
    }

    pub fn body(mut self, content_type: &str, body: impl Into<Bytes>) -> Self {
        self.headers.extend(HeaderValue::from_str(content_type).ok().map(|value| (CONTENT_TYPE, value)));
        Self { body: body.into(), ..self }
    }
}

/// Its value never shows, not even in the error.
pub(super) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let key = HeaderName::try_from(name).map_err(|_| format!("`{name}` cannot be the name of a header"))?;
    let mut value = HeaderValue::from_str(value)
        .map_err(|_| format!("the header `{name}` cannot hold a line break or a control character"))?;
    value.set_sensitive(true);
    Ok((key, value))
}

/// A whole reply, of any status.
#[derive(Debug, Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Past any redirects.
    pub url: Url,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Where a link in this reply leads.
    pub fn link(&self, link: &str) -> Result<Url> {
        let url = self.url.join(link).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| self.unreadable("a link in its reply is not a web address"))
    }

    /// The body, unless it is a page for people, which is how many servers ask for a logon.
    pub fn text(&self) -> Result<&str> {
        if self.is_page() {
            return Err(
                self.unreadable("it answers with a web page, such as a logon form; check the URL and the logon")
            );
        }
        let text = simdutf8::basic::from_utf8(&self.body).map_err(|_| self.unreadable("its reply is not UTF-8"))?;
        Ok(text.trim_start_matches('\u{feff}'))
    }

    fn is_page(&self) -> bool {
        let body = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body).trim_ascii_start();
        let starts = |tag: &str| body.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes()));
        let says_so = self.header("content-type").is_some_and(|kind| kind.to_ascii_lowercase().contains("html"));
        starts("<!doctype html") || starts("<html") || says_so && starts("<")
    }

    pub fn unreadable(&self, cause: impl Into<String>) -> Error {
        Error::Failed { action: "read", object: without_secrets(&shown(&self.url)).into(), cause: cause.into() }
    }

    /// The status and the service's own words.
    pub fn complaint(&self) -> String {
        let words = without_secrets(String::from_utf8_lossy(&self.body).trim());
        let end = words.floor_char_boundary(SHOWN_BYTES);
        let (colon, more) = (if words.is_empty() { "" } else { ": " }, if end < words.len() { "..." } else { "" });
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => {
                "\nCheck the credentials. They were not tried again, which could lock the user."
            }
            _ => "",
        };
        format!("the service answered {}{colon}{}{more}{advice}", self.status, &words[..end])
    }

    /// What became of the rows that the request carried.
    pub fn verdict(&self) -> Verdict {
        match self.status.is_success() {
            true if self.is_page() => {
                Verdict::Unsure("the service answered with a web page, such as a logon form".into())
            }
            true => Verdict::Accepted,
            false => Verdict::of(self.status, self.complaint()),
        }
    }
}

/// A request to which no whole reply came.
#[derive(Debug, Clone)]
pub struct NoReply {
    pub cause: String,
    /// Whether the request may have arrived.
    pub lost: bool,
}

impl NoReply {
    pub(super) fn unsent(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), lost: false }
    }
}

/// What became of a row that was sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Accepted,
    /// The row is at fault.
    Refused(String),
    /// The service did not take it, and would take no other row either.
    Failed(String),
    /// The service may have taken it.
    Unsure(String),
}

impl Verdict {
    pub fn of(status: StatusCode, why: String) -> Self {
        match status.as_u16() {
            200..300 => Self::Accepted,
            400 | 404 | 409 | 410 | 412 | 413 | 414 | 422 => Self::Refused(why),
            307 | 308 | 400..=499 | 501 | 503 => Self::Failed(why),
            // A gateway that gave up, a crash half way, or a redirect that may follow a success or a missing logon.
            _ => Self::Unsure(why),
        }
    }
}

impl From<NoReply> for Verdict {
    fn from(NoReply { cause, lost }: NoReply) -> Self {
        if lost { Self::Unsure(cause) } else { Self::Failed(cause) }
    }
}
