//! What a task hands to a flow: its variables and, for a check, what its earlier steps will have made.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use thalweg_connectors::Load;
use thalweg_dsl::Column;

use crate::Result;
use crate::typing::Value;

/// The variables of a task with a schedule.
pub const WINDOW: [&str; 2] = ["WINDOW_START", "WINDOW_END"];

#[derive(Debug, Clone, Default)]
pub struct Caller {
    pub variables: Vec<(String, Value)>,
    /// The step is sure to run with no more values than these, so a check can refuse the use of any other.
    pub has_all_values: bool,
    pub made: Arc<Vec<Made>>,
    pub receipt: Option<Arc<dyn Receipt>>,
}

/// Lets a task learn afterwards whether a commit happened.
pub trait Receipt: Debug + Send + Sync {
    /// Right before the commit.
    fn attach(&self, load: &mut dyn Load) -> Result<()>;
}

/// The target of an earlier flow.
#[derive(Debug, Clone)]
pub struct Made {
    pub place: MadePlace,
    /// Unless that flow could not be checked to its end.
    pub columns: Option<Vec<Column>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum MadePlace {
    File(PathBuf),
    /// One that the flow creates if it is missing.
    Table {
        datastore: String,
        object: String,
    },
}

impl MadePlace {
    pub fn file(location: &str) -> Self {
        Self::File(plain(location))
    }
}

pub fn plain(location: &str) -> PathBuf {
    Path::new(location.trim_start_matches("./")).components().collect()
}
