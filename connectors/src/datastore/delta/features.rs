//! What a table asks of its readers and writers is honoured, or refused by name.

use std::sync::Arc;

use deltalake_core::kernel::Snapshot;
use thalweg_dsl::flow::Mode;

use super::{mismatch, schema};
use crate::Result;

/// Features that need nothing of us, or are refused only where the table makes use of them.
const KNOWN: &[&str] = &[
    "allowColumnDefaults",
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "columnMapping",
    "deletionVectors",
    "domainMetadata",
    "generatedColumns",
    "identityColumns",
    "invariants",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
];
const NEWEST_READER: i32 = 3;
const NEWEST_WRITER: i32 = 7;

/// How a key in a column's metadata starts, and what a writer would have to evaluate for it.
const COLUMN_RULES: &[(&str, &str)] = &[
    ("delta.generationExpression", "generated column"),
    ("delta.identity.", "identity column"),
    ("delta.invariants", "invariant on the column"),
    ("CURRENT_DEFAULT", "default value of the column"),
];

pub fn property<'a>(snapshot: &'a Snapshot, key: &str) -> Option<&'a str> {
    snapshot.metadata().configuration().get(key).map(String::as_str)
}

pub fn is_set(snapshot: &Snapshot, key: &str, value: &str) -> bool {
    property(snapshot, key).is_some_and(|found| found.eq_ignore_ascii_case(value))
}

pub fn check_reading(table: &Arc<str>, snapshot: &Snapshot) -> Result<()> {
    let protocol = snapshot.protocol();
    let version = protocol.min_reader_version();
    let mapping = property(snapshot, "delta.columnMapping.mode").filter(|mode| !mode.eq_ignore_ascii_case("none"));
    let obstacle = (version > NEWEST_READER)
        .then(|| format!("reader version {version}"))
        .or_else(|| unknown(protocol.reader_features()))
        .or_else(|| mapping.map(|_| "column mapping".into()));
    refuse(table, obstacle, "read")
}

pub fn check_writing(table: &Arc<str>, snapshot: &Snapshot, mode: Mode) -> Result<()> {
    let protocol = snapshot.protocol();
    let version = protocol.min_writer_version();
    let constraints =
        snapshot.metadata().configuration().keys().filter_map(|key| key.strip_prefix("delta.constraints."));
    let obstacle = (version > NEWEST_WRITER)
        .then(|| format!("writer version {version}"))
        .or_else(|| unknown(protocol.writer_features()))
        .or_else(|| constraints.min().map(|name| format!("the CHECK constraint `{name}`")))
        .or_else(|| column_rule(snapshot));
    refuse(table, obstacle, "write")?;
    match mode {
        Mode::Replace => check_removing(table, snapshot),
        _ => Ok(()),
    }
}

pub fn check_removing(table: &Arc<str>, snapshot: &Snapshot) -> Result<()> {
    if is_set(snapshot, "delta.appendOnly", "true") {
        let cause = "it is append-only (`delta.appendOnly`), and this load would change or delete rows";
        return Err(mismatch(table, cause, "use `mode: append`, or unset that property"));
    }
    Ok(())
}

/// Without files of changes, a feed would show every row that is only copied as deleted and inserted.
pub fn check_rewriting(table: &Arc<str>, snapshot: &Snapshot) -> Result<()> {
    if is_set(snapshot, "delta.enableChangeDataFeed", "true") {
        let cause = "it has a change data feed (`delta.enableChangeDataFeed`), in which Thalweg cannot record updates";
        return Err(mismatch(table, cause, "append to it or replace all of it, or unset that property"));
    }
    check_removing(table, snapshot)
}

fn unknown(features: Option<&[impl ToString]>) -> Option<String> {
    let mut names = features?.iter().map(ToString::to_string);
    names.find(|name| !KNOWN.contains(&name.as_str())).map(|name| format!("the table feature `{name}`"))
}

fn column_rule(snapshot: &Snapshot) -> Option<String> {
    schema::all_fields(&snapshot.schema()).into_iter().find_map(|field| {
        let has = |start: &str| field.metadata().keys().any(|key| key.starts_with(start));
        COLUMN_RULES.iter().find(|(start, _)| has(start)).map(|(_, rule)| format!("the {rule} `{}`", field.name()))
    })
}

fn refuse(table: &Arc<str>, obstacle: Option<String>, action: &str) -> Result<()> {
    let Some(obstacle) = obstacle else { return Ok(()) };
    let fix = "drop that from the table, or use a copy without it";
    Err(mismatch(table, format!("Thalweg cannot {action} a Delta table with {obstacle}"), fix))
}
