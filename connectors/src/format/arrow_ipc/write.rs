//! Writes text and binary values with offsets: every Arrow library reads those, and no dropped row's bytes come along.

use std::sync::Arc;
use std::{io, mem};

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use parking_lot::Mutex;
use thalweg_dsl::{Compression, same_name};

use super::read::{self, ArrowReader};
use crate::format::metadata::inherited;
use crate::format::stored::{self, Arrangement};
use crate::format::{BinaryWriter, Input, Layout, Output, Reader};
use crate::value;
use crate::{Encoder, Error, Load, Part, Refusal, Result};

/// Batches are joined until they have this many rows or bytes.
const FEWEST_ROWS: usize = 2048;
const FEWEST_BYTES: usize = 256 * 1024;

#[derive(Debug)]
pub struct ArrowWriter {
    layout: Layout,
    codec: Option<CompressionType>,
}

impl ArrowWriter {
    pub fn new(layout: &Layout) -> Result<Self> {
        let codec = match layout.format.compression {
            None | Some(Compression::None) => None,
            Some(Compression::Zstd) => Some(CompressionType::ZSTD),
            Some(other) => {
                let (cause, fix) = (format!("Arrow has no `{other}` compression"), "choose `zstd` or `none`".into());
                return Err(Error::Mismatch { file: layout.file.clone(), cause, fix });
            }
        };
        Ok(Self { layout: layout.clone(), codec })
    }

    /// The file has the metadata of `old`.
    fn load(&self, out: Output, arrangement: &Arrangement, old: Option<&Input>) -> Result<Box<Lane>> {
        let mut schema = Schema::new(arrangement.fields().iter().map(without_views).collect::<Vec<_>>());
        let old = old.map(read::open).transpose()?;
        if let Some((_, old)) = &old {
            schema = inheriting(&schema, old);
        }
        let sources = arrangement.sources.clone();
        let plan = Arc::new(Plan { file: self.layout.file.clone(), schema: Arc::new(schema), sources });
        let mut sink = self.sink(out, &plan.schema).map_err(|cause| plan.failed(cause))?;
        if let (Sink::File(file), Some((old, _))) = (&mut sink, old) {
            old.metadata.into_iter().for_each(|(key, value)| file.write_metadata(key, value));
        }
        let appender = Appender { sink, few: Vec::new(), rows: 0, bytes: 0 };
        Ok(Box::new(Lane { plan, appender: Arc::new(Mutex::new(appender)), batches: Vec::new() }))
    }

    fn sink(&self, out: Output, schema: &Schema) -> Result<Sink, ArrowError> {
        let options = IpcWriteOptions::default().try_with_compression(self.codec)?;
        Ok(match self.layout.extension.as_str() {
            "arrows" | "" => Sink::Stream(StreamWriter::try_new_with_options(out, schema, options)?),
            _ => Sink::File(FileWriter::try_new_with_options(out, schema, options)?),
        })
    }
}

impl BinaryWriter for ArrowWriter {
    fn begin(&self, out: Output, old: Option<&Input>) -> Result<Box<dyn Load>> {
        let Some(old) = old else { return Ok(self.load(out, &Arrangement::new(&self.layout.columns), None)?) };
        let arrangement = Arrangement::like(old, &read::columns(old)?, &self.layout.columns)?;
        let load = self.load(out, &arrangement, Some(old))?;
        for batch in stored::old_rows(old.name(), ArrowReader.read(old, &arrangement.scan())?) {
            let batch = load.plan.stored(&batch?, 0..load.plan.sources.len())?;
            load.appender.lock().append(batch).map_err(|cause| load.plan.failed(cause))?;
        }
        Ok(load)
    }

    fn begin_anew(&self, out: Output, old: &Input) -> Result<Box<dyn Load>> {
        Ok(self.load(out, &Arrangement::new(&self.layout.columns), Some(old))?)
    }
}

/// With the metadata of the old schema and of its columns.
fn inheriting(schema: &Schema, old: &Schema) -> Schema {
    let field = |field: &FieldRef| {
        let Some(old) = old.fields().iter().find(|old| same_name(old.name(), field.name())) else {
            return field.clone();
        };
        let mut metadata = old.metadata().clone();
        if old.data_type() != field.data_type() {
            // Arrow's extension types and Polars' categories describe how the values were stored.
            metadata.retain(|key, _| !key.starts_with("ARROW:") && !key.starts_with("_PL_"));
        }
        Arc::new(Field::clone(field).with_metadata(metadata))
    };
    let metadata = old.metadata().iter().filter_map(|(key, value)| Some((key.clone(), inherited(key, value)?)));
    Schema::new_with_metadata(schema.fields().iter().map(field).collect::<Vec<_>>(), metadata.collect())
}

fn without_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        other => stored::with_children(other, without_views),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

struct Plan {
    file: Arc<str>,
    schema: SchemaRef,
    sources: Vec<usize>,
}

impl Plan {
    fn stored(&self, batch: &RecordBatch, sources: impl Iterator<Item = usize>) -> Result<RecordBatch> {
        let arrays = sources.zip(self.schema.fields()).map(|(source, field)| {
            let text = batch.column(source).as_string_view_opt().and_then(value::without_views);
            text.map_or_else(|| cast(batch.column(source), field.data_type()), |text| Ok(Arc::new(text) as _))
        });
        let stored =
            arrays.collect::<Result<_, _>>().and_then(|arrays| RecordBatch::try_new(self.schema.clone(), arrays));
        stored.map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: ArrowError) -> Error {
        let cause = match cause {
            ArrowError::IoError(_, cause) => cause,
            other => io::Error::other(other),
        };
        Error::Io { action: "write", file: self.file.clone(), cause }
    }
}

/// The load itself is a lane that gets no rows.
struct Lane {
    plan: Arc<Plan>,
    appender: Arc<Mutex<Appender>>,
    batches: Vec<RecordBatch>,
}

impl Load for Lane {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(Self { plan: self.plan.clone(), appender: self.appender.clone(), batches: Vec::new() }))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.appender.lock().finish().map_err(|cause| self.plan.failed(cause))
    }
}

impl Encoder for Lane {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        self.batches.push(self.plan.stored(batch, self.plan.sources.iter().copied())?);
        Ok(Vec::new())
    }

    fn finish(&mut self) -> Result<Part> {
        let (plan, appender, batches) = (self.plan.clone(), self.appender.clone(), mem::take(&mut self.batches));
        Ok(Box::new(move || {
            batches.into_iter().try_for_each(|batch| appender.lock().append(batch)).map_err(|cause| plan.failed(cause))
        }))
    }
}

enum Sink {
    File(FileWriter<Output>),
    Stream(StreamWriter<Output>),
}

struct Appender {
    sink: Sink,
    few: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

impl Appender {
    fn append(&mut self, batch: RecordBatch) -> Result<(), ArrowError> {
        self.rows += batch.num_rows();
        self.bytes += batch.get_array_memory_size();
        self.few.push(batch);
        if self.rows < FEWEST_ROWS && self.bytes < FEWEST_BYTES { Ok(()) } else { self.write_few() }
    }

    fn write_few(&mut self) -> Result<(), ArrowError> {
        let (few, rows, _) = (mem::take(&mut self.few), mem::take(&mut self.rows), mem::take(&mut self.bytes));
        let Some(first) = few.first().filter(|_| rows > 0) else { return Ok(()) };
        let batch = concat_batches(first.schema_ref(), &few)?;
        match &mut self.sink {
            Sink::File(file) => file.write(&batch),
            Sink::Stream(stream) => stream.write(&batch),
        }
    }

    fn finish(&mut self) -> Result<(), ArrowError> {
        self.write_few()?;
        match &mut self.sink {
            Sink::File(file) => file.finish(),
            Sink::Stream(stream) => stream.finish().and_then(|()| stream.flush()),
        }
    }
}
