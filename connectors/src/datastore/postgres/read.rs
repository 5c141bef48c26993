//! A source. A large table is read in ranges of pages, on several connections that share one snapshot.

use std::sync::Arc;

use thalweg_dsl::Column;

use super::connect::{Connection, Server};
use super::copy;
use super::dialect::{Postgres, text};
use crate::datastore::extraction::Extraction;
use crate::datastore::sql::{Dialect, FIRST_ALIAS, Select};
use crate::datastore::{Object, ObjectKind};
use crate::{Request, Result, Size, Source, Units};

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL synchronize_seqscans = off";
const RANGE_PAGES: i64 = 1024;
const MOST_CONNECTIONS: usize = 4;

#[derive(Debug)]
pub struct Reading {
    server: Arc<Server>,
    extraction: Extraction,
    columns: Vec<Column>,
    /// One that another connection has exported, in place of the present.
    pub snapshot: Option<String>,
    /// In the server's own SQL.
    pub condition: Option<String>,
}

impl Reading {
    pub fn new(server: Arc<Server>, extraction: Extraction) -> Self {
        Self { server, columns: extraction.plain_columns(), extraction, snapshot: None, condition: None }
    }

    fn select(&self, columns: &[usize]) -> Result<Select> {
        let select = Select::new(&Postgres::of(&self.extraction), &self.extraction, columns);
        Ok(self.condition.iter().fold(select.map_err(|unable| unable.reading(&self.extraction))?, Select::and))
    }

    fn connect(&self) -> Result<Connection> {
        Ok(self.server.take()?.to("read", &self.extraction.first_object().name))
    }

    /// With a condition, an index may be quicker than ranges, and the server shares out a scan by itself.
    fn whole_table(&self) -> Option<&Object> {
        self.extraction
            .object()
            .filter(|object| object.kind == ObjectKind::Table && self.extraction.conditions.is_empty())
    }

    /// As many further connections as the server grants at once. None waits for a lock, since whoever it would wait
    /// for is waiting for the leader.
    fn followers(&self, leader: &Connection, table: &str, wanted: usize) -> Result<Vec<Arc<Connection>>> {
        let snapshot = text(&leader.value::<String>("SELECT pg_export_snapshot()", &[])?.unwrap_or_default());
        let begin =
            format!("{BEGIN}; SET TRANSACTION SNAPSHOT {snapshot}; LOCK TABLE {table} IN ACCESS SHARE MODE NOWAIT");
        let follower = |_| self.connect().ok().filter(|follower| follower.execute(&begin).is_ok()).map(Arc::new);
        Ok((0..wanted).map_while(follower).collect())
    }
}

/// The table's pages, if the server can scan a range of them, and this user may name them.
fn pages(connection: &Connection, table: &str) -> Result<i64> {
    let sql = "SELECT pg_relation_size(oid) / current_setting('block_size')::int FROM pg_class
               WHERE oid = to_regclass($1) AND relkind = 'r' AND NOT relhassubclass AND has_table_privilege(oid, 'SELECT')
               AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap') AND current_setting('server_version_num')::int >= 140000";
    Ok(connection.value(sql, &[Some(table)])?.unwrap_or(0))
}

impl Source for Reading {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Size {
        self.extraction.size()
    }

    fn statement(&self, columns: &[usize]) -> Option<String> {
        self.select(columns).ok().map(|select| select.to_string())
    }

    fn read(&self, request: &Request) -> Result<Units> {
        let (select, leader) = (self.select(&request.columns)?, Arc::new(self.connect()?));
        let columns = request.columns.iter().map(|column| self.columns[*column].clone()).collect();
        let table = self.whole_table().map(|object| Postgres::default().table(object));
        let ranges = table.as_ref().map_or(Ok(0), |table| pages(&leader, table))? / RANGE_PAGES + 1;
        let threads =
            std::thread::available_parallelism().map_or(1, usize::from).min(MOST_CONNECTIONS).min(ranges as usize);
        let snapshot = self.snapshot.iter().map(|snapshot| format!("; SET TRANSACTION SNAPSHOT {}", text(snapshot)));
        let begin = BEGIN.to_owned() + &snapshot.collect::<String>();
        let Some(table) = table.filter(|_| threads > 1) else {
            leader.execute(&begin)?;
            return Ok(copy::read(vec![leader], vec![select.to_string()], columns));
        };
        // The lock comes before the snapshot, which would find a table empty that was rewritten in between.
        leader.execute(&format!(
            "{begin}; SET LOCAL max_parallel_workers_per_gather = 0; LOCK TABLE {table} IN ACCESS SHARE MODE"
        ))?;
        let mut connections = self.followers(&leader, &table, threads - 1)?;
        connections.insert(0, leader);
        let range = |number: i64| {
            let bound = |symbol, number| format!("{FIRST_ALIAS}.ctid {symbol} '({},0)'", number * RANGE_PAGES);
            let select = select.clone().and(bound(">=", number));
            if number + 1 < ranges { select.and(bound("<", number + 1)) } else { select }.to_string()
        };
        Ok(copy::read(connections, (0..ranges).map(range).collect(), columns))
    }
}
