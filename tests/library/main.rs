//! The library, as a program that embeds it sees it. Unless a test says otherwise, its runtime has one thread.

#![cfg(test)]

mod extension;
mod host;
mod input;
mod output;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures::TryStreamExt;
use thalweg::arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
use thalweg::arrow::util::display::{ArrayFormatter, FormatOptions};
use thalweg::{Code, Error, Failure, Flow, Input, Options};

/// A flow from these sources through these steps to an output.
fn flow(sources: &str, steps: &[&str]) -> Flow {
    Flow::parse(yaml(sources, steps, "output: result"))
}

fn yaml(sources: &str, steps: &[&str], target: &str) -> String {
    let steps: String = steps.iter().map(|step| format!("  - {step}\n")).collect();
    format!("flow: test\nsources: {{{sources}}}\ntransforms:\n{steps}  - {{target: result, {target}}}\n")
}

/// The same, with its paths in a folder.
fn flow_in(folder: &tempfile::TempDir, sources: &str, steps: &[&str], target: &str) -> Flow {
    Flow::parse_in(yaml(sources, steps, target), thalweg::Project::find(folder.path()).unwrap())
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn numbers(range: Range<i64>) -> RecordBatch {
    batch([("n", Arc::new(Int64Array::from_iter_values(range)))])
}

/// A reader of the numbers from 0, in so many batches of 10,000, and how many batches it has given.
fn counting(batches: i64) -> (Input, Arc<AtomicUsize>) {
    let pulled = Arc::new(AtomicUsize::new(0));
    let count = pulled.clone();
    let batches = (0..batches).map(move |at| {
        count.fetch_add(1, SeqCst);
        Ok(numbers(at * 10_000..(at + 1) * 10_000))
    });
    (Input::reader(RecordBatchIterator::new(batches, numbers(0..0).schema())), pulled)
}

fn given(rows: impl Into<Input>) -> Options {
    Options { threads: 2.try_into().ok(), ..Options::default() }.input("a", rows)
}

fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let format = FormatOptions::new().with_null("NULL");
    let line = |batch: &RecordBatch, row| {
        let cell = |column: &ArrayRef| ArrayFormatter::try_new(column, &format).unwrap().value(row).to_string();
        batch.columns().iter().map(cell).collect::<Vec<_>>().join(",")
    };
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| line(batch, row))).collect()
}

async fn rows(flow: &Flow, options: &Options) -> Result<Vec<String>, Failure> {
    Ok(lines(&flow.stream(options).await?.try_collect::<Vec<_>>().await?))
}

fn codes(error: &Error) -> Vec<Code> {
    let Error::Mistakes(mistakes) = error else { panic!("no mistakes, but: {error}") };
    mistakes.iter().map(|mistake| mistake.code).collect()
}

#[track_caller]
fn says(error: impl ToString, words: &str) {
    assert!(error.to_string().contains(words), "`{words}` is not in: {}", error.to_string());
}

async fn eventually(what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), wait).await.unwrap_or_else(|_| panic!("never: {what}"));
}

fn entries(folder: &tempfile::TempDir) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A CSV file whose column `v` looks like a whole number until its last row.
fn write_late_decimal(folder: &tempfile::TempDir) {
    let rows: String = (0..400_000).map(|n| format!("{n},1\n")).collect();
    std::fs::write(folder.path().join("late.csv"), format!("n,v\n{rows}400000,0.5\n")).unwrap();
}
