//! Feeds a plan's rows to the target. Every load mode is written here, once, for all targets.
//!
//! One thread holds the target and may wait for it. The lanes read, compare and encode.

mod compare;
mod divided;
mod edit;
mod input;
mod merge;
mod old;
mod packed;
mod replicate;
mod rewrite;
mod send;
mod spared;
mod surrogate;
mod verify;
mod write;

use std::sync::Arc;

use futures::StreamExt;
use thalweg_connectors::datastore::Destination;
use thalweg_connectors::{Load, Transaction, crash_point};
use thalweg_dsl::flow::Mode;
use tokio::runtime::Handle;
use tokio::sync::watch;

pub use send::send;
use spared::Spared;
pub use verify::verify;
use write::Encoding;

use crate::assemble::Compiled;
use crate::changes::Subscribed;
use crate::datastore::Connection;
use crate::plan::Slot;
use crate::plan::lanes::Exec;
use crate::plan::order::{self, Collector};
use crate::run::{Run, StepId};
use crate::steps::target::{Loading, Place};
use crate::{Changes, Error, Event, Options, Report, Result};

/// A target that has all rows, and has yet to commit them.
pub struct Staged {
    pub load: Box<dyn Load>,
    /// Unless the target only takes rows.
    pub changes: Option<Changes>,
    /// With whether the load changes the target.
    subscribed: Option<(Box<Subscribed>, bool)>,
}

enum Begun {
    Table(Box<dyn Transaction>),
    Stream(Box<dyn Load>),
}

impl Staged {
    fn new(load: Box<dyn Load>, changes: Option<Changes>) -> Self {
        Self { load, changes, subscribed: None }
    }

    /// Also imports a table that the load has made. Adds a note if that fails, since the rows are loaded by then.
    pub fn commit(self, place: &Place, report: &mut Report) -> Result<()> {
        if let Some((subscribed, touched)) = self.subscribed {
            subscribed.commit(self.load, touched, report)?;
        } else {
            crash_point("load-staged");
            report.notes.extend(self.load.commit_with_notes()?);
            crash_point("load-committed");
        }
        let Some((Connection { store: Some(store), catalog, .. }, name)) = &place.created else { return Ok(()) };
        let import = || store.describe(name)?.map_or(Ok(()), |object| catalog.save(&object));
        report.notes.extend(import().err().map(not_imported));
        Ok(())
    }
}

pub fn not_imported(error: Error) -> String {
    format!("the catalog was not brought up to date: {error}")
}

pub async fn stage(compiled: &Compiled, run: &Arc<Run>, options: &Options) -> Result<Staged> {
    let (caller, _waits) = watch::channel(());
    let guarded = compiled.sources.iter().filter(|opened| !opened.may_be_empty).map(|opened| opened.step).collect();
    let loader = Loader {
        loading: compiled.load.clone(),
        run: run.clone(),
        options: options.clone(),
        guarded,
        caller,
        replicating: None,
    };
    let replication = compiled.replication.clone();
    let stage = move || match replication {
        Some(replication) => loader.replicate(&replication),
        None => loader.fill(loader.begin()?),
    };
    tokio::task::spawn_blocking(stage).await?
}

struct Loader {
    loading: Loading,
    run: Arc<Run>,
    options: Options,
    /// The sources that may not empty the target.
    guarded: Vec<StepId>,
    /// Closed once nobody waits for the load any more.
    caller: watch::Sender<()>,
    replicating: Option<replicate::Replicating>,
}

impl Loader {
    fn begin(&self) -> Result<Begun> {
        let place = &self.loading.place;
        let waiting = || self.options.tell(Event::Waiting { target: place.shown.clone() });
        Ok(match place.destination.as_ref().ok_or_else(|| self.failed("its location lacks a value"))? {
            Destination::Table(table) => Begun::Table(table.begin(&waiting)?),
            Destination::Stream(target) => Begun::Stream(target.begin(&waiting)?),
        })
    }

    /// From now on, a rejected row keeps its old one from being deleted as missing.
    fn spare(&self) {
        if let Some(spared) = Spared::of(&self.loading) {
            self.run.spared.get_or_init(|| Box::new(spared));
        }
    }

    fn fill(&self, target: Begun) -> Result<Staged> {
        let Loading { merge, mode, .. } = &self.loading;
        let mut transaction = match target {
            Begun::Table(transaction) => transaction,
            Begun::Stream(load) => return self.write_flow(&*load).map(|_| Staged::new(load, None)),
        };
        self.spare();
        crash_point("load-begun");
        let changes = match merge {
            Some(merge) => self.merge(merge, &mut *transaction)?,
            None => {
                let rows_deleted = if *mode == Mode::Replace { transaction.clear()? } else { 0 };
                crash_point("load-deleted");
                Changes { rows_deleted, rows_inserted: self.write_flow(&*transaction)?, ..Changes::default() }
            }
        };
        self.guard_against_emptying(&changes)?;
        Ok(Staged::new(transaction, Some(changes)))
    }

    /// The flow's rows, with at least the written columns, any tag, and `more`.
    fn flow_rows(&self, more: Option<&Slot>) -> Result<Exec> {
        self.loading
            .rows
            .plan
            .build(self.loading.written.iter().chain(&self.loading.tag).chain(more).cloned().collect(), &self.run)
    }

    /// Runs the lanes, and waits for each of their parts.
    fn collect<C: Collector>(
        &self,
        rows: &Exec,
        start: impl Fn() -> Result<C>,
    ) -> impl Iterator<Item = Result<C::Part>> {
        let mut parts = order::collect(rows, &self.run.context, start);
        std::iter::from_fn(move || self.wait(parts.next()).unwrap_or_else(|cancelled| Some(Err(cancelled))))
    }

    /// Fails as soon as nobody waits for the load any more.
    fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        Handle::current().block_on(async {
            tokio::select! {
                biased;
                () = self.caller.closed() => Err(Error::Cancelled),
                done = work => Ok(done),
            }
        })
    }

    fn guard_against_emptying(&self, changes: &Changes) -> Result<()> {
        if changes.rows_deleted == 0 || self.run.tally(self.loading.step).rows_out.get() > 0 {
            return Ok(());
        }
        let held_none =
            |step: &&StepId| self.run.tally(**step).rows_in.get() + self.run.tally(**step).pruned.get() == 0;
        if let Some(source) = self.guarded.iter().find(held_none) {
            return Err(self.failed(format!(
                "the source `{}` has no rows, which would empty the target; if that is meant, give it `empty: allow`",
                self.run.name(*source)
            )));
        }
        if self.loading.mode == Mode::Replace && self.run.tallies().any(|(_, tally)| tally.rejected.get() > 0) {
            return Err(self.failed("no row is left after the rejects, which would empty the target; mend those rows"));
        }
        Ok(())
    }

    fn failed(&self, cause: impl Into<String>) -> Error {
        cannot_load(&self.loading.place.shown, cause)
    }
}

fn cannot_load(target: &str, cause: impl Into<String>) -> Error {
    Error::Failed { what: format!("cannot load {target}"), cause: cause.into() }
}
