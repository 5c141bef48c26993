//! How a run behaves in the program's process: its runtime, its files, and other runs.

use std::sync::Mutex;

use futures::StreamExt;
use thalweg::{Event, Project};

use super::*;

const A: &str = "a: {input: a}";

/// Gives some rows, and then never another nor its end. The count falls to 1 once it is dropped.
fn stalling() -> (Input, Arc<()>) {
    let alive = Arc::new(());
    let held = alive.clone();
    let batches = futures::stream::iter([numbers(0..300_000)]).chain(futures::stream::pending()).map(move |batch| {
        let _ = &held;
        Ok::<_, Error>(batch)
    });
    (Input::stream(numbers(0..0).schema(), batches), alive)
}

#[tokio::test]
async fn a_run_that_is_cancelled_or_dropped_leaves_the_target_as_it_was() {
    for drops in [false, true] {
        let (folder, (input, alive)) = (tempfile::tempdir().unwrap(), stalling());
        std::fs::write(folder.path().join("out.csv"), "old").unwrap();
        let (flow, options) = (flow_in(&folder, A, &[], "file: out.csv"), given(input));
        let cancel = options.cancel.clone();
        let run = tokio::spawn(async move { flow.run(&options).await });
        eventually("rows are staged", || entries(&folder).len() == 2).await;
        if drops {
            run.abort();
        } else {
            cancel.cancel();
            assert!(matches!(run.await.unwrap().unwrap_err().error, Error::Cancelled));
        }
        eventually("all is cleared", || entries(&folder) == ["out.csv"] && Arc::strong_count(&alive) == 1).await;
        assert_eq!(std::fs::read_to_string(folder.path().join("out.csv")).unwrap(), "old");
    }
}

#[tokio::test]
async fn a_run_leaves_only_the_files_that_its_flow_names() {
    let folder = tempfile::tempdir().unwrap();
    let with_database = |sources, target| {
        let text = yaml(sources, &[], target) + "datastores: {db: {type: sqlite, path: local.db}}";
        Flow::parse_in(text, Project::find(folder.path()).unwrap())
    };
    let load = with_database(A, "datastore: db, object: t, create: true, mode: upsert, key: [n]");
    let export = with_database("t: {datastore: db, object: t}", "file: out.csv");
    load.run(&given(numbers(0..2))).await.unwrap();
    let changes = load.run(&given(numbers(1..3))).await.unwrap().changes.unwrap();
    assert_eq!((changes.rows_inserted, changes.rows_unchanged), (1, 1));
    export.run(&Options::default()).await.unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("out.csv")).unwrap(), "n\n0\n1\n2\n");
    assert_eq!(entries(&folder), ["local.db", "out.csv"]);

    export.run(&Options { save_imports: true, ..Options::default() }).await.unwrap();
    assert_eq!(entries(&folder), ["catalog", "local.db", "out.csv"]);
}

#[tokio::test]
async fn events_tell_a_run_from_start_to_end() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let listener = heard.clone();
    let options = given(numbers(0..5)).on_event(move |event| listener.lock().unwrap().push(event));
    rows(&flow(A, &[]), &options).await.unwrap();
    let heard = heard.lock().unwrap();
    assert!(matches!(heard.first(), Some(Event::FlowStarted { flow }) if flow == "test"));
    assert!(matches!(heard.last(), Some(Event::FlowEnded { report, error: None }) if report.rows_loaded == 5));
}

#[tokio::test]
async fn a_task_that_is_dropped_stops_its_script() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("task.yaml");
    std::fs::write(&file, "task: t\nsteps:\n  - script: while (1 = 1) begin print('again'); end").unwrap();
    let lines = Arc::new(AtomicUsize::new(0));
    let count = lines.clone();
    let options = Options::default().on_event(move |event| {
        count.fetch_add(matches!(event, Event::Within { .. }).into(), SeqCst);
    });
    let run = tokio::spawn(async move { thalweg::Task::open(file).unwrap().run(&options).await.unwrap() });
    eventually("the script runs", || lines.load(SeqCst) > 10 || run.is_finished()).await;
    run.abort();
    assert!(run.await.unwrap_err().is_cancelled());
    eventually("the script ends", || Arc::strong_count(&lines) == 1).await;
    assert_eq!(entries(&folder), ["task.yaml"]);
}

async fn eight_at_once() {
    let steps = [
        "{query: q, from: a, join: [{inner: b, on: a.n % 10 = b.n}], where: a.n >= $FROM, select: [a.n, {k: b.n}]}",
        "{query: sums, group_by: [k], select: [k, {total: sum(n)}], order_by: [k]}",
    ];
    let flow =
        Flow::parse(yaml("a: {input: a}, b: {input: b}", &steps, "output: o") + "variables: {FROM: {type: int}}");
    let runs: Vec<_> = (1..=8)
        .map(|run| {
            let options = given(counting(10 + run).0).input("b", numbers(0..run)).variable("FROM", run * 100);
            let flow = flow.clone();
            (run, tokio::spawn(async move { rows(&flow, &options).await }))
        })
        .collect();
    for (run, found) in runs {
        let total = |k| (run * 100..(10 + run) * 10_000).filter(|n| n % 10 == k).sum::<i64>();
        assert_eq!(found.await.unwrap().unwrap(), (0..run).map(|k| format!("{k},{}", total(k))).collect::<Vec<_>>());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn eight_flows_at_once_give_right_results() {
    eight_at_once().await;
}

#[tokio::test]
async fn eight_flows_share_a_single_thread() {
    eight_at_once().await;
}

/// Tokio's threads have 2 MiB of stack, and a stack that overflows ends the whole process.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_deepest_flow_fits_the_runtime_s_stacks() {
    let deep = (0..60).fold("n".to_owned(), |inner, _| format!("abs({inner} + 0)"));
    let long = |count: usize| {
        let step = |at| format!("{{query: q{at}, where: n >= 0, select: [{{n: n + 1}}]}}");
        let mut steps: Vec<String> = (0..count).map(step).collect();
        steps.insert(0, format!("{{query: deep, select: [{{n: \"{deep}\"}}]}}"));
        flow(A, &steps.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let options = given(numbers(0..1));
    assert_eq!(codes(&long(1000).check(&options).unwrap_err()), [Code::PastLimit]);
    assert_eq!(rows(&long(740), &options).await.unwrap(), ["740"]);
}

#[tokio::test]
async fn a_secret_stays_hidden_after_its_run() {
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://etl:Zebra-s3cret@{}/db?sslmode=disable", server.local_addr().unwrap());
    let quote_the_password = async {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let (mut client, _) = server.accept().await.unwrap();
        let fields = b"SFATAL\0C28P01\0Mwrong password Zebra-s3cret\0\0";
        assert!(client.read(&mut [0; 1024]).await.unwrap() > 0);
        client.write_all(&[b"E", &(fields.len() as u32 + 4).to_be_bytes()[..], fields].concat()).await.unwrap();
    };
    let text = yaml("t: {datastore: db, object: t}", &[], "output: o");
    let flow = Flow::parse(format!("{text}datastores: {{db: {{type: postgres, url: \"{url}\"}}}}"));
    let options = Options::default();
    let (failure, ()) = tokio::join!(rows(&flow, &options), quote_the_password);
    let failure = failure.unwrap_err();
    says(&failure, "wrong password ***");
    assert!(!format!("{failure:?}").contains("Zebra"));
}

#[test]
fn the_debug_form_of_a_mistake_quotes_no_secret() {
    let flow =
        Flow::parse("flow: f\ndatastores: {db: {type: postgres, url: 'postgres://etl:Zebra-s3cret@db/x'}}\nslip: 1");
    let mistakes = flow.check(&Options::default()).unwrap_err();
    assert!(!format!("{mistakes:?} {flow:?}").contains("Zebra"), "{mistakes:?}");
}
