//! One tracked request: its pages, and the token that they end in.

use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use url::Url;

use super::queue::Token;
use super::{Cursor, Tracked};
use crate::datastore::odata::facts::Version;
use crate::datastore::odata::page::{self, Page};
use crate::datastore::odata::paging::EMPTY_PAGES;
use crate::datastore::odata::service::{self, complaint, json_type};
use crate::datastore::web::{Call, Reply, StatusCode, Visited, asked, backoff, escaped, with_lacking};
use crate::{Error, Result};

/// How long a service may go on answering that it is still at work.
const PREPARATION: Duration = Duration::from_secs(3600);

pub struct Pages {
    set: Tracked,
    /// `None` for an initial load.
    after: Option<Cursor>,
    /// The service's list before the request.
    known: Option<Vec<Token>>,
    next: Option<Url>,
    visited: Visited,
    is_first: bool,
    has_rows: bool,
    empty_pages: usize,
    link: Option<Url>,
}

impl Pages {
    pub fn new(set: &Tracked, after: Option<&Cursor>, known: Option<Vec<Token>>) -> Result<Self> {
        let url = match (after, &set.facts.tokens) {
            (None, _) => set.url(&escaped(&set.object.name)),
            (Some(Cursor { link: Some(link), .. }), _) => set.resolve(link, set.service.client.url())?,
            (Some(Cursor { token, .. }), Some((tokens, changes))) => {
                set.url(&format!("{}('{}')/{}", escaped(tokens), escaped(&token.replace('\'', "''")), escaped(changes)))
            }
            (Some(_), None) => return Err(set.lost("the service no longer has a list of delta tokens")),
        };
        let (set, after, visited) = (set.clone(), after.cloned(), Visited::default());
        Ok(Self {
            set,
            after,
            known,
            next: Some(url),
            visited,
            is_first: true,
            has_rows: false,
            empty_pages: 0,
            link: None,
        })
    }

    /// Once all pages are read.
    pub fn cursor(&self) -> Result<Cursor> {
        let named = |token: &str| Cursor { token: token.to_owned(), link: None };
        let token = self.link.as_ref().and_then(token_in);
        let Some(known) = &self.known else {
            let link =
                self.link.as_ref().ok_or_else(|| self.set.failure("the last page has no link to later changes"))?;
            let link = self.set.without_settings(link.clone());
            let token = token.unwrap_or_else(|| blake3::hash(link.as_bytes()).to_hex()[..16].to_owned());
            return Ok(Cursor { token, link: Some(link) });
        };
        if let Some(token) = token {
            return Ok(named(&token));
        }
        // SAP may leave the link out, and then only its list tells.
        let listed = self.set.tokens()?.unwrap_or_default();
        let is_new = |token: &&Token| known.iter().all(|known| known.name != token.name);
        let new: Vec<&Token> =
            listed.iter().filter(is_new).filter(|token| token.is_initial == self.after.is_none()).collect();
        let successor = |after: &Cursor| known.iter().skip_while(|token| token.name != after.token).nth(1);
        match (&new[..], &self.after) {
            ([token], _) => Ok(named(&token.name)),
            // A repeated request. It may have given more than its own batch, which only a sum would mind.
            ([], Some(after))
                if self.set.additive.is_empty()
                    && let Some(token) = successor(after) =>
            {
                Ok(named(&token.name))
            }
            ([], Some(after)) if !self.has_rows => Ok(after.clone()),
            ([], _) => Err(self.set.failure("the service gave no delta token, so later changes cannot be asked for")),
            _ => Err(self
                .set
                .failure("the service lists several new delta tokens, and does not say which is this run's")),
        }
    }

    fn read(&mut self, url: Url) -> Result<Page> {
        self.visited.add(&url)?;
        let reply = self.ask(url)?;
        let mut applied = reply.headers.get_all("preference-applied").iter().filter_map(|value| value.to_str().ok());
        let is_tracked = applied.any(|value| value.to_ascii_lowercase().contains("track-changes"));
        if std::mem::take(&mut self.is_first) && self.after.is_none() && !is_tracked {
            return Err(self.set.failure(
                "the service does not confirm `odata.track-changes`, so it keeps no changes; use `by: watermark` or `by: snapshot`",
            ));
        }
        let page = self.set.page_of(&reply)?;
        self.has_rows |= !page.rows.is_empty();
        self.empty_pages = if page.rows.is_empty() { self.empty_pages + 1 } else { 0 };
        if self.empty_pages > EMPTY_PAGES {
            return Err(self.set.failure("its links form a loop: they lead from one empty page to the next"));
        }
        let resolve = |link: &Option<String>| link.as_ref().map(|link| self.set.resolve(link, &reply.url)).transpose();
        (self.next, self.link) = (resolve(&page.next)?, resolve(&page.delta)?);
        Ok(page)
    }

    fn ask(&self, mut url: Url) -> Result<Reply> {
        let Tracked { service, facts, shown, .. } = &self.set;
        let prefer = format!("odata.track-changes, odata.maxpagesize={}", service.page_rows);
        let (began, mut tries) = (Instant::now(), 0);
        loop {
            let call = Call::get(url.clone()).header("accept", json_type(facts.version));
            let answer =
                service.client.send(call.header_of("prefer", &prefer).map_err(|cause| self.set.failure(cause))?);
            let is_silent = match &answer {
                Ok(reply) if reply.status == StatusCode::ACCEPTED => {
                    let pause = asked(reply).unwrap_or_default().max(backoff(tries));
                    if began.elapsed().saturating_add(pause) > PREPARATION {
                        return Err(self.set.failure("the service is still preparing the rows after an hour"));
                    }
                    std::thread::sleep(pause);
                    url = reply.header("location").map_or(Ok(url), |link| self.set.resolve(link, &reply.url))?;
                    tries += 1;
                    continue;
                }
                Ok(reply) if reply.status == StatusCode::GONE && self.after.is_some() && self.is_first => {
                    return Err(self.set.lost(format!("the token has expired: {}", complaint(reply))));
                }
                Ok(reply) => reply.status == StatusCode::INTERNAL_SERVER_ERROR && reply.body.trim_ascii().is_empty(),
                Err(no_reply) => no_reply.lost,
            };
            return service.checked(answer, shown).map_err(|mut error| {
                if let Error::Failed { cause, .. } | Error::Unreachable { cause, .. } = &mut error {
                    cause.extend(advice(cause, is_silent).map(|advice| format!("\n{advice}")));
                }
                error
            });
        }
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        let url = self.next.take()?;
        Some(self.read(url))
    }
}

fn advice(cause: &str, is_silent: bool) -> Option<&'static str> {
    match () {
        () if is_silent => Some("The page may be too large for the server; lower the datastore's `page_size`."),
        () if cause.contains("RSODP_ODATA/013") => {
            Some("Another extraction by this user may be open; run again once it has ended.")
        }
        () if cause.contains("RSODP_ODATA/012") => {
            Some("Nothing was loaded; the next run asks for all of these rows again.")
        }
        () => None,
    }
}

fn token_in(link: &Url) -> Option<String> {
    let in_query = ["!deltatoken", "$deltatoken"].into_iter().find_map(|name| page::option(link.as_str(), name));
    let path = percent_decode_str(link.path()).decode_utf8_lossy();
    let in_path = || Some(path.split_once("('")?.1.rsplit_once("')")?.0.to_owned());
    in_query.map(|token| token.trim_matches('\'').to_owned()).or_else(in_path).filter(|token| !token.is_empty())
}

impl Tracked {
    pub(super) fn page_of(&self, reply: &Reply) -> Result<Page> {
        service::page_of(reply, &self.shown)
    }

    /// SAP's relative links start at the service's root, although a request for changes lies below that.
    pub(super) fn resolve(&self, link: &str, from: &Url) -> Result<Url> {
        let (client, first) = (&self.service.client, link.split(['/', '?']).next().unwrap_or_default());
        let is_rooted = first == self.object.name || self.facts.version == Version::V2 && first.contains(['(', '%']);
        let url = if is_rooted { client.below("").join(link) } else { from.join(link) };
        let url = url.map_err(|cause| self.failure(format!("a link in its reply is no URL: {cause}")))?;
        let settings: Vec<_> = client.url().query_pairs().collect();
        Ok(if client.is_home(&url) { with_lacking(url, &settings) } else { self.service.with_logon(url) })
    }

    /// The options of the datastore's own URL may hold a key, so they are not stored.
    fn without_settings(&self, mut link: Url) -> String {
        let is_own = |option: &&str| {
            url::form_urlencoded::parse(option.as_bytes())
                .all(|(name, _)| !self.service.client.url().query_pairs().any(|it| it.0 == name))
        };
        let query = link.query().unwrap_or_default().split('&').filter(is_own).collect::<Vec<_>>().join("&");
        link.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        link.into()
    }
}
