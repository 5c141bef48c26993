//! What a Parquet or Arrow file keeps of its key-value metadata when its rows change.

use serde_json::Value;

/// The value without what new rows make untrue: how another writer stored its values, and what GeoParquet sums up of them.
pub fn inherited(key: &str, value: &str) -> Option<String> {
    if key.starts_with("org.apache.spark.") || ["ARROW:schema", "parquet.avro.schema", "avro.schema"].contains(&key) {
        return None;
    }
    let geo = Some(value).filter(|_| key == "geo").and_then(|text| serde_json::from_str::<Value>(text).ok());
    let Some(mut geo) = geo else { return Some(value.to_owned()) };
    if let Some(columns) = geo.get_mut("columns").and_then(Value::as_object_mut) {
        for column in columns.values_mut().filter_map(Value::as_object_mut) {
            column.remove("bbox");
            column.insert("geometry_types".to_owned(), Value::Array(Vec::new()));
        }
    }
    Some(geo.to_string())
}
