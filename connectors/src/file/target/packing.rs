//! The encoding and compression in which text is stored, and the buffers that it passes through.

use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::file::compression::Compression;
use crate::file::encoding::Charset;

pub const MARK: &str = "\u{feff}";
/// A smaller buffer costs less to make than to keep.
const SPARE_BYTES: usize = 256 << 10;
const SPARES: usize = 64;

/// How text is stored.
#[derive(Debug, Clone)]
pub struct Packing {
    pub charset: Charset,
    pub compression: Option<Compression>,
    /// Buffers that were written out. Their pages are mapped already.
    spares: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Packing {
    pub fn new(charset: Charset, compression: Option<Compression>) -> Self {
        Self { charset, compression, spares: Arc::default() }
    }

    pub fn buffer(&self) -> Vec<u8> {
        self.spares.lock().pop().unwrap_or_default()
    }

    pub fn recycle(&self, mut buffer: Vec<u8>) {
        let mut spares = self.spares.lock();
        if buffer.capacity() >= SPARE_BYTES && spares.len() < SPARES {
            buffer.clear();
            spares.push(buffer);
        }
    }

    pub fn starts_with_mark(&self, stored: &[u8]) -> bool {
        let Some(compression) = self.compression else { return stored.starts_with(MARK.as_bytes()) };
        let (text, mut start) = (compression.decompress(Box::new(io::Cursor::new(stored.to_vec()))), [0; MARK.len()]);
        text.and_then(|mut text| text.read_exact(&mut start)).is_ok() && start == MARK.as_bytes()
    }

    pub fn compress(&self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let Some(compression) = self.compression else { return Ok(bytes) };
        let mut packed = Vec::with_capacity(bytes.len() / 2);
        compression.compress(&bytes, &mut packed)?;
        self.recycle(bytes);
        Ok(packed)
    }
}
