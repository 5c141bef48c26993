//! The scheduler's loop: start what is due, wait, and take in what has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use chrono::TimeDelta;
use thalweg_dsl::fold;
use tokio::task::JoinSet;

use super::calendar::{self, Moment};
use super::launch::Attempt;
use super::ledger::{self, Ledger};
use super::queue::{Ending, Queue};
use super::{News, Pass, Scheduler, webhook};
use crate::task::point::declined;
use crate::{Error, Result, Task};

/// How often a scheduler that stays looks for changed tasks, and for windows that another process has asked for.
const LOOK_AROUND: TimeDelta = TimeDelta::seconds(5);

pub struct Dispatcher<'a> {
    scheduler: &'a Scheduler,
    /// None stands for all.
    files: Vec<PathBuf>,
    horizon: Option<Moment>,
    /// By the task's folded name.
    queues: BTreeMap<String, Queue>,
    running: JoinSet<(String, Attempt)>,
    alarms: JoinSet<Result<()>>,
    /// The troubles that were told, and still hold.
    told: BTreeSet<String>,
    /// Somebody may have asked for a window.
    is_asked: bool,
    pass: Pass,
}

impl<'a> Dispatcher<'a> {
    pub fn new(scheduler: &'a Scheduler, files: &[PathBuf], horizon: Option<Moment>) -> Self {
        let (queues, running, alarms, told, pass) = Default::default();
        Self { scheduler, files: files.to_vec(), horizon, queues, running, alarms, told, is_asked: true, pass }
    }

    pub async fn pass(mut self, again: Option<Moment>) -> Result<Pass> {
        let mut troubles = self.read_tasks().await?;
        if self.queues.is_empty() {
            return Err(troubles
                .pop()
                .unwrap_or_else(|| declined("no task of this project has a schedule", "Give one a `schedule`.")));
        }
        for trouble in troubles {
            self.pass.first_error.get_or_insert(trouble.clone());
            self.scheduler.tell(News::Trouble(trouble));
        }
        if let Some(moment) = again {
            for queue in self.queues.values_mut() {
                *queue = Queue::new(queue.file.clone(), queue.schedule.clone(), queue.ledger.clone(), self.horizon);
                queue.add(queue.ledger.start_over(moment, false)?, true);
            }
        }
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.is_stopped() {
            outcome = self.start_due();
            match self.wakes_at() {
                None if self.running.is_empty() => break,
                wake => self.wait(wake).await,
            }
        }
        self.wind_down().await;
        outcome.and_then(|()| if self.is_stopped() { Err(Error::Cancelled) } else { Ok(self.pass) })
    }

    /// Only a task that was named, and cannot be scheduled at the start, ends it with an error.
    pub async fn serve(mut self) -> Result<()> {
        let (mut looked, mut troubles) = (self.scheduler.clock.now(), self.read_tasks().await?);
        if !self.files.is_empty()
            && let Some(trouble) = troubles.pop()
        {
            return Err(trouble);
        }
        while !self.is_stopped() {
            // Not after each window, or one whose failure the store cannot take would start again at once.
            let asked = std::mem::take(&mut self.is_asked);
            let requested = self.queues.values_mut().filter(|_| asked).try_for_each(Queue::take_requested);
            let trouble = requested.and_then(|()| self.start_due()).err();
            // A store that fails is not asked again at once.
            let wake = self.wakes_at().filter(|_| trouble.is_none()).unwrap_or(Moment::MAX_UTC);
            self.tell_new(troubles.iter().chain(&trouble));
            self.wait(Some(wake.min(looked + LOOK_AROUND))).await;
            let now = self.scheduler.clock.now();
            if (now - looked).abs() >= LOOK_AROUND {
                self.is_asked = true;
                (looked, troubles) = (now, self.read_tasks().await.unwrap_or_else(|trouble| vec![trouble]));
            }
        }
        self.wind_down().await;
        Ok(())
    }

    fn is_stopped(&self) -> bool {
        self.scheduler.options.cancel.is_cancelled()
    }

    fn tell_new<'e>(&mut self, troubles: impl Iterator<Item = &'e Error>) {
        let told = std::mem::take(&mut self.told);
        for trouble in
            troubles.filter(|trouble| self.told.insert(trouble.to_string()) && !told.contains(&trouble.to_string()))
        {
            self.scheduler.tell(News::Trouble(trouble.clone()));
        }
    }

    /// Brings the queues in line with the tasks in force, and gives the reasons why some have none.
    async fn read_tasks(&mut self) -> Result<Vec<Error>> {
        let (project, files) = (self.scheduler.project.clone(), self.files.clone());
        let read = move || {
            let project = project.in_force()?;
            let files = if files.is_empty() { project.files_of_kind("task") } else { files };
            Ok::<_, Error>(files.iter().map(|file| project.task(file)).collect::<Vec<_>>())
        };
        let (tasks, mut present) = (tokio::task::spawn_blocking(read).await??, BTreeSet::new());
        let take =
            |task: Result<Task>| task.and_then(|task| self.take_in(&task)).map(|name| present.extend(name)).err();
        let troubles = tasks.into_iter().filter_map(take).collect();
        self.queues.retain(|name, queue| {
            queue.is_retired = !present.contains(name);
            !queue.is_retired || queue.is_running()
        });
        Ok(troubles)
    }

    /// Gives its queue's name, if it has a schedule.
    fn take_in(&mut self, task: &Task) -> Result<Option<String>> {
        let Some(schedule) = task.schedule() else {
            return match () {
                () if !task.diagnostics.is_empty() => Err(Error::Mistakes(task.diagnostics.clone())),
                () if self.files.is_empty() => Ok(None),
                () => Err(declined(
                    &format!("{} has no `schedule`", task.file),
                    "Give it one, or start it with `thalweg run`.",
                )),
            };
        };
        let Scheduler { store, options, clock, .. } = self.scheduler;
        let (name, ledger) = (fold(task.name()), Ledger::new(store, task.name()));
        let frontier = ledger
            .enter(task, schedule, options, || calendar::first_start(schedule, clock.now(), self.horizon.is_some()))?;
        let mut queue = match self.queues.remove(&name) {
            Some(queue) => queue,
            None => Queue::new(task.file.clone().into(), schedule.clone(), ledger, self.horizon).with_unfinished()?,
        };
        // It is taken in at a later look, when that window has ended.
        if self.queues.values().any(|other| queue.waits_for(other)) {
            return Ok(None);
        }
        (queue.file, queue.schedule, queue.frontier) = (task.file.clone().into(), schedule.clone(), Some(frontier));
        self.queues.insert(name.clone(), queue);
        Ok(Some(name))
    }

    fn start_due(&mut self) -> Result<()> {
        let now = self.scheduler.clock.now();
        for (name, queue) in &mut self.queues {
            while let Some(window) = queue.next(now)? {
                let (scheduler, name, file) = (self.scheduler.clone(), name.clone(), queue.file.clone());
                self.running.spawn(async move { (name, scheduler.run_window(file, window).await) });
            }
        }
        Ok(())
    }

    fn wakes_at(&self) -> Option<Moment> {
        self.queues.values().filter_map(Queue::wakes_at).min()
    }

    async fn wait(&mut self, wake: Option<Moment>) {
        let Scheduler { clock, asked, options, .. } = self.scheduler;
        tokio::select! {
            Some(Ok((name, attempt))) = self.running.join_next() => self.ended(&name, attempt),
            Some(Ok(Err(trouble))) = self.alarms.join_next() => self.scheduler.tell(News::Trouble(trouble)),
            () = clock.sleep_until(wake.unwrap_or(Moment::MAX_UTC)) => {}
            () = asked.notified() => self.is_asked = true,
            () = options.cancel.cancelled() => {}
        }
    }

    async fn wind_down(&mut self) {
        while let Some(ended) = self.running.join_next().await {
            ended.into_iter().for_each(|(name, attempt)| self.ended(&name, attempt));
        }
        let alarms = std::mem::take(&mut self.alarms).join_all().await;
        alarms.into_iter().filter_map(Result::err).for_each(|trouble| self.scheduler.tell(News::Trouble(trouble)));
    }

    fn ended(&mut self, name: &str, Attempt { task, window, report, error }: Attempt) {
        let is_cancelled = matches!(error, Some(Error::Cancelled));
        let ending = match &error {
            None => Ending::Succeeded,
            Some(Error::Mistakes(_) | Error::Declined { .. } | Error::Cancelled) => Ending::Stopped,
            Some(_) => Ending::Failed,
        };
        let retry =
            self.queues.get_mut(name).and_then(|queue| queue.ended(window.start, ending, self.scheduler.clock.now()));
        // The next scheduler goes on with it, as after a kill.
        if is_cancelled
            && self.is_stopped()
            && let Err(trouble) = ledger::requeue(&self.scheduler.store, window.id)
        {
            self.scheduler.tell(News::Trouble(trouble));
        }
        self.pass.succeeded += u64::from(error.is_none());
        if let Some(error) = error.as_ref().filter(|_| retry.is_none()) {
            self.pass.failed += 1;
            self.pass.first_error.get_or_insert(error.clone());
            if let Some(task) = task.filter(|_| !is_cancelled) {
                let (window, options) = (window.clone(), self.scheduler.options.clone());
                self.alarms.spawn_blocking(move || webhook::tell_failure(&task, &window, &options));
            }
        }
        self.scheduler.tell(News::Ended { window, report, error, retry });
    }
}
