//! The last step, which loads.

use super::Entries;
use crate::read::{mapping, words};
use crate::{Column, Format, Name, Spanned, Text};

mapping! {
    /// The last step, which loads.
    #[derive(Debug, Clone)]
    pub struct Target {
        /// Loads the rows, all or nothing. The value is the step's name.
        pub name: Name => named("target"),
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// The path or URL to write.
        pub file: Text,
        /// How the file is laid out: a mapping, or the name of one in the project file.
        pub format: Format => or_default(),
        /// The columns, with their types. Left out, the target takes its input's columns.
        pub schema: Option<Vec<Spanned<Column>>> => not_empty(),
        /// Writes one folder for each combination of these columns.
        pub partition_by: Vec<Name>,
        /// Expressions for the columns that are not filled from the input column of the same name.
        pub map: Entries<Text> => expression(),
        /// What becomes of the rows that the target already has.
        pub mode: Mode => or_default(),
        /// What to do about a column that nothing fills.
        pub unmapped: Unmapped => or_default(),
    }
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Mode {
        /// Swaps the whole content.
        #[default]
        Replace = "replace",
        /// Adds rows.
        Append = "append",
    }
}

words! {
    /// What to do about a target column that nothing fills.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Unmapped {
        /// It is a mistake.
        #[default]
        Refuse = "refuse",
        /// It is NULL.
        Allow = "allow",
    }
}
