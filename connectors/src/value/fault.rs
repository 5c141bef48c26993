//! What a conversion gives back: the values, and the rows that it refused.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, BooleanBufferBuilder, PrimitiveArray};
use arrow::buffer::NullBuffer;
use thalweg_dsl::Type;

use super::Printer;

#[derive(Debug, Clone)]
pub struct Converted {
    /// NULL at each fault.
    pub values: ArrayRef,
    /// By ascending row.
    pub faults: Vec<Fault>,
}

impl Converted {
    pub(super) fn exact(values: ArrayRef) -> Self {
        Self { values, faults: Vec::new() }
    }

    /// Converts further, and keeps the faults of both stages.
    pub(super) fn then(mut self, next: impl FnOnce(&ArrayRef) -> Converted) -> Converted {
        let Converted { values, faults } = next(&self.values);
        self.faults.extend(faults);
        self.faults.sort_by_key(|fault| fault.row);
        Converted { values, faults: self.faults }
    }

    /// Shows each refused value as it was at the start, rather than in a form that it passed through.
    pub(super) fn showing(mut self, original: &dyn Array) -> Self {
        if !self.faults.is_empty() {
            let printer = Printer::plain(original);
            self.faults.iter_mut().for_each(|fault| fault.value = printer.spell(fault.row));
        }
        self
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub row: usize,
    /// The value as it was written, or else in its plain spelling.
    pub value: Option<String>,
    pub reason: Reason,
}

/// What happens to a number with more digits than its new type keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rounding {
    Refuse,
    HalfAwayFromZero,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Reason {
    #[error("not a number; correct the value, or treat the column as text")]
    NotNumber,
    #[error("overflow: the number is outside the range of {0}; use a wider type")]
    Overflow(Type),
    #[error("{0} would lose digits of this number; use a type that keeps them, or round it with `round` or `cast`")]
    LosesDigits(Type),
    #[error("{0} holds neither NaN nor infinity; use double")]
    NotFinite(Type),
    #[error(
        "the mark may set off decimals or thousands; name the decimal mark on the source, \
         with `format: {{decimal: \",\"}}` or `format: {{decimal: \".\"}}`"
    )]
    AmbiguousNumber,
    #[error(
        "the decimal mark is `{expected}` here; correct the value, or set `format: {{decimal: \"{found}\"}}` on the source"
    )]
    OtherDecimalMark { expected: char, found: char },
    #[error("not a boolean; write true or false, yes or no, or 1 or 0")]
    NotBoolean,
    #[error(
        "not a date; write it as 2024-12-31, or give its pattern on the source, as in `format: {{date: DD.MM.YYYY}}`"
    )]
    NotDate,
    #[error("the calendar has no such day; correct the value, or treat the column as text")]
    NoSuchDay,
    #[error("a date of zeros is no day; declare the column as dats, which reads it as NULL")]
    ZeroDate,
    #[error(
        "either the day or the month may come first; say which on the source, \
         with `format: {{date: DD{0}MM{0}YYYY}}` or `format: {{date: MM{0}DD{0}YYYY}}`"
    )]
    AmbiguousDate(char),
    #[error("the year has only two digits; give the pattern on the source, as in `format: {{date: DD.MM.YY}}`")]
    ShortYear,
    #[error("the column's other dates are written another way; correct the value, or set `format: {{date: ...}}`")]
    OtherDateNotation,
    #[error("does not match the date pattern `{0}`; correct the value or the pattern")]
    NotPattern(Arc<str>),
    #[error("the date pattern `{0}` would lose part of this value; use a fuller pattern")]
    LostInPattern(Arc<str>),
    #[error("the year is outside 1 to 9999; correct the value")]
    YearOutOfRange,
    #[error("not a time of day; write it as 23:59:59")]
    NotTime,
    #[error("24:00:00 is the start of the next day, which a time cannot say; treat the column as text")]
    EndOfDay,
    #[error("a date would lose the time of day; use timestamp, or drop the time with `date_trunc`")]
    LosesTime,
    #[error(
        "finer than a microsecond, which is the limit for times; shorten the fraction, or treat the column as text"
    )]
    FinerThanMicrosecond,
    #[error("tims would lose the fraction of a second; use time")]
    LosesFraction,
    #[error("{0} would lose the offset from UTC; use timestamptz")]
    LosesOffset(Type),
    #[error("not an interval; write it as P1M2DT3H4M5S")]
    NotInterval,
    #[error("{length} characters are too long for {ty}; use a wider type, or shorten the text with `substr`")]
    TooLong { length: usize, ty: Type },
    #[error("{0} holds only digits; use char or text")]
    NotDigits(Type),
    #[error("not binary; write two hexadecimal digits for each byte")]
    NotHex,
    #[error("a map's key cannot be NULL; correct the value")]
    NullKey,
    #[error("{from} cannot be converted to {to}; choose another type")]
    NoConversion { from: String, to: Type },
}

/// The NULLs and faults of a column that is being built. It costs nothing until there is one.
pub(super) struct Gaps {
    rows: usize,
    valid: Option<BooleanBufferBuilder>,
    faults: Vec<Fault>,
}

impl Gaps {
    pub fn new(rows: usize) -> Self {
        Self { rows, valid: None, faults: Vec::new() }
    }

    #[inline]
    fn valid(&mut self) -> &mut BooleanBufferBuilder {
        self.valid.get_or_insert_with(|| {
            let mut valid = BooleanBufferBuilder::new(self.rows);
            valid.append_n(self.rows, true);
            valid
        })
    }

    #[inline]
    pub fn null(&mut self, row: usize) {
        self.valid().set_bit(row, false);
    }

    /// `nulls` has a bit for each of 64 rows from `first` on, which is a multiple of 8.
    #[inline]
    pub fn null_group(&mut self, first: usize, nulls: u64) {
        if nulls != 0 {
            let valid = self.valid().as_slice_mut()[first / 8..].iter_mut();
            valid.zip(nulls.to_le_bytes()).for_each(|(valid, nulls)| *valid &= !nulls);
        }
    }

    #[cold]
    pub fn refuse(&mut self, row: usize, value: Option<String>, reason: Reason) {
        self.null(row);
        self.faults.push(Fault { row, value, reason });
    }

    /// These NULLs, and those that the column `had` before.
    pub fn nulls(&mut self, had: Option<&NullBuffer>) -> Option<NullBuffer> {
        NullBuffer::union(had, self.valid.take().map(|mut valid| NullBuffer::new(valid.finish())).as_ref())
    }

    pub fn finish(mut self, had: Option<&NullBuffer>, build: impl FnOnce(Option<NullBuffer>) -> ArrayRef) -> Converted {
        Converted { values: build(self.nulls(had)), faults: self.faults }
    }
}

/// An array of `ty`, whose Arrow type must be a kind of `T`.
pub(super) fn primitive<T: ArrowPrimitiveType>(
    values: Vec<T::Native>,
    nulls: Option<NullBuffer>,
    ty: &Type,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(crate::types::to_arrow(ty)))
}
