//! The `validate` step.

use super::Entries;
use crate::read::mapping;
use crate::{Name, Text};

mapping! {
    /// Refuses the rows for which a rule is not true.
    #[derive(Debug, Clone)]
    pub struct Validate {
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// Conditions, by name. NULL breaks a rule, as false does.
        pub rules: Entries<Text> => expression().required(),
        /// Keeps all rows instead, and adds a column of this name that lists the rules which each broke.
        pub errors_column: Option<Name>,
    }
}
