//! The arguments for one batch, row by row, and what became of each row.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::ArrowNativeType;
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use foldhash::HashMap;
use thalweg_connectors::value::{calendar, text_at};

use super::{Failure, Tried};
use crate::expression::{Arguments, Faults};

/// How many patterns stay parsed while they vary by row.
const KEPT_PATTERNS: usize = 64;

pub(super) type Parse<P> = dyn Fn(&[&str]) -> Tried<P> + Send + Sync;

pub(super) enum Pattern<P> {
    Constant(P),
    /// Read from these arguments.
    Varying(Range<usize>, Box<Parse<P>>),
}

/// The arguments for one row. None is NULL, and each must be asked for as what it is.
pub struct Row<'a, P> {
    columns: &'a [Column],
    at: usize,
    pub pattern: &'a P,
}

impl<P> Clone for Row<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Row<'_, P> {}

impl<'a, P> Row<'a, P> {
    #[inline(always)]
    pub fn text(self, index: usize) -> &'a str {
        self.columns[index].text(self.at)
    }

    /// As Arrow stores it.
    #[inline(always)]
    pub fn native<N: ArrowNativeType>(self, index: usize) -> N {
        let column = &self.columns[index];
        column.values.typed_data()[self.at & column.mask]
    }

    #[inline(always)]
    pub fn integer(self, index: usize) -> i64 {
        match self.columns[index].width {
            2 => self.native::<i16>(index).into(),
            4 => self.native::<i32>(index).into(),
            _ => self.native(index),
        }
    }

    /// A date, timestamp or time, in microseconds since 1970 or since midnight.
    #[inline(always)]
    pub fn moment(self, index: usize) -> i64 {
        if self.columns[index].width == 4 { self.integer(index) * calendar::DAY } else { self.native(index) }
    }

    /// The day of a date or timestamp, counted from 1970.
    #[inline(always)]
    pub fn day(self, index: usize) -> i32 {
        if self.columns[index].width == 4 { self.native(index) } else { calendar::day_of(self.native(index)) }
    }
}

#[derive(Clone)]
pub(super) struct Column {
    pub array: ArrayRef,
    /// Turns a row into its place in the array, which for a constant is always 0.
    pub mask: usize,
    pub texts: Option<StringViewArray>,
    values: Buffer,
    width: usize,
}

impl Column {
    pub fn of(arguments: &Arguments, index: usize) -> Result<Self> {
        Ok(match arguments.value(index)? {
            ColumnarValue::Array(array) => Self::new(array, usize::MAX),
            ColumnarValue::Scalar(value) => Self::new(value.to_array()?, 0),
        })
    }

    pub fn new(array: ArrayRef, mask: usize) -> Self {
        let values = array.to_data().buffers().first().cloned().unwrap_or_default();
        let width = array.data_type().primitive_width().unwrap_or_default();
        Self { texts: array.as_string_view_opt().cloned(), values, width, mask, array }
    }

    #[inline(always)]
    fn text(&self, at: usize) -> &str {
        self.texts.as_ref().map_or("", |texts| texts.value(at & self.mask))
    }
}

pub(super) struct Batch<'a, P> {
    pub columns: &'a [Column],
    pub rows: usize,
    /// Where an argument is NULL.
    given: Option<NullBuffer>,
    /// Where the function gave no value.
    missing: Vec<usize>,
    pub faults: Faults,
    pattern: &'a Pattern<P>,
    parsed: HashMap<Vec<&'a str>, Result<P, String>>,
}

impl<'a, P: 'static> Batch<'a, P> {
    pub fn new(columns: &'a [Column], rows: usize, pattern: &'a Pattern<P>) -> Self {
        let lacking = columns.iter().filter(|column| column.array.null_count() > 0);
        let given = lacking.fold(None, |given, column| match column.mask {
            0 => Some(NullBuffer::new_null(rows)),
            _ => NullBuffer::union(given.as_ref(), column.array.nulls()),
        });
        let (missing, faults, parsed) = (Vec::new(), Faults::new(rows), HashMap::default());
        Self { columns, rows, given, missing, faults, pattern, parsed }
    }

    #[inline(always)]
    pub fn row<T>(&mut self, at: usize, compute: impl FnOnce(Row<P>) -> Tried<Option<T>>) -> Option<T> {
        if self.given.as_ref().is_some_and(|given| given.is_null(at)) {
            return None;
        }
        let columns = self.columns;
        let pattern = match self.pattern {
            Pattern::Constant(pattern) => Ok(pattern),
            Pattern::Varying(from, parse) => self.parse(at, &columns[from.clone()], parse),
        };
        match pattern.and_then(|pattern| compute(Row { columns, at, pattern })) {
            Ok(Some(value)) => return Some(value),
            Ok(None) => self.missing.push(at),
            Err(failure) => self.fail(at, failure),
        }
        None
    }

    #[inline(never)]
    fn parse(&mut self, at: usize, from: &'a [Column], parse: &Parse<P>) -> Tried<&P> {
        let texts: Vec<&str> = from.iter().map(|column| column.text(at)).collect();
        if self.parsed.len() >= KEPT_PATTERNS && !self.parsed.contains_key(&texts) {
            self.parsed.clear();
        }
        let parsed = self.parsed.entry(texts).or_insert_with_key(|texts| parse(texts).map_err(|failure| failure.0));
        Ok(parsed.as_ref()?)
    }

    /// Names the arguments that belong to the row.
    #[cold]
    fn fail(&mut self, at: usize, Failure(reason): Failure) {
        let own = self.columns.iter().filter(|column| column.mask != 0);
        let values: Vec<String> = own.filter_map(|column| text_at(&column.array, at)).collect();
        self.faults.push(at, (!values.is_empty()).then(|| values.join(", ")), reason);
    }

    pub fn nulls(&self) -> Option<NullBuffer> {
        if self.missing.is_empty() {
            return self.given.clone();
        }
        let mut valid = BooleanBufferBuilder::new(self.rows);
        valid.append_n(self.rows, true);
        self.missing.iter().for_each(|at| valid.set_bit(*at, false));
        NullBuffer::union(self.given.as_ref(), Some(&valid.finish().into()))
    }
}
