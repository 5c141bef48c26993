//! Rows in memory, for any library that reads Arrow.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::SchemaRef;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use thalweg_engine::{BoxError, Load, Target};

use crate::capsule;

/// Rows in memory, which pyarrow, Polars, pandas and DuckDB take without a copy, any number of times.
#[pyclass(frozen, skip_from_py_object, module = "thalweg")]
#[derive(Clone)]
pub struct Table {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl From<RecordBatch> for Table {
    fn from(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: vec![batch] }
    }
}

#[pymethods]
impl Table {
    #[getter]
    fn column_names(&self) -> Vec<&str> {
        self.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn __repr__(&self) -> String {
        format!("<thalweg.Table of {} rows: {}>", self.__len__(), self.column_names().join(", "))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::schema(py, &self.schema)
    }

    /// The interface lets a producer keep to its own schema.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        capsule::stream(py, RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone()))
    }
}

/// A target that makes one table of all its loads.
#[derive(Clone, Default)]
pub struct Collected(Arc<Mutex<Option<Table>>>);

impl Collected {
    pub fn table(&self) -> Option<Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Target for Collected {
    fn begin(&self, schema: SchemaRef) -> Result<Box<dyn Load>, BoxError> {
        Ok(Box::new(Collecting { table: Table { schema, batches: Vec::new() }, into: self.clone() }))
    }
}

struct Collecting {
    table: Table,
    into: Collected,
}

impl Load for Collecting {
    fn write(&mut self, batch: RecordBatch) -> Result<(), BoxError> {
        self.table.batches.push(batch);
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<(), BoxError> {
        match &mut *self.into.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(all) if all.schema == self.table.schema => all.batches.extend(self.table.batches),
            Some(_) => return Err("an earlier flow loaded it with other columns; give each its own `output`".into()),
            none => *none = Some(self.table),
        }
        Ok(())
    }
}
