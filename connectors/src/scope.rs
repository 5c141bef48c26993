//! What connectors must remember across threads, and only for as long as a check or a run lasts.
//!
//! A thread does not know which run it works for, so each thing is noted in all scopes that are open. A process in
//! which nothing runs holds nothing.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::file::Network;

static OPEN: Mutex<Vec<Weak<Memory>>> = Mutex::new(Vec::new());

/// Open until its last clone is dropped.
#[derive(Clone)]
pub struct Scope {
    _memory: Arc<Memory>,
}

#[derive(Default)]
pub(crate) struct Memory {
    /// A driver or a server may quote one in any message.
    pub secrets: Mutex<BTreeSet<Arc<str>>>,
    /// The SQLite files that are a source, under whatever datastore's name.
    pub sqlite_sources: Mutex<BTreeSet<PathBuf>>,
    /// Keeps the connections alive between requests.
    pub network: Mutex<Option<Arc<Network>>>,
}

impl Default for Scope {
    fn default() -> Self {
        let (memory, mut open) = (Arc::default(), OPEN.lock());
        open.retain(|memory| memory.strong_count() > 0);
        open.push(Arc::downgrade(&memory));
        Self { _memory: memory }
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scope")
    }
}

pub(crate) fn open() -> Vec<Arc<Memory>> {
    OPEN.lock().iter().filter_map(Weak::upgrade).collect()
}

/// For what must not be forgotten. A caller that has no scope gets one for the life of the process.
pub(crate) fn note(mut add: impl FnMut(&Memory)) {
    let mut scopes = open();
    if scopes.is_empty() {
        std::mem::forget(Scope::default());
        scopes = open();
    }
    scopes.iter().for_each(|memory| add(memory));
}
