//! What rows take in memory. Arrow's own figures count whole buffers, of which a slice or a view uses only a part.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, ListArray, MapArray, RecordBatch, make_array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{ByteViewType, DataType};

use super::lanes;
use crate::Result;

/// The bytes that these rows would take in buffers of their own.
pub fn bytes(rows: &RecordBatch) -> usize {
    rows.columns().iter().map(of_column).sum()
}

fn of_column(column: &ArrayRef) -> usize {
    match column.data_type() {
        DataType::Utf8View => of_views(column.as_string_view()),
        DataType::BinaryView => of_views(column.as_binary_view()),
        DataType::Struct(_) => column.as_struct().columns().iter().map(of_column).sum(),
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            let [start, end] = [0, lists.len()].map(|list| lists.value_offsets()[list] as usize);
            lists.len() * size_of::<i32>() + of_column(&lists.values().slice(start, end - start))
        }
        other => other.primitive_width().map_or_else(|| column.get_buffer_memory_size(), |width| width * column.len()),
    }
}

fn of_views<T: ByteViewType>(views: &GenericByteViewArray<T>) -> usize {
    let long = if views.data_buffers().is_empty() { 0 } else { views.total_buffer_bytes_used() };
    views.len() * size_of::<u128>() + long
}

/// The same values in buffers of their own: a view otherwise keeps all the text alive that it was picked from.
pub fn compact(column: &ArrayRef) -> ArrayRef {
    fn views<T: ByteViewType>(views: &GenericByteViewArray<T>) -> ArrayRef {
        let is_snug = views.get_buffer_memory_size() <= of_views(views) / 16 * 17;
        Arc::new(if is_snug { views.clone() } else { views.gc() })
    }
    match column.data_type() {
        DataType::Utf8View => views(column.as_string_view()),
        DataType::BinaryView => views(column.as_binary_view()),
        DataType::List(item) => {
            let lists = column.as_list::<i32>();
            let (offsets, items) = compact_items(lists.offsets(), lists.values().as_ref());
            let own = ListArray::try_new(item.clone(), offsets, items, lists.nulls().cloned());
            own.map_or_else(|_| column.clone(), |own| Arc::new(own) as ArrayRef)
        }
        DataType::Map(entry, sorted) => {
            let maps = column.as_map();
            let (offsets, entries) = compact_items(maps.offsets(), maps.entries());
            let entries = entries.as_struct().clone();
            let own = MapArray::try_new(entry.clone(), offsets, entries, maps.nulls().cloned(), *sorted);
            own.map_or_else(|_| column.clone(), |own| Arc::new(own) as ArrayRef)
        }
        nested if nested.is_nested() => {
            let data = column.to_data();
            let children =
                data.child_data().iter().map(|child| compact(&make_array(child.clone())).to_data()).collect();
            data.into_builder().child_data(children).build().map_or_else(|_| column.clone(), make_array)
        }
        _ => column.clone(),
    }
}

/// A slice of lists or maps still has the items of all rows that it was cut from.
fn compact_items(offsets: &OffsetBuffer<i32>, items: &dyn Array) -> (OffsetBuffer<i32>, ArrayRef) {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let own = if start == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) };
    (own, compact(&items.slice(start, end - start)))
}

/// The same rows, each column [`compact`].
pub fn compacted(rows: &RecordBatch) -> Result<RecordBatch> {
    lanes::batch(rows.schema_ref(), rows.columns().iter().map(compact).collect(), rows.num_rows())
}
