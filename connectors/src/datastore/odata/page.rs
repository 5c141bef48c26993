//! One reply to a read: where its rows lie, the link to the next, and the service's count.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::element::Element;
use super::fault;
use crate::format::json::{Document, Flaw, Scanner};

#[derive(Debug)]
pub struct Page {
    pub document: Document,
    /// Where each row starts.
    pub rows: Vec<usize>,
    pub next: Option<String>,
    /// The link to later changes.
    pub delta: Option<String>,
    pub count: Option<u64>,
}

#[derive(Default)]
struct Envelope {
    rows: Option<Vec<usize>>,
    next: Option<String>,
    delta: Option<String>,
    count: Option<u64>,
    /// A service that fails while it sends rows can only add this.
    error: Option<String>,
}

impl Page {
    /// The error says why the reply is no page.
    pub fn new(text: String) -> Result<Self, String> {
        let start = text.len() - text.trim_ascii_start().len();
        if text[start..].starts_with('<') {
            return Self::new(from_atom(&fault::document(&text, "feed")?).to_string());
        }
        let document = Document::new(text);
        let (mut scanner, mut envelope) = (document.scanner(start), Envelope::default());
        let read = envelope.read(&mut scanner, false);
        if let Some(error) = envelope.error {
            return Err(fault::explain(&error).unwrap_or(error));
        }
        match read {
            Err(flaw) => Err(format!("the reply is not whole JSON: {flaw}, at byte {}", scanner.at)),
            Ok(()) if !scanner.rest().trim_ascii().is_empty() => Err("more follows the JSON of the reply".to_owned()),
            Ok(()) => {
                let rows = envelope.rows.ok_or("the reply has no list of rows, in `d.results` or in `value`")?;
                // The link to later changes may come in the place of the next page's.
                let mut next = envelope.next.filter(|link| !link.is_empty());
                let last =
                    next.take_if(|link| option(link, "!deltatoken").is_some() && option(link, "$skiptoken").is_none());
                let delta = envelope.delta.filter(|link| !link.is_empty()).or(last);
                Ok(Self { document, rows, next, delta, count: envelope.count })
            }
        }
    }

    /// From the start of the first row to the end of the last.
    pub fn rows_text(&self) -> Option<&str> {
        let mut last = self.document.scanner(*self.rows.last()?);
        last.said().ok()?;
        self.document.text().get(*self.rows.first()?..last.at)
    }

    /// What a row says for these properties, as it was written.
    pub fn values(&self, start: usize, names: &[String]) -> Vec<Option<String>> {
        let mut values = vec![None; names.len()];
        // What is no object has no values, and the decoder says so.
        _ = self.document.scanner(start).members(|key, scanner| {
            let said = scanner.said()?;
            if let Some(at) = names.iter().position(|name| name == key) {
                values[at] = said.map(Cow::into_owned);
            }
            Ok(())
        });
        values
    }
}

impl Envelope {
    fn read(&mut self, scanner: &mut Scanner, within_d: bool) -> Result<(), Flaw> {
        scanner.members(|key, scanner| {
            match (key, scanner.peek()) {
                ("d", b'{') if !within_d => self.read(scanner, true)?,
                ("d" | "results" | "value", b'[') => self.rows = Some(scanner.item_starts()?),
                ("__next" | "@odata.nextLink" | "@nextLink" | "odata.nextLink", _) => {
                    self.next = scanner.said()?.map(Cow::into_owned);
                }
                ("__delta" | "@odata.deltaLink" | "@deltaLink", _) => self.delta = scanner.said()?.map(Cow::into_owned),
                ("__count" | "@odata.count" | "@count" | "odata.count", _) => {
                    self.count = scanner.said()?.and_then(|count| count.parse().ok());
                }
                ("error" | "odata.error", _) => self.error = scanner.said()?.map(Cow::into_owned),
                _ => drop(scanner.value(0)?),
            }
            Ok(())
        })
    }
}

/// The value of an option in a link's query.
pub fn option(link: &str, name: &str) -> Option<String> {
    let mut options = link.split_once('?')?.1.split('&').filter_map(|option| option.split_once('='));
    let (_, value) = options.find(|(given, _)| percent_decode_str(given).eq(name.bytes()))?;
    Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
}

/// Some V2 services speak only Atom.
fn from_atom(feed: &Element) -> Value {
    let properties = |entry: &Element| {
        // An entry with a stream has them beside its content.
        let found = entry.first("properties").or_else(|| entry.first("content")?.first("properties"));
        found.map_or(Value::Null, from_xml)
    };
    let link = |kind| feed.all("link").find(|link| link.get("rel") == Some(kind)).and_then(|link| link.get("href"));
    json!({
        "value": feed.all("entry").map(properties).collect::<Vec<_>>(),
        "__next": link("next"),
        "__delta": link("delta"),
        "__count": feed.first("count").map(|count| count.text.trim()),
    })
}

fn from_xml(element: &Element) -> Value {
    match &element.children[..] {
        _ if element.get("null") == Some("true") => Value::Null,
        [] => element.text.as_str().into(),
        parts => parts.iter().map(|part| (part.name.clone(), from_xml(part))).collect::<Map<_, _>>().into(),
    }
}
