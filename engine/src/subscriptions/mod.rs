//! A project's subscriptions, as a user sees and steers them.

mod renamed;
mod source;

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;
use thalweg_connectors::datastore::Pattern;

pub use renamed::{Renamed, renamed};

use crate::changes::store::{Folder, Owner, Record, Request, Wish};
use crate::{Error, Flow, Options, Project, Result};

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Subscription {
    /// The subscriber's name, by which a change feed knows it too.
    pub name: String,
    /// The flow that has it, or had it last.
    pub flow: String,
    pub file: String,
    pub source: String,
    pub target: String,
    pub id: Option<String>,
    pub by: String,
    pub state: SubscriptionState,
    /// Why it has stopped.
    pub cause: Option<String>,
    pub position: Option<String>,
    /// When its last successful run began.
    pub last_run: Option<DateTime<Utc>>,
    /// The rejected changes that each run offers again.
    pub rejected: u64,
    /// Whether no flow of the project has this source and target any more.
    pub orphan: bool,
    /// What waits at the source, once [`Project::ask_backlog`] has found out.
    pub backlog: Option<String>,
    #[serde(skip)]
    folder: Folder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SubscriptionState {
    Active,
    /// Its first run has not ended.
    Starting,
    /// Its position no longer holds.
    Stopped,
    /// The next run loads everything again.
    Reset,
    /// The next run goes on from its position, whatever has changed.
    Kept,
}

impl fmt::Display for SubscriptionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Project {
    /// Those whose name, flow, file, source or target matches, by name. It connects to nothing.
    pub fn subscriptions(&self, pattern: &str) -> Result<Vec<Subscription>> {
        let (pattern, mut all) = (Pattern::new(pattern.trim_start_matches("./")), Folder::all(&self.root, "")?);
        all.retain(|(_, record)| !record.is_forgotten());
        let flows = if all.is_empty() { Vec::new() } else { self.owners() };
        let mut found = all
            .into_iter()
            .map(|(folder, record)| Subscription::new(folder, record, &flows))
            .collect::<Result<Vec<_>>>()?;
        found.retain(|it| {
            [&it.name, &it.flow, &it.file, &it.source, &it.target].iter().any(|name| pattern.matches(name))
        });
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    /// What the runs of the subscription with this name have received, the newest first.
    pub fn requests(&self, name: &str) -> Result<Vec<Request>> {
        let found = Folder::all(&self.root, "")?.into_iter().find(|(_, record)| record.name == name);
        found.map_or(Ok(Vec::new()), |(folder, _)| folder.requests(usize::MAX))
    }

    /// Has the next run load everything again.
    pub fn reset_subscription(&self, subscription: &Subscription) -> Result<()> {
        subscription.change(|record| record.wish_for(Wish::Reset))
    }

    /// Has the next run go on from the stored position, although the target or the flow has changed.
    pub fn keep_subscription(&self, subscription: &Subscription) -> Result<()> {
        subscription.change(|record| match record.current {
            Some(_) => record.wish_for(Wish::Keep),
            None => {
                Err(subscription
                    .failed("it has no position to keep; `thalweg subscriptions reset` loads everything again"))
            }
        })
    }

    /// Ends it, and with `at_source` also its slot or its subscription in SAP. The flow's next run is a first one.
    pub fn delete_subscription(&self, subscription: &Subscription, at_source: bool, options: &Options) -> Result<()> {
        subscription.change(|record| {
            if at_source {
                self.end_feed(subscription, record, options)?;
            }
            // The target still carries its number, which must not stop the next run.
            let Record { format, source, target, id, .. } = std::mem::take(record);
            *record = Record { format, source, target, id, wish: Some(Wish::Forget), ..Record::default() };
            Ok(())
        })
    }

    /// Of the working files, and of the deployed ones.
    fn owners(&self) -> Vec<Owner> {
        let of_flow = |flow: Flow| Some(Owner::of(&flow, flow.syntax.as_ref()?, &Options::default()));
        let of_project = |project: &Self| {
            let flows = project.files_of_kind("flow").into_iter().filter_map(|path| project.flow(&path).ok());
            flows.filter_map(of_flow).collect::<Vec<_>>()
        };
        [Some(self.clone()), self.deployed().ok().filter(|it| it.version.is_some())]
            .iter()
            .flatten()
            .flat_map(of_project)
            .collect()
    }
}

impl Flow {
    /// One for each source and target that it has run with.
    pub fn subscriptions(&self) -> Result<Vec<Subscription>> {
        let file = self.syntax.as_ref().map(|syntax| Owner::of(self, syntax, &Options::default()).file);
        let mut all = self.project.subscriptions("*")?;
        all.retain(|subscription| Some(&subscription.file) == file.as_ref());
        Ok(all)
    }
}

impl Subscription {
    fn new(folder: Folder, record: Record, flows: &[Owner]) -> Result<Self> {
        let alike = || flows.iter().filter(|flow| flow.written == record.owner.written);
        let owner = alike().find(|flow| flow.file == record.owner.file).or_else(|| alike().next());
        let state = match (record.wish, &record.stopped, &record.current) {
            (Some(Wish::Reset), ..) => SubscriptionState::Reset,
            (Some(Wish::Keep), None, _) => SubscriptionState::Kept,
            (_, Some(_), _) => SubscriptionState::Stopped,
            (_, _, None) => SubscriptionState::Starting,
            _ => SubscriptionState::Active,
        };
        let Owner { flow, file, .. } = owner.unwrap_or(&record.owner).clone();
        let current = record.current.as_ref();
        Ok(Self {
            position: current.map(|state| state.position.clone()),
            rejected: current.and_then(|state| state.rejected.as_ref()).map_or(0, |(rows, _)| rows.rows),
            last_run: folder.requests(1)?.first().map(|request| request.at),
            orphan: owner.is_none(),
            name: record.name,
            source: record.source.shown,
            target: record.target.shown,
            id: Some(record.id).filter(|id| !id.is_empty()),
            by: record.by,
            cause: record.stopped,
            backlog: None,
            flow,
            file,
            state,
            folder,
        })
    }

    fn change(&self, change: impl FnOnce(&mut Record) -> Result<()>) -> Result<()> {
        let _turn = self.folder.take_turn(|| Err(self.failed("a run is using it; try again when that has ended")))?;
        let mut record = self.record()?;
        change(&mut record)?;
        self.folder.write(&record)?;
        if record.is_forgotten() {
            self.folder.forget();
        }
        Ok(())
    }

    fn record(&self) -> Result<Record> {
        self.folder
            .read()?
            .filter(|record| record.name == self.name)
            .ok_or_else(|| self.failed("it was deleted meanwhile"))
    }

    fn failed(&self, cause: &str) -> Error {
        Error::Failed { what: format!("cannot change the subscription {}", self.name), cause: cause.to_owned() }
    }
}

impl Record {
    fn wish_for(&mut self, wish: Wish) -> Result<()> {
        (self.wish, self.stopped) = (Some(wish), None);
        self.next.iter_mut().for_each(|next| next.grants_wish = false);
        Ok(())
    }
}
