//! `thalweg subscriptions`

use chrono::{DateTime, Utc};
use thalweg_engine::{Project, Request, Subscription, printable};

use super::runs::local;
use crate::arguments::{Folder, Variables};
use crate::error::{Error, Result};
use crate::summary::duration;
use crate::table::{Column, table};
use crate::terminal::{self, GOOD, number};

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Subscriptions {
    #[command(subcommand)]
    action: Option<Action>,

    #[command(flatten)]
    list: List,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List subscriptions with their position, age and backlog (the default)
    List(List),
    /// Show what each run of a subscription received
    #[command(alias = "show")]
    Requests(Requests),
    /// Have the next run load everything again
    Reset(Chosen),
    /// Have the next run go on from its position, although the flow or the target has changed
    Keep(Chosen),
    /// End a subscription, also at its source
    Delete(Delete),
}

#[derive(Debug, clap::Args)]
struct Which {
    /// A subscription's name, flow, file, source or target; `*` is any text, and `?` one character
    #[arg(value_name = "PATTERN")]
    pattern: Option<String>,

    /// Only those whose flow is gone
    #[arg(long)]
    orphans: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    folder: Folder,
}

#[derive(Debug, clap::Args)]
struct List {
    #[command(flatten)]
    which: Which,

    /// Do not ask the sources for their backlog
    #[arg(long)]
    offline: bool,

    #[command(flatten)]
    variables: Variables,
}

#[derive(Debug, clap::Args)]
struct Requests {
    #[command(flatten)]
    which: Which,

    /// How many requests to show, the newest first
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: usize,
}

#[derive(Debug, clap::Args)]
struct Chosen {
    #[command(flatten)]
    which: Which,

    /// Each that matches, if there are several
    #[arg(long)]
    all: bool,
}

#[derive(Debug, clap::Args)]
struct Delete {
    #[command(flatten)]
    chosen: Chosen,

    /// Leave the source alone, which then keeps any slot or queue
    #[arg(long)]
    forget: bool,

    #[command(flatten)]
    variables: Variables,
}

impl Subscriptions {
    pub fn execute(self) -> Result {
        match self.action.unwrap_or(Action::List(self.list)) {
            Action::List(list) => list.execute(),
            Action::Requests(requests) => requests.execute(),
            Action::Reset(chosen) => {
                chosen.each("Reset", "its next run loads everything again", Project::reset_subscription)
            }
            Action::Keep(chosen) => {
                chosen.each("Kept", "its next run goes on from its position", Project::keep_subscription)
            }
            Action::Delete(Delete { chosen, forget, variables }) => {
                let options = variables.options();
                chosen.each("Deleted", "its flow would start anew", |project, it| {
                    project.delete_subscription(it, !forget, &options).map_err(|error| options.mask.error(error))
                })
            }
        }
    }
}

impl Which {
    fn find(&self) -> Result<(Project, Vec<Subscription>)> {
        // A flow's file leads to its project, as it does for `run`.
        let flow = self
            .pattern
            .iter()
            .find_map(|path| thalweg_engine::Flow::open(path).ok().filter(|flow| !flow.name().is_empty()));
        let project = flow.as_ref().map_or_else(|| self.folder.project(), |flow| Ok(flow.project().clone()))?;
        let mut found = match &flow {
            Some(flow) => flow.subscriptions()?,
            None => project.subscriptions(self.pattern.as_deref().unwrap_or("*"))?,
        };
        found.retain(|subscription| subscription.orphan || !self.orphans);
        Ok((project, found))
    }

    fn at_least_one(&self, may_be_many: bool) -> Result<(Project, Vec<Subscription>)> {
        match self.find()? {
            (_, found) if found.is_empty() => Err(Error::NoSubscription),
            (_, found) if found.len() > 1 && !may_be_many => {
                Err(Error::ManySubscriptions(found.into_iter().map(|it| it.name).collect()))
            }
            found => Ok(found),
        }
    }
}

impl Chosen {
    fn each(
        self,
        done: &str,
        effect: &str,
        change: impl Fn(&Project, &Subscription) -> thalweg_engine::Result<()>,
    ) -> Result {
        let (project, found) = self.which.at_least_one(self.all)?;
        for subscription in &found {
            change(&project, subscription)?;
            terminal::tell(format!("{GOOD}{done}{GOOD:#} {}: {effect}", printable(&subscription.name)));
        }
        if self.which.json { terminal::json(&Vec::from_iter(found.iter().map(|it| &it.name))) } else { Ok(()) }
    }
}

impl List {
    fn execute(self) -> Result {
        let ((project, mut found), options) = (self.which.find()?, self.variables.options());
        for subscription in found.iter_mut().filter(|_| !self.offline) {
            if let Err(error) = project.ask_backlog(subscription, &options).map_err(|error| options.mask.error(error)) {
                terminal::note(&format!("the backlog of {} is not known: {error}", subscription.name));
            }
        }
        if self.which.json {
            return terminal::json(&found);
        }
        if found.is_empty() {
            terminal::tell("There is no such subscription. The first run of a flow with `changes` makes one.");
            return Ok(());
        }
        let column = |name, cell: fn(&Subscription) -> String| Column::new(name, found.iter().map(cell));
        terminal::show(table([
            column("subscriber", |it| it.name.clone()),
            column("flow", |it| if it.orphan { format!("{} (gone)", it.flow) } else { it.flow.clone() }),
            column("source", |it| it.source.clone()),
            column("target", |it| it.target.clone()),
            column("id", |it| it.id.clone().unwrap_or_default()),
            column("by", |it| it.by.clone()),
            column("state", |it| it.state.to_string()),
            column("position", |it| it.position.clone().unwrap_or_default()),
            column("age", |it| it.last_run.map(age).unwrap_or_default()).right(),
            column("backlog", |it| it.backlog.clone().unwrap_or("unknown".to_owned())).right(),
            column("rejected", |it| if it.rejected == 0 { String::new() } else { number(it.rejected) }).right(),
        ]))?;
        for Subscription { name, cause, orphan, .. } in &found {
            cause.iter().for_each(|cause| terminal::note(&format!("{name} has stopped: {cause}")));
            if *orphan {
                terminal::note(&format!(
                    "{name} is an orphan: its flow is gone; `thalweg subscriptions delete {name}` ends it"
                ));
            }
        }
        Ok(())
    }
}

impl Requests {
    fn execute(self) -> Result {
        let (project, found) = self.which.at_least_one(false)?;
        let mut requests = project.requests(&found[0].name)?;
        requests.truncate(self.limit);
        if self.which.json {
            return terminal::json(&requests);
        }
        let column = |name, cell: fn(&Request) -> String| Column::new(name, requests.iter().map(cell));
        terminal::show(table([
            column("time", |it| local(it.at)),
            column("kind", |it| it.kind.to_string()),
            column("took", |it| duration(it.seconds)).right(),
            column("rows copied", |it| number(it.rows_copied)).right(),
            column("rows calculated", |it| number(it.rows_calculated)).right(),
            column("deletes", |it| number(it.rows_deleted)).right(),
            column("rejected", |it| number(it.rows_rejected)).right(),
            column("bytes", |it| number(it.bytes)).right(),
            column("packages", |it| number(it.packages)).right(),
            column("position", |it| it.position.clone()),
        ]))
    }
}

fn age(since: DateTime<Utc>) -> String {
    match (Utc::now() - since).num_seconds().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} d", seconds / 86_400),
    }
}
