//! Rows that wait on disk, in the system's folder for temporary files.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;

use super::weight;
use crate::{Error, Result};

/// Any lane may write and read. The file has no name, so that not even a killed run leaves it behind.
#[derive(Default)]
pub struct Disk(Mutex<Option<(Arc<File>, u64)>>);

/// Where some rows are.
#[derive(Clone)]
pub struct Stored {
    file: Arc<File>,
    bytes: Range<u64>,
}

impl Disk {
    /// There must be at least one batch.
    pub fn write(&self, batches: &[RecordBatch]) -> Result<Stored> {
        let mut writer = StreamWriter::try_new(Vec::new(), batches[0].schema_ref())?;
        for batch in batches {
            writer.write(&weight::compacted(batch)?)?;
        }
        let encoded = writer.into_inner()?;
        let stored = self.allot(encoded.len() as u64).map_err(|cause| Error::of_spill(&cause))?;
        stored.file.write_all_at(&encoded, stored.bytes.start).map_err(|cause| Error::of_spill(&cause))?;
        Ok(stored)
    }

    fn allot(&self, length: u64) -> io::Result<Stored> {
        let mut state = self.0.lock();
        let (file, end) = match &mut *state {
            Some(open) => open,
            none => none.insert((Arc::new(tempfile::tempfile()?), 0)),
        };
        *end += length;
        Ok(Stored { file: file.clone(), bytes: *end - length..*end })
    }
}

impl Stored {
    pub fn read(&self) -> Result<Vec<RecordBatch>> {
        let mut bytes = MutableBuffer::from_len_zeroed((self.bytes.end - self.bytes.start) as usize);
        self.file.read_exact_at(&mut bytes, self.bytes.start).map_err(|cause| Error::of_spill(&cause))?;
        let (mut bytes, mut decoder) = (Buffer::from(bytes), StreamDecoder::new());
        Ok(std::iter::from_fn(|| decoder.decode(&mut bytes).transpose()).collect::<Result<_, _>>()?)
    }
}
