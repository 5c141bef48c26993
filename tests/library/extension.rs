//! The program's own functions, sources and targets, and flows in code.

use std::sync::Mutex;

use thalweg::arrow::array::{AsArray, Int32Array, StringArray};
use thalweg::arrow::datatypes::{Int32Type, SchemaRef};
use thalweg::{Batches, BoxError, Keys, Load, Source, Target, Type, UserFunction};

use super::*;

/// Fails on 3.
fn named(name: &str) -> UserFunction {
    UserFunction::new(name, [Type::Int], Type::Text, |arguments| {
        let name = |n: Option<i32>| if n == Some(3) { Err("no name for 3") } else { Ok(n.map(|n| format!("#{n}"))) };
        Ok(Arc::new(arguments[0].as_primitive::<Int32Type>().iter().map(name).collect::<Result<StringArray, _>>()?))
    })
}

fn selecting(expression: &str) -> Flow {
    flow("a: {input: a}", &[&format!("{{query: q, select: [{{v: \"{expression}\"}}]}}")])
}

#[tokio::test]
async fn a_function_is_typed_and_refuses_only_the_rows_it_fails_on() {
    let options = given(numbers(1..5)).function(named("Named")).function(named("upper"));
    let spared = selecting("case when n <> 3 then NAMED(n) || upper(7) end");
    assert_eq!(rows(&spared, &options).await.unwrap(), ["#1#7", "#2#7", "NULL", "#4#7"]);

    let Error::Refused(row) = rows(&selecting("named(n)"), &options).await.unwrap_err().error else { panic!() };
    assert_eq!((row.reason.as_str(), row.row["n"].as_str()), ("`Named` failed: no name for 3", Some("3")));
    says(rows(&selecting("named(n / 2)"), &options).await.unwrap_err(), "0.5");

    for (call, code) in [
        ("named()", Code::BadArgument),
        ("named(date '2024-01-01')", Code::TypeMismatch),
        ("nmaed(n)", Code::UnknownFunction),
    ] {
        assert_eq!(codes(&selecting(call).check(&options).unwrap_err()), [code], "{call}");
    }
    says(selecting("nmaed(n)").check(&options).unwrap_err(), "did you mean `Named`?");
}

#[tokio::test]
async fn a_function_that_gives_too_many_values_fails() {
    let many = UserFunction::new("many", [Type::BigInt], Type::Int, |_| Ok(Arc::new(Int32Array::from_value(0, 9))));
    says(rows(&selecting("many(n)"), &given(numbers(0..2)).function(many)).await.unwrap_err(), "it gave 9 values");
}

struct Narrow;

impl Source for Narrow {
    fn schema(&self) -> SchemaRef {
        batch([("costly", Arc::new(Int32Array::new_null(0))), ("n", Arc::new(Int64Array::new_null(0)))]).schema()
    }

    fn read(&self, columns: &[usize]) -> Result<Batches, BoxError> {
        if columns == [1] { Ok(Box::new([Ok(numbers(0..2))].into_iter())) } else { Err("too costly".into()) }
    }
}

#[tokio::test]
async fn a_source_is_asked_only_for_the_columns_in_use() {
    let options = given(Input::source(Narrow));
    assert_eq!(rows(&selecting("n + 1"), &options).await.unwrap(), ["1", "2"]);
    says(rows(&selecting("costly"), &options).await.unwrap_err(), "cannot read input a: too costly");
}

/// Notes how each load ended, and fails to commit one of no rows.
#[derive(Clone, Default)]
struct Noting(Arc<Mutex<Vec<String>>>);

struct Counting {
    notes: Noting,
    rows: usize,
    end: String,
}

impl Target for Noting {
    fn begin(&self, _: SchemaRef) -> Result<Box<dyn Load>, BoxError> {
        Ok(Box::new(Counting { notes: self.clone(), rows: 0, end: "dropped".to_owned() }))
    }
}

impl Load for Counting {
    fn write(&mut self, batch: RecordBatch) -> Result<(), BoxError> {
        self.rows += batch.num_rows();
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> Result<(), BoxError> {
        self.end = format!("committed {}", self.rows);
        if self.rows == 0 { Err("no rows".into()) } else { Ok(()) }
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        self.notes.0.lock().unwrap().push(self.end.clone());
    }
}

#[tokio::test]
async fn a_target_is_committed_once_and_only_with_all_rows() {
    let (folder, notes) = (tempfile::tempdir().unwrap(), Noting::default());
    write_late_decimal(&folder);
    let options = Options::default().output("result", notes.clone());
    let run = async |sources, steps: &[&str]| {
        let outcome = flow_in(&folder, sources, steps, "output: result").run(&options).await;
        (outcome.map(|report| report.rows_loaded), std::mem::take(&mut *notes.0.lock().unwrap()))
    };
    let (loaded, ends) = run("a: {file: late.csv}", &[]).await;
    assert_eq!((loaded.unwrap(), ends), (400_001, vec!["dropped".to_owned(), "committed 400001".to_owned()]));
    let (loaded, ends) = run("a: {file: late.csv, schema: {v: int}}", &[]).await;
    assert_eq!((loaded.is_err(), ends), (true, vec!["dropped".to_owned()]));
    says(run("a: {rows: 1}", &["{query: q, where: 1 = 2}"]).await.0.unwrap_err(), "cannot load output result: no rows");
}

#[tokio::test]
async fn text_in_a_built_flow_stays_text() {
    let awkward = "a: \"b\" # {c}, [d]\n- \\e\t😀 ''f''";
    let built = Flow::builder("built: #1")
        .variable("V", "text")
        .source("a", Keys::new("input", "a"))
        .step(Keys::new("query", "q").with("select", [Keys::new("v", format!("'{awkward}' || $V"))]).with("limit", 1))
        .step(Keys::new("target", "result").with("output", "result"));
    let options = given(numbers(0..2)).variable("v", "'); --");
    assert_eq!(built.build().name(), "built: #1");
    assert_eq!(rows(&built.build(), &options).await.unwrap(), [awkward.replace("''", "'") + "'); --"]);
    let twice = built.source("a", Keys::new("rows", 1)).build();
    assert_eq!(codes(&twice.check(&options).unwrap_err()), [Code::RepeatedKey]);
}

#[cfg(feature = "cluster")]
#[test]
fn a_cluster_leaves_the_programs_function_to_the_client() {
    let options = Options { cluster: "127.0.0.1".parse().ok(), ..Options::default() }.function(named("upper"));
    let steps = ["{query: before, where: n > 1}", "{query: calling, select: [{v: UPPER(7)}]}"];
    let places = flow("a: {rows: 3}", &steps).explain(&options).unwrap().cluster.unwrap();
    let on_client = places.iter().filter(|place| place.runs_on == thalweg::RunsOn::Client);
    assert_eq!(Vec::from_iter(on_client.map(|place| &*place.name)), ["calling", "result"]);
}
