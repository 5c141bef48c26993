//! From columns to COPY, without the rows that the server would change or could not read.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    IntervalMonthDayNano, IntervalMonthDayNanoType, Time64MicrosecondType, TimestampMicrosecondType,
};
use thalweg_dsl::Type;

use super::dialect::is_spelled;
use super::numeric;
use super::spelled::Spelled;
use super::types::{EPOCH_DAYS, EPOCH_MICROS, Faults, Native, rounded, slice};
use crate::Refusal;
use crate::datastore::ObjectColumn;
use crate::value::{Printer, Rounding, convert, text_at};

pub struct Encoding {
    columns: Vec<(Native, Option<Spelled>)>,
    pub is_binary: bool,
}

impl Encoding {
    pub fn new(columns: &[ObjectColumn]) -> Self {
        let columns: Vec<_> = columns
            .iter()
            .map(|column| (Native::of(column), is_spelled(&column.ty).then(|| Spelled::of(column))))
            .collect();
        Self {
            is_binary: !columns.iter().filter_map(|(_, spelled)| spelled.as_ref()).any(Spelled::is_for_the_server),
            columns,
        }
    }

    pub fn rows(&self, batch: &RecordBatch) -> (Vec<u8>, Vec<Refusal>) {
        let (mut arrays, mut refused) = (Vec::new(), Vec::new());
        for (at, (values, (native, spelled))) in batch.columns().iter().zip(&self.columns).enumerate() {
            let (ready, faults) = match spelled {
                Some(spelled) => self.spelled(values, spelled),
                None => (values.clone(), rounded(values, native)),
            };
            refused.extend(faults.into_iter().map(|(row, reason)| Refusal {
                row,
                column: Some(at),
                value: text_at(values, row),
                reason,
                place: None,
            }));
            arrays.push(ready);
        }
        refused.sort_by_key(|refusal| refusal.row);
        refused.dedup_by_key(|refusal| refusal.row);
        let rows =
            (0..batch.num_rows()).filter(|row| refused.binary_search_by_key(row, |refusal| refusal.row).is_err());
        let wire = if self.is_binary { binary(&arrays, rows, batch.num_rows()) } else { self.text(&arrays, rows) };
        (wire, refused)
    }

    /// The bytes of each value.
    fn spelled(&self, values: &ArrayRef, spelled: &Spelled) -> (ArrayRef, Faults) {
        let text = convert(values, &Type::Text, Rounding::Refuse).values;
        let (text, mut faults) = (text.as_string_view(), Faults::new());
        if may_hold_zero(text) {
            let rows = (0..text.len()).filter(|row| text.is_valid(*row) && text.value(*row).contains('\0'));
            faults.extend(
                rows.map(|row| (row, "PostgreSQL's text holds no zero byte; remove it, or use bytea".to_owned())),
            );
        }
        let as_it_is = Arc::new(text.clone().to_binary_view());
        if *spelled == Spelled::Text {
            return (as_it_is, faults);
        }
        let (mut all, mut wire) = (BinaryViewBuilder::with_capacity(text.len()), Vec::new());
        for (row, value) in text.iter().enumerate() {
            wire.clear();
            faults.extend(value.and_then(|value| spelled.write(value, &mut wire).err()).map(|reason| (row, reason)));
            all.append_option(value.map(|_| &wire));
        }
        (if self.is_binary || matches!(spelled, Spelled::Array(_)) { Arc::new(all.finish()) } else { as_it_is }, faults)
    }

    fn text(&self, arrays: &[ArrayRef], rows: impl Iterator<Item = usize>) -> Vec<u8> {
        let (printers, mut out) = (Vec::from_iter(arrays.iter().map(|values| Printer::plain(values))), Vec::new());
        for row in rows {
            for ((values, printer), (_, spelled)) in arrays.iter().zip(&printers).zip(&self.columns) {
                match values.data_type() {
                    _ if values.is_null(row) => out.extend(b"\\N"),
                    _ if spelled.is_some() => {
                        for byte in values.as_binary_view().value(row) {
                            out.extend(b"\\\t\n\r".contains(byte).then_some(b'\\'));
                            out.push(match byte {
                                b'\n' => b'n',
                                b'\r' => b'r',
                                other => *other,
                            });
                        }
                    }
                    DataType::Interval(_) => {
                        let IntervalMonthDayNano { months, days, nanoseconds } =
                            values.as_primitive::<IntervalMonthDayNanoType>().value(row);
                        out.extend(
                            format!("{months:+} months {days:+} days {:+} microseconds", nanoseconds / 1000).bytes(),
                        );
                    }
                    other => {
                        out.extend(if *other == DataType::BinaryView { &b"\\\\x"[..] } else { b"" });
                        printer.write(row, &mut out);
                    }
                }
                out.push(b'\t');
            }
            out.pop();
            out.push(b'\n');
        }
        out
    }
}

fn may_hold_zero(text: &arrow::array::StringViewArray) -> bool {
    const ONES: u128 = u128::MAX / 255;
    let inline = |view: &u128| {
        let length = *view as u32;
        let bytes = (view >> 32) | u128::MAX << (8 * length.min(12));
        length <= 12 && bytes.wrapping_sub(ONES) & !bytes & ONES << 7 != 0
    };
    text.views().iter().any(inline) || text.data_buffers().iter().any(|buffer| memchr::memchr(0, buffer).is_some())
}

enum Values<'a> {
    Boolean(&'a BooleanArray),
    SmallInt(&'a [i16]),
    /// With what to take off each.
    Int(&'a [i32], i32),
    BigInt(&'a [i64], i64),
    Real(&'a [f32]),
    Double(&'a [f64]),
    Decimal(&'a [i128], u8),
    Interval(&'a [IntervalMonthDayNano]),
    Bytes(&'a BinaryViewArray),
}

impl<'a> Values<'a> {
    fn of(values: &'a ArrayRef) -> Self {
        match *values.data_type() {
            DataType::Boolean => Self::Boolean(values.as_boolean()),
            DataType::Int16 => Self::SmallInt(slice::<Int16Type>(values)),
            DataType::Int32 => Self::Int(slice::<Int32Type>(values), 0),
            DataType::Date32 => Self::Int(slice::<Date32Type>(values), EPOCH_DAYS),
            DataType::Int64 => Self::BigInt(slice::<Int64Type>(values), 0),
            DataType::Time64(_) => Self::BigInt(slice::<Time64MicrosecondType>(values), 0),
            DataType::Timestamp(..) => Self::BigInt(slice::<TimestampMicrosecondType>(values), EPOCH_MICROS),
            DataType::Float32 => Self::Real(slice::<Float32Type>(values)),
            DataType::Float64 => Self::Double(slice::<Float64Type>(values)),
            DataType::Decimal128(_, scale) => Self::Decimal(slice::<Decimal128Type>(values), scale.unsigned_abs()),
            DataType::Interval(_) => Self::Interval(slice::<IntervalMonthDayNanoType>(values)),
            _ => Self::Bytes(values.as_binary_view()),
        }
    }

    /// With its length before it.
    #[inline(always)]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        #[inline(always)]
        fn put(out: &mut Vec<u8>, bytes: &[u8]) {
            out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
            out.extend_from_slice(bytes);
        }
        match *self {
            Self::Boolean(all) => put(out, &[all.value(row).into()]),
            Self::SmallInt(all) => put(out, &all[row].to_be_bytes()),
            Self::Int(all, epoch) => put(out, &all[row].saturating_sub(epoch).to_be_bytes()),
            Self::BigInt(all, epoch) => put(out, &all[row].saturating_sub(epoch).to_be_bytes()),
            Self::Real(all) => put(out, &all[row].to_be_bytes()),
            Self::Double(all) => put(out, &all[row].to_be_bytes()),
            Self::Bytes(all) => put(out, all.value(row)),
            Self::Interval(all) => {
                let IntervalMonthDayNano { months, days, nanoseconds } = all[row];
                put(
                    out,
                    &(i128::from(nanoseconds / 1000) << 64 | i128::from(days as u32) << 32 | i128::from(months as u32))
                        .to_be_bytes(),
                );
            }
            Self::Decimal(all, scale) => {
                put(out, &[]);
                let start = out.len();
                numeric::write(all[row], scale, out);
                out[start - 1] = (out.len() - start) as u8;
            }
        }
    }
}

fn binary(arrays: &[ArrayRef], rows: impl Iterator<Item = usize>, count: usize) -> Vec<u8> {
    let columns: Vec<(Values, Option<&NullBuffer>)> =
        arrays.iter().map(|values| (Values::of(values), values.nulls())).collect();
    let bytes = |(values, _): &(Values, _)| match values {
        Values::Bytes(all) => all.lengths().map(|length| 4 + length as usize).sum(),
        Values::Decimal(..) => 24 * count,
        _ => 12 * count,
    };
    let mut out = Vec::with_capacity(2 * count + columns.iter().map(bytes).sum::<usize>());
    for row in rows {
        out.extend_from_slice(&(columns.len() as u16).to_be_bytes());
        for (values, nulls) in &columns {
            match nulls.is_some_and(|nulls| nulls.is_null(row)) {
                true => out.extend_from_slice(&(-1i32).to_be_bytes()),
                false => values.write(row, &mut out),
            }
        }
    }
    out
}
