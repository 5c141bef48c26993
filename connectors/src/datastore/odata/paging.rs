//! All pages of one query, each row once.
//!
//! A service that pages by itself is followed from link to link. Another is read in windows of `$skip` and `$top`, each
//! of which starts with the last row of the one before: if rows have shifted in between, that row is another.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use thalweg_dsl::datastore::Paging;
use url::Url;

use super::facts::Version;
use super::page::Page;
use super::service::{Service, unreadable};
use crate::Result;
use crate::datastore::web::{Visited, with_lacking};

/// A service may link from one empty page to the next while it searches, but not for ever.
pub const EMPTY_PAGES: usize = 1000;

pub struct Query {
    pub service: Arc<Service>,
    pub version: Version,
    pub shown: Arc<str>,
    /// With the filter and the columns.
    pub url: Url,
    pub counts: bool,
    /// If it can be read in windows.
    pub order: Option<Order>,
}

#[derive(Clone)]
pub struct Order {
    pub key: Vec<String>,
    pub sortable: bool,
}

pub struct Pages {
    query: Query,
    next: Option<Url>,
    visited: Visited,
    /// If not, the one window has all rows.
    is_windowed: bool,
    window: Window,
    rows: u64,
    count: Option<u64>,
    last_key: Vec<Option<String>>,
    /// Of the rows of the last page that had any.
    digest: Option<u64>,
    empty_pages: usize,
}

#[derive(Default)]
struct Window {
    asked: usize,
    received: usize,
    /// Its first row was read before.
    overlaps: bool,
}

impl Query {
    pub fn pages(self) -> Pages {
        let mut pages = Pages {
            is_windowed: self.order.is_some(),
            query: self,
            next: None,
            visited: Visited::default(),
            window: Window::default(),
            rows: 0,
            count: None,
            last_key: Vec::new(),
            digest: None,
            empty_pages: 0,
        };
        pages.next = Some(pages.open_window());
        pages
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        let url = self.next.take()?;
        Some(self.read(url).inspect_err(|_| self.next = None))
    }
}

impl Pages {
    fn open_window(&mut self) -> Url {
        let (Query { service, order, .. }, overlaps) = (&self.query, self.rows > 0);
        self.window = Window { asked: service.page_rows + usize::from(overlaps), received: 0, overlaps };
        let mut options = Vec::new();
        if self.query.counts && !overlaps {
            options.push(match self.query.version {
                Version::V2 => ("$inlinecount", "allpages".to_owned()),
                Version::V4 => ("$count", "true".to_owned()),
            });
        }
        if let Some(Order { key, sortable }) = order {
            options.extend(sortable.then(|| ("$orderby", key.join(","))));
            options.extend(overlaps.then(|| ("$skip", (self.rows - 1).to_string())));
            options.extend(self.is_windowed.then(|| ("$top", self.window.asked.to_string())));
        }
        with_lacking(self.query.url.clone(), &options)
    }

    fn read(&mut self, url: Url) -> Result<Page> {
        let Query { service, version, shown, .. } = &self.query;
        self.visited.add(&url)?;
        // Preferring less than the first window shows whether the service can page by itself.
        let is_probe = self.is_windowed && self.rows == 0 && service.paging == Paging::Auto;
        let preferred = (service.page_rows - usize::from(is_probe)).max(1);
        let (mut page, from) = service.page(url, *version, preferred, shown)?;
        if is_probe && page.next.is_some() {
            // It can, but these links would end where `$top` does.
            self.is_windowed = false;
            let whole = self.open_window();
            return self.read(whole);
        }
        self.count = self.count.or(page.count.filter(|_| self.query.counts && self.rows == 0));
        self.take_rows(&mut page)?;
        self.next = match &page.next {
            Some(link) => Some(self.query.service.with_logon(self.resolve(link, &from)?)),
            None => self.has_more().then(|| self.open_window()),
        };
        match self.count {
            Some(count) if self.rows > count || self.next.is_none() && self.rows < count => Err(self.fail(&format!(
                "the service counted {count} rows, but sent {}; a page was lost, or rows changed meanwhile, so run \
                 again; if its count is always wrong, set `count: false` on the datastore",
                if self.next.is_some() { "more".to_owned() } else { self.rows.to_string() }
            ))),
            _ => Ok(page),
        }
    }

    /// Leaves the page its new rows.
    fn take_rows(&mut self, page: &mut Page) -> Result<()> {
        let digest = page.rows_text().map(|text| FixedState::default().hash_one(text));
        let repeats = digest.is_some() && digest == self.digest;
        self.digest = digest.or(self.digest);
        self.empty_pages = if digest.is_none() { self.empty_pages + 1 } else { 0 };
        let received = page.rows.len();
        if self.window.overlaps && self.window.received == 0 && (received > 0 || page.next.is_none()) {
            if repeats && page.next.is_none() {
                // It heeds neither `$skip` nor `$top`, so it has sent all that it has.
                page.rows.clear();
                return Ok(());
            }
            if page.rows.first().is_none_or(|first| self.key_at(page, *first) != self.last_key) {
                return Err(self.fail(
                    "a page does not go on where the one before ended; either rows were added or deleted meanwhile, so \
                     run again, or the service ignores `$skip` or `$orderby`, so set `paging: server` on the datastore",
                ));
            }
            page.rows.remove(0);
        } else if repeats || self.empty_pages > EMPTY_PAGES {
            return Err(self.fail("its links form a loop: they lead to the same rows again and again"));
        }
        self.window.received += received;
        self.rows += page.rows.len() as u64;
        if let Some(last) = page.rows.last() {
            self.last_key = self.key_at(page, *last);
        }
        Ok(())
    }

    fn key_at(&self, page: &Page, start: usize) -> Vec<Option<String>> {
        page.values(start, self.query.order.as_ref().map_or(&[], |order| &order.key))
    }

    /// A short window need not be the last, since some services cap their replies unasked. Nor need a full one that
    /// reaches the count, since some count only what they send.
    fn has_more(&self) -> bool {
        let Window { asked, received, overlaps } = self.window;
        let is_complete = received > asked || received < asked && self.count == Some(self.rows);
        self.is_windowed && received > usize::from(overlaps) && !is_complete
    }

    fn resolve(&self, link: &str, from: &Url) -> Result<Url> {
        // A link that repeats the parameters starts at the service's root.
        let has_parameters = link.split(['/', '?']).next().is_some_and(|first| first.contains(['(', '%']));
        let base = if has_parameters { &self.query.service.client.below("") } else { from };
        base.join(link).map_err(|cause| self.fail(&format!("the link to the next page is no URL: {cause}")))
    }

    fn fail(&self, cause: &str) -> crate::Error {
        unreadable(&self.query.shown, cause)
    }
}
