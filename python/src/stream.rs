//! A running flow's rows, batch by batch.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use arrow::array::{RecordBatch, RecordBatchIterator};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use futures::StreamExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyCapsule;
use thalweg_engine::{Cancel, Error, Output};

use crate::capsule;
use crate::error::{failed, raised, to_json};
use crate::session::{Interrupted, Session};
use crate::table::Table;
use crate::threads;

#[pyclass(frozen, module = "thalweg._thalweg")]
pub struct Reader(Arc<Shared>);

struct Shared {
    schema: SchemaRef,
    cancel: Cancel,
    progress: Mutex<Progress>,
}

struct Progress {
    run: Run,
    has_given_rows: bool,
}

enum Run {
    Running(Box<(Output, Session)>),
    /// With its report.
    Succeeded(String),
    /// It stays failed, so that no later read passes for the end.
    Failed(PyErr),
}

static OPEN: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

const TAKEN: &str = "a stream can be read only once; `thalweg.run` gives rows that can be read again";

impl Reader {
    pub fn new(output: Output, session: Session) -> Self {
        let (schema, cancel) = (output.schema(), session.options.cancel.clone());
        let progress = Progress { run: Run::Running(Box::new((output, session))), has_given_rows: false };
        let shared = Arc::new(Shared { schema, cancel, progress: Mutex::new(progress) });
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|other| other.strong_count() > 0);
        open.push(Arc::downgrade(&shared));
        Self(shared)
    }
}

impl Shared {
    fn progress(&self, py: Python<'_>) -> MutexGuard<'_, Progress> {
        self.progress.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    fn close(&self, py: Python<'_>) {
        self.cancel.cancel();
        let run = &mut self.progress(py).run;
        if let Run::Running(_) = run {
            *run = Run::Failed(raised(&Error::Cancelled));
        }
    }

    /// `is_first` says that the caller has had no batch yet, and expects all of them.
    fn next(&self, py: Python<'_>, is_first: bool) -> PyResult<Option<RecordBatch>> {
        let Progress { run, has_given_rows } = &mut *self.progress(py);
        let (output, session) = match run {
            Run::Failed(exception) => return Err(exception.clone_ref(py)),
            _ if is_first && *has_given_rows => return Err(PyValueError::new_err(TAKEN)),
            Run::Succeeded(_) => return Ok(None),
            Run::Running(running) if !threads::are_inherited() => &mut **running,
            Run::Running(_) => return Err(PyValueError::new_err("this stream belongs to another process")),
        };
        let next = session.wait(py, Interrupted::Leave, output.next());
        let next = next.and_then(|next| next.transpose().map_err(failed));
        match &next {
            Ok(Some(_)) => *has_given_rows = true,
            Ok(None) => *run = Run::Succeeded(to_json(output.report())?),
            Err(exception) => *run = Run::Failed(exception.clone_ref(py)),
        }
        next
    }
}

#[pymethods]
impl Reader {
    fn next(&self, py: Python<'_>, is_first: bool) -> PyResult<Option<Table>> {
        Ok(self.0.next(py, is_first)?.map(Table::from))
    }

    fn report(&self, py: Python<'_>) -> PyResult<Option<String>> {
        match &self.0.progress(py).run {
            Run::Running(_) => Ok(None),
            Run::Succeeded(report) => Ok(Some(report.clone())),
            Run::Failed(exception) => Err(exception.clone_ref(py)),
        }
    }

    fn close(&self, py: Python<'_>) {
        self.0.close(py);
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::schema(py, &self.0.schema)
    }

    /// A consumer may ask for several, as DuckDB does for the schema, but can read only one.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (shared, mut is_first) = (self.0.clone(), true);
        // The consumer may or may not hold the GIL, which an input from Python needs in the meantime.
        let mut next = move |py: Python<'_>| {
            let next = shared.next(py, is_first).map_err(|exception| for_consumer(&exception));
            is_first &= next.is_err();
            next.transpose()
        };
        let batches = std::iter::from_fn(move || Python::attach(&mut next));
        capsule::stream(py, RecordBatchIterator::new(batches, self.0.schema.clone()))
    }
}

/// Only C text passes through the consumer.
fn for_consumer(exception: &PyErr) -> ArrowError {
    ArrowError::ExternalError(exception.to_string().replace('\0', "\\0").into())
}

/// For the interpreter's exit, after which a thread that still read from Python would end the process.
#[pyfunction]
pub fn close_streams(py: Python<'_>) {
    if threads::are_inherited() {
        return;
    }
    let open = std::mem::take(&mut *OPEN.lock().unwrap_or_else(PoisonError::into_inner));
    open.iter().filter_map(Weak::upgrade).for_each(|shared| shared.close(py));
}
