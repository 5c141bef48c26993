//! An operation as a source.

use arrow::array::ArrayRef;
use thalweg_dsl::flow::{Paging, PagingKind};
use thalweg_dsl::{Column, Type};

use super::operation::{locate, row_columns};
use super::requests::Requests;
use super::{Operation, mismatch, reading};
use crate::datastore::ObjectColumn;
use crate::datastore::web::Client;
use crate::{Request, Result, Size, Source, Units};

pub(super) const STATE_PAGING: &str =
    "say how in `paging`, as in `{by: cursor, next: meta.next, parameter: after}`; `paging: none` reads one page";

/// Which rows of an operation's replies are read.
#[derive(Debug, Clone)]
pub struct Selection {
    pub columns: Vec<Column>,
    pub(super) items: Vec<String>,
    pub(super) is_list: bool,
    pub(super) paging: Paging,
    /// Neither the flow nor the document shows a way to another page, so the reply is searched for signs of one.
    pub(super) is_presumed_whole: bool,
    /// The document tells of a `Link` header or a count, by which a full page would show that more follow.
    pub(super) would_tell: bool,
    /// The keys that lead to each of the paging's members.
    pub(super) next: Option<Vec<String>>,
    pub(super) total: Option<Vec<String>>,
    pub(super) more: Option<Vec<String>>,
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
        let is_stated = paging.is_some();
        let paging = paging.cloned().or_else(|| operation.paging.as_ref()?.paging()).ok_or_else(|| {
            ("its rows seem to come in pages, but the OpenAPI document does not show how".to_owned(), STATE_PAGING)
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
            is_presumed_whole: !is_stated && paging.by == PagingKind::Link && paging.next.is_none(),
            would_tell: paging.total.is_some() || operation.paging.as_ref().is_some_and(|guess| guess.header),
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
        let first = first.map_err(|(_, cause)| unsendable(cause))?;
        reading::units(client, first, self.selection.clone(), &columns)
    }
}
