//! Decodes one top-level column. Leaves that the `parquet` crate would read inexactly are read raw, and restored here.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, StringViewArray, StringViewBuilder, make_array, new_empty_array,
};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};

use super::calendar::{self, Calendars};
use crate::format::stored::with_children;

/// What a leaf needs after decoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leaf {
    AsItIs,
    /// The crate would wrap at the year 2262, or cut nanoseconds.
    Int96 {
        julian: bool,
    },
    Uuid,
    /// Dates and timestamps, if any, are in Spark's old calendar.
    Julian,
    /// The crate would drop its months.
    Interval,
}

pub struct Decoder {
    /// Among the file's leaf columns.
    pub leaves: Range<usize>,
    pub levels: FieldLevels,
    /// What the crate gives.
    pub field: Field,
    pub restored_type: DataType,
    pub kinds: Vec<Leaf>,
}

impl Decoder {
    /// Advances `leaf` past the column. The error names a type that cannot be read.
    pub fn new(node: &TypePtr, leaf: &mut usize, calendars: Calendars) -> Result<Self, String> {
        let mut kinds = Vec::new();
        let raw = raw_node(node, calendars, &mut kinds);
        let leaves = *leaf..*leaf + kinds.len();
        *leaf = leaves.end;
        if kinds.contains(&Leaf::Interval) {
            return Err("INTERVAL".into());
        }
        let decoder = || {
            let schema = SchemaDescriptor::new(Arc::new(Node::group_type_builder("").with_fields(vec![raw?]).build()?));
            let plain = parquet_to_arrow_schema(&schema, None)?;
            let field = with_views(plain.fields().first().ok_or(ParquetError::General("an empty group".into()))?);
            let hint = Fields::from([field.clone()]);
            let levels = parquet_to_arrow_field_levels(&schema, ProjectionMask::all(), Some(&hint))?;
            let restored_type = restore(new_empty_array(field.data_type()), &mut kinds.iter())?.data_type().clone();
            Ok(Self { leaves, levels, field: Arc::unwrap_or_clone(field), restored_type, kinds })
        };
        decoder().map_err(|cause: ParquetError| format!("({cause})"))
    }

    pub fn restore(&self, array: ArrayRef) -> Result<ArrayRef> {
        if self.kinds.iter().all(|kind| *kind == Leaf::AsItIs) {
            Ok(array)
        } else {
            restore(array, &mut self.kinds.iter())
        }
    }
}

/// The column as the crate is to see it. Adds to `kinds` for every leaf, even after an error.
fn raw_node(node: &TypePtr, calendars: Calendars, kinds: &mut Vec<Leaf>) -> Result<TypePtr> {
    let info = node.get_basic_info();
    if let Node::GroupType { fields, .. } = &**node {
        let fields: Vec<_> = fields.iter().map(|field| raw_node(field, calendars, kinds)).collect();
        let fields = fields.into_iter().collect::<Result<_>>()?;
        return Ok(Arc::new(Node::GroupType { basic_info: info.clone(), fields }));
    }
    let retyped = |physical| Node::primitive_type_builder(node.name(), physical).with_repetition(info.repetition());
    let (kind, raw) = match (node.get_physical_type(), info.converted_type(), info.logical_type_ref()) {
        (Physical::INT96, ..) => (
            Leaf::Int96 { julian: calendars.julian_int96 },
            Some(retyped(Physical::FIXED_LEN_BYTE_ARRAY).with_length(12)),
        ),
        // Only what is marked as a string is checked to be UTF-8.
        (Physical::BYTE_ARRAY, ConvertedType::JSON | ConvertedType::ENUM, _) => {
            (Leaf::AsItIs, Some(retyped(Physical::BYTE_ARRAY).with_converted_type(ConvertedType::UTF8)))
        }
        (_, ConvertedType::INTERVAL, _) => (Leaf::Interval, None),
        (_, _, Some(LogicalType::Uuid)) => (Leaf::Uuid, None),
        _ if calendars.julian => (Leaf::Julian, None),
        _ => (Leaf::AsItIs, None),
    };
    kinds.push(kind);
    raw.map_or(Ok(node.clone()), |raw| raw.build().map(Arc::new))
}

fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        other => with_children(other, with_views),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

fn restore(array: ArrayRef, kinds: &mut slice::Iter<Leaf>) -> Result<ArrayRef> {
    if !array.data_type().is_nested() {
        return Ok(match kinds.next() {
            Some(Leaf::Int96 { julian }) => calendar::int96(array.as_fixed_size_binary(), *julian)?,
            Some(Leaf::Uuid) => Arc::new(uuids(array.as_fixed_size_binary())),
            Some(Leaf::Julian) => calendar::from_julian(array),
            _ => array,
        });
    }
    let data = array.to_data();
    let children = data.child_data().iter().map(|child| Ok(restore(make_array(child.clone()), kinds)?.to_data()));
    let children = children.collect::<Result<Vec<_>>>()?;
    let mut types = children.iter().map(|child| child.data_type().clone());
    let data_type = with_children(data.data_type(), |field| {
        Arc::new(Field::clone(field).with_data_type(types.next().unwrap_or(DataType::Null)))
    });
    Ok(make_array(data.into_builder().data_type(data_type).child_data(children).build()?))
}

fn uuids(raw: &FixedSizeBinaryArray) -> StringViewArray {
    let mut text = StringViewBuilder::with_capacity(raw.len());
    let mut buffer = uuid::Uuid::encode_buffer();
    for bytes in raw {
        let uuid = bytes.and_then(|bytes| uuid::Uuid::from_slice(bytes).ok());
        text.append_option(uuid.map(|uuid| &*uuid.hyphenated().encode_lower(&mut buffer)));
    }
    text.finish()
}
