//! Rows that several operators read: computed once, kept in memory while they are few, and on disk beyond that.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::execution::TaskContext;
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
    memory: Arc<MemoryReservation>,
    stored: Arc<Once<Stored>>,
}

#[derive(Default)]
struct Stored {
    units: Vec<Unit>,
    /// Has no name, so that not even a killed run leaves it behind.
    file: Mutex<Option<File>>,
}

enum Unit {
    Memory(Vec<RecordBatch>),
    Disk(Range<u64>),
}

impl Spool {
    pub fn new(input: Exec, run: &Run) -> Self {
        Self { input, memory: Arc::new(run.reserve("a step that is read twice")), stored: Arc::new(Once::new()) }
    }

    pub fn reader(&self, run: &Run) -> Exec {
        let (memory, stored, dealt) = (self.memory.clone(), self.stored.clone(), Arc::new(AtomicUsize::new(0)));
        lanes::operator("Spool", vec![self.input.clone()], self.input.schema(), run.lanes, move |lane| {
            let dealt = dealt.clone();
            let stored = stored.get(|| Stored::fill(lane.inputs[0].clone(), lane.context, memory.clone()));
            let replay = |stored: Arc<Stored>| {
                let units = std::iter::from_fn(move || stored.read(dealt.fetch_add(1, Relaxed)).transpose());
                lanes::paced(units.flat_map(|unit| match unit {
                    Ok(batches) => batches.into_iter().map(Ok).collect(),
                    Err(error) => vec![Err(error)],
                }))
            };
            Ok(stored.map_ok(replay).try_flatten_stream().boxed())
        })
    }
}

impl Stored {
    async fn fill(input: Exec, context: Arc<TaskContext>, memory: Arc<MemoryReservation>) -> Result<Self> {
        let mut stored = Self::default();
        let mut units = order::collect(&input, &context, || Ok(Vec::new()));
        while let Some(batches) = units.try_next().await? {
            let bytes: usize = batches.iter().map(RecordBatch::get_array_memory_size).sum();
            let unit = if memory.size() + bytes <= MEMORY_BYTES && memory.try_grow(bytes).is_ok() {
                Unit::Memory(batches)
            } else {
                Unit::Disk(stored.append(&encode(&input, &batches)?).map_err(failed)?)
            };
            stored.units.push(unit);
        }
        Ok(stored)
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

    fn read(&self, number: usize) -> Result<Option<Vec<RecordBatch>>> {
        let batches = match self.units.get(number) {
            None => return Ok(None),
            Some(Unit::Memory(batches)) => batches.clone(),
            Some(Unit::Disk(range)) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                if let Some(file) = &mut *self.file.lock() {
                    file.seek(SeekFrom::Start(range.start))
                        .and_then(|_| file.read_exact(&mut bytes))
                        .map_err(failed)?;
                }
                StreamReader::try_new(&bytes[..], None)?.collect::<Result<_, _>>()?
            }
        };
        let turn = Turn::new(number);
        Ok(Some(batches.into_iter().map(|batch| turn.mark(batch)).collect()))
    }
}

fn encode(input: &Exec, batches: &[RecordBatch]) -> Result<Vec<u8>> {
    let schema = input.schema();
    let mut writer = StreamWriter::try_new(Vec::new(), &schema)?;
    for batch in batches {
        writer.write(&lanes::batch(
            &schema,
            batch.columns().iter().map(lanes::compact).collect(),
            batch.num_rows(),
        )?)?;
    }
    Ok(writer.into_inner()?)
}

fn failed(cause: io::Error) -> Error {
    Error::io("keep rows in", &std::env::temp_dir(), cause)
}
