//! Rows that several operators read: computed once, kept in memory while they are few, and on disk beyond that.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use parking_lot::Mutex;

use super::lanes::{self, Exec, Once};
use super::order::{self, Turn};
use crate::run::Run;
use crate::{Error, Result};

const MEMORY_BYTES: usize = 256 << 20;

pub struct Spool {
    input: Exec,
    stored: Arc<Once<Store>>,
}

/// Units of rows, each of which can be read again by its number.
pub struct Store {
    units: Vec<Unit>,
    memory: MemoryReservation,
    /// Has no name, so that not even a killed run leaves it behind.
    file: Mutex<Option<File>>,
}

enum Unit {
    Memory(Vec<RecordBatch>),
    Disk(Range<u64>),
}

impl Spool {
    pub fn new(input: Exec) -> Self {
        Self { input, stored: Arc::new(Once::new()) }
    }

    pub fn reader(&self, run: &Arc<Run>) -> Exec {
        let (stored, dealt, run) = (self.stored.clone(), Arc::new(AtomicUsize::new(0)), run.clone());
        lanes::operator("Spool", vec![self.input.clone()], self.input.schema(), run.lanes, move |lane| {
            let dealt = dealt.clone();
            let replay = |stored: Arc<Store>| {
                let count = stored.units.len();
                let numbers =
                    std::iter::from_fn(move || Some(dealt.fetch_add(1, Relaxed)).filter(|number| *number < count));
                lanes::paced(numbers.flat_map(move |number| {
                    let turn = Turn::new(number);
                    lanes::each_of(stored.read(number)).map(move |batch| Ok(turn.mark(batch?)))
                }))
            };
            Ok(stored
                .get(|| Store::fill(lane.inputs[0].clone(), run.clone()))
                .map_ok(replay)
                .try_flatten_stream()
                .boxed())
        })
    }
}

impl Store {
    pub fn new(memory: MemoryReservation) -> Self {
        Self { units: Vec::new(), memory, file: Mutex::default() }
    }

    async fn fill(input: Exec, run: Arc<Run>) -> Result<Self> {
        let mut stored = Self::new(run.reserve("a step that is read twice"));
        let mut units = order::collect(&input, &run.context, || Ok(Vec::new()));
        while let Some(batches) = units.try_next().await? {
            stored.push(batches)?;
        }
        Ok(stored)
    }

    /// There must be at least one batch.
    pub fn push(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        let bytes: usize = batches.iter().map(RecordBatch::get_array_memory_size).sum();
        let unit = if self.memory.size() + bytes <= MEMORY_BYTES && self.memory.try_grow(bytes).is_ok() {
            Unit::Memory(batches)
        } else {
            Unit::Disk(self.append(&encode(&batches)?).map_err(failed)?)
        };
        self.units.push(unit);
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let file = match self.file.get_mut() {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let start = file.stream_position()?;
        file.write_all(bytes)?;
        Ok(start..start + bytes.len() as u64)
    }

    pub fn read(&self, number: usize) -> Result<Vec<RecordBatch>> {
        Ok(match &self.units[number] {
            Unit::Memory(batches) => batches.clone(),
            Unit::Disk(range) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                if let Some(file) = &mut *self.file.lock() {
                    file.seek(SeekFrom::Start(range.start))
                        .and_then(|_| file.read_exact(&mut bytes))
                        .map_err(failed)?;
                }
                StreamReader::try_new(&bytes[..], None)?.collect::<Result<_, _>>()?
            }
        })
    }
}

fn encode(batches: &[RecordBatch]) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), batches[0].schema_ref())?;
    for batch in batches {
        writer.write(&lanes::compacted(batch)?)?;
    }
    Ok(writer.into_inner()?)
}

fn failed(cause: io::Error) -> Error {
    Error::io("keep rows in", &std::env::temp_dir(), cause)
}
