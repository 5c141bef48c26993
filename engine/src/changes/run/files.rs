//! The files of a change log that were read. A file is known by its content, and its stamp spares reading that again.

use std::collections::{BTreeMap, BTreeSet};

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
    /// The stamp and size of each file that was there, by name.
    stamps: BTreeMap<String, (String, u64)>,
    /// The name of the one that was read last.
    last: String,
}

impl Consumed {
    /// Takes in the source's files, and gives the positions of the new ones.
    pub fn take(&mut self, source: &FileSource, listed: &[Listed]) -> Result<Vec<usize>> {
        let is_known =
            |file: &Listed| self.stamps.get(&*file.name).is_some_and(|(old, _)| Some(old) == file.stamp.as_ref());
        let unknown: Vec<(usize, u64)> =
            listed.iter().enumerate().filter(|(_, file)| !is_known(file)).map(|(at, file)| (at, file.bytes)).collect();
        let digests = unknown.iter().zip(source.digests(&unknown)?);
        let new: Vec<usize> =
            digests.filter_map(|((at, _), digest)| self.digests.insert(digest).then_some(*at)).collect();
        self.stamps =
            listed.iter().filter_map(|file| Some((file.name.to_string(), (file.stamp.clone()?, file.bytes)))).collect();
        new.last().inspect(|at| self.last = listed[**at].name.to_string());
        Ok(new)
    }

    /// A file that still starts as it did, and after which another was read.
    fn grown<'a>(&self, source: &FileSource, listed: &'a [Listed]) -> Result<Option<&'a str>> {
        let start = |(at, file): (usize, &Listed)| {
            let (_, bytes) = self.stamps.get(&*file.name)?;
            (*bytes < file.bytes && *file.name != self.last).then_some((at, *bytes))
        };
        let starts: Vec<(usize, u64)> = listed.iter().enumerate().filter_map(start).collect();
        let mut digests = starts.iter().zip(source.digests(&starts)?);
        Ok(digests.find(|(_, digest)| self.digests.contains(digest)).map(|((at, _), _)| &*listed[*at].name))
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
        let listed = source.listed();
        let grown = consumed.grown(source, &listed)?;
        if capture.order.is_empty()
            && let Some(name) = grown
        {
            return Err(self.failed(format!(
                "{name} has grown since a later file was read, and without an `order` its old rows would undo that one's; \
                 move its new rows to a file of their own, or run `thalweg subscriptions reset {}`",
                self.record.name
            )));
        }
        let mut new = consumed.take(source, &listed)?;
        if let Some(first) = listed.iter().position(|file| Some(&*file.name) == grown) {
            // Its old rows must lose their ties with later files again, as they do in a full load.
            let mut all = Consumed::default();
            let later = all.take(source, &listed)?;
            new.retain(|at| *at < first);
            new.extend(later.into_iter().filter(|at| *at >= first));
            consumed.last = all.last;
        }
        let count = new.len();
        reading.source = Some(source.only(new));
        Ok((Some((consumed, count)), count > 0))
    }
}
