//! The JSON API, which gives what the pages show.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use thalweg_engine::history::{RunRecord, WholeRun};
use thalweg_engine::{DeployComparison, Request, Subscription, TaskInfo, Window};

use super::Monitor;
use super::actions::Done;
use super::request::{Asked, Handler, Problem, Result, Route, blocking};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1_000;

type Accepted = (StatusCode, Json<Value>);

fn limit(asked: &Asked) -> Result<u32> {
    match asked.number("limit")?.unwrap_or(DEFAULT_LIMIT) {
        limit @ ..=MAX_LIMIT => Ok(limit),
        _ => Err(Problem::bad(format!("`limit` is at most {MAX_LIMIT}. Ask for earlier ones with `before`."))),
    }
}

pub fn runs(monitor: &Monitor, asked: &Asked) -> Result<Vec<RunRecord>> {
    Ok(monitor.history()?.runs(&asked.run_filter()?, limit(asked)?)?)
}

pub fn run(monitor: &Monitor, asked: &Asked) -> Result<WholeRun> {
    Ok(monitor.history()?.whole_run(asked.id()?)?)
}

pub fn tasks(monitor: &Monitor, _: &Asked) -> Result<Vec<TaskInfo>> {
    Ok(monitor.definitions.fresh()?.tasks.clone())
}

pub fn flows(monitor: &Monitor, _: &Asked) -> Result<Vec<TaskInfo>> {
    Ok(monitor.definitions.fresh()?.flows.clone())
}

pub fn windows(monitor: &Monitor, asked: &Asked) -> Result<Vec<Window>> {
    Ok(monitor.project.windows(asked.needed("task")?, asked.time("before")?, limit(asked)? as usize)?)
}

pub fn subscriptions(monitor: &Monitor, _: &Asked) -> Result<Arc<Vec<Subscription>>> {
    monitor.subscriptions.fresh()
}

pub fn requests(monitor: &Monitor, asked: &Asked) -> Result<Vec<Request>> {
    let requests = monitor.project.requests(asked.needed("subscription")?)?;
    Ok(requests.into_iter().take(limit(asked)? as usize).collect())
}

pub fn sync(monitor: &Monitor, _: &Asked) -> Result<Value> {
    let comparison = monitor.drift.fresh()?;
    let mut answer = serde_json::to_value(&comparison).map_err(Problem::internal)?;
    answer["failures"] = comparison.failures.iter().map(ToString::to_string).collect();
    Ok(answer)
}

pub fn deploy(monitor: &Monitor, _: &Asked) -> Result<Arc<DeployComparison>> {
    monitor.undeployed.fresh()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    file: String,
    /// Raw, so that a number keeps its every digit for the variable's type to read.
    #[serde(default)]
    variables: BTreeMap<String, Box<RawValue>>,
}

pub async fn start(State(monitor): State<Arc<Monitor>>, body: Bytes) -> Result<Accepted> {
    let form = r#"Send JSON such as {"file": "task.yaml", "variables": {"NAME": "value"}}"#;
    let Start { file, variables } =
        serde_json::from_slice(&body).map_err(|error| Problem::bad(format!("{form}: {error}")))?;
    let assignment = |(name, value): (String, Box<RawValue>)| match serde_json::from_str(value.get()) {
        Ok(Value::String(text)) => Ok((name, text)),
        Ok(Value::Number(_) | Value::Bool(_)) => Ok((name, value.get().to_owned())),
        _ => Err(Problem::bad(format!("The value of `{name}` must be text, a number, `true` or `false`."))),
    };
    let variables = variables.into_iter().map(assignment).collect::<Result<_>>()?;
    blocking(move || monitor.start(&file, variables).map(accepted)).await
}

pub fn action(act: Handler<Done>) -> Route {
    post(move |State(monitor): State<Arc<Monitor>>, asked: Asked| blocking(move || act(&monitor, &asked).map(accepted)))
}

fn accepted(done: Done) -> Accepted {
    (StatusCode::ACCEPTED, Json(json!({"run": done.run})))
}
