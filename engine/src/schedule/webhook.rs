//! Tells a web address that a window has failed.

use serde_json::json;
use thalweg_connectors::datastore::web::{Call, Client, Method};
use thalweg_connectors::datastore::{Context, Secret, without_secrets};
use thalweg_dsl::datastore::Web;
use thalweg_dsl::task::Webhook;
use thalweg_dsl::{Code, Diagnostic, Text, Type};

use super::Window;
use crate::compile::{Checked, Purpose, Value, all, both};
use crate::task::scope::Scope;
use crate::{Options, Result, Task};

const TIMEOUT_SECONDS: u32 = 10;
const RETRIES: u32 = 2;

/// Connects to nothing. `None` in a check that lacks a value.
pub fn open_webhook(webhook: &Webhook, scope: &Scope) -> Checked<Option<Client>> {
    let _secrets = thalweg_connectors::Scope::default();
    let filled = |text: &Text| {
        let value = if let Value::Set(value) = scope.written(text, &Type::Text)? { value.spelling() } else { None };
        Ok(value.map(|value| Text { value, span: text.span.clone() }))
    };
    let headers = all(webhook.headers.iter().map(|(name, text)| Ok(filled(text)?.map(|text| (name.clone(), text)))));
    let (url, headers) = both(filled(&webhook.url), headers)?;
    let Some((url, headers)) = url.zip(headers.into_iter().collect()) else { return Ok(None) };
    // In a chat service's address, the path is the key.
    url.value.splitn(4, '/').nth(3).filter(|path| path.len() >= 8).map(Secret::new);
    let web = Web { timeout: Some(TIMEOUT_SECONDS), retries: Some(RETRIES), ..Web::at(url, headers) };
    let context = Context { name: "on_failure".into(), root: scope.project.root.clone(), values: Default::default() };
    let mistake = |cause: thalweg_connectors::Error| {
        Diagnostic::error(Code::BadValue, &webhook.url.span, without_secrets(&cause.to_string())).into()
    };
    Client::new(&web, &context).map(Some).map_err(mistake)
}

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
