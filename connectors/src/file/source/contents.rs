//! A source's files one by one, for a reader that takes each only once.

use std::hash::Hasher;
use std::iter;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use thalweg_dsl::Column;
use twox_hash::XxHash64;

use super::units::flatten;
use super::{FileSource, threads_for};
use crate::file::input::{Content, Input};
use crate::file::parallel;
use crate::{Block, Request, Result, Size, Source, Unit, Units};

/// Threads share the work on a large file in pieces of this size.
const PIECE_BYTES: u64 = 16 << 20;
const CACHED_BYTES: u64 = 256 << 10;

#[derive(Debug, Clone)]
pub struct Listed {
    pub name: Arc<str>,
    /// Changes whenever the content does. A pipe has none.
    pub stamp: Option<String>,
    pub bytes: u64,
    /// Of a local file. It stays the same when that is renamed or grows.
    pub inode: Option<u64>,
}

impl FileSource {
    /// In name order.
    pub fn listed(&self) -> Vec<Listed> {
        let stamp = |file: &Input| match &file.content {
            Content::Local(path, stamp) => {
                path.metadata().ok().map(|now| format!("{stamp} {}.{}", now.ctime(), now.ctime_nsec()))
            }
            Content::Object(object) => object.stamp(),
            Content::Memory(_) | Content::Pipe(_) => None,
        };
        let listed = |file: &Input| Listed {
            name: file.name().clone(),
            stamp: stamp(file),
            bytes: file.stored_size().unwrap_or_default(),
            inode: if let Content::Local(_, stamp) = &file.content { Some(stamp.inode) } else { None },
        };
        self.files.iter().map(listed).collect()
    }

    /// A digest of each of these files, from so many of its first bytes as they are stored.
    pub fn digests(&self, chosen: &[(usize, u64)]) -> Result<Vec<String>> {
        let pieces_of = |(nth, &(_, size)): (usize, &(usize, u64))| {
            let starts = (0..size.max(1)).step_by(PIECE_BYTES as usize);
            starts.map(move |start| (nth, start..size.min(start + PIECE_BYTES)))
        };
        let pieces: Vec<(usize, Range<u64>)> = chosen.iter().enumerate().flat_map(pieces_of).collect();
        let file = |nth: usize| &self.files[chosen[nth].0];
        let threads = threads_for(&self.files).max(std::thread::available_parallelism().map_or(1, usize::from));
        let hashes = parallel::map(&pieces, threads, |(nth, piece)| {
            hash(file(*nth), piece).map(|hash| (*nth, hash)).map_err(|cause| file(*nth).failed(cause))
        })?;
        let digest = |of_file: &[(usize, [u64; 2])]| {
            file(of_file[0].0).check_unchanged()?;
            let bytes: Vec<u8> = of_file.iter().flat_map(|(_, hash)| *hash).flat_map(u64::to_le_bytes).collect();
            Ok(blake3::hash(&bytes).to_hex()[..24].to_owned())
        };
        hashes.chunk_by(|a, b| a.0 == b.0).map(digest).collect()
    }

    /// The same columns, from just these files, and without the rows that so many of their first bytes hold.
    pub fn only(self: &Arc<Self>, chosen: Vec<(usize, u64)>) -> Arc<dyn Source> {
        Arc::new(Chosen { source: self.clone(), files: chosen })
    }
}

/// The length and the hash of one piece. A pipe is all one piece.
fn hash(file: &Input, piece: &Range<u64>) -> std::io::Result<[u64; 2]> {
    let ranges = file.stored_ranges()?;
    let (start, end) = (piece.start, if file.stored_size().is_some() { piece.end } else { ranges.size() });
    let step = if ranges.is_remote() { PIECE_BYTES } else { CACHED_BYTES };
    let (mut hasher, mut buffer) = (XxHash64::default(), vec![0; step.min(end - start) as usize]);
    for offset in (start..end).step_by(step as usize) {
        let bytes = &mut buffer[..step.min(end - offset) as usize];
        ranges.read_at(offset, bytes)?;
        hasher.write(bytes);
    }
    Ok([end - start, hasher.finish()])
}

#[derive(Debug)]
struct Chosen {
    source: Arc<FileSource>,
    files: Vec<(usize, u64)>,
}

impl Source for Chosen {
    fn columns(&self) -> &[Column] {
        self.source.columns()
    }

    fn size(&self) -> Size {
        Size { rows: None, bytes: self.files.iter().map(|(at, _)| self.source.files[*at].stored_size()).sum() }
    }

    fn read(&self, request: &Request) -> Result<Units> {
        let read = |files: &[(usize, u64)]| match *files {
            [(at, start @ 1..)] => self.read_after(at, start, request),
            _ => self.source.read_files(files.iter().map(|(at, _)| (*at, self.source.files[*at].clone())), request),
        };
        let parts = self.files.chunk_by(|a, b| a.1 == 0 && b.1 == 0).map(read).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(parts.into_iter().flatten()))
    }
}

impl Chosen {
    /// Only its format can tell where a row ends, so the old rows are counted, and then passed over.
    fn read_after(&self, at: usize, start: u64, request: &Request) -> Result<Units> {
        let request = Request { columns: request.columns.clone(), hints: Vec::new() };
        let read = |file: Input| self.source.read_files(iter::once((at, file)), &request);
        let (file, mut old, mut last) = (&self.source.files[at], 0, None);
        for block in read(file.up_to(start))?.flat_map(flatten) {
            let batch = block?.batch;
            old += batch.num_rows();
            last = batch.num_rows().checked_sub(1).map(|row| batch.slice(row, 1)).or(last);
        }
        let blocks = read(file.clone())?.flat_map(flatten).map(move |block| {
            let Block { batch, mut refused, bytes, .. } = block?;
            let mut passed = old.min(batch.num_rows());
            old -= passed;
            // The last of them may have been only half written.
            if old == 0 && last.take().is_some_and(|last| last.columns() != batch.slice(passed - 1, 1).columns()) {
                passed -= 1;
            }
            refused.retain_mut(|refusal| refusal.row.checked_sub(passed).map(|row| refusal.row = row).is_some());
            Ok(Block { refused, bytes, ..batch.slice(passed, batch.num_rows() - passed).into() })
        });
        Ok(Box::new(iter::once(Ok(Box::new(blocks) as Unit))))
    }
}
