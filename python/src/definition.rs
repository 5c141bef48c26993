//! A flow or a task, as Python holds it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use serde_json::json;
use thalweg_engine::{Document, Error, Flow, Project, Runnable};

use crate::error::{diagnostics, failed, raised, to_json, with_report};
use crate::session::{Interrupted, Session, Settings};
use crate::stream::Reader;
use crate::table::{Collected, Table};
use crate::threads::Idle;

#[pyclass(frozen, module = "thalweg._thalweg")]
pub struct Definition {
    runnable: Runnable,
    idle: Arc<Idle>,
}

impl Definition {
    fn flow(&self) -> PyResult<&Flow> {
        let Runnable::Flow(flow) = &self.runnable else { return Err(PyTypeError::new_err("a task has no rows")) };
        Ok(flow)
    }

    fn session(&self, settings: Settings<'_>) -> PyResult<Session> {
        Session::new(settings, self.idle.swap(None))
    }

    /// After a failure the threads are ended instead, which waits for them to clear what they staged.
    fn keep(&self, session: Session) {
        self.idle.swap(Some(session.threads));
    }
}

#[pymethods]
impl Definition {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let runnable = py.detach(|| Runnable::open(path)).map_err(|error| raised(&error))?;
        Ok(Self { runnable, idle: Idle::new() })
    }

    #[staticmethod]
    fn parse(py: Python<'_>, text: String, folder: PathBuf) -> PyResult<Self> {
        let parse = |project| Runnable::new(Document::new("<text>", text), project);
        let runnable = py.detach(|| Project::find(&folder).map(parse));
        Ok(Self { runnable: runnable.map_err(|error| raised(&error))?, idle: Idle::new() })
    }

    #[getter]
    fn name(&self) -> &str {
        match &self.runnable {
            Runnable::Flow(flow) => flow.name(),
            Runnable::Task(task) => task.name(),
        }
    }

    #[getter]
    fn is_task(&self) -> bool {
        matches!(self.runnable, Runnable::Task(_))
    }

    fn check(&self, py: Python<'_>, settings: Settings<'_>) -> PyResult<String> {
        let mut session = self.session(settings)?;
        let (runnable, options) = (self.runnable.clone(), session.options.clone());
        let check = move || match runnable {
            Runnable::Flow(flow) => flow.check(&options),
            Runnable::Task(task) => task.check(&options),
        };
        let check = async { tokio::task::spawn_blocking(check).await? };
        let warnings = session.wait(py, Interrupted::Leave, check)?.map_err(|error: Error| raised(&error))?;
        self.keep(session);
        to_json(diagnostics(&warnings))
    }

    #[pyo3(signature = (settings, resumable = false, resume = false))]
    fn run(
        &self,
        py: Python<'_>,
        settings: Settings<'_>,
        resumable: bool,
        resume: bool,
    ) -> PyResult<(String, BTreeMap<String, Table>)> {
        let mut session = self.session(settings)?;
        session.look_up(py, None)?;
        let names: Vec<String> = match &self.runnable {
            Runnable::Flow(flow) => flow.output().map(str::to_owned).into_iter().collect(),
            Runnable::Task(task) => py.detach(|| task.outputs()).into_iter().collect(),
        };
        let outputs: Vec<_> = names.into_iter().map(|name| (name, Collected::default())).collect();
        let options = outputs.iter().fold(session.options.clone(), |all, (name, rows)| all.output(name, rows.clone()));
        let tables =
            || BTreeMap::from_iter(outputs.iter().filter_map(|(name, rows)| Some((name.clone(), rows.table()?))));
        let report = match &self.runnable {
            Runnable::Flow(flow) => {
                to_json(session.wait(py, Interrupted::AwaitTheEnd, flow.run(&options))?.map_err(failed)?)
            }
            Runnable::Task(task) => {
                let task = if resumable || resume { &task.resumable(None) } else { &**task };
                let run = async { if resume { task.resume(&options).await } else { task.run(&options).await } };
                match session.wait(py, Interrupted::AwaitTheEnd, run)? {
                    Ok(report) => to_json(report),
                    Err(failure) => {
                        // A resumed task passes these flows by, so their rows must not be lost.
                        let error = with_report(&failure.error, Some(failure.report));
                        error.value(py).getattr("report")?.getattr("outputs")?.call_method1("update", (tables(),))?;
                        return Err(error);
                    }
                }
            }
        };
        self.keep(session);
        Ok((report?, tables()))
    }

    fn stream(&self, py: Python<'_>, settings: Settings<'_>) -> PyResult<Reader> {
        let mut session = self.session(settings)?;
        let options = session.options.clone();
        let output = session.wait(py, Interrupted::Leave, self.flow()?.stream(&options))?.map_err(failed)?;
        Ok(Reader::new(output, session))
    }

    fn preview(
        &self,
        py: Python<'_>,
        settings: Settings<'_>,
        step: Option<&str>,
        rows: usize,
    ) -> PyResult<(String, Table)> {
        let mut session = self.session(settings)?;
        let options = session.options.clone();
        let preview = session.wait(py, Interrupted::Leave, self.flow()?.preview(&options, step, rows))?;
        let preview = preview.map_err(|error| raised(&error))?;
        self.keep(session);
        let columns: Vec<_> = preview.columns.iter().map(|column| (&column.name, column.ty.to_string())).collect();
        let parts = json!({"columns": columns, "rows_rejected": preview.rows_rejected, "notes": preview.notes});
        Ok((parts.to_string(), preview.batch.into()))
    }
}
