//! An operation as a source. The next page is on its way while the lanes decode those before it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::ArrayRef;
use bytes::Bytes;
use thalweg_dsl::flow::{Paging, PagingKind};
use thalweg_dsl::{Column, Type};
use url::Url;

use super::operation::{locate, row_columns};
use super::replies::Replies;
use super::requests::Requests;
use super::{Operation, mismatch};
use crate::datastore::web::{Awaited, Call, Client, Reply, Visited, escaped, shown, with_lacking};
use crate::datastore::{ObjectColumn, without_secrets};
use crate::format::json::Envelope;
use crate::{Error, Place, Request, Result, Size, Source, Unit, Units};

/// Pages are gathered into a unit until it is this large, or has taken this long.
const UNIT_BYTES: usize = 8 << 20;
const UNIT_TIME: Duration = Duration::from_secs(5);

/// Which rows of an operation's replies are read.
#[derive(Debug, Clone)]
pub struct Selection {
    pub columns: Vec<Column>,
    items: Vec<String>,
    is_list: bool,
    paging: Paging,
    /// The keys that lead to each of the paging's members.
    next: Option<Vec<String>>,
    total: Option<Vec<String>>,
    more: Option<Vec<String>>,
}

impl Selection {
    /// What is not chosen is as the catalog has it. The error is a cause and a fix.
    pub fn new(
        operation: &Operation,
        items: Option<&str>,
        paging: Option<&Paging>,
    ) -> Result<Self, (String, &'static str)> {
        if !operation.is_get() {
            return Err((format!("it is a {}, and a source reads a GET", operation.method), "use a `call` step"));
        }
        let (reply, path) = (operation.reply_type(), items.unwrap_or(&operation.items));
        let found = locate(&reply, path).and_then(|(keys, ty)| Some((keys, ty, row_columns(ty)?)));
        let (keys, ty, columns) = found.ok_or_else(|| {
            let cause =
                format!("the OpenAPI document describes no objects at `{}`", if path.is_empty() { "." } else { path });
            (cause, "give `items` the path of the rows in a reply, such as `data.orders`")
        })?;
        let paging = paging.cloned().or_else(|| operation.paging.as_ref()?.paging()).ok_or_else(|| {
            let fix = "say so in `paging`, as in `{by: cursor, next: meta.next, parameter: after}`; \
                       `paging: none` reads one page";
            ("its rows seem to come in pages, but the OpenAPI document does not show how".to_owned(), fix)
        })?;
        let known = operation.rows.iter().map(ObjectColumn::plain).collect();
        // A path that the document lacks is most likely a slip, which would end the rows at the first page.
        let keys_of = |path: &Option<String>| {
            let unknown = |path| (format!("the OpenAPI document has no `{path}` in a reply"), "correct it in `paging`");
            path.as_ref()
                .map(|path| locate(&reply, path).map(|(keys, _)| keys).ok_or_else(|| unknown(path)))
                .transpose()
        };
        Ok(Self {
            columns: if path == operation.items { known } else { columns.to_vec() },
            items: keys,
            is_list: matches!(ty, Type::List(_)),
            next: keys_of(&paging.next)?,
            total: keys_of(&paging.total)?,
            more: keys_of(&paging.more)?,
            paging,
        })
    }

    /// The parameter that the paging sets.
    pub fn parameter(&self) -> Option<&str> {
        self.paging.parameter.as_deref()
    }
}

#[derive(Debug)]
pub struct Pages {
    name: String,
    requests: Requests,
    selection: Selection,
    values: Vec<ArrayRef>,
}

impl Pages {
    /// Each parameter is an ascending position in the operation's request, with one value.
    pub fn new(
        client: &Client,
        operation: Operation,
        selection: Selection,
        parameters: Vec<(usize, ArrayRef)>,
    ) -> Self {
        let (given, values): (Vec<_>, _) = parameters.into_iter().unzip();
        Self { requests: Requests::new(client, &operation, &given), name: operation.name, selection, values }
    }
}

impl Source for Pages {
    fn columns(&self) -> &[Column] {
        &self.selection.columns
    }

    fn size(&self) -> Size {
        Size::default()
    }

    fn read(&self, request: &Request) -> Result<Units> {
        let (client, mut line) = (self.requests.client.clone(), Vec::new());
        let unsendable = |cause| mismatch(&client, &self.name, cause, "correct it in `parameters`");
        if let Some(refusal) = self.requests.encode(&self.values, 1, &mut line).pop() {
            return Err(unsendable(refusal.reason));
        }
        let first = self.requests.address(String::from_utf8_lossy(&line).trim_end()).map(|row| row.call);
        let columns: Vec<_> = request.columns.iter().map(|at| self.selection.columns[*at].clone()).collect();
        let mut reading = Reading {
            first: first.map_err(|(_, cause)| unsendable(cause))?,
            client,
            selection: self.selection.clone(),
            replies: Replies::new(&columns),
            visited: Visited::default(),
            awaited: None,
            last_rows: Bytes::new(),
            total: None,
            pages: 0,
            rows: 0,
        };
        reading.ask(reading.counted().unwrap_or_else(|| reading.first.url.clone()))?;
        Ok(Box::new(std::iter::from_fn(move || reading.next_unit().transpose())))
    }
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
    pages: u64,
    rows: u64,
}

impl Reading {
    fn ask(&mut self, url: Url) -> Result<()> {
        self.visited.add(&url)?;
        // A parameter in a header may be a key.
        let first = if self.client.is_home(&url) { self.first.clone() } else { Call::get(url.clone()) };
        self.awaited = Some(self.client.start(Call { url, ..first }.header("accept", "application/json")));
        Ok(())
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

    /// Asks for the page after this one, and gives this one's rows.
    fn take_in(&mut self, reply: &Reply) -> Result<Bytes> {
        let Selection { items, is_list, paging, .. } = &self.selection;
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
        (self.pages, self.rows) = (self.pages + 1, self.rows + count as u64);
        if count > 0 && rows == std::mem::replace(&mut self.last_rows, rows.clone()) {
            let cause =
                format!("its pages form a loop: page {} has the rows of the one before; check `paging`", self.pages);
            return Err(reply.unreadable(cause));
        }
        let said = |path: &Option<Vec<String>>| page.text(path.as_ref()?).filter(|text| !text.is_empty());
        let total = said(&self.selection.total).and_then(|total| total.parse().ok()).or(self.total);
        self.total = total;
        let more = said(&self.selection.more).and_then(|more| more.parse::<bool>().ok());
        let next = match paging.by {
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
            _ => return Ok(rows),
        };
        Err(reply.unreadable(format!("{fault}; run again if they were changing, or else check `paging`")))
    }

    /// The page after those that were read, if a number asks for it.
    fn counted(&self) -> Option<Url> {
        let first = |usual| u64::from(self.selection.paging.first.unwrap_or(usual));
        match self.selection.paging.by {
            PagingKind::Offset => self.with(&(first(0) + self.rows).to_string()),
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
