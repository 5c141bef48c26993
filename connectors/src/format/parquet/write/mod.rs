//! Each lane encodes its units as row groups. Units too small for one are gathered by the thread that appends.

mod bits;
mod decimals;
mod dictionary;
mod file;
mod group;
mod nesting;
mod numbers;
mod pages;
mod snappy;
mod strings;
mod text;
mod validity;

use std::sync::Arc;
use std::{io, mem};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use parking_lot::Mutex;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::Compression as Codec;
use parquet::errors::ParquetError;
use parquet::schema::types::SchemaDescPtr;
use thalweg_dsl::{Column, Compression};

use self::file::File;
use self::group::{GroupBuilder, RowGroup};
use self::pages::Chunk;
use super::read::{self, Footer};
use crate::format::stored::{self, Arrangement};
use crate::format::{BinaryWriter, Input, Layout, Output};
use crate::{Encoder, Error, Load, Part, Refusal, Result};

/// Fewer rows and bytes than both of these are not worth a row group of their own.
const SMALL_ROWS: usize = 16 * 1024;
const SMALL_BYTES: usize = 1 << 20;

/// A row group ends once it has this many rows, or takes this much memory.
const GROUP_ROWS: usize = 256 * 1024;
const GROUP_BYTES: usize = 32 << 20;

/// A large batch is encoded in slices, after each of which a row group can end.
const SLICE_ROWS: usize = 8 * 1024;

#[derive(Debug)]
pub struct ParquetWriter {
    file: Arc<str>,
    columns: Vec<Column>,
    codec: Codec,
}

impl ParquetWriter {
    pub fn new(layout: &Layout) -> Result<Self> {
        let codec = match layout.format.compression.unwrap_or(Compression::Snappy) {
            Compression::None => Codec::UNCOMPRESSED,
            Compression::Snappy => Codec::SNAPPY,
            Compression::Gzip => Codec::GZIP(Default::default()),
            Compression::Zstd => Codec::ZSTD(Default::default()),
        };
        let writer = Self { file: layout.file.clone(), columns: layout.columns.clone(), codec };
        writer.plan(&Arrangement::new(&writer.columns))?;
        Ok(writer)
    }

    /// The file has the metadata of `old`.
    fn load(&self, out: Output, arrangement: Arrangement, old: Option<&Footer>) -> Result<Box<ParquetLoad>> {
        let plan = Arc::new(self.plan(&arrangement)?);
        let mut file = File::new(out, plan.schema.clone()).map_err(|cause| plan.failed(cause))?;
        if let Some(old) = old {
            file.inherit(old.metadata.file_metadata());
        }
        let appender = Arc::new(Mutex::new(Appender { file, gathered: None, plan: plan.clone() }));
        Ok(Box::new(ParquetLoad { plan, arrangement, appender }))
    }

    fn plan(&self, arrangement: &Arrangement) -> Result<Plan> {
        let mismatch = |cause, fix: &str| Error::Mismatch { file: self.file.clone(), cause, fix: fix.into() };
        let fields = Arc::new(Schema::new(arrangement.fields()));
        if let Some(field) =
            fields.flattened_fields().iter().find(|field| matches!(field.data_type(), DataType::Interval(_)))
        {
            let cause = format!("`{}` is an interval, which Parquet cannot hold exactly", field.name());
            return Err(mismatch(cause, "cast it to text"));
        }
        let schema = ArrowSchemaConverter::new().with_coerce_types(true).schema_root("schema").convert(&fields);
        let schema = Arc::new(schema.map_err(|cause| mismatch(cause.to_string(), "leave that column out"))?);
        Ok(Plan { file: self.file.clone(), fields, schema, sources: arrangement.sources.clone(), codec: self.codec })
    }
}

impl BinaryWriter for ParquetWriter {
    fn begin(&self, out: Output, old: Option<&Input>) -> Result<Box<dyn Load>> {
        let Some(old) = old.map(Footer::read).transpose()? else {
            return Ok(self.load(out, Arrangement::new(&self.columns), None)?);
        };
        let load = self.load(out, Arrangement::like(&old.input, &old.columns, &self.columns)?, Some(&old))?;
        load.appender.lock().carry_over(old, &load.arrangement)?;
        Ok(load)
    }

    fn begin_anew(&self, out: Output, old: &Input) -> Result<Box<dyn Load>> {
        Ok(self.load(out, Arrangement::new(&self.columns), Some(&Footer::read(old)?))?)
    }
}

struct Plan {
    file: Arc<str>,
    fields: SchemaRef,
    schema: SchemaDescPtr,
    /// Where each field is in the batches that arrive.
    sources: Vec<usize>,
    codec: Codec,
}

impl Plan {
    fn builder(&self) -> GroupBuilder {
        GroupBuilder::new(&self.schema, self.codec)
    }

    fn failed(&self, cause: ParquetError) -> Error {
        let cause = match cause {
            ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
            other => io::Error::other(other),
        };
        Error::Io { action: "write", file: self.file.clone(), cause }
    }
}

struct ParquetLoad {
    plan: Arc<Plan>,
    arrangement: Arrangement,
    appender: Arc<Mutex<Appender>>,
}

impl Load for ParquetLoad {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        let (plan, appender) = (self.plan.clone(), self.appender.clone());
        Ok(Box::new(Lane { plan, appender, builder: None, done: Vec::new(), few: Few::default() }))
    }

    fn add_packed(&self, part: &[u8]) -> Result<()> {
        let part = Footer::read(&Input::in_memory(self.plan.file.clone(), part.to_vec().into()))?;
        self.appender.lock().carry_over(part, &self.arrangement)
    }

    fn write_gathered(&self) -> Result<()> {
        self.appender.lock().end_gathered().map_err(|cause| self.plan.failed(cause))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let mut appender = self.appender.lock();
        appender.end_gathered().and_then(|()| appender.file.close()).map_err(|cause| self.plan.failed(cause))
    }
}

/// Rows that are not yet enough for a row group.
#[derive(Default)]
struct Few {
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

struct Lane {
    plan: Arc<Plan>,
    appender: Arc<Mutex<Appender>>,
    builder: Option<GroupBuilder>,
    done: Vec<RowGroup>,
    /// The rows after `done`, while `builder` has none.
    few: Few,
}

impl Lane {
    fn take(&mut self, batch: RecordBatch) -> Result<(), ParquetError> {
        if self.builder.as_ref().is_none_or(|builder| builder.rows() == 0) {
            self.few.rows += batch.num_rows();
            self.few.bytes += batch.columns().iter().map(|array| content_bytes(array)).sum::<usize>();
            if self.few.rows < SMALL_ROWS && self.few.bytes < SMALL_BYTES {
                self.few.batches.push(batch);
                return Ok(());
            }
        }
        let builder = self.builder.get_or_insert_with(|| self.plan.builder());
        mem::take(&mut self.few).batches.iter().chain([&batch]).try_for_each(|batch| builder.write(batch))?;
        if is_full(builder) {
            self.done.push(builder.finish()?);
        }
        Ok(())
    }
}

impl Encoder for Lane {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let mut write = || {
            // This also checks the types, and that no NULL is left in a required column.
            let arrays = self.plan.sources.iter().map(|&source| batch.column(source).clone()).collect();
            let batch = RecordBatch::try_new(self.plan.fields.clone(), arrays)?;
            let rows = batch.num_rows();
            (0..rows)
                .step_by(SLICE_ROWS)
                .try_for_each(|start| self.take(batch.slice(start, SLICE_ROWS.min(rows - start))))
        };
        write().map_err(|cause| self.plan.failed(cause))?;
        Ok(Vec::new())
    }

    fn finish(&mut self) -> Result<Part> {
        if let Some(builder) = self.builder.as_mut().filter(|builder| builder.rows() > 0) {
            self.done.push(builder.finish().map_err(|cause| self.plan.failed(cause))?);
        }
        let (groups, few, appender) = (mem::take(&mut self.done), mem::take(&mut self.few), self.appender.clone());
        Ok(Box::new(move || {
            let mut appender = appender.lock();
            let appended = groups.into_iter().try_for_each(|group| appender.append(group));
            let gathered = appended.and_then(|()| few.batches.iter().try_for_each(|batch| appender.gather(batch)));
            gathered.map_err(|cause| appender.plan.failed(cause))
        }))
    }
}

fn is_full(builder: &GroupBuilder) -> bool {
    builder.rows() >= GROUP_ROWS || builder.size() >= GROUP_BYTES
}

/// About how much an array holds, leaving aside what it shares with others.
fn content_bytes(array: &dyn Array) -> usize {
    let views = array.as_string_view_opt().map(|text| text.views());
    match views.or_else(|| array.as_binary_view_opt().map(|binary| binary.views())) {
        Some(views) => views.iter().map(|&view| strings::view_length(view)).sum(),
        None if array.data_type().is_nested() => array.get_buffer_memory_size(),
        None => 8 * array.len(),
    }
}

struct Appender {
    plan: Arc<Plan>,
    file: File,
    gathered: Option<GroupBuilder>,
}

impl Appender {
    fn append(&mut self, group: RowGroup) -> Result<(), ParquetError> {
        self.end_gathered()?;
        group.chunks.into_iter().try_for_each(|chunk| self.file.add_chunk(chunk))?;
        self.file.end_group(group.rows)
    }

    fn gather(&mut self, batch: &RecordBatch) -> Result<(), ParquetError> {
        let builder = self.gathered.get_or_insert_with(|| self.plan.builder());
        builder.write(batch)?;
        if is_full(builder) { self.end_gathered() } else { Ok(()) }
    }

    fn end_gathered(&mut self) -> Result<(), ParquetError> {
        self.gathered.take().map_or(Ok(()), |mut builder| self.append(builder.finish()?))
    }

    /// Copies an old file's row groups where they fit as they are, and encodes the other rows again.
    fn carry_over(&mut self, old: Footer, arrangement: &Arrangement) -> Result<()> {
        let fields = old.metadata.file_metadata().schema().get_fields();
        let fits = old.is_portable() && fields == self.plan.schema.root_schema().get_fields();
        let copied = match old.metadata.row_groups() {
            _ if !fits => &[],
            // New rows join a small last group, so that many small appends do not splinter the file.
            [earlier @ .., last] if last.num_rows() < SMALL_ROWS as i64 => earlier,
            all => all,
        };
        for group in copied {
            self.end_gathered().map_err(|cause| self.plan.failed(cause))?;
            for metadata in group.columns() {
                let bytes = old.ranges.get(Footer::range(metadata)).map_err(|cause| old.input.failed(cause))?;
                let chunk = Chunk { bytes, metadata: metadata.clone() };
                self.file.add_chunk(chunk).map_err(|cause| self.plan.failed(cause))?;
            }
            self.file.end_group(group.num_rows() as usize).map_err(|cause| self.plan.failed(cause))?;
        }
        let (input, rest) = (old.input.clone(), copied.len()..old.groups());
        for batch in stored::old_rows(input.name(), read::units(old, &arrangement.scan(), rest)?) {
            let batch = RecordBatch::try_new(self.plan.fields.clone(), batch?.columns().to_vec());
            batch.map_err(Into::into).and_then(|batch| self.gather(&batch)).map_err(|cause| self.plan.failed(cause))?;
        }
        Ok(())
    }
}
