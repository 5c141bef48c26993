//! The `unpivot` step.

use crate::read::{mapping, words};
use crate::yaml::Node;
use crate::{Code, Diagnostic, Name};

mapping! {
    /// Turns columns into rows.
    #[derive(Debug, Clone)]
    pub struct Unpivot {
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// The columns that become rows.
        pub columns: Vec<Name> => not_empty(),
        /// The columns that stay. All others become rows.
        pub except: Option<Vec<Name>>,
        /// Several lists of columns that become rows side by side, such as quantities and amounts.
        pub sets: Vec<UnpivotSet> => not_empty(),
        /// The new column that holds each old column's name. By default `name`.
        pub name: Option<Name>,
        /// The new column that holds the values. By default `value`.
        pub value: Option<Name>,
        /// Adds a column of this name that numbers each row's columns from 1.
        pub sequence: Option<Name>,
        /// What becomes of a new row that has no value. By default it is kept.
        pub nulls: Vacant => or_default(),
    }
    check = check_columns;
}

mapping! {
    /// One list of columns that become rows.
    #[derive(Debug, Clone)]
    pub struct UnpivotSet {
        /// As many columns as each other set has.
        pub columns: Vec<Name> => required(),
        /// Adds a column of this name that holds each old column's name.
        pub name: Option<Name>,
        /// The new column that holds the values.
        pub value: Name,
    }
}

words! {
    /// What becomes of a row that has no value to show.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Vacant {
        /// The row stays, with NULL.
        #[default]
        Keep = "keep",
        /// The row is left out.
        Drop = "drop",
    }
}

fn check_columns(unpivot: &Unpivot, node: &Node) -> Option<Diagnostic> {
    let error = |key, message: String| Some(Diagnostic::error(Code::BadValue, &node.spot(key), message));
    match ["sets", "columns", "except"].into_iter().filter(|key| node.get(key).is_some()).collect::<Vec<_>>()[..] {
        [] => Some(Diagnostic::error(Code::MissingKey, &node.head(), "`unpivot` needs `columns`, `except` or `sets`")),
        [one, other, ..] => error(other, format!("`unpivot` has `{one}` or `{other}`, not both")),
        ["sets"] => {
            if let Some(key) = ["name", "value"].into_iter().find(|key| node.get(key).is_some()) {
                return error(key, format!("each set has its own `{key}`"));
            }
            let length = unpivot.sets.first()?.columns.len();
            let odd = unpivot.sets.iter().find(|set| set.columns.len() != length)?;
            let message = format!("this set has {} columns, but the first has {length}", odd.columns.len());
            Some(Diagnostic::error(Code::BadValue, &odd.columns.last()?.span, message))
        }
        _ => None,
    }
}
