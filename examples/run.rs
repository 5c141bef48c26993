//! Runs a flow's file with its progress shown, and cancels it on Ctrl-C.
//!
//! ```sh
//! cargo run --example run -- examples/revenue/flow.yaml [NAME=VALUE...]
//! ```

use std::process::ExitCode;

use thalweg::{BoxError, Event, Flow, Options, Report};

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments).await {
        Ok(report) => {
            println!("read {} rows, and loaded {} into {}", report.rows_read, report.rows_loaded, report.target);
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: &[String]) -> Result<Report, BoxError> {
    let (file, assignments) = arguments.split_first().ok_or("name a flow's file")?;
    let mut options = Options::default().on_event(|event| {
        if let Event::Progress { rows_read, .. } = event {
            eprintln!("{rows_read} rows so far");
        }
    });
    for assignment in assignments {
        let (name, value) = assignment.split_once('=').ok_or("write a variable as NAME=VALUE")?;
        options = options.variable(name, value);
    }

    let cancel = options.cancel.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| cancel.cancel()) });

    Ok(Flow::open(file)?.run(&options).await?)
}

#[tokio::test]
async fn it_runs_the_revenue_example() -> Result<(), BoxError> {
    let (example, copy) = (std::path::Path::new("examples/revenue"), tempfile::tempdir()?);
    for name in ["flow.yaml", "orders.csv", "customers.csv"] {
        std::fs::copy(example.join(name), copy.path().join(name))?;
    }
    run(&[copy.path().join("flow.yaml").display().to_string()]).await?;
    assert_eq!(std::fs::read(copy.path().join("out/revenue.csv"))?, std::fs::read(example.join("expected.csv"))?);
    Ok(())
}
