//! The Rust side of `benches/embedded/run`. Prints its figures on one line.
//!
//! - `flow FILE [NAME=VALUE...]`: the seconds of one run, from starting the runtime to the report.
//! - `rerun FILE RUNS`: for a flow with `input: orders`, the median and the 99th percentile of a run on 1,000 rows, in
//!   seconds; then by how many bytes, threads and open files the process grew over those runs.

use std::sync::Arc;
use std::time::Instant;

use futures::TryStreamExt;
use thalweg::arrow::array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch, StringArray};
use thalweg::{BoxError, Flow, Options};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROWS: i64 = 1_000;

fn main() -> Result<(), BoxError> {
    let started = Instant::now();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let runtime = tokio::runtime::Runtime::new()?;
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["flow", file, assignments @ ..] => {
            let variables = assignments.iter().filter_map(|assignment| assignment.split_once('='));
            let options = variables.fold(Options::default(), |options, (name, value)| options.variable(name, value));
            runtime.block_on(Flow::open(file)?.run(&options))?;
            println!("{}", started.elapsed().as_secs_f64());
        }
        ["rerun", file, runs] => runtime.block_on(rerun(&Flow::open(file)?, runs.parse()?))?,
        _ => eprintln!("this is a part of benches/embedded/run"),
    }
    Ok(())
}

async fn rerun(flow: &Flow, runs: usize) -> Result<(), BoxError> {
    let amounts = Decimal128Array::from_iter_values((0..ROWS).map(|n| i128::from(n) * 37));
    let columns: [(&str, ArrayRef); _] = [
        ("id", Arc::new(Int64Array::from_iter_values(0..ROWS))),
        ("country", Arc::new(StringArray::from_iter_values((0..ROWS).map(|n| format!("c{}", n % 20))))),
        ("amount", Arc::new(amounts.with_precision_and_scale(15, 2)?)),
    ];
    let options = Options::default().input("orders", RecordBatch::try_from_iter(columns)?);
    flow.check(&options)?;
    let mut seconds = vec![f64::NAN; runs];
    let mut sizes = Vec::new();
    // The first round lets the allocator and the runtime reach their size.
    for round in [runs / 10 + 1, runs] {
        for taken in &mut seconds[..round] {
            let started = Instant::now();
            let batches: Vec<RecordBatch> = flow.stream(&options).await?.try_collect().await?;
            *taken = started.elapsed().as_secs_f64();
            batches.first().ok_or("the flow gave no rows")?;
        }
        sizes.push(size()?);
    }
    seconds.sort_by(f64::total_cmp);
    let [bytes, threads, files] = [0, 1, 2].map(|at| sizes[1][at] - sizes[0][at]);
    println!("{} {} {bytes} {threads} {files}", seconds[runs / 2], seconds[runs * 99 / 100]);
    Ok(())
}

/// Resident bytes, threads and open files.
fn size() -> Result<[i64; 3], BoxError> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).ok_or("no RssAnon")?;
    let count = |folder| std::fs::read_dir(folder).map(|entries| entries.count() as i64);
    let kib: i64 = resident.trim_end_matches("kB").trim().parse()?;
    Ok([kib * 1024, count("/proc/self/task")?, count("/proc/self/fd")?])
}
