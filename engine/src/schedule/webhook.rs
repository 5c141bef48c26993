//! Tells a web address that a window has failed.

use serde_json::json;
use thalweg_connectors::datastore::web::{Call, Method};

use super::Window;
use crate::compile::Purpose;
use crate::task::scope::Scope;
use crate::task::webhook::open_webhook;
use crate::{Options, Result, Task};

/// Blocks.
pub fn tell_failure(task: &Task, window: &Window, options: &Options) -> Result<()> {
    let Some((syntax, webhook)) =
        task.syntax.as_ref().and_then(|task| Some((task, task.schedule.as_ref()?.on_failure.as_ref()?)))
    else {
        return Ok(());
    };
    // The address stays a secret until the reply's error is made.
    let _secrets = thalweg_connectors::Scope::default();
    let (scope, _) = Scope::outermost(&task.project, options, Purpose::Run, true).enter(syntax, &[], options);
    let Some(client) = open_webhook(webhook, &scope)? else { return Ok(()) };
    let error = window.error.as_deref().unwrap_or_default();
    let body = json!({
        "text": format!("Task `{}` failed for the window from {}: {}", task.name(), window.start, error.lines().next().unwrap_or_default()),
        "task": task.name(),
        "status": "failed",
        "window_start": window.start,
        "window_end": window.end,
        "attempts": window.attempts,
        "run": window.run,
        "error": error,
    });
    // An alarm is better heard twice than never.
    let call = Call { idempotent: true, ..Call::new(Method::POST, client.url().clone()) };
    client
        .read(call.body("application/json", body.to_string()))
        .map(drop)
        .map_err(|error| options.mask.error(error.into()))
}
