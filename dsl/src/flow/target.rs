//! The last step, which loads.

use super::Entries;
use crate::read::{mapping, words};
use crate::yaml::Node;
use crate::{Code, Column, Diagnostic, Format, Name, Spanned, Text};

mapping! {
    /// The last step, which loads. It has `file`, or `datastore` and `object`, or `output`.
    #[derive(Debug, Clone)]
    pub struct Target {
        /// Loads the rows, all or nothing. The value is the step's name.
        pub name: Name => named("target"),
        /// A source or an earlier step. By default the step before, or the only source.
        pub from: Name => input(),
        /// The path or URL to write.
        pub file: Option<Text>,
        /// How the file is laid out: a mapping, or the name of one in the project file.
        pub format: Format => or_default(),
        /// The file's columns, with their types. Left out, the target takes its input's columns.
        pub schema: Option<Vec<Spanned<Column>>> => not_empty(),
        /// Writes one folder for each combination of these columns.
        pub partition_by: Vec<Name>,
        /// The datastore that holds `object`.
        pub datastore: Option<Name>,
        /// The table or entity set to load.
        pub object: Option<Name>,
        /// The name under which the Rust or Python program that runs the flow takes the rows.
        pub output: Option<Name>,
        /// Makes the table, with the input's columns, if it is missing.
        pub create: bool,
        /// Expressions for the columns that are not filled from the input column of the same name.
        pub map: Entries<Text> => expression(),
        /// What becomes of the rows that the target already has. By default `replace` for a file, and else `append`.
        chosen_mode: Option<Mode> => named("mode"),
        /// The columns by which a keyed mode knows a row. By default the table's primary key.
        pub key: Vec<Name> => not_empty(),
        /// A condition on the target's columns that confines `replace` or `mirror` to part of it.
        pub scope: Option<Text> => expression(),
        /// A column that gets the next free number in each row that a keyed mode inserts.
        pub surrogate_key: Option<Name>,
        /// The columns and the time of the versions that `mode: history` keeps.
        pub history: Option<History>,
        /// What to do about a column that nothing fills.
        pub unmapped: Unmapped => or_default(),
    }
    check = check_keys;
}

impl Target {
    pub fn mode(&self) -> Mode {
        self.chosen_mode.unwrap_or(if self.file.is_some() { Mode::Replace } else { Mode::Append })
    }

    /// For a comparison with its rows. An empty `key` leaves it its own.
    pub fn make_keyed(&mut self, key: Vec<Name>) {
        self.chosen_mode = Some(self.mode()).filter(|mode| mode.is_keyed()).or(Some(Mode::Upsert));
        if !key.is_empty() {
            self.key = key;
        }
    }
}

fn check_keys(target: &Target, node: &Node) -> Option<Diagnostic> {
    let (mode, is_file, is_table) = (target.mode(), target.file.is_some(), target.datastore.is_some());
    let (for_files, keyed) = ("it is for a target with `file`", "it is for `mode: upsert`, `mirror` or `history`");
    let is_output = target.output.is_some();
    let not_for_output = ["file", "format", "partition_by", "datastore", "object", "create", "mode", "scope"]
        .map(|key| (key, is_output, "a target with `output` only hands its rows to the program"));
    let misplaced = [
        ("datastore", is_file, "a target has either `file`, or `datastore` and `object`"),
        ("object", is_file, "a target has either `file`, or `datastore` and `object`"),
        ("create", is_file, "a missing file is always made"),
        ("schema", is_table, "a table owns its schema, which comes from the catalog; convert values in `map`"),
        ("format", is_table, for_files),
        ("partition_by", is_table && !target.create, "a table has its own partitions; this is for `create: true`"),
        (
            "partition_by",
            is_file && (mode.is_keyed() || target.scope.is_some()),
            "keyed modes and `scope` work on a single file",
        ),
        ("key", !mode.is_keyed() && !target.create, keyed),
        ("surrogate_key", !mode.is_keyed(), keyed),
        ("scope", !matches!(mode, Mode::Replace | Mode::Mirror), "it is for `mode: replace` or `mirror`"),
        ("history", mode != Mode::History, "add `mode: history`"),
    ];
    let misplaced = not_for_output.into_iter().chain(misplaced);
    let found = misplaced.filter(|(_, wrong, _)| *wrong).find_map(|(key, _, help)| Some((node.get(key)?, help)));
    if let Some(((key, _), help)) = found {
        let message = format!("`{}` does not apply to this target", key.value);
        return Some(Diagnostic::error(Code::BadTarget, &key.span, message).help(help));
    }
    let missing = [
        ("datastore", !is_table && target.object.is_some(), "name the datastore that holds the object"),
        ("file", !is_file && !is_table && !is_output, "add `file`, or `datastore` and `object`, or `output`"),
        ("object", is_table && target.object.is_none(), "name the table to load"),
        ("key", is_file && mode.is_keyed() && target.key.is_empty(), "a file has no primary key: add `key: [COLUMN]`"),
        (
            "history",
            mode == Mode::History && target.history.is_none(),
            "add `history: {valid_from: COLUMN, valid_to: COLUMN, at: EXPRESSION}`",
        ),
    ];
    let (key, _, help) = missing.into_iter().find(|(_, is_missing, _)| *is_missing)?;
    Some(Diagnostic::error(Code::MissingKey, &node.head(), format!("`{key}` is missing")).help(help))
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Mode {
        /// Swaps the whole content.
        #[default]
        Replace = "replace",
        /// Adds rows.
        Append = "append",
        /// Inserts or updates by key.
        Upsert = "upsert",
        /// As `upsert`, and deletes the rows that the input lacks.
        Mirror = "mirror",
        /// Keeps every version of each key's row, with the time in which it was valid.
        History = "history",
    }
}

impl Mode {
    pub fn is_keyed(self) -> bool {
        matches!(self, Mode::Upsert | Mode::Mirror | Mode::History)
    }
}

mapping! {
    /// How versions are kept.
    #[derive(Debug, Clone)]
    pub struct History {
        /// The column for the time at which a version starts.
        pub valid_from: Name,
        /// The column for the time before which it ends. The open end is 9999-12-31.
        pub valid_to: Name,
        /// A boolean column that marks the open version.
        pub current: Option<Name>,
        /// When each input row became valid. By default the start of the run, in UTC.
        pub at: Option<Text> => expression(),
        /// The columns whose change opens a version. By default all.
        pub compare: Vec<Name> => not_empty(),
        /// What becomes of a key that the input lacks.
        pub missing: Missing => or_default(),
    }
}

words! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Missing {
        /// Its version stays open.
        #[default]
        Keep = "keep",
        /// Its version is closed.
        Close = "close",
    }
}

words! {
    /// What to do about a target column that nothing fills.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Unmapped {
        /// It is a mistake.
        #[default]
        Refuse = "refuse",
        /// It is NULL in new rows, and keeps its value in others.
        Allow = "allow",
    }
}
