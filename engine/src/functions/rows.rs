//! Makes a kernel of a function of one row. NULLs, constants, patterns and failures are dealt with here, once.
//!
//! ```text
//! call.rows([call.text(0), call.integer(1)])?.parts(|row| row.text(0).split(' ').nth(row.integer(1) as usize))
//! ```

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, BooleanBufferBuilder, PrimitiveArray, StringViewArray,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, Date32Type, Int32Type, Time64MicrosecondType, TimestampMicrosecondType};
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use foldhash::HashMap;
use thalweg_connectors::limits::ROW_BYTES;
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::{Reason, calendar, parts_of, text_at, texts_ending_at};
use thalweg_dsl::{Code, Diagnostic, Type};

use super::Call;
use crate::compile::Checked;
use crate::expression::{Arguments, Expression, Faults, Kernel};

/// How many patterns stay parsed while they vary by row.
const KEPT_PATTERNS: usize = 64;
/// The bytes that a function may make of one batch, beyond a few times those that it was given.
const BATCH_BYTES: usize = 256 << 20;

/// Why a row has no result.
pub struct Failure(String);

impl<E: Display> From<E> for Failure {
    #[cold]
    fn from(reason: E) -> Self {
        Self(reason.to_string())
    }
}

pub type Tried<T> = Result<T, Failure>;

/// What a function gives for a row: a value, perhaps NULL, or perhaps a failure.
pub trait Outcome<T> {
    const CAN_FAIL: bool;

    fn outcome(self) -> Tried<Option<T>>;
}

impl<T> Outcome<T> for T {
    const CAN_FAIL: bool = false;

    fn outcome(self) -> Tried<Option<T>> {
        Ok(Some(self))
    }
}

impl<T> Outcome<T> for Option<T> {
    const CAN_FAIL: bool = false;

    fn outcome(self) -> Tried<Option<T>> {
        Ok(self)
    }
}

impl<T> Outcome<T> for Tried<T> {
    const CAN_FAIL: bool = true;

    fn outcome(self) -> Tried<Option<T>> {
        self.map(Some)
    }
}

/// A function's arguments, on their way to a result. It is NULL where one of them is.
pub struct Rows<'c, P> {
    call: &'c Call<'c>,
    arguments: Vec<Expression>,
    pattern: Pattern<P>,
}

type Parse<P> = dyn Fn(&[&str]) -> Tried<P> + Send + Sync;

enum Pattern<P> {
    Constant(P),
    /// Read from these arguments.
    Varying(Range<usize>, Box<Parse<P>>),
}

impl<'c> Rows<'c, ()> {
    pub fn new(call: &'c Call<'c>, arguments: Vec<Expression>) -> Self {
        Self { call, arguments, pattern: Pattern::Constant(()) }
    }

    /// Makes [`Row::pattern`] of the text arguments `from`. If they are constants, that happens now and only once.
    pub fn parsing<P>(
        self,
        from: Range<usize>,
        parse: impl Fn(&[&str]) -> Tried<P> + Send + Sync + 'static,
    ) -> Checked<Rows<'c, P>> {
        let Self { call, arguments, .. } = self;
        let given = &arguments[from.clone()];
        let pattern = match given.iter().map(Expression::spelling).collect::<Option<Vec<_>>>() {
            None => Pattern::Varying(from, Box::new(parse)),
            Some(texts) => {
                let written = call.arguments.iter().rfind(|written| written.value.spelling().as_ref() == texts.first());
                let span = written.map_or(call.span, |written| &written.span);
                let parsed = parse(&texts.iter().map(String::as_str).collect::<Vec<_>>());
                Pattern::Constant(parsed.map_err(|Failure(reason)| Diagnostic::error(Code::BadArgument, span, reason))?)
            }
        };
        Ok(Rows { call, arguments, pattern })
    }
}

impl<P: Send + Sync + 'static> Rows<'_, P> {
    /// The pattern, unless it is NULL or varies by row.
    pub fn constant_pattern(&self) -> Option<&P> {
        if let Pattern::Constant(pattern) = &self.pattern { Some(pattern) } else { None }
    }

    /// Values of `ty`, whose Arrow type must be a kind of `T`.
    pub fn values<T: ArrowPrimitiveType, R: Outcome<T::Native>>(
        self,
        ty: Type,
        compute: impl Fn(Row<P>) -> R + Send + Sync + 'static,
    ) -> Checked<Expression> {
        let data_type = to_arrow(&ty);
        self.kernel(ty, R::CAN_FAIL, move |batch| {
            let values: Vec<T::Native> =
                (0..batch.rows).map(|at| batch.row(at, |row| compute(row).outcome()).unwrap_or_default()).collect();
            Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), batch.nulls()).with_data_type(data_type.clone())))
        })
    }

    pub fn ints<R: Outcome<i32>>(self, compute: impl Fn(Row<P>) -> R + Send + Sync + 'static) -> Checked<Expression> {
        self.values::<Int32Type, R>(Type::Int, compute)
    }

    pub fn booleans(self, compute: impl Fn(Row<P>) -> bool + Send + Sync + 'static) -> Checked<Expression> {
        self.kernel(Type::Boolean, false, move |batch| {
            let rows = 0..batch.rows;
            let holds = |at| batch.row(at, |row| compute(row).outcome()).unwrap_or_default();
            let values: BooleanBuffer = rows.map(holds).collect();
            Ok(Arc::new(BooleanArray::new(values, batch.nulls())))
        })
    }

    /// Dates, times or timestamps, each what it keeps of microseconds since 1970. One outside the calendar fails.
    pub fn moments(
        self,
        ty: Type,
        compute: impl Fn(Row<P>) -> Tried<i64> + Send + Sync + 'static,
    ) -> Checked<Expression> {
        let time_of_day = |micros: i64| micros.rem_euclid(calendar::DAY);
        let checked = move |row: Row<P>| match compute(row)? {
            micros if calendar::MICROS.contains(&micros) => Ok(micros),
            _ => Err(Failure::from(Reason::YearOutOfRange)),
        };
        match ty {
            Type::Date => self.values::<Date32Type, _>(ty, move |row| checked(row).map(calendar::day_of)),
            Type::Time => self.values::<Time64MicrosecondType, _>(ty, move |row| checked(row).map(time_of_day)),
            _ => self.values::<TimestampMicrosecondType, _>(ty, checked),
        }
    }

    /// New text, which `write` appends.
    pub fn texts<R: Outcome<()>>(
        self,
        write: impl Fn(Row<P>, &mut Out) -> R + Send + Sync + 'static,
    ) -> Checked<Expression> {
        self.kernel(Type::Text, R::CAN_FAIL, move |batch| {
            let given: usize =
                batch.columns.iter().flat_map(|column| &column.texts).map(|texts| texts.total_bytes_len()).sum();
            let (mut out, most) = (Out { bytes: Vec::with_capacity(given), limit: 0 }, BATCH_BYTES + 4 * given);
            let rows = 0..batch.rows;
            let end = |at| {
                let start = out.bytes.len();
                out.limit = most.min(start + ROW_BYTES);
                if batch.row(at, |row| write(row, &mut out).outcome()).is_none() {
                    out.bytes.truncate(start);
                }
                out.bytes.len()
            };
            let ends: Vec<usize> = rows.map(end).collect();
            Ok(Arc::new(texts_ending_at(&out.bytes, &ends, batch.nulls())))
        })
    }

    /// A part of the first argument, which is not copied.
    pub fn parts(
        self,
        cut: impl for<'a> Fn(Row<'a, P>) -> Option<&'a str> + Send + Sync + 'static,
    ) -> Checked<Expression> {
        self.kernel(Type::Text, false, move |batch| {
            let Column { array, mask, .. } = &batch.columns[0];
            let whole = match mask {
                0 => arrow::compute::take(array, &PrimitiveArray::<Int32Type>::from_value(0, batch.rows), None)?,
                _ => array.clone(),
            };
            let range = |row: Row<P>| {
                let place = |part: &str| {
                    let start = if part.is_empty() { 0 } else { part.as_ptr().addr() - row.text(0).as_ptr().addr() };
                    start..start + part.len()
                };
                Ok(cut(row).map(place))
            };
            let parts = parts_of(whole.as_string_view(), |at| batch.row(at, range).unwrap_or_default());
            Ok(match batch.nulls() {
                Some(nulls) => arrow::compute::nullif(&parts, &BooleanArray::from(!nulls.inner()))?,
                None => Arc::new(parts),
            })
        })
    }

    fn kernel(
        self,
        ty: Type,
        can_fail: bool,
        fill: impl Fn(&mut Batch<P>) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Checked<Expression> {
        let Self { call, arguments, pattern } = self;
        let can_fail = can_fail || matches!(pattern, Pattern::Varying(..));
        let kernel = Kernel::new(call.name, move |arguments| {
            let columns =
                (0..arguments.count()).map(|index| Column::of(arguments, index)).collect::<Result<Vec<_>>>()?;
            let mut batch = Batch::new(&columns, arguments.rows(), &pattern);
            let values = fill(&mut batch)?;
            batch.faults.or(values)
        });
        Ok(Kernel { can_fail, ..kernel }.apply(arguments, ty))
    }
}

/// The text of a batch's results so far.
pub struct Out {
    pub bytes: Vec<u8>,
    limit: usize,
}

impl Out {
    /// For a result that is at most a few times as long as the arguments.
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }

    #[inline]
    pub fn push_char(&mut self, character: char) {
        match u8::try_from(character) {
            Ok(byte) if byte.is_ascii() => self.bytes.push(byte),
            _ => self.push(character.encode_utf8(&mut [0; 4])),
        }
    }

    /// For a result that could be of any length.
    #[inline]
    pub fn repeat(&mut self, text: &str, times: usize) -> Tried<()> {
        if text.len().saturating_mul(times) > self.limit.saturating_sub(self.bytes.len()) {
            let (row, batch) = (ROW_BYTES >> 20, BATCH_BYTES >> 20);
            return Err(
                format!("the result is too long; the limits are {row} MiB a row and {batch} MiB a batch").into()
            );
        }
        match text.as_bytes() {
            [] => {}
            [byte] => self.bytes.resize(self.bytes.len() + times, *byte),
            _ => (0..times).for_each(|_| self.push(text)),
        }
        Ok(())
    }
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

struct Column {
    array: ArrayRef,
    /// Turns a row into its place in the array, which for a constant is always 0.
    mask: usize,
    texts: Option<StringViewArray>,
    values: Buffer,
    width: usize,
}

impl Column {
    fn of(arguments: &Arguments, index: usize) -> Result<Self> {
        let (array, mask) = match arguments.value(index)? {
            ColumnarValue::Array(array) => (array, usize::MAX),
            ColumnarValue::Scalar(value) => (value.to_array()?, 0),
        };
        let values = array.to_data().buffers().first().cloned().unwrap_or_default();
        let width = array.data_type().primitive_width().unwrap_or_default();
        Ok(Self { texts: array.as_string_view_opt().cloned(), values, width, mask, array })
    }

    #[inline(always)]
    fn text(&self, at: usize) -> &str {
        self.texts.as_ref().map_or("", |texts| texts.value(at & self.mask))
    }
}

struct Batch<'a, P> {
    columns: &'a [Column],
    rows: usize,
    /// Where an argument is NULL.
    given: Option<NullBuffer>,
    /// Where the function gave no value.
    missing: Vec<usize>,
    faults: Faults,
    pattern: &'a Pattern<P>,
    parsed: HashMap<Vec<&'a str>, Result<P, String>>,
}

impl<'a, P: 'static> Batch<'a, P> {
    fn new(columns: &'a [Column], rows: usize, pattern: &'a Pattern<P>) -> Self {
        let lacking = columns.iter().filter(|column| column.array.null_count() > 0);
        let given = lacking.fold(None, |given, column| match column.mask {
            0 => Some(NullBuffer::new_null(rows)),
            _ => NullBuffer::union(given.as_ref(), column.array.nulls()),
        });
        let (missing, faults, parsed) = (Vec::new(), Faults::new(rows), HashMap::default());
        Self { columns, rows, given, missing, faults, pattern, parsed }
    }

    #[inline(always)]
    fn row<T>(&mut self, at: usize, compute: impl FnOnce(Row<P>) -> Tried<Option<T>>) -> Option<T> {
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

    fn nulls(&self) -> Option<NullBuffer> {
        if self.missing.is_empty() {
            return self.given.clone();
        }
        let mut valid = BooleanBufferBuilder::new(self.rows);
        valid.append_n(self.rows, true);
        self.missing.iter().for_each(|at| valid.set_bit(*at, false));
        NullBuffer::union(self.given.as_ref(), Some(&valid.finish().into()))
    }
}
