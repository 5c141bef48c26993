//! The load of a single file. It writes nothing before it has to, so a run without news costs no copy of the old rows.

use std::sync::Arc;

use parking_lot::Mutex;

use super::checkpoints::Checkpoints;
use super::stage::{Stage, ended};
use super::{FileLoad, Files};
use crate::file::input::Input;
use crate::{Encoder, Load, Result};

pub struct Single {
    pub files: Arc<Files>,
    /// The file whose rows stay, unless it is written anew.
    pub old: Option<Input>,
    state: Mutex<State>,
    /// A pipe or a device has none.
    checkpoints: Option<Checkpoints>,
}

enum State {
    Untouched(Box<dyn Stage>),
    Writing(Box<FileLoad>),
    Failed,
}

impl Single {
    pub fn new(files: Arc<Files>, stage: Box<dyn Stage>, old: Option<Input>, checkpoints: Option<Checkpoints>) -> Self {
        Self { files, old, state: Mutex::new(State::Untouched(stage)), checkpoints }
    }

    /// Begins the new file without the old rows.
    pub fn rewrite(&self) -> Result<()> {
        self.with_load(false, |_| Ok(()))
    }

    /// The new file, which starts with the old rows if it has yet to begin and `keeps_rows`.
    fn with_load<T>(&self, keeps_rows: bool, work: impl FnOnce(&FileLoad) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        *state = match std::mem::replace(&mut *state, State::Failed) {
            State::Untouched(stage) if keeps_rows => {
                State::Writing(Box::new(self.files.begin(stage, self.old.clone())?))
            }
            State::Untouched(stage) => State::Writing(Box::new(self.files.begin_anew(stage, self.old.as_ref())?)),
            begun => begun,
        };
        if let State::Writing(load) = &*state { work(load) } else { Err(self.files.failed(ended())) }
    }
}

impl Load for Single {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        self.with_load(true, Load::encoder)
    }

    fn add_packed(&self, part: &[u8]) -> Result<()> {
        self.with_load(true, |load| load.add_packed(part))
    }

    fn can_carry(&self) -> bool {
        self.checkpoints.is_some()
    }

    fn checkpoint(&mut self, name: &str) -> Result<Option<u64>> {
        self.checkpoints.as_mut().map_or(Ok(None), |kept| kept.get(name)).map_err(|cause| self.files.failed(cause))
    }

    fn may_have_lost(&mut self, name: &str, number: u64) -> Result<bool> {
        let lost = self.checkpoints.as_mut().map_or(Ok(false), |kept| kept.may_have_lost(name, number));
        lost.map_err(|cause| self.files.failed(cause))
    }

    fn carry(&mut self, name: &str, number: u64) -> Result<()> {
        self.checkpoints.iter_mut().for_each(|kept| kept.carry(name, number));
        Ok(())
    }

    fn is_known_empty(&mut self) -> Result<bool> {
        Ok(self.old.is_none())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        if self.old.is_none() {
            self.rewrite()?;
        }
        let (state, mut checkpoints) = (self.state.into_inner(), self.checkpoints);
        let checkpoints =
            checkpoints.take_if(|kept| kept.carries() || matches!(state, State::Writing(_)) && kept.passes_on());
        match state {
            State::Untouched(_turn) => {
                checkpoints.map_or(Ok(()), |kept| kept.write(None)).map_err(|cause| self.files.failed(cause))
            }
            State::Writing(load) => FileLoad { old: self.old, ..*load }.publish(checkpoints),
            State::Failed => Err(self.files.failed(ended())),
        }
    }
}
