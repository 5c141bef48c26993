//! Where a flow's rows come from.

use super::{
    Changes, DatesSource, Empty, Entries, FlowSource, InputSource, ObjectSource, RowsSource, Schema, SqlSource,
};
use crate::read::{JsonSchema, Kind, Previous, Read, Reader, json_schema, kind, mapping};
use crate::yaml::Node;
use crate::{Code, Diagnostic, Format, Name, Text, nearest};

#[derive(Debug, Clone)]
pub enum Source {
    File(FileSource),
    Flow(FlowSource),
    Object(ObjectSource),
    Sql(SqlSource),
    Rows(RowsSource),
    Dates(DatesSource),
    Input(InputSource),
}

impl Source {
    pub fn changes(&self) -> Option<&Changes> {
        match self {
            Self::File(FileSource { changes, .. })
            | Self::Flow(FlowSource { changes, .. })
            | Self::Object(ObjectSource { changes, .. })
            | Self::Sql(SqlSource { changes, .. })
            | Self::Input(InputSource { changes, .. })
            | Self::Rows(RowsSource { changes, .. })
            | Self::Dates(DatesSource { changes, .. }) => changes.as_ref(),
        }
    }

    /// Whether it may empty the target by having no rows.
    pub fn may_be_empty(&self) -> bool {
        matches!(
            self,
            Self::File(FileSource { empty: Empty::Allow, .. })
                | Self::Flow(FlowSource { empty: Empty::Allow, .. })
                | Self::Object(ObjectSource { empty: Empty::Allow, .. })
                | Self::Rows(RowsSource { empty: Empty::Allow, .. })
                | Self::Dates(DatesSource { empty: Empty::Allow, .. })
                | Self::Input(InputSource { empty: Empty::Allow, .. })
                | Self::Sql(SqlSource { empty: Empty::Allow, .. })
        )
    }
}

impl Source {
    pub fn renames(&self) -> &[(Name, Name)] {
        match self {
            Self::File(FileSource { rename, .. })
            | Self::Flow(FlowSource { rename, .. })
            | Self::Object(ObjectSource { rename, .. })
            | Self::Sql(SqlSource { rename, .. }) => rename,
            _ => &[],
        }
    }
}

/// A source is of the kind whose keys it has, in whatever order.
const KINDS: &[Kind<Source>] = &[
    kind!(["file"], FileSource, Source::File),
    kind!(["flow"], FlowSource, Source::Flow),
    kind!(["datastore", "object"], ObjectSource, Source::Object),
    kind!(["datastore", "sql"], SqlSource, Source::Sql),
    kind!(["rows"], RowsSource, Source::Rows),
    kind!(["dates"], DatesSource, Source::Dates),
    kind!(["input"], InputSource, Source::Input),
];

mapping! {
    /// Rows from files.
    #[derive(Debug, Clone)]
    pub struct FileSource {
        /// A path, pattern, folder or URL.
        pub file: Text,
        /// How the files are laid out: a mapping, or the name of one in the project file.
        pub format: Format => or_default(),
        /// The columns to read, with their types. A last entry `"*": infer` keeps the rest.
        pub schema: Schema => or_default().not_empty(),
        /// New names for columns, each under the name that it has in the source.
        pub rename: Entries<Name>,
        /// Adds a column of this name that holds each row's file.
        pub file_column: Option<Name>,
        /// Adds a column of this name that holds each row's line.
        pub line_column: Option<Name>,
        /// Whether having no rows may empty the target.
        pub empty: Empty => or_default(),
        /// Delivers only what changed since the last successful run.
        pub changes: Option<Changes>,
    }
}

impl Read for Source {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let entries = reader.mapping(node, "a source, such as `{file: orders.csv}`")?;
        let has_slip_for = |wanted: &str| entries.iter().any(|(key, _)| nearest(key, [wanted]).is_some());
        match Kind::select(KINDS, |key| node.get(key).is_some()).or_else(|| Kind::select(KINDS, has_slip_for)) {
            Some(kind) => (kind.read)(node, reader),
            None => {
                let error = Diagnostic::error(Code::MissingKey, &node.head(), "this source does not say what it reads");
                let keys: Vec<String> = KINDS.iter().map(|kind| format!("`{}`", kind.keys.join("` with `"))).collect();
                reader.refuse(error.help(format!("give it {}", keys.join(", or "))))
            }
        }
    }

    fn schema() -> JsonSchema {
        json_schema!({"anyOf": KINDS.iter().map(|kind| (kind.schema)()).collect::<Vec<_>>()})
    }
}

/// A flow's sources. Reading them tells the first step what it can read.
#[derive(Debug, Default)]
pub(super) struct Sources(pub Entries<Option<Source>>);

impl Read for Sources {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.previous = Previous::Unknown;
        let sources: Entries<Option<Source>> = Read::read(node, reader)?;
        reader.previous = Previous::Sources(sources.iter().map(|(name, _)| name.clone()).collect());
        Some(Self(sources))
    }

    fn schema() -> JsonSchema {
        Entries::<Source>::schema()
    }
}
