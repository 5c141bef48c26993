//! The files of a change log that were read. A file is known by its content, and its stamp spares reading that again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use thalweg_connectors::file::{FileSource, Listed};

use super::Subscribed;
use crate::Result;
use crate::changes::capture::Method;
use crate::changes::reading::Reading;
use crate::changes::store::RequestKind;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Consumed {
    pub digests: BTreeSet<String>,
    /// The files that were there, by name.
    listed: BTreeMap<String, Known>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Known {
    stamp: String,
    bytes: u64,
    inode: Option<u64>,
}

impl Consumed {
    /// Takes in the source's files. Gives the position of each new one, with how many of its bytes were read before it grew.
    pub fn take(&mut self, source: &FileSource) -> Result<Vec<(usize, u64)>> {
        let listed = source.listed();
        let is_known =
            |file: &Listed| self.listed.get(&*file.name).is_some_and(|old| Some(&old.stamp) == file.stamp.as_ref());
        let unknown: Vec<(usize, u64)> =
            listed.iter().enumerate().filter(|(_, file)| !is_known(file)).map(|(at, file)| (at, file.bytes)).collect();
        let digests = unknown.iter().zip(source.digests(&unknown)?);
        let mut new: BTreeMap<usize, u64> =
            digests.filter_map(|((at, _), digest)| self.digests.insert(digest).then_some((*at, 0))).collect();

        // A log that is rotated has another name by now.
        let sizes: HashMap<u64, u64> = self.listed.values().filter_map(|old| Some((old.inode?, old.bytes))).collect();
        let starts = new.keys().flat_map(|at| {
            let Listed { name, inode, bytes, .. } = &listed[*at];
            let old =
                [self.listed.get(&**name).map(|old| old.bytes), inode.and_then(|inode| sizes.get(&inode).copied())];
            old.into_iter().flatten().filter(move |old| (1..*bytes).contains(old)).map(move |old| (*at, old))
        });
        let starts = Vec::from_iter(BTreeSet::from_iter(starts));
        let digests = starts.iter().zip(source.digests(&starts)?);
        new.extend(digests.filter(|(_, digest)| self.digests.contains(digest)).map(|(start, _)| *start));

        let known =
            |Listed { name, stamp, bytes, inode }| Some((name.to_string(), Known { stamp: stamp?, bytes, inode }));
        self.listed = listed.into_iter().filter_map(known).collect();
        Ok(Vec::from_iter(new))
    }
}

impl Subscribed {
    /// Confines the reading to the new files of a log, and counts them. Also tells whether anything is left to read.
    pub(super) fn choose_files(&self, reading: &mut Reading) -> Result<(Option<(Consumed, usize)>, bool)> {
        let capture = self.capture();
        let Method::Log(source) = &capture.method else { return Ok((None, true)) };
        let known = self.earlier().and_then(|old| old.files.as_ref());
        let mut consumed: Consumed = known.map(|known| self.folder.value(known)).transpose()?.unwrap_or_default();
        let Some(source) = source else {
            // Files that were read may be taken away.
            let are_gone = capture.lacks_files && self.kind != RequestKind::Full;
            return Ok((are_gone.then_some((consumed, 0)), !are_gone));
        };
        let new = consumed.take(source)?;
        let count = new.len();
        reading.source = Some(source.only(new));
        Ok((Some((consumed, count)), count > 0))
    }
}
