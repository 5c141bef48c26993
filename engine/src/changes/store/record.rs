//! A subscription in its stored form.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_connectors::changes::Position;
use thalweg_connectors::datastore::Object;
use thalweg_connectors::file;
use thalweg_dsl::flow::{self as syntax, Source};
use thalweg_dsl::{Name, fold};

use super::{Renames, Request, Terms};
use crate::changes::watermark::Window;
use crate::datastore::{Endpoint, short_hash};
use crate::{Flow, Options};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// The subscriber's name, which is also used at the source.
    pub name: String,
    /// The name under which the target carries its number. It follows from the source alone, so that a target tells of a
    /// subscription whose state is gone.
    pub checkpoint: String,
    pub source: Endpoint,
    pub target: Endpoint,
    pub id: String,
    pub by: String,
    /// The flow that ran it last.
    pub owner: Owner,
    pub feed: Option<FeedPlace>,
    /// One for each time that `sync` has followed any.
    pub renames: Vec<Renames>,
    /// What the user has asked of the next run.
    pub wish: Option<Wish>,
    /// It follows one that was deleted, whose number the target may still carry.
    pub forgets_target: bool,
    /// Why the last run could not go on.
    pub stopped: Option<String>,
    /// The marks of changes that a failed run may have sent to a web service.
    pub doubts: Vec<Attachment>,
    pub current: Option<State>,
    pub next: Option<Next>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wish {
    Reset,
    Keep,
    /// The subscription is gone, and what the target carries means nothing any more.
    Forget,
}

/// A state that holds once the target carries its number.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Next {
    pub state: State,
    pub request: Request,
    /// Unless the user has wished for something since.
    pub grants_wish: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub number: u64,
    pub terms: Terms,
    /// For people.
    pub position: String,
    /// The target has at least so many rows.
    pub rows_held: u64,
    /// Whether it began with `start: now`, so that the target may have rows which it never saw.
    pub is_partial: bool,
    /// The types of the key and the order in the marks.
    pub types: Vec<String>,
    /// The marks of the keys that were passed on, the oldest first.
    pub roll: Vec<Attachment>,
    /// The marks of the rows that were read last, the sum of their digests, and the types from which those were made.
    pub digests: Option<Attachment>,
    pub sum: i64,
    pub digested: String,
    pub window: Window,
    pub files: Option<Attachment>,
    pub feed: Option<Position>,
    pub rejected: Option<Rejected>,
    /// How many of the record's renames its names have followed.
    pub renames: usize,
}

/// The changes that were rejected, with the name and type of each column.
pub type Rejected = (Attachment, Vec<(String, String)>);

/// A file in the subscription's folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub file: String,
    pub rows: u64,
    pub bytes: u64,
}

/// Enough to reach a change feed when its flow is gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FeedPlace {
    pub datastore: String,
    pub object: Object,
    pub key: Vec<usize>,
    pub additive: Vec<usize>,
}

impl Record {
    pub const FORMAT: u32 = 1;
    pub const NEWER: u32 = Self::FORMAT + 1;

    pub fn new(flow: &str, source_name: &str, source: &Endpoint, target: &Endpoint, id: &str) -> Self {
        let word = |name: &str, most| {
            let words = name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            words.chars().take(most).collect::<String>()
        };
        // Two projects may read one source.
        let own = &uuid::Uuid::new_v4().simple().to_string()[..8];
        Self {
            format: Self::FORMAT,
            name: format!("{}_{}_{own}", word(flow, 26), word(source_name, 14)),
            checkpoint: short_hash(&[&source.address, &source.names[0], id]),
            source: source.clone(),
            target: target.clone(),
            id: id.to_owned(),
            ..Self::default()
        }
    }

    pub fn joins(&self, source: &Endpoint, target: &Endpoint) -> bool {
        self.source.is(source) && self.target.is(target)
    }

    pub fn is_forgotten(&self) -> bool {
        self.wish == Some(Wish::Forget)
    }

    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        let states = self.current.iter().chain(self.next.as_ref().map(|next| &next.state));
        states.flat_map(State::attachments).chain(&self.doubts)
    }

    /// A number that no earlier commit has carried, even if the state was restored.
    pub fn next_number(&self, now: DateTime<Utc>) -> u64 {
        now.timestamp_micros().unsigned_abs().max(self.current.as_ref().map_or(0, |state| state.number + 1))
    }
}

impl State {
    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.roll.iter().chain(&self.digests).chain(&self.files).chain(self.rejected.as_ref().map(|(rows, _)| rows))
    }

    /// With its terms after as many of these renames as the flow has followed, which is all unless `now` shows fewer.
    pub fn renamed(self, renames: &[Renames], now: &Terms) -> Self {
        let mut stages = vec![self.terms];
        renames.iter().skip(self.renames).for_each(|renames| stages.push(stages[stages.len() - 1].renamed(renames)));
        let fits = |terms: &Terms| terms.capture == now.capture && terms.change_to(now).is_none();
        let followed = stages.iter().rposition(fits).unwrap_or(stages.len() - 1);
        Self { terms: stages.swap_remove(followed), renames: self.renames + followed, ..self }
    }
}

/// A flow, and its source and target as they are written there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub flow: String,
    /// From the project's root.
    pub file: String,
    pub configuration: Option<String>,
    pub written: String,
}

impl Owner {
    pub fn of(flow: &Flow, syntax: &syntax::Flow, options: &Options) -> Self {
        let file = std::path::absolute(&flow.file).unwrap_or_default();
        Self {
            flow: flow.name().to_owned(),
            file: file::resolved(flow.project.root(), &file.to_string_lossy()),
            configuration: options.configuration.clone(),
            written: Self::written(syntax),
        }
    }

    /// The same for a flow that was renamed, moved or given other steps.
    pub fn written(flow: &syntax::Flow) -> String {
        let object = |datastore: &Name, object: &str| fold(&format!("{}.{object}", datastore.value));
        let place = |source: &Source| match source {
            Source::File(files) => files.file.value.clone(),
            Source::Object(read) => object(&read.datastore, &read.object),
            Source::Sql(read) => object(&read.datastore, ""),
            Source::Flow(nested) => nested.flow.value.clone(),
            _ => String::new(),
        };
        let sources = || flow.sources.iter().filter_map(|(_, source)| source.as_ref());
        let source = sources().find(|source| source.changes().is_some());
        let id = source.and_then(|source| Some(source.changes()?.id.as_ref()?.value.as_str()));
        let source = source.or_else(|| sources().find(|source| matches!(source, Source::Flow(_))));
        let target = flow.target.as_ref().and_then(|target| match (&target.datastore, &target.object) {
            (Some(datastore), Some(name)) => Some(object(datastore, name)),
            _ => Some(target.file.as_ref()?.value.clone()),
        });
        short_hash(&[&source.map_or("none".into(), place), &target.unwrap_or_default(), id.unwrap_or_default()])
    }
}
