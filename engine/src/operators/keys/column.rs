//! The three forms that a key's columns are brought into, whatever their types.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, Int64Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use arrow::row::{RowConverter, SortField};

use crate::Result;
use crate::expression::floats::plain_zeros;

/// A view holds up to so many bytes itself.
pub const INLINE: usize = 12;

pub struct Column {
    pub values: Values,
    /// Only if some value is NULL.
    pub known: Option<NullBuffer>,
}

pub enum Values {
    Narrow(ScalarBuffer<i64>),
    Wide(ScalarBuffer<i128>),
    Bytes(BinaryViewArray),
}

impl Column {
    pub fn all(columns: &[ArrayRef]) -> Result<Vec<Self>> {
        let known = |column: &ArrayRef| column.logical_nulls().filter(|known| known.null_count() > 0);
        columns.iter().map(|column| Ok(Self { values: Values::new(column)?, known: known(column) })).collect()
    }

    /// The row's value, if it lies outside its view.
    #[inline]
    pub fn long_value(&self, row: usize) -> Option<&[u8]> {
        let Values::Bytes(values) = &self.values else { return None };
        let is_known = self.known.as_ref().is_none_or(|known| known.is_valid(row));
        (length(values.views()[row] as u64) > INLINE && is_known).then(|| values.value(row))
    }
}

/// From the first word of a view.
pub fn length(word: u64) -> usize {
    word as u32 as usize
}

impl Values {
    fn new(column: &ArrayRef) -> Result<Self> {
        if let Some(numbers) = whole_numbers(column)? {
            return Ok(Self::Narrow(numbers.values().clone()));
        }
        Ok(match column.data_type() {
            DataType::Boolean => Self::Narrow(column.as_boolean().values().iter().map(i64::from).collect()),
            DataType::Float32 | DataType::Float64 => {
                let floats = plain_zeros(&cast(column, &DataType::Float64)?);
                Self::Narrow(floats.as_primitive::<Float64Type>().values().inner().clone().into())
            }
            DataType::Decimal128(..) => Self::Wide(column.as_primitive::<Decimal128Type>().values().clone()),
            DataType::Utf8View => Self::Bytes(column.as_string_view().clone().to_binary_view()),
            DataType::BinaryView => Self::Bytes(column.as_binary_view().clone()),
            other => {
                let converter = RowConverter::new(vec![SortField::new(other.clone())])?;
                Self::Bytes(BinaryViewArray::from_iter_values(&converter.convert_columns(&[plain_zeros(column)])?))
            }
        })
    }
}

/// Values that are whole numbers underneath, as those numbers.
pub fn whole_numbers(values: &ArrayRef) -> Result<Option<Int64Array>> {
    use DataType::{Date32, Int16, Int32, Int64, Time64, Timestamp};
    let numbers = match values.data_type() {
        // A cast that cannot fail still checks each value, and is several times slower.
        Int32 | Date32 => {
            let data = values.to_data();
            let narrow = &data.buffer::<i32>(0)[..values.len()];
            Int64Array::new(narrow.iter().copied().map(i64::from).collect(), values.nulls().cloned())
        }
        Int16 | Int64 | Time64(_) | Timestamp(..) => cast(values, &Int64)?.as_primitive::<Int64Type>().clone(),
        _ => return Ok(None),
    };
    Ok(Some(numbers))
}
