//! The `pivot` step.

use super::Entries;
use crate::read::{JsonSchema, Read, Reader, json_schema, mapping, words};
use crate::yaml::{Content, Node};
use crate::{Code, Diagnostic, Name, Text};

mapping! {
    /// Turns rows into columns.
    #[derive(Debug, Clone)]
    pub struct Pivot {
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// The columns that tell the new rows apart. By default all but `name` and `value`.
        pub key: Option<Vec<Name>>,
        /// The column whose values choose the new column.
        pub name: Name,
        /// The column that fills the cells, or several.
        pub value: Vec<Name> => required(),
        /// The values of `name` that become columns: a list, or a mapping from each new column's name to its value.
        pub columns: Headings => required(),
        /// Fills a cell for which there is no row. By default NULL.
        pub default: Option<Text>,
        /// What a cell holds for which there are several rows. By default the second is refused.
        pub aggregate: Option<Cell>,
        /// What becomes of a row whose `name` is not in `columns`. By default it is refused.
        pub unlisted: Unlisted => or_default(),
    }
}

/// Each new column's name, and the value that stands for it.
#[derive(Debug, Clone)]
pub struct Headings(pub Entries<Text>);

impl Read for Headings {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        if matches!(node.content, Content::Mapping(_)) {
            return Read::read(node, reader).map(Self);
        }
        let values: Vec<Text> = Read::read(node, reader)?;
        if let Some(blank) = values.iter().find(|text| text.value.trim().is_empty()) {
            let error = Diagnostic::error(Code::BadValue, &blank.span, "this value cannot be a column's name");
            return reader.refuse(error.help("write a mapping, such as `{unknown: \"\", debit: S}`"));
        }
        let named = |text: Text| (Name { value: text.value.clone(), span: text.span.clone() }, text);
        Some(Self(values.into_iter().map(named).collect()))
    }

    fn schema() -> JsonSchema {
        json_schema!({"anyOf": [Vec::<Text>::schema(), Entries::<Text>::schema()]})
    }
}

words! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum Cell {
        /// The value of the first row in source order.
        First = "first",
        /// The value of the last row in source order.
        Last = "last",
        /// The sum of the values.
        Sum = "sum",
        /// Their mean.
        Avg = "avg",
        /// The least.
        Min = "min",
        /// The greatest.
        Max = "max",
        /// How many are not NULL.
        Count = "count",
    }
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Unlisted {
        /// The row is refused.
        #[default]
        Refuse = "refuse",
        /// The row is left out, and counts as filtered.
        Drop = "drop",
    }
}
