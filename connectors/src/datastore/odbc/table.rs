//! A load: one transaction, which locks the table at its start.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch};
use parking_lot::Mutex;

use super::catalog::{self, Reader};
use super::checkpoints;
use super::code_page::Characters;
use super::connect::{Database, Session};
use super::dialect::located;
use super::driver::{Answer, Fault};
use super::keyed::Keyed;
use super::product::Product;
use super::write::{Encoded, encode, note_shapes};
use crate::datastore::sql::{self, Dialect};
use crate::datastore::{Object, ObjectColumn, TableSettings};
use crate::{Editor, Encoder, Error, Load, Part, Refusal, Request, Result, Rows, Transaction, Units};

/// A lock that takes longer is held by another writer.
const PROMPT: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Table {
    pub database: Arc<Database>,
    pub settings: TableSettings,
}

impl crate::Table for Table {
    fn begin(&self, waiting: &dyn Fn()) -> Result<Box<dyn Transaction>> {
        let session = self.database.connect()?;
        let failed = session.failed("load", &self.settings.object.name);
        self.prepare(&session).map_err(&failed)?;
        let (mut object, is_new) =
            if self.settings.create { self.create(&session)? } else { (self.settings.object.clone(), false) };
        note_shapes(&session, &mut object).map_err(&failed)?;
        let columns = self.settings.written.iter().map(|column| object.columns[*column].clone()).collect();
        let is_left_behind = is_new && !session.sql.product.rolls_back_create();
        let loading = Arc::new(Loading { session, object, columns, characters: Mutex::default() });
        let open = Open { loading, database: self.database.clone(), is_new, is_left_behind };
        lock(&open.loading, waiting).map_err(failed)?;
        Ok(Box::new(open))
    }
}

impl Table {
    fn prepare(&self, session: &Session) -> Answer<()> {
        if !session.connection.has_transactions()? {
            return Err(Fault::new("its driver has no transactions, so a load could stop halfway"));
        }
        match session.sql.product {
            Product::Other => session.connection.serialize(),
            // Writing pages out early would have to wait for this run's own reader.
            Product::Sqlite if self.database.is_source.load(Ordering::Relaxed) => {
                session.execute("PRAGMA cache_spill = 1000000000").map(drop)
            }
            _ => Ok(()),
        }
    }

    /// The table with the engine's types and the driver's facts, and whether it was made here.
    fn create(&self, session: &Session) -> Result<(Object, bool)> {
        let wanted = &self.settings.object;
        let failed = session.failed("create", &wanted.name);
        let reader = Reader::new(session).map_err(&failed)?;
        let mut found = reader.find(&wanted.name).map_err(&failed)?;
        let is_new = found.is_none();
        if is_new {
            let place = match wanted.name.split_once('.').filter(|_| session.sql.product != Product::Sqlite) {
                Some((schema, table)) => located(Some(schema), table),
                None => located(None, &wanted.name),
            };
            let mut new = Object { facts: place.facts, ..wanted.clone() };
            for column in &mut new.columns {
                column.native =
                    reader.types.declared(&column.ty, wanted.key.contains(&column.name)).ok_or_else(|| {
                        Error::Mismatch {
                            file: wanted.name.as_str().into(),
                            cause: format!("the driver offers no type for `{}`, which is {}", column.name, column.ty),
                            fix: "cast the column, or create the table yourself".to_owned(),
                        }
                    })?;
            }
            found = session
                .execute(&sql::create_table(&session.sql, &new))
                .and_then(|_| reader.find(&wanted.name))
                .map_err(&failed)?;
        }
        let found = found.ok_or_else(|| {
            failed(Fault::new("the driver does not list the new table; write its name with its schema"))
        })?;
        let described = |column: &ObjectColumn| {
            let live = found.columns.iter().find(|live| live.name == column.name)?;
            Some(ObjectColumn { ty: column.ty.clone(), ..live.clone() })
        };
        let columns = wanted.columns.iter().map(described).collect::<Option<_>>();
        let columns = columns
            .ok_or_else(|| failed(Fault::new("the database has changed the name of a column; use a shorter one")))?;
        Ok((Object { columns, ..found }, is_new))
    }
}

fn lock(Loading { session, object, .. }: &Loading, waiting: &dyn Fn()) -> Answer<()> {
    let Some(statement) = session.sql.product.lock(&session.sql.table(object)) else { return Ok(()) };
    let (sender, outcome) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || sender.send(session.connection.run(&statement, &[]).map(drop)));
        outcome.recv_timeout(PROMPT).or_else(|_| {
            waiting();
            outcome.recv().map_err(Fault::new)
        })?
    })
}

struct Loading {
    session: Session,
    object: Object,
    /// Those that an insert gives.
    columns: Vec<ObjectColumn>,
    characters: Mutex<Characters>,
}

impl Loading {
    fn failed(&self) -> impl Fn(Fault) -> Error + use<> {
        self.session.failed("load", &self.object.name)
    }

    fn table(&self) -> String {
        self.session.sql.table(&self.object)
    }

    fn insert(&self, pieces: &[Encoded]) -> Answer<()> {
        let prepare = |rows: usize| {
            let (names, row) = (sql::names(&self.session.sql, &self.columns), vec!["?"; self.columns.len()].join(", "));
            let values = match self.columns.len() {
                0 => "DEFAULT VALUES".to_owned(),
                _ => format!("({names}) VALUES ({})", vec![row; rows].join("), (")),
            };
            self.session.connection.prepare(&format!("INSERT INTO {} {values}", self.table()))
        };
        let together = self.session.sql.product.rows_per_insert(self.columns.len());
        let (mut many, mut one) = (prepare(together)?, prepare(1)?);
        pieces.iter().try_for_each(|Encoded { parameters, rows }| {
            let whole = rows - rows % together;
            many.execute_all(parameters, 0..whole, together)?;
            one.execute_all(parameters, whole..*rows, 1).map(drop)
        })
    }
}

/// It does not keep the connection, which has to end with the load.
struct Pieces {
    loading: Weak<Loading>,
    pieces: Vec<Encoded>,
    characters: Characters,
}

impl Encoder for Pieces {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let Some(loading) = self.loading.upgrade() else { return Ok(Vec::new()) };
        let (piece, refused) = encode(loading.session.sql.product, batch, &loading.columns)
            .map_err(Fault::new)
            .map_err(loading.failed())?;
        self.characters.note(loading.session.sql.product, batch, &loading.columns, &refused);
        self.pieces.extend((piece.rows > 0).then_some(piece));
        Ok(refused)
    }

    fn finish(&mut self) -> Result<Part> {
        let (loading, pieces) = (self.loading.clone(), std::mem::take(&mut self.pieces));
        let characters = std::mem::take(&mut self.characters);
        Ok(Box::new(move || match loading.upgrade().filter(|_| !pieces.is_empty()) {
            Some(loading) => {
                loading.characters.lock().extend(characters);
                loading.insert(&pieces).map_err(loading.failed())
            }
            None => Ok(()),
        }))
    }
}

struct Open {
    loading: Arc<Loading>,
    database: Arc<Database>,
    is_new: bool,
    /// The table was made here, and a rollback does not remove it.
    is_left_behind: bool,
}

impl Open {
    fn keyed(&self) -> Keyed<'_> {
        Keyed { session: &self.loading.session, object: &self.loading.object }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let (session, table) = (&self.loading.session, self.loading.table());
        let is_empty = || session.value(&format!("SELECT count(*) FROM {table}")).is_ok_and(|rows| rows == "0");
        if session.connection.end(false).is_ok() && self.is_left_behind && is_empty() {
            let _ = session.execute(&format!("DROP TABLE {table}")).and_then(|_| session.connection.end(true));
        }
    }
}

impl Load for Open {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(Pieces {
            loading: Arc::downgrade(&self.loading),
            pieces: Vec::new(),
            characters: Characters::default(),
        }))
    }

    fn can_carry(&self) -> bool {
        true
    }

    fn checkpoint(&mut self, name: &str) -> Result<Option<u64>> {
        let Loading { session, object, .. } = &*self.loading;
        // What a dropped table of this name carried does not count.
        let has_any = !self.is_new && checkpoints::exist(session).map_err(self.loading.failed())?;
        if has_any { checkpoints::get(session, object, name).map_err(self.loading.failed()) } else { Ok(None) }
    }

    fn carry(&mut self, name: &str, number: u64) -> Result<()> {
        let (Loading { session, object, .. }, failed) = (&*self.loading, self.loading.failed());
        if !checkpoints::exist(session).map_err(&failed)? {
            // Elsewhere CREATE would commit the rows.
            let apart = (!session.sql.product.rolls_back_create()).then(|| self.database.connect()).transpose()?;
            checkpoints::create(apart.as_ref().unwrap_or(session)).map_err(&failed)?;
            apart.map_or(Ok(()), |apart| apart.connection.end(true)).map_err(&failed)?;
        }
        checkpoints::set(session, object, name, number).map_err(failed)
    }

    fn is_known_empty(&mut self) -> Result<bool> {
        let (session, table) = (&self.loading.session, self.loading.table());
        let from = session.sql.product.one_row();
        let sql = format!("SELECT CASE WHEN EXISTS (SELECT 1 FROM {table}) THEN 'y' ELSE 'n' END{from}");
        Ok(session.value(&sql).map_err(self.loading.failed())? == "n")
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        let Loading { session, object, characters, .. } = &*self.loading;
        let characters = std::mem::take(&mut *characters.lock());
        characters.check(session, object).and_then(|()| session.connection.end(true)).map_err(self.loading.failed())?;
        self.is_left_behind = false;
        Ok(())
    }
}

impl Transaction for Open {
    fn rows(&mut self, request: &Request, keys: Option<&Rows>) -> Result<Units> {
        self.keyed().rows(request, keys)
    }

    fn clear(&mut self) -> Result<u64> {
        let Loading { session, object, .. } = &*self.loading;
        match catalog::dependent(session, object).map_err(self.loading.failed())? {
            Some(child) => Err(sql::would_cascade(object, &child)),
            None => session.execute(&format!("DELETE FROM {}", self.loading.table())).map_err(self.loading.failed()),
        }
    }

    fn editor(&mut self) -> Option<&mut dyn Editor> {
        Some(self)
    }
}

impl Editor for Open {
    fn greatest(&mut self, column: usize) -> Result<Option<i64>> {
        let Loading { session, object, .. } = &*self.loading;
        let sql =
            format!("SELECT max({}) FROM {}", session.sql.name(&object.columns[column].name), self.loading.table());
        let parsed = |text: String| (!text.is_empty()).then(|| text.parse().map_err(Fault::new)).transpose();
        session.value(&sql).and_then(parsed).map_err(self.loading.failed())
    }

    fn respell(&mut self, column: usize, values: &ArrayRef) -> Result<ArrayRef> {
        self.keyed().respell(column, values)
    }

    fn delete(&mut self, keys: &Rows) -> Result<u64> {
        self.keyed().edit(keys, None)
    }

    fn update(&mut self, keys: &Rows, values: &Rows) -> Result<u64> {
        let Loading { session, object, characters, .. } = &*self.loading;
        characters.lock().note(session.sql.product, &values.batch, &sql::columns_of(object, values), &[]);
        self.keyed().edit(keys, Some(values))
    }
}
