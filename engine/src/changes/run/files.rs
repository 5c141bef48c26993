//! The files of a change log that were read. A file is known by its content, and its stamp spares reading that again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use thalweg_connectors::file::FileSource;

use crate::Result;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Consumed {
    pub digests: BTreeSet<String>,
    /// Of the files that were there, by name.
    stamps: BTreeMap<String, String>,
}

impl Consumed {
    /// Takes in the source's files, and gives the positions of the new ones.
    pub fn take(&mut self, source: &FileSource) -> Result<Vec<usize>> {
        let listed = source.listed();
        let is_known = |at: &usize| {
            listed[*at].stamp.is_some() && self.stamps.get(&*listed[*at].name) == listed[*at].stamp.as_ref()
        };
        let unknown: Vec<usize> = (0..listed.len()).filter(|at| !is_known(at)).collect();
        let digests = source.digests(&unknown)?;
        self.stamps = listed.into_iter().filter_map(|file| Some((file.name.to_string(), file.stamp?))).collect();
        Ok(unknown
            .into_iter()
            .zip(digests)
            .filter_map(|(at, digest)| self.digests.insert(digest).then_some(at))
            .collect())
    }
}
