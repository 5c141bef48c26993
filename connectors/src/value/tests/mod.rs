mod convert;
mod properties;
mod read;

use arrow::array::Array;
use thalweg_dsl::{Format, Type};

use super::*;

fn ty(name: &str) -> Type {
    if name == "interval" { Type::Interval } else { name.parse().unwrap() }
}

fn notation(decimal: Option<char>, date: Option<&str>) -> Notation {
    Notation::new(&Format { decimal, date: date.map(Into::into), ..Format::default() }).unwrap()
}

fn reader(typing: Typing, first: &[&str], notation: &Notation, origin: Origin) -> ColumnReader {
    column_readers(&[Sample { typing, values: first.to_vec() }], notation, origin).remove(0)
}

/// Each value's plain spelling, `NULL`, or `!` and the name of its fault.
fn shown(converted: &Converted) -> Vec<String> {
    converted.values.to_data().validate_full().unwrap();
    assert!(converted.faults.is_sorted_by(|a, b| a.row < b.row));
    let show = |row| match converted.faults.iter().find(|fault| fault.row == row) {
        Some(fault) => {
            assert!(converted.values.is_null(row));
            format!("!{:?}", fault.reason).split(['(', ' ']).next().unwrap().into()
        }
        None => text_at(&converted.values, row).unwrap_or("NULL".into()),
    };
    (0..converted.values.len()).map(show).collect()
}

/// Reads each cell both ways: with digits around it, which opens the quick paths, and alone, which closes them.
fn read(reader: &ColumnReader, cells: &[&str]) -> Result<Vec<String>, Widen> {
    let mut text = "1".repeat(16);
    let mut place = |cell: &&str| {
        text.push_str(cell);
        Some(text.len() - cell.len()..text.len())
    };
    let ranges: Vec<_> = cells.iter().map(&mut place).collect();
    text.push_str(&"1".repeat(64));
    let together = reader.read(&text, ranges.into_iter()).map(|converted| shown(&converted));
    let alone = |cell: &&str| reader.read(cell, [Some(0..cell.len())].into_iter()).map(|one| shown(&one).remove(0));
    match &together {
        Ok(values) => {
            assert_eq!(cells.iter().map(alone).collect::<Result<Vec<_>, _>>().as_ref(), Ok(values), "{cells:?}")
        }
        // Of several values that widen the type, the one that widens it most is named.
        Err(widen) => {
            assert_eq!(alone(&cells[widen.row]).map_err(|own| own.value), Err(widen.value.clone()), "{cells:?}")
        }
    }
    together
}
