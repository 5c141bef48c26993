//! Rows that the program takes as a stream.

use futures::StreamExt;
use thalweg::arrow::datatypes::{DataType, Field, Schema};
use thalweg::{Event, Status};

use super::*;

const A: &str = "a: {input: a}";

#[tokio::test]
async fn it_has_the_target_s_schema_and_ends_in_a_report() {
    let target = "output: result, schema: {n: int not null, tag: text}, map: {tag: \"'n' || n\"}";
    let flow = Flow::parse(yaml(A, &["{query: q, where: n > 0}"], target));
    let fields = vec![Field::new("n", DataType::Int32, false), Field::new("tag", DataType::Utf8View, true)];
    for (input, expected) in [(numbers(0..3), &["1,n1", "2,n2"][..]), (numbers(0..0), &[])] {
        let mut output = flow.stream(&given(input)).await.unwrap();
        assert_eq!(*output.schema(), Schema::new(fields.clone()));
        let batches: Vec<RecordBatch> = (&mut output).try_collect().await.unwrap();
        assert!(batches.iter().all(|batch| batch.schema() == output.schema()));
        assert_eq!(lines(&batches), expected);
        let report = output.report().unwrap();
        assert_eq!((report.status, report.rows_loaded), (Status::Succeeded, expected.len() as u64));
    }
}

#[tokio::test]
async fn a_late_failure_is_not_taken_for_the_end() {
    let flow = flow(A, &["{query: q, select: [{m: cast(n * 2000 as int)}]}"]);
    let mut output = flow.stream(&given(counting(120).0)).await.unwrap();
    let items: Vec<_> = (&mut output).collect().await;
    let (last, before) = items.split_last().unwrap();
    assert!(!before.is_empty() && before.iter().all(Result::is_ok));
    assert!(matches!(last, Err(Failure { error: Error::Refused(_), .. })), "{last:?}");
    assert!(output.report().is_none());
}

#[tokio::test]
async fn a_failure_after_the_last_row_is_not_taken_for_the_end() {
    let folder = tempfile::tempdir().unwrap();
    let text = yaml(A, &["{validate: v, rules: {positive: n > 0}}"], "output: result");
    let text = format!("{text}rejects: {{file: rejects.jsonl, max: 1%}}");
    let flow = Flow::parse_in(text, thalweg::Project::find(folder.path()).unwrap());
    let failure = rows(&flow, &given(numbers(0..10))).await.unwrap_err();
    assert!(matches!(failure.error, Error::TooManyRejects { .. }), "{failure}");
}

#[tokio::test]
async fn an_endless_input_waits_for_the_consumer_and_stops_with_it() {
    let ((input, pulled), ticks) = (counting(i64::MAX), Arc::new(AtomicUsize::new(0)));
    let count = ticks.clone();
    let options = given(input).on_event(move |event| {
        count.fetch_add(matches!(event, Event::Progress { .. }).into(), SeqCst);
    });
    let mut output = flow(A, &[]).stream(&options).await.unwrap();
    output.next().await.unwrap().unwrap();
    eventually("progress", || ticks.load(SeqCst) >= 10).await;
    assert!(pulled.load(SeqCst) < 200, "{pulled:?} batches were read ahead");
    drop(output);
    eventually("the reader is dropped", || Arc::strong_count(&pulled) == 1).await;
}

#[tokio::test]
async fn a_cancelled_stream_fails_whether_or_not_its_rows_were_held_back() {
    let folder = tempfile::tempdir().unwrap();
    write_late_decimal(&folder);
    for sources in ["a: {rows: 100000000}", "a: {file: late.csv}"] {
        let options = Options::default();
        let mut output = flow_in(&folder, sources, &[], "output: result").stream(&options).await.unwrap();
        output.next().await.unwrap().unwrap();
        options.cancel.cancel();
        let failure = output.try_collect::<Vec<_>>().await.unwrap_err();
        assert!(matches!(failure.error, Error::Cancelled), "{failure}");
    }
}

#[tokio::test]
async fn a_target_and_its_use_must_agree() {
    let options = given(numbers(0..1));
    let to_file = Flow::parse(yaml(A, &[], "file: never.csv"));
    assert_eq!(codes(&to_file.stream(&options).await.unwrap_err().error), [Code::BadTarget]);
    let untaken = flow(A, &[]).run(&options).await.unwrap_err().error;
    assert!(untaken.is_mistake());
    says(untaken, "nothing takes the output `result`");
    for key in ["file: a.csv", "mode: upsert", "key: [n]"] {
        let flow = Flow::parse(yaml(A, &[], &format!("output: result, {key}")));
        assert_eq!(codes(&flow.stream(&options).await.unwrap_err().error), [Code::BadTarget], "{key}");
    }
}
