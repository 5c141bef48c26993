//! Keeps out the rows that a table's schema forbids although our types allow them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::OffsetBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int16Type;
use deltalake_core::kernel::{DataType, PrimitiveType, StructField};

use crate::value::text_at;
use crate::{Encoder, Error, Part, Refusal, Result};

/// A row, and why it cannot be held.
type Flaw = (usize, &'static str);

pub struct Rules {
    pub table: Arc<str>,
    /// One for each column of a batch.
    pub fields: Vec<StructField>,
    pub partition_by: Vec<usize>,
}

pub struct Screen {
    pub rules: Arc<Rules>,
    /// Takes the rows that pass.
    pub encoder: Option<Box<dyn Encoder>>,
}

impl Rules {
    fn refusals(&self, batch: &RecordBatch) -> Vec<Refusal> {
        let mut refused = Vec::new();
        for (column, (field, values)) in self.fields.iter().zip(batch.columns()).enumerate() {
            let mut found = flaws(values, field.data_type(), field.is_nullable());
            if let Some(text) = values.as_string_view_opt().filter(|_| self.partition_by.contains(&column)) {
                let reason =
                    "Delta reads an empty partition value as NULL; give it a value, or make it NULL with `nullif`";
                found.extend(
                    (0..text.len())
                        .filter(|&row| text.is_valid(row) && text.value(row).is_empty())
                        .map(|row| (row, reason)),
                );
            }
            refused.extend(found.into_iter().map(|(row, reason)| Refusal {
                row,
                column: Some(column),
                value: text_at(values, row),
                reason: reason.into(),
                place: None,
            }));
        }
        refused.sort_by_key(|refusal| refusal.row);
        refused.dedup_by_key(|refusal| refusal.row);
        refused
    }
}

fn flaws(values: &ArrayRef, ty: &DataType, is_nullable: bool) -> Vec<Flaw> {
    let mut found: Vec<Flaw> = match ty {
        DataType::Primitive(PrimitiveType::Byte) => {
            let numbers = values.as_primitive::<Int16Type>().values().iter().enumerate();
            let large = numbers.filter(|(_, number)| i8::try_from(**number).is_err());
            large.map(|(row, _)| (row, "overflow: Delta's byte holds -128 to 127")).collect()
        }
        DataType::Struct(fields) => {
            let parts = fields.fields().zip(values.as_struct().columns());
            parts.flat_map(|(field, part)| flaws(part, field.data_type(), field.is_nullable())).collect()
        }
        DataType::Array(ty) => {
            let list = values.as_list::<i32>();
            of_entries(list.offsets(), list.values(), ty.element_type(), ty.contains_null())
        }
        DataType::Map(ty) => {
            let map = values.as_map();
            let keys = of_entries(map.offsets(), map.keys(), ty.key_type(), false);
            [keys, of_entries(map.offsets(), map.values(), ty.value_type(), ty.value_contains_null())].concat()
        }
        _ => Vec::new(),
    };
    found.retain(|(row, _)| values.is_valid(*row));
    if !is_nullable && values.null_count() > 0 {
        let reason = "a value is missing where the table's schema says `not null`";
        found.extend((0..values.len()).filter(|&row| values.is_null(row)).map(|row| (row, reason)));
    }
    found
}

/// The flaws of a list's or a map's entries, by the rows that have them.
fn of_entries(offsets: &OffsetBuffer<i32>, entries: &ArrayRef, ty: &DataType, is_nullable: bool) -> Vec<Flaw> {
    let (first, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let row_of = |entry: usize| offsets.partition_point(|&start| start as usize <= first + entry) - 1;
    let found = flaws(&entries.slice(first, end - first), ty, is_nullable);
    found.into_iter().map(|(entry, reason)| (row_of(entry), reason)).collect()
}

impl Encoder for Screen {
    fn write(&mut self, batch: &RecordBatch) -> Result<Vec<Refusal>> {
        let mut refused = self.rules.refusals(batch);
        let Some(encoder) = &mut self.encoder else { return Ok(refused) };
        if refused.is_empty() {
            return encoder.write(batch);
        }
        let mut passes = vec![true; batch.num_rows()];
        refused.iter().for_each(|refusal| passes[refusal.row] = false);
        let rows: Vec<usize> = (0..passes.len()).filter(|&row| passes[row]).collect();
        let passed = filter_record_batch(batch, &BooleanArray::from(passes)).map_err(|cause| Error::Failed {
            action: "write",
            object: self.rules.table.clone(),
            cause: cause.to_string(),
        })?;
        refused
            .extend(encoder.write(&passed)?.into_iter().map(|refusal| Refusal { row: rows[refusal.row], ..refusal }));
        refused.sort_by_key(|refusal| refusal.row);
        Ok(refused)
    }

    fn finish(&mut self) -> Result<Part> {
        self.encoder.as_mut().map_or_else(|| Ok(Box::new(|| Ok(())) as Part), |encoder| encoder.finish())
    }
}
