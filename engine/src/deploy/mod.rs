//! The version of a project that the scheduler runs, and how working files get there.

mod store;

use std::path::Path;

use crate::project::Files;
use crate::{Project, Result};
use store::Store;

impl Project {
    /// The version that the scheduler runs: the last deployment or, before the first, the working files.
    pub fn deployed(&self) -> Result<Self> {
        match Store::existing(&self.root)?.map(|store| store.latest()).transpose()?.flatten() {
            Some(version) => self.at_version(version),
            None => Ok(self.over(Files::in_folder(&self.root), None)),
        }
    }

    /// A deployment, whatever has been deployed since.
    pub fn at_version(&self, version: u32) -> Result<Self> {
        let texts = Store::holding(&self.root, version)?.texts(version)?;
        Ok(self.over(Files::only(&self.root, texts), Some(version)))
    }
}

/// Puts a catalog object that a run has imported into the version that ran.
pub(crate) fn amend(root: &Path, version: u32, path: &Path, text: &str) -> Result<()> {
    Store::holding(root, version)?.amend(version, path, text)
}
