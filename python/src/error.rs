//! The engine's errors as the package's exceptions.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};
use thalweg_engine::{Diagnostic, Error, Failure};

pub fn to_json(value: impl Serialize) -> PyResult<String> {
    serde_json::to_string(&value).map_err(|cause| PyValueError::new_err(cause.to_string()))
}

/// Each with its text as the command shows it.
pub fn diagnostics(diagnostics: &[Diagnostic]) -> Value {
    diagnostics.iter().map(|diagnostic| json!({"parts": diagnostic, "text": diagnostic.to_string()})).collect()
}

pub fn raised(error: &Error) -> PyErr {
    with_report(error, None::<()>)
}

pub fn failed(failure: Failure) -> PyErr {
    with_report(&failure.error, Some(failure.report))
}

pub fn with_report(error: &Error, report: Option<impl Serialize>) -> PyErr {
    let (mut found, mut row, mut cause) = (&[][..], None, error);
    while let Error::PartlyLoaded { cause: inner, .. } | Error::Step { cause: inner, .. } = cause {
        cause = inner;
    }
    match cause {
        Error::Mistakes(mistakes) | Error::Outgrown { mistakes, .. } => found = mistakes,
        Error::Refused(first) | Error::TooManyRejects { first, .. } => row = Some(first),
        _ => {}
    }
    let parts = json!({
        "message": error.to_string(),
        "is_mistake": error.is_mistake(),
        "is_cancelled": matches!(cause, Error::Cancelled),
        "diagnostics": diagnostics(found),
        "row": row,
        "report": report,
    });
    Python::attach(|py| {
        let made = py.import("thalweg._errors").and_then(|errors| errors.call_method1("read", (parts.to_string(),)));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}
