//! Where a reply has its rows, and how its pages follow each other. OpenAPI says neither, so the usual names tell.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use thalweg_dsl::Type;
use thalweg_dsl::flow::{Paging, PagingKind};

use super::operation::row_columns;
use super::signs;

// Names are compared by their letters alone, in lower case.
const LISTS: &str = "data items results result value values records rows content entries elements list";
const AROUND_PAGING: &str = "meta metadata paging pagination page pageinfo links cursors responsemetadata";
const NEXT: &str = "next nextlink nexturl nextpage nextpageurl nextpagelink odatanextlink nextrecordsurl \
    nextcursor nexttoken nextpagetoken continuationtoken endcursor cursor after";
const CURSORS: &str = "cursor nextcursor pagecursor pagetoken nextpagetoken nexttoken continuationtoken after \
    startingafter startcursor skiptoken marker";
const OFFSETS: &str = "offset pageoffset skip startat";
const PAGES: &str = "page pagenumber pageno pagenum pageindex";
const SIZES: &str = "limit pagelimit pagesize perpage top maxresults maxitems";
/// These show paging only as whole numbers, and not its kind.
const COUNTS: &str = "size count start from startindex startrow startposition take first rows max maxrecords \
    maxrows maxcount num numresults batchsize sinceid afterid maxid lastid";
const TOTALS: &str = "total totalcount totalitems totalelements totalresults totalrecords totalsize odatacount";
const MORE: &str = "hasmore hasnext hasnextpage more";

fn letters(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

fn is_among(name: &str, words: &str) -> bool {
    let name = letters(name);
    words.split(' ').any(|word| word == name)
}

fn parameter<'a>(parameters: &[&'a Value], words: &str) -> Option<(&'a str, &'a Value)> {
    let named = parameters.iter().filter_map(|parameter| Some((parameter["name"].as_str()?, *parameter)));
    named.filter(|(_, parameter)| parameter["in"] == "query").find(|(name, _)| is_among(name, words))
}

fn takes_pages(parameters: &[&Value]) -> bool {
    [CURSORS, OFFSETS, PAGES, SIZES].iter().any(|words| parameter(parameters, words).is_some())
        || parameters.iter().any(|parameter| signs::is_for_paging(parameter))
}

/// The path of the list in an object that only wraps it.
pub fn items(reply: &Type, path: &str, parameters: &[&Value]) -> Option<String> {
    let Type::Struct(fields) = reply else { return None };
    let is_paged = takes_pages(parameters);
    // An order has its `items` too.
    if !is_paged && (path.ends_with('}') || fields.iter().any(|field| letters(&field.name) == "id")) {
        return None;
    }
    let lists = fields.iter().filter(|field| matches!(field.ty, Type::List(_)) && row_columns(&field.ty).is_some());
    let lists: Vec<&str> = lists.map(|field| field.name.as_str()).collect();
    let resource = letters(path.trim_end_matches('/').rsplit('/').next().unwrap_or_default());
    let named: Vec<&str> =
        lists.iter().copied().filter(|name| is_among(name, LISTS) || letters(name) == resource).collect();
    match (&named[..], &lists[..]) {
        ([only], _) => Some((*only).to_owned()),
        (_, [only]) if is_paged || fields.len() == 1 => Some((*only).to_owned()),
        _ => {
            let wrapper = fields.iter().find(|field| is_among(&field.name, "data result embedded"))?;
            Some(format!("{}.{}", wrapper.name, items(&wrapper.ty, path, parameters)?))
        }
    }
}

/// The path of the member that the earliest of the words names.
fn member(reply: &Type, words: &str, fits: fn(&Type) -> bool) -> Option<String> {
    words.split(' ').find_map(|word| member_named(reply, word, fits))
}

fn member_named(ty: &Type, word: &str, fits: fn(&Type) -> bool) -> Option<String> {
    let Type::Struct(fields) = ty else { return None };
    fields.iter().find_map(|field| {
        let within = match letters(&field.name) == word {
            true if fits(&field.ty) => return Some(field.name.clone()),
            true => member(&field.ty, "after cursor href link url", fits),
            false => member_named(&field.ty, word, fits).filter(|_| is_among(&field.name, AROUND_PAGING)),
        };
        Some(format!("{}.{}", field.name, within?))
    })
}

/// A [`Paging`] as the catalog shows it. Without `by`, the operation has pages of a kind that cannot be told.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Guess {
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameter: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<String>,
    /// The document shows a `Link` header.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) header: bool,
}

impl Guess {
    pub fn none() -> Self {
        Self { by: Some(PagingKind::None.to_string()), ..Self::default() }
    }

    pub fn of(reply: &Type, parameters: &[&Value], has_links: bool) -> Self {
        let next = member(reply, NEXT, Type::is_text);
        let [cursor, offset, page] = [CURSORS, OFFSETS, PAGES].map(|words| parameter(parameters, words));
        let counts = parameters.iter().filter(|parameter| parameter["schema"]["type"] == "integer");
        let has_pages = takes_pages(parameters) || parameter(&Vec::from_iter(counts.copied()), COUNTS).is_some();
        let total = member(reply, TOTALS, Type::is_integer);
        let first =
            |parameter: &Value| parameter["schema"]["default"].as_u64().or(parameter["schema"]["minimum"].as_u64());
        let is_link = |next: &str| ["link", "url", "href"].iter().any(|end| letters(next).ends_with(end));
        let (by, chosen) = match (&next, cursor, offset, page) {
            (Some(next), Some(_), ..) if !is_link(next) => (Some(PagingKind::Cursor), cursor),
            (Some(next), ..) if is_link(next) || letters(next).ends_with("next") => (Some(PagingKind::Link), None),
            _ if has_links => (Some(PagingKind::Link), None),
            (_, _, Some(_), _) => (Some(PagingKind::Offset), offset),
            // Pages may count from 0. Only a total would show that the first was missed.
            (.., Some((_, number))) if first(number).is_some() || total.is_some() => (Some(PagingKind::Page), page),
            (None, ..) if !has_pages => (Some(PagingKind::Link), None),
            _ => (None, None),
        };
        let is_counted = matches!(by, Some(PagingKind::Offset | PagingKind::Page));
        // The `total` of one order is no count.
        let is_paged = next.is_some() || chosen.is_some() || has_links;
        Self {
            by: by.map(|by| by.to_string()),
            next: next.filter(|_| !is_counted && (!has_links || by == Some(PagingKind::Cursor))),
            parameter: chosen.map(|(name, _)| name.to_owned()),
            first: chosen.filter(|_| is_counted).and_then(|(_, chosen)| first(chosen)?.try_into().ok()),
            total: total.filter(|total| is_paged || letters(total) != "total"),
            more: member(reply, MORE, |ty| *ty == Type::Boolean),
            header: has_links,
        }
    }

    pub fn paging(&self) -> Option<Paging> {
        let Self { by, next, parameter, first, total, more, .. } = self.clone();
        Some(Paging { by: PagingKind::from_word(&by?)?, next, parameter, first, total, more, stable: false })
    }
}
