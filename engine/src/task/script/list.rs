//! The lists that only scripts make, for `for_each`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use thalweg_connectors::types::to_arrow;
use thalweg_dsl::Type;

use super::Host;
use crate::expression::Expression;
use crate::{Error, Result};

pub const MAX_ITEMS: usize = 1_000_000;

/// The whole numbers from one end to the other.
pub fn series(host: &Arc<Host>, ends: Vec<Expression>) -> Expression {
    host.effect(ends, Type::List(Type::BigInt.into()), |_, ends| {
        let end = |index: usize| ends[index].as_ref()?.parse::<i64>().ok();
        let numbers = end(0).zip(end(1)).into_iter().flat_map(|(first, last)| first..=last);
        match Int64Array::from_iter_values(numbers.take(MAX_ITEMS + 1).collect::<Vec<_>>()) {
            numbers if numbers.len() > MAX_ITEMS => Err(too_many("generate_series")),
            numbers => list_of(Arc::new(numbers), Type::BigInt),
        }
    })
}

pub fn list_of(items: ArrayRef, ty: Type) -> Result<ArrayRef> {
    let DataType::List(item) = to_arrow(&Type::List(ty.into())) else { return Ok(items) };
    Ok(Arc::new(ListArray::try_new(item, OffsetBuffer::from_lengths([items.len()]), items, None)?))
}

pub fn too_many(function: &str) -> Error {
    Error::Failed { what: format!("`{function}`"), cause: format!("it gives more than {MAX_ITEMS} items; use a flow") }
}
