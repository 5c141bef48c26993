//! Which of one task's windows runs next.

use std::collections::BTreeMap;
use std::path::PathBuf;

use thalweg_dsl::task::Schedule;

use super::calendar::{self, Moment};
use super::ledger::{Ledger, Window, WindowState};
use crate::Result;

pub struct Queue {
    pub file: PathBuf,
    pub schedule: Schedule,
    pub ledger: Ledger,
    /// Where the next new window starts. `None` if no more are to be made.
    pub frontier: Option<Moment>,
    /// For one pass: no window is made that is due later.
    pub horizon: Option<Moment>,
    /// Its task is gone, or has no schedule any more.
    pub is_retired: bool,
    /// By their start, as are the running ones.
    waiting: BTreeMap<Moment, Turn>,
    running: BTreeMap<Moment, Turn>,
}

#[derive(Clone)]
struct Turn {
    window: Window,
    /// `None` if it only holds up the later ones, until somebody asks for it.
    at: Option<Moment>,
    /// In a row, in this round of tries.
    failures: u32,
    /// It waits for no earlier window.
    is_by_hand: bool,
}

/// How an attempt ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Succeeded,
    Failed,
    /// Trying again by itself would not help: it has a mistake, or was cancelled.
    Stopped,
}

impl Queue {
    pub fn new(file: PathBuf, schedule: Schedule, ledger: Ledger, horizon: Option<Moment>) -> Self {
        let (waiting, running) = Default::default();
        Self { file, schedule, ledger, frontier: None, horizon, is_retired: false, waiting, running }
    }

    /// Takes up what earlier schedulers left. One that stays leaves a failed window alone if no other waits for it.
    pub fn with_unfinished(mut self) -> Result<Self> {
        for window in self.ledger.unfinished(false)? {
            let is_given_up = window.state == WindowState::Failed && window.attempts > self.schedule.retries;
            if !is_given_up || self.horizon.is_some() || self.schedule.after_previous {
                self.add(window, false);
            }
        }
        Ok(self)
    }

    pub fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// Whether a window that waits here is under way there, as it is if the task was renamed meanwhile.
    pub fn waits_for(&self, other: &Self) -> bool {
        let is_same =
            |turn: &Turn| self.waiting.get(&turn.window.start).is_some_and(|own| own.window.id == turn.window.id);
        other.running.values().any(is_same)
    }

    /// Takes up the windows that somebody has asked for since.
    pub fn take_requested(&mut self) -> Result<()> {
        self.ledger.unfinished(true)?.into_iter().for_each(|window| self.add(window, true));
        Ok(())
    }

    pub fn add(&mut self, window: Window, is_by_hand: bool) {
        if !self.running.contains_key(&window.start) {
            let is_by_hand = is_by_hand && window.attempts > 0;
            self.waiting.insert(window.start, Turn { window, at: Some(Moment::MIN_UTC), failures: 0, is_by_hand });
        }
    }

    /// The window to start now, which then counts as running.
    pub fn next(&mut self, now: Moment) -> Result<Option<Window>> {
        if !self.has_room() {
            return Ok(None);
        }
        let ready = self.unblocked().find(|turn| turn.at.is_some_and(|at| at <= now)).map(|turn| turn.window.start);
        let is_due = self.next_due().is_some_and(|due| due <= now);
        let turn = match (ready, &mut self.frontier) {
            (Some(start), _) => self.waiting.remove(&start),
            (None, Some(frontier)) if is_due => (self.ledger.open(&self.schedule, frontier)?).map(|window| Turn {
                window,
                at: None,
                failures: 0,
                is_by_hand: false,
            }),
            _ => None,
        };
        Ok(turn.map(|turn| self.running.entry(turn.window.start).or_insert(turn).window.clone()))
    }

    /// When [`Self::next`] will have a window, if no running one ends before.
    pub fn wakes_at(&self) -> Option<Moment> {
        self.unblocked().filter_map(|turn| turn.at).chain(self.next_due()).min().filter(|_| self.has_room())
    }

    /// Tells when the window has its next retry, if it has one left.
    pub fn ended(&mut self, start: Moment, ending: Ending, now: Moment) -> Option<Moment> {
        let mut turn = self.running.remove(&start).filter(|_| ending != Ending::Succeeded)?;
        turn.window.attempts += 1;
        turn.failures += 1;
        let retry = calendar::retry(&self.schedule, turn.failures, now).filter(|_| ending == Ending::Failed);
        turn.at = retry;
        if retry.is_none() {
            // As if `schedule --once` were called for each window that falls due.
            (turn.at, turn.failures) = (calendar::due(&self.schedule, now).filter(|_| self.horizon.is_none()), 0);
        }
        if retry.is_some() || self.schedule.after_previous {
            self.waiting.insert(start, turn);
        }
        retry
    }

    fn has_room(&self) -> bool {
        !self.is_retired && self.running.len() < self.schedule.max_concurrency
    }

    fn unblocked(&self) -> impl Iterator<Item = &Turn> {
        let oldest = self.waiting.keys().next().into_iter().chain(self.running.keys().next()).min().copied();
        let is_free =
            move |turn: &&Turn| !self.schedule.after_previous || turn.is_by_hand || Some(turn.window.start) == oldest;
        self.waiting.values().filter(is_free)
    }

    fn next_due(&self) -> Option<Moment> {
        let frontier = self.frontier?;
        let is_held_up = self.waiting.keys().chain(self.running.keys()).any(|start| *start < frontier);
        let due =
            calendar::due(&self.schedule, frontier).filter(|due| self.horizon.is_none_or(|horizon| *due <= horizon));
        due.filter(|_| !(self.schedule.after_previous && is_held_up))
    }
}
