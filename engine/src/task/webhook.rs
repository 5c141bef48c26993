//! The web address that hears of a task's failed windows.

use thalweg_connectors::datastore::web::Client;
use thalweg_connectors::datastore::{Context, Secret, without_secrets};
use thalweg_dsl::datastore::Web;
use thalweg_dsl::task::Webhook;
use thalweg_dsl::{Code, Diagnostic, Text, Type};

use super::scope::Scope;
use crate::compile::{Checked, all, both};
use crate::typing::Value;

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
