//! A source that delivers only what changed.

use crate::length::Length;
use crate::read::{JsonSchema, Read, Reader, json_schema, mapping, words};
use crate::yaml::Node;
use crate::{Code, Diagnostic, Name, Spanned, Text};

mapping! {
    /// Delivers only what changed since the last successful run: for each key, the latest row.
    #[derive(Debug, Clone)]
    pub struct Changes {
        /// How the changes are found.
        pub by: Spanned<Capture>,
        /// The columns by which the source knows a row. By default the object's primary key.
        pub key: Vec<Name> => not_empty(),
        /// For `flag`, the column that tells what a row does. For `watermark`, the one that rises with each change.
        pub column: Option<Name>,
        /// For `flag`: the values that mark a delete. By default `D` and `DELETE`, or `true`.
        pub delete: Vec<Text> => not_empty(),
        /// For `flag`: the values that mark a row to leave out, such as a before image.
        pub ignore: Vec<Text>,
        /// For `flag`: the columns that put the changes in order. By default they are in order as they come.
        pub order: Vec<Name> => not_empty(),
        /// How far before the last change to look again for late commits: a length of time, or a number.
        pub look_back: Option<Spanned<LookBack>>,
        /// For `odp`: the columns in which an additive image holds differences.
        pub additive: Vec<Name>,
        /// Whether the first run loads the rows that are there.
        pub start: Start => or_default(),
        /// Tells several subscriptions with the same source and target apart.
        pub id: Option<Text>,
    }
    check = check_keys;
}

fn check_keys(changes: &Changes, node: &Node) -> Option<Diagnostic> {
    use Capture::{Flag, Odp, Watermark};
    let by = changes.by.value;
    let owners: [(&str, &[Capture]); 6] = [
        ("column", &[Flag, Watermark]),
        ("delete", &[Flag]),
        ("ignore", &[Flag]),
        ("order", &[Flag]),
        ("look_back", &[Watermark, Flag]),
        ("additive", &[Odp]),
    ];
    let mut misplaced = owners.into_iter().filter(|(_, owners)| !owners.contains(&by));
    if let Some(((key, _), owners)) = misplaced.find_map(|(key, owners)| Some((node.get(key)?, owners))) {
        let message = format!("`{}` does not apply to `by: {by}`", key.value);
        return Some(
            Diagnostic::error(Code::BadChanges, &key.span, message).help(format!("it is for `by: {}`", owners[0])),
        );
    }
    let help = match (by, &changes.column) {
        (Flag, None) => "name the column that tells an insert or update from a delete",
        (Watermark, None) => "name the column that holds each row's change time",
        _ => return None,
    };
    Some(Diagnostic::error(Code::MissingKey, &node.head(), "`column` is missing").help(help))
}

words! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum Capture {
        /// The source is a change log, in files or a table, with a column that marks deletes.
        Flag = "flag",
        /// The source has a column that rises with each change, such as a change time.
        Watermark = "watermark",
        /// All rows are read, and compared with those of the last run.
        Snapshot = "snapshot",
        /// PostgreSQL's logical replication.
        Log = "log",
        /// SAP's ODP through OData, or the delta links of OData V4.
        Odp = "odp",
    }
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Start {
        /// The first run loads all rows.
        #[default]
        Full = "full",
        /// The first run loads none, and only notes where the changes start.
        Now = "now",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LookBack {
    Time(Length),
    Count(u64),
}

impl Read for LookBack {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parsed(node, "a length of time, such as `15m` or `1d`, or a whole number", |text| {
            text.parse().ok().map(Self::Count).or_else(|| Length::parse(text).map(Self::Time))
        })
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": ["string", "integer"]})
    }
}
