//! Runs a script's statements.

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Batch, Connection};
use thalweg_dsl::Type;

use super::cell::shown;
use crate::datastore::sql::{BoundValue, Command};

pub fn execute(connection: &Connection, command: &Command) -> rusqlite::Result<Vec<Option<String>>> {
    let sql = command.marked(|number, ty| format!("{}(?{number})", if *ty == Type::Binary { "unhex" } else { "" }));
    // A lone statement is atomic by itself, and some, such as VACUUM, refuse a transaction.
    if sql.contains(';') && !sql.trim_start().to_ascii_lowercase().starts_with("begin") {
        connection.execute_batch("BEGIN IMMEDIATE")?;
    }
    let (mut statements, mut found) = (Batch::new(connection, &sql), Vec::new());
    while let Some(mut statement) = statements.next()? {
        for (number, value) in (1..=statement.parameter_count()).zip(&command.values) {
            statement.raw_bind_parameter(number, stored(value))?;
        }
        if statement.column_count() > 0 {
            found.clear();
        }
        let (only_reads, mut rows) = (statement.readonly(), statement.raw_query());
        while let Some(row) = rows.next()? {
            match row.get_ref(0)? {
                value if found.len() < command.rows => found.push((value != ValueRef::Null).then(|| shown(value))),
                _ if only_reads => break,
                _ => {}
            }
        }
    }
    if !connection.is_autocommit() {
        connection.execute_batch("COMMIT")?;
    }
    Ok(found)
}

fn stored(BoundValue { spelling, ty, .. }: &BoundValue) -> Value {
    let Some(spelling) = spelling else { return Value::Null };
    // No two numbers of fifteen digits are the same float.
    let is_float = ty.is_float() || spelling.trim_end_matches('0').bytes().filter(u8::is_ascii_digit).count() <= 15;
    match ty {
        Type::Boolean => Value::Integer((spelling == "true").into()),
        Type::TimestampTz => Value::Text(spelling.trim_end_matches('Z').to_owned()),
        _ if ty.is_number()
            && let Ok(whole) = spelling.parse() =>
        {
            Value::Integer(whole)
        }
        _ if ty.is_number()
            && is_float
            && let Ok(real) = spelling.parse() =>
        {
            Value::Real(real)
        }
        _ => Value::Text(spelling.clone()),
    }
}
