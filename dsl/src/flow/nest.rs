//! The `nest` step.

use crate::read::mapping;
use crate::{Name, Text};

mapping! {
    /// Packs rows into lists of structs.
    #[derive(Debug, Clone)]
    pub struct Nest {
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// The columns that stay outside. Rows that agree in them share a list.
        pub key: Vec<Name>,
        /// The new column that holds the lists.
        pub into: Name,
        /// The columns that become each item's fields. By default all but the key.
        pub columns: Vec<Name> => not_empty(),
        /// The most items in a list: a number or a variable. Further rows start another.
        pub size: Option<Text>,
    }
}
