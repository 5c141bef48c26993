//! A first load. It reads the snapshot at which a new slot starts, so the two meet exactly.
//!
//! That slot is temporary: the server drops it when the run ends, in whatever way. The lasting one is a copy.

use tokio_postgres::types::PgLsn;

use super::layout::Layout;
use super::replication::Replication;
use super::{Bookmark, Log, slot};
use crate::changes::{Delivery, Receipt, Subscriber, Tally};
use crate::{Result, Units, crash_point};

pub struct First {
    bookmark: Bookmark,
    /// Holds the temporary slot and its snapshot.
    connection: Option<Replication>,
    temporary: String,
    /// `None` if no rows are wanted.
    snapshot: Option<String>,
    tally: Tally,
    made: Made,
}

/// Dropped, it takes back what is on the server so far.
struct Made {
    log: Log,
    publication: Option<String>,
    slot: Option<String>,
}

impl First {
    pub fn open(log: &Log, subscriber: &Subscriber, full: bool) -> Result<Self> {
        let mut made = Made { log: log.clone(), publication: None, slot: None };
        let (name, publication, layout) = log.ask(|connection| {
            let name = log.slot_name(connection, subscriber)?;
            log.check_needs(connection, if slot::exists(connection, &name)? { 1 } else { 2 })?;
            // The log is decoded with the catalog of its own time, so the publication must be older than the slot.
            let publication = log.publish(connection, &name)?;
            made.publication = Some(name.clone());
            Ok((name, publication, Layout::read(connection, &log.table)?))
        })?;
        let temporary = format!("thalweg_first_{}", uuid::Uuid::new_v4().simple());
        let mut connection = log.replicate()?;
        let reply = connection
            .command(&format!("CREATE_REPLICATION_SLOT {temporary} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT"))?;
        let start = reply.get(1).and_then(|place| place.parse::<PgLsn>().ok()).zip(reply.get(2));
        let (place, snapshot) = start.ok_or_else(|| log.subject().failure("the new slot has no snapshot"))?;
        crash_point("log-slot-made");
        Ok(Self {
            bookmark: Bookmark { slot: name, place: place.into(), publication, layout },
            connection: Some(connection),
            temporary,
            snapshot: full.then(|| snapshot.clone()),
            tally: Tally::default(),
            made,
        })
    }
}

impl Delivery for First {
    fn read(&mut self, columns: &[usize]) -> Result<Units> {
        if self.snapshot.is_none() {
            return Ok(Box::new(std::iter::empty()));
        }
        let mut reading = self.made.log.reading();
        reading.snapshot.clone_from(&self.snapshot);
        self.made.log.upserts(reading, columns, &self.tally)
    }

    fn finish(&mut self) -> Result<Receipt> {
        let (log, name) = (self.made.log.clone(), &self.bookmark.slot);
        log.ask(|connection| {
            // To an older snapshot, a table that was rewritten looks empty.
            if self.snapshot.is_some()
                && Layout::read(connection, &log.table)?.was_rewritten_since(&self.bookmark.layout)
            {
                return Err(log.subject().failure("the table was rewritten during the first load; run again"));
            }
            slot::remove(connection, name)?;
            self.made.slot = Some(name.clone());
            let copy = "SELECT pg_copy_logical_replication_slot($1::name, $2::name, false)::text";
            connection.value::<String>(copy, &[Some(&self.temporary), Some(name)])
        })?;
        self.connection = None;
        crash_point("log-slot-kept");
        Ok(self.tally.receipt(self.bookmark.position()))
    }

    fn confirm(mut self: Box<Self>) -> Result<()> {
        (self.made.publication, self.made.slot) = (None, None);
        Ok(())
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        if let Some(name) = &self.slot {
            _ = self.log.ask(|connection| slot::remove(connection, name));
        }
        if let Some(name) = &self.publication {
            _ = self.log.ask(|connection| slot::unpublish(connection, name));
        }
    }
}
