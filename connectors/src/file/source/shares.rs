//! A source's files, laid end to end, as the line along which it is shared out.

use super::FileSource;
use super::units::SMALL_FILE_BYTES;
use crate::file::input::{Content, Input};
use crate::format::Origin;
use crate::share::{Divisible, Share, Slice};
use crate::{Request, Result, Units};

impl FileSource {
    pub(super) fn is_stored(&self) -> bool {
        self.files.iter().all(|file| matches!(file.content, Content::Local(..) | Content::Object(_)))
    }

    /// Each file with the positions where it starts and ends. An empty one takes room too, so that someone reads it.
    fn laid_out(&self) -> impl Iterator<Item = (&Input, u64, u64)> {
        self.files.iter().scan(0u64, |end, file| {
            let start = *end;
            *end = start.saturating_add(file.stored_size().unwrap_or_default().max(1));
            Some((file, start, *end))
        })
    }

    /// A share that starts within a file does not know its lines' numbers.
    fn can_slice(&self, file: &Input) -> bool {
        let is_large = file.stored_size().is_some_and(|size| size > SMALL_FILE_BYTES);
        is_large && !file.is_compressed() && self.reader.reads_slices() && !self.origins.contains(&Origin::Line)
    }
}

impl Divisible for FileSource {
    fn identity(&self) -> String {
        self.files.iter().map(|file| format!("{:?} {}\n", file.name(), file.version())).collect()
    }

    fn check_unchanged(&self) -> Result<()> {
        self.files.iter().try_for_each(Input::check_unchanged)
    }

    fn extent(&self) -> u64 {
        self.laid_out().last().map_or(0, |(_, _, end)| end)
    }

    fn boundary(&self, at: u64) -> u64 {
        let around = self.laid_out().find(|(_, _, end)| *end >= at);
        around.filter(|(file, _, _)| !self.can_slice(file)).map_or(at, |(_, _, end)| end)
    }

    fn read_share(&self, request: &Request, share: &Share) -> Result<Units> {
        let (from, to) = (share.positions.start, share.positions.end);
        let touched = self.laid_out().enumerate().filter(|(_, (_, start, end))| *start < to && from < *end);
        let files = touched.map(|(index, (file, start, end))| {
            let slice = (start < from || to < end).then(|| Slice {
                start: from.saturating_sub(start),
                end: (to < end).then_some(to - start),
                share: share.clone(),
            });
            (index, file.sliced(slice))
        });
        self.read_files(files, request)
    }
}
