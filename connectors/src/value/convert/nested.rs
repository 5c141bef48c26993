//! Lists, structs and maps. A fault in a part refuses the whole value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::filter;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use thalweg_dsl::Type;

use super::refuse_all;
use crate::types::to_arrow;
use crate::value::fault::Gaps;
use crate::value::fit::field_position;
use crate::value::{Converted, Fault, Reason, Rounding};

pub fn convert(values: &ArrayRef, from: &Type, to: &Type, rounding: Rounding) -> Converted {
    let mut parts = Parts { whole: values, rounding, faults: Vec::new() };
    match parts.rebuild(from, to) {
        Ok(rebuilt) => Converted { values: rebuilt, faults: parts.faults }.showing(values),
        Err(_) => refuse_all(values, to),
    }
}

struct Parts<'a> {
    whole: &'a ArrayRef,
    rounding: Rounding,
    /// By the rows of the whole.
    faults: Vec<Fault>,
}

impl Parts<'_> {
    fn rebuild(&mut self, from: &Type, to: &Type) -> Result<ArrayRef, ArrowError> {
        let whole = self.whole;
        Ok(match (from, to, to_arrow(to)) {
            (_, Type::List(item), DataType::List(field)) => {
                let list = whole.as_list::<i32>();
                let (offsets, items) = from_zero(list.offsets(), list.values());
                let items = self.convert(&items, item, |at| row_of(&offsets, at));
                Arc::new(ListArray::try_new(field, offsets, items, self.nulls())?)
            }
            (Type::Struct(from), Type::Struct(to), DataType::Struct(fields)) => {
                let columns =
                    to.iter().enumerate().map(|(near, field)| match field_position(from, &field.name, near) {
                        Some(at) => self.convert(whole.as_struct().column(at), &field.ty, |row| row),
                        None => new_null_array(&to_arrow(&field.ty), whole.len()),
                    });
                let columns = columns.collect();
                Arc::new(StructArray::try_new_with_length(fields, columns, self.nulls(), whole.len())?)
            }
            (_, Type::Map(key, value), DataType::Map(field, _)) => {
                let map = whole.as_map();
                let ((offsets, keys), (_, values)) =
                    (from_zero(map.offsets(), map.keys()), from_zero(map.offsets(), map.values()));
                let keys = self.convert(&keys, key, |at| row_of(&offsets, at));
                let values = self.convert(&values, value, |at| row_of(&offsets, at));
                let (offsets, columns) = self.without_null_keys(offsets, keys, values)?;
                let DataType::Struct(pair) = field.data_type() else { return Err(mismatch()) };
                let entries = StructArray::try_new(pair.clone(), columns, None)?;
                Arc::new(MapArray::try_new(field, offsets, entries, self.nulls(), false)?)
            }
            _ => return Err(mismatch()),
        })
    }

    fn convert(&mut self, part: &ArrayRef, to: &Type, row_of: impl Fn(usize) -> usize) -> ArrayRef {
        let Converted { values, faults } = super::convert(part, to, self.rounding);
        self.faults.extend(faults.into_iter().map(|fault| Fault { row: row_of(fault.row), ..fault }));
        values
    }

    /// Arrow allows no NULL key, not even in a map that is NULL itself.
    fn without_null_keys(
        &mut self,
        offsets: OffsetBuffer<i32>,
        keys: ArrayRef,
        values: ArrayRef,
    ) -> Result<(OffsetBuffer<i32>, Vec<ArrayRef>), ArrowError> {
        let Some(nulls) = keys.nulls().filter(|nulls| nulls.null_count() > 0) else {
            return Ok((offsets, vec![keys, values]));
        };
        let lacking = (0..keys.len()).filter(|at| nulls.is_null(*at));
        self.faults.extend(lacking.map(|at| Fault { row: row_of(&offsets, at), value: None, reason: Reason::NullKey }));
        let lengths =
            offsets.windows(2).map(|ends| (ends[0]..ends[1]).filter(|at| nulls.is_valid(*at as usize)).count());
        let kept = BooleanArray::new(nulls.inner().clone(), None);
        Ok((OffsetBuffer::from_lengths(lengths), vec![filter(&keys, &kept)?, filter(&values, &kept)?]))
    }

    /// Keeps the first fault of each row that is not NULL, and gives the NULLs that result.
    fn nulls(&mut self) -> Option<NullBuffer> {
        self.faults.retain(|fault| self.whole.is_valid(fault.row));
        self.faults.sort_by_key(|fault| fault.row);
        self.faults.dedup_by_key(|fault| fault.row);
        let mut gaps = Gaps::new(self.whole.len());
        self.faults.iter().for_each(|fault| gaps.null(fault.row));
        gaps.nulls(self.whole.nulls())
    }
}

/// Only the entries that a sliced array uses.
fn from_zero(offsets: &OffsetBuffer<i32>, entries: &ArrayRef) -> (OffsetBuffer<i32>, ArrayRef) {
    let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let offsets = if first == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) };
    (offsets, entries.slice(first, last - first))
}

fn row_of(offsets: &[i32], entry: usize) -> usize {
    offsets.partition_point(|start| *start as usize <= entry) - 1
}

fn mismatch() -> ArrowError {
    ArrowError::CastError("the types are not nested in the same way".into())
}
