//! pandas takes text and bytes as views only in a column of their own, so those within nested ones are copied.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};
use arrow::error::ArrowError;

pub fn schema(own: &Schema) -> SchemaRef {
    let column = |field: &FieldRef| if field.data_type().is_nested() { without_views(field) } else { field.clone() };
    Arc::new(Schema::new(own.fields().iter().map(column).collect::<Fields>()))
}

pub fn batch(own: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = own.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    let count = RecordBatchOptions::new().with_row_count(Some(own.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &count)
}

fn without_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::List(item) => DataType::List(without_views(item)),
        DataType::Map(entries, sorted) => DataType::Map(without_views(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(without_views).collect()),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
