//! Reads, deletes and updates rows by key. The keys go to a temporary table in bulk, and one statement joins it.

use std::collections::BTreeMap;
use std::ops::Bound;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use thalweg_dsl::Type;

use super::{FIRST_ALIAS, Select, Staging};
use crate::datastore::extraction::{Comparison, Extraction, Form, Operation, Term};
use crate::datastore::{Object, ObjectColumn};
use crate::value::text_at;
use crate::{Error, Hint, Refusal, Request, Result, Rows};

/// An open transaction on one table.
pub trait Session {
    fn dialect(&self) -> &dyn Staging;

    fn table(&self) -> &Object;

    /// Tells how many rows it changed.
    fn execute(&mut self, sql: &str) -> Result<u64>;

    /// Makes [`Staging::staged`] hold just these rows, in the columns of [`staged_name`]. The first `keys` are the key.
    /// A row whose key the table cannot hold is left out.
    fn stage(&mut self, rows: &Rows, keys: usize) -> Result<()>;
}

pub fn staged_name(position: usize) -> String {
    format!("c{position}")
}

/// The statement for [`crate::Transaction::rows`].
pub fn select(session: &mut dyn Session, request: &Request, keys: Option<&Rows>) -> Result<Select> {
    let table = session.table();
    let mut extraction = Extraction::of(table);
    // A database's own order of other types may leave out a row that the engine wants.
    let usable =
        |hint: &&Hint| request.columns.contains(&hint.column) && table.columns[hint.column].ty.digits().is_some();
    extraction.conditions = request.hints.iter().filter(usable).filter_map(|hint| within(hint, table)).collect();
    let select =
        Select::new(session.dialect(), &extraction, &request.columns).map_err(|unable| failed(table, unable))?;
    let has_null = |keys: &&Rows| keys.batch.columns().iter().any(|column| column.null_count() > 0);
    let Some(keys) = keys.filter(|keys| !has_null(keys)) else { return Ok(select) };
    session.stage(keys, keys.columns.len())?;
    Ok(session.dialect().with_staged(select, &pairs(session, FIRST_ALIAS, &keys.columns)))
}

/// As [`crate::Editor::delete`].
pub fn delete(session: &mut dyn Session, keys: &Rows) -> Result<u64> {
    edit(session, keys, None, |session, condition, _| {
        format!("DELETE FROM {} WHERE {condition}", session.dialect().table(session.table()))
    })
}

/// As [`crate::Editor::update`].
pub fn update(session: &mut dyn Session, keys: &Rows, values: &Rows) -> Result<u64> {
    edit(session, keys, Some(values), |session, condition, first| {
        let assign = |(at, column): (usize, &usize)| format!("{} = k.{}", name(session, *column), staged_name(at));
        let assignments: Vec<String> = (first..).zip(&values.columns).map(assign).collect();
        session.dialect().update(session.table(), &assignments.join(", "), condition)
    })
}

/// Keys that are NULL in the same places go together, so that plain equality finds them. Gives the places that have a
/// value, and the rows.
pub fn by_nulls(keys: &Rows) -> impl Iterator<Item = (Vec<usize>, UInt32Array)> {
    let mut groups = BTreeMap::<Vec<usize>, Vec<u32>>::new();
    for row in 0..keys.batch.num_rows() {
        let present = (0..keys.columns.len()).filter(|at| keys.batch.column(*at).is_valid(row));
        groups.entry(present.collect()).or_default().push(row as u32);
    }
    groups.into_iter().map(|(present, rows)| (present, rows.into()))
}

/// `statement` gets the condition on a row, and the position of the first staged value.
fn edit(
    session: &mut dyn Session,
    keys: &Rows,
    values: Option<&Rows>,
    statement: impl Fn(&dyn Session, &str, usize) -> String,
) -> Result<u64> {
    let (table, mut found) = (session.dialect().table(session.table()), 0);
    for (present, rows) in by_nulls(keys) {
        let key: Vec<usize> = present.iter().map(|at| keys.columns[*at]).collect();
        let absent = keys.columns.iter().filter(|column| !key.contains(column));
        let mut conditions: Vec<String> =
            absent.map(|column| format!("{table}.{} IS NULL", name(session, *column))).collect();
        if !key.is_empty() {
            let pairs = pairs(session, &table, &key);
            conditions.push(if values.is_some() { all_equal(&pairs) } else { session.dialect().among_staged(&pairs) });
        }
        let columns: Vec<usize> = key.iter().chain(values.iter().flat_map(|values| &values.columns)).copied().collect();
        if !columns.is_empty() {
            let arrays = present
                .iter()
                .map(|at| keys.batch.column(*at))
                .chain(values.iter().flat_map(|values| values.batch.columns()));
            let batch =
                RecordBatch::try_from_iter(arrays.enumerate().map(|(at, array)| (staged_name(at), array.clone())))
                    .and_then(|batch| take_record_batch(&batch, &rows))
                    .map_err(|cause| failed(session.table(), cause))?;
            session.stage(&Rows { columns, batch }, key.len())?;
        }
        found += session.execute(&statement(session, &conditions.join(" AND "), key.len()))?;
    }
    Ok(found)
}

pub fn all_equal(pairs: &[[String; 2]]) -> String {
    pairs.iter().map(|[stored, staged]| format!("{stored} = {staged}")).collect::<Vec<_>>().join(" AND ")
}

fn name(session: &dyn Session, column: usize) -> String {
    session.dialect().name(&session.table().columns[column].name)
}

fn pairs(session: &dyn Session, table: &str, key: &[usize]) -> Vec<[String; 2]> {
    let pairs = |(at, column): (usize, &usize)| {
        let (stored, staged) = (format!("{table}.{}", name(session, *column)), format!("k.{}", staged_name(at)));
        session.dialect().key_pairs(&stored, &staged, &session.table().columns[*column])
    };
    key.iter().enumerate().flat_map(pairs).collect()
}

/// A condition that at least the rows within a hint meet.
pub fn within(hint: &Hint, table: &Object) -> Option<Term> {
    let column = Term::column(0, hint.column, &table.columns[hint.column].ty);
    let test = |operation, arguments| Term::apply(operation, arguments, Type::Boolean);
    let compare = |bound: &Bound<ArrayRef>, comparison| {
        let (Bound::Included(value) | Bound::Excluded(value)) = bound else { return None };
        let value = Term { ty: column.ty.clone(), form: Form::Value(Some(text_at(value, 0)?)) };
        Some(test(Operation::Compare(comparison), vec![column.clone(), value]))
    };
    let bounds = [compare(&hint.low, Comparison::GreaterOrEqual), compare(&hint.high, Comparison::LessOrEqual)];
    let between = bounds.into_iter().flatten().reduce(|low, high| test(Operation::And, vec![low, high]))?;
    Some(if hint.nulls { test(Operation::Or, vec![between, test(Operation::IsNull, vec![column])]) } else { between })
}

fn failed(table: &Object, cause: impl ToString) -> Error {
    Error::Failed { action: "find rows in", object: table.name.as_str().into(), cause: cause.to_string() }
}

/// For [`Session::stage`], which may leave out a row for its key, but not for a new value.
pub fn only_keys(table: &Object, columns: &[ObjectColumn], refused: &[Refusal], keys: usize) -> Result<()> {
    let Some((at, refusal)) =
        refused.iter().find_map(|refusal| Some((refusal.column.filter(|at| *at >= keys)?, refusal)))
    else {
        return Ok(());
    };
    let cause = format!(
        "column `{}`, value `{}`: {}",
        columns[at].name,
        refusal.value.as_deref().unwrap_or_default(),
        refusal.reason
    );
    Err(Error::Failed { action: "update", object: table.name.as_str().into(), cause })
}
