//! The transactions that are open now, any of which may yet commit a row with an early change time.

use super::connect::Connection;
use crate::Result;
use crate::datastore::Activity;

/// Of another role's session, a role without `pg_read_all_stats` sees only that it has written.
const OPEN: &str = "
    WITH other AS (SELECT * FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
                   AND backend_type IS DISTINCT FROM 'autovacuum worker')
    SELECT (extract(epoch FROM statement_timestamp()) * 1e6)::bigint,
           (SELECT (extract(epoch FROM min(xact_start)) * 1e6)::bigint FROM other),
           EXISTS (SELECT FROM other WHERE xact_start IS NULL AND backend_xid IS NOT NULL)
           OR EXISTS (SELECT FROM pg_prepared_xacts WHERE database = current_database())";

pub fn now(connection: &Connection) -> Result<Option<Activity>> {
    let read = |row: tokio_postgres::Row| {
        Ok(Activity { now: row.try_get(0)?, oldest: row.try_get(1)?, has_unseen: row.try_get(2)? })
    };
    Ok(connection.query(OPEN, &[], read)?.pop())
}
