//! Compares the catalog with the datastores, tells what each difference touches, and repairs the flows.
//!
//! ```text
//! Survey (known and live objects) + Outline (what each flow's names are bound to) --> Comparison --choices--> Repair
//! ```

mod dialect;
mod difference;
mod entry;
mod headers;
mod impact;
mod outline;
mod proposal;
mod repair;
mod scope;
mod scripts;
mod survey;
mod types;
mod unattended;

use std::sync::Arc;

use serde::Serialize;

pub use difference::Change;
pub use impact::Impact;
pub use proposal::Proposal;
pub use repair::{Repair, SyncChoices};
pub use scope::SyncScope;
pub use types::TypeSuggestion;
pub(crate) use unattended::unattended;

use crate::{Error, Options, Project, Result, SyncStatus};
use entry::Entry;
use impact::Impacts;
use outline::Outline;
use survey::Survey;

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// By datastore and name. Sources of files come last.
    pub objects: Vec<ComparedObject>,
    /// For each column or object that is gone, the likeliest first.
    pub renames: Vec<Proposal>,
    pub types: Vec<TypeSuggestion>,
    /// Why whole datastores could not be asked. Their objects have the status Error.
    #[serde(skip)]
    pub failures: Vec<Error>,
    #[serde(skip)]
    survey: Arc<Survey>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ComparedObject {
    /// For a source of files, the flow's name.
    pub datastore: String,
    pub name: String,
    pub kind: String,
    pub status: SyncStatus,
    pub error: Option<String>,
    pub differences: Vec<Change>,
}

impl Project {
    /// Connects to the datastores, and changes nothing.
    pub fn compare(&self, options: &Options, scope: &SyncScope) -> Result<Comparison> {
        Survey::take(self, options, scope, None).and_then(Comparison::of).map_err(|error| options.mask.error(error))
    }
}

impl Comparison {
    fn of(survey: Survey) -> Result<Self> {
        let Survey { project, options, scope, outlines, .. } = &survey;
        let modified = || survey.chosen().filter(|entry| entry.status == SyncStatus::Modified);
        let mut live = Vec::new();
        if modified().next().is_some() {
            let files = modified().map(Entry::live_file).collect::<Result<Vec<_>>>()?;
            live = Outline::of_all(&project.with_files(files.into_iter().flatten()), options);
        }
        let (before, after) = (Impacts::new(&survey, outlines), Impacts::new(&survey, &live));
        let compared = |entry: &Entry| {
            let mut differences = entry.differences.clone();
            for change in &mut differences {
                change.impact.extend(if change.is_addition() { &after } else { &before }.of(entry, change));
            }
            let (datastore, name, mut error) = (entry.group.clone(), entry.name.clone(), entry.error.clone());
            let places = differences.iter_mut().flat_map(|it| &mut it.impact).flat_map(|it| &mut it.through);
            places.chain(&mut error).for_each(|text| options.mask.hide(text));
            ComparedObject { datastore, name, kind: entry.kind().to_owned(), status: entry.status, error, differences }
        };
        Ok(Self {
            objects: survey.chosen().map(compared).collect(),
            renames: survey.chosen().flat_map(|entry| proposal::of(&survey, entry)).collect(),
            types: types::suggest(&survey, if live.is_empty() && scope.types { outlines } else { &live }),
            failures: survey.failures.iter().map(|failure| options.mask.error(failure.clone())).collect(),
            survey: Arc::new(survey),
        })
    }

    /// Whether anything is other than the catalog and the flows expect.
    pub fn has_drift(&self) -> bool {
        !self.types.is_empty() || self.objects.iter().any(|object| object.status != SyncStatus::Existing)
    }
}
