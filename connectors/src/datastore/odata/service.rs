//! The requests that every part of the datastore makes.

use std::sync::Arc;

use thalweg_dsl::datastore::{self as syntax, Odata, Paging};
use url::Url;

use super::element::Element;
use super::facts::Version;
use super::fault;
use super::page::Page;
use crate::datastore::web::{self, Call, Client, NoReply, Reply, StatusCode};
use crate::datastore::{Context, Secret};
use crate::{Error, Result};

pub const CSRF: &str = "x-csrf-token";
const PAGE_ROWS: usize = 10_000;
const LOGON: [&str; 2] = ["sap-client", "sap-language"];

#[derive(Debug)]
pub struct Service {
    pub name: Arc<str>,
    pub client: Client,
    pub paging: Paging,
    pub page_rows: usize,
    pub counts: bool,
    pub sorts_bytes: bool,
    /// As far as the settings tell.
    pub user: String,
}

impl Service {
    pub fn new(settings: &syntax::Service<Odata>, context: &Context) -> Result<Self> {
        let Odata { client, language, paging, page_size, count, binary_collation } = &settings.own;
        let [number, language] = [client, language]
            .map(|setting| setting.as_ref().filter(|text| !context.lacks(text)).map(|text| context.text(text)));
        if number.as_ref().is_some_and(|it| it.len() != 3 || !it.bytes().all(|byte| byte.is_ascii_digit())) {
            return Err(context.mismatch("`client` is not three digits", "write it as in `client: \"100\"`"));
        }
        let logon = LOGON.into_iter().zip([number, language]).filter_map(|(name, value)| Some((name, value?)));
        let logon: Vec<(&str, String)> = logon.collect();
        let client = Client::with_query(&settings.web, &logon, context)?;
        let has =
            |(name, value): &(&str, String)| client.url().query_pairs().any(|it| it == ((*name).into(), value.into()));
        if let Some((name, _)) = logon.iter().find(|option| !has(option)) {
            return Err(context.mismatch(format!("`url` has another `{name}` than the settings"), "keep one of them"));
        }
        Ok(Self {
            name: context.name.clone(),
            client,
            paging: *paging,
            page_rows: page_size.map_or(PAGE_ROWS, |rows| rows.max(1) as usize),
            counts: count.unwrap_or(true),
            sorts_bytes: *binary_collation,
            user: settings.web.user.as_ref().map(|user| context.text(user).to_uppercase()).unwrap_or_default(),
        })
    }

    /// How messages name one of its entity sets.
    pub fn shown(&self, set: &str) -> Arc<str> {
        format!("{}.{set}", self.name).into()
    }

    /// A link may have lost the client, and would then read another's rows.
    pub fn with_logon(&self, link: Url) -> Url {
        let logon: Vec<_> = self.client.url().query_pairs().filter(|(name, _)| LOGON.contains(&&**name)).collect();
        web::with_lacking(link, &logon)
    }

    /// What a read was answered, unless that is an error.
    pub fn get(&self, call: Call, object: &Arc<str>) -> Result<Reply> {
        self.checked(self.client.send(call), object)
    }

    pub fn checked(&self, answer: Result<Reply, NoReply>, object: &Arc<str>) -> Result<Reply> {
        match answer {
            Ok(reply) if !reply.status.is_success() && self.client.is_home(&reply.url) => {
                Err(unreadable(object, complaint(&reply)))
            }
            answer => self.client.checked(answer),
        }
    }

    pub fn metadata(&self) -> Result<Element> {
        let (url, shown) = (self.client.below("$metadata"), self.shown("$metadata"));
        let reply = self.get(Call::get(url).header("accept", "application/xml"), &shown)?;
        fault::document(reply.text()?, "Edmx").map_err(|cause| unreadable(&shown, cause))
    }

    /// A page, for which so many rows are preferred, and where it came from.
    pub fn page(&self, url: Url, version: Version, rows: usize, object: &Arc<str>) -> Result<(Page, Url)> {
        let call = Call::get(url).header("accept", json_type(version));
        let call = call.header_of("prefer", &format!("odata.maxpagesize={rows}"));
        let reply = self.get(call.map_err(|cause| unreadable(object, cause))?, object)?;
        Ok((page_of(&reply, object)?, reply.url))
    }

    /// What a request that changes something must carry. A service that needs no token gives none.
    pub fn csrf_token(&self) -> Result<Option<Secret>> {
        let call = Call::get(self.client.below("")).header(CSRF, "Fetch").header("accept", "application/json");
        let reply = match self.client.send(call) {
            Ok(reply) if reply.status == StatusCode::NOT_FOUND => reply,
            answer => self.client.checked(answer)?,
        };
        reply.text()?;
        Ok(reply.header(CSRF).map(Secret::new))
    }
}

pub fn page_of(reply: &Reply, object: &Arc<str>) -> Result<Page> {
    let page = Page::new(reply.text()?.to_owned());
    page.map_err(|cause| unreadable(object, format!("{}: {cause}", web::shown(&reply.url))))
}

/// V4 is asked for decimals as text, which no float on the way can round.
pub fn json_type(version: Version) -> &'static str {
    match version {
        Version::V2 => "application/json",
        Version::V4 => "application/json;odata.metadata=minimal;IEEE754Compatible=true",
    }
}

pub fn complaint(reply: &Reply) -> String {
    match fault::explain(&String::from_utf8_lossy(&reply.body)) {
        Some(explained) if reply.status != StatusCode::UNAUTHORIZED => {
            format!("the service answered {}: {explained}", reply.status)
        }
        _ => reply.complaint(),
    }
}

pub fn unreadable(object: &Arc<str>, cause: impl Into<String>) -> Error {
    Error::Failed { action: "read", object: object.clone(), cause: cause.into() }
}
