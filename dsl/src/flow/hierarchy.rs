//! The `hierarchy` step.

use crate::read::{mapping, words};
use crate::yaml::Node;
use crate::{Code, Diagnostic, Name, Text};

const MAX_LEVELS: usize = 1000;

mapping! {
    /// Flattens rows that each link a child to its parent.
    #[derive(Debug, Clone)]
    pub struct Hierarchy {
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// The column or expression that holds the parent. NULL or empty text means none.
        pub parent: Text => column(),
        /// The column or expression that holds the child.
        pub child: Text => column(),
        /// Columns that describe the child. They come with the node wherever it appears.
        pub attributes: Vec<Name>,
        /// The shape of the result. By default `vertical`.
        pub layout: Layout => or_default(),
        /// How many levels the horizontal layout has columns for, counting the roots'.
        pub levels: Option<usize>,
    }
    check = check_levels;
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Layout {
        /// A row for each node and each of its ancestors, itself included.
        #[default]
        Vertical = "vertical",
        /// A row for each path from a root to a node, with a column for each level.
        Horizontal = "horizontal",
    }
}

fn check_levels(hierarchy: &Hierarchy, node: &Node) -> Option<Diagnostic> {
    let error = |code, key, message: &str| Some(Diagnostic::error(code, &node.spot(key), message));
    match (hierarchy.layout, hierarchy.levels) {
        (Layout::Vertical, None) | (Layout::Horizontal, Some(1..=MAX_LEVELS)) => None,
        (Layout::Vertical, Some(_)) => error(Code::BadValue, "levels", "`levels` goes with `layout: horizontal`"),
        (Layout::Horizontal, None) => error(Code::MissingKey, "layout", "the horizontal layout needs `levels`"),
        (Layout::Horizontal, Some(_)) => {
            error(Code::BadValue, "levels", &format!("`levels` is from 1 to {MAX_LEVELS}"))
        }
    }
}
