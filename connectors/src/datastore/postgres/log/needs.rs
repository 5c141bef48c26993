//! What the log needs of the server, the user and the table. Each lack is named with the statement that mends it.

use super::Log;
use super::layout::LEAVES;
use crate::Result;
use crate::datastore::postgres::connect::Connection;

/// `$2` is the number of slots that the run will make.
const OF_SERVER: &str = "
    SELECT lack FROM pg_roles r, pg_class c, LATERAL (VALUES
        (current_setting('server_version_num')::int < 140000, 'the server is older than PostgreSQL 14'),
        (pg_is_in_recovery(), 'the server is a standby: connect to its primary'),
        (current_setting('wal_level') <> 'logical',
         format('`wal_level` is %s: run `ALTER SYSTEM SET wal_level = logical`, and restart the server', current_setting('wal_level'))),
        (current_setting('max_wal_senders') = '0',
         '`max_wal_senders` is 0: run `ALTER SYSTEM SET max_wal_senders = 10`, and restart the server'),
        ((SELECT count(*) FROM pg_replication_slots) + $2::int > current_setting('max_replication_slots')::int,
         format('a first load needs two replication slots for a moment: run `ALTER SYSTEM SET max_replication_slots = %s`, and restart the server',
                current_setting('max_replication_slots')::int + 10)),
        (NOT (r.rolsuper OR r.rolreplication
              OR EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER'))),
         format('the user may not replicate: run `ALTER ROLE %I REPLICATION`', r.rolname)),
        (NOT has_any_column_privilege(c.oid, 'SELECT'),
         format('the user may not read the table: run `GRANT SELECT ON %s TO %I`', c.oid::regclass, r.rolname)),
        (row_security_active(c.oid),
         format('row security hides rows that the log would show: run `ALTER ROLE %I BYPASSRLS`', r.rolname)),
        (c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
         'other tables inherit from it: read each of them as a source of its own'),
        (c.relkind = 'p' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate),
         format('a new partition would have no replica identity: run `ALTER TABLE %s ADD PRIMARY KEY (...)`', c.oid::regclass))
    ) needs (is_lacking, lack)
    WHERE r.rolname = current_user AND c.oid = $1::regclass AND is_lacking";

/// `$2` is the key. A published table that has no replica identity takes no update and no delete.
const OF_LEAVES: &str = "
    SELECT lack FROM leaves c, LATERAL (
        SELECT coalesce(array_agg(a.attname::text) FILTER (WHERE a.attgenerated = ''), '{}') AS identity,
               coalesce(bool_or(a.attgenerated <> ''), false) AS is_generated
        FROM pg_attribute a
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND (c.relreplident = 'f' OR EXISTS (
            SELECT FROM pg_index i
            WHERE i.indrelid = c.oid AND i.indimmediate AND i.indisvalid AND a.attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1])
            AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END))
    ) i, LATERAL (VALUES
        (c.relkind <> 'r', format('%s is not stored in this database', c.oid::regclass)),
        (c.relpersistence <> 'p', format('%1$s is not logged: run `ALTER TABLE %1$s SET LOGGED`', c.oid::regclass)),
        (NOT identity @> $2::text[],
         format('the log of %1$s lacks the key of a deleted row: run `ALTER TABLE %1$s REPLICA IDENTITY FULL`, or make the key its primary key',
                c.oid::regclass)),
        (is_generated AND current_setting('server_version_num')::int >= 180000,
         format('the replica identity of %1$s has a generated column: run `ALTER TABLE %1$s REPLICA IDENTITY USING INDEX ...`',
                c.oid::regclass))
    ) needs (is_lacking, lack)
    WHERE is_lacking LIMIT 10";

const IS_UNIQUE: &str = "
    SELECT true FROM pg_index i
    WHERE i.indrelid = $1::regclass AND i.indisunique AND i.indimmediate AND i.indisvalid AND i.indpred IS NULL
    AND i.indexprs IS NULL AND $2::text[] @> ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = i.indrelid AND attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1]))";

impl Log {
    pub(super) fn check_needs(&self, connection: &Connection, new_slots: u8) -> Result<()> {
        let lacks = |sql: &str, parameter: &str| {
            connection.query(sql, &[Some(&self.table), Some(parameter)], |row| row.try_get::<_, String>(0))
        };
        let lacks =
            [lacks(OF_SERVER, &new_slots.to_string())?, lacks(&format!("{LEAVES} {OF_LEAVES}"), &self.key_names())?];
        match &lacks.concat()[..] {
            [] => Ok(()),
            [lack] => Err(self.subject().failure(lack)),
            lacks => Err(self.subject().failure(format!("several things are missing\n  {}", lacks.join("\n  ")))),
        }
    }

    /// Whether two rows never share a key, not even within a statement.
    pub(super) fn has_unique_key(&self, connection: &Connection) -> Result<bool> {
        Ok(connection.value::<bool>(IS_UNIQUE, &[Some(&self.table), Some(&self.key_names())])?.is_some())
    }

    fn key_names(&self) -> String {
        text_array(self.key.iter().map(|at| Some(self.object.columns[*at].name.as_str())))
    }
}

/// As the server reads a `text[]`.
pub fn text_array<'a>(items: impl Iterator<Item = Option<&'a str>>) -> String {
    let quoted = |item: &str| format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\""));
    format!("{{{}}}", items.map(|item| item.map_or("NULL".to_owned(), quoted)).collect::<Vec<_>>().join(","))
}
