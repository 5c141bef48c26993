//! What the catalog keeps of `$metadata` beside names and types. V2's annotations and V4's terms end up alike.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::datastore::Facts;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    #[default]
    V2,
    V4,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Set {
    pub version: Version,
    /// For a set that is reached through parameters: the set that takes them, and the way from there.
    pub through: Option<(String, String)>,
    pub no_skip: bool,
    pub no_count: bool,
    pub no_insert: bool,
    pub no_update: bool,
    pub requires_filter: bool,
    /// Its rows are totals over the selected columns.
    pub aggregate: bool,
    /// It is served from ODP's queue, which `$top` bypasses.
    pub queued: bool,
    /// The set that lists ODP's delta tokens, and the way from a token to the changes after it.
    pub tokens: Option<(String, String)>,
    /// The functions that tell of ODP's subscription, and end it.
    pub subscribed: Option<String>,
    pub terminate: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Property {
    pub parameter: bool,
    /// Declared so, which SAP does even where a new row may leave the value out.
    pub never_null: bool,
    pub no_filter: bool,
    pub no_sort: bool,
    pub no_update: bool,
    pub required_in_filter: bool,
    pub restriction: Option<Restriction>,
    /// The service turns a filter's value into upper case.
    pub upper_case: bool,
    /// The column that holds its currency or unit.
    pub unit: Option<String>,
    /// The column that describes it.
    pub text: Option<String>,
    pub semantics: Option<String>,
    pub measure: bool,
}

/// The only conditions that a property takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restriction {
    SingleValue,
    MultiValue,
    Interval,
    /// Only `startswith`, `endswith` and `contains`.
    Search,
}

/// Leaves out what is false or absent.
pub fn write(facts: &impl Serialize) -> Facts {
    let Ok(Value::Object(all)) = serde_json::to_value(facts) else { return Facts::new() };
    all.into_iter().filter(|(_, value)| !matches!(value, Value::Null | Value::Bool(false))).collect()
}

/// A run reads the facts of the live object, so damage in the catalog bears on a check alone.
pub fn read<T: DeserializeOwned + Default>(facts: &Facts) -> T {
    serde_json::from_value(Value::Object(facts.clone().into_iter().collect())).unwrap_or_default()
}
