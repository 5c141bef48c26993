//! What the file holds.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Result};
use thalweg_dsl::Type;

use super::connect::{Database, words};
use super::types;
use crate::Error;
use crate::datastore::sql::{CHECKPOINTS, quoted};
use crate::datastore::{Estimate, Object, ObjectColumn, ObjectKind};

/// A computed column has no declared type, so it gets the one that this many of its values have.
const SAMPLED_ROWS: usize = 1000;
const COUNTED_ROWS: u64 = 10_000;
const LEAST_ROW_BYTES: u64 = 8;

pub fn names(connection: &Connection) -> Result<Vec<String>> {
    let sql = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow' \
               AND name NOT GLOB 'sqlite_*' AND name <> ?1 ORDER BY name";
    connection.prepare(sql)?.query_map([CHECKPOINTS], |row| row.get(0))?.collect()
}

pub fn object(connection: &Connection, name: &str) -> Result<Option<Object>> {
    let sql = "SELECT name, type = 'view', sql FROM sqlite_schema WHERE type IN ('table', 'view') \
               AND (name = ?1 COLLATE NOCASE OR 'main.' || name = ?1 COLLATE NOCASE) ORDER BY length(name) DESC";
    let found = connection.query_row(sql, [name], |row| Ok((row.get::<_, String>(0)?, row.get(1)?, row.get(2)?)));
    let Some((name, is_view, definition)) = found.optional()? else { return Ok(None) };
    let mut object = Object { name, ..Object::default() };
    if is_view {
        let columns = result_columns(connection, &format!("SELECT * FROM main.{}", quoted(&object.name, '"')))?;
        return Ok(Some(Object { kind: ObjectKind::View, definition, columns, ..object }));
    }

    let sql =
        r#"SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?1, 'main') WHERE hidden <> 1"#;
    let (mut statement, mut key) = (connection.prepare(sql)?, Vec::new());
    let mut rows = statement.query([&object.name])?;
    while let Some(row) = rows.next()? {
        let (name, declared): (String, String) = (row.get(0)?, row.get(1)?);
        key.extend(Some((row.get::<_, i64>(4)?, name.clone())).filter(|(place, _)| *place > 0));
        object.columns.push(ObjectColumn {
            not_null: row.get(2)?,
            default: row.get(3)?,
            generated: row.get::<_, i64>(5)? > 1,
            ..ObjectColumn::new(name, types::from_declared(&declared), declared.to_lowercase())
        });
    }
    key.sort();
    object.key = key.into_iter().map(|(_, name)| name).collect();
    // A primary key that needs no index is the row's number.
    let mut indexes = connection.prepare("SELECT 1 FROM pragma_index_list(?1, 'main') WHERE origin = 'pk'")?;
    if !indexes.exists([&object.name])? {
        for column in object.columns.iter_mut().filter(|column| object.key.contains(&column.name)) {
            let (.., counts_on) =
                connection.column_metadata(Some("main"), object.name.as_str(), column.name.as_str())?;
            let default = if counts_on { "autoincrement" } else { ObjectColumn::ROW_NUMBER };
            (column.not_null, column.default) = (true, Some(default.to_owned()));
        }
    }
    Ok(Some(object))
}

/// Counting would read all of a large table. Its row numbers may have gaps, but its rows must fit the file.
pub fn rows(connection: &Connection, table: &str) -> Estimate {
    let table = format!("main.{}", quoted(table, '"'));
    let number = |sql: String| connection.query_row(&sql, [], |row| row.get(0)).ok().map(i64::unsigned_abs);
    let counted = number(format!("SELECT count(*) FROM (SELECT 1 FROM {table} LIMIT {COUNTED_ROWS})"));
    Estimate(counted.filter(|rows| *rows < COUNTED_ROWS).or_else(|| {
        number(format!(
            "SELECT min((SELECT max(rowid) FROM {table}) - (SELECT min(rowid) FROM {table}) + 1, \
             page_count * page_size / {LEAST_ROW_BYTES}) FROM pragma_page_count, pragma_page_size"
        ))
    }))
}

pub fn query(database: &Database, sql: &str) -> crate::Result<Vec<ObjectColumn>> {
    let connection = database.reader()?;
    let mismatch = |cause: String| Error::Mismatch {
        file: database.name.clone(),
        cause,
        fix: "write one SELECT in SQLite's dialect".to_owned(),
    };
    let statement = connection.prepare(sql).map_err(|cause| mismatch(words(&cause)))?;
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(mismatch("a source only reads, and this statement does more".to_owned()));
    }
    let sql = format!("SELECT * FROM {}", crate::datastore::sql::subquery(sql));
    result_columns(&connection, &sql).map_err(|cause| mismatch(words(&cause)))
}

fn result_columns(connection: &Connection, sql: &str) -> Result<Vec<ObjectColumn>> {
    let mut statement = connection.prepare(sql)?;
    let column = |column: rusqlite::Column| {
        let declared = column.decl_type().unwrap_or_default();
        ObjectColumn::new(column.name(), types::from_declared(declared), declared.to_lowercase())
    };
    let mut columns: Vec<ObjectColumn> = statement.columns().map(column).collect();
    let mut computed: Vec<(usize, Option<Type>)> =
        (0..columns.len()).filter(|at| columns[*at].native.is_empty()).map(|at| (at, None)).collect();
    let mut rows = statement.raw_query();
    for _ in 0..if computed.is_empty() { 0 } else { SAMPLED_ROWS } {
        let Some(row) = rows.next()? else { break };
        for (at, ty) in &mut computed {
            *ty = match (row.get_ref(*at)?, ty.take()) {
                (ValueRef::Null, known) => known,
                (ValueRef::Integer(_), None | Some(Type::BigInt)) => Some(Type::BigInt),
                (ValueRef::Integer(_) | ValueRef::Real(_), None | Some(Type::BigInt | Type::Double)) => {
                    Some(Type::Double)
                }
                (ValueRef::Blob(_), None | Some(Type::Binary)) => Some(Type::Binary),
                _ => Some(Type::Text),
            };
        }
    }
    for (at, ty) in computed {
        columns[at].ty = ty.unwrap_or(Type::Text);
        columns[at].facts.insert(ObjectColumn::INFERRED.to_owned(), true.into());
    }
    Ok(columns)
}
