//! Has shares worked on, and takes their results in order. Nothing of a share counts until its receipt has arrived, so
//! one that is done again repeats nothing.

use std::sync::Arc;
use std::time::Duration;

use arrow::buffer::Buffer;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use thalweg_connectors::share::{Seam, Share};

use super::ballista::{Job, Link};
use super::order::{Order, Work};
use super::reply::{Fault, Kind, Message, Receipt, garbled};
use crate::plan::Store;
use crate::run::{Run, StepId};
use crate::{Error, RefusedRow, Result};

/// How often a share is done, if its executor is lost before the client has the result.
const ATTEMPTS: usize = 3;
/// Shares that wait at the scheduler or on an executor's disk.
const AHEAD_PER_EXECUTOR: usize = 3;
/// Shares that are fetched at once.
const FETCHED_AHEAD: usize = 2;

#[derive(Clone)]
pub struct Assignment {
    pub work: Arc<Work>,
    pub number: usize,
    pub share: Share,
}

struct Fetched {
    assignment: Assignment,
    messages: Store,
    /// Those of the messages, but for the receipt.
    kinds: Vec<Kind>,
    receipt: Receipt,
}

pub fn parts(assignments: Vec<Assignment>, link: Arc<Link>, run: Arc<Run>) -> BoxStream<'static, Result<Buffer>> {
    let (runner, fetcher) = (link.clone(), (link.clone(), run.clone()));
    let done = stream::iter(assignments).map(move |assignment| {
        let link = runner.clone();
        SpawnedTask::spawn(async move { (assignment.run(&link).await, assignment) })
    });
    let fetched = done.buffered(AHEAD_PER_EXECUTOR * link.executors()).map(move |done| {
        let (link, run) = fetcher.clone();
        SpawnedTask::spawn(async move {
            let (job, assignment) = done?;
            assignment.fetch(job?, &link, &run).await
        })
    });
    let start = (fetched.buffered(FETCHED_AHEAD).boxed(), None::<Seam>, link, run);
    let shares = stream::try_unfold(start, |(mut fetched, before, link, run)| async move {
        let Some(next) = fetched.next().await else { return Ok::<_, Error>(None) };
        let mut next = next??.following(before.as_ref(), &link, &run).await?;
        let seam = next.settle(before.as_ref(), &run)?;
        let parts = next.positions(Kind::Part).into_iter().map(move |at| next.message(at).map(|part| part.bytes));
        Ok(Some((stream::iter(parts), (fetched, seam, link, run))))
    });
    shares.try_flatten().boxed()
}

impl Assignment {
    async fn run(&self, link: &Link) -> Result<Job> {
        link.run(&Order { work: &*self.work, number: self.number, share: self.share.clone() }.encode()?).await
    }

    async fn fetch(&self, mut job: Job, link: &Link, run: &Run) -> Result<Fetched> {
        for _ in 1..ATTEMPTS {
            match self.fetch_once(&job, run).await {
                Ok(fetched) => return Ok(fetched),
                Err(_) => job = self.run(link).await?,
            }
        }
        self.fetch_once(&job, run).await
    }

    async fn fetch_once(&self, job: &Job, run: &Run) -> Result<Fetched> {
        let (mut messages, mut kinds) = (Store::new(run.memory.clone()), Vec::new());
        let mut arriving = job.fetch().await?;
        while let Some(message) = arriving.try_next().await? {
            if message.kind == Kind::Receipt {
                return Ok(Fetched { assignment: self.clone(), messages, kinds, receipt: message.parse()? });
            }
            kinds.push(message.kind);
            messages.push(vec![message.batch()?])?;
        }
        Err(garbled("it ends before its receipt"))
    }
}

impl Fetched {
    fn positions(&self, kind: Kind) -> Vec<usize> {
        (0..self.kinds.len()).filter(|at| self.kinds[*at] == kind).collect()
    }

    fn message(&self, at: usize) -> Result<Message> {
        Message::of(&self.messages.read(at)?[0])
    }

    /// The share as it is when it starts where the one before it ended. It is done again if it guessed otherwise.
    async fn following(self, before: Option<&Seam>, link: &Link, run: &Run) -> Result<Self> {
        let first_row = before.map(|seam| seam.offset);
        let follows = |fetched: &Self| fetched.receipt.seams.start.as_ref().map(|seam| seam.offset) == first_row;
        if follows(&self) {
            return Ok(self);
        }
        let mut assignment = self.assignment;
        assignment.share.first_row = first_row;
        let again = assignment.fetch(assignment.run(link).await?, link, run).await?;
        match follows(&again) || again.receipt.fault.is_some() {
            true => Ok(again),
            false => Err(garbled("it does not start where the share before it ended")),
        }
    }

    /// Takes in its counts, refused rows and error. Gives the seam at its end.
    fn settle(&mut self, before: Option<&Seam>, run: &Run) -> Result<Option<Seam>> {
        let Receipt { counts, seams, fault } = std::mem::take(&mut self.receipt);
        let step = |name: &str| run.tallies().position(|(step, _)| step.name == name).unwrap_or_default();
        let line = |file: &str, line| line + before.filter(|seam| *seam.file == *file).map_or(0, |seam| seam.line - 1);
        for (name, counts, seconds) in counts {
            let tally = run.tally(StepId(step(&name)));
            tally.counters().iter().zip(counts).for_each(|(counter, count)| counter.add(count));
            tally.clock.add(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        }
        let reject = |mut row: RefusedRow| {
            row.line = row.file.as_ref().zip(row.line).map(|(file, counted)| line(file, counted));
            run.reject(StepId(step(&row.step)), &row)
        };
        for at in self.positions(Kind::Rejects) {
            self.message(at)?.parse::<Vec<RefusedRow>>()?.into_iter().try_for_each(reject)?;
        }
        match fault {
            None => Ok(seams.end.map(|seam| Seam { line: line(&seam.file, seam.line), ..seam })),
            Some(Fault::Refused(row)) => {
                Err(reject(row.clone()).err().unwrap_or(Fault::Refused(row).error(step, line)))
            }
            Some(fault) => Err(fault.error(step, line)),
        }
    }
}
