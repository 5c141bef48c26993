//! A source that a program hands in.

use super::{Empty, Schema};
use crate::Name;
use crate::read::mapping;

mapping! {
    /// Arrow batches from the Rust or Python program that runs the flow.
    #[derive(Debug, Clone)]
    pub struct InputSource {
        /// The name under which the program hands them in.
        pub input: Name,
        /// The columns to read, with their types. Left out, they are the batches' own.
        pub schema: Schema => or_default().not_empty(),
        /// Whether having no rows may empty the target.
        pub empty: Empty => or_default(),
        /// Delivers only what changed since the last successful run.
        pub changes: Option<super::Changes>,
    }
}
