//! Finds the characters that a column has swapped for others, because its code page lacks them.
//!
//! ODBC tells neither the code page nor the swap. But a character that was written is then nowhere in the column.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::{AsArray, RecordBatch};
use odbc_api::sys::SqlDataType as Code;

use super::connect::Session;
use super::driver::{Answer, Fault, Output, Parameter, Wire};
use super::product::Product;
use super::types::Facts;
use super::write::text_parameter;
use crate::Refusal;
use crate::datastore::sql::Dialect;
use crate::datastore::{Object, ObjectColumn};

/// So many characters are searched for one by one, which spares fetching the rows that lack them.
const SEARCHES: usize = 16;

/// The characters beyond ASCII that went into each column which is not declared as Unicode.
#[derive(Default)]
pub struct Characters(BTreeMap<String, BTreeSet<char>>);

impl Characters {
    pub fn note(&mut self, product: Product, batch: &RecordBatch, columns: &[ObjectColumn], refused: &[Refusal]) {
        let narrow = [Code::CHAR, Code::VARCHAR, Code::EXT_LONG_VARCHAR];
        for (values, column) in batch.columns().iter().zip(columns) {
            let is_narrow = product != Product::Sqlite && narrow.contains(&Code(Facts::of(column).code));
            // PostgreSQL has types that only travel as text, and no LIKE for them.
            let has_characters = product != Product::Postgres || Facts::of(column).searchable;
            let Some(texts) = values.as_string_view_opt().filter(|_| is_narrow && has_characters) else { continue };
            let is_written = |row: &usize| refused.binary_search_by_key(row, |refusal| refusal.row).is_err();
            let texts = (0..).zip(texts).filter_map(|(row, text)| text.filter(|it| !it.is_ascii() && is_written(&row)));
            let own = self.0.entry(column.name.clone()).or_default();
            own.extend(texts.flat_map(str::chars).filter(|character| !character.is_ascii()));
        }
    }

    pub fn extend(&mut self, more: Self) {
        more.0.into_iter().for_each(|(column, characters)| self.0.entry(column).or_default().extend(characters));
    }

    /// Once all rows are written.
    pub fn check(self, session: &Session, object: &Object) -> Answer<()> {
        for (column, mut unseen) in self.0 {
            let name = session.sql.name(&column);
            let select = format!("SELECT {name} FROM {}", session.sql.table(object));
            for _ in 0..SEARCHES {
                let Some(&wanted) = unseen.first() else { break };
                let pattern = [text_parameter(session.sql.product, &format!("%{wanted}%"))];
                let search = format!("{select} WHERE {name} LIKE ?");
                cross_out(session, &search, &pattern, &mut unseen, |unseen| !unseen.contains(&wanted))?;
                if unseen.contains(&wanted) {
                    break;
                }
            }
            // A collation may keep LIKE from finding a character.
            cross_out(session, &select, &[], &mut unseen, BTreeSet::is_empty)?;
            if let Some(lost) = unseen.first() {
                return Err(Fault::new(format!(
                    "the column `{column}` has not kept the character `{lost}`, which its code page lacks or a trigger \
                     changes; give it a Unicode type such as nvarchar, or replace the character in the flow"
                )));
            }
        }
        Ok(())
    }
}

/// Takes the characters of a query's rows out of `unseen`, until it `is_enough`.
fn cross_out(
    session: &Session,
    sql: &str,
    parameters: &[Parameter],
    unseen: &mut BTreeSet<char>,
    is_enough: impl Fn(&BTreeSet<char>) -> bool,
) -> Answer<()> {
    if is_enough(unseen) {
        return Ok(());
    }
    let mut cursor = session.connection.run(sql, parameters)?.cursor(&[Output { wire: Wire::Utf16, bytes: None }])?;
    while !is_enough(unseen)
        && let Some((columns, _)) = cursor.block()?
    {
        let units = columns[0].values().as_chunks().0.iter().map(|unit| u16::from_ne_bytes(*unit));
        for character in char::decode_utf16(units).flatten().filter(|character| !character.is_ascii()) {
            unseen.remove(&character);
        }
    }
    Ok(())
}
