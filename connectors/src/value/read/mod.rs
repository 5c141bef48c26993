//! Text to value: a column of cells at a time, straight into an Arrow array.

mod group;
mod infer;
pub(super) mod quick;
mod sample;
mod text;
mod typed;

use std::ops::Range;

use arrow::array::StringViewArray;
pub use sample::{Origin, Sample, Typing, column_readers};
use thalweg_dsl::Type;

use super::notation::date::Dates;
use super::notation::number::{Doubt, Numbers};
use super::{Converted, Fault, Rounding};

/// Where a value lies in a text of less than 4 GiB.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cell {
    pub start: u32,
    pub end: u32,
}

impl Cell {
    pub const NULL: Cell = Cell { start: u32::MAX, end: 0 };

    #[inline]
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    #[inline]
    pub fn range(self) -> Option<Range<usize>> {
        (!self.is_null()).then_some(self.start as usize..self.end as usize)
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.start > self.end
    }
}

/// `None` is NULL.
pub(super) fn cells_of(text: &str, ranges: impl Iterator<Item = Option<Range<usize>>>) -> Vec<Cell> {
    assert!(u32::try_from(text.len()).is_ok(), "the text of one batch is less than 4 GiB");
    ranges.map(|range| range.map_or(Cell::NULL, Cell::new)).collect()
}

/// Reads the cells of one column of one file.
#[derive(Debug, Clone)]
pub struct ColumnReader {
    ty: Type,
    numbers: Numbers,
    dates: Dates,
    mode: Mode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mode {
    Declared,
    /// Takes only the values from which this type could have been inferred.
    Inferred,
    /// The cells are values of a text column, so an empty one is not NULL.
    Cast(Rounding),
}

/// A value that an inferred type cannot take as it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Widen {
    pub row: usize,
    pub value: String,
    /// Wide enough for all the cells that were read with it.
    pub wider: Type,
}

impl ColumnReader {
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// As [`Self::read_cells`], where `None` is NULL.
    pub fn read(&self, text: &str, cells: impl Iterator<Item = Option<Range<usize>>>) -> Result<Converted, Widen> {
        self.read_cells(text, &cells_of(text, cells))
    }

    /// The result keeps no reference to `text`.
    ///
    /// A NULL cell is `''` in a `char(n)`. A blank cell is NULL unless the type is text.
    /// A cell that has 64 bytes of `text` on either side is read fastest.
    pub fn read_cells(&self, text: &str, cells: &[Cell]) -> Result<Converted, Widen> {
        let converted = self.convert(text, cells);
        match (self.mode, converted.faults.first()) {
            (Mode::Inferred, Some(first)) => {
                let values = converted.faults.iter().filter_map(|fault| fault.value.as_deref());
                let wider = self.widen(values);
                let is_cause = |fault: &&Fault| self.widen(fault.value.as_deref().into_iter()) == wider;
                let cause = converted.faults.iter().find(is_cause).unwrap_or(first);
                Err(Widen { row: cause.row, value: cause.value.clone().unwrap_or_default(), wider })
            }
            _ => Ok(converted),
        }
    }

    fn rounding(&self) -> Rounding {
        if let Mode::Cast(rounding) = self.mode { rounding } else { Rounding::Refuse }
    }
}

/// Collects the cells of a column that do not stand ready in one text.
#[derive(Debug, Clone, Default)]
pub struct CellBuffer {
    text: String,
    cells: Vec<Option<Range<usize>>>,
}

impl CellBuffer {
    #[inline]
    pub fn push(&mut self, value: Option<&str>) {
        let start = self.text.len();
        self.text.push_str(value.unwrap_or_default());
        self.cells.push(value.map(|_| start..self.text.len()));
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub fn read(&self, reader: &ColumnReader) -> Result<Converted, Widen> {
        reader.read(&self.text, self.cells.iter().cloned())
    }

    pub(super) fn cast(&self, ty: &Type, numbers: Numbers, rounding: Rounding) -> Converted {
        let reader = ColumnReader { ty: ty.clone(), numbers, dates: Dates::OPEN, mode: Mode::Cast(rounding) };
        reader.convert(&self.text, &cells_of(&self.text, self.cells.iter().cloned()))
    }
}

/// Casts text to a type of numbers, knowing that its decimal mark is this point or comma.
pub fn read_numbers(texts: &StringViewArray, ty: &Type, mark: u8, rounding: Rounding) -> Converted {
    texts.iter().collect::<CellBuffer>().cast(ty, Numbers { mark, doubt: Doubt::None }, rounding)
}

impl<'a> FromIterator<Option<&'a str>> for CellBuffer {
    fn from_iter<I: IntoIterator<Item = Option<&'a str>>>(values: I) -> Self {
        let mut buffer = Self::default();
        values.into_iter().for_each(|value| buffer.push(value));
        buffer
    }
}
