//! The one Arrow type that holds each type of the language.

use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, IntervalUnit, Schema, SchemaRef, TimeUnit};
use thalweg_dsl::{Column, Type};

pub const UTC: &str = "UTC";

pub fn to_arrow(ty: &Type) -> DataType {
    match ty {
        Type::Boolean => DataType::Boolean,
        Type::SmallInt => DataType::Int16,
        Type::Int => DataType::Int32,
        Type::BigInt => DataType::Int64,
        Type::Decimal { precision, scale } if *precision <= DECIMAL128_MAX_PRECISION => {
            DataType::Decimal128(*precision, *scale as i8)
        }
        Type::Decimal { precision, scale } => DataType::Decimal256(*precision, *scale as i8),
        Type::Real => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Text | Type::Varchar(_) | Type::Numc(_) | Type::Char(_) => DataType::Utf8View,
        Type::Binary => DataType::BinaryView,
        Type::Date | Type::Dats => DataType::Date32,
        Type::Time | Type::Tims => DataType::Time64(TimeUnit::Microsecond),
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        Type::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
        Type::List(item) => DataType::new_list(to_arrow(item), true),
        Type::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        Type::Map(key, value) => {
            let pair = vec![Field::new("key", to_arrow(key), false), Field::new("value", to_arrow(value), true)];
            DataType::Map(Arc::new(Field::new_struct("entries", pair, false)), false)
        }
    }
}

/// The type that stands for an Arrow type from elsewhere, if any does.
pub fn from_arrow(data_type: &DataType) -> Option<Type> {
    use DataType as A;
    Some(match data_type {
        A::Boolean => Type::Boolean,
        A::Int8 | A::UInt8 | A::Int16 => Type::SmallInt,
        A::UInt16 | A::Int32 => Type::Int,
        A::UInt32 | A::Int64 => Type::BigInt,
        A::UInt64 => Type::Decimal { precision: 20, scale: 0 },
        A::Decimal32(precision, scale)
        | A::Decimal64(precision, scale)
        | A::Decimal128(precision, scale)
        | A::Decimal256(precision, scale) => Type::Decimal { precision: *precision, scale: (*scale).try_into().ok()? },
        A::Float16 | A::Float32 => Type::Real,
        A::Float64 => Type::Double,
        A::Null | A::Utf8 | A::LargeUtf8 | A::Utf8View => Type::Text,
        A::Binary | A::LargeBinary | A::BinaryView | A::FixedSizeBinary(_) => Type::Binary,
        A::Date32 | A::Date64 => Type::Date,
        A::Time32(_) | A::Time64(_) => Type::Time,
        A::Timestamp(_, None) => Type::Timestamp,
        A::Timestamp(_, Some(_)) => Type::TimestampTz,
        A::Interval(_) | A::Duration(_) => Type::Interval,
        A::Dictionary(_, values) => from_arrow(values)?,
        A::RunEndEncoded(_, values) => from_arrow(values.data_type())?,
        A::List(item) | A::LargeList(item) | A::FixedSizeList(item, _) | A::ListView(item) | A::LargeListView(item) => {
            Type::List(Box::new(from_arrow(item.data_type())?))
        }
        A::Struct(fields) => {
            let columns = fields.iter().map(|field| Some(Column::new(field.name(), from_arrow(field.data_type())?)));
            Type::Struct(columns.collect::<Option<_>>()?)
        }
        A::Map(entries, _) => {
            let Type::Struct(pair) = from_arrow(entries.data_type())? else { return None };
            let [key, value] = <[Column; 2]>::try_from(pair).ok()?;
            Type::Map(Box::new(key.ty), Box::new(value.ty))
        }
        _ => return None,
    })
}

/// Every field is nullable, since a refused value is NULL until its row is set aside.
pub fn field(column: &Column) -> Field {
    Field::new(&column.name, to_arrow(&column.ty), true)
}

pub fn schema<'a>(columns: impl IntoIterator<Item = &'a Column>) -> SchemaRef {
    Arc::new(Schema::new(columns.into_iter().map(field).collect::<Vec<_>>()))
}
