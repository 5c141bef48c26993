//! The crate as its callers use it. The wording of diagnostics is pinned in `tests/cases/yaml.cases`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::flow::{Flow, Query, Rest, Source, StepKind};
use crate::{Code, Column, Diagnostic, Document, Project, Text, Type, flow_schema, parse_flow, parse_project};

const FLOW: &str = r#"flow: revenue
variables:
  G_SINCE: {type: date, default: 2024-01-01}
  PLANT: {type: text, default: 0010}
rejects: {file: rejects.jsonl, max: 1%}
sources:
  orders:
    file: data/orders-*.csv
    format: {delimiter: ";", decimal: ",", null: ~}
    schema: &columns
      VBELN: numc(10)
      NETWR: decimal(15,2) not null
  customers:
    file: ${DATA}/customers.csv # by id
    schema: {<<: *columns, VBELN: text, "*": infer}
transforms:
  - abap: recent
    from: orders
    ranges:
      AUART: [{low: TA}, {option: CP, low: "Z*"}, {sign: E, low: ZRET}]
  - query: totals
    join:
      - left: customers
        on: recent.KUNNR = customers.id
    group_by: country
    select:
      - country
      - revenue: sum(NETWR)
  - target: report
    file: out/revenue.parquet
    map:
      origin: "'Köln'"
"#;

fn parse(text: &str) -> (Option<Flow>, Vec<Diagnostic>) {
    parse_flow(Document::new("flow.yaml", text), &Project::default())
}

/// A flow with one query that has these keys.
fn with_query(keys: &str) -> String {
    let keys = keys.replace('\n', "\n    ");
    format!(
        "flow: f\nsources: {{s: {{file: in.csv}}}}\ntransforms:\n  - query: q\n    {keys}\n  - {{target: t, file: o.csv}}\n"
    )
}

fn query_of(text: &str) -> Query {
    let (flow, diagnostics) = parse(text);
    assert_eq!(diagnostics, [], "{text}");
    match flow.unwrap().steps.remove(0).kind {
        Some(StepKind::Query(query)) => query,
        other => panic!("{other:?}"),
    }
}

fn mistakes(text: &str) -> Vec<(Code, String)> {
    parse(text).1.iter().map(|diagnostic| (diagnostic.code, diagnostic.span.text().to_owned())).collect()
}

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

#[test]
fn scalars_stay_as_typed_and_inputs_are_filled_in() {
    for text in [FLOW.to_owned(), format!("\u{feff}{}", FLOW.replace('\n', "\r\n"))] {
        let (flow, diagnostics) = parse(&text);
        assert_eq!(diagnostics, []);
        let flow = flow.unwrap();
        assert_eq!(flow.name.span.to_string(), "flow.yaml:1:7");
        assert_eq!(flow.variables[1].1.as_ref().unwrap().default.as_ref().unwrap().value, "0010");
        let [(_, Some(Source::File(orders))), (_, Some(Source::File(customers)))] = &flow.sources[..] else { panic!() };
        assert_eq!((orders.format.null.as_deref(), &orders.schema.rest), (Some("~"), &Rest::Skip));
        let columns: Vec<_> = customers.schema.columns.iter().map(|column| column.to_string()).collect();
        assert_eq!(columns, ["NETWR decimal(15,2) not null", "VBELN text"]);
        let Some(StepKind::Query(totals)) = &flow.steps[1].kind else { panic!() };
        assert_eq!((totals.from.as_str(), totals.from.span.text()), ("recent", "totals"));
        assert_eq!(flow.target.unwrap().from.value, "totals");
    }
}

#[test]
fn a_flawed_part_leaves_the_others() {
    let text = FLOW.replace("type: date", "type: dat").replace("sign: E", "sign: X").replace("\"'Köln'\"", "'a' || b");
    let (flow, diagnostics) = parse(&text);
    let codes: Vec<_> = diagnostics.iter().map(|diagnostic| diagnostic.code).collect();
    assert_eq!(codes, [Code::BadType, Code::BadValue, Code::CutByYaml]);
    let flow = flow.unwrap();
    assert!(flow.variables[0].1.is_none() && flow.steps[0].kind.is_none() && flow.target.is_none());
    assert!(flow.variables[1].1.is_some() && flow.steps[1].kind.is_some());
}

#[test]
fn a_value_that_yaml_cuts_is_shown_whole() {
    for (before, value, after) in [
        ("where: ", "'a' = b", ""),
        ("where: ", "\"/BIC/A\" > 1", ""),
        ("where: ", "note = 'a #1'", ""),
        ("where: ", "note = 'a: b'", " # why"),
        ("select: [a, ", "substr(b, 1, 2)", "]"),
        ("select: [{x: ", "a || ', ' || b", "}]"),
        ("select: [\n  a,\n  {x: ", "f(${X})", "}\n]"),
        ("select:\n  - ", "concat(a, ': ', b)", ""),
        ("select: [", "*", "]"),
        ("select:\n  - ", "*", ""),
        ("limit: ", "*.csv", ""),
        ("limit: {a: ", "${X}/a.csv", "}"),
    ] {
        let found = mistakes(&with_query(&format!("{before}{value}{after}")));
        assert!(found.contains(&(Code::CutByYaml, value.to_owned())), "{value}: {found:?}");
        assert_eq!(found.len(), if before.contains("{a:") { 2 } else { 1 }, "{value}: {found:?}");
    }
}

#[test]
fn quotes_that_yaml_eats_are_refused_or_restored() {
    for eaten in ["'ERP'", "'0010'", "''", "'New York'", "'2024-01-01'", "\"0010\"", "'n/a'", "'Total (net)'"] {
        assert_eq!(mistakes(&with_query(&format!("select:\n  - x: {eaten}"))), [(Code::QuotesEaten, eaten.to_owned())]);
    }
    for (written, meant) in [
        ("\"/BIC/ZAREA\"", "\"/BIC/ZAREA\""),
        ("/BIC/ZAREA", "\"/BIC/ZAREA\""),
        ("Order Id", "\"Order Id\""),
        ("\"Amount (EUR)\"", "\"Amount (EUR)\""),
        ("\"s.*\"", "s.*"),
        ("x: \"/BIC/ZAREA\"", "\"/BIC/ZAREA\""),
        ("x: \"a is null\"", "a is null"),
        ("x: '\"/BIC/A\" + 1'", "\"/BIC/A\" + 1"),
        ("x: 'upper(a)'", "upper(a)"),
        ("x: null", "null"),
        ("x: 1.10 # it's (exact", "1.10"),
    ] {
        assert_eq!(query_of(&with_query(&format!("select:\n  - {written}"))).select[0].expression.value, meant);
    }
}

#[test]
fn a_spot_is_exact_in_every_style_of_scalar() {
    for written in [
        "ä = 1 and spot > 2",
        "ä = 1\n  and spot > 2",
        "'ä = ''x'' and\n\n   spot > 2'",
        r#""\"ä\" = '\u00e4\x20\t\\\U0001F600' and spot > 2""#,
        "\"a = 1 a\\\n   nd\\ spot > 2\"",
        "| # spot\n  a = 'ä'\n\n    and spot > 2\n",
        ">-\n\n  a = \"b\\\"\n  and spot > 2",
    ] {
        let unix = with_query(&format!("where: {written}"));
        for text in [unix.replace('\n', "\r\n"), unix] {
            let filter = query_of(&text).filter.unwrap();
            let at = filter.value.find("spot").unwrap();
            let start = text.rfind("spot").unwrap();
            assert_eq!(filter.span_of(at..at + 4).range, start..start + 4, "{written}");
        }
    }
    assert_eq!(Text::detached("eval", "1 + x").span_of(4..5).to_string(), "eval:1:5");
}

#[test]
fn limits_are_refused() {
    let aliases: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let chain: String = (1..100).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for text in [
        format!("flow: &a0 f\n{aliases}"),
        format!("flow: &a0 f\n{chain}"),
        format!("flow: {}", "[".repeat(100_000)),
        format!("flow:\n{}", "- ".repeat(100_000)),
        format!("flow: f\ntransforms:\n{}", "  - query: q\n".repeat(1001)),
        "#".repeat(Document::MAX_BYTES + 1),
    ] {
        assert_eq!(parse(&text).1.iter().map(|diagnostic| diagnostic.code).collect::<Vec<_>>(), [Code::PastLimit]);
    }
    assert_eq!(parse(&with_query(&(0..500).map(|n| format!("key{n}: 1\n")).collect::<String>())).1.len(), 101);
    assert!("list(".repeat(100_000).parse::<Type>().unwrap_err().message.contains("nested"));
}

#[test]
fn a_format_can_be_named_in_the_project() {
    let (project, diagnostics) = parse_project(Document::new("p", "project: p\nformats: {German: {delimiter: ;}}"));
    assert_eq!(diagnostics, []);
    let (flow, _) = parse_flow(Document::new("f", with_query("").replace("o.csv", "o.csv, format: german")), &project);
    assert_eq!(flow.unwrap().target.unwrap().format.delimiter, Some(';'));
}

#[test]
fn the_json_schema_has_the_keys_and_their_help() {
    let schema = flow_schema();
    let steps = schema["allOf"][0]["then"]["properties"]["transforms"]["items"]["anyOf"].as_array().unwrap();
    let query = steps.iter().find(|step| step["required"] == serde_json::json!(["query"])).unwrap();
    assert_eq!(query["properties"]["where"]["description"], "Keeps the rows for which this condition is true.");
}

#[test]
fn a_spot_in_a_blanked_value_is_on_whole_characters() {
    let (_, diagnostics) = parse("flow: f\nx: [Feb, 東 file: plan.csv\n    schema:\n  a]");
    let related: Vec<&str> = diagnostics.iter().flat_map(|it| &it.related).map(|(span, _)| span.text()).collect();
    assert_eq!(related, ["東"]);
}

#[test]
fn a_diagnostic_counts_characters_and_disarms_controls() {
    let (_, diagnostics) = parse("\u{feff}{flow: ää, \"\\e[2J\": 1} # \u{9b}");
    let unknown = diagnostics.iter().find(|diagnostic| diagnostic.code != Code::MissingKey).unwrap();
    let shown = unknown.to_string();
    assert!(shown.contains(&unknown.span.to_string()) && !shown.contains(['\u{1b}', '\u{9b}']), "{shown}");
    let (_, diagnostics) = parse("\u{feff}{flow: ää, wrong: 1}");
    assert_eq!(serde_json::to_value(&diagnostics[0]).unwrap()["span"]["column"], 12);
    assert!(diagnostics[0].to_string().contains("flow.yaml:1:12"));
}

#[test]
fn types_have_synonyms_and_limits() {
    for (written, meant) in [
        (" NUMERIC ( 15 , 2 ) ", "decimal(15,2)"),
        ("Integer", "int"),
        ("double precision", "double"),
        ("timestamp  with time zone", "timestamptz"),
        ("character varying(3)", "varchar(3)"),
        ("map(string,array(bool))", "map(text, list(boolean))"),
    ] {
        assert_eq!(written.parse::<Type>().unwrap().to_string(), meant);
    }
    for refused in
        ["", "decimal", "decimal(77,0)", "decimal(2,3)", "numc(0)", "int(3)", "int not null", "struct(a int, a int)"]
    {
        assert!(refused.parse::<Type>().is_err(), "{refused}");
    }
}

fn any_type() -> impl Strategy<Value = Type> {
    let simple = prop_oneof![
        prop::sample::select(vec![Type::Boolean, Type::Double, Type::Timestamp, Type::TimestampTz, Type::Dats]),
        (1..=76u8, 0..=76u8).prop_map(|(precision, scale)| Type::Decimal { precision, scale: scale.min(precision) }),
        (1..9999u32).prop_map(Type::Varchar),
    ];
    simple.prop_recursive(4, 16, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|item| Type::List(Box::new(item))),
            (inner.clone(), inner.clone()).prop_map(|(key, value)| Type::Map(Box::new(key), Box::new(value))),
            ("[aä\" ,)1]{1,4}", inner, any::<bool>()).prop_map(|(name, ty, not_null)| Type::Struct(vec![Column {
                name,
                ty,
                not_null
            }])),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_type_reads_back_as_it_is_shown(ty in any_type()) {
        prop_assert_eq!(ty.to_string().parse(), Ok(ty));
    }

    #[test]
    fn a_value_is_what_serde_yaml_reads(value in "[a-cä0-1 '\"\\\\#:,\n\t-]{0,12}") {
        let text = with_query(&format!("limit: {}", serde_yaml::to_string(&value).unwrap()));
        let twin: serde_yaml::Value = serde_yaml::from_str(&text).unwrap();
        if let (false, Some(meant)) = (value.trim().is_empty(), twin["transforms"][0]["limit"].as_str()) {
            prop_assert_eq!(query_of(&text).limit.unwrap().value, meant);
        }
    }

    #[test]
    fn a_damaged_flow_is_whole_or_has_a_diagnostic(
        edits in prop::collection::vec((0..FLOW.len(), 0..4usize, "[\\[\\]{}(),:#'\"*&!|>?$\\\\ \n\r\tä\u{feff}-]{0,3}"), 1..5),
    ) {
        let mut text = FLOW.to_owned();
        for (at, removed, inserted) in edits {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + removed), &inserted);
        }
        let (flow, diagnostics) = parse(&text);
        let is_whole = flow.is_some_and(|flow| {
            flow.target.is_some()
                && flow.steps.iter().all(|step| step.kind.is_some())
                && flow.sources.iter().all(|(_, source)| source.is_some())
        });
        prop_assert!(is_whole || !diagnostics.is_empty());
        for diagnostic in diagnostics {
            prop_assert!(diagnostic.to_string().contains("flow.yaml:"));
        }
    }
}
