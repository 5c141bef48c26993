//! A file with only some of its values, for a machine that must not see the others.

use std::collections::HashSet;
use std::sync::Arc;

use granit_parser::{Event, Parser};

use super::{Content, Node, load};
use crate::Document;

/// The file without its comments, and with `x` for each value that is not `wanted`. The others stay as they were typed.
///
/// A value's path holds the keys above it. A list's item is known by the value of its first key, as a step is. That value
/// stays, and so does the one that names the file.
pub fn excerpt(document: &Arc<Document>, wanted: impl Fn(&[&str]) -> bool) -> String {
    let Some(root) = load(document, &mut Vec::new()) else { return String::new() };
    let mut kept = HashSet::new();
    kept.extend(first_value(&root).map(start));
    keep(&root, &mut Vec::new(), &wanted, &mut kept);

    let ((body, offset), mut text, mut done) = (document.body(), String::new(), 0);
    let events = Parser::new_from_str_with_options(body, granit_parser::options! { emit_comments: false });
    for (event, place) in events.map_while(Result::ok) {
        let Event::Scalar { value, .. } = event else { continue };
        let Some(range) = place.byte_range().filter(|range| range.start >= done && !value.is_empty()) else { continue };
        let written = &body[range.clone()];
        push_without_comments(&mut text, &body[done..range.start]);
        match kept.contains(&(offset + range.start)) || written == "<<" {
            true => text.push_str(written),
            false => text.push_str(&written.replacen(written.trim(), "x", 1)),
        }
        done = range.end;
    }
    push_without_comments(&mut text, &body[done..]);
    text
}

/// Notes where the scalars start that stay. An alias stands where its anchor does.
fn keep<'a>(node: &'a Node, path: &mut Vec<&'a str>, wanted: &impl Fn(&[&str]) -> bool, kept: &mut HashSet<usize>) {
    let mut below = |step: &'a str, node: &'a Node, kept: &mut HashSet<usize>| {
        path.push(step);
        keep(node, path, wanted, kept);
        path.pop();
    };
    match &node.content {
        Content::Mapping(entries) => {
            for (key, value) in entries.iter() {
                let is_quoted = key.span.document.text[..key.span.range.start].ends_with(['"', '\'']);
                kept.insert(key.span.range.start - usize::from(is_quoted));
                below(&key.value, value, kept);
            }
        }
        Content::List(items) => {
            for item in items.iter() {
                let name = first_value(item).map(|name| &name.content);
                below(if let Some(Content::Scalar(name, _)) = name { name } else { "" }, item, kept);
            }
            if path.len() == 1 {
                kept.extend(items.iter().filter_map(first_value).map(start));
            }
        }
        _ => kept.extend(wanted(path).then(|| start(node))),
    }
}

fn first_value(node: &Node) -> Option<&Node> {
    node.entries().first().map(|(_, value)| value)
}

fn start(scalar: &Node) -> usize {
    scalar.outer().range.start
}

/// `between` holds no scalar, so each `#` in it starts a comment.
fn push_without_comments(text: &mut String, between: &str) {
    for line in between.split_inclusive(['\n', '\r']) {
        match line.split_once('#') {
            Some((before, comment)) => text.extend([before, comment.trim_start_matches(|c| !matches!(c, '\n' | '\r'))]),
            None => text.push_str(line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_wanted_values_stay() {
        let text = "\u{feff}flow: f # secret\r
datastores:
  a: {url: \"secret # \\\" secret\", 'user': secret, shared: &kept 'a # b', <<: {url: secret}}
  b:
    password: | # secret
      secret
        secret
    key: secret
      secret
transforms:
  - query: one
    \"where\": *kept
    sql: |
      select '#'
  - {call: two, token: secret}
# secret";
        let expected = "flow: f \r
datastores:
  a: {url: x, 'user': x, shared: &kept 'a # b', <<: {x: x}}
  b:
    password: | \n      x
    key: x
transforms:
  - query: one
    \"where\": *kept
    sql: |
      select '#'
  - {call: two, token: x}
";
        assert_eq!(excerpt(&Document::new("", text), |path| path.starts_with(&["transforms", "one"])), expected);
    }
}
