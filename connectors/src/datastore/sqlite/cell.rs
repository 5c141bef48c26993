//! From SQLite's values, which may be of any kind in any column, to a column of one type.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder, Decimal128Builder, Float64Builder, Int64Builder, StringViewBuilder};
use rusqlite::types::ValueRef;
use thalweg_dsl::Type;

use crate::Refusal;
use crate::types::to_arrow;
use crate::value::{Rounding, convert};

/// Up to here, a float holds every whole number.
pub const EXACT_FLOATS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

pub struct Cells {
    ty: Type,
    values: Values,
    rows: usize,
    refused: Vec<Refusal>,
}

enum Values {
    Integer(Int64Builder),
    Real(Float64Builder),
    Decimal(Decimal128Builder, u8),
    Blob(BinaryViewBuilder),
    /// Any other type, by way of its spelling.
    Text(StringViewBuilder),
}

impl Cells {
    pub fn new(ty: &Type, rows: usize) -> Self {
        let values = match *ty {
            Type::BigInt => Values::Integer(Int64Builder::with_capacity(rows)),
            Type::Double => Values::Real(Float64Builder::with_capacity(rows)),
            Type::Decimal { precision: ..=38, scale } => {
                Values::Decimal(Decimal128Builder::with_capacity(rows).with_data_type(to_arrow(ty)), scale)
            }
            Type::Binary => Values::Blob(BinaryViewBuilder::with_capacity(rows)),
            _ => Values::Text(StringViewBuilder::with_capacity(rows)),
        };
        Self { ty: ty.clone(), values, rows: 0, refused: Vec::new() }
    }

    /// Tells how many bytes it took.
    #[inline]
    pub fn push(&mut self, value: ValueRef) -> usize {
        match (&mut self.values, value) {
            (_, ValueRef::Null) => self.push_null(),
            (Values::Integer(all), ValueRef::Integer(value)) => all.append_value(value),
            (Values::Real(all), ValueRef::Real(value)) => all.append_value(value),
            (Values::Blob(all), ValueRef::Blob(value)) => all.append_value(value),
            (Values::Text(all), ValueRef::Text(bytes)) if let Ok(text) = str::from_utf8(bytes) => {
                all.append_value(text)
            }
            (Values::Decimal(all, scale), _) if let Some(units) = units(value, *scale) => all.append_value(units),
            _ => self.push_other(value),
        }
        self.rows += 1;
        if let ValueRef::Text(bytes) | ValueRef::Blob(bytes) = value { bytes.len() + 16 } else { 16 }
    }

    fn push_null(&mut self) {
        match &mut self.values {
            Values::Integer(all) => all.append_null(),
            Values::Real(all) => all.append_null(),
            Values::Decimal(all, _) => all.append_null(),
            Values::Blob(all) => all.append_null(),
            Values::Text(all) => all.append_null(),
        }
    }

    fn push_other(&mut self, value: ValueRef) {
        let spelling = spell(value);
        let pushed = match (&mut self.values, spelling.as_deref()) {
            (Values::Text(all), text) => text.map(|text| all.append_value(text)),
            (Values::Integer(all), Some(text)) if !matches!(value, ValueRef::Text(_)) => {
                let whole = text.parse::<f64>().ok().filter(|real| real.fract() == 0.0 && real.abs() < EXACT_FLOATS);
                whole.map(|real| all.append_value(real as i64))
            }
            (Values::Real(all), _) => {
                let exact = value.as_i64().ok().filter(|whole| *whole as f64 as i128 == i128::from(*whole));
                exact.map(|whole| all.append_value(whole as f64))
            }
            (Values::Decimal(all, _), Some(text)) => {
                let text: ArrayRef = Arc::new(arrow::array::StringViewArray::from_iter_values([text]));
                let converted = convert(&text, &self.ty, Rounding::Refuse);
                converted
                    .faults
                    .is_empty()
                    .then(|| all.append_array(arrow::array::AsArray::as_primitive(&converted.values)))
            }
            _ => None,
        };
        if pushed.is_none() {
            self.push_null();
            let reason = format!(
                "the column is declared as {}, which this value is not; correct the value, or read it with `sql` and a cast",
                self.ty
            );
            self.refused.push(Refusal { row: self.rows, column: None, value: Some(shown(value)), reason, place: None });
        }
    }

    /// The refusals name no column.
    pub fn finish(mut self) -> (ArrayRef, Vec<Refusal>) {
        let values: ArrayRef = match &mut self.values {
            Values::Integer(all) => Arc::new(all.finish()),
            Values::Real(all) => Arc::new(all.finish()),
            Values::Decimal(all, _) => Arc::new(all.finish()),
            Values::Blob(all) => Arc::new(all.finish()),
            Values::Text(all) => Arc::new(all.finish()),
        };
        let converted = convert(&values, &self.ty, Rounding::Refuse);
        self.refused.extend(converted.faults.into_iter().map(|fault| Refusal {
            row: fault.row,
            column: None,
            value: fault.value,
            reason: fault.reason.to_string(),
            place: None,
        }));
        (converted.values, self.refused)
    }
}

/// A decimal's digits as a whole number, where that is quick to tell.
#[inline]
pub fn units(value: ValueRef, scale: u8) -> Option<i128> {
    let unit = 10i64.checked_pow(scale.into())?;
    match value {
        ValueRef::Integer(whole) => Some(i128::from(whole) * i128::from(unit)),
        ValueRef::Real(real) => {
            // No two numbers of fifteen digits are the same float.
            let units = (real * unit as f64).round();
            (units.abs() < 1e15 && units / unit as f64 == real).then_some(units as i64 as i128)
        }
        ValueRef::Text(text) => {
            let text = str::from_utf8(text).ok()?;
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            if fraction.len() != usize::from(scale) || !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
                return None;
            }
            let fraction = i128::from(fraction.parse::<u64>().unwrap_or(0));
            let units = i128::from(whole.parse::<i64>().ok()?) * i128::from(unit);
            Some(if whole.starts_with('-') { units - fraction } else { units + fraction })
        }
        _ => None,
    }
}

fn spell(value: ValueRef) -> Option<String> {
    match value {
        ValueRef::Integer(whole) => Some(whole.to_string()),
        ValueRef::Real(real) => Some(format!("{real:?}")),
        ValueRef::Text(text) => str::from_utf8(text).ok().map(str::to_owned),
        ValueRef::Null | ValueRef::Blob(_) => None,
    }
}

pub fn shown(value: ValueRef) -> String {
    match value {
        ValueRef::Null => "NULL".to_owned(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        number => spell(number).unwrap_or_default(),
    }
}
