//! A table as a target: waits for its turn, makes it if asked, and holds its types against the flow's.

use std::sync::Arc;

use super::connect::{Connection, Server};
use super::describe;
use super::dialect::{Postgres, is_spelled, text};
use super::load::Open;
use super::shape::{PARTS, Shape};
use super::spelled::Spelled;
use super::types::{NAME_BYTES, name_parts, to_native};
use crate::datastore::{Object, ObjectColumn, TableSettings, sql};
use crate::{Error, Result, Transaction};

#[derive(Debug)]
pub struct Table {
    server: Arc<Server>,
    settings: TableSettings,
}

impl Table {
    pub fn new(server: Arc<Server>, mut settings: TableSettings) -> Result<Self> {
        let object = &mut settings.object;
        let mismatch =
            |cause: String, fix: &str| Error::Mismatch { file: server.name.clone(), cause, fix: fix.to_owned() };
        if settings.written.is_empty() {
            return Err(mismatch(format!("no column of {} gets a value", object.name), "map at least one"));
        }
        if settings.create {
            object.columns.iter_mut().for_each(|column| column.native = to_native(&column.ty));
            let table = name_parts(&object.name).1;
            if let Some(name) =
                object.columns.iter().map(|column| &column.name).chain([&table]).find(|name| name.len() > NAME_BYTES)
            {
                return Err(mismatch(
                    format!("`{name}` is longer than the {NAME_BYTES} bytes that a name may have"),
                    "shorten it",
                ));
            }
        }
        Ok(Self { server, settings })
    }

    /// The table under its full name, with the types that it has now that it is this run's turn.
    fn take_turn(&self, connection: &Connection, waiting: &dyn Fn()) -> Result<Object> {
        let mut object = self.settings.object.clone();
        let (schema, table) = name_parts(&object.name);
        let schema = schema.map_or("current_schema()".to_owned(), |schema| text(&schema));
        let lock = format!("hashtextextended(concat('thalweg ', {schema}, '.', {}), 0)", text(&table));
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL DEFERRED")?;
        if connection.value(&format!("SELECT pg_try_advisory_xact_lock({lock})"), &[])? != Some(true) {
            waiting();
            connection.execute(&format!("SELECT pg_advisory_xact_lock({lock})"))?;
        }
        let mut live = describe::object(connection, &object.name)?;
        if live.is_none() && self.settings.create {
            connection.execute(&sql::create_table(&Postgres::default(), &object))?;
            live = describe::object(connection, &object.name)?;
        }
        let moved = || Error::Moved { object: self.settings.object.name.as_str().into() };
        let live = live.ok_or_else(moved)?;
        for (at, column) in object.columns.iter_mut().enumerate() {
            // Binary COPY takes bytes on trust, so another type would change values without a word.
            let has_type = |live: &&ObjectColumn| live.ty.plain() == column.ty.plain() || live.native == column.native;
            match live.columns.iter().find(|live| live.name == column.name).filter(has_type) {
                Some(live) => (column.native, column.facts) = (live.native.clone(), live.facts.clone()),
                None if self.settings.written.contains(&at) => return Err(moved()),
                None => continue,
            }
            if is_spelled(&column.ty) && Spelled::of(column).is_for_the_server() {
                let parts_of =
                    |ty: &str| connection.query(PARTS, &[Some(ty)], |row| Ok((row.try_get(0)?, row.try_get(1)?)));
                Shape::ask(column.base_type(), &parts_of)?.note_in(column);
            }
        }
        Ok(Object { name: live.name, ..object })
    }
}

impl crate::Table for Table {
    fn begin(&self, waiting: &dyn Fn()) -> Result<Box<dyn Transaction>> {
        let connection = Arc::new(self.server.take()?.to("load", &self.settings.object.name));
        let object = self.take_turn(&connection, waiting)?;
        Ok(Box::new(Open::new(self.server.clone(), connection, object, &self.settings.written)))
    }
}
