//! From binary COPY to columns.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryViewArray, BooleanArray, NullBufferBuilder, PrimitiveArray, RecordBatch,
    RecordBatchOptions,
};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, IntervalMonthDayNano,
    IntervalMonthDayNanoType, SchemaRef, Time64MicrosecondType, TimestampMicrosecondType,
};
use thalweg_dsl::{Column, Type};

use super::numeric;
use super::types::{DAY, EPOCH_DAYS, EPOCH_MICROS};
use crate::types::{self, to_arrow};
use crate::value::{Cell, Rounding, Views, convert};
use crate::{Block, Refusal};

/// The server sent other bytes than the columns' types have.
#[derive(Debug, thiserror::Error)]
#[error("the rows are not in the expected types; if the table has just changed, run `thalweg sync`")]
pub struct Malformed;

pub struct Decoder {
    columns: Vec<Column>,
    schema: SchemaRef,
}

impl Decoder {
    pub fn new(columns: Vec<Column>) -> Self {
        Self { schema: types::schema(&columns), columns }
    }

    /// `wire` is that many whole rows.
    pub fn block(&self, wire: &[u8], rows: usize) -> Result<Block, Malformed> {
        let (mut arrays, mut refused) = (Vec::new(), Vec::new());
        for (at, (column, cells)) in self.columns.iter().zip(self.cells(wire, rows).ok_or(Malformed)?).enumerate() {
            let mut values = Values { wire, cells: &cells, ty: &column.ty, refused: Vec::new() };
            let converted = convert(&values.array()?, &column.ty, Rounding::Refuse);
            let faults = converted.faults.into_iter().map(|fault| (fault.row, fault.value, fault.reason.to_string()));
            let reason = || {
                format!(
                    "{} cannot hold this value; leave the row out, or read the column as text with `sql`",
                    column.ty
                )
            };
            let special = values.refused.into_iter().map(|(row, value)| (row, Some(value.to_owned()), reason()));
            refused.extend(faults.chain(special).map(|(row, value, reason)| Refusal {
                row,
                column: Some(at),
                value,
                reason,
                place: None,
            }));
            arrays.push(converted.values);
        }
        refused.sort_by_key(|refusal| refusal.row);
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).map_err(|_| Malformed)?;
        Ok(Block { refused, ..batch.into() })
    }

    /// Where each column's values lie.
    fn cells(&self, wire: &[u8], rows: usize) -> Option<Vec<Vec<Cell>>> {
        let mut columns: Vec<Vec<Cell>> = self.columns.iter().map(|_| Vec::with_capacity(rows)).collect();
        let mut at = 0;
        for _ in 0..if columns.is_empty() { 0 } else { rows } {
            if usize::from(u16::from_be_bytes(*wire.get(at..)?.first_chunk()?)) != columns.len() {
                return None;
            }
            at += 2;
            for cells in &mut columns {
                let length = usize::try_from(i32::from_be_bytes(*wire.get(at..)?.first_chunk()?));
                at += 4;
                cells.push(length.map_or(Cell::NULL, |length| Cell::new(at..at + length)));
                at += length.unwrap_or(0);
            }
        }
        (columns.is_empty() || at == wire.len()).then_some(columns)
    }
}

/// The values at these places, as text.
pub fn texts(wire: &[u8], cells: &[Cell]) -> Result<ArrayRef, Malformed> {
    Values { wire, cells, ty: &Type::Text, refused: Vec::new() }.text()
}

struct Values<'a> {
    wire: &'a [u8],
    cells: &'a [Cell],
    ty: &'a Type,
    refused: Vec<(usize, &'static str)>,
}

impl<'a> Values<'a> {
    fn array(&mut self) -> Result<ArrayRef, Malformed> {
        match self.ty.plain() {
            Type::Boolean => {
                Ok(Arc::new(self.all().map(|value| value.map(|value| value != [0])).collect::<BooleanArray>()))
            }
            Type::Binary => Ok(Arc::new(self.all().collect::<BinaryViewArray>())),
            Type::SmallInt => self.fixed::<Int16Type, _>(|bytes| Ok(i16::from_be_bytes(bytes))),
            Type::Int => self.fixed::<Int32Type, _>(|bytes| Ok(i32::from_be_bytes(bytes))),
            Type::BigInt => self.fixed::<Int64Type, _>(|bytes| Ok(i64::from_be_bytes(bytes))),
            Type::Real => self.fixed::<Float32Type, _>(|bytes| Ok(f32::from_be_bytes(bytes))),
            Type::Double => self.fixed::<Float64Type, _>(|bytes| Ok(f64::from_be_bytes(bytes))),
            Type::Decimal { precision: ..=38, scale } => {
                self.primitive::<Decimal128Type>(|wire| Some(numeric::read(wire, scale)))
            }
            Type::Date => self.fixed::<Date32Type, _>(|bytes| match i32::from_be_bytes(bytes) {
                i32::MIN => Err("-infinity"),
                days => days.checked_add(EPOCH_DAYS).ok_or("infinity"),
            }),
            Type::Time => self.fixed::<Time64MicrosecondType, _>(|bytes| {
                Some(i64::from_be_bytes(bytes)).filter(|micros| *micros < DAY).ok_or("24:00:00")
            }),
            Type::Timestamp | Type::TimestampTz => {
                self.fixed::<TimestampMicrosecondType, _>(|bytes| match i64::from_be_bytes(bytes) {
                    i64::MIN => Err("-infinity"),
                    micros => micros.checked_add(EPOCH_MICROS).ok_or("infinity"),
                })
            }
            Type::Interval => self.fixed::<IntervalMonthDayNanoType, _>(|bytes| {
                let all = i128::from_be_bytes(bytes);
                let nanos = ((all >> 64) as i64).checked_mul(1000).ok_or("an interval whose hours pass 292 years")?;
                Ok(IntervalMonthDayNano::new(all as i32, (all >> 32) as i32, nanos))
            }),
            _ => self.text(),
        }
    }

    fn all(&self) -> impl Iterator<Item = Option<&'a [u8]>> + use<'a> {
        let wire = self.wire;
        self.cells.iter().map(move |cell| wire.get(cell.range()?))
    }

    fn fixed<T: ArrowPrimitiveType, const BYTES: usize>(
        &mut self,
        read: impl Fn([u8; BYTES]) -> Result<T::Native, &'static str>,
    ) -> Result<ArrayRef, Malformed> {
        self.primitive::<T>(|wire| wire.try_into().ok().map(&read))
    }

    fn primitive<T: ArrowPrimitiveType>(
        &mut self,
        read: impl Fn(&[u8]) -> Option<Result<T::Native, &'static str>>,
    ) -> Result<ArrayRef, Malformed> {
        let (mut values, mut nulls) = (Vec::with_capacity(self.cells.len()), NullBufferBuilder::new(self.cells.len()));
        for (row, wire) in self.all().enumerate() {
            let value = match wire {
                Some(wire) => read(wire).ok_or(Malformed)?.map_err(|shown| self.refused.push((row, shown))).ok(),
                None => None,
            };
            nulls.append(value.is_some());
            values.push(value.unwrap_or_default());
        }
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()).with_data_type(to_arrow(self.ty))))
    }

    /// The values are put side by side, where one pass checks that all of them are UTF-8.
    fn text(&self) -> Result<ArrayRef, Malformed> {
        let (mut bytes, mut nulls) =
            (Vec::with_capacity(self.cells.len() * 32), NullBufferBuilder::new(self.cells.len()));
        let place = |value: Option<&[u8]>| {
            let start = bytes.len();
            nulls.append(value.is_some());
            bytes.extend_from_slice(value.unwrap_or_default());
            bytes.push(b' ');
            Cell::new(start..bytes.len() - 1)
        };
        let cells: Vec<Cell> = self.all().map(place).collect();
        bytes.extend([b' '; 64]);
        let text = simdutf8::basic::from_utf8(&bytes).map_err(|_| Malformed)?;
        let mut views = Views::new(cells.len(), text.len());
        for cells in cells.chunks(64) {
            views.extend(text, cells);
        }
        Ok(Arc::new(views.finish(nulls.finish())))
    }
}
