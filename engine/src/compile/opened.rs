//! A source that was opened, or could not be.

use std::sync::Arc;

use thalweg_connectors::datastore::without_secrets;
use thalweg_connectors::file::{FileSource, SourceSettings};
use thalweg_connectors::{Error as ConnectorError, Request, Size, Source, Units};
use thalweg_dsl::{Code, Column, Diagnostic, Span};

use super::{Compiler, Purpose};
use crate::datastore::Found;
use crate::run::StepId;
use crate::slot::Slot;

#[derive(Debug, Clone)]
pub struct Opened {
    pub step: StepId,
    /// Its location, without secrets.
    pub shown: String,
    pub source: Arc<dyn Source>,
    /// For a source of files that were looked at.
    pub settings: Option<SourceSettings>,
    pub files: Option<Arc<FileSource>>,
    /// For a source with `changes`.
    pub change_key: Option<Vec<Slot>>,
    /// For a source in a datastore.
    pub table: Option<Found>,
    /// Whether it may empty the target by having no rows.
    pub may_be_empty: bool,
    /// Whether the scans that several steps had of it were made one.
    pub is_shared: bool,
}

impl Opened {
    pub fn new(step: StepId, shown: String, source: Arc<dyn Source>) -> Self {
        Self {
            step,
            shown,
            source,
            settings: None,
            files: None,
            change_key: None,
            table: None,
            may_be_empty: false,
            is_shared: false,
        }
    }
}

/// The columns of a source that was not looked at. A flow with such a source is only checked, and never run.
#[derive(Debug)]
pub struct Unopened(pub Vec<Column>);

impl Source for Unopened {
    fn columns(&self) -> &[Column] {
        &self.0
    }

    fn size(&self) -> Size {
        Size::default()
    }

    fn read(&self, _: &Request) -> thalweg_connectors::Result<Units> {
        Err(ConnectorError::NoFiles { pattern: String::new() })
    }
}

impl Compiler<'_> {
    /// Reports a connector's error at its spot if the flow is at fault, and else as the run's failure.
    pub fn fail(&mut self, error: ConnectorError, code: Code, span: &Span) {
        let diagnostic = match error {
            ConnectorError::Mismatch { file, cause, fix } => {
                Diagnostic::error(code, span, format!("{file}: {}", without_secrets(&cause))).help(fix)
            }
            // The file may be there by the time that a task comes to this flow.
            ConnectorError::NoFiles { .. } if self.purpose == Purpose::Check && self.flow.caller.is_some() => {
                Diagnostic { message: error.to_string(), ..deferred(span) }
            }
            ConnectorError::NoFiles { .. } if self.purpose == Purpose::Check => {
                Diagnostic::error(code, span, error.to_string())
            }
            _ => {
                self.failure.get_or_insert(error.into());
                return;
            }
        };
        self.report::<()>(Err(diagnostic.into()));
    }
}

/// With this warning, the types of a source's columns are at best a guess.
pub fn deferred(span: &Span) -> Diagnostic {
    Diagnostic::warning(Code::CheckedLater, span, "this cannot be looked at before its step runs")
        .help("the flow is checked again then; with a `schema` for each file, more of it is checked now")
}
