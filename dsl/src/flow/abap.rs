//! The `abap` step: extraction, done in the source.

use super::{Entries, Join, Selection};
use crate::read::{mapping, words};
use crate::yaml::{Node, in_quotes};
use crate::{Code, Diagnostic, Name, Text};

mapping! {
    /// Extracts at the source. Reads only sources and other `abap` steps.
    #[derive(Debug, Clone)]
    pub struct Abap {
        /// A source or an earlier `abap` step. By default the step before, or the only source.
        pub from: Name => input(),
        /// Keeps the rows of this SAP client, in every input that has a client column.
        pub client: Option<Text>,
        /// ABAP select-options, by column.
        pub ranges: Entries<Vec<RangeLine>>,
        /// Keeps the rows for which this condition is true.
        pub filter: Option<Text> => named("where").expression(),
        /// Keeps the rows that match a row of another input.
        pub for_all_entries: Option<ForAllEntries>,
        /// Other inputs to join, in order.
        pub join: Vec<Join>,
        /// Makes one row for each combination of these expressions.
        pub group_by: Vec<Text> => column(),
        /// Columns, and `name: expression`. Left out, all columns.
        pub select: Vec<Selection> => not_empty(),
    }
}

impl Abap {
    pub fn inputs(&self) -> impl Iterator<Item = &Name> {
        let entries = self.for_all_entries.iter().map(|entries| &entries.from);
        std::iter::once(&self.from).chain(self.join.iter().map(|join| &join.input)).chain(entries)
    }
}

mapping! {
    /// A semi-join: no entries, no rows.
    #[derive(Debug, Clone)]
    pub struct ForAllEntries {
        /// The source or `abap` step that holds the entries.
        pub from: Name,
        /// The condition on which a row matches an entry.
        pub on: Text => expression(),
    }
}

mapping! {
    /// One line of a select-option. Only `BT` and `NB` have `high`, and they always do.
    #[derive(Debug, Clone)]
    pub struct RangeLine {
        /// Whether the line includes or excludes. By default `I`.
        pub sign: Sign => or_default(),
        /// The comparison. By default `EQ`.
        pub option: RangeOption => or_default(),
        /// A value of the column's type, a pattern or a variable.
        pub low: Text,
        /// The upper bound of `BT` and `NB`.
        pub high: Option<Text>,
    }
    check = check_bounds;
}

fn check_bounds(line: &RangeLine, node: &Node) -> Option<Diagnostic> {
    for bound in line.high.iter().chain([&line.low]) {
        if let Some(inner) = bound.value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
            let error = Diagnostic::error(
                Code::BadValue,
                &bound.span,
                "a range is no SQL, so these quotes would be sought too",
            );
            return Some(error.help(format!("write {}", in_quotes(inner))));
        }
    }
    if node.get("option").is_none() && line.low.value.contains('*') {
        let error =
            Diagnostic::error(Code::MissingKey, &line.low.span, "this looks like a pattern, and has no `option`");
        return Some(error.help("add `option: CP`, or `option: EQ` for the star itself"));
    }
    match (matches!(line.option, RangeOption::Bt | RangeOption::Nb), &line.high) {
        (true, None) => {
            Some(Diagnostic::error(Code::MissingKey, &node.spot("option"), format!("`{}` needs `high`", line.option)))
        }
        (false, Some(high)) => Some(
            Diagnostic::error(Code::BadValue, &high.span, format!("`{}` takes no `high`", line.option))
                .help("for the values from `low` to `high`, write `option: BT`"),
        ),
        _ => None,
    }
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Sign {
        /// Includes the values that match.
        #[default]
        Include = "I",
        /// Excludes the values that match.
        Exclude = "E",
    }
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum RangeOption {
        /// Equal.
        #[default]
        Eq = "EQ",
        /// Not equal.
        Ne = "NE",
        /// Greater.
        Gt = "GT",
        /// Greater or equal.
        Ge = "GE",
        /// Less.
        Lt = "LT",
        /// Less or equal.
        Le = "LE",
        /// Between `low` and `high`, both included.
        Bt = "BT",
        /// Not between `low` and `high`.
        Nb = "NB",
        /// Matches a pattern, in which `*` is any text and `+` any character.
        Cp = "CP",
        /// Does not match a pattern.
        Np = "NP",
    }
}
