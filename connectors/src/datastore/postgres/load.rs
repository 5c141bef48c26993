//! A load: one transaction, which changes rows and never the table.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::ArrayRef;

use super::connect::{Connection, Server};
use super::dialect::{Postgres, text};
use super::encode::Encoding;
use super::inserter::Inserter;
use super::types::name_parts;
use super::{copy, respell};
use crate::datastore::sql::keyed::{self, Session};
use crate::datastore::sql::{self, CHECKPOINTS, Dialect, Staging};
use crate::datastore::{Object, ObjectColumn};
use crate::{Editor, Encoder, Error, Load, Request, Result, Rows, Transaction, Units, crash_point};

/// How often, and after what pause, to ask about a commit whose reply was lost.
const INQUIRIES: (u32, Duration) = (20, Duration::from_millis(250));

pub struct Open {
    server: Arc<Server>,
    connection: Arc<Connection>,
    inserter: Arc<Inserter>,
    dialect: Postgres,
    /// As it stands in a statement.
    name: String,
    object: Object,
}

impl Open {
    /// The connection has its turn already.
    pub fn new(server: Arc<Server>, connection: Arc<Connection>, object: Object, written: &[usize]) -> Self {
        let dialect = Postgres::default();
        let columns: Vec<ObjectColumn> = written.iter().map(|column| object.columns[*column].clone()).collect();
        let name = dialect.table(&object);
        Self { inserter: Inserter::new(connection.clone(), &name, &columns), server, connection, dialect, name, object }
    }

    /// What is read here must stay so until the commit. Readers go on.
    fn hold_off_writers(&self) -> Result<()> {
        let sql = "SELECT relkind IN ('r', 'p') AND has_table_privilege(oid, 'UPDATE, DELETE, TRUNCATE') FROM pg_class WHERE oid = $1::regclass";
        match self.connection.value(sql, &[Some(&self.name)])? {
            Some(true) => self.connection.execute(&format!("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", self.name)),
            _ => Ok(()),
        }
    }

    /// It lies beside the table, and knows it by a number that a dump turns into its name. A new table has none.
    fn checkpoints(&self) -> Result<(String, bool)> {
        let name = format!("{}.{CHECKPOINTS}", self.dialect.name(&name_parts(&self.object.name).0.unwrap_or_default()));
        let sql = "SELECT true FROM pg_class WHERE relname = $2 AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = $1::regclass)";
        Ok((name, self.connection.value::<bool>(sql, &[Some(&self.name), Some(CHECKPOINTS)])?.is_some()))
    }

    /// Whether a transaction was committed, if the server can be asked.
    fn outcome(&self, transaction: &str) -> Option<bool> {
        (0..INQUIRIES.0).find_map(|_| {
            std::thread::sleep(INQUIRIES.1);
            let status: String =
                self.server.connect().ok()?.value("SELECT txid_status($1::bigint)", &[Some(transaction)]).ok()??;
            (status != "in progress").then(|| status == "committed")
        })
    }
}

impl Load for Open {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(self.inserter.encoder())
    }

    fn can_carry(&self) -> bool {
        true
    }

    fn checkpoint(&mut self, subscription: &str) -> Result<Option<u64>> {
        let (checkpoints, true) = self.checkpoints()? else { return Ok(None) };
        let sql = format!("SELECT checkpoint FROM {checkpoints} WHERE target = $1::regclass AND subscription = $2");
        Ok(self.connection.value(&sql, &[Some(&self.name), Some(subscription)])?.map(i64::cast_unsigned))
    }

    fn carry(&mut self, subscription: &str, checkpoint: u64) -> Result<()> {
        self.inserter.finish()?;
        let (checkpoints, exists) = self.checkpoints()?;
        if !exists {
            self.connection.execute(&format!(
                "SELECT pg_advisory_xact_lock(hashtextextended({}, 0)); CREATE TABLE IF NOT EXISTS {checkpoints} \
                 (target regclass, subscription text, checkpoint bigint NOT NULL, PRIMARY KEY (target, subscription))",
                text(&checkpoints)
            ))?;
        }
        let sql = format!(
            "INSERT INTO {checkpoints} VALUES ($1::regclass, $2, {}) ON CONFLICT (target, subscription) DO UPDATE SET checkpoint = excluded.checkpoint",
            checkpoint.cast_signed()
        );
        self.connection.query(&sql, &[Some(&self.name), Some(subscription)], |_| Ok(())).map(drop)
    }

    fn own_number(&mut self) -> Result<Option<u64>> {
        self.inserter.finish()?;
        let sql = "SELECT txid_current() FROM pg_class t
                   LEFT JOIN pg_class c ON c.relnamespace = t.relnamespace AND c.relname = $2
                   WHERE t.oid = $1::regclass AND NOT coalesce(has_table_privilege(c.oid, 'SELECT')
                   AND has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'UPDATE'),
                   has_schema_privilege(t.relnamespace, 'CREATE'))";
        let number = self.connection.value(sql, &[Some(&self.name), Some(CHECKPOINTS)])?;
        // After a crash, the server gives out again the numbers above the highest in its log on disk. So a later
        // transaction is made to reach the disk, with a change that any user may make and that leaves nothing behind.
        if number.is_some() {
            self.server.connect()?.execute("SET LOCAL synchronous_commit = on; SELECT lo_unlink(lo_create(0))")?;
        }
        Ok(number.map(i64::cast_unsigned))
    }

    fn was_committed(&mut self, transaction: u64) -> Result<bool> {
        self.outcome(&transaction.to_string()).ok_or_else(|| {
            let cause =
                format!("the server cannot tell whether an earlier run's transaction {transaction} was committed");
            self.connection.subject.failure(cause)
        })
    }

    fn is_known_empty(&mut self) -> Result<bool> {
        Ok(self.connection.value::<bool>(&format!("SELECT true FROM {} LIMIT 1", self.name), &[])?.is_none())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.inserter.finish()?;
        // This fails in a transaction that had an error, where COMMIT would roll back without one.
        let transaction: String = self.connection.value("SELECT txid_current()::text", &[])?.unwrap_or_default();
        crash_point("postgres_before_commit");
        match self.connection.execute("COMMIT") {
            Err(Error::Unreachable { datastore, cause }) => match self.outcome(&transaction) {
                Some(true) => Ok(()),
                Some(false) => Err(Error::Unreachable { datastore, cause }),
                None => {
                    let cause = format!(
                        "{cause}; the load may have been committed, so ask `SELECT txid_status({transaction})` before you run again"
                    );
                    Err(Error::Unreachable { datastore, cause })
                }
            },
            other => other,
        }
    }
}

impl Transaction for Open {
    fn rows(&mut self, request: &Request, keys: Option<&Rows>) -> Result<Units> {
        self.hold_off_writers()?;
        let select = keyed::select(self, request, keys)?;
        let columns = request.columns.iter().map(|column| self.object.columns[*column].plain()).collect();
        Ok(copy::read(vec![self.connection.clone()], vec![select.to_string()], columns))
    }

    /// TRUNCATE would stop readers, show an empty table to older snapshots, and pass over the triggers on DELETE.
    fn clear(&mut self) -> Result<u64> {
        self.hold_off_writers()?;
        let sql = "WITH own AS (SELECT $1::regclass AS relid UNION SELECT relid FROM pg_partition_tree($1::regclass))
                   SELECT conrelid::regclass::text FROM pg_constraint WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd')
                   AND confrelid IN (SELECT relid FROM own) AND conrelid NOT IN (SELECT relid FROM own)";
        if let Some(child) = self.connection.value::<String>(sql, &[Some(&self.name)])? {
            return Err(sql::would_cascade(&self.object, &child));
        }
        self.connection.change(&format!("DELETE FROM {}", self.name)).map_err(|error| match error {
            Error::Constraint { object, cause } => Error::Constraint {
                object,
                cause: format!("{cause}; `mode: mirror` deletes only the rows that the input lacks"),
            },
            other => other,
        })
    }

    fn editor(&mut self) -> Option<&mut dyn Editor> {
        Some(self)
    }
}

impl Editor for Open {
    fn greatest(&mut self, column: usize) -> Result<Option<i64>> {
        self.hold_off_writers()?;
        self.connection.value(
            &format!("SELECT max({})::bigint FROM {}", self.dialect.name(&self.object.columns[column].name), self.name),
            &[],
        )
    }

    fn respell(&mut self, column: usize, values: &ArrayRef) -> Result<ArrayRef> {
        respell::values(&self.connection, &self.object.columns[column], values)
    }

    fn delete(&mut self, keys: &Rows) -> Result<u64> {
        keyed::delete(self, keys)
    }

    fn update(&mut self, keys: &Rows, values: &Rows) -> Result<u64> {
        keyed::update(self, keys, values)
    }
}

impl Session for Open {
    fn dialect(&self) -> &dyn Staging {
        &self.dialect
    }

    fn table(&self) -> &Object {
        &self.object
    }

    fn execute(&mut self, sql: &str) -> Result<u64> {
        self.connection.change(sql)
    }

    fn stage(&mut self, rows: &Rows, keys: usize) -> Result<()> {
        let (columns, staged) = (sql::columns_of(&self.object, rows), self.dialect.staged());
        let encoding = Encoding::new(&columns);
        let (wire, refused) = encoding.rows(&rows.batch);
        keyed::only_keys(&self.object, &columns, &refused, keys)?;
        let column = |(at, column): (usize, &ObjectColumn)| {
            format!("{} AS {}", self.dialect.name(&column.name), keyed::staged_name(at))
        };
        let list = columns.iter().enumerate().map(column).collect::<Vec<_>>().join(", ");
        // By its usual costs the server would scan a whole table for each batch of keys, rather than use its index.
        self.connection.execute(&format!(
            "SET LOCAL random_page_cost = 0.1; SET LOCAL jit = off; DROP TABLE IF EXISTS {staged}; \
             CREATE TEMPORARY TABLE {staged} AS SELECT {list} FROM {} WITH NO DATA",
            self.name
        ))?;
        copy::Writer::start(&self.connection, staged, encoding.is_binary)?
            .send(&self.connection, vec![wire])?
            .finish(&self.connection)?;
        // The planner needs only their number, which the smallest sample tells.
        self.connection.execute(&format!("SET LOCAL default_statistics_target = 1; ANALYZE {staged} (c0)"))
    }
}
