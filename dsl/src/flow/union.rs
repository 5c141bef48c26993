//! The `union` step.

use crate::Name;
use crate::read::{mapping, words};

mapping! {
    /// Stacks inputs, pairing their columns by name.
    #[derive(Debug, Clone)]
    pub struct Union {
        /// Sources or earlier steps, in the order in which their rows follow each other.
        pub from: Vec<Name> => required(),
        /// What a column means that some input lacks. By default it is a mistake.
        pub missing: MissingColumn => or_default(),
    }
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum MissingColumn {
        /// Every input must have every column.
        #[default]
        Refuse = "refuse",
        /// The column is NULL in the rows of an input that lacks it.
        Allow = "allow",
    }
}
