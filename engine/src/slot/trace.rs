//! What the names in a flow were bound to, for those who must follow or change them.
//!
//! A traced column takes its trace along to every column made from it, so no step can resolve a name unseen.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use thalweg_connectors::datastore::Object;
use thalweg_dsl::{Name, Span, Type, same_name};

use crate::SourceColumn;

#[derive(Debug, Default)]
pub struct Trace {
    notes: Mutex<Vec<Note>>,
    /// Columns of files that the flow still knows by another name than the files do, each with the files' name.
    pub headers: Vec<(SourceColumn, String)>,
}

/// A column, as far as two versions of a flow can be compared.
#[derive(Debug, Clone, PartialEq)]
pub struct Seen {
    pub name: String,
    pub ty: Type,
    pub lineage: BTreeSet<SourceColumn>,
    /// The source column whose name it has, if nothing on the way has named it.
    pub namesake: Option<SourceColumn>,
}

#[derive(Debug, Clone)]
pub enum Note {
    /// What follows is of this source or step.
    Step(Name),
    Uses {
        datastore: String,
        object: Box<Object>,
        span: Span,
    },
    Mention {
        column: Seen,
        span: Span,
        form: Form,
        choice: Choice,
    },
    /// A selected value that takes its name from how it is written. It is an item of SQL or of a YAML list.
    Unnamed {
        name: String,
        span: Span,
        in_sql: bool,
    },
    /// A `select` has this many columns.
    Selects(usize),
    /// The columns of the source or step.
    Gives(Vec<Seen>),
    /// A value for a column of the target, or of a request.
    Fills {
        column: Name,
        ty: Type,
        value: Seen,
        span: Span,
        by_name: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Sql,
    /// A bare name, if it is all of a YAML value.
    Name,
    /// The name becomes a value in the rows.
    Label,
}

/// Which of the columns in sight a name meant.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Choice {
    pub input: Option<String>,
    pub position: usize,
}

impl Trace {
    pub fn with_headers(headers: Vec<(SourceColumn, String)>) -> Self {
        Self { headers, ..Self::default() }
    }

    pub fn note(&self, note: Note) {
        self.notes.lock().push(note);
    }

    pub fn take(&self) -> Vec<Note> {
        std::mem::take(&mut self.notes.lock())
    }

    pub fn name_in_file<'a>(&'a self, source: &str, name: &'a str) -> &'a str {
        let found = self.headers.iter().find(|(known, _)| known.source == source && same_name(&known.column, name));
        found.map_or(name, |(_, header)| header)
    }

    pub fn name_in_flow<'a>(&'a self, source: &str, name: &'a str) -> &'a str {
        let found = self.headers.iter().find(|(known, header)| known.source == source && same_name(header, name));
        found.map_or(name, |(known, _)| &known.column)
    }
}
