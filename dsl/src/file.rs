//! The kinds of file that users write.

use serde_json::{Value, json};

use crate::read::{JsonSchema, Read};
use crate::{Project, flow::Flow};

/// A file's first key, which says what it is. Needs no valid YAML, so that a file with a syntax error is still known.
pub fn file_kind(text: &str) -> Option<&str> {
    let mut lines =
        text.trim_start_matches('\u{feff}').lines().map(|line| line.trim_start_matches(['{', ' ']).trim_end());
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(['#', '%']) && !line.starts_with("---"))?;
    Some(first.split_once(':')?.0.trim_matches(['"', '\'', ' ']))
}

pub fn is_flow(text: &str) -> bool {
    file_kind(text) == Some("flow")
}

/// The JSON Schema of a flow, and of every other kind of file, for editors.
pub fn flow_schema() -> Value {
    let kinds: [(&str, JsonSchema); _] = [("flow", Flow::schema()), ("project", Project::schema())];
    let any_kind = kinds.each_ref().map(|(key, _)| json!({"required": [key]}));
    let each_kind = kinds.map(|(key, schema)| json!({"if": {"required": [key]}, "then": schema}));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Thalweg",
        "type": "object",
        "anyOf": any_kind,
        "allOf": each_kind,
    })
}
