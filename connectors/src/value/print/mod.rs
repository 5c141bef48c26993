//! Value to text.

pub(super) mod digits;
mod json;

use arrow::array::{Array, ArrowPrimitiveType, AsArray, BinaryViewArray, BooleanArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, Time64MicrosecondType, TimeUnit,
    TimestampMicrosecondType, i256,
};
use arrow::util::display::array_value_to_string;
use thalweg_dsl::Type;

use super::notation::date::{Dates, Moment};
use super::notation::interval;
use super::{DatePattern, Fault, Notation, Reason, calendar};
use json::Nested;

/// Spells the values of one array. What it prints is UTF-8.
pub struct Printer<'a> {
    values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
    rows: usize,
    mark: u8,
    pattern: Option<&'a DatePattern>,
}

enum Values<'a> {
    Boolean(&'a BooleanArray),
    SmallInt(&'a [i16]),
    Int(&'a [i32]),
    BigInt(&'a [i64]),
    Decimal(&'a [i128], usize),
    WideDecimal(&'a [i256], usize),
    Real(&'a [f32]),
    Double(&'a [f64]),
    Text(&'a StringViewArray),
    Binary(&'a BinaryViewArray),
    Date(&'a [i32]),
    Dats(&'a [i32]),
    Time(&'a [i64]),
    Tims(&'a [i64]),
    Timestamp {
        micros: &'a [i64],
        utc: bool,
    },
    Interval(&'a [IntervalMonthDayNano]),
    Nested(Box<Nested<'a>>),
    /// Not one of the engine's Arrow types, so it is printed only to show why it was refused.
    Foreign(&'a dyn Array),
}

impl<'a> Values<'a> {
    fn of(array: &'a dyn Array, ty: &Type) -> Self {
        fn slice<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        match *array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean()),
            DataType::Int16 => Values::SmallInt(slice::<Int16Type>(array)),
            DataType::Int32 => Values::Int(slice::<Int32Type>(array)),
            DataType::Int64 => Values::BigInt(slice::<Int64Type>(array)),
            DataType::Decimal128(_, scale @ 0..) => Values::Decimal(slice::<Decimal128Type>(array), scale as usize),
            DataType::Decimal256(_, scale @ 0..) => Values::WideDecimal(slice::<Decimal256Type>(array), scale as usize),
            DataType::Float32 => Values::Real(slice::<Float32Type>(array)),
            DataType::Float64 => Values::Double(slice::<Float64Type>(array)),
            DataType::Utf8View => Values::Text(array.as_string_view()),
            DataType::BinaryView => Values::Binary(array.as_binary_view()),
            DataType::Date32 if *ty == Type::Dats => Values::Dats(slice::<Date32Type>(array)),
            DataType::Date32 => Values::Date(slice::<Date32Type>(array)),
            DataType::Time64(TimeUnit::Microsecond) if *ty == Type::Tims => {
                Values::Tims(slice::<Time64MicrosecondType>(array))
            }
            DataType::Time64(TimeUnit::Microsecond) => Values::Time(slice::<Time64MicrosecondType>(array)),
            DataType::Timestamp(TimeUnit::Microsecond, ref zone) => {
                Values::Timestamp { micros: slice::<TimestampMicrosecondType>(array), utc: zone.is_some() }
            }
            DataType::Interval(IntervalUnit::MonthDayNano) => {
                Values::Interval(slice::<IntervalMonthDayNanoType>(array))
            }
            _ => Nested::of(array).map_or(Values::Foreign(array), |nested| Values::Nested(Box::new(nested))),
        }
    }
}

impl<'a> Printer<'a> {
    /// `ty` tells `dats` from `date` and `tims` from `time`.
    pub fn new(values: &'a dyn Array, ty: &Type, notation: &'a Notation) -> Self {
        Self {
            values: Values::of(values, ty),
            nulls: values.nulls().filter(|nulls| nulls.null_count() > 0),
            rows: values.len(),
            mark: notation.decimal.unwrap_or(b'.'),
            pattern: notation.date.as_ref(),
        }
    }

    pub fn plain(values: &'a dyn Array) -> Self {
        Self::new(values, &Type::Text, Notation::PLAIN)
    }

    /// Never true of a `dats`, whose NULL is spelled `00000000`.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.lacks(row) && !matches!(self.values, Values::Dats(_))
    }

    #[inline(always)]
    fn lacks(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    /// The array itself if it is text, for a writer that copies and quotes in one go.
    pub fn text(&self) -> Option<&'a StringViewArray> {
        if let Values::Text(text) = self.values { Some(text) } else { None }
    }

    /// False if no value's spelling has this byte.
    pub fn may_contain(&self, byte: u8) -> bool {
        match self.values {
            Values::Text(_) | Values::Nested(_) | Values::Foreign(_) => true,
            _ if byte.is_ascii_alphanumeric() || b"+-".contains(&byte) => true,
            Values::Decimal(..) | Values::WideDecimal(..) | Values::Real(_) | Values::Double(_) => byte == self.mark,
            Values::Date(_) | Values::Time(_) | Values::Timestamp { .. } | Values::Interval(_) => {
                b" :.".contains(&byte)
                    || self.pattern.is_some_and(|pattern| pattern.to_string().as_bytes().contains(&byte))
            }
            _ => false,
        }
    }

    /// Appends one value, unquoted. NULL appends nothing.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        self.write_rows(row..row + 1, self.mark, out, |_, _| ());
    }

    /// Appends every value as [`Self::write`] does, but more quickly. Sets `bounds` to where each starts and the last ends.
    pub fn write_all(&self, out: &mut Vec<u8>, bounds: &mut Vec<usize>) {
        bounds.clear();
        bounds.resize(self.rows + 1, out.len());
        let ends = &mut bounds[1..];
        // A local's length stays in a register, since no byte that is stored can alias it.
        let (mut local, mut end) = (std::mem::take(out), 0);
        match self.nulls.filter(|_| !matches!(self.values, Values::Dats(_))) {
            None => self.write_rows(0..self.rows, self.mark, &mut local, |row, end| ends[row] = end),
            // A branch for each row would be mispredicted.
            Some(nulls) => {
                self.write_rows(nulls.valid_indices(), self.mark, &mut local, |row, end| ends[row] = end);
                for own in ends {
                    end = end.max(*own);
                    *own = end;
                }
            }
        }
        *out = local;
    }

    #[inline(always)]
    fn write_rows(
        &self,
        rows: impl Iterator<Item = usize>,
        mark: u8,
        out: &mut Vec<u8>,
        mut ended: impl FnMut(usize, usize),
    ) {
        // One loop for each type, so that the type is looked at once.
        macro_rules! each {
            ($row:ident => $write:expr $(, else $null:expr)?) => {
                for $row in rows {
                    if !self.lacks($row) { $write } $(else { $null })?
                    ended($row, out.len());
                }
            };
        }
        match self.values {
            Values::Boolean(all) => {
                each!(row => out.extend_from_slice(if all.value(row) { b"true" } else { b"false" }))
            }
            Values::SmallInt(all) => each!(row => digits::decimal(out, all[row].into(), 0, mark)),
            Values::Int(all) => each!(row => digits::decimal(out, all[row].into(), 0, mark)),
            Values::BigInt(all) => each!(row => digits::decimal(out, all[row].into(), 0, mark)),
            Values::Decimal(all, scale) => each!(row => digits::decimal(out, all[row], scale, mark)),
            Values::WideDecimal(all, scale) => each!(row => match all[row].to_i128() {
                Some(units) => digits::decimal(out, units, scale, mark),
                None => digits::long_decimal(out, &all[row].to_string(), scale, mark),
            }),
            Values::Real(all) => each!(row => digits::float(out, all[row], mark)),
            Values::Double(all) => each!(row => digits::float(out, all[row], mark)),
            Values::Text(all) => each!(row => out.extend_from_slice(all.value(row).as_bytes())),
            Values::Binary(all) => each!(row => digits::hex(out, all.value(row))),
            Values::Date(all) => each!(row => self.date(all[row], out)),
            Values::Dats(all) => each!(row => digits::dats(out, all[row]), else out.extend_from_slice(b"00000000")),
            Values::Time(all) => each!(row => digits::time(out, all[row])),
            Values::Tims(all) => each!(row => digits::tims(out, all[row])),
            Values::Timestamp { micros, utc } => each!(row => self.timestamp(micros[row], utc, out)),
            Values::Interval(all) => each!(row => out.extend(interval::print(all[row]).bytes())),
            Values::Nested(ref nested) => each!(row => nested.write(row, out)),
            Values::Foreign(all) => {
                each!(row => out.extend(array_value_to_string(all, row).unwrap_or_default().bytes()))
            }
        }
    }

    #[inline(always)]
    fn date(&self, days: i32, out: &mut Vec<u8>) {
        match self.pattern {
            Some(pattern) => pattern.print(i64::from(days).saturating_mul(calendar::DAY), out),
            None => digits::date(out, days),
        }
    }

    #[inline]
    fn timestamp(&self, micros: i64, utc: bool, out: &mut Vec<u8>) {
        match self.pattern {
            Some(pattern) if pattern.has_time() => pattern.print(micros, out),
            _ => {
                self.date(calendar::day_of(micros), out);
                out.push(b' ');
                digits::time(out, micros);
            }
        }
        if utc {
            out.push(b'Z');
        }
    }

    /// The spelling of one value, or `None` for NULL.
    pub fn spell(&self, row: usize) -> Option<String> {
        let mut text = Vec::new();
        self.write(row, &mut text);
        String::from_utf8(text).ok().filter(|_| !self.is_null(row))
    }

    /// The values that would not read back the same, because the date pattern leaves a part of them out.
    pub fn faults(&self) -> Vec<Fault> {
        let Some(pattern) = self.pattern.filter(|pattern| !pattern.keeps_dates()) else { return Vec::new() };
        let dates = Dates::Pattern { pattern: pattern.clone(), or_plain: false };
        let fault = |row: usize| {
            let (micros, mut plain) = match self.values {
                Values::Date(days) => (i64::from(days[row]).saturating_mul(calendar::DAY), Vec::new()),
                Values::Timestamp { micros, .. } => (micros[row], Vec::new()),
                _ => return None,
            };
            if dates.parse(&self.spell(row)?).and_then(Moment::instant) == Ok(micros) {
                return None;
            }
            digits::date(&mut plain, calendar::day_of(micros));
            if matches!(self.values, Values::Timestamp { .. }) {
                plain.push(b' ');
                digits::time(&mut plain, micros);
            }
            let reason = Reason::LostInPattern(pattern.to_string().into());
            Some(Fault { row, value: String::from_utf8(plain).ok(), reason })
        };
        (0..self.rows).filter_map(fault).collect()
    }
}
