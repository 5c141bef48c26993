//! Value to value.

mod foreign;
mod nested;
mod number;
mod text;
mod time;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, new_null_array};
use arrow::datatypes::DataType;
use thalweg_dsl::Type;

use super::fault::{Gaps, primitive};
use super::{Converted, Fault, Fit, Printer, Reason, Rounding, fit};
use crate::types::{from_arrow, to_arrow};
use crate::widest;

/// Converts an array of any Arrow type that [`from_arrow`] accepts into the Arrow type of `to`.
///
/// Values that need no change are not copied. Where [`fit`] says never, every value is a fault.
pub fn convert(values: &ArrayRef, to: &Type, rounding: Rounding) -> Converted {
    if *values.data_type() == DataType::Null {
        return Converted::exact(new_null_array(&to_arrow(to), values.len()));
    }
    if to.is_text()
        && let Some(text) = foreign::spell_nanoseconds(values)
    {
        return convert(&text, to, rounding);
    }
    match from_arrow(values.data_type()).filter(|from| fit(from, to) != Fit::Never) {
        Some(from) => foreign::normalise(values, &from).then(|values| convert_own(values, &from, to, rounding)),
        None => refuse_all(values, to),
    }
}

fn convert_own(values: &ArrayRef, from: &Type, to: &Type, rounding: Rounding) -> Converted {
    match from {
        _ if from.is_text() => text::from_text(values, to, rounding),
        // Checks the values in their own type first, and converts what a nested one holds.
        _ if to.is_text() => convert_own(values, from, from, rounding).then(|values| text::to_text(values, to)),
        _ if from.is_nested() => nested::convert(values, from, to, rounding),
        _ if from.is_moment() || *from == Type::Time => time::convert(values, from, to),
        _ if from.is_number() || to.is_number() => number::convert(values, from, to, rounding),
        _ => Converted::exact(values.clone()),
    }
}

/// The plain spelling of one value, or `None` for NULL.
pub fn text_at(values: &dyn Array, row: usize) -> Option<String> {
    let value = values.slice(row, 1);
    let own = from_arrow(value.data_type()).map(|ty| convert(&value, &ty, Rounding::Refuse));
    let value = own.filter(|own| own.faults.is_empty()).map_or(value, |own| own.values);
    Printer::plain(&value).spell(0)
}

fn refuse_all(values: &ArrayRef, to: &Type) -> Converted {
    let from = from_arrow(values.data_type()).map_or_else(|| values.data_type().to_string(), |ty| ty.to_string());
    let reason = Reason::NoConversion { from, to: to.clone() };
    let (printer, nulls) = (Printer::plain(values), values.logical_nulls());
    let rows = (0..values.len()).filter(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)));
    let faults = rows.map(|row| Fault { row, value: printer.spell(row), reason: reason.clone() }).collect();
    Converted { values: new_null_array(&to_arrow(to), values.len()), faults }
}

/// Converts each value with `change`. What lies under a NULL is never a fault.
fn map_values<F: ArrowPrimitiveType, T: ArrowPrimitiveType>(
    values: &PrimitiveArray<F>,
    to: &Type,
    change: impl Fn(F::Native) -> Result<T::Native, Reason>,
) -> Converted {
    let mut gaps = Gaps::new(values.len());
    let changed = values.values().iter().enumerate().map(|(row, value)| {
        change(*value).unwrap_or_else(|reason| {
            if values.is_valid(row) {
                gaps.refuse(row, Printer::plain(values).spell(row), reason);
            }
            T::default_value()
        })
    });
    let changed = changed.collect();
    gaps.finish(values.nulls(), |nulls| primitive::<T>(changed, nulls, to))
}

/// Gives the values the type `to` without copying them, unless one of them does not fit.
fn check_values<T: ArrowPrimitiveType>(
    values: &ArrayRef,
    to: &Type,
    fits: impl Fn(T::Native) -> bool,
    reason: impl Fn(T::Native) -> Reason,
) -> Converted {
    let values = values.as_primitive::<T>();
    let all_fit = widest(
        #[inline(always)]
        || values.values().iter().fold(true, |all, value| all & fits(*value)),
    );
    if all_fit {
        return Converted::exact(Arc::new(values.clone().with_data_type(to_arrow(to))));
    }
    map_values::<T, T>(values, to, |value| if fits(value) { Ok(value) } else { Err(reason(value)) })
}
