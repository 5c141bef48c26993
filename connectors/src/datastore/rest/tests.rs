//! What holds for any value and any document, without a server.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, StringViewArray};
use arrow::datatypes::Decimal128Type;
use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use thalweg_dsl::datastore::Settings;
use thalweg_dsl::{Document as File, Type, parse_project};

use super::document::Document;
use super::replies::Replies;
use super::requests::Requests;
use super::{Client, Context, Operation};

fn client() -> Client {
    let text = "project: p\ndatastores: {s: {type: rest, url: 'http://127.0.0.1/v1', openapi: none}}";
    let (project, _) = parse_project(File::new("thalweg.yaml", text));
    let Settings::Rest(service) = &project.datastores.0[0].1.as_ref().unwrap().settings else { unreachable!() };
    Client::new(&service.web, &Context { name: "s".into(), root: ".".into(), values: Default::default() }).unwrap()
}

fn described(path: &str, item: Value, schemas: Value) -> Operation {
    let root = json!({"openapi": "3.0.0", "paths": {path: item}, "components": {"schemas": schemas}});
    let document = Document::parse(&root.to_string()).unwrap();
    Operation::of(&document.describe(&document.entries()[0], |_| false).unwrap()).unwrap()
}

fn content(schema: Value) -> Value {
    json!({"content": {"application/json": {"schema": schema}}})
}

fn reference(number: usize) -> Value {
    json!({"$ref": format!("#/components/schemas/{number}")})
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_arrives_as_it_was(text in "[ -~ü\n\u{0}😀]{0,12}", units in any::<i128>(), digits in 0..=38u32) {
        let parameter = |name, place| json!({"name": name, "in": place, "schema": {"type": "string"}});
        let body = content(json!({"properties": {"text": {"type": "string"}, "amount": {"type": "number"}}}));
        let post = json!({"parameters": [parameter("p", "path"), parameter("q", "query")], "requestBody": body});
        let operation = described("/a/{p}/b", json!({"post": post}), Value::Null);
        let requests = Requests::new(&client(), &operation, &[0, 1, 2, 3]);

        let (text, units) = (format!("{{p}}{text}"), units % 10i128.pow(digits));
        let texts: ArrayRef = Arc::new(StringViewArray::from(vec![&*text]));
        let amounts = Arc::new(Decimal128Array::from(vec![units]).with_precision_and_scale(38, 18).unwrap());
        let mut line = Vec::new();
        prop_assert!(requests.encode(&[texts.clone(), texts.clone(), texts, amounts], 1, &mut line).is_empty());
        let line = String::from_utf8(line).unwrap();
        prop_assert_eq!(line.lines().count(), 1);
        let call = requests.request(&requests.address(line.trim_end()).unwrap(), &[]);

        let segments = call.url.path_segments().unwrap().map(|part| percent_decode_str(part).decode_utf8().unwrap());
        prop_assert_eq!(segments.collect::<Vec<_>>(), ["v1", "a", &*text, "b"]);
        prop_assert_eq!(call.url.query_pairs().collect::<Vec<_>>(), [("q".into(), text.as_str().into())]);
        let columns: Vec<_> = operation.request[2..].iter().map(|column| column.plain()).collect();
        let batch = Replies::new(&columns).read(str::from_utf8(&call.body).unwrap()).unwrap().batch;
        prop_assert_eq!(batch.column(0).as_string_view().value(0), text);
        prop_assert_eq!(batch.column(1).as_primitive::<Decimal128Type>().value(0), units);
    }

    #[test]
    fn schemas_that_refer_to_each_other_give_a_type_that_the_catalog_keeps(
        links in prop::collection::vec(prop::collection::vec((0..6usize, 0..4u8), 0..4), 6),
    ) {
        let property = |(at, (to, way)): (usize, &(usize, u8))| {
            let ways = [json!({"items": reference(*to)}), json!({"oneOf": [reference(*to), reference(0)]})];
            (format!("a \"{at}"), ways.get(usize::from(*way)).cloned().unwrap_or(reference(*to)))
        };
        let schema = |(number, links): (usize, &Vec<(usize, u8)>)| {
            let properties = Value::from_iter(links.iter().enumerate().map(property));
            (number.to_string(), json!({"properties": properties}))
        };
        let get = json!({"get": {"responses": {"200": content(reference(0))}}});
        let ty = described("/a", get, links.iter().enumerate().map(schema).collect()).reply_type();
        prop_assert_eq!(ty.to_string().parse::<Type>(), Ok(ty));
    }
}

#[test]
fn schemas_that_unfold_without_bound_are_cut_short() {
    let properties = Value::from_iter((0..12).map(|number| (format!("to{number}"), reference(number))));
    let schemas = (0..12).map(|number| (number.to_string(), json!({"properties": properties}))).collect();
    let operation = described("/a", json!({"get": {"responses": {"200": content(reference(0))}}}), schemas);
    assert_eq!(operation.reply.len(), 12);
    assert!(operation.reply_type().to_string().matches(" text").count() < 2000);
}

#[test]
fn usual_names_tell_the_rows_and_the_paging() {
    let rows = json!({"items": {"properties": {"id": {"type": "integer"}}}});
    let (text, count) = (json!({"type": "string"}), json!({"type": "integer"}));
    let within = |name: &str, schema: &Value| json!({"properties": {name: schema}});
    let told = |path: &str, parameter: &str, properties: Value| {
        let parameters = json!([{"name": parameter, "in": "query", "schema": count}, {"name": "k", "in": "path"}]);
        let get = json!({"parameters": parameters, "responses": {"200": content(json!({"properties": properties}))}});
        let operation = described(path, json!({"get": get}), Value::Null);
        format!("{} {}", operation.items, json!(operation.paging))
    };
    assert_eq!(
        told("/a", "$top", json!({"value": rows, "@odata.nextLink": text})),
        r#"value {"by":"link","next":"@odata.nextLink"}"#
    );
    assert_eq!(
        told("/a", "after", json!({"results": rows, "paging": within("next", &within("after", &text))})),
        r#"results {"by":"cursor","next":"paging.next.after","parameter":"after"}"#
    );
    assert_eq!(
        told("/a", "startAt", json!({"issues": rows, "total": count})),
        r#"issues {"by":"offset","parameter":"startAt","total":"total"}"#
    );
    assert_eq!(told("/a", "page", json!({"_embedded": within("orders", &rows)})), "_embedded.orders {}");
    assert_eq!(told("/a", "size", json!({"data": rows})), "data {}");
    assert_eq!(told("/a/{k}", "x", json!({"items": rows, "total": count, "next": text})), r#" {"by":"none"}"#);
}
