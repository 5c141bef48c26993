//! Which objects a comparison is about.

use thalweg_connectors::datastore::Pattern;
use thalweg_dsl::{fold, same_name};

use crate::SyncStatus;

#[derive(Debug, Clone, Default)]
pub struct SyncScope {
    /// Datastores, and patterns for objects with or without their datastore. Either kind is all if none is given.
    pub patterns: Vec<String>,
    /// All if none is given.
    pub statuses: Vec<SyncStatus>,
    /// Also the objects that the catalog lacks.
    pub all: bool,
    /// Suggests a type for each target column that is narrower than its input, whether or not that has changed.
    pub types: bool,
}

impl SyncScope {
    pub(super) fn wants_new(&self) -> bool {
        self.all || self.statuses.contains(&SyncStatus::New)
    }

    pub(super) fn takes(&self, status: SyncStatus) -> bool {
        (self.statuses.is_empty() || self.statuses.contains(&status)) && (status != SyncStatus::New || self.wants_new())
    }

    /// The patterns for the objects of one of the `datastores`, or for the sources of the flow of this name.
    pub(super) fn patterns_for(&self, group: &str, datastores: &[String]) -> Vec<Pattern> {
        let is_datastore = |word: &str| datastores.iter().any(|name| same_name(name, word));
        let (named, patterns): (Vec<_>, Vec<_>) = self.patterns.iter().partition(|word| is_datastore(word));
        if !named.is_empty() && !named.iter().any(|name| same_name(name, group)) {
            return Vec::new();
        }
        if patterns.is_empty() {
            return vec![Pattern::all()];
        }
        let own = |pattern: &String| match pattern.split_once('.') {
            Some((first, rest)) if fold(first) == fold(group) || first == "*" => {
                vec![Pattern::new(rest), Pattern::new(pattern)]
            }
            Some((first, _)) if named.is_empty() && is_datastore(first) => Vec::new(),
            _ => vec![Pattern::new(pattern)],
        };
        patterns.into_iter().flat_map(own).collect()
    }
}
