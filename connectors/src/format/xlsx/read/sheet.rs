//! Opens a workbook with calamine, and walks the cells of one sheet.

use std::fmt::Display;
use std::io::{BufReader, Read, Seek};
use std::mem;
use std::ops::ControlFlow;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use thalweg_dsl::same_name;

use super::rows::{Cell, Rows, Value};
use crate::format::Input;
use crate::format::contain::contain;
use crate::format::text::SAMPLE_ROWS;
use crate::format::xlsx::area::Area;
use crate::{Error, Place, Result};

/// The first rows have to hold the header and a sample.
const BLOCK_ROWS: usize = 2 * SAMPLE_ROWS;
const BLOCK_BYTES: usize = 8 << 20;

const LOCAL_AHEAD: usize = 32 * 1024;
const REMOTE_AHEAD: usize = 4 << 20;

trait Content: Read + Seek + Send {}

impl<T: Read + Seek + Send> Content for T {}

/// A sheet of a workbook whose shared strings are loaded.
pub struct Sheet {
    pub input: Input,
    workbook: Xlsx<Box<dyn Content>>,
    name: String,
}

impl Sheet {
    /// Without a name, the first that is visible.
    pub fn open(input: &Input, name: Option<&str>) -> Result<Self> {
        let ranges = input.ranges()?;
        let ahead = if ranges.is_remote() { REMOTE_AHEAD } else { LOCAL_AHEAD };
        let content: Box<dyn Content> = Box::new(BufReader::with_capacity(ahead, ranges.reader()));
        let open = || Xlsx::new(content).map_err(|error| failed(input, 0, error));
        let workbook = contain(open, |cause| damaged(input, 0, cause))?;
        let mut sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let names: Vec<String> = sheets.clone().map(|sheet| format!("`{}`", sheet.name)).collect();
        let found = sheets.find(|sheet| {
            name.map_or(sheet.visible == SheetVisible::Visible, |name| same_name(sheet.name.trim(), name.trim()))
        });
        let name = found.map(|sheet| sheet.name.clone()).ok_or_else(|| Error::Mismatch {
            file: input.name().clone(),
            cause: name.map_or("no sheet is visible".into(), |name| format!("there is no sheet `{name}`")),
            fix: format!("set `format.sheet` to one of {}", names.join(", ")),
        })?;
        Ok(Self { input: input.clone(), workbook, name })
    }

    /// Gives `take` the rows of `area` block by block, until it breaks. The first block may be empty.
    pub fn walk(&mut self, area: &Area, mut take: impl FnMut(Rows) -> ControlFlow<()>) -> Result<()> {
        let (input, is_1904) = (&self.input, self.workbook.has_1904_epoch());
        let walk = || {
            let mut cells =
                self.workbook.worksheet_cells_reader(&self.name).map_err(|error| failed(input, 0, error))?;
            let (mut rows, mut last) = (Rows::new(is_1904), 0);
            while let Some(cell) =
                cells.next_cell_with_formula_metadata().map_err(|error| failed(input, last, error))?
            {
                let (row, column) = cell.pos;
                if row < last {
                    return Err(damaged(input, last, &"its rows are out of order"));
                }
                if row > *area.rows.end() && area.rows.end() < Area::ALL.rows.end() {
                    break;
                }
                if !Area::ALL.rows.contains(&row) || !Area::ALL.columns.contains(&column) {
                    return Err(damaged(input, last, &"a cell lies outside the sheet"));
                }
                let is_full = row > last && (rows.len() >= BLOCK_ROWS || rows.bytes() >= BLOCK_BYTES);
                if is_full && take(mem::replace(&mut rows, Rows::new(is_1904))).is_break() {
                    return Ok(());
                }
                last = row;
                if area.rows.contains(&row)
                    && area.columns.contains(&column)
                    && let Some(value) = value(cell.value, cell.formula.is_some(), &mut rows)
                {
                    rows.push(row, Cell { column, value });
                }
            }
            let _ = take(rows);
            Ok(())
        };
        contain(walk, |cause| damaged(input, 0, cause))
    }
}

fn value(data: DataRef, is_formula: bool, rows: &mut Rows) -> Option<Value> {
    Some(match data {
        DataRef::Empty => return is_formula.then_some(Value::Uncalculated),
        DataRef::Int(number) => Value::Number(number as f64),
        DataRef::Float(number) => Value::Number(number),
        DataRef::Bool(value) => Value::Boolean(value),
        DataRef::SharedString(text) => Value::Text(rows.keep(text)),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Value::Text(rows.keep(&text))
        }
        DataRef::DateTime(serial) if serial.is_duration() => Value::Duration(serial.as_f64()),
        DataRef::DateTime(serial) => Value::Moment(serial.as_f64()),
        DataRef::Error(error) => Value::Error(rows.keep(&error.to_string())),
    })
}

fn failed(input: &Input, row: u32, error: XlsxError) -> Error {
    match error {
        XlsxError::Password => damaged(input, row, &"it is protected by a password"),
        other => damaged(input, row, &other),
    }
}

pub fn damaged(input: &Input, row: u32, cause: &dyn Display) -> Error {
    Error::Damaged {
        place: Place { file: input.name().clone(), line: u64::from(row) + 1 },
        cause: format!("the file cannot be read as a workbook: {cause}"),
        fix: "open it in a spreadsheet and save it as .xlsx, without a password".into(),
    }
}
