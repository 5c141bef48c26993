//! The calls of a run that change something in a web service.

use std::sync::OnceLock;

use parking_lot::Mutex;
use thalweg_connectors::datastore::web::Journal;

use crate::Result;

#[derive(Default)]
pub struct Calls {
    /// Set only for a real run.
    journals: OnceLock<Mutex<Vec<Journal>>>,
    withheld: Mutex<Vec<String>>,
}

impl Calls {
    pub fn allow(&self) {
        self.journals.get_or_init(Mutex::default);
    }

    pub fn are_allowed(&self) -> bool {
        self.journals.get().is_some()
    }

    pub fn withhold(&self, step: &str) {
        let note = format!("`{step}` would change something, so it was not called; its reply's columns are NULL");
        self.withheld.lock().push(note);
    }

    pub fn notes(&self) -> Vec<String> {
        self.withheld.lock().clone()
    }

    /// Takes the journal of a step that has made all of its calls.
    pub fn keep(&self, journal: Journal) {
        self.journals.get_or_init(Mutex::default).lock().push(journal);
    }

    /// After the commit: the next run makes its calls anew.
    pub fn close(&self) -> Result<()> {
        let journals = self.journals.get().map(|journals| std::mem::take(&mut *journals.lock()));
        Ok(journals.into_iter().flatten().try_for_each(Journal::close)?)
    }
}
