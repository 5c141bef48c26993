use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::compute::cast;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use thalweg_dsl::{Column, Type};

use super::batch::outcomes;
use super::body::Values;
use super::condition::{Condition, Translator, typed};
use super::facts::{self, Property, Restriction, Version};
use super::fault::{document, explain};
use super::filter::Filter;
use super::metadata::Metadata;
use super::notation::respelling;
use super::page::Page;
use crate::datastore::extraction::{Comparison, Form, Operation, Selection, Term};
use crate::datastore::{Object, ObjectColumn};
use crate::format::json::JsonRows;
use crate::types::to_arrow;
use crate::value::calendar::{DAY, DAYS, MICROS};

type Row = [Option<i64>; 2];

const COMPARISONS: [Comparison; 6] = {
    use Comparison::*;
    [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]
};

fn holds(by: Comparison, left: i64, right: i64) -> bool {
    let verdicts = [left == right, left != right, left < right, left <= right, left > right, left >= right];
    COMPARISONS.iter().zip(verdicts).any(|(comparison, verdict)| *comparison == by && verdict)
}

fn number(term: &Term, row: Row) -> Option<i64> {
    match &term.form {
        Form::Column { position, .. } => row[*position],
        Form::Value(value) => value.as_ref().map(|value| value.parse().unwrap()),
        Form::Apply(..) => unreachable!(),
    }
}

fn in_sql(term: &Term, row: Row) -> Option<bool> {
    let Form::Apply(operation, parts) = &term.form else { unreachable!() };
    let decided_by = |decisive| match [0, 1].map(|at| in_sql(&parts[at], row)) {
        both if both.contains(&Some(decisive)) => Some(decisive),
        [left, right] => left.and(right),
    };
    match operation {
        Operation::Compare(by) => Some(holds(*by, number(&parts[0], row)?, number(&parts[1], row)?)),
        Operation::IsNull => Some(number(&parts[0], row).is_none()),
        Operation::Not => in_sql(&parts[0], row).map(|verdict| !verdict),
        other => decided_by(*other == Operation::Or),
    }
}

/// As the service that sends the fewest rows: no test against a value passes a null.
fn in_odata(condition: &Condition, row: Row) -> bool {
    match condition {
        Condition::All(parts) => parts.iter().all(|part| in_odata(part, row)),
        Condition::Any(parts) => parts.iter().any(|part| in_odata(part, row)),
        Condition::Test(test) => match (&test.value, row[test.column], test.comparison.unwrap()) {
            (None, own, by) => own.is_none() == (by == Comparison::Equal),
            (Some(value), own, by) => own.is_some_and(|own| holds(by, own, value.parse().unwrap())),
        },
    }
}

fn condition() -> impl Strategy<Value = Term> {
    let test = |operation, parts: &[Term]| Term::apply(operation, parts.to_vec(), Type::Boolean);
    let column = || (0..2usize).prop_map(|position| Term::column(0, position, &Type::Int));
    let value = prop::option::weighted(0.9, 0..4i64)
        .prop_map(|value: Option<i64>| Term { ty: Type::Int, form: Form::Value(value.map(|value| value.to_string())) });
    let compared = (column(), prop::sample::select(&COMPARISONS[..]), value, any::<bool>());
    let leaf = prop_oneof![
        3 => compared.prop_map(move |(column, by, value, swapped)| {
            test(Operation::Compare(by), &if swapped { [value, column] } else { [column, value] })
        }),
        1 => column().prop_map(move |column| test(Operation::IsNull, &[column])),
    ];
    leaf.prop_recursive(4, 12, 2, move |inner| {
        prop_oneof![
            inner.clone().prop_map(move |part| test(Operation::Not, &[part])),
            (inner.clone(), inner.clone()).prop_map(move |(a, b)| test(Operation::And, &[a, b])),
            (inner.clone(), inner).prop_map(move |(a, b)| test(Operation::Or, &[a, b])),
        ]
    })
}

fn value() -> impl Strategy<Value = (Type, ArrayRef)> {
    let of = |ty: Type, number: i64| {
        let values = cast(&(Arc::new(Int64Array::from(vec![number])) as ArrayRef), &to_arrow(&ty)).unwrap();
        (ty, values)
    };
    let spelled = |ty: Type, plain: String| (ty.clone(), typed(&plain, &ty));
    let micros = || prop_oneof![MICROS, MICROS.prop_map(|micros| micros / 1000 * 1000)];
    prop_oneof![
        any::<i64>().prop_map(move |number| of(Type::BigInt, number)),
        DAYS.prop_map(move |days| of(Type::Date, days.into())),
        (0..DAY).prop_map(move |micros| of(Type::Time, micros)),
        micros().prop_map(move |micros| of(Type::Timestamp, micros)),
        micros().prop_map(move |micros| of(Type::TimestampTz, micros)),
        any::<f64>().prop_map(move |float| spelled(Type::Double, format!("{float:e}"))),
        any::<f32>().prop_map(move |float| spelled(Type::Real, format!("{float:e}"))),
        "-?[0-9]{1,39}\\.[0-9]{3}".prop_map(move |plain| spelled(Type::Decimal { precision: 42, scale: 3 }, plain)),
        "([0-9a-f]{2}){0,9}".prop_map(move |plain| spelled(Type::Binary, plain)),
        "P[1-9]DT[1-9]H1\\.5S|P-[1-9]DT-[1-9]M|PT-0\\.25S".prop_map(move |plain| spelled(Type::Interval, plain)),
        any::<String>().prop_map(move |plain| spelled(Type::Text, plain)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_filter_passes_every_row_that_its_condition_does(
        term in condition(),
        restriction in prop::option::of(
            prop::sample::select(&[Restriction::SingleValue, Restriction::MultiValue, Restriction::Interval][..])
        ),
    ) {
        let mut columns = ["a", "b"].map(|name| ObjectColumn::new(name, Type::Int, "Edm.Int32"));
        columns[0].facts = facts::write(&Property { restriction, ..Property::default() });
        let selection = Selection { conditions: vec![term.clone()], entries: Vec::new() };
        let filter = Filter::new(&Translator { columns: &columns, version: Version::V2, sorts_bytes: false }, &selection);
        prop_assert!(filter.is_ok() || restriction.is_some());
        let values = || (-1..5).map(Some).chain([None]);
        for (filter, row) in filter.iter().cycle().zip(values().flat_map(|a| values().map(move |b| [a, b]))) {
            let (wanted, sent) = (in_sql(&term, row) == Some(true), in_odata(&filter.condition, row));
            prop_assert!(sent == wanted || sent && restriction.is_some(), "{} for {row:?}", filter.condition);
        }
    }

    #[test]
    fn a_value_that_is_sent_reads_back_the_same(
        (ty, values) in value(),
        version in prop::sample::select(&[Version::V2, Version::V4][..]),
    ) {
        prop_assert_eq!(values.null_count(), 0);
        let page = Page::new(json!({"value": [{"v": Values::new(&values, &ty, version).at(0)}]}).to_string()).unwrap();
        let mut rows = JsonRows::new(&[Column::new("v", ty)]).respelled(respelling);
        let block = rows.read_at(&page.document, &page.rows).unwrap();
        prop_assert_eq!(block.batch.column(0), &values, "{}", page.document.text());
    }

    #[test]
    fn no_part_of_a_reply_passes_for_the_whole(end in any::<prop::sample::Index>()) {
        let json = r#"{"d": {"results": [{"a": "1", "b": {"c": []}}, {"a": "2"}], "__next": "Set?$skiptoken=2"}}"#;
        let atom = r#"<feed><entry><properties><a>1</a></properties></entry><link rel="next" href="Set"/></feed>"#;
        for whole in [json, atom] {
            prop_assert!(Page::new(whole.to_owned()).unwrap().next.is_some());
            prop_assert!(Page::new(whole[..end.index(whole.len())].to_owned()).is_err());
        }
        let batch = "--b\r\n\r\n--c\r\n\r\nHTTP/1.1 201 Created\r\n\r\n{}\r\n--c--\r\n--b\r\n\r\nHTTP/1.1 400 No\r\n\r\n--b--";
        prop_assert_eq!(outcomes(batch).unwrap().len(), 2);
        prop_assert_eq!(outcomes(&batch[..end.index(batch.len())]), None);
    }
}

#[test]
fn an_error_is_explained_in_each_of_its_forms() {
    let v4 = r#"{"error": {"code": "Z/1", "message": "No", "details": [{"code": "Z/2", "message": "Why"}]}}"#;
    let xml = "<error><code>Z/1</code><message xml:lang='en'>No</message><innererror><errordetails>\
               <errordetail><code>Z/2</code><message>Why</message></errordetail></errordetails></innererror></error>";
    for body in [v4, xml] {
        assert_eq!(explain(body).as_deref(), Some("No (Z/1)\n  detail: code: Z/2, message: Why"));
    }
    assert_eq!(explain("Service Unavailable"), None);
}

/// The columns of an entity set of the type `N.E`, which have to come back from the catalog.
fn imported(types: &str) -> Vec<String> {
    let sets = "<EntityContainer><EntitySet Name='S' EntityType='N.E'/></EntityContainer>";
    let text = format!("<Edmx><DataServices><Schema Namespace='N'>{types}{sets}</Schema></DataServices></Edmx>");
    let object = Metadata::new(&document(&text, "Edmx").unwrap()).object("S").unwrap().unwrap();
    assert_eq!(serde_json::from_value::<Object>(json!(object)).unwrap(), object);
    object.columns.iter().map(|column| column.plain().to_string()).collect()
}

#[test]
fn fields_of_like_names_can_be_kept_in_the_catalog() {
    let types = "<ComplexType Name='Base'><Property Name='id' Type='Edm.Int32'/></ComplexType>\
        <ComplexType Name='C' BaseType='N.Base'><Property Name='id' Type='Edm.Int32'/>\
        <Property Name='ID' Type='Edm.Date'/></ComplexType>\
        <EntityType Name='E'><Property Name='c' Type='N.C'/><NavigationProperty Name='c' Type='N.C'/></EntityType>";
    assert_eq!(imported(types), ["c struct(id int, ID date)"]);
}

#[test]
fn a_type_that_holds_itself_many_times_is_text() {
    let fields: String = (0..50).map(|at| format!("<Property Name='f{at}' Type='N.C'/>")).collect();
    let entity = "<EntityType Name='E'><Property Name='c' Type='N.C'/></EntityType>";
    assert_eq!(imported(&format!("<ComplexType Name='C'>{fields}</ComplexType>{entity}")), ["c text"]);
}
