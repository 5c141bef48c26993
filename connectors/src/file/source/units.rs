//! A source's files as units: a large file is cut by its format, and small ones are packed together.

use std::iter::{self, Peekable};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::vec;

use crate::file::input::{Content, Input, Pool};
use crate::format::{Reader, Scan};
use crate::{Block, Error, Result, Unit, Units};

pub const SMALL_FILE_BYTES: u64 = 512 << 10;
const PACK_BYTES: u64 = 8 << 20;
const PACK_FILES: usize = 512;
/// The objects of a pack are fetched all at once.
const PACK_OBJECTS: usize = 32;

pub fn cut(mut files: Vec<Input>, reader: Arc<dyn Reader>, scan: Arc<Scan>) -> Units {
    let pool = Pool::default();
    files.iter_mut().for_each(|file| file.pool = Some(pool.clone()));
    let mut files = files.into_iter().peekable();
    let reading = Reading { reader, scan };
    let by_file = iter::from_fn(move || {
        let pack = next_pack(&mut files);
        match pack.is_empty() {
            true => Some(reading.large(files.next()?)),
            false => Some(Box::new(iter::once(Ok(reading.clone().packed(pack))))),
        }
    });
    Box::new(by_file.flatten())
}

fn next_pack(files: &mut Peekable<vec::IntoIter<Input>>) -> Vec<Input> {
    let (mut pack, mut bytes) = (Vec::new(), 0);
    while let Some(file) = files.next_if(|file| file.size().is_some_and(|size| size <= SMALL_FILE_BYTES)) {
        let most = if matches!(file.content, Content::Object(_)) { PACK_OBJECTS } else { PACK_FILES };
        bytes += file.size().unwrap_or_default();
        pack.push(file);
        if bytes >= PACK_BYTES || pack.len() >= most {
            break;
        }
    }
    pack
}

#[derive(Clone)]
struct Reading {
    reader: Arc<dyn Reader>,
    scan: Arc<Scan>,
}

impl Reading {
    fn large(&self, file: Input) -> Units {
        let units = flatten(self.reader.read(&file, &self.scan));
        let size = file.stored_size().unwrap_or_default();
        let bytes = file.slice().map_or(size, |slice| slice.end.unwrap_or(size) - slice.start);
        let file = Arc::new(Watched { uncounted: bytes.into(), file });
        Box::new(units.map(move |unit| {
            let (file, at_end) = (file.clone(), file.clone());
            let blocks = unit.map_err(|error| file.explain(error))?.map(move |block| file.pass(block));
            let check = iter::once_with(move || at_end.file.check_unchanged().err().map(Err));
            Ok(Box::new(blocks.chain(check.flatten())) as Unit)
        }))
    }

    /// Each file is opened on the lane, read whole and closed before the next.
    fn packed(self, files: Vec<Input>) -> Unit {
        let fetch = |file: &Input| match &file.content {
            Content::Object(object) => Some(object.fetch(0..object.size())),
            _ => None,
        };
        let fetches: Vec<_> = files.iter().map(fetch).collect();
        Box::new(files.into_iter().zip(fetches).flat_map(move |(mut file, fetch)| {
            let mut uncounted = file.stored_size().unwrap_or_default();
            let bytes = fetch.map_or_else(|| file.stored_ranges()?.get(0..uncounted), |fetch| fetch.wait());
            let units = file.check_unchanged().and_then(|()| {
                file.content = Content::Memory(bytes.map_err(|cause| file.failed(cause))?);
                self.reader.read(&file, &self.scan)
            });
            let blocks = flatten(units).flat_map(flatten);
            blocks.map(move |block| Ok(Block { bytes: std::mem::take(&mut uncounted), ..block? }))
        }))
    }
}

/// The items, or the error as the only one.
pub(super) fn flatten<T: Send + 'static>(
    items: Result<Box<dyn Iterator<Item = Result<T>> + Send>>,
) -> Box<dyn Iterator<Item = Result<T>> + Send> {
    items.unwrap_or_else(|error| Box::new(iter::once(Err(error))))
}

/// A file that is read bit by bit, and so may change meanwhile.
struct Watched {
    file: Input,
    /// The stored bytes that no block has claimed yet.
    uncounted: AtomicU64,
}

impl Watched {
    fn pass(&self, block: Result<Block>) -> Result<Block> {
        let mut block = block.map_err(|error| self.explain(error))?;
        if !block.refused.is_empty() {
            self.file.check_unchanged()?;
        }
        if block.bytes == 0 {
            let read = self.file.meter.take();
            let left = self.uncounted.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(read));
            block.bytes = read.min(left);
        }
        Ok(block)
    }

    /// A file that is still being written looks damaged.
    fn explain(&self, error: Error) -> Error {
        self.file.check_unchanged().err().unwrap_or(error)
    }
}
