//! The project file, `thalweg.yaml`.

use std::sync::Arc;

use crate::datastore::{Configuration, Datastores};
use crate::name::Entries;
use crate::read::{mapping, read_file};
use crate::{Diagnostic, Document, Format, Name};

mapping! {
    /// What the flows of a project share.
    #[derive(Debug, Clone, Default)]
    pub struct Project {
        /// The project's name.
        pub name: Option<Name> => named("project").kept(),
        /// Databases, lakes and services, by the name that a `datastore` key may give.
        pub datastores: Datastores,
        /// Other settings for the datastores, by the name that `--configuration` may give.
        pub configurations: Entries<Option<Configuration>>,
        /// File formats, by the name that a `format` key may give.
        pub formats: Entries<Option<Format>>,
        /// How much of the run history is kept.
        pub history: Option<Retention>,
    }
}

mapping! {
    /// How much of the run history is kept.
    #[derive(Debug, Clone, Default)]
    pub struct Retention {
        /// Runs that started more days ago are deleted. By default 90.
        pub days: Option<u32>,
        /// Only this many of the latest runs are kept. By default 100,000. With 0, no run is recorded.
        pub runs: Option<u32>,
        /// How many of a flow's rejected rows are copied into the history. By default 100, and at most 1,000.
        pub rejected_rows: Option<u32>,
    }
}

/// Reads as much as it can, and finds all independent mistakes.
pub fn parse_project(document: Arc<Document>) -> (Project, Vec<Diagnostic>) {
    let (project, diagnostics) = read_file(&document, "project", &Project::default());
    (project.unwrap_or_default(), diagnostics)
}
