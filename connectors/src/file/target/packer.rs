//! Encodes rows for a file that another machine writes.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::stage::{Stage, Staging};
use super::{Files, text};
use crate::format::Writer;
use crate::{Encoder, Load, Packer, Refusal, Result};

/// A part of a text file is its rows alone. A part of a binary file is a whole file of that format.
pub struct FilePacker {
    files: Arc<Files>,
    bytes: Memory,
    open: Option<Open>,
}

struct Open {
    encoder: Box<dyn Encoder>,
    load: Box<dyn Load>,
    _staging: Staging,
}

impl FilePacker {
    pub(super) fn new(files: Arc<Files>) -> Self {
        Self { files, bytes: Memory::default(), open: None }
    }

    fn begin(&self) -> Result<Open> {
        let staging = Staging::new(Box::new(self.bytes.clone()), self.files.name.clone());
        let load = match &self.files.writer {
            Writer::Text(writer) => text::rows_alone(writer.clone(), self.files.packing.clone(), staging.handle())?,
            Writer::Binary(writer) => writer.begin(Box::new(staging.handle()), None)?,
        };
        Ok(Open { encoder: load.encoder()?, load, _staging: staging })
    }
}

impl Packer for FilePacker {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let open = self.open.take().map_or_else(|| self.begin(), Ok)?;
        self.open.insert(open).encoder.write(batch)
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        let mut open = self.open.take().map_or_else(|| self.begin(), Ok)?;
        open.encoder.finish()?()?;
        if matches!(self.files.writer, Writer::Binary(_)) {
            open.load.commit()?;
        }
        Ok(mem::take(&mut self.bytes.0.lock()))
    }
}

#[derive(Clone, Default)]
struct Memory(Arc<Mutex<Vec<u8>>>);

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stage for Memory {
    fn publish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
