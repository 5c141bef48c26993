//! Follows an operation's pages. The next one is on its way while the lanes decode those before it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::Value;
use thalweg_dsl::Column;
use thalweg_dsl::flow::PagingKind;
use url::Url;

use super::replies::Replies;
use super::seam::Seam;
use super::signs;
use super::source::{STATE_PAGING, Selection};
use crate::datastore::web::{Awaited, Call, Client, Reply, Visited, escaped, shown, with_lacking};
use crate::datastore::without_secrets;
use crate::format::json::Envelope;
use crate::{Error, Place, Result, Unit, Units};

/// Pages are gathered into a unit until it is this large, or has taken this long.
const UNIT_BYTES: usize = 8 << 20;
const UNIT_TIME: Duration = Duration::from_secs(5);

pub fn units(client: Client, first: Call, selection: Selection, columns: &[Column]) -> Result<Units> {
    let (replies, (visited, awaited, last_rows, total, seam)) = (Replies::new(columns), Default::default());
    let mut reading =
        Reading { client, first, selection, replies, visited, awaited, last_rows, total, seam, pages: 0, rows: 0 };
    reading.ask(reading.counted().unwrap_or_else(|| reading.first.url.clone()))?;
    Ok(Box::new(std::iter::from_fn(move || reading.next_unit().transpose())))
}

struct Reading {
    client: Client,
    first: Call,
    selection: Selection,
    replies: Replies,
    visited: Visited,
    awaited: Option<Awaited>,
    last_rows: Bytes,
    /// As the latest page that tells it has it.
    total: Option<u64>,
    /// With the address of its page. Only for pages that are asked for by number.
    seam: Option<(Seam, Url)>,
    pages: u64,
    rows: u64,
}

impl Reading {
    fn ask(&mut self, url: Url) -> Result<()> {
        self.visited.add(&url)?;
        self.awaited = Some(self.start(url));
        Ok(())
    }

    fn start(&self, url: Url) -> Awaited {
        // A parameter in a header may be a key.
        let first = if self.client.is_home(&url) { self.first.clone() } else { Call::get(url.clone()) };
        self.client.start(Call { url, ..first }.header("accept", "application/json"))
    }

    fn next_unit(&mut self) -> Result<Option<Unit>> {
        let (mut pages, mut bytes, started) = (Vec::new(), 0, Instant::now());
        while let Some(awaited) = self.awaited.take() {
            let rows_before = self.rows;
            let rows = self.take_in(&self.client.checked(awaited.wait())?)?;
            bytes += rows.len();
            pages.push((rows, rows_before));
            // The first page is all that a preview waits for.
            if self.pages == 1 || bytes >= UNIT_BYTES || started.elapsed() >= UNIT_TIME {
                break;
            }
        }
        let (mut replies, is_over) = (self.replies.clone(), pages.is_empty());
        let file: Arc<str> = without_secrets(&shown(&self.first.url)).into();
        let decode = move |(rows, before): (Bytes, u64)| {
            let block = replies.read(simdutf8::basic::from_utf8(&rows).unwrap_or_default());
            let mut block = block.map_err(|cause| Error::Failed { action: "read", object: file.clone(), cause })?;
            for refusal in &mut block.refused {
                refusal.place = Some(Place { file: file.clone(), line: before + refusal.row as u64 + 1 });
            }
            Ok(block)
        };
        Ok((!is_over).then(|| Box::new(pages.into_iter().map(decode)) as Unit))
    }

    /// A reply's text and members, its rows, and their number.
    fn open<'a>(&self, reply: &'a Reply) -> Result<(&'a str, Envelope<'a>, Bytes, usize)> {
        let Selection { items, is_list, .. } = &self.selection;
        let text = if reply.status == 204 { "[]" } else { reply.text()? };
        let page = Envelope::of(text).map_err(|flaw| reply.unreadable(format!("its reply is not JSON: {flaw}")))?;
        let (rows, count) = match page.get(items).map(|member| (&text[member.range.clone()], member.items)) {
            _ if reply.status == 204 => (Bytes::from_static(b"[]"), 0),
            Some(("null", _)) => (Bytes::from_static(b"[]"), 0),
            Some((rows, count)) if count.is_some() == *is_list => {
                (reply.body.slice_ref(rows.as_bytes()), count.unwrap_or(1))
            }
            _ => {
                let (wanted, path) = (if *is_list { "list" } else { "object" }, items.join("."));
                return Err(reply.unreadable(format!("there is no {wanted} at `.{path}`, since {}", reply.complaint())));
            }
        };
        if count == 0 && signs::of_failure(text.as_bytes(), &[]) {
            return Err(reply.unreadable(format!("page {} has no rows, since {}", self.pages + 1, reply.complaint())));
        }
        Ok((text, page, rows, count))
    }

    /// Asks for the page after this one, and gives this one's rows.
    fn take_in(&mut self, reply: &Reply) -> Result<Bytes> {
        let (text, page, rows, count) = self.open(reply)?;
        let (by, asked) = (self.selection.paging.by, self.counted());
        self.pages += 1;
        if count > 0 && rows == std::mem::replace(&mut self.last_rows, rows.clone()) {
            let cause =
                format!("its pages form a loop: page {} has the rows of the one before; check `paging`", self.pages);
            return Err(reply.unreadable(cause));
        }
        let said = |path: &Option<Vec<String>>| page.text(path.as_ref()?).filter(|text| !text.is_empty());
        let total = said(&self.selection.total).and_then(|total| total.parse().ok()).or(self.total);
        if let Some((then, now)) = std::mem::replace(&mut self.total, total).zip(total)
            && then != now
            && count > 0
            && asked.is_some()
        {
            let cause = format!("its count went from {then} to {now}, so rows may have moved between pages; run again");
            return Err(reply.unreadable(cause));
        }
        let rows = self.joined(reply, rows, count, asked)?;
        let more = said(&self.selection.more).and_then(|more| more.parse::<bool>().ok());
        let next = match by {
            PagingKind::None => return Ok(rows),
            _ if more == Some(false) => None,
            PagingKind::Link => said(&self.selection.next)
                .or_else(|| next_link(reply))
                .map(|link| self.linked(reply, &link))
                .transpose()?,
            PagingKind::Cursor => said(&self.selection.next).and_then(|cursor| self.with(&cursor)),
            _ => self.counted().filter(|_| count > 0 && total != Some(self.rows)),
        };
        let fault = match (next, total) {
            (Some(url), _) => return self.ask(url).map(|()| rows),
            (None, Some(total)) if total != self.rows => {
                format!("it counts {total} rows, but its pages held {}", self.rows)
            }
            _ if more == Some(true) => "it says that more rows follow, but not where".to_owned(),
            _ if let Some(sign) = self.sign_of_more(reply, text, &page) => {
                return Err(reply.unreadable(format!("by its {sign}, more pages seem to follow; {STATE_PAGING}")));
            }
            _ => return Ok(rows),
        };
        Err(reply.unreadable(format!("{fault}; run again if they were changing, or else check `paging`")))
    }

    /// Counts and gives a page's new rows. Fails if rows have moved since the page before.
    fn joined(&mut self, reply: &Reply, rows: Bytes, count: usize, asked: Option<Url>) -> Result<Bytes> {
        let overlaps = self.overlaps();
        let new = match self.seam.take() {
            Some((seam, _)) if overlaps => seam.rest(&rows),
            Some((seam, url)) => {
                let again = self.client.checked(self.start(url).wait())?;
                seam.is_unmoved(&self.open(&again)?.2).then(|| rows.clone())
            }
            None => Some(rows.clone()),
        };
        let new = new.ok_or_else(|| {
            reply.unreadable(format!(
                "rows have moved between pages {} and {}, so some may be missing; run again, or have it sort them. \
                 If the same row only reads otherwise each time, add `stable: true` to `paging`",
                self.pages - 1,
                self.pages
            ))
        })?;
        self.rows += (count - usize::from(overlaps)) as u64;
        self.seam = asked.filter(|_| !self.selection.paging.stable).and_then(|url| Some((Seam::after(&rows)?, url)));
        Ok(new)
    }

    /// Whether the next page is to start with the last row so far.
    fn overlaps(&self) -> bool {
        self.selection.paging.by == PagingKind::Offset && self.seam.as_ref().is_some_and(|(seam, _)| seam.can_overlap())
    }

    /// For a first page that leads to no other.
    fn sign_of_more(&self, reply: &Reply, text: &str, page: &Envelope) -> Option<String> {
        let Selection { items, is_list, is_presumed_whole, would_tell, .. } = &self.selection;
        let rows = &page.get(items).filter(|_| *is_presumed_whole && self.pages == 1)?.range;
        if *is_list {
            let around = serde_json::from_str(&[&text[..rows.start], "null", &text[rows.end..]].concat());
            return signs::of_more(reply, &around.ok()?, self.rows, *would_tell);
        }
        // What was taken for one row may be a page around its longest list. The `total` of an order is no count.
        let mut whole: serde_json::Map<String, Value> = serde_json::from_str(text).ok()?;
        whole.retain(|name, _| !name.eq_ignore_ascii_case("total"));
        let whole = Value::Object(whole);
        signs::of_more(reply, &whole, longest_list(&whole)? as u64, true)
    }

    /// The page after those that were read, if a number asks for it.
    fn counted(&self) -> Option<Url> {
        let first = |usual| u64::from(self.selection.paging.first.unwrap_or(usual));
        match self.selection.paging.by {
            PagingKind::Offset => self.with(&(first(0) + self.rows - u64::from(self.overlaps())).to_string()),
            PagingKind::Page => self.with(&(first(1) + self.pages).to_string()),
            _ => None,
        }
    }

    fn with(&self, value: &str) -> Option<Url> {
        Some(with_lacking(self.first.url.clone(), &[(escaped(self.selection.parameter()?), value)]))
    }

    /// The link as it came, with what it lacks of the query in the datastore's `url`.
    fn linked(&self, reply: &Reply, link: &str) -> Result<Url> {
        let url = reply.link(link)?;
        let own: Vec<_> = self.client.url().query_pairs().filter(|_| self.client.is_home(&url)).collect();
        Ok(with_lacking(url, &own))
    }
}

fn longest_list(value: &Value) -> Option<usize> {
    value.as_array().map(Vec::len).or_else(|| value.as_object()?.values().filter_map(longest_list).max())
}

/// From headers such as `Link: </orders?page=2>; rel="next", </orders?page=9>; rel="last"`.
fn next_link(reply: &Reply) -> Option<String> {
    let headers = reply.headers.get_all("link").iter().filter_map(|header| header.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let is_next = |attribute: &str| {
        let (name, value) = attribute.split_once('=').unwrap_or_default();
        name.trim().eq_ignore_ascii_case("rel")
            && value.split(['"', ' ', ',']).any(|word| word.eq_ignore_ascii_case("next"))
    };
    links.find(|(_, attributes)| attributes.split(';').any(is_next)).map(|(link, _)| link.to_owned())
}
