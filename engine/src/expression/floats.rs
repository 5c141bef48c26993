//! One NaN and one zero. Arrow compares floats by their bits, so it would tell NaNs apart, put one with a sign before all
//! numbers, and take -0 for less than 0.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, make_array};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use thalweg_connectors::widest;

/// For values that come from outside or from a calculation: `inf - inf` has a sign on most processors.
pub fn plain_nans(values: ArrayRef) -> ArrayRef {
    replaced(&values, f64::is_nan, f32::NAN).unwrap_or(values)
}

/// For values that are about to be compared.
pub fn plain_zeros(values: &ArrayRef) -> ArrayRef {
    replaced(values, |value| value == 0.0 && value.is_sign_negative(), 0.0).unwrap_or_else(|| values.clone())
}

/// `None` if no value is odd, however deeply it is nested.
fn replaced(values: &ArrayRef, is_odd: impl Fn(f64) -> bool + Copy, plain: f32) -> Option<ArrayRef> {
    match values.data_type() {
        DataType::Float32 => flat::<Float32Type>(values, |value| is_odd(value.into()), plain),
        DataType::Float64 => flat::<Float64Type>(values, is_odd, plain.into()),
        nested if nested.is_nested() => {
            let data = values.to_data();
            let (mut children, mut is_changed) = (data.child_data().to_vec(), false);
            for child in &mut children {
                if let Some(values) = replaced(&make_array(child.clone()), is_odd, plain) {
                    (*child, is_changed) = (values.to_data(), true);
                }
            }
            is_changed.then(|| data.into_builder().child_data(children).build())?.ok().map(make_array)
        }
        _ => None,
    }
}

fn flat<T: ArrowPrimitiveType>(
    values: &ArrayRef,
    is_odd: impl Fn(T::Native) -> bool,
    plain: T::Native,
) -> Option<ArrayRef> {
    let floats = values.as_primitive::<T>();
    let any = widest(
        #[inline(always)]
        || floats.values().iter().fold(false, |any, value| any | is_odd(*value)),
    );
    any.then(|| Arc::new(floats.unary::<_, T>(|value| if is_odd(value) { plain } else { value })) as ArrayRef)
}
