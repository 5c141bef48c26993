//! A flow as another's source.

use super::{Changes, Empty, Entries};
use crate::read::mapping;
use crate::{Name, Text};

mapping! {
    /// The rows that another flow would load. Its target is not written.
    #[derive(Debug, Clone)]
    pub struct FlowSource {
        /// That flow's file, from the project's root.
        pub flow: Text,
        /// New names for columns, each under the name that it has in the source.
        pub rename: Entries<Name>,
        /// Values for its variables, or `$NAME` of this flow's. Those of the same name pass down by themselves.
        pub set: Entries<Text>,
        /// Whether having no rows may empty the target.
        pub empty: Empty => or_default(),
        /// Delivers only what changed since the last successful run.
        pub changes: Option<Changes>,
    }
}
