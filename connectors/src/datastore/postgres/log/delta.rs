//! A later run: all that was committed from the bookmark to the run's start.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio_postgres::types::PgLsn;

use super::decode::Decoder;
use super::gather::{Gathered, Gatherer};
use super::layout::Layout;
use super::pgoutput::{self, Message};
use super::replication::{Replication, Streamed};
use super::{Bookmark, Log};
use crate::changes::{Delivery, Receipt, Tally, truncation};
use crate::datastore::postgres::connect::Connection;
use crate::{Result, Unit, Units};

const UNIT_BYTES: usize = 8 << 20;
/// A commit need not wait for the disk, and only what is there is streamed. A message that does wait takes all along.
const END: &str = "SELECT CASE WHEN pg_current_wal_flush_lsn() >= place THEN place
                               ELSE pg_logical_emit_message(set_config('synchronous_commit', 'local', true) <> '', 'thalweg', '') END
                   FROM pg_current_wal_insert_lsn() place";

pub struct Delta {
    log: Log,
    old: Bookmark,
    layout: Layout,
    /// Where the slot stands.
    confirmed: u64,
    /// Reading may bring it nearer.
    end: Arc<AtomicU64>,
    snapshot: Snapshot,
    has_unique_key: bool,
    tally: Tally,
}

impl Delta {
    pub fn open(log: &Log, old: Bookmark) -> Result<Self> {
        log.ask(|connection| {
            log.check_needs(connection, 0)?;
            let confirmed = log.check_slot(connection, &old)?;
            let end = connection.value::<PgLsn>(END, &[])?.map_or(old.place, u64::from).max(old.place);
            let (snapshot, layout) = (Snapshot::take(connection)?, Layout::read(connection, &log.table)?);
            if layout.table != old.layout.table {
                return Err(log.lost("the table was replaced by another of the same name"));
            }
            if !log.publications(connection)?.contains(&old.publication) {
                return Err(log.lost(format!("the publication {} was dropped or altered", old.publication.name)));
            }
            let (end, has_unique_key) = (Arc::new(end.into()), log.has_unique_key(connection)?);
            let tally = Tally::default();
            Ok(Self { log: log.clone(), old: old.clone(), layout, confirmed, end, snapshot, has_unique_key, tally })
        })
    }

    fn stream(&self) -> Result<Option<Replication>> {
        if self.end.load(Ordering::Relaxed) == self.old.place {
            return Ok(None);
        }
        let mut connection = self.log.replicate()?;
        connection.start(&self.old.slot, &self.old.publication.name, self.old.place)?;
        // Asked for a place that the slot has passed, the server starts later without a word.
        self.log.ask(|connection| self.log.check_slot(connection, &self.old))?;
        Ok(Some(connection))
    }
}

impl Delivery for Delta {
    fn read(&mut self, columns: &[usize]) -> Result<Units> {
        let names = columns.iter().map(|at| self.log.object.columns[*at].name.as_str());
        let (known, new) = self.layout.leaves.keys().partition(|oid| self.old.layout.leaves.contains_key(oid));
        let mut gatherer =
            Gatherer::new(&self.log.object, &self.log.key, columns, &self.layout, known, self.has_unique_key);
        gatherer.gap = self.layout.unlogged_since(&self.old.layout, names);
        Ok(Box::new(Reader {
            connection: self.stream()?,
            decoder: Arc::new(Decoder::new(&self.log, columns)),
            log: self.log.clone(),
            columns: columns.to_vec(),
            gatherer,
            end: self.end.clone(),
            snapshot: self.snapshot.clone(),
            new_leaves: new,
            rest: None,
            tally: self.tally.clone(),
        }))
    }

    fn finish(&mut self) -> Result<Receipt> {
        let place = self.end.load(Ordering::Relaxed);
        Ok(self.tally.receipt(Bookmark { place, layout: self.layout.clone(), ..self.old.clone() }.position()))
    }

    /// On a connection of its own, since the stream's would have decoded all that the target wrote meanwhile.
    fn confirm(self: Box<Self>) -> Result<()> {
        let end = self.end.load(Ordering::Relaxed);
        if end == self.confirmed {
            return Ok(());
        }
        let mut connection = self.log.replicate()?;
        connection.start(&self.old.slot, &self.old.publication.name, end)?;
        connection.confirm(end)
    }
}

struct Reader {
    log: Log,
    columns: Vec<usize>,
    /// `None` once the end is reached.
    connection: Option<Replication>,
    gatherer: Gatherer,
    decoder: Arc<Decoder>,
    end: Arc<AtomicU64>,
    snapshot: Snapshot,
    /// Partitions, which may have come with rows.
    new_leaves: BTreeSet<u32>,
    /// What is read from the table after the stream.
    rest: Option<Units>,
    tally: Tally,
}

impl Reader {
    fn receive(&mut self) -> Result<Vec<Gathered>> {
        let (mut blocks, mut bytes, end) = (Vec::new(), 0, self.end.load(Ordering::Relaxed));
        while let Some(connection) = self.connection.as_mut().filter(|_| bytes < UNIT_BYTES) {
            match connection.next()? {
                Streamed::Reached(place) if place >= end => self.connection = None,
                Streamed::Reached(_) => {}
                Streamed::Data(data) => match pgoutput::parse(&data).map_err(|it| self.log.subject().failure(it))? {
                    // A commit is logged a moment before queries see it. What is read from the table must be newer
                    // than all of the stream, so such a one is left to the next run.
                    Message::Begin { commit, xid } if commit >= end || !self.snapshot.sees(xid) => {
                        self.end.fetch_min(commit, Ordering::Relaxed);
                        self.connection = None;
                    }
                    Message::Begin { .. } => self.tally.add(1, 0),
                    message => {
                        bytes += data.len();
                        self.gatherer.take(message);
                        blocks.extend(self.gatherer.is_full().then(|| self.gatherer.finish()).flatten());
                    }
                },
            }
        }
        blocks.extend(self.gatherer.finish());
        self.tally.add(0, bytes);
        Ok(blocks)
    }

    /// These rows are newer than the end. The next run gives some of them again, which changes nothing.
    fn read_rest(&self) -> Result<Units> {
        if let Some(gap) = &self.gatherer.gap {
            self.tally.note(format!(
                "{}: {gap}, which the log does not show, so all rows were read again",
                self.log.object.name
            ));
            let emptied = truncation(self.decoder.columns()).map_err(|cause| self.log.subject().failure(cause));
            let rows = self.log.upserts(self.log.reading(), &self.columns, &self.tally)?;
            return Ok(Box::new(std::iter::once(Ok(Box::new(std::iter::once(emptied)) as Unit)).chain(rows)));
        }
        if self.new_leaves.is_empty() {
            return Ok(Box::new(std::iter::empty()));
        }
        let oids = self.new_leaves.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let bounds = "SELECT string_agg(coalesce(pg_get_partition_constraintdef(oid), 'true'), ' OR ')
                      FROM unnest($1::oid[]) oid";
        let bounds: Option<String> =
            self.log.ask(|connection| connection.value(bounds, &[Some(&format!("{{{oids}}}"))]))?;
        let mut reading = self.log.reading();
        reading.condition = Some(format!("({}) AND tableoid IN ({oids})", bounds.as_deref().unwrap_or("true")));
        self.log.upserts(reading, &self.columns, &self.tally)
    }
}

impl Iterator for Reader {
    type Item = Result<Unit>;

    fn next(&mut self) -> Option<Result<Unit>> {
        let failed = if self.connection.is_some() {
            match self.receive() {
                Ok(blocks) => {
                    let decoder = self.decoder.clone();
                    return Some(Ok(Box::new(blocks.into_iter().map(move |block| decoder.block(block)))));
                }
                Err(error) => error,
            }
        } else {
            match self.rest.take().map_or_else(|| self.read_rest(), Ok) {
                Ok(rest) => return self.rest.insert(rest).next(),
                Err(error) => error,
            }
        };
        self.connection = None;
        self.rest = Some(Box::new(std::iter::empty()));
        Some(Err(failed))
    }
}

/// The transactions that queries saw as ended, by the 32 bits of their numbers that the log has.
#[derive(Clone, Default)]
struct Snapshot {
    next: u32,
    running: Vec<u32>,
}

impl Snapshot {
    fn take(connection: &Connection) -> Result<Self> {
        let sql = "SELECT txid_snapshot_xmax(s), ARRAY(SELECT txid_snapshot_xip(s)) FROM txid_current_snapshot() s";
        let mut rows = connection.query(sql, &[], |row| {
            let running = row.try_get::<_, Vec<i64>>(1)?.into_iter().map(|xid| xid as u32).collect();
            Ok(Self { next: row.try_get::<_, i64>(0)? as u32, running })
        })?;
        Ok(rows.pop().unwrap_or_default())
    }

    fn sees(&self, xid: u32) -> bool {
        xid.wrapping_sub(self.next).cast_signed() < 0 && !self.running.contains(&xid)
    }
}
