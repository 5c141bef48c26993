//! `thalweg check`. The first byte makes the rest an expression, a query, a script or a step; else it is a whole file.

use std::sync::LazyLock;

use thalweg_engine::{Document, Error, Options, Project, Runnable};

const ORDERS: &str = "id,name,amount,day,at,ok\n1,Ann,12.50,2024-01-31,2024-01-31 10:00:00,true\n";
const FLOW: &str = "flow: f\nsources:\n  orders: {file: orders.csv}\n  other: {file: orders.csv}\ntransforms:\n";
const TARGET: &str = "  - {target: out, file: out.csv}\n";
const TASK: &str = "task: t\nvariables: {N: {type: int, default: 1}, T: {type: text}, D: {type: date}}\nsteps:\n";

/// YAML with one of these could name a server, or a file outside the project.
const WAYS_OUT: [&str; 6] = ["/", "\\", "..", "${", "datastore", "url"];

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let root = tempfile::Builder::new().prefix("thalweg-fuzz").tempdir().unwrap().keep();
    std::fs::write(root.join(Project::FILE), "project: fuzz\n").unwrap();
    std::fs::write(root.join("orders.csv"), ORDERS).unwrap();
    Project::find(&root).unwrap()
});

pub fn run(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let rest = text.get(1..).unwrap_or_default();
    let quoted = serde_json::to_string(rest).unwrap();
    let file = match data.first() {
        Some(b'0') => format!("{FLOW}  - {{query: q, from: orders, select: {{value: {quoted}}}}}\n{TARGET}"),
        Some(b'1') => format!("{FLOW}  - {{query: q, sql: {quoted}}}\n{TARGET}"),
        Some(b'2') => format!("{TASK}  - script: {quoted}\n"),
        _ if WAYS_OUT.iter().any(|way| text.to_lowercase().contains(way)) => return,
        Some(b'3') => format!("{FLOW}  - {rest}\n{TARGET}"),
        _ => text.to_owned(),
    };
    let verdict = match Runnable::new(Document::new("flow.yaml", file), PROJECT.clone()) {
        Runnable::Flow(flow) => flow.check(&Options::default()),
        Runnable::Task(task) => task.check(&Options::default()),
    };
    match verdict {
        Ok(diagnostics) | Err(Error::Mistakes(diagnostics)) => crate::flow::check(&diagnostics),
        Err(Error::Engine(cause)) => panic!("a mistake is told without its place: {cause}"),
        Err(_) => {}
    }
}
