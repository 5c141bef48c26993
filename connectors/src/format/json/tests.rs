use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;
use proptest::prelude::*;
use serde_json::Value;
use thalweg_dsl::{Column, Format, FormatType, Type};

use super::{JsonReader, JsonWriter};
use crate::format::text::Sizes;
use crate::format::text::testing::{Outcome, columns, outcome, read, rows, saved, seeded, sizes, soup, written};
use crate::format::{Origin, TextWriter, testing};
use crate::limits;

fn reader(kind: FormatType, sizes: Sizes) -> JsonReader {
    JsonReader::new(kind, &Format::default(), &"in".into(), sizes).unwrap()
}

fn lines(text: &str, listed: &str) -> Vec<String> {
    read(&reader(FormatType::Jsonl, Sizes::default()), text, listed)
}

/// Only the first row shows the types.
fn widened(text: &str) -> Vec<String> {
    read(&reader(FormatType::Jsonl, Sizes { sample: text.find('\n').unwrap() + 2, unit: 1, block: 1 }), text, "")
}

fn value() -> impl Strategy<Value = String> {
    let pieces = &[
        "a",
        "é",
        "\\\"",
        "\\\\",
        "\\n",
        "\\u00e9",
        "\\ud83d\\ude00",
        "}",
        "],",
        "and so on for quite a number of bytes",
    ];
    let scalar = prop_oneof![
        soup(pieces, 5).prop_map(|text| format!("\"{text}\"")),
        prop::sample::select(&["null", "true", "false", "0", "-12", "1.5", "1234567890123", "[]", "{}"][..])
            .prop_map(String::from),
    ];
    scalar.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..3).prop_map(|items| format!("[{}]", items.join(","))),
            inner.prop_map(|item| format!("{{\"k\":{item}}}")),
        ]
    })
}

/// Keys in any order, some of them missing, with blanks anywhere.
fn object() -> impl Strategy<Value = String> {
    let keys = prop::sample::subsequence(&["a", "\\u0062", "other", "a key that is longer than any head"][..], 0..=4);
    (keys.prop_shuffle(), prop::collection::vec(value(), 4), prop::sample::select(&["", "", " "][..])).prop_map(
        |(keys, values, blank)| {
            let pairs: Vec<_> =
                keys.iter().zip(values).map(|(key, value)| format!("\"{key}\":{blank}{value}")).collect();
            format!("{{{blank}{}{blank}}}", pairs.join(&format!("{blank},")))
        },
    )
}

/// One character is dropped or added.
fn spoilt_object() -> impl Strategy<Value = String> {
    (object(), any::<prop::sample::Index>(), prop::sample::select(&["", "\"", ",", "}", "\\", "0", ".", "\t"][..]))
        .prop_map(|(text, at, added)| {
            let (at, dropped) = text.char_indices().nth(at.index(text.chars().count())).unwrap();
            format!("{}{added}{}", &text[..at], &text[at + if added.is_empty() { dropped.len_utf8() } else { 0 }..])
        })
}

const FIRST: &str = r#"{"a":"x","b":"y"}"#;

/// What `serde_json` makes of a row's `a` and `b`. Text holds a string's content, and any other value as written.
fn plain_twin(row: &str) -> Option<Vec<Option<String>>> {
    let object: std::collections::HashMap<String, &serde_json::value::RawValue> = serde_json::from_str(row).ok()?;
    let text = |key| match object.get(key).map(|raw| raw.get()) {
        None | Some("null") => Some(None),
        Some(raw) if raw.starts_with('"') => serde_json::from_str(raw).ok().map(Some),
        Some(raw) => Some(Some(raw.to_owned())),
    };
    ["a", "b"].into_iter().map(text).collect()
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn lines_agree_with_a_plain_reader_at_any_size(
        objects in prop::collection::vec(prop_oneof![3 => object(), 2 => spoilt_object(), 1 => soup(&[" "], 2)], 0..8),
        end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        sizes in sizes(),
    ) {
        let objects = [vec![FIRST.to_owned()], objects].concat();
        let (_file, input) = saved(objects.join(end) + end);
        let (found, _) = outcome(&reader(FormatType::Jsonl, sizes), &input, &columns("a, b"), Origin::Declared).unwrap();
        let filled = (1..).zip(&objects).filter(|(_, row)| !row.trim().is_empty());
        let rows: Vec<_> = filled.map(|(line, row)| (line, plain_twin(row))).collect();
        prop_assert_eq!(found, Outcome { empty_rows: (objects.len() - rows.len()) as u64, rows });
    }

    #[test]
    fn an_array_agrees_with_a_plain_reader_at_any_size(objects in prop::collection::vec(object(), 0..8), spread: bool, sizes in sizes()) {
        let objects = [vec![FIRST.to_owned()], objects].concat();
        let text = format!("[{}]", objects.join(if spread { ",\n" } else { "," }));
        let reader = reader(FormatType::Json, sizes);
        let (found, _) = outcome(&reader, &saved(&text).1, &columns("a, b"), Origin::Declared).unwrap();
        let rows = (0..).zip(&objects).map(|(index, row)| (1 + index * u64::from(spread), plain_twin(row))).collect();
        prop_assert_eq!(found, Outcome { rows, empty_rows: 0 });
        let cut = read(&reader, &text[..text.len() - 1], "a, b");
        prop_assert!(cut[0].contains("ends before its array is closed"), "{cut:?}");
    }

    #[test]
    fn inference_ends_and_refuses_no_sound_row(objects in prop::collection::vec(object(), 0..8), sizes in sizes()) {
        let rows = read(&reader(FormatType::Jsonl, sizes), objects.join("\n"), "");
        prop_assert_eq!(rows.iter().filter(|row| !row.starts_with('!')).count(), 1 + objects.len());
    }

    #[test]
    fn nothing_makes_it_panic(objects in prop::collection::vec(spoilt_object(), 0..4), array: bool, sizes in sizes()) {
        let text = if array { format!("[{}]", objects.join(",")) } else { objects.join("\n") };
        prop_assert!(!read(&reader(FormatType::Json, sizes), text, "").is_empty());
    }
}

#[test]
fn every_type_reads_back_but_for_what_json_lacks() {
    let kinds: Vec<Type> = testing::all_types().into_iter().filter(|ty| *ty != Type::Binary).collect();
    for (seed, kind) in [FormatType::Jsonl, FormatType::Json].into_iter().cycle().take(4).enumerate() {
        let (columns, batch) = testing::random_table(&mut testing::seeded(seed as u64), &kinds, 300);
        let (text, refused) =
            written(&JsonWriter::new(kind, &testing::layout("json", &columns, Format::default())).unwrap(), &batch);
        assert!(serde_json::Deserializer::from_str(&text).into_iter::<Value>().all(|value| value.is_ok()));
        let kept = BooleanArray::from_iter((0..300).map(|row| !refused.contains(&row)));
        let sizes = Sizes { unit: 30_000, block: 5000, ..Sizes::default() };
        assert_eq!(
            testing::read(&reader(kind, sizes), saved(text).0.path(), &columns),
            filter_record_batch(&batch, &kept).unwrap()
        );
    }
}

#[test]
fn numbers_are_exact_or_refused() {
    let rows =
        lines("{\"n\":1,\"d\":12345678901234567.89}\n{\"n\":1.9}\n{\"n\":\"7\",\"d\":1e2}", "n int, d decimal(20,2)");
    assert_eq!([&rows[0], &rows[1][..3], &rows[2]], ["1|12345678901234567.89", "!2:", "7|100.00"]);
}

#[test]
fn keys_match_in_any_case_but_only_once() {
    let rows = lines("{\"ID\":1}\n{\"ID\":0,\"id\":2}\n{\"id\":3,\"Id\":0}\n{\"id\":4,\"id\":5}", "id int");
    assert_eq!(rows, ["1", "2", "3", "!4: an object has a key twice, at character 14 of the row"]);
    assert!(widened("{\"a\":1}\n{\"a\":1,\"A\":2}")[2].contains("a key twice"));
    assert_eq!(lines("{\"a\":1,\"A\":2}\n{\"A\":3}", ""), ["a bigint, A bigint", "1|2", "-|3"]);
}

#[test]
fn a_declared_key_must_occur_somewhere() {
    let reader = reader(FormatType::Jsonl, Sizes { sample: 12, unit: 1, block: 1 });
    assert_eq!(read(&reader, "{\"id\":1}\n{\"id\":2}\n{\"name\":\"Cy\"}", "id int, name"), ["1|-", "2|-", "-|Cy"]);
    let missing = ": the column `name` is missing from every row; did you mean `nmae`?";
    assert_eq!(read(&reader, "{\"nmae\":1}\n{}\n{}", "name"), [missing]);
}

#[test]
fn inference_keeps_strings_and_numbers_apart() {
    let row = r#"{"a":"12","b":1.10,"c":"2024-01-31","d":[{"e":true}],"f":{},"g":"true"}"#;
    let types = "a text, b decimal(18,2), c date, d list(struct(e boolean)), f map(text, text), g text";
    assert_eq!(lines(row, "")[0], types);
}

#[test]
fn late_keys_and_values_widen() {
    assert_eq!(widened("{\"a\":1}\n{\"b\":[2]}\n{\"a\":\"1\"}"), ["a text, b list(bigint)", "1|-", "-|[2]", "1|-"]);
    let nested = widened("{\"s\":[{\"x\":1}]}\n{\"s\":[{\"x\":2},{\"y\":true,\"x\":\"\"}]}");
    assert_eq!(nested[0], "s list(struct(x text, y boolean))");
    assert_eq!(widened("{\"s\":[1]}\n{\"s\":{\"x\":1}}"), ["s text", "[1]", "{\"x\":1}"]);
    assert_eq!(widened("{\"d\":\"2024-01-31\"}\n{\"d\":\"\"}"), ["d text", "2024-01-31", ""]);
    let keys: Vec<_> = (0..300).map(|key| format!("\"k{key}\":{key}")).collect();
    assert_eq!(widened(&format!("{{\"m\":{{\"k\":1}}}}\n{{\"m\":{{{}}}}}", keys.join(",")))[0], "m map(text, bigint)");
}

#[test]
fn a_nested_value_is_refused_whole() {
    let list = [Column::new("l", Type::List(Box::new(Type::Struct(columns("n int")))))];
    let (_file, input) =
        saved("{\"l\":[{\"n\":1},{\"n\":\n{\"l\":[{\"n\":2,\"x\":0},null]}\n{\"l\":[{},{\"n\":0.5}]}\n{\"l\":5}\n{}");
    let rows = rows(&reader(FormatType::Jsonl, Sizes::default()), &input, &list, Origin::Declared).unwrap();
    let starts: Vec<&str> = rows.iter().map(|row| row.split(": ").next().unwrap()).collect();
    assert_eq!(starts, ["!1", "[{\"n\":2},null]", "!3", "!4", "-"]);
}

#[test]
fn bad_rows_say_what_is_wrong() {
    assert!(lines("\na,b\n1,2\n", "")[0].starts_with(":2: no row can be read: a row must be an object"));
    let deep = format!("{{\"a\":{}", "[".repeat(limits::NESTING * 1000));
    for (row, cause) in [
        (&*deep, "deeper than the limit"),
        (r#"{"a":"\ud83d"}"#, "surrogate"),
        ("7", "must be an object"),
        ("{}{}", "more follows"),
    ] {
        assert!(lines(&format!("{{\"a\":1}}\n{row}"), "a")[1].contains(cause), "{cause}");
    }
}

#[test]
fn the_content_says_how_rows_are_set_apart() {
    for kind in [FormatType::Json, FormatType::Jsonl] {
        for text in ["{\"a\":1}\n{\"a\":2}", " [\n {\"a\": 1},\n {\n\"a\": 2\n}\n]\n", "{\n\"a\": 1\n}\n{\n\"a\": 2\n}"]
        {
            assert_eq!(read(&reader(kind, Sizes::default()), text, "a int"), ["1", "2"], "{text}");
        }
        assert_eq!(read(&reader(kind, Sizes::default()), "[ ]", "a int"), [""; 0]);
        assert!(
            read(&reader(kind, Sizes::default()), "[{\"a\":1}]\n[{\"a\":2}]", "a int")[0]
                .starts_with(":1: more follows")
        );
        assert!(
            read(&reader(kind, Sizes::default()), "[{\"a\":1},\n{\"a\":}]", "a int")[0]
                .starts_with(":2: this is not JSON")
        );
    }
}

#[test]
fn appending_keeps_an_array_up_to_its_last_object() {
    let writer = JsonWriter::new(FormatType::Json, &testing::layout("json", &columns("a"), Format::default())).unwrap();
    let append =
        |old: &str| writer.append(&saved(old).1).map(|continuation| (continuation.keep, continuation.has_rows));
    assert_eq!(append("[{\"a\":1} \n]\n").unwrap(), (Some(8), true));
    assert_eq!(append("[\n]\n").unwrap(), (Some(1), false));
    assert!(append("[{\"a\":1}").is_err() && append("[{\"b\":1}]").is_err());
}
