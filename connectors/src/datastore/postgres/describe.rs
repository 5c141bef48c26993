//! Reads the server's catalog, with the same few queries for one table as for thousands.

use std::collections::HashMap;

use thalweg_dsl::same_name;

use super::connect::Connection;
use super::types::{COLLATION, ENCODING, LABELS, Native, full_name, name_parts};
use crate::datastore::sql::{CHECKPOINTS, subquery};
use crate::datastore::{Estimate, Object, ObjectColumn, ObjectKind, Pattern};
use crate::{Error, Result};

/// An object's number, and all but its columns.
type Relation = (u32, Object);

const RELATIONS: &str = "
    SELECT c.oid, n.nspname::text, c.relname::text, pg_table_is_visible(c.oid), d.description,
           CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END,
           CASE WHEN c.reltuples > 0 THEN c.reltuples::bigint END
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')";

/// The type under each domain, and the labels of each enum.
const BASES: &str = "
    bases (type, base, typmod, not_null, fallback) AS (
        SELECT oid, typbasetype, typtypmod, typnotnull, typdefault FROM pg_type WHERE typtype = 'd'
        UNION ALL
        SELECT b.type, t.typbasetype, t.typtypmod, b.not_null OR t.typnotnull, coalesce(b.fallback, t.typdefault)
        FROM bases b JOIN pg_type t ON t.oid = b.base AND t.typtype = 'd'),
    domains AS (SELECT b.* FROM bases b JOIN pg_type t ON t.oid = b.base AND t.typtype <> 'd'),
    enums AS (SELECT enumtypid, array_agg(enumlabel::text ORDER BY enumsortorder) AS labels FROM pg_enum GROUP BY 1)";

const COLUMNS: &str = "
    SELECT a.attrelid, a.attnum, a.attname::text, format_type(a.atttypid, a.atttypmod),
           coalesce(format_type(i.base, i.typmod) || '[]', format_type(b.base, b.typmod)),
           a.attnotnull OR coalesce(b.not_null, false),
           CASE WHEN a.attidentity <> '' THEN 'identity' ELSE coalesce(pg_get_expr(f.adbin, f.adrelid), b.fallback) END,
           a.attgenerated <> '', d.description, nullif(l.collname::text, 'default'), e.labels, array_position(k.conkey, a.attnum)
    FROM unnest($1::oid[]) wanted JOIN pg_attribute a ON a.attrelid = wanted AND a.attnum > 0 AND NOT a.attisdropped
    LEFT JOIN domains b ON b.type = a.atttypid
    LEFT JOIN domains i ON i.type = (SELECT typelem FROM pg_type WHERE oid = coalesce(b.base, a.atttypid))
    LEFT JOIN enums e ON e.enumtypid = coalesce(b.base, a.atttypid)
    LEFT JOIN pg_attrdef f ON f.adrelid = a.attrelid AND f.adnum = a.attnum
    LEFT JOIN pg_description d ON d.objoid = a.attrelid AND d.classoid = 'pg_class'::regclass AND d.objsubid = a.attnum
    LEFT JOIN pg_collation l ON l.oid = a.attcollation
    LEFT JOIN pg_constraint k ON k.conrelid = a.attrelid AND k.contype = 'p'
    ORDER BY 1, 2";

pub fn relations(connection: &Connection, pattern: &Pattern) -> Result<Vec<Relation>> {
    let own = "NOT c.relispartition AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND c.relname <> $1
               AND has_schema_privilege(n.oid, 'USAGE')";
    let mut found = select(connection, own, &[Some(CHECKPOINTS)])?;
    found.retain(|(_, object)| pattern.matches(&object.name));
    found.sort_by(|a, b| a.1.name.cmp(&b.1.name));
    Ok(found)
}

pub fn object(connection: &Connection, name: &str) -> Result<Option<Object>> {
    let (schema, table) = name_parts(name);
    let candidates =
        select(connection, r#"lower(c.relname COLLATE "default") = lower($1) OR c.relname = $1"#, &[Some(&table)])?;
    let is_meant = |object: &Object, same: fn(&str, &str) -> bool| {
        let (found_schema, found_table) = name_parts(&object.name);
        same(&table, &found_table)
            && schema.as_ref().zip(found_schema).map_or(!object.aliases.is_empty(), |(a, b)| same(a, &b))
    };
    for same in [|a: &str, b: &str| a == b, |a: &str, b: &str| a.to_lowercase() == b, same_name] {
        match &Vec::from_iter(candidates.iter().filter(|(_, object)| is_meant(object, same)))[..] {
            [] => {}
            [one] => return Ok(complete(connection, vec![Relation::clone(one)])?.pop()),
            [(_, a), (_, b), ..] => {
                let cause = format!("`{name}` may mean {} or {}", a.name, b.name);
                return Err(Error::Mismatch {
                    file: connection.subject.datastore.clone(),
                    cause,
                    fix: "spell it as the database does".to_owned(),
                });
            }
        }
    }
    Ok(None)
}

fn select(connection: &Connection, condition: &str, parameters: &[Option<&str>]) -> Result<Vec<Relation>> {
    connection.query(&format!("{RELATIONS} AND ({condition})"), parameters, |row| {
        let (oid, table, definition): (u32, &str, Option<String>) = (row.try_get(0)?, row.try_get(2)?, row.try_get(5)?);
        let object = Object {
            name: full_name(row.try_get(1)?, table),
            aliases: row.try_get::<_, bool>(3)?.then(|| table.to_owned()).into_iter().collect(),
            kind: if definition.is_some() { ObjectKind::View } else { ObjectKind::Table },
            label: row.try_get(4)?,
            identity: Some(oid.to_string()),
            definition: definition.map(|sql| sql.trim().to_owned()),
            rows: Estimate(row.try_get::<_, Option<i64>>(6)?.map(i64::unsigned_abs)),
            ..Object::default()
        };
        Ok((oid, object))
    })
}

/// Adds the columns and the key.
pub fn complete(connection: &Connection, relations: Vec<Relation>) -> Result<Vec<Object>> {
    let encoding = foreign_encoding(connection)?;
    let mut tables = HashMap::<u32, Vec<(ObjectColumn, Option<i32>)>>::new();
    let oids = array(relations.iter().map(|(oid, _)| oid));
    connection.query(&format!("WITH RECURSIVE {BASES} {COLUMNS}"), &[Some(&oids)], |row| {
        let (native, base): (&str, Option<&str>) = (row.try_get(3)?, row.try_get::<_, Option<&str>>(4)?);
        let facts = [
            (ObjectColumn::BASE, base.map(Into::into)),
            (COLLATION, row.try_get::<_, Option<&str>>(9)?.map(Into::into)),
            (LABELS, row.try_get::<_, Option<Vec<String>>>(10)?.map(Into::into)),
            (ENCODING, encoding.as_deref().map(Into::into)),
        ];
        let column = ObjectColumn {
            identity: Some(row.try_get::<_, i16>(1)?.to_string()),
            not_null: row.try_get(5)?,
            default: row.try_get(6)?,
            generated: row.try_get(7)?,
            label: row.try_get(8)?,
            facts: facts.into_iter().filter_map(|(name, fact)| Some((name.to_owned(), fact?))).collect(),
            ..ObjectColumn::new(row.try_get::<_, &str>(2)?, Native::new(base.unwrap_or(native)).to_type(), native)
        };
        tables.entry(row.try_get(0)?).or_default().push((column, row.try_get(11)?));
        Ok(())
    })?;
    let with_columns = |(oid, object): Relation| {
        let columns = tables.remove(&oid).unwrap_or_default();
        let mut key: Vec<(i32, String)> =
            columns.iter().filter_map(|(column, place)| Some(((*place)?, column.name.clone()))).collect();
        key.sort();
        Object {
            key: key.into_iter().map(|(_, name)| name).collect(),
            columns: columns.into_iter().map(|(column, _)| column).collect(),
            ..object
        }
    };
    Ok(relations.into_iter().map(with_columns).collect())
}

/// Within another SELECT, the server takes only a query. One that writes through a function fails when it is read.
pub fn query(connection: &Connection, sql: &str) -> Result<Vec<ObjectColumn>> {
    let sql = format!("SELECT * FROM {} q", subquery(sql));
    let statement =
        connection.run(|client| async move { client.prepare(&sql).await }).map_err(|error| match error {
            Error::Failed { object, cause, .. } => Error::Mismatch {
                file: object,
                cause,
                fix: "write one SELECT in PostgreSQL's dialect, which only reads".to_owned(),
            },
            other => other,
        })?;
    let (columns, encoding) = (statement.columns(), foreign_encoding(connection)?);
    let types = array(columns.iter().map(|column| column.type_().oid()));
    let modifiers = array(columns.iter().map(|column| column.type_modifier()));
    let sql = "SELECT format_type(type, typmod) FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY c (type, typmod, place) ORDER BY place";
    let natives: Vec<String> = connection.query(sql, &[Some(&types), Some(&modifiers)], |row| row.try_get(0))?;
    let column = |(column, native): (&tokio_postgres::Column, String)| {
        let mut column = ObjectColumn::new(column.name(), Native::new(&native).to_type(), native);
        column.facts.extend(column.ty.is_text().then(|| (COLLATION.to_owned(), "unknown".into())));
        column.facts.extend(encoding.as_deref().map(|encoding| (ENCODING.to_owned(), encoding.into())));
        column
    };
    Ok(columns.iter().zip(natives).map(column).collect())
}

/// Latin-1 counts and sorts characters as UTF-8 does.
fn foreign_encoding(connection: &Connection) -> Result<Option<String>> {
    connection.value("SELECT nullif(nullif(current_setting('server_encoding'), 'UTF8'), 'LATIN1')", &[])
}

fn array(numbers: impl Iterator<Item = impl ToString>) -> String {
    format!("{{{}}}", numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(","))
}
