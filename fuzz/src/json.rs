//! JSON in files and in replies, against `serde_json`. The first byte picks the options.

use std::collections::HashMap;

use serde_json::value::RawValue;
use thalweg_connectors::fuzzing::{Envelope, JsonRows};
use thalweg_dsl::{Format, FormatType};

use crate::table::{self, Source, Values};

const TYPED: &str = "a list(struct(x int, y date)); b map(text, decimal(20,2)); c double; d timestamptz";

/// What is valid JSON, and yet refused on purpose.
const REFUSED: [&str; 3] = ["a key twice", "deeper than the limit", "surrogate"];

pub fn run(data: &[u8]) {
    let [choice, file @ ..] = data else { return };
    let (kind, declared) = match choice % 8 {
        0 | 1 => (FormatType::Jsonl, ""),
        2 | 3 => (FormatType::Json, ""),
        4 => (FormatType::Jsonl, TYPED),
        5 => (FormatType::Json, "a; b bigint"),
        6 => return lines(&String::from_utf8_lossy(file)),
        _ => return reply(&String::from_utf8_lossy(file)),
    };
    let source = Source::new(kind, Format::default(), declared);
    let table = source.read(file);
    if let (Ok(items), "") = (serde_json::from_slice::<Vec<HashMap<String, serde_json::Value>>>(file), declared) {
        assert!(table.as_ref().is_none_or(|table| table.rows.len() == items.len()));
    }
    if let Some(table) = table {
        source.write_and_read(&table);
    }
}

fn lines(text: &str) {
    let file = format!("{{\"1\":0,\"2\":0}}\n{text}");
    let table = Source::new(FormatType::Jsonl, Format::default(), "1; 2").read(file.as_bytes()).unwrap();
    let mut rows = table.rows.into_iter();
    for (number, line) in (1..).zip(table::lines(&file)).filter(|(_, line)| !line.trim_matches([' ', '\t']).is_empty())
    {
        let (found_at, found) = rows.next().unwrap();
        assert_eq!(found_at, number);
        match (found, plain_twin(line)) {
            (Err(reason), Some(_)) => assert!(REFUSED.iter().any(|cause| reason.contains(cause)), "{reason}"),
            (Ok(_), None) if is_tolerated(line) => {}
            (found, expected) => assert_eq!(found.ok(), expected, "{line}"),
        }
    }
    assert_eq!(rows.next(), None);
}

/// Text holds a string's content, and any other value as it was written.
fn plain_twin(row: &str) -> Option<Values> {
    let object: HashMap<String, &RawValue> = serde_json::from_str(row).ok()?;
    let text = |key| match object.get(key).map(|raw| raw.get()) {
        None | Some("null") => Some(None),
        Some(raw) if raw.starts_with('"') => serde_json::from_str(raw).ok().map(Some),
        Some(raw) => Some(Some(raw.to_owned())),
    };
    ["1", "2"].into_iter().map(text).collect()
}

/// `NaN` and `Infinity` are read on purpose, and a lone surrogate does no harm where nobody reads it.
pub fn is_tolerated(text: &str) -> bool {
    let plain = text.replace("NaN", "0").replace("Infinity", "0").replace("\\ud", "\\u0").replace("\\uD", "\\u0");
    plain != text && serde_json::from_str::<&RawValue>(plain.trim_ascii()).is_ok()
}

fn reply(text: &str) {
    let is_valid = serde_json::from_str::<&RawValue>(text).is_ok();
    match Envelope::of(text) {
        Ok(_) => assert!(is_valid || is_tolerated(text)),
        Err(flaw) => assert!(!is_valid || REFUSED.iter().any(|cause| flaw.to_string().contains(cause)), "{flaw}"),
    }
    if let Ok(block) = JsonRows::new(&Source::new(FormatType::Json, Format::default(), TYPED).declared).read(text) {
        assert!(is_valid || is_tolerated(text));
        table::check(&block);
    }
}
