//! Writes the bulk of a large rollback journal on a thread of its own, and past the page cache. SQLite makes three
//! system calls for each page in it, which cost as much as the changes themselves.
//!
//! SQLite changes the database only after it has synced the journal, and a sync waits for every byte.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use crate::file::Direct;

const BLOCK_BYTES: usize = 1 << 20;
const WAITING_BLOCKS: usize = 8;

pub struct Journal {
    path: PathBuf,
    /// Where the latest write ended.
    end: u64,
    tail: Option<Tail>,
    /// Once bytes are lost, SQLite must never take the journal for whole.
    loss: Option<io::ErrorKind>,
}

/// What is on its way to the file.
struct Tail {
    block: Vec<u8>,
    blocks: SyncSender<Vec<u8>>,
    writer: JoinHandle<io::Result<()>>,
}

impl Journal {
    pub fn new(path: PathBuf) -> Self {
        Self { path, end: 0, tail: None, loss: None }
    }

    /// Takes the bytes from the start of a block on, and gives those before it, which are for the caller to write.
    pub fn write<'a>(&mut self, bytes: &'a [u8], offset: u64) -> io::Result<&'a [u8]> {
        if offset != self.end || self.tail.is_none() {
            self.settle()?;
        }
        self.end = offset + bytes.len() as u64;
        let mut taken = bytes;
        if self.tail.is_none() {
            let start = offset.max(1).next_multiple_of(BLOCK_BYTES as u64);
            if start >= self.end {
                return Ok(bytes);
            }
            self.tail = Some(self.begin(start)?);
            taken = &bytes[(start - offset) as usize..];
        }
        if self.tail.as_mut().is_some_and(|tail| !tail.push(taken)) {
            self.settle()?;
        }
        Ok(&bytes[..bytes.len() - taken.len()])
    }

    /// Waits until the file has all that was taken.
    pub fn settle(&mut self) -> io::Result<()> {
        if let Some(Tail { block, blocks, writer }) = self.tail.take() {
            // A writer that has gone tells why.
            let _ = blocks.send(block);
            drop(blocks);
            self.loss = writer.join().map_or(Some(io::ErrorKind::Other), |done| done.err().map(|cause| cause.kind()));
        }
        self.loss.map_or(Ok(()), |kind| Err(kind.into()))
    }

    /// SQLite locks nothing in a journal, so closing this second descriptor does no harm.
    fn begin(&self, start: u64) -> io::Result<Tail> {
        let mut file = File::options().write(true).open(&self.path)?;
        file.seek(SeekFrom::Start(start))?;
        let (blocks, waiting) = mpsc::sync_channel::<Vec<u8>>(WAITING_BLOCKS);
        let writer = std::thread::Builder::new().spawn(move || {
            let Some(mut direct) = Direct::begin(&file, BLOCK_BYTES) else {
                return waiting.iter().try_for_each(|block| file.write_all(&block));
            };
            for block in waiting {
                let mut done = 0;
                while done < block.len() {
                    done += direct.write(&file, &block[done..])?;
                }
            }
            direct.end(&file)
        })?;
        Ok(Tail { block: Vec::with_capacity(BLOCK_BYTES), blocks, writer })
    }
}

impl Tail {
    /// False if the writer has failed.
    fn push(&mut self, bytes: &[u8]) -> bool {
        let is_full = self.block.len() + bytes.len() > BLOCK_BYTES;
        let full = is_full.then(|| std::mem::replace(&mut self.block, Vec::with_capacity(BLOCK_BYTES)));
        self.block.extend_from_slice(bytes);
        full.is_none_or(|full| self.blocks.send(full).is_ok())
    }
}
