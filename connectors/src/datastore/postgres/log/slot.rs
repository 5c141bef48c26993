//! What a subscription keeps on the server: a replication slot and a publication, of one name.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use tokio_postgres::types::PgLsn;

use super::replication::{PAUSE, RELEASE};
use super::{Bookmark, Log};
use crate::changes::Subscriber;
use crate::datastore::postgres::connect::Connection;
use crate::datastore::postgres::types::name_parts;
use crate::{Error, Result};

const PREFIX: &str = "thalweg_";
const PUBLICATIONS: &str = "
    SELECT p.pubname::text, concat_ws(' ', p.oid, p.xmin, r.oid)
    FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
    WHERE r.prrelid = $1::regclass AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate
    AND NOT p.pubviaroot AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL ORDER BY 1";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Publication {
    pub name: String,
    /// Tells it from another of its name, and from itself once altered.
    version: String,
}

impl Log {
    /// Slots belong to the whole server, and their names have only small letters, digits and underscores.
    pub(super) fn slot_name(&self, connection: &Connection, subscriber: &Subscriber) -> Result<String> {
        Ok(format!("{PREFIX}{}_{}", self.short_name(), digest(&database(connection)?, &subscriber.id)))
    }

    /// Tells of the slots that were made for this table, and for none of these subscribers.
    pub(super) fn other_slots(&self, connection: &Connection, known: &[String]) -> Result<Vec<String>> {
        let sql = "SELECT slot_name::text, pg_size_pretty(coalesce(pg_current_wal_lsn() - restart_lsn, 0))
                   FROM pg_replication_slots WHERE database = current_database() AND slot_name::text ~ $1::text ORDER BY 1";
        let (database, pattern) = (database(connection)?, format!("^{PREFIX}{}_[0-9a-f]{{16}}$", self.short_name()));
        let slots = connection.query(sql, &[Some(&pattern)], |row| Ok((row.try_get(0)?, row.try_get(1)?)))?;
        let tell = |(name, size): (String, String)| {
            known.iter().all(|id| !name.ends_with(&digest(&database, id))).then(|| format!(
                "the slot {name} is of no subscription in this project, and has the server keep {size} of its log, and ever \
                 more; unless another project reads it, run `SELECT pg_drop_replication_slot('{name}'); \
                 DROP PUBLICATION IF EXISTS {name}`"
            ))
        };
        Ok(slots.into_iter().filter_map(tell).collect())
    }

    /// Those that give every change of the table.
    pub(super) fn publications(&self, connection: &Connection) -> Result<Vec<Publication>> {
        connection.query(PUBLICATIONS, &[Some(&self.table)], |row| {
            Ok(Publication { name: row.try_get(0)?, version: row.try_get(1)? })
        })
    }

    /// The subscription's own, or for a user who may not make that, one that the table's owner has made.
    pub(super) fn publish(&self, connection: &Connection, name: &str) -> Result<Publication> {
        let find = |is_meant: &dyn Fn(&str) -> bool| {
            self.publications(connection).map(|all| all.into_iter().find(|it| is_meant(&it.name)))
        };
        if let Some(own) = find(&|found| found == name)? {
            return Ok(own);
        }
        let create = |name: &str| format!("CREATE PUBLICATION {name} FOR TABLE {}", self.table);
        match connection.execute(&format!("DROP PUBLICATION IF EXISTS {name}; {}", create(name))) {
            Ok(()) => find(&|found| found == name)?.ok_or_else(|| self.lost("its new publication was dropped")),
            // Another subscription's would go with that subscription.
            Err(Error::Failed { cause, .. }) => find(&|found| !found.starts_with(PREFIX))?.ok_or_else(|| {
                let statement = create(&format!("changes_of_{}", self.short_name()));
                self.subject().failure(format!("{cause}: have the table's owner run `{statement}`"))
            }),
            Err(other) => Err(other),
        }
    }

    fn short_name(&self) -> String {
        let table = name_parts(&self.object.name).1.to_ascii_lowercase();
        table.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(30).collect()
    }

    /// The place before which the slot has forgotten the log, if it still has all that follows the bookmark.
    pub(super) fn check_slot(&self, connection: &Connection, bookmark: &Bookmark) -> Result<u64> {
        let sql = "SELECT confirmed_flush_lsn, wal_status = 'lost', pg_current_wal_lsn() FROM pg_replication_slots
                   WHERE slot_name = $1 AND database = current_database() AND plugin = 'pgoutput'";
        let found = connection.query(sql, &[Some(&bookmark.slot)], |row| {
            Ok((row.try_get::<_, Option<PgLsn>>(0)?, row.try_get::<_, Option<bool>>(1)?, row.try_get::<_, PgLsn>(2)?))
        })?;
        let (slot, own) = (&bookmark.slot, PgLsn::from(bookmark.place));
        Err(self.lost(match found[..] {
            [(_, Some(true), _)] => {
                format!("the server gave up the slot {slot}, as `max_slot_wal_keep_size` told it to")
            }
            [(_, _, end)] if end < own => format!("the server's log ends at {end}, before the target's position {own}"),
            [(Some(confirmed), ..)] if confirmed <= own => return Ok(confirmed.into()),
            [(Some(confirmed), ..)] => {
                format!("another reader has moved the slot {slot} to {confirmed}, past the target's position {own}")
            }
            _ => format!("the server has no slot {slot} any more"),
        }))
    }
}

fn database(connection: &Connection) -> Result<String> {
    Ok(connection.value("SELECT current_database()::text", &[])?.unwrap_or_default())
}

fn digest(database: &str, subscriber: &str) -> String {
    blake3::hash(format!("{database}\0{subscriber}").as_bytes()).to_hex()[..16].to_owned()
}

pub fn exists(connection: &Connection, name: &str) -> Result<bool> {
    Ok(connection.value::<bool>("SELECT true FROM pg_replication_slots WHERE slot_name = $1", &[Some(name)])?.is_some())
}

pub fn remove(connection: &Connection, name: &str) -> Result<()> {
    let (own, began) = ("FROM pg_replication_slots WHERE slot_name = $1", Instant::now());
    while connection.value(&format!("SELECT active {own}"), &[Some(name)])? == Some(true) && began.elapsed() < RELEASE {
        std::thread::sleep(PAUSE + began.elapsed() / 4);
    }
    connection.query(&format!("SELECT pg_drop_replication_slot(slot_name) {own}"), &[Some(name)], |_| Ok(())).map(drop)
}

/// It stays if its slot needs it, or if it is another user's.
pub fn unpublish(connection: &Connection, name: &str) -> Result<()> {
    let sql = "SELECT pg_has_role(pubowner, 'USAGE') FROM pg_publication WHERE pubname = $1";
    match connection.value(sql, &[Some(name)])? {
        Some(true) if !exists(connection, name)? => connection.execute(&format!("DROP PUBLICATION {name}")),
        _ => Ok(()),
    }
}
