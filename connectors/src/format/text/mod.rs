//! What the text formats do alike: cut a file between rows, count its lines, and turn cells into columns.

mod cells;
mod cutter;
mod grid;
mod lines;
mod missing;
mod names;
mod piece;
mod print;
mod sliced;
#[cfg(test)]
pub mod testing;
mod titles;

pub use cells::{Columns, Conversion, SAMPLE_ROWS, describe, refusal, row_refusal};
pub use cutter::{Cutter, Sizes};
pub use grid::{Grid, SEARCHED_ROWS, count_names, folded_names, is_value};
pub use lines::{after_break, last_line_end, line_breaks, lines};
pub use missing::Missing;
pub use names::{column_names, too_many_columns};
pub use piece::{Parser, Piece, Rows};
pub use print::{Printed, RowText, Texts, check_notation, other_columns, printers, rows_without, write_rows};
pub use sliced::{Line, SlicedReader, Slicer, Start};
pub use titles::{check_titles, titles_note};

use std::sync::Arc;

use thalweg_dsl::Format;

use crate::format::{Input, Scan};
pub use crate::value::Cell;
use crate::value::Notation;
use crate::{Error, Result, Units};

/// The units of a file without even a header, which lacks any declared column.
pub fn no_table(scan: &Arc<Scan>, input: &Input) -> Result<Units> {
    scan.bind(input, &[""; 0])?;
    Ok(Box::new(std::iter::empty()))
}

/// How the format's options say that numbers and dates are written.
pub fn notation(format: &Format, file: &Arc<str>) -> Result<Notation> {
    Notation::new(format).map_err(|cause| Error::Mismatch {
        file: file.clone(),
        cause: cause.to_string(),
        fix: "correct `format.date`".into(),
    })
}
