//! The kinds of file that users write.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::read::{JsonSchema, Read, json_schema};
use crate::task::{Step, Task};
use crate::template::Template;
use crate::test::Test;
use crate::yaml::{self, Content};
use crate::{Code, Diagnostic, Document, Project, Span, flow::Flow};

/// A file's first key, which says what it is. Needs no valid YAML, so that a file with a syntax error is still known.
pub fn file_kind(text: &str) -> Option<&str> {
    let mut lines =
        text.trim_start_matches('\u{feff}').lines().map(|line| line.trim_start_matches(['{', ' ']).trim_end());
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(['#', '%']) && !line.starts_with("---"))?;
    Some(first.split_once(':')?.0.trim_matches(['"', '\'', ' ']))
}

/// The file's text with another name after its first key, and nothing else changed.
pub fn renamed(document: &Arc<Document>, name: &str) -> Result<String, Vec<Diagnostic>> {
    let mut diagnostics = Vec::new();
    let root = yaml::load(document, &mut diagnostics);
    let old = root.as_ref().and_then(|root| root.entries().first()).map(|(_, old)| old);
    let Some(old) = old.filter(|old| matches!(old.content, Content::Scalar(..))) else {
        let start = Span { document: document.clone(), range: 0..0 };
        diagnostics.push(Diagnostic::error(Code::MissingKey, &start, "a flow file starts with `flow: NAME`"));
        return Err(diagnostics);
    };
    let mut text = document.text.clone();
    text.replace_range(old.outer().range, serde_yaml::to_string(name).unwrap_or_default().trim_end());
    Ok(text)
}

/// The JSON Schema of a flow, and of every other kind of file, for editors.
pub fn flow_schema() -> Value {
    let catalog = json_schema!({"properties": {
        "catalog": {"description": "The version of the catalog's format.", "type": "integer"},
        "object": {"description": "Written by `thalweg import` and `thalweg sync`.", "type": "object"},
    }});
    let kinds: [(&str, JsonSchema); _] = [
        ("flow", Flow::schema()),
        ("task", Task::schema()),
        ("project", Project::schema()),
        ("test", Test::schema()),
        ("template", Template::schema()),
        ("catalog", catalog),
    ];
    // An empty file is offered the first keys.
    let any_kind = kinds
        .each_ref()
        .map(|(key, schema)| json!({"required": [key], "properties": {*key: schema.as_value()["properties"][key]}}));
    // A test names its flow under the key `flow`.
    let is_kind = |key| match key {
        "flow" => json!({"required": [key], "not": {"required": ["test"]}}),
        _ => json!({"required": [key]}),
    };
    let each_kind = kinds.map(|(key, schema)| json!({"if": is_kind(key), "then": schema}));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Thalweg",
        "type": "object",
        "anyOf": any_kind,
        "allOf": each_kind,
        "definitions": {"step": Step::schema()},
    })
}
