//! Enums whose case follows from the keys of a mapping.

use serde_json::{Value, json};

use super::{JsonSchema, Reader};
use crate::yaml::Node;

/// One case of such an enum. Made by [`kind!`](super::kind).
pub(crate) struct Kind<T> {
    /// The keys that select it.
    pub keys: &'static [&'static str],
    pub read: fn(&Node, &mut Reader) -> Option<T>,
    pub schema: fn() -> JsonSchema,
}

impl<T> Kind<T> {
    pub fn first_key(&self) -> &'static str {
        self.keys.first().copied().unwrap_or_default()
    }

    /// Of the kinds whose keys are all there, the one with the most.
    pub fn select<'k>(kinds: impl IntoIterator<Item = &'k Self>, has: impl Fn(&str) -> bool) -> Option<&'k Self> {
        kinds.into_iter().filter(|kind| kind.keys.iter().all(|key| has(key))).max_by_key(|kind| kind.keys.len())
    }

    /// The first key of each kind, once.
    pub fn first_keys(kinds: &[Self]) -> Vec<&'static str> {
        let mut keys: Vec<_> = kinds.iter().map(Self::first_key).collect();
        keys.dedup();
        keys
    }
}

/// Adds to a mapping's schema the key that gives its kind and a name.
pub(crate) fn with_first_key(mut schema: JsonSchema, key: &str, help: &str) -> JsonSchema {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.shift_insert(0, key.into(), json!({"type": "string", "description": help.trim()}));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.insert(0, key.into());
    }
    schema
}
