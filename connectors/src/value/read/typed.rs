//! One tight loop for each type: a quick way for the usual spelling, and a general way for every other cell.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrowPrimitiveType, BinaryViewArray, BooleanArray, new_null_array};
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, Date32Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int16Type,
    Int32Type, Int64Type, IntervalMonthDayNanoType, Time64MicrosecondType, TimestampMicrosecondType, i256,
};
use thalweg_dsl::Type;

use super::group::{CELLS, Group, Usual};
use super::quick::{self, Shape, Window};
use super::{Cell, ColumnReader, Mode};
use crate::types::to_arrow;
use crate::value::fault::{Gaps, primitive};
use crate::value::notation::date::{self, Dates, Layout, Moment};
use crate::value::notation::float::{Float, not_finite};
use crate::value::notation::number::Exact;
use crate::value::notation::{interval, time, word};
use crate::value::{Converted, Reason};
use crate::vector::set_bits;

/// Reads a cell that is not blank, given without the blanks around it.
type General<'a, T> = &'a dyn Fn(&str) -> Result<T, Reason>;

impl ColumnReader {
    pub(super) fn convert(&self, text: &str, cells: &[Cell]) -> Converted {
        match self.ty {
            Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Numc(_) => self.texts(text, cells),
            Type::SmallInt => self.exact::<Int16Type>(text, cells, |units| units.as_i128() as i16),
            Type::Int => self.exact::<Int32Type>(text, cells, |units| units.as_i128() as i32),
            Type::BigInt => self.exact::<Int64Type>(text, cells, |units| units.as_i128() as i64),
            Type::Decimal { precision: ..=DECIMAL128_MAX_PRECISION, .. } => {
                self.exact::<Decimal128Type>(text, cells, i256::as_i128)
            }
            Type::Decimal { .. } => self.exact::<Decimal256Type>(text, cells, |units| units),
            Type::Real => self.floats::<Float32Type>(text, cells),
            Type::Double => self.floats::<Float64Type>(text, cells),
            Type::Date | Type::Dats => self.dates(text, cells),
            Type::Timestamp | Type::TimestampTz => self.timestamps(text, cells),
            Type::Time => {
                let quick = |window: &Window, length| quick::time(window, 0, length);
                self.primitives::<Time64MicrosecondType>(text, cells, quick, &time::parse)
            }
            Type::Tims => self.primitives::<Time64MicrosecondType>(text, cells, quick::tims, &|cell| {
                time::parse(cell).and_then(time::whole_seconds)
            }),
            Type::Interval => self.primitives::<IntervalMonthDayNanoType>(text, cells, |_, _| None, &|cell| {
                interval::parse(cell).ok_or(Reason::NotInterval)
            }),
            Type::Boolean => {
                let (values, gaps) = self.collect(text, cells, quick::boolean, &word::boolean);
                gaps.finish(None, |nulls| Arc::new(BooleanArray::new(values.into(), nulls)))
            }
            Type::Binary => {
                let (values, gaps) = self.collect(text, cells, |_, length| (length == 0).then(Vec::new), &word::hex);
                gaps.finish(None, |nulls| {
                    let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                    let values = values.iter().enumerate().map(|(row, bytes)| is_valid(row).then_some(bytes));
                    Arc::new(values.collect::<BinaryViewArray>())
                })
            }
            Type::List(_) | Type::Struct(_) | Type::Map(..) => {
                let refuse = |_: &str| Err(Reason::NoConversion { from: Type::Text.to_string(), to: self.ty.clone() });
                let (rows, gaps) = self.collect::<()>(text, cells, |_, _| None, &refuse);
                gaps.finish(None, |_| new_null_array(&to_arrow(&self.ty), rows.len()))
            }
        }
    }

    fn exact<T: ArrowPrimitiveType>(&self, text: &str, cells: &[Cell], store: impl Fn(i256) -> T::Native) -> Converted {
        let to = Exact::of(&self.ty);
        let most = to.range.end().to_i128().unwrap_or(i128::MAX) as u128;
        let (scale, numbers, inferred) = (usize::from(to.scale), self.numbers, self.mode == Mode::Inferred);
        let quick = |window: &Window, length| {
            let units = quick::units(window, length, scale, numbers, inferred)?;
            (units.unsigned_abs() <= most).then(|| store(i256::from_i128(units)))
        };
        let whole = self.mode == Mode::Declared && scale == 0;
        let general = |cell: &str| numbers.split(cell, whole)?.exact(&to, self.rounding()).map(&store);
        if scale >= 8 {
            return self.primitives::<T>(text, cells, quick, &general);
        }
        let usual = Usual::Number { scale: scale as u32, most: most.try_into().unwrap_or(u64::MAX), numbers, inferred };
        self.grouped::<T>(text, cells, &usual, |units| store(i256::from_i128(units.into())), quick, &general)
    }

    fn floats<T: ArrowPrimitiveType<Native: Float>>(&self, text: &str, cells: &[Cell]) -> Converted {
        let (numbers, inferred) = (self.numbers, self.mode == Mode::Inferred);
        let quick = |window: &Window, length| {
            let short = quick::float(window, length, numbers, inferred)?;
            let size = T::Native::from_printed(short.units, short.scale)?;
            Some(if short.negative { -size } else { size })
        };
        self.primitives::<T>(text, cells, quick, &|cell| match not_finite(cell).or_else(|| numbers.shortest(cell)) {
            Some(float) => Ok(float),
            None => numbers.split(cell, false)?.printed_float(self.rounding()),
        })
    }

    fn dates(&self, text: &str, cells: &[Cell]) -> Converted {
        const ABAP: Dates = Dates::Shown { layout: Some(Layout::Compact), order: None };
        let is_dats = self.ty == Type::Dats;
        let usual =
            if is_dats && matches!(self.dates, Dates::Shown { layout: None, .. }) { &ABAP } else { &self.dates };
        let shape = usual.usual().and_then(|pattern| Shape::new(&pattern));
        let general = |cell: &str| {
            let or_abap = |reason| ABAP.parse(cell).ok().filter(|_| is_dats).ok_or(reason);
            self.dates.parse(cell).or_else(or_abap)?.date()
        };
        let Some(shape) = shape else { return self.primitives::<Date32Type>(text, cells, |_, _| None, &general) };
        let usual = Usual::Date { shape, zeros: is_dats && shape.length == 8 };
        self.grouped::<Date32Type>(text, cells, &usual, |days| days as i32, |_, _| None, &general)
    }

    fn timestamps(&self, text: &str, cells: &[Cell]) -> Converted {
        let zoned = self.ty == Type::TimestampTz;
        let shape = self.dates.usual().and_then(|pattern| Shape::new(&pattern));
        let quick = |window: &Window, length: usize| {
            let length =
                if zoned { length.checked_sub(1).filter(|last| window.get(*last) == Some(&b'Z'))? } else { length };
            shape.as_ref()?.timestamp(window, length)
        };
        let micros = if zoned { Moment::instant } else { Moment::wall_clock };
        self.primitives::<TimestampMicrosecondType>(text, cells, quick, &|cell| self.dates.parse(cell).and_then(micros))
    }

    fn primitives<T: ArrowPrimitiveType>(
        &self,
        text: &str,
        cells: &[Cell],
        quick: impl Fn(&Window, usize) -> Option<T::Native>,
        general: General<T::Native>,
    ) -> Converted {
        let (values, gaps) = self.collect(text, cells, quick, general);
        gaps.finish(None, |nulls| primitive::<T>(values, nulls, &self.ty))
    }

    /// Tries the `usual` spelling on many cells at once, before the other two ways.
    #[inline(never)]
    fn grouped<T: ArrowPrimitiveType>(
        &self,
        text: &str,
        cells: &[Cell],
        usual: &Usual,
        store: impl Fn(i64) -> T::Native,
        quick: impl Fn(&Window, usize) -> Option<T::Native>,
        general: General<T::Native>,
    ) -> Converted {
        let (mut gaps, mut values) = (Gaps::new(cells.len()), Vec::with_capacity(cells.len()));
        let mut group = Group::new();
        for cells in cells.chunks(CELLS) {
            let first = values.len();
            group.read(text.as_bytes(), cells, usual);
            values.extend(group.values[..cells.len()].iter().map(|value| store(*value)));
            gaps.null_group(first, group.nulls);
            for at in set_bits(group.unread) {
                let cell = cells[at].range().unwrap_or_default();
                values[first + at] = self.one(first + at, text, cell, &mut gaps, &quick, general);
            }
        }
        gaps.finish(None, |nulls| primitive::<T>(values, nulls, &self.ty))
    }

    #[inline(always)]
    fn one<T: Default>(
        &self,
        row: usize,
        text: &str,
        cell: Range<usize>,
        gaps: &mut Gaps,
        quick: &impl Fn(&Window, usize) -> Option<T>,
        general: General<T>,
    ) -> T {
        let window = text.as_bytes().get(cell.start..).and_then(<[u8]>::first_chunk);
        match window.and_then(|window| quick(window, cell.end - cell.start)) {
            Some(found) => found,
            None => self.unusual(row, &text[cell], gaps, general),
        }
    }

    #[inline(never)]
    fn collect<T: Clone + Default>(
        &self,
        text: &str,
        cells: &[Cell],
        quick: impl Fn(&Window, usize) -> Option<T>,
        general: General<T>,
    ) -> (Vec<T>, Gaps) {
        let mut gaps = Gaps::new(cells.len());
        let mut values = vec![T::default(); cells.len()];
        for (row, (value, cell)) in values.iter_mut().zip(cells).enumerate() {
            match cell.range() {
                Some(cell) => *value = self.one(row, text, cell, &mut gaps, &quick, general),
                None => gaps.null(row),
            }
        }
        (values, gaps)
    }

    #[inline(never)]
    fn unusual<T: Default>(&self, row: usize, cell: &str, gaps: &mut Gaps, general: General<T>) -> T {
        let is_null = match self.ty {
            Type::Dats => date::is_zeros(cell) || date::is_zeros(cell.trim()) || cell.trim().is_empty(),
            Type::Binary => false,
            _ => !matches!(self.mode, Mode::Cast(_)) && cell.trim().is_empty(),
        };
        if is_null {
            gaps.null(row);
            return T::default();
        }
        let admitted = self.mode != Mode::Inferred || self.admits(cell);
        let unadmitted = || Reason::NoConversion { from: Type::Text.to_string(), to: self.ty.clone() };
        let value = if admitted { general(cell.trim()) } else { Err(unadmitted()) };
        value.unwrap_or_else(|reason| {
            gaps.refuse(row, Some(cell.into()), reason);
            T::default()
        })
    }
}
