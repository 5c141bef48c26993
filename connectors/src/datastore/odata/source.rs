//! Reads an entity set. One thread fetches the pages ahead, and the lanes decode them.

use std::sync::Arc;

use thalweg_dsl::Column;
use thalweg_dsl::datastore::Paging;
use url::Url;

use super::condition::{ALWAYS, Condition, NEVER, Translator};
use super::decoder::Decoder;
use super::facts::{self, Property, Set, Version};
use super::filter::{Batch, Filter};
use super::notation::literal;
use super::paging::{Order, Query};
use super::service::{Service, unreadable};
use crate::datastore::Object;
use crate::datastore::extraction::{Selection, Unable};
use crate::datastore::web::{escaped, with_lacking};
use crate::{Error, Request, Result, Rows, Size, Source, Units};

/// Proxies and servers take a URL of this length. Some of it is kept for the options of paging.
const URL_BYTES: usize = 2000;
const PAGING_BYTES: usize = 120;
/// What entries get although the rest of a URL is long.
const LEAST_ENTRY_BYTES: usize = 500;

#[derive(Debug, Clone)]
pub struct EntitySet {
    service: Arc<Service>,
    object: Arc<Object>,
    facts: Set,
    columns: Vec<Column>,
    filter: Filter,
}

impl EntitySet {
    pub fn new(service: Arc<Service>, object: &Object) -> Self {
        let (facts, columns) = (facts::read(&object.facts), object.plain_columns());
        Self { service, object: Arc::new(object.clone()), facts, columns, filter: Filter::NONE }
    }

    fn translator(&self) -> Translator<'_> {
        Translator { columns: &self.object.columns, version: self.facts.version, sorts_bytes: self.service.sorts_bytes }
    }

    fn shown(&self) -> Arc<str> {
        self.service.shown(&self.object.name)
    }

    fn properties(&self) -> impl Iterator<Item = (usize, &str, Property)> {
        let own = self.object.columns[..self.columns.len()].iter().enumerate();
        own.map(|(position, column)| (position, column.name.as_str(), facts::read(&column.facts)))
    }

    /// Windows in no order could miss and repeat rows, so only the user can ask for those.
    fn order(&self) -> Option<Order> {
        let key = &self.object.key;
        let sortable = self.properties().all(|(_, name, rules)| !rules.no_sort || !key.iter().any(|it| it == name));
        let is_windowed = match self.service.paging {
            Paging::Auto => sortable,
            Paging::Client => true,
            Paging::Server => false,
        };
        let can_skip = !self.facts.no_skip && !self.facts.queued && !key.is_empty();
        (is_windowed && can_skip).then(|| Order { key: key.clone(), sortable })
    }

    /// `escape` is applied to what the user gave.
    fn path(&self, escape: fn(&str) -> String) -> String {
        let Some((set, navigation)) = &self.facts.through else { return escape(&self.object.name) };
        let argument = |(position, value): &(usize, String)| {
            let column = &self.object.columns[*position];
            format!(
                "{}={}",
                escape(&column.name),
                escape(&literal(column, value, self.facts.version).unwrap_or_default())
            )
        };
        let arguments: Vec<String> = self.filter.parameters.iter().map(argument).collect();
        format!("{}({})/{}", escape(set), arguments.join(","), escape(navigation))
    }

    fn options(&self, columns: &[usize], condition: &Condition) -> Vec<(&'static str, String)> {
        let own: Vec<_> = self.properties().filter(|(_, _, rules)| !rules.parameter).collect();
        let is_wanted =
            |position, name: &str| columns.contains(position) || self.object.key.iter().any(|it| it == name);
        let selected: Vec<&str> = own.iter().filter(|(at, name, _)| is_wanted(at, name)).map(|it| it.1).collect();
        // Fewer columns would make an analytical service add up other rows.
        let selects = (1..own.len()).contains(&selected.len()) && !self.facts.aggregate;
        let select = selects.then(|| ("$select", selected.join(",")));
        select.into_iter().chain((*condition != ALWAYS).then(|| ("$filter", condition.to_string()))).collect()
    }

    fn url(&self, columns: &[usize], condition: &Condition) -> Url {
        let mut options = self.options(columns, condition);
        options.extend((self.facts.version == Version::V2).then(|| ("$format", "json".to_owned())));
        with_lacking(self.service.client.below(&self.path(escaped)), &options)
    }

    fn query(&self, columns: &[usize], condition: &Condition) -> Query {
        Query {
            service: self.service.clone(),
            version: self.facts.version,
            shown: self.shown(),
            url: self.url(columns, condition),
            counts: self.service.counts && !self.facts.no_count && !self.facts.queued,
            order: self.order(),
        }
    }

    /// One query for each batch, or else one in all.
    fn units(&self, request: &Request, batches: Option<Vec<Batch>>) -> Result<Units> {
        self.check()?;
        let decoder = Arc::new(Decoder::new(self.shown(), &self.object, &request.columns, &self.filter));
        let queries = match batches {
            Some(batches) => batches.into_iter().map(|batch| (batch.condition, Some(batch.entries))).collect(),
            None => vec![(self.filter.condition.clone(), None)],
        };
        let (set, columns, mut rows) = (self.clone(), request.columns.clone(), 0);
        let pages =
            queries.into_iter().filter(|(condition, _)| *condition != NEVER).flat_map(move |(condition, entries)| {
                set.query(&columns, &condition).pages().map(move |page| Ok((page?, entries.clone())))
            });
        Ok(Box::new(pages.flat_map(move |page| match page {
            Ok((page, entries)) => {
                let before = rows;
                rows += page.rows.len() as u64;
                decoder.units(page, before, entries).into_iter().map(Ok).collect()
            }
            Err(error) => vec![Err(error)],
        })))
    }
}

impl Source for EntitySet {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Size {
        Size::default()
    }

    fn statement(&self, columns: &[usize]) -> Option<String> {
        let options = self.options(columns, &self.filter.condition);
        let options: Vec<String> = options.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let request = format!("GET {}?{}", self.path(str::to_owned), options.join("&"));
        let entries: Vec<&str> = self.filter.entries.iter().map(|at| self.columns[*at].name.as_str()).collect();
        Some(match &entries[..] {
            _ if self.filter.condition == NEVER => "nothing, since no row can meet the conditions".to_owned(),
            [] => request.trim_end_matches('?').to_owned(),
            _ => format!("{}, for each batch of entries in {}", request.trim_end_matches('?'), entries.join(", ")),
        })
    }

    fn narrowed(&self, selection: &Selection) -> Option<Result<Arc<dyn Source>, Unable>> {
        Some(Filter::new(&self.translator(), selection).map(|filter| Arc::new(Self { filter, ..self.clone() }) as _))
    }

    fn check(&self) -> Result<()> {
        let filter = &self.filter;
        let lacks = |(position, _, rules): &(usize, &str, Property)| match rules.parameter {
            true => !filter.parameters.iter().any(|(given, _)| given == position),
            false => rules.required_in_filter && !filter.mentions(*position),
        };
        let lacking: Vec<String> = self.properties().filter(lacks).map(|(_, name, _)| format!("`{name}`")).collect();
        let cause = match &lacking[..] {
            _ if filter.condition == NEVER => return Ok(()),
            [] if self.facts.requires_filter && filter.condition == ALWAYS && filter.entries.is_empty() => {
                "the service demands a filter".to_owned()
            }
            [] => return Ok(()),
            _ => format!("the service demands a value for {}", lacking.join(" and ")),
        };
        let fix = "give it in the `ranges` of an `abap` step; a range of text counts only with `binary_collation`";
        Err(Error::Mismatch { file: self.shown(), cause, fix: fix.to_owned() })
    }

    fn wants_entries(&self) -> bool {
        !self.filter.entries.is_empty()
    }

    fn read(&self, request: &Request) -> Result<Units> {
        self.units(request, None)
    }

    fn read_for_entries(&self, request: &Request, entries: &Rows) -> Result<Units> {
        let url = self.url(&request.columns, &self.filter.condition);
        let taken = url.as_str().len() + self.object.key.join("%2C").len() + PAGING_BYTES;
        let room = URL_BYTES.saturating_sub(taken).max(LEAST_ENTRY_BYTES);
        let batches = self.filter.batches(&self.translator(), entries, room);
        self.units(request, Some(batches.map_err(|unable| unreadable(&self.shown(), unable.to_string()))?))
    }
}
