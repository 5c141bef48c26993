//! Writes the bulk of a large file past the page cache. It has to reach the disk before the commit anyway, and filling
//! fresh pages of the cache costs about as much as printing the rows.

use std::fs::File;
use std::io::{self, Write};

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};

/// Such writes start at a multiple of this in memory.
const ALIGNMENT: usize = 4096;

pub struct Direct {
    /// Padding up to `start`, and then the block so far.
    buffer: Vec<u8>,
    start: usize,
    block_bytes: usize,
}

impl Direct {
    /// The file stands at a multiple of `block_bytes`, the length of each write. `None` where its file system does not
    /// allow this.
    pub fn begin(file: &File, block_bytes: usize) -> Option<Self> {
        #[cfg(target_os = "linux")]
        if fcntl_getfl(file).and_then(|flags| fcntl_setfl(file, flags | OFlags::DIRECT)).is_ok() {
            let mut buffer = Vec::<u8>::with_capacity(ALIGNMENT + block_bytes);
            let start = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
            buffer.resize(start, 0);
            return Some(Self { buffer, start, block_bytes });
        }
        None
    }

    pub fn write(&mut self, mut file: &File, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(self.start + self.block_bytes - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        if self.buffer.len() == self.start + self.block_bytes {
            file.write_all(&self.buffer[self.start..])?;
            self.buffer.truncate(self.start);
        }
        Ok(count)
    }

    /// Writes the rest in the usual way.
    pub fn end(self, mut file: &File) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        fcntl_setfl(file, fcntl_getfl(file)? - OFlags::DIRECT)?;
        file.write_all(&self.buffer[self.start..])
    }
}
