//! The `unnest` step.

use super::Vacant;
use crate::read::mapping;
use crate::{Name, Text};

mapping! {
    /// Makes a row of each item of a list, and a column of each field of a struct.
    #[derive(Debug, Clone)]
    pub struct Unnest {
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// The list, map or struct: a column, a path such as `order.items`, or any expression.
        pub column: Text => column(),
        /// Keeps each item whole, in a column of this name.
        pub alias: Option<Name> => named("as"),
        /// Goes before the name of each field.
        pub prefix: Option<String>,
        /// Adds a column of this name that numbers each list's items from 1.
        pub sequence: Option<Name>,
        /// What becomes of a row whose list is empty or NULL. By default it is kept.
        pub empty: Vacant => or_default(),
    }
}
