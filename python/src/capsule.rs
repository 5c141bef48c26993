//! The Arrow PyCapsule interface, through which rows come and go without a copy.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};

use arrow::array::{Array, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader, StructArray};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow::ffi_stream::FFI_ArrowArrayStream;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::portable;

const STREAM: &CStr = c"arrow_array_stream";
const SCHEMA: &CStr = c"arrow_schema";

/// Another library's stream. Arrow's own reader refuses Polars' columns of NULLs, and panics on an error without text.
pub struct Imported {
    stream: FFI_ArrowArrayStream,
    schema: SchemaRef,
}

impl Imported {
    pub fn take(capsule: &Bound<'_, PyCapsule>) -> PyResult<FFI_ArrowArrayStream> {
        let pointer = capsule.pointer_checked(Some(STREAM))?;
        // SAFETY: a capsule of this name holds an ArrowArrayStream. It is moved out and marked as released, as the
        // interface asks.
        Ok(unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) })
    }

    pub fn new(stream: FFI_ArrowArrayStream) -> Result<Self, ArrowError> {
        let (mut imported, mut schema) = (Self { stream, schema: Schema::empty().into() }, FFI_ArrowSchema::empty());
        imported.call(imported.stream.get_schema, &mut schema)?;
        imported.schema = Schema::try_from(&schema)?.into();
        Ok(imported)
    }

    fn call<T>(&mut self, callback: Option<Callback<T>>, out: &mut T) -> Result<(), ArrowError> {
        let callback = callback.filter(|_| self.stream.release.is_some());
        let callback = callback.ok_or_else(|| ArrowError::CDataInterface("the stream was used before".to_owned()))?;
        // SAFETY: the stream is not released, and the text of its error is valid until the next call.
        unsafe {
            let code = callback(&mut self.stream, out);
            if code == 0 {
                return Ok(());
            }
            let text = self.stream.get_last_error.map(|get| get(&mut self.stream)).filter(|text| !text.is_null());
            let cause =
                text.map_or_else(|| format!("error {code}").into(), |text| CStr::from_ptr(text).to_string_lossy());
            Err(ArrowError::ExternalError(cause.into_owned().into()))
        }
    }

    fn batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let (mut array, rows) = (FFI_ArrowArray::empty(), DataType::Struct(self.schema.fields().clone()));
        self.call(self.stream.get_next, &mut array)?;
        if array.is_released() {
            return Ok(None);
        }
        // SAFETY: the stream has just given this array, which is in its schema.
        let rows = StructArray::from(unsafe {
            without_buffers_of_nulls(&mut array, &rows);
            from_ffi_and_data_type(array, rows)?
        });
        let count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        RecordBatch::try_new_with_options(self.schema.clone(), rows.into_parts().1, &count).map(Some)
    }
}

type Callback<T> = unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int;

/// Polars announces an unused buffer for the type Null, which has none.
///
/// # Safety
/// `array` must be one that a producer exported.
unsafe fn without_buffers_of_nulls(array: &mut FFI_ArrowArray, of: &DataType) {
    let children = match of {
        DataType::Null => return array.n_buffers = 0,
        DataType::Struct(fields) => &fields[..],
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => std::slice::from_ref(item),
        _ => &[],
    };
    for (at, field) in children.iter().enumerate().take(array.num_children()) {
        // SAFETY: an exported array has that many children, each exported with it.
        unsafe { without_buffers_of_nulls(&mut **array.children.add(at), field.data_type()) }
    }
}

impl Iterator for Imported {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batch().transpose()
    }
}

impl RecordBatchReader for Imported {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

pub fn stream(py: Python<'_>, reader: impl RecordBatchReader + Send + 'static) -> PyResult<Bound<'_, PyCapsule>> {
    let schema = portable::schema(&reader.schema());
    let own = schema.clone();
    let batches = RecordBatchIterator::new(reader.map(move |batch| portable::batch(&batch?, &own)), schema);
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
}

pub fn schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = FFI_ArrowSchema::try_from(&*portable::schema(schema))
        .map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    PyCapsule::new_with_value(py, schema, SCHEMA)
}
