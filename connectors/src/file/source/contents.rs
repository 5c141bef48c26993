//! A source's files one by one, for a reader that takes each only once.

use std::hash::Hasher;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use thalweg_dsl::Column;
use twox_hash::XxHash64;

use super::{FileSource, threads_for};
use crate::file::input::{Content, Input};
use crate::file::parallel;
use crate::{Request, Result, Size, Source, Units};

/// Threads share the work on a large file in pieces of this size.
const PIECE_BYTES: u64 = 16 << 20;
const CACHED_BYTES: u64 = 256 << 10;

#[derive(Debug, Clone)]
pub struct Listed {
    pub name: Arc<str>,
    /// Changes whenever the content does. A pipe has none.
    pub stamp: Option<String>,
    pub bytes: u64,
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
        };
        self.files.iter().map(listed).collect()
    }

    /// A digest of each of these files, from so many of its first bytes as they are stored.
    pub fn digests(&self, chosen: &[(usize, u64)]) -> Result<Vec<String>> {
        let pieces_of = |&(at, size): &(usize, u64)| {
            let starts = (0..size.max(1)).step_by(PIECE_BYTES as usize);
            starts.map(move |start| (at, start..size.min(start + PIECE_BYTES)))
        };
        let pieces: Vec<(usize, Range<u64>)> = chosen.iter().flat_map(pieces_of).collect();
        let threads = threads_for(&self.files).max(std::thread::available_parallelism().map_or(1, usize::from));
        let hashes = parallel::map(&pieces, threads, |(at, piece)| {
            hash(&self.files[*at], piece).map(|hash| (*at, hash)).map_err(|cause| self.files[*at].failed(cause))
        })?;
        let digest = |of_file: &[(usize, [u64; 2])]| {
            self.files[of_file[0].0].check_unchanged()?;
            let bytes: Vec<u8> = of_file.iter().flat_map(|(_, hash)| *hash).flat_map(u64::to_le_bytes).collect();
            Ok(blake3::hash(&bytes).to_hex()[..24].to_owned())
        };
        hashes.chunk_by(|a, b| a.0 == b.0).map(digest).collect()
    }

    /// The same columns, from just these files.
    pub fn only(self: &Arc<Self>, chosen: Vec<usize>) -> Arc<dyn Source> {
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
    files: Vec<usize>,
}

impl Source for Chosen {
    fn columns(&self) -> &[Column] {
        self.source.columns()
    }

    fn size(&self) -> Size {
        Size { rows: None, bytes: self.files.iter().map(|at| self.source.files[*at].stored_size()).sum() }
    }

    fn read(&self, request: &Request) -> Result<Units> {
        self.source.read_files(self.files.iter().map(|at| (*at, self.source.files[*at].clone())), request)
    }
}
