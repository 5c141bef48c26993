//! What a service says went wrong, in full: administrators search their log by its details.

use serde_json::Value;

use super::element::Element;

/// The root of an XML reply, or else what the reply is.
pub fn document(text: &str, root: &str) -> Result<Element, String> {
    match Element::parse(text) {
        Ok(element) if element.name == root => Ok(element),
        Ok(element) => {
            Err(explain(text).unwrap_or_else(|| format!("the reply is `<{}>`, not `<{root}>`", element.name)))
        }
        Err(cause) => Err(explain(text).unwrap_or_else(|| format!("the reply is not XML: {cause}"))),
    }
}

/// The message, then a line for everything else. `None` unless the body is an OData error, in JSON or XML.
pub fn explain(body: &str) -> Option<String> {
    let mut entries = Vec::new();
    match serde_json::from_str::<Value>(body) {
        Ok(whole) => from_json("", whole.get("error").or(whole.get("odata.error")).unwrap_or(&whole), &mut entries),
        Err(_) => from_xml(&Element::parse(body).ok().filter(|root| root.name == "error")?, &mut entries),
    }
    let mut take = |wanted| entries.iter().position(|(name, _)| name == wanted).map(|at| entries.remove(at).1);
    let message = take("message")?;
    let head = take("code").map_or(message.clone(), |code| format!("{message} ({code})"));
    Some(entries.iter().fold(head, |lines, (name, value)| format!("{lines}\n  {name}: {value}")))
}

/// Each detail becomes one entry.
fn detail(parts: Vec<(String, String)>) -> (String, String) {
    let parts: Vec<String> = parts.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    ("detail".to_owned(), parts.join(", "))
}

fn from_json(name: &str, value: &Value, entries: &mut Vec<(String, String)>) {
    match value {
        Value::Object(members) if name == "message" && members.contains_key("value") => {
            from_json(name, &members["value"], entries);
        }
        Value::Object(members) => {
            // The error's own code and message come before those of its parts.
            let (parts, own): (Vec<_>, Vec<_>) =
                members.iter().partition(|(name, value)| *name != "message" && value.is_object());
            own.into_iter().chain(parts).for_each(|(name, value)| from_json(name, value, entries));
        }
        Value::Array(items) => entries.extend(items.iter().map(|item| {
            let mut parts = Vec::new();
            from_json(name, item, &mut parts);
            detail(parts)
        })),
        Value::Null => {}
        Value::String(text) => entries.extend((!text.is_empty()).then(|| (name.to_owned(), text.clone()))),
        other => entries.push((name.to_owned(), other.to_string())),
    }
}

fn from_xml(element: &Element, entries: &mut Vec<(String, String)>) {
    for child in &element.children {
        if child.name == "errordetail" {
            let mut parts = Vec::new();
            from_xml(child, &mut parts);
            entries.push(detail(parts));
        } else if child.text.trim().is_empty() {
            from_xml(child, entries);
        } else {
            entries.push((child.name.clone(), child.text.trim().to_owned()));
        }
    }
}
