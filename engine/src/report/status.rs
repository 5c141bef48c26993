//! How one thing stands to its counterpart: an object to the catalog, or a working file to the deployed one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SyncStatus {
    New,
    Existing,
    Modified,
    Deleted,
    /// It could not be compared.
    Error,
}

impl SyncStatus {
    pub const ALL: [Self; 5] = [Self::New, Self::Existing, Self::Modified, Self::Deleted, Self::Error];
}

impl fmt::Display for SyncStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

impl FromStr for SyncStatus {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|status| status.to_string().eq_ignore_ascii_case(word.trim()));
        found.ok_or("choose from new, existing, modified, deleted and error")
    }
}
