//! Reads and writes text in memory, for the tests of the text formats.

use arrow::array::RecordBatch;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::NamedTempFile;
use thalweg_dsl::{Column, Type};

use super::Sizes;
use crate::format::{Input, Origin, Reader, Scan, TextWriter};
use crate::value::text_at;
use crate::{Error, Request, Result};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// From a few bytes, which cut within every row, to more than a test's file.
pub fn sizes() -> impl Strategy<Value = Sizes> {
    let size = || prop_oneof![1..20usize, 20..300usize, Just(1 << 20)];
    (size(), size(), size()).prop_map(|(unit, block, sample)| Sizes { unit, block, sample })
}

/// Text made of these pieces in any order.
pub fn soup(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

pub fn saved(bytes: impl AsRef<[u8]>) -> (NamedTempFile, Input) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let input = Input::local(file.path()).unwrap();
    (file, input)
}

/// Such as `id int, name text`, with `text` as the default.
pub fn columns(listed: &str) -> Vec<Column> {
    let column = |entry: &str| {
        let (name, ty) = entry.split_once(' ').unwrap_or((entry, "text"));
        Column::new(name, ty.parse().unwrap())
    };
    listed.split(", ").filter(|entry| !entry.is_empty()).map(column).collect()
}

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// Each row's line and, unless it is refused, its values.
    pub rows: Vec<(u64, Option<Vec<Option<String>>>)>,
    pub empty_rows: u64,
}

/// Also gives the reasons of the refusals. Takes all units before it reads any, the last one first.
pub fn outcome(
    reader: &dyn Reader,
    input: &Input,
    columns: &[Column],
    origin: Origin,
) -> Result<(Outcome, Vec<String>)> {
    let mut all: Vec<_> = columns.iter().map(|column| (column.clone(), origin)).collect();
    all.push((Column::new("#", Type::BigInt), Origin::Line));
    let request = Request { columns: (0..all.len()).collect(), hints: Vec::new() };
    let units: Vec<_> = reader.read(input, &Scan::new(all, origin == Origin::Inferred, request))?.collect();
    let read: Vec<_> = units.into_iter().rev().map(|unit| unit?.collect::<Result<Vec<_>>>()).collect();
    let (mut outcome, mut reasons) = (Outcome::default(), Vec::new());
    for block in read.into_iter().rev().collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        block.batch.columns().iter().for_each(|values| values.to_data().validate_full().unwrap());
        for row in 0..block.batch.num_rows() {
            let mut values: Vec<_> = block.batch.columns().iter().map(|values| text_at(values, row)).collect();
            let line = values.pop().flatten().unwrap().parse().unwrap();
            let refusal = block.refused.iter().find(|refusal| refusal.row == row);
            assert!(refusal.is_none_or(|refusal| refusal.place.as_ref().unwrap().line == line));
            reasons.extend(refusal.map(|refusal| refusal.reason.clone()));
            outcome.rows.push((line, refusal.is_none().then_some(values)));
        }
        outcome.empty_rows += block.empty_rows;
    }
    Ok((outcome, reasons))
}

/// The rows as `1|Ann|-`, where `-` is NULL, and a refused one as `!` with its line and reason.
pub fn rows(reader: &dyn Reader, input: &Input, columns: &[Column], origin: Origin) -> Result<Vec<String>> {
    let (outcome, reasons) = outcome(reader, input, columns, origin)?;
    let mut reasons = reasons.into_iter();
    let show = |(line, values): (u64, Option<Vec<Option<String>>>)| match values {
        Some(values) => values.iter().map(|value| value.as_deref().unwrap_or("-")).collect::<Vec<_>>().join("|"),
        None => format!("!{line}: {}", reasons.next().unwrap()),
    };
    Ok(outcome.rows.into_iter().map(show).collect())
}

/// The rows, or the error as one line. With no columns listed, they are inferred and widened as in a run, and come first.
pub fn read(reader: &dyn Reader, text: impl AsRef<[u8]>, listed: &str) -> Vec<String> {
    let (_file, input) = saved(text);
    let read = || {
        if !listed.is_empty() {
            return rows(reader, &input, &columns(listed), Origin::Declared);
        }
        let found = reader.describe(&input, &[], true)?.columns.into_iter();
        let mut columns: Vec<_> = found.map(|(name, ty)| Column::new(name, ty.unwrap_or(Type::Text))).collect();
        loop {
            match rows(reader, &input, &columns, Origin::Inferred) {
                Err(Error::Widen { column, wider, .. }) => match columns.iter_mut().find(|old| old.name == column) {
                    Some(old) => assert_ne!(std::mem::replace(&mut old.ty, wider.clone()), wider),
                    None => columns.push(Column::new(column, wider)),
                },
                rows => {
                    let names: Vec<_> = columns.iter().map(|column| format!("{} {}", column.name, column.ty)).collect();
                    return Ok([vec![names.join(", ")], rows?].concat());
                }
            }
        }
    };
    read().unwrap_or_else(|error| vec![error.to_string().replace(&**input.name(), "")])
}

/// A whole file, and the rows that were left out of it.
pub fn written(writer: &dyn TextWriter, batch: &RecordBatch) -> (String, Vec<usize>) {
    let mut out = writer.header();
    let refused = writer.encoder().encode(batch, &mut out).unwrap();
    out.extend(writer.footer());
    (String::from_utf8(out).unwrap(), refused.iter().map(|refusal| refusal.row).collect())
}
