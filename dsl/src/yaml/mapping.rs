//! A mapping from the nodes within it.

use std::collections::{HashMap, HashSet};

use super::{Content, Entry, Node};
use crate::{Code, Diagnostic, Name, Span};

/// Pairs keys with values, drops repeated keys, and fills in what `<<` merges.
pub(super) fn mapping(children: Vec<Node>, diagnostics: &mut Vec<Diagnostic>) -> Content {
    let mut written: Vec<Entry> = Vec::with_capacity(children.len() / 2);
    let mut seen: HashMap<String, Span> = HashMap::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(mut value)) = (children.next(), children.next()) {
        let name = match &key.content {
            Content::Scalar(name, _) => Name { value: name.to_string(), span: key.span },
            Content::Flawed => return Content::Flawed,
            _ => {
                let error = Diagnostic::error(Code::Syntax, &key.head(), "a key must be a name");
                diagnostics.push(error.help("a value that starts with `{` or `[` needs quotes"));
                return Content::Flawed;
            }
        };
        if matches!(value.content, Content::Empty) {
            value.span = name.span.clone();
        }
        if let Some(first) = seen.get(&name.value) {
            let error = Diagnostic::error(Code::RepeatedKey, &name.span, format!("`{}` is given twice", name.value));
            diagnostics.push(error.related(first, "first given here").help("remove one, or join the two"));
        } else {
            seen.insert(name.value.clone(), name.span.clone());
            written.push((name, value));
        }
    }
    if !seen.contains_key("<<") {
        return Content::Mapping(written.into());
    }
    let mut taken: HashSet<String> = seen.into_keys().collect();
    let mut entries = Vec::new();
    for (name, value) in written {
        let merged = match &value.content {
            Content::Mapping(_) if name.value == "<<" => std::slice::from_ref(&value),
            Content::List(items) if name.value == "<<" && items.iter().all(|item| !item.entries().is_empty()) => items,
            _ => {
                entries.push((name, value));
                continue;
            }
        };
        let merged = merged.iter().flat_map(Node::entries);
        entries.extend(merged.filter(|(name, _)| taken.insert(name.value.clone())).cloned());
    }
    Content::Mapping(entries.into())
}
