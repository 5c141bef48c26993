//! A flow file, read but not yet checked.

mod caller;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use thalweg_dsl::{Diagnostic, Document, Name, parse_flow};

pub use caller::{Caller, Made, MadePlace, Receipt, WINDOW, plain};

use crate::project::open_file;
use crate::{Project, Result};

/// A flow, read once, to be checked and run any number of times, also at once.
#[derive(Clone, Default)]
pub struct Flow {
    /// As messages name it.
    pub(crate) file: String,
    pub(crate) project: Project,
    pub(crate) syntax: Option<thalweg_dsl::flow::Flow>,
    /// Mistakes in the form of its file and the project's. They come with all others, from a check or a run.
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// A test's rows for its sources.
    pub(crate) fixtures: Vec<Fixture>,
    /// While it is timed: the folder that is written in place of its target.
    pub(crate) rehearsal: Option<PathBuf>,
    /// The task that it is a step of.
    pub(crate) caller: Option<Caller>,
}

/// The rows that stand in for a source.
#[derive(Debug, Clone)]
pub struct Fixture {
    pub source: Name,
    pub path: PathBuf,
    /// Whether they were written in the test, so that the path says nothing of their format.
    pub inline: bool,
}

/// Without its keys, which may hold a password.
impl std::fmt::Debug for Flow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Flow").field("file", &self.file).finish_non_exhaustive()
    }
}

impl Flow {
    /// Reads a flow's file and its project's. Mistakes in them come from [`Self::check`] or [`Self::run`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        open_file(path.as_ref()).map(|(document, project)| Self::new(document, project))
    }

    pub fn new(document: Arc<Document>, project: Project) -> Self {
        let file = document.name.clone();
        let (syntax, diagnostics) = parse_flow(document, &project.settings);
        Self {
            diagnostics: [&project.diagnostics[..], &diagnostics].concat(),
            file,
            syntax,
            project,
            fixtures: Vec::new(),
            rehearsal: None,
            caller: None,
        }
    }

    pub fn name(&self) -> &str {
        self.syntax.as_ref().map_or("", |syntax| &syntax.name)
    }

    pub fn project(&self) -> &Project {
        &self.project
    }
}

impl Project {
    pub fn flow(&self, path: &Path) -> Result<Flow> {
        Ok(Flow::new(self.read(path)?, self.clone()))
    }
}
