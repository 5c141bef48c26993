//! What an executor stages for one share: parts, then refused rows, then a receipt. Counts and errors are data too.

use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, LargeBinaryArray, RecordBatch, UInt8Array};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt8Type};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use thalweg_connectors::datastore::without_secrets;
use thalweg_connectors::share::Seams;
use thalweg_connectors::{Error as SourceError, Place};

use super::failed;
use crate::{Error, RefusedRow, Result};

pub static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let fields = [("kind", DataType::UInt8), ("bytes", DataType::LargeBinary)];
    Arc::new(Schema::new(Vec::from(fields.map(|(name, ty)| Field::new(name, ty, false)))))
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One unit's rows in Arrow's stream format, or in the target's.
    Part,
    Rejects,
    Receipt,
}

/// Travels as a batch of one row.
pub struct Message {
    pub kind: Kind,
    pub bytes: Buffer,
}

impl Message {
    pub fn json(kind: Kind, value: &impl Serialize) -> Result<Self> {
        Ok(Self { kind, bytes: Buffer::from_vec(serde_json::to_vec(value).map_err(garbled)?) })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.bytes).map_err(garbled)
    }

    pub fn batch(self) -> Result<RecordBatch> {
        let bytes = LargeBinaryArray::try_new(OffsetBuffer::from_lengths([self.bytes.len()]), self.bytes, None)?;
        let kind = UInt8Array::from(vec![self.kind as u8]);
        Ok(RecordBatch::try_new(SCHEMA.clone(), vec![Arc::new(kind), Arc::new(bytes)])?)
    }

    pub fn of(batch: &RecordBatch) -> Result<Self> {
        let read = || {
            let ([kind, bytes], 1) = (batch.columns(), batch.num_rows()) else { return None };
            let (kind, bytes) = (kind.as_primitive_opt::<UInt8Type>()?.value(0), bytes.as_binary_opt::<i64>()?);
            let kind = [Kind::Part, Kind::Rejects, Kind::Receipt].into_iter().find(|known| *known as u8 == kind)?;
            let (start, length) = (bytes.value_offsets()[0] as usize, bytes.value_length(0) as usize);
            Some(Self { kind, bytes: bytes.values().slice_with_length(start, length) })
        };
        read().ok_or_else(|| garbled("it has another form"))
    }
}

pub fn garbled(cause: impl ToString) -> Error {
    failed("cannot read an executor's result", cause)
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Receipt {
    /// Each step's name, counters and seconds.
    pub counts: Vec<(String, Vec<u64>, f64)>,
    pub seams: Seams,
    pub fault: Option<Fault>,
}

/// An error, with as much of its form as the client acts on.
#[derive(Debug, Serialize, Deserialize)]
pub enum Fault {
    Refused(RefusedRow),
    Damaged { file: Arc<str>, line: u64, cause: String, fix: String },
    Widen { step: String, file: Arc<str>, line: u64, column: String, value: String, wider: String },
    Mismatch { file: Arc<str>, cause: String, fix: String },
    OutOfMemory(String),
    Other(String),
}

impl Fault {
    pub fn new(error: &Error, step_name: impl Fn(usize) -> String) -> Self {
        let other = || Self::Other(without_secrets(&error.to_string()));
        let (step, cause) = match error {
            Error::Refused(row) => return Self::Refused(*row.clone()),
            Error::OutOfMemory(detail) => return Self::OutOfMemory(detail.clone()),
            Error::Source { step, cause } => (step_name(*step), cause),
            _ => return other(),
        };
        match &**cause {
            SourceError::Damaged { place: Place { file, line }, cause, fix } => {
                Self::Damaged { file: file.clone(), line: *line, cause: cause.clone(), fix: fix.clone() }
            }
            SourceError::Widen { place: Place { file, line }, column, value, wider } => {
                let (column, value, wider) = (column.clone(), value.clone(), wider.to_string());
                Self::Widen { step, file: file.clone(), line: *line, column, value, wider }
            }
            SourceError::Mismatch { file, cause, fix } => {
                Self::Mismatch { file: file.clone(), cause: without_secrets(cause), fix: fix.clone() }
            }
            _ => other(),
        }
    }

    /// `line` turns a line as the share counted it into the file's own.
    pub fn error(self, step: impl Fn(&str) -> usize, line: impl Fn(&str, u64) -> u64) -> Error {
        let place = |file: Arc<str>, counted| Place { line: line(&file, counted), file };
        match self {
            Self::Refused(row) => Error::Refused(Box::new(row)),
            Self::Damaged { file, line, cause, fix } => {
                SourceError::Damaged { place: place(file, line), cause, fix }.into()
            }
            Self::Widen { step: name, file, line, column, value, wider } => {
                wider.parse().map_or_else(garbled, |wider| {
                    let cause = Arc::new(SourceError::Widen { place: place(file, line), column, value, wider });
                    Error::Source { step: step(&name), cause }
                })
            }
            Self::Mismatch { file, cause, fix } => SourceError::Mismatch { file, cause, fix }.into(),
            Self::OutOfMemory(detail) => Error::OutOfMemory(format!("on an executor, {detail}")),
            Self::Other(cause) => failed("on an executor", cause),
        }
    }
}
