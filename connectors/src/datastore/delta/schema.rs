//! Delta's types and ours.

use std::sync::Arc;

use deltalake_core::kernel::{
    Action, ArrayType, DataType, MapType, MetadataValue, PrimitiveType, Snapshot, StructField, StructType, new_metadata,
};
use serde_json::json;
use thalweg_dsl::{Column, Type};

use super::{features, mismatch};
use crate::Result;
use crate::datastore::{Object, ObjectColumn};

/// Delta has no primary keys, so a table that we make names its key in this property, as a JSON array.
const KEY: &str = "thalweg.key.v1";
/// Where Spark notes that a string is a `varchar(n)`.
const LENGTH: &str = "__CHAR_VARCHAR_TYPE_STRING";

pub fn describe(name: &str, table: &Arc<str>, snapshot: &Snapshot) -> Result<Object> {
    let described = |field: &StructField| {
        let Column { name, ty, not_null } = column(table, field)?;
        let label = text_of(field, "comment").map(String::from);
        Ok(ObjectColumn { not_null, label, ..ObjectColumn::new(name, ty, field.data_type().to_string()) })
    };
    let (schema, metadata) = (snapshot.schema(), snapshot.metadata());
    let key: Option<Vec<String>> = features::property(snapshot, KEY).and_then(|key| serde_json::from_str(key).ok());
    let mut object = Object {
        name: name.into(),
        label: metadata.description().map(String::from),
        identity: Some(metadata.id().to_owned()),
        key: key.filter(|key| key.iter().all(|name| schema.field(name).is_some())).unwrap_or_default(),
        columns: schema.fields().map(described).collect::<Result<_>>()?,
        ..Object::default()
    };
    object.set_partition_by(metadata.partition_columns());
    Ok(object)
}

pub fn column(table: &Arc<str>, field: &StructField) -> Result<Column> {
    let declared = text_of(field, LENGTH).and_then(|ty| match ty.parse() {
        Ok(Type::Varchar(length) | Type::Char(length)) => Some(Type::Varchar(length)),
        _ => None,
    });
    let ty = declared.or_else(|| ours(field.data_type())).ok_or_else(|| {
        let cause = format!("the column `{}` has the type {}, which cannot be read", field.name(), field.data_type());
        mismatch(table, cause, "use a copy of the table without it")
    })?;
    Ok(Column { name: field.name().clone(), ty, not_null: !field.is_nullable() })
}

pub fn partition_columns(table: &Arc<str>, snapshot: &Snapshot) -> Result<Vec<Column>> {
    let schema = snapshot.schema();
    let fields = snapshot.metadata().partition_columns().iter().filter_map(|name| schema.field(name));
    fields.map(|field| column(table, field)).collect()
}

/// The columns, and the fields of the structs within them.
pub fn all_fields(schema: &StructType) -> Vec<&StructField> {
    let inner = all_types(schema).into_iter().filter_map(|ty| match ty {
        DataType::Struct(fields) => Some(fields.fields()),
        _ => None,
    });
    schema.fields().chain(inner.flatten()).collect()
}

fn all_types(schema: &StructType) -> Vec<&DataType> {
    let (mut all, mut next): (Vec<&DataType>, usize) = (schema.fields().map(StructField::data_type).collect(), 0);
    while let Some(&ty) = all.get(next) {
        match ty {
            DataType::Array(list) => all.push(list.element_type()),
            DataType::Map(map) => all.extend([map.key_type(), map.value_type()]),
            DataType::Struct(fields) => all.extend(fields.fields().map(StructField::data_type)),
            _ => {}
        }
        next += 1;
    }
    all
}

fn text_of<'a>(field: &'a StructField, key: &str) -> Option<&'a str> {
    if let MetadataValue::String(text) = field.metadata().get(key)? { Some(text) } else { None }
}

fn ours(ty: &DataType) -> Option<Type> {
    use PrimitiveType as P;
    Some(match ty {
        DataType::Primitive(primitive) => match primitive {
            P::Boolean => Type::Boolean,
            P::Byte | P::Short => Type::SmallInt,
            P::Integer => Type::Int,
            P::Long => Type::BigInt,
            P::Decimal(decimal) => Type::Decimal { precision: decimal.precision(), scale: decimal.scale() },
            P::Float => Type::Real,
            P::Double => Type::Double,
            P::String => Type::Text,
            P::Binary => Type::Binary,
            P::Date => Type::Date,
            P::Timestamp => Type::TimestampTz,
            P::TimestampNtz => Type::Timestamp,
            _ => return None,
        },
        DataType::Array(list) => Type::List(Box::new(ours(list.element_type())?)),
        DataType::Map(map) => Type::Map(Box::new(ours(map.key_type())?), Box::new(ours(map.value_type())?)),
        DataType::Struct(fields) => {
            let columns = fields.fields().map(|field| Some(Column::new(field.name(), ours(field.data_type())?)));
            Type::Struct(columns.collect::<Option<_>>()?)
        }
        DataType::Variant(_) => return None,
    })
}

pub fn theirs(ty: &Type) -> Option<DataType> {
    Some(match ty {
        Type::Boolean => DataType::BOOLEAN,
        Type::SmallInt => DataType::SHORT,
        Type::Int => DataType::INTEGER,
        Type::BigInt => DataType::LONG,
        Type::Decimal { precision, scale } => DataType::decimal(*precision, *scale).ok()?,
        Type::Real => DataType::FLOAT,
        Type::Double => DataType::DOUBLE,
        Type::Text | Type::Varchar(_) | Type::Numc(_) | Type::Char(_) => DataType::STRING,
        Type::Binary => DataType::BINARY,
        Type::Date | Type::Dats => DataType::DATE,
        Type::Timestamp => DataType::TIMESTAMP_NTZ,
        Type::TimestampTz => DataType::TIMESTAMP,
        Type::Time | Type::Tims | Type::Interval => return None,
        Type::List(item) => ArrayType::new(theirs(item)?, true).into(),
        Type::Map(key, value) => MapType::new(theirs(key)?, theirs(value)?, true).into(),
        Type::Struct(columns) => {
            let fields = columns.iter().map(|column| Some(StructField::new(&column.name, theirs(&column.ty)?, true)));
            StructType::try_new(fields.collect::<Option<Vec<_>>>()?).ok()?.into()
        }
    })
}

/// The schema of a table that is yet to be made.
pub fn of_new_table(table: &Arc<str>, object: &Object) -> Result<StructType> {
    let field = |ObjectColumn { name, ty, not_null, .. }: &ObjectColumn| {
        let fix = match ty {
            Type::Decimal { .. } => "cast it to a decimal of at most 38 digits, or to text",
            _ => "cast it to text",
        };
        let refusal = || mismatch(table, format!("`{name}` is {ty}, which Delta cannot hold"), fix);
        Ok(StructField::new(name, theirs(ty).ok_or_else(refusal)?, !not_null))
    };
    let fields = object.columns.iter().map(field).collect::<Result<Vec<_>>>()?;
    StructType::try_new(fields).map_err(|cause| mismatch(table, cause.to_string(), "rename the column"))
}

/// What makes a table, with the oldest protocol that has its types.
pub fn creation(table: &Arc<str>, object: &Object, schema: &StructType) -> Result<Vec<Action>> {
    let protocol = if all_types(schema).contains(&&DataType::TIMESTAMP_NTZ) {
        let features = ["timestampNtz"];
        json!({"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features})
    } else {
        json!({"minReaderVersion": 1, "minWriterVersion": 2})
    };
    let key = (!object.key.is_empty()).then(|| (KEY, json!(object.key)));
    let actions = new_metadata(schema, object.partition_by(), key)
        .and_then(|metadata| Ok(vec![Action::Protocol(serde_json::from_value(protocol)?), Action::Metadata(metadata)]));
    actions.map_err(|cause| mismatch(table, cause.to_string(), "change the table's columns"))
}
