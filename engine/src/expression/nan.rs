//! One NaN. Arrow compares floats by their bits, so it would tell NaNs apart, and put one with a sign before all numbers.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};

/// For values that come from outside or from a calculation: `inf - inf` has a sign on most processors.
pub fn plain(values: ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Float32 => replaced::<Float32Type>(values, f32::is_nan, f32::NAN),
        DataType::Float64 => replaced::<Float64Type>(values, f64::is_nan, f64::NAN),
        _ => values,
    }
}

fn replaced<T: ArrowPrimitiveType>(values: ArrayRef, is_nan: impl Fn(T::Native) -> bool, nan: T::Native) -> ArrayRef {
    let floats = values.as_primitive::<T>();
    if !floats.values().iter().fold(false, |any, value| any | is_nan(*value)) {
        return values;
    }
    Arc::new(floats.unary::<_, T>(|value| if is_nan(value) { nan } else { value }))
}
