//! The `deduplicate` step.

use crate::read::mapping;
use crate::{Name, Text};

mapping! {
    /// Keeps the latest row of each key.
    #[derive(Debug, Clone)]
    pub struct Deduplicate {
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// The columns or expressions whose values tell that two rows are about the same thing.
        pub key: Vec<Text> => column().required(),
        /// The row with the greatest of these values stays, and NULL is the least. Among equals, the last row stays.
        pub latest_by: Vec<Text> => column().not_empty(),
    }
}
