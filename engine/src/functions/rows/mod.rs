//! Makes a kernel of a function of one row. NULLs, constants, patterns and failures are dealt with here, once.
//!
//! ```text
//! call.rows([call.text(0), call.integer(1)])?.parts(|row| row.text(0).split(' ').nth(row.integer(1) as usize))
//! ```

mod batch;
mod days;
mod out;

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, PrimitiveArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Date32Type, Int32Type, Time64MicrosecondType, TimestampMicrosecondType};
use datafusion::error::Result;
use thalweg_connectors::limits::ROW_BYTES;
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::{Reason, calendar, parts_of, texts_ending_at};
use thalweg_dsl::{Code, Diagnostic, Type};

pub use batch::Row;
pub use out::Out;

use super::Call;
use crate::expression::{Expression, Kernel};
use crate::mistakes::Checked;
use batch::{Batch, Column, Pattern};
use days::Days;
use out::BATCH_BYTES;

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
        // Text that is looked up would keep that of all days alive.
        let days = (!ty.is_text()).then(Days::default);
        let kernel = Kernel::new(call.name, move |arguments| {
            let columns =
                (0..arguments.count()).map(|index| Column::of(arguments, index)).collect::<Result<Vec<_>>>()?;
            let compute = |columns: &[Column], rows| {
                let mut batch = Batch::new(columns, rows, &pattern);
                let values = fill(&mut batch)?;
                batch.faults.or(values)
            };
            let known =
                days.as_ref().and_then(|days| days.look_up(&columns, |columns, rows| compute(columns, rows).ok()));
            known.map_or_else(|| compute(&columns, arguments.rows()), Ok)
        });
        Ok(Kernel { can_fail, ..kernel }.apply(arguments, ty))
    }
}
