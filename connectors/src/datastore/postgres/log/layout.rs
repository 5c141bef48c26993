//! What the server's catalog says of a table, as far as its log depends on it.
//!
//! Some commands change rows and log no change, such as detaching a partition or `ALTER COLUMN ... USING`. So a
//! position keeps the table's layout, and the next run compares it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::datastore::postgres::connect::Connection;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub table: u32,
    /// The tables that hold its rows: itself, or its partitions.
    pub leaves: BTreeMap<u32, Leaf>,
    pub columns: BTreeMap<String, Attribute>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    /// Another after each rewrite.
    file: Option<u32>,
    /// The transactions that made it, and each table above it, a partition.
    attached: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    pub number: i16,
    pub ty: u32,
    /// The transaction that last altered it.
    altered: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<u32, String>,
}

/// Makes `leaves` of the table that the first parameter names.
pub const LEAVES: &str = "
    WITH RECURSIVE tree (oid, attached) AS (
        SELECT $1::regclass::oid, NULL::text
        UNION ALL
        SELECT i.inhrelid, concat_ws(' ', t.attached, i.xmin) FROM tree t JOIN pg_inherits i ON i.inhparent = t.oid),
    leaves AS (SELECT c.*, t.attached FROM tree t JOIN pg_class c USING (oid) WHERE c.relkind <> 'p')";

const COLUMNS: &str = "
    SELECT a.attrelid, a.attname::text, a.attnum, a.atttypid, a.xmin::text,
           ARRAY(SELECT oid FROM pg_enum WHERE enumtypid IN (t.oid, t.typbasetype, t.typelem) ORDER BY oid),
           ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid IN (t.oid, t.typbasetype, t.typelem) ORDER BY oid)
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = $1::regclass AND a.attnum > 0 AND NOT a.attisdropped";

impl Layout {
    pub fn read(connection: &Connection, table: &str) -> Result<Self> {
        let mut layout = Self { table: 0, leaves: BTreeMap::new(), columns: BTreeMap::new() };
        let leaves = format!("{LEAVES} SELECT oid, pg_relation_filenode(oid), attached FROM leaves");
        connection.query(&leaves, &[Some(table)], |row| {
            Ok(layout.leaves.insert(row.try_get(0)?, Leaf { file: row.try_get(1)?, attached: row.try_get(2)? }))
        })?;
        connection.query(COLUMNS, &[Some(table)], |row| {
            let labels = row.try_get::<_, Vec<u32>>(5)?.into_iter().zip(row.try_get::<_, Vec<String>>(6)?).collect();
            let column = Attribute { number: row.try_get(2)?, ty: row.try_get(3)?, altered: row.try_get(4)?, labels };
            layout.table = row.try_get(0)?;
            Ok(layout.columns.insert(row.try_get(1)?, column))
        })?;
        Ok(layout)
    }

    pub fn was_rewritten_since(&self, old: &Self) -> bool {
        self.leaves.iter().any(|(oid, leaf)| old.leaves.get(oid).is_some_and(|old| old.file != leaf.file))
    }

    /// What may have changed values of these columns, or taken rows away, without a word in the log.
    pub fn unlogged_since<'a>(&self, old: &Self, mut names: impl Iterator<Item = &'a str>) -> Option<String> {
        if old.leaves.iter().any(|(oid, old)| self.leaves.get(oid).is_none_or(|leaf| leaf.attached != old.attached)) {
            return Some("a partition was dropped or detached".to_owned());
        }
        let was_rewritten = self.was_rewritten_since(old);
        names.find_map(|name| {
            let (old, new) = (old.columns.get(name)?, self.columns.get(name)?);
            let is_renamed = |(oid, label)| new.labels.get(oid).is_some_and(|new| new != label);
            let has_changed = old.number != new.number
                || was_rewritten && old.altered != new.altered
                || old.labels.iter().any(is_renamed);
            has_changed.then(|| format!("column `{name}` was altered"))
        })
    }
}
