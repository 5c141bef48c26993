//! From rows to requests. On the way a row is one line of JSON: its parameters first, then the fields of its body.

use arrow::array::ArrayRef;
use serde_json::value::RawValue;

use super::Operation;
use super::operation::{Body, IN_BODY, SEPARATOR};
use super::print::{self, Member};
use crate::Refusal;
use crate::datastore::ObjectColumn;
use crate::datastore::web::{Call, Client, Method, Reply, Verdict, escaped};
use crate::format::json::Envelope;
use crate::value::text_at;

#[derive(Debug, Clone)]
pub struct Requests {
    pub client: Client,
    method: Method,
    path: String,
    pub body: Option<Body>,
    pub columns: Vec<ObjectColumn>,
}

/// A row's request before it has a body, and the members of that.
pub struct Addressed<'a> {
    pub call: Call,
    members: &'a str,
}

fn is_only_parameter(column: &ObjectColumn) -> bool {
    Operation::place_of(column).is_some() && !column.facts.contains_key(IN_BODY)
}

impl Requests {
    /// `given` are ascending positions in the operation's request.
    pub fn new(client: &Client, operation: &Operation, given: &[usize]) -> Self {
        Self {
            client: client.clone(),
            method: operation.method.parse().unwrap_or_default(),
            path: operation.path.clone(),
            body: operation.body.clone(),
            columns: given.iter().filter_map(|position| operation.request.get(*position)).cloned().collect(),
        }
    }

    /// Appends a line for each row, but for those that it refuses.
    pub fn encode(&self, arrays: &[ArrayRef], rows: usize, out: &mut Vec<u8>) -> Vec<Refusal> {
        let members: Vec<_> =
            self.columns.iter().zip(arrays).map(|(column, array)| Member::new(column, array)).collect();
        let mut refused = Vec::new();
        for row in 0..rows {
            let start = out.len();
            let written = print::object(&members, row, out);
            let line = |out: &[u8]| self.address(str::from_utf8(&out[start..]).unwrap_or_default()).map(drop);
            match written.and_then(|()| if self.has_parameters() { line(out) } else { Ok(()) }) {
                Ok(()) => out.push(b'\n'),
                Err((column, reason)) => {
                    out.truncate(start);
                    let value = text_at(&arrays[column], row);
                    refused.push(Refusal { row, column: Some(column), value, reason, place: None });
                }
            }
        }
        refused
    }

    fn has_parameters(&self) -> bool {
        self.columns.iter().any(|column| Operation::place_of(column).is_some())
    }

    /// The error has the position of the column at fault.
    pub fn address<'a>(&self, line: &'a str) -> Result<Addressed<'a>, (usize, String)> {
        let mut call = Call::new(self.method.clone(), self.client.url().clone()).header("accept", "application/json");
        let (mut path, mut body_start) = (self.path.clone(), 1);
        let mut query: Vec<String> = call.url.query().map(str::to_owned).into_iter().collect();
        let row =
            self.has_parameters().then(|| Envelope::of(line)).transpose().map_err(|flaw| (0, flaw.to_string()))?;
        for (position, column) in self.columns.iter().enumerate() {
            let (Some(place), Some(row), name) = (Operation::place_of(column), &row, &column.name) else { continue };
            let Some(member) = row.get(&[name]) else { continue };
            if is_only_parameter(column) {
                body_start = member.range.end;
            }
            let texts = texts(&line[member.range.clone()]);
            let separator = column.facts.get(SEPARATOR).and_then(|separator| separator.as_str());
            let values = texts.iter().map(|text| escaped(text));
            let joined = || values.clone().collect::<Vec<_>>().join(separator.unwrap_or(","));
            match place {
                "header" => call = call.header_of(name, &texts.join(",")).map_err(|reason| (position, reason))?,
                // Any server would take these for a way to another resource, however they are escaped.
                "path" if matches!(joined().as_str(), "" | "." | "..") => {
                    return Err((position, "a part of a URL's path cannot be empty, `.` or `..`".into()));
                }
                "path" => path = path.replace(&format!("{{{name}}}"), &joined()),
                _ if separator.is_some() => query.push(format!("{}={}", escaped(name), joined())),
                _ => query.extend(values.map(|value| format!("{}={value}", escaped(name)))),
            }
        }
        call.url = self.client.below(&path);
        call.url.set_query(Some(&*query.join("&")).filter(|query| !query.is_empty()));
        let members = line.get(body_start..line.len().saturating_sub(1)).unwrap_or_default().trim_start_matches(',');
        Ok(Addressed { call, members })
    }

    /// One request for rows that have the same address.
    pub fn request(&self, first: &Addressed, more: &[Addressed]) -> Call {
        let Some(body) = &self.body else { return first.call.clone() };
        let rows: Vec<String> = [first].into_iter().chain(more).map(|row| format!("{{{}}}", row.members)).collect();
        let text = match &body.under {
            Some(key) => format!("{{{}:[{}]}}", serde_json::Value::from(&**key), rows.join(",")),
            None if body.list => format!("[{}]", rows.join(",")),
            None => rows.concat(),
        };
        first.call.clone().body(&body.content_type, text)
    }

    /// A path that is not found is the row's fault only if the row has a say in it.
    pub fn verdict(&self, reply: &Reply) -> Verdict {
        let names_no_row = !self.has_parameters() && self.method != Method::GET;
        match reply.verdict() {
            Verdict::Refused(why) if names_no_row && matches!(reply.status.as_u16(), 404 | 410) => Verdict::Failed(why),
            verdict => verdict,
        }
    }
}

/// What a value says, or each item of a list.
fn texts(json: &str) -> Vec<String> {
    let text = |json: &str| serde_json::from_str(json).unwrap_or_else(|_| Some(json.to_owned()));
    match serde_json::from_str::<Vec<&RawValue>>(json) {
        Ok(items) => items.iter().filter_map(|item| text(item.get())).collect(),
        Err(_) => text(json).into_iter().collect(),
    }
}
