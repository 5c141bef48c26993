//! Sorts values that are not whole numbers underneath, by their bytes in Arrow's row format.

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;
use arrow::row::{RowConverter, Rows, SortField};

use crate::Result;

/// The bytes of a key that fit in a `u128` beside its row's number.
const PACKED_BYTES: usize = 12;

/// The positions of the values in their order. No two may be equal.
pub fn order(values: ArrayRef, options: SortOptions) -> Result<Vec<u32>> {
    let converter = RowConverter::new(vec![SortField::new_with_options(values.data_type().clone(), options)])?;
    Ok(ascending(&converter.convert_columns(&[values])?))
}

/// The rows' numbers in the order of their bytes. Most are settled by the first bytes in which any rows differ.
fn ascending(keys: &Rows) -> Vec<u32> {
    let Some(first) = keys.iter().next() else { return Vec::new() };
    let mut differing = vec![0; first.data().len()];
    for key in keys {
        differing.truncate(key.data().len());
        differing.iter_mut().zip(key.data().iter().zip(first.data())).for_each(|(bits, (a, b))| *bits |= a ^ b);
    }
    let telling: Vec<usize> = (0..).filter(|at| differing.get(*at) != Some(&0)).take(PACKED_BYTES).collect();
    let pack = |(key, row): (arrow::row::Row, u32)| {
        let mut bytes = u128::from(row).to_be_bytes();
        bytes.iter_mut().zip(&telling).for_each(|(byte, at)| *byte = key.data().get(*at).copied().unwrap_or_default());
        u128::from_be_bytes(bytes)
    };
    let mut packed: Vec<u128> = keys.iter().zip(0..).map(pack).collect();
    packed.sort_unstable();
    for unsettled in packed.chunk_by_mut(|a, b| a >> u32::BITS == b >> u32::BITS).filter(|rows| rows.len() > 1) {
        unsettled.sort_unstable_by_key(|packed| keys.row(*packed as u32 as usize));
    }
    packed.into_iter().map(|packed| packed as u32).collect()
}
