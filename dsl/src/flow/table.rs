//! Sources in a datastore.

use super::{Changes, Entries, Paging};
use crate::read::{mapping, words};
use crate::yaml::{Node, sql_comments};
use crate::{Diagnostic, Name, Text};

mapping! {
    /// Rows from a table, view or entity set.
    #[derive(Debug, Clone)]
    pub struct ObjectSource {
        /// The datastore that holds the object.
        pub datastore: Name,
        /// The table, view, entity set or operation.
        pub object: Name,
        /// New names for columns, each under the name that it has in the source.
        pub rename: Entries<Name>,
        /// For an operation of a web service: a value or a variable for each parameter.
        pub parameters: Entries<Text>,
        /// For an operation: the path of the rows in a reply, or `.` for the reply itself. By default as imported.
        pub items: Option<String>,
        /// For an operation: how its pages follow each other. By default as imported.
        pub paging: Option<Paging>,
        /// Whether having no rows may empty the target.
        pub empty: Empty => or_default(),
        /// Delivers only what changed since the last successful run.
        pub changes: Option<Changes>,
    }
}

mapping! {
    /// Rows from a query that a datastore runs.
    #[derive(Debug, Clone)]
    pub struct SqlSource {
        /// The datastore that runs the query.
        pub datastore: Name,
        /// One query, in the datastore's own dialect.
        pub sql: Text,
        /// New names for columns, each under the name that it has in the source.
        pub rename: Entries<Name>,
        /// Whether having no rows may empty the target.
        pub empty: Empty => or_default(),
        /// Delivers only what changed since the last successful run.
        pub changes: Option<Changes>,
    }
    check = check_comments;
}

fn check_comments(source: &SqlSource, _: &Node) -> Option<Diagnostic> {
    source.sql.overlong_comment(sql_comments(&source.sql.value))
}

words! {
    /// What to do when a source without rows would empty a table or a keyed target.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Empty {
        /// The run fails.
        #[default]
        Refuse = "refuse",
        /// The target is emptied.
        Allow = "allow",
    }
}
