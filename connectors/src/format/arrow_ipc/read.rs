//! Reads some megabytes of record batches as a unit.

use std::collections::HashMap;
use std::iter;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::{read_dictionary, read_record_batch};
use thalweg_dsl::Column;

use super::messages::{Message, Messages, invalid};
use crate::format::contain::contain;
use crate::format::stored::{self, StoredColumn};
use crate::format::{Binding, Description, Input, Ranges, Reader, Scan};
use crate::{Block, Result, Unit, Units};

const UNIT_ROWS: u64 = 100_000;
const UNIT_BYTES: u64 = 16 << 20;

#[derive(Debug)]
pub struct ArrowReader;

impl Reader for ArrowReader {
    fn describe(&self, input: &Input, _: &[Column], _: bool) -> Result<Description> {
        Ok(stored::describe(&columns(input)?, None))
    }

    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units> {
        let (messages, schema) = open(input)?;
        let binding = stored::bind(scan, input, &stored_columns(&schema))?;
        let projection = binding.fields().iter().map(|field| field.position).collect();
        let file = File { input: input.clone(), ranges: messages.ranges.clone(), schema, projection, binding };
        let mut cutter = Cutter { file: Arc::new(file), messages, dictionaries: Arc::default(), rows: 0 };
        let input = input.clone();
        Ok(Box::new(iter::from_fn(move || decode(&input, cutter.rows, || cutter.unit()).transpose())))
    }
}

pub fn columns(input: &Input) -> Result<Vec<StoredColumn>> {
    Ok(stored_columns(&open(input)?.1))
}

pub fn open(input: &Input) -> Result<(Messages, SchemaRef)> {
    let ranges = input.ranges()?;
    decode(input, 0, || Messages::open(ranges))
}

fn stored_columns(schema: &SchemaRef) -> Vec<StoredColumn> {
    let column = |field: &FieldRef| StoredColumn { name: field.name().clone(), ty: field.data_type().into() };
    schema.fields().iter().map(column).collect()
}

/// Runs a step of decoding that starts after `before` rows.
fn decode<T>(input: &Input, before: u64, step: impl FnOnce() -> Result<T, ArrowError>) -> Result<T> {
    contain(step, |cause| invalid(cause)).map_err(|error| match error {
        ArrowError::IoError(_, cause) => input.failed(cause),
        ArrowError::IpcError(cause) => stored::damaged(input, "Arrow", before, &cause),
        other => stored::damaged(input, "Arrow", before, &other),
    })
}

type Dictionaries = Arc<HashMap<i64, ArrayRef>>;

struct File {
    input: Input,
    ranges: Ranges,
    schema: SchemaRef,
    projection: Vec<usize>,
    binding: Binding,
}

impl File {
    fn batch(&self, message: &Message, dictionaries: &Dictionaries) -> Result<RecordBatch, ArrowError> {
        let header = message.header()?;
        let batch = header.header_as_record_batch().ok_or_else(|| invalid("a batch is missing"))?;
        let body = message.body(&self.ranges, Some(batch))?;
        read_record_batch(&body, batch, self.schema.clone(), dictionaries, Some(&self.projection), &header.version())
    }

    fn blocks(self: Arc<Self>, message: Message, dictionaries: Dictionaries, before: u64) -> Unit {
        let batch = match decode(&self.input, before, || self.batch(&message, &dictionaries)) {
            Ok(batch) => batch,
            Err(error) => return Box::new(iter::once(Err(error))),
        };
        let rows = stored::block_rows(&self.binding);
        Box::new((0..batch.num_rows()).step_by(rows).map(move |start| -> Result<Block> {
            let slice = batch.slice(start, rows.min(batch.num_rows() - start));
            stored::block(&self.binding, slice.columns().to_vec(), slice.num_rows(), before + start as u64)
        }))
    }
}

struct Cutter {
    file: Arc<File>,
    messages: Messages,
    /// A stream may replace them between batches.
    dictionaries: Dictionaries,
    rows: u64,
}

impl Cutter {
    fn unit(&mut self) -> Result<Option<Unit>, ArrowError> {
        let (mut batches, mut bytes, first_row) = (Vec::new(), 0, self.rows);
        while bytes < UNIT_BYTES && self.rows - first_row < UNIT_ROWS {
            let Some(message) = self.messages.next()? else { break };
            let header = message.header()?;
            if let Some(dictionary) = header.header_as_dictionary_batch() {
                let body = message.body(&self.file.ranges, dictionary.data())?;
                let dictionaries = Arc::make_mut(&mut self.dictionaries);
                read_dictionary(&body, dictionary, &self.file.schema, dictionaries, &header.version())?;
                continue;
            }
            let rows = header.header_as_record_batch().and_then(|batch| u32::try_from(batch.length()).ok());
            let rows = rows.ok_or_else(|| invalid("a message is neither a batch nor a dictionary"))?;
            bytes += message.range.end - message.range.start;
            batches.push((message, self.dictionaries.clone(), self.rows));
            self.rows += u64::from(rows);
        }
        let file = self.file.clone();
        let blocks = move |(message, dictionaries, before)| file.clone().blocks(message, dictionaries, before);
        Ok((!batches.is_empty()).then(|| Box::new(batches.into_iter().flat_map(blocks)) as Unit))
    }
}
