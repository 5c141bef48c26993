//! The numbers that commits carry, in a small table beside the targets. Its SQL is plain enough for any database.

use super::catalog::Reader;
use super::connect::Session;
use super::driver::{Answer, Fault};
use crate::datastore::Object;
use crate::datastore::sql::Dialect;

/// The digit is the version of its format.
pub const TABLE: &str = "thalweg_carried_1";

pub fn exist(session: &Session) -> Answer<bool> {
    Ok(Reader::new(session)?.find(TABLE)?.is_some())
}

pub fn create(session: &Session) -> Answer<()> {
    let table = session.sql.name(TABLE);
    session
        .execute(&format!("CREATE TABLE {table} (owner_key VARCHAR(32) NOT NULL PRIMARY KEY, carried VARCHAR(20))"))
        .map(drop)
}

pub fn get(session: &Session, target: &Object, name: &str) -> Answer<Option<u64>> {
    let (table, key) = (session.sql.name(TABLE), key(target, name));
    let found = session.value(&format!("SELECT carried FROM {table} WHERE owner_key = '{key}'"))?;
    (!found.is_empty()).then(|| found.parse().map_err(Fault::new)).transpose()
}

pub fn set(session: &Session, target: &Object, name: &str, number: u64) -> Answer<()> {
    let (table, key) = (session.sql.name(TABLE), key(target, name));
    session.execute(&format!("DELETE FROM {table} WHERE owner_key = '{key}'"))?;
    session.execute(&format!("INSERT INTO {table} (owner_key, carried) VALUES ('{key}', '{number}')")).map(drop)
}

/// Hexadecimal digits, which need no quoting.
fn key(target: &Object, name: &str) -> String {
    blake3::hash(format!("{}\n{name}", target.name).as_bytes()).to_hex()[..32].to_owned()
}
