//! The settings that all web services have.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::name::Entries;
use crate::read::{JsonSchema, Read, Reader, mapping};
use crate::yaml::{Content, Node};
use crate::{Code, Diagnostic, Text, nearest};

/// One flat mapping with the keys of [`Web`] and those of one kind of service.
#[derive(Debug, Clone)]
pub struct Service<Own> {
    pub web: Web,
    pub own: Own,
}

mapping! {
    /// Where a service is, and how to log on to it.
    #[derive(Debug, Clone)]
    pub struct Web {
        /// The service's address. Credentials go to its scheme, host and port, and to no other.
        pub url: Text,
        /// The user for basic authentication.
        pub user: Option<Text>,
        /// The user's password.
        pub password: Option<Text>,
        /// A bearer token.
        pub token: Option<Text>,
        /// A key that is sent in a header.
        pub api_key: Option<Text>,
        /// The header for `api_key`. By default `X-API-Key`.
        pub api_key_header: Option<Text>,
        /// Where OAuth client credentials are traded for a token.
        pub token_url: Option<Text>,
        /// The OAuth client.
        pub client_id: Option<Text>,
        /// The OAuth client's secret.
        pub client_secret: Option<Text>,
        /// The OAuth scopes to ask for, separated by blanks.
        pub scope: Option<Text>,
        /// A PEM file with the client's certificate.
        pub certificate: Option<Text>,
        /// A PEM file with the certificate's key. By default the certificate's own file.
        pub private_key: Option<Text>,
        /// A PEM file with certificate authorities to trust besides the system's.
        pub ca: Option<Text>,
        /// More headers for each request.
        pub headers: Entries<Text>,
        /// The seconds that one request may take, with its whole reply. By default 300.
        pub timeout: Option<u32>,
        /// How often a request is tried again after a passing fault. By default 5.
        pub retries: Option<u32>,
        /// The most rows that a target sends in one request. By default 100.
        pub batch: Option<usize>,
    }
    check = check_keys;
}

impl Web {
    /// A service that needs no logon.
    pub fn at(url: Text, headers: Entries<Text>) -> Self {
        Self {
            url,
            headers,
            user: None,
            password: None,
            token: None,
            api_key: None,
            api_key_header: None,
            token_url: None,
            client_id: None,
            client_secret: None,
            scope: None,
            certificate: None,
            private_key: None,
            ca: None,
            timeout: None,
            retries: None,
            batch: None,
        }
    }
}

fn check_keys(web: &Web, node: &Node) -> Option<Diagnostic> {
    let has = |key: &str| node.get(key).is_some();
    let needs = [
        ("user", "password"),
        ("password", "user"),
        ("api_key_header", "api_key"),
        ("token_url", "client_id"),
        ("client_id", "token_url"),
        ("client_secret", "token_url"),
        ("scope", "token_url"),
        ("private_key", "certificate"),
    ];
    if let Some((given, needed)) = needs.into_iter().find(|(given, needed)| has(given) && !has(needed)) {
        let missing = Diagnostic::error(Code::MissingKey, &node.head(), format!("`{needed}` is missing"));
        return Some(missing.help(format!("`{given}` needs it")));
    }
    let mut logons = ["user", "token", "token_url"].into_iter().filter_map(|key| node.get(key));
    if let (Some((first, _)), Some((second, _))) = (logons.next(), logons.next()) {
        let message = format!("`{}` and `{}` are two ways to log on", first.value, second.value);
        return Some(Diagnostic::error(Code::BadValue, &second.span, message).help("keep one"));
    }
    let zeros = [("timeout", web.timeout == Some(0)), ("batch", web.batch == Some(0))];
    let (key, _) = zeros.into_iter().find(|(_, is_zero)| *is_zero)?;
    Some(Diagnostic::error(Code::BadValue, &node.spot(key), format!("`{key}` must be 1 or more")))
}

fn keys_of<T: Read>() -> BTreeSet<String> {
    T::schema().get("properties").and_then(Value::as_object).into_iter().flat_map(|keys| keys.keys().cloned()).collect()
}

impl<Own: Read> Read for Service<Own> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let (own, shared) = (keys_of::<Own>(), keys_of::<Web>());
        // A slip goes with the key that it is nearest to.
        let is_own = |key: &str| {
            let near = || nearest(key, own.iter().chain(&shared).map(String::as_str));
            own.contains(key) || !shared.contains(key) && near().is_some_and(|near| own.contains(near))
        };
        let part = |wanted: bool| {
            let entries = node.entries().iter().filter(|(key, _)| is_own(key) == wanted);
            Node { span: node.span.clone(), content: Content::Mapping(entries.cloned().collect()) }
        };
        let (web, own) = (Web::read(&part(false), reader), Own::read(&part(true), reader));
        Some(Self { web: web?, own: own? })
    }

    fn schema() -> JsonSchema {
        let (mut schema, own) = (Web::schema(), Own::schema());
        for (key, own) in own.as_object().into_iter().flatten() {
            match (schema.get_mut(key), own) {
                (Some(Value::Object(all)), Value::Object(own)) => all.extend(own.clone()),
                (Some(Value::Array(all)), Value::Array(own)) if key == "required" => all.extend(own.clone()),
                (Some(about), _) => *about = own.clone(),
                (None, _) => {}
            }
        }
        schema
    }
}
