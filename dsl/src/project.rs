//! The project file, `thalweg.yaml`.

use std::sync::Arc;

use crate::datastore::{Configuration, Datastores};
use crate::flow::Entries;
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
    }
}

/// Reads as much as it can, and finds all independent mistakes.
pub fn parse_project(document: Arc<Document>) -> (Project, Vec<Diagnostic>) {
    let (project, diagnostics) = read_file(&document, "project", &Project::default());
    (project.unwrap_or_default(), diagnostics)
}
