//! Reads, deletes and updates rows by key. Keys are parameters, since no temporary table works in every database.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, take_record_batch};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};
use odbc_api::sys::SqlDataType;

use super::connect::Session;
use super::driver::{Answer, Fault, Parameter};
use super::product::Product;
use super::read::{Layout, select};
use super::types::Facts;
use super::write::{Encoded, encode, text_parameter};
use crate::datastore::Object;
use crate::datastore::postgres::respell;
use crate::datastore::sql::{self, Dialect, Select, keyed};
use crate::{Block, Refusal, Request, Result, Rows, Unit, Units};

/// The parameters of one SELECT, which are fewer than any database allows.
const STATEMENT_VALUES: usize = 900;
/// With more keys, it is quicker to read the whole table.
const MOST_KEYS: usize = 250_000;

pub struct Keyed<'a> {
    pub session: &'a Session,
    pub object: &'a Object,
}

impl Keyed<'_> {
    fn name(&self, column: usize) -> String {
        self.session.sql.name(&self.object.columns[column].name)
    }

    /// As [`crate::Transaction::rows`].
    pub fn rows(&self, request: &Request, keys: Option<&Rows>) -> Result<Units> {
        let conditions: Vec<_> = request.hints.iter().filter_map(|hint| keyed::within(hint, self.object)).collect();
        let select = select(&self.session.sql, self.object, &conditions, &request.columns)?;
        let layout = Layout::new(self.session, self.object, &request.columns);
        let Some((keys, places)) = keys.and_then(|keys| Some((keys, self.places(request, keys)?))) else {
            return layout.units(&select, &[]);
        };
        let lookup = Arc::new(Lookup {
            session: self.session.clone(),
            object: self.object.clone(),
            names: keys.columns.iter().map(|column| self.name(*column)).collect(),
            keys: keys.clone(),
            places,
            select,
            layout,
        });
        let (all, together) = (keys.batch.num_rows(), together(keys));
        let chunks = (0..all).step_by(together).map(move |start| lookup.units(start, together.min(all - start)));
        Ok(Box::new(chunks.flat_map(|units| units.unwrap_or_else(|error| Box::new(std::iter::once(Err(error)))))))
    }

    /// Where the key is among the requested columns, if looking it up is sure to find its rows, and pays.
    fn places(&self, request: &Request, keys: &Rows) -> Option<Vec<usize>> {
        let columns = sql::columns_of(self.object, keys);
        let is_indexed = columns.iter().any(|column| self.object.key.first() == Some(&column.name));
        let is_sure = columns.iter().all(|column| Facts::of(column).searchable && !column.ty.is_float())
            && keys.batch.columns().iter().all(|values| values.null_count() == 0);
        let pays = keys.batch.num_rows() <= if is_indexed { MOST_KEYS } else { together(keys) };
        let places = keys.columns.iter().map(|key| request.columns.iter().position(|column| column == key));
        places.collect::<Option<_>>().filter(|_| is_sure && pays)
    }

    /// As [`crate::Editor::respell`].
    pub fn respell(&self, column: usize, values: &ArrayRef) -> Result<ArrayRef> {
        let (product, ty) = (self.session.sql.product, &*self.object.columns[column].native);
        let is_respelled = ["jsonb", "inet", "cidr", "macaddr", "interval"].contains(&ty) || ty.starts_with('_');
        match values.as_string_view_opt() {
            Some(texts) if Facts::of(&self.object.columns[column]).code == SqlDataType::EXT_GUID.0 => {
                Ok(respell::uuids(texts, |uuid| format!("{uuid:X}")))
            }
            Some(texts) if product == Product::Postgres && is_respelled => {
                let sql = format!(
                    "SELECT format('%s', CAST(v AS {})) FROM unnest(CAST(? AS text)::text[]) WITH ORDINALITY u (v, n) ORDER BY n",
                    self.session.sql.name(ty)
                );
                let ask = |all: &str| {
                    let statement = self.session.connection.run(&sql, &[text_parameter(product, all)]);
                    let rows = statement.and_then(|statement| statement.texts(product.text_wire()));
                    Ok(rows.map_err(self.session.failed("load", &self.object.name))?.concat())
                };
                respell::by_server(texts, |text| (!text.contains('\0')).then(|| text.to_owned()), ask)
            }
            _ => Ok(values.clone()),
        }
    }

    /// Deletes rows, or sets values in them. Where a collation finds more rows than were meant, the count tells.
    pub fn edit(&self, keys: &Rows, values: Option<&Rows>) -> Result<u64> {
        let (table, product) = (self.session.sql.table(self.object), self.session.sql.product);
        let failed = self.session.failed("load", &self.object.name);
        let mut found = 0;
        for (present, rows) in keyed::by_nulls(keys) {
            let encoded = |all: &Rows| {
                let batch = take_record_batch(&all.batch, &rows)?;
                encode(product, &batch, &sql::columns_of(self.object, all))
            };
            let (mut head, mut parameters) = (format!("DELETE FROM {table}"), Vec::new());
            if let Some(values) = values {
                let (new, refused) = encoded(values).map_err(Fault::new).map_err(&failed)?;
                keyed::only_keys(self.object, &sql::columns_of(self.object, values), &refused, 0)?;
                let assignments: Vec<_> = values.columns.iter().map(|column| self.name(*column) + " = ?").collect();
                (head, parameters) = (format!("UPDATE {table} SET {}", assignments.join(", ")), new.parameters);
            }
            let (key, refused) = encoded(keys).map_err(Fault::new).map_err(&failed)?;
            keyed::only_keys(self.object, &sql::columns_of(self.object, keys), &refused, 0)?;
            let statement = format!("{head} WHERE {}", self.condition(keys, &present, key, &mut parameters));
            let statement = self.session.connection.prepare(&statement);
            found += statement
                .and_then(|mut statement| statement.execute_all(&parameters, 0..rows.len(), 1))
                .map_err(&failed)?;
        }
        Ok(found)
    }

    fn condition(&self, keys: &Rows, present: &[usize], key: Encoded, parameters: &mut Vec<Parameter>) -> String {
        let (product, mut tests) = (self.session.sql.product, Vec::new());
        for (at, (position, parameter)) in keys.columns.iter().zip(key.parameters).enumerate() {
            let (name, column) = (self.name(*position), &self.object.columns[*position]);
            if !present.contains(&at) {
                tests.push(format!("{name} IS NULL"));
                continue;
            }
            // The first test suits an index, and the second is exact.
            let is_collated = product.sorts_bytes() && column.ty.is_text() && Facts::of(column).searchable;
            for collation in [""].into_iter().chain(is_collated.then(|| product.binary_collation())) {
                tests.push(format!("{name}{collation} = ?"));
                parameters.push(parameter.clone());
            }
        }
        tests.join(" AND ")
    }
}

fn together(keys: &Rows) -> usize {
    (STATEMENT_VALUES / keys.columns.len().max(1)).max(1)
}

struct Lookup {
    session: Session,
    object: Object,
    names: Vec<String>,
    keys: Rows,
    /// The key's columns in a block.
    places: Vec<usize>,
    select: Select,
    layout: Arc<Layout>,
}

impl Lookup {
    fn units(self: &Arc<Self>, start: usize, count: usize) -> Result<Units> {
        let Self { session, object, .. } = &**self;
        let (failed, keys) = (session.failed("read", &object.name), self.keys.batch.slice(start, count));
        let encoded = encode(session.sql.product, &keys, &sql::columns_of(object, &self.keys));
        let Encoded { parameters, rows } = encoded.map_err(Fault::new).map_err(&failed)?.0;
        let condition = match &self.names[..] {
            _ if rows == 0 => "1 = 0".to_owned(),
            [name] => format!("{name} IN ({})", vec!["?"; rows].join(", ")),
            names => format!("(({}))", vec![names.join(" = ? AND ") + " = ?"; rows].join(") OR (")),
        };
        let parameters: Vec<_> = (0..rows).flat_map(|row| parameters.iter().map(move |all| all.at(row))).collect();
        let units = self.layout.clone().units(&self.select.clone().and(condition), &parameters)?;
        let lookup = self.clone();
        Ok(Box::new(units.map(move |unit| {
            let exact = |block: Result<Block>| lookup.exact(block?, &keys).map_err(&failed);
            Ok(Box::new(unit?.map(exact).collect::<Vec<_>>().into_iter()) as Unit)
        })))
    }

    /// A collation may take other keys for these, whose rows would then come twice.
    fn exact(&self, block: Block, keys: &RecordBatch) -> Answer<Block> {
        let found: Vec<ArrayRef> = self.places.iter().map(|place| block.batch.column(*place).clone()).collect();
        let kept = among(&found, keys.columns()).map_err(Fault::new)?;
        let moved = |refusal: Refusal| Refusal { row: kept.slice(0, refusal.row).true_count(), ..refusal };
        let refused = block.refused.into_iter().filter(|refusal| kept.value(refusal.row)).map(moved).collect();
        Ok(Block { refused, ..filter_record_batch(&block.batch, &kept).map_err(Fault::new)?.into() })
    }
}

fn among(found: &[ArrayRef], wanted: &[ArrayRef]) -> Result<BooleanArray, ArrowError> {
    let converter =
        RowConverter::new(wanted.iter().map(|values| SortField::new(values.data_type().clone())).collect())?;
    let (found, wanted) = (converter.convert_columns(found)?, converter.convert_columns(wanted)?);
    let wanted: HashSet<_> = wanted.iter().collect();
    Ok(found.iter().map(|key| Some(wanted.contains(&key))).collect())
}
