//! Rows that the program hands in.

use thalweg::arrow::array::*;
use thalweg::arrow::buffer::ScalarBuffer;
use thalweg::arrow::compute::cast;
use thalweg::arrow::datatypes::{DataType, Field, Int8Type, Int32Type, UnionFields};
use thalweg::arrow::error::ArrowError;
use thalweg::{ConnectorError, Event};

use super::*;

const A: &str = "a: {input: a}";

#[tokio::test]
async fn arrow_types_keep_their_values() {
    let lists =
        ListArray::from_iter_primitive::<Int8Type, _, _>([Some(vec![Some(9)]), Some(vec![Some(1), None]), None]);
    let item = Arc::new(Field::new_list_field(DataType::Int8, true));
    let long = "more than twelve bytes";
    let cases: [(ArrayRef, [&str; 2]); _] = [
        (Arc::new(UInt64Array::from(vec![Some(0), Some(u64::MAX), None])), ["18446744073709551615", "NULL"]),
        (Arc::new(LargeStringArray::from(vec!["", long, "ä"])), [long, "ä"]),
        (Arc::new(DictionaryArray::<Int8Type>::from_iter([Some("x"), None, Some("x")])), ["NULL", "x"]),
        (Arc::new(RunArray::<Int32Type>::from_iter([Some("x"), Some("x"), None])), ["x", "NULL"]),
        (Arc::new(Date64Array::from(vec![0, 86_400_000, -86_400_000])), ["1970-01-02", "1969-12-31"]),
        (
            Arc::new(TimestampNanosecondArray::from(vec![1, 1_000, 0]).with_timezone("+02:00")),
            ["1970-01-01T00:00:00.000001Z", "1970-01-01T00:00:00Z"],
        ),
        (Arc::new(NullArray::new(3)), ["NULL", "NULL"]),
        (cast(&lists, &DataType::LargeList(item.clone())).unwrap(), ["[1, NULL]", "NULL"]),
        (cast(&lists, &DataType::ListView(item.clone())).unwrap(), ["[1, NULL]", "NULL"]),
        (cast(&lists, &DataType::LargeListView(item)).unwrap(), ["[1, NULL]", "NULL"]),
    ];
    for (values, expected) in cases {
        let found = rows(&flow(A, &[]), &given(batch([("v", values.slice(1, 2))]))).await;
        assert_eq!(found.unwrap(), expected, "{}", values.data_type());
    }
}

#[tokio::test]
async fn a_column_of_no_known_type_fails_only_if_it_is_read() {
    let fields = UnionFields::try_new([0], [Field::new("i", DataType::Int32, true)]).unwrap();
    let union =
        UnionArray::try_new(fields, ScalarBuffer::from(vec![0]), None, vec![Arc::new(Int32Array::from(vec![1]))]);
    let options = given(batch([("n", Arc::new(Int32Array::from(vec![7]))), ("u", Arc::new(union.unwrap()))]));
    assert_eq!(rows(&flow(A, &["{query: q, select: [n]}"]), &options).await.unwrap(), ["7"]);
    says(rows(&flow(A, &[]), &options).await.unwrap_err(), "the column `u` has the type Union");
}

#[tokio::test]
async fn a_schema_converts_exactly_or_refuses_the_row() {
    let declared = flow("a: {input: A, schema: {N: smallint not null}}", &[]);
    assert_eq!(rows(&declared, &given(numbers(32_766..32_768))).await.unwrap(), ["32766", "32767"]);

    let Error::Refused(row) = rows(&declared, &given(counting(9).0)).await.unwrap_err().error else { panic!() };
    assert_eq!((row.value.as_deref(), row.file.as_deref(), row.line), (Some("32768"), Some("input A"), Some(32_769)));

    let null = batch([("n", Arc::new(Int64Array::from(vec![None])))]);
    says(rows(&declared, &given(null)).await.unwrap_err(), "not null");
    let fine = batch([("t", Arc::new(TimestampNanosecondArray::from(vec![1])))]);
    says(rows(&flow(A, &[]), &given(fine)).await.unwrap_err(), "microsecond");
}

#[test]
fn a_check_finds_what_does_not_match() {
    let mistakes = |sources, options| flow(sources, &[]).check(&options).unwrap_err();
    says(mistakes("a: {input: a, schema: {m: int}}", given(numbers(0..1))), "the input has no column `m`");
    says(mistakes("a: {input: a, schema: {n: date}}", given(numbers(0..1))), "holds bigint, which cannot become date");
    assert_eq!(codes(&mistakes(A, Options::default())), [Code::NoValue]);
    says(mistakes("a: {rows: 3}", given(numbers(0..1))), "there is no source with `input: a`");
    assert_eq!(flow("a: {input: a, schema: {n: int}}", &[]).check(&Options::default()).unwrap(), []);
}

#[tokio::test]
async fn rows_keep_their_order_across_batches_and_units() {
    let cuts = [0, 0, 1, 5_000, 300_000, 300_001, 300_001, 400_000];
    let input = Input::batches(numbers(0..0).schema(), cuts.windows(2).map(|cut| numbers(cut[0]..cut[1])));
    let found = rows(&flow(A, &["{query: q, where: n % 1000 = 0}"]), &given(input)).await.unwrap();
    assert_eq!(found, (0..400).map(|n| (n * 1000).to_string()).collect::<Vec<_>>());
}

#[tokio::test]
async fn empty_batches_with_a_large_dictionary_do_not_end_the_input() {
    let large = "x".repeat(1 << 20);
    let words = batch([("w", Arc::new(DictionaryArray::<Int8Type>::from_iter([Some(large.as_str()), Some("last")])))]);
    let mut batches = vec![words.slice(0, 0); 100];
    batches.push(words.slice(1, 1));
    let found = rows(&flow(A, &[]), &given(Input::batches(words.schema(), batches))).await;
    assert_eq!(found.unwrap(), ["last"]);
}

#[tokio::test]
async fn a_batch_is_read_by_name_whatever_was_announced() {
    let column = |value| Arc::new(Int32Array::from(vec![value])) as ArrayRef;
    let (first, swapped) = (batch([("x", column(1)), ("y", column(2))]), batch([("y", column(4)), ("x", column(3))]));
    let options = given(Input::batches(first.schema(), [first.clone(), swapped]));
    assert_eq!(rows(&flow(A, &[]), &options).await.unwrap(), ["1,2", "3,4"]);
    let options = given(Input::batches(first.schema(), [numbers(0..1)]));
    says(rows(&flow(A, &[]), &options).await.unwrap_err(), "a batch lacks the column `x`");
}

#[tokio::test]
async fn a_stream_serves_one_run_and_a_check_does_not_use_it_up() {
    let (count, options) = (flow(A, &["{query: q, select: [{rows: count(*)}]}"]), given(counting(3).0));
    count.check(&options).unwrap();
    assert_eq!(rows(&count, &options).await.unwrap(), ["30000"]);
    says(rows(&count, &options).await.unwrap_err(), "come only once");
}

#[tokio::test]
async fn a_stream_can_be_read_twice_in_one_flow() {
    let sum = "{query: q, select: [{total: sum(n)}]}";
    let sources = flow("a: {input: a}, b: {input: a}", &["{union: both, from: [a, b]}", sum]);
    let halves = ["{abap: low, from: a, where: n < 5}", "{abap: all, from: a}", "{union: both, from: [low, all]}", sum];
    for (flow, total) in [(sources, "89999700000"), (flow(A, &halves), "44999850010")] {
        assert_eq!(rows(&flow, &given(counting(30).0)).await.unwrap(), [total]);
    }
}

#[tokio::test]
async fn a_run_that_starts_over_gives_each_row_once() {
    let folder = tempfile::tempdir().unwrap();
    write_late_decimal(&folder);
    let steps = ["{union: both, from: [a, late]}", "{query: q, where: n % 100000 = 0}"];
    let sources = "a: {input: a}, late: {file: late.csv}";
    let flow = flow_in(&folder, sources, &steps, "output: result");
    for memory in [None, Some(1)] {
        let with_v = |at: i64| {
            let n = numbers(at * 50_000..(at + 1) * 50_000).column(0).clone();
            batch([("n", n), ("v", Arc::new(Int32Array::from_value(2, 50_000)))])
        };
        let input = Input::stream(with_v(0).schema(), futures::stream::iter((0..4).map(with_v).map(Ok::<_, Error>)));
        let restarts = Arc::new(AtomicUsize::new(0));
        let count = restarts.clone();
        let options = Options { memory, ..given(input) }.on_event(move |event| {
            count.fetch_add(matches!(event, Event::Restarted { .. }).into(), SeqCst);
        });
        let expected = ["0,2.0", "100000,2.0", "0,1.0", "100000,1.0", "200000,1.0", "300000,1.0", "400000,0.5"];
        assert_eq!(rows(&flow, &options).await.unwrap(), expected);
        assert_eq!(restarts.load(SeqCst), 1);
    }
}

#[tokio::test]
async fn a_stream_that_fails_loads_nothing_and_keeps_its_error() {
    let folder = tempfile::tempdir().unwrap();
    let batches = [Ok(numbers(0..200_000)), Err(ArrowError::DivideByZero)];
    let options = given(Input::reader(RecordBatchIterator::new(batches, numbers(0..0).schema())));
    let failure = flow_in(&folder, A, &[], "file: out/a.parquet").run(&options).await.unwrap_err();
    let Error::Source { cause, .. } = &failure.error else { panic!("{failure}") };
    let ConnectorError::Io { cause, .. } = &**cause else { panic!("{failure}") };
    assert!(matches!(cause.get_ref().and_then(|own| own.downcast_ref()), Some(ArrowError::DivideByZero)));
    assert_eq!(entries(&folder), [""; 0]);
}
