//! Text in which each column has a fixed number of characters.

mod read;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use thalweg_dsl::{Column, Format, Type};

pub use self::read::Fixed;
pub use self::write::FixedWriter;
use crate::limits::ROW_BYTES;
use crate::{Error, Result};

fn mismatch(file: &Arc<str>, cause: String) -> Error {
    let fix = "give each column's characters in order, as in `format: {type: fixed, widths: [10, 4, 8]}`".into();
    Error::Mismatch { file: file.clone(), cause, fix }
}

/// Those of the format, or else the lengths of the columns' types.
fn widths(format: &Format, columns: &[Column], file: &Arc<str>) -> Result<Vec<usize>> {
    let of_type = |Column { name, ty, .. }: &Column| match ty {
        Type::Varchar(length) | Type::Char(length) | Type::Numc(length) => Ok(*length),
        Type::Dats => Ok(8),
        Type::Tims => Ok(6),
        _ => Err(mismatch(file, format!("the type of the column `{name}` has no fixed width"))),
    };
    let widths = if format.widths.is_empty() {
        columns.iter().map(of_type).collect::<Result<_>>()?
    } else {
        format.widths.clone()
    };
    let widths: Vec<usize> = widths.into_iter().map(|width| width as usize).collect();
    match widths.iter().sum() {
        _ if widths.contains(&0) => Err(mismatch(file, "a column has a width of 0".into())),
        0 => Err(mismatch(file, "the widths of its columns are not known".into())),
        1..ROW_BYTES => Ok(widths),
        _ => Err(mismatch(file, format!("a row would be longer than the limit of {} MiB", ROW_BYTES >> 20))),
    }
}

fn miscounted(file: &Arc<str>, widths: usize, columns: usize) -> Error {
    mismatch(file, format!("there are {widths} widths for {columns} columns"))
}
