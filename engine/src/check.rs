//! Checks a file of any kind.

use std::path::Path;

use thalweg_dsl::{Diagnostic, file_kind};

use crate::project::read_document;
use crate::{Options, Project, Result, Test};

/// Finds the mistakes in a file of any kind, and gives the warnings if there is none.
pub fn check(file: &Path, options: &Options) -> Result<Vec<Diagnostic>> {
    match file_kind(&read_document(file)?.text) {
        Some("test") => Test::open(file).map(|_| Vec::new()),
        Some("template") => crate::template::manifest(&read_document(file)?).map(|_| Vec::new()),
        _ => Project::find(file.parent().unwrap_or(file))?.check(file, options),
    }
}
