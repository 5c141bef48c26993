//! Loads an entity set: a new row is a POST, with its nested rows; a known one is patched.

use std::sync::Arc;

use arrow::array::RecordBatch;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use thalweg_dsl::flow::Mode;

use super::batch::{self, Change, Outcome};
use super::body::Values;
use super::facts::{self, Property, Set, Version};
use super::fault;
use super::notation::literal;
use super::service::{CSRF, Service, complaint, json_type};
use crate::datastore::web::{Answer, Call, Courier, Method, Reply, StatusCode, Verdict, escaped};
use crate::datastore::{ObjectColumn, Secret, TableSettings};
use crate::value::Printer;
use crate::{Error, Refusal, Result};

/// In an upsert, the member of a spooled row that says where it is.
const PATH: &str = "@id";
/// The only member of a spooled delete, with the same meaning.
const GONE: &str = "@removed";

#[derive(Debug)]
pub struct Writer {
    service: Arc<Service>,
    version: Version,
    set: String,
    columns: Vec<ObjectColumn>,
    /// Positions in `columns`. Empty unless it upserts.
    key: Vec<usize>,
    /// The columns that an update leaves alone.
    fixed: Vec<String>,
    token: Mutex<Option<Secret>>,
}

impl Writer {
    pub fn new(service: Arc<Service>, settings: &TableSettings) -> Result<Self> {
        let (object, facts) = (&settings.object, facts::read::<Set>(&settings.object.facts));
        let columns: Vec<ObjectColumn> = settings.written.iter().map(|at| object.columns[*at].clone()).collect();
        let refuse = |cause: &str, fix: &str| {
            Err(Error::Mismatch { file: service.shown(&object.name), cause: cause.to_owned(), fix: fix.to_owned() })
        };
        let is_key = |column: &ObjectColumn| object.key.contains(&column.name);
        let key: Vec<usize> = (0..columns.len()).filter(|at| is_key(&columns[*at])).collect();
        let has_own_key = key.len() == object.key.len()
            && key.len() == settings.key.len()
            && settings.key.iter().all(|at| is_key(&object.columns[*at]));
        let key = match settings.mode {
            _ if settings.create => return refuse("an entity set cannot be created", "name one that the service has"),
            Mode::Append if facts.no_insert => return refuse("the service takes no new rows here", "load another set"),
            Mode::Append => Vec::new(),
            Mode::Upsert if facts.no_update => return refuse("the service changes no rows here", "use `mode: append`"),
            Mode::Upsert if !has_own_key => {
                return refuse(
                    "a row is found only by the whole key of its entity set",
                    "fill it, and leave out `key`",
                );
            }
            Mode::Upsert if columns.iter().any(|column| column.write_only) => {
                return refuse("nested rows go only with a new row", "use `mode: append`, or load them by themselves");
            }
            Mode::Upsert => key,
            mode => return refuse(&format!("an entity set has no mode `{mode}`"), "use `append` or `upsert`"),
        };
        let is_fixed = |column: &&ObjectColumn| is_key(column) || facts::read::<Property>(&column.facts).no_update;
        let fixed = columns.iter().filter(is_fixed).map(|column| column.name.clone()).collect();
        let (version, set) = (facts.version, escaped(&object.name));
        Ok(Self { service, version, set, columns, key, fixed, token: Mutex::default() })
    }

    fn path(&self, key: &[Printer], row: usize) -> Option<String> {
        let part = |(at, values): (&usize, &Printer)| {
            let column = &self.columns[*at];
            let value = escaped(&literal(column, &values.spell(row)?, self.version)?);
            Some(if key.len() == 1 { value } else { format!("{}={value}", escaped(&column.name)) })
        };
        Some(format!("{}({})", self.set, self.key.iter().zip(key).map(part).collect::<Option<Vec<_>>>()?.join(",")))
    }

    /// Leaves out each NULL, so that the service fills in its default.
    fn insert(&self, row: &str) -> Change {
        let json = keeping(row, |_, value| value.get() != "null");
        Change { method: Method::POST, path: self.set.clone(), json }
    }

    fn update(&self, row: &str) -> Change {
        let members = members(row);
        let path = |name: &str| members.get(name).and_then(|path| serde_json::from_str::<String>(path.get()).ok());
        if let Some(path) = path(GONE) {
            return Change { method: Method::DELETE, path, json: String::new() };
        }
        let path = path(PATH).unwrap_or_default();
        Change { method: Method::PATCH, path, json: keeping(row, |name, _| !self.fixed.contains(name)) }
    }

    /// Updates or deletes each row, and then inserts those that were not found.
    fn upsert(&self, rows: &[&str]) -> Result<Vec<Verdict>, Verdict> {
        let changes: Vec<Change> = rows.iter().map(|row| self.update(row)).collect();
        let updates = self.send(&changes)?;
        let is_missing =
            |outcome: &Outcome| [StatusCode::NOT_FOUND, StatusCode::PRECONDITION_FAILED].contains(&outcome.status);
        let missing = (0..updates.len()).filter(|at| is_missing(&updates[*at]));
        let (gone, missing): (Vec<usize>, Vec<usize>) = missing.partition(|at| changes[*at].method == Method::DELETE);
        let mut verdicts: Vec<Verdict> = updates.iter().map(verdict).collect();
        gone.into_iter().for_each(|at| verdicts[at] = Verdict::Accepted);
        let mut open = &missing[..];
        while !open.is_empty() {
            let inserted = match self.send(&open.iter().map(|at| self.insert(rows[*at])).collect::<Vec<_>>()) {
                Ok(outcomes) => outcomes.iter().map(verdict).collect(),
                Err(refused @ Verdict::Refused(_)) => return Err(refused),
                Err(failed) => vec![failed; open.len()],
            };
            let (done, rest) = open.split_at(inserted.len());
            done.iter().zip(inserted).for_each(|(at, verdict)| verdicts[*at] = verdict);
            open = rest;
        }
        Ok(verdicts)
    }

    /// The outcomes of the first changes, at least one. V4 may stop at a change that fails.
    fn send(&self, changes: &[Change]) -> Result<Vec<Outcome>, Verdict> {
        let unclear =
            || Verdict::Unsure("its reply to `$batch` is cut short, or does not match the request".to_owned());
        if let ([change], 1) = (changes, self.batch_rows()) {
            let call = Call::new(change.method.clone(), self.service.client.below(&change.path));
            let call = if change.method == Method::POST { call } else { call.header("if-match", "*") };
            let reply = self.with_token(
                call.header("accept", "application/json").body(json_type(self.version), change.json.clone()),
            )?;
            return match reply.verdict() {
                Verdict::Accepted | Verdict::Refused(_) => {
                    Ok(vec![Outcome { status: reply.status, body: String::from_utf8_lossy(&reply.body).into_owned() }])
                }
                stop => Err(stop),
            };
        }
        let (content_type, body) = batch::request(changes, json_type(self.version));
        let call = Call::new(Method::POST, self.service.client.below("$batch")).body(&content_type, body);
        let reply =
            self.with_token(call.header("accept", "multipart/mixed").header("prefer", "odata.continue-on-error"))?;
        match reply.verdict() {
            Verdict::Accepted => {}
            // No row is at fault for a batch that is refused as a whole, unless it is too large.
            Verdict::Refused(_) if reply.status != StatusCode::PAYLOAD_TOO_LARGE => {
                return Err(Verdict::Failed(format!("{}\n`batch: 1` sends rows without `$batch`", complaint(&reply))));
            }
            stop => return Err(stop),
        }
        let outcomes = batch::outcomes(&String::from_utf8_lossy(&reply.body)).ok_or_else(unclear)?;
        let has_stopped = self.version == Version::V4 && outcomes.last().is_some_and(|last| !last.status.is_success());
        let is_whole = outcomes.len() == changes.len() || outcomes.len() < changes.len() && has_stopped;
        if is_whole { Ok(outcomes) } else { Err(unclear()) }
    }

    /// A token expires with its session, and a request that is refused for that has changed nothing.
    fn with_token(&self, call: Call) -> Result<Reply, Verdict> {
        let send = || {
            let call = match &*self.token.lock() {
                Some(token) => call.clone().header_of(CSRF, token.expose()).map_err(Verdict::Failed)?,
                None => call.clone(),
            };
            self.service.client.send(call).map_err(Verdict::from)
        };
        let reply = send()?;
        let wants_token = reply.header(CSRF).is_some_and(|word| word.eq_ignore_ascii_case("required"));
        if reply.status != StatusCode::FORBIDDEN || !wants_token {
            return Ok(reply);
        }
        self.prepare().map_err(|error| Verdict::Failed(error.to_string()))?;
        send()
    }
}

/// Of a spooled row, each as it was written.
fn members(row: &str) -> IndexMap<String, &RawValue> {
    serde_json::from_str(row).unwrap_or_default()
}

fn keeping(row: &str, keeps: impl Fn(&String, &RawValue) -> bool) -> String {
    let mut members = members(row);
    members.retain(|name, value| name != PATH && keeps(name, value));
    serde_json::to_string(&members).unwrap_or_default()
}

fn unaddressed(row: usize) -> Refusal {
    let reason = "its key is NULL, or no GUID where the service has one".to_owned();
    Refusal { row, column: None, value: None, reason, place: None }
}

fn verdict(Outcome { status, body }: &Outcome) -> Verdict {
    Verdict::of(*status, format!("the service answered {status}: {}", fault::explain(body).as_ref().unwrap_or(body)))
}

impl Courier for Writer {
    fn encode(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<Vec<Refusal>> {
        let columns = self.columns.iter().zip(batch.columns());
        let columns: Vec<_> = columns.map(|(it, array)| (&it.name, Values::new(array, &it.ty, self.version))).collect();
        let key: Vec<Printer> = self.key.iter().map(|at| Printer::plain(batch.column(*at))).collect();
        let mut refused = Vec::new();
        for row in 0..batch.num_rows() {
            let mut members: Map<_, _> =
                columns.iter().map(|(name, values)| ((*name).clone(), values.at(row))).collect();
            if !key.is_empty() {
                let Some(path) = self.path(&key, row) else {
                    refused.push(unaddressed(row));
                    continue;
                };
                members.insert(PATH.to_owned(), path.into());
            }
            out.extend(Value::from(members).to_string().bytes().chain([b'\n']));
        }
        Ok(refused)
    }

    fn encode_deletes(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<Vec<Refusal>> {
        let key: Vec<Printer> = self.key.iter().map(|at| Printer::plain(batch.column(*at))).collect();
        let mut refused = Vec::new();
        for row in 0..batch.num_rows() {
            match self.path(&key, row) {
                Some(path) => out.extend(serde_json::json!({GONE: path}).to_string().bytes().chain([b'\n'])),
                None => refused.push(unaddressed(row)),
            }
        }
        Ok(refused)
    }

    fn takes_deletes(&self) -> bool {
        !self.key.is_empty()
    }

    fn batch_rows(&self) -> usize {
        self.service.client.batch_rows()
    }

    fn is_idempotent(&self) -> bool {
        !self.key.is_empty()
    }

    fn prepare(&self) -> Result<()> {
        *self.token.lock() = self.service.csrf_token()?;
        Ok(())
    }

    fn deliver(&self, rows: &[&str]) -> Answer {
        let append = || self.send(&rows.iter().map(|row| self.insert(row)).collect::<Vec<_>>());
        let verdicts = match self.key[..] {
            [] => append().map(|outcomes| outcomes.iter().map(verdict).collect()),
            _ => self.upsert(rows),
        };
        verdicts.map_or_else(Answer::All, Answer::Each)
    }
}
