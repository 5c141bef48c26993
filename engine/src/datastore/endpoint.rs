//! What tells one source or target from another, from run to run.

use std::path::Path;

use serde::{Deserialize, Serialize};
use thalweg_connectors::datastore::{Object, ObjectKind};
use thalweg_connectors::file;

use super::Connection;

/// A source or a target as it resolves.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    /// A hash, since a URL's settings are nobody's business.
    pub address: String,
    /// Each that means its object there, and at least one.
    pub names: Vec<String>,
    pub shown: String,
}

impl Endpoint {
    pub fn at(address: &str, shown: String) -> Self {
        Self { address: short_hash(&[address]), names: vec![String::new()], shown }
    }

    pub fn of_object(root: &Path, connection: &Connection, object: &Object, shown: String) -> Self {
        let address = connection.planner.as_ref().map(|store| store.address()).unwrap_or_default();
        let address = if file::is_local(&address) { file::resolved(root, &address) } else { address };
        // A query that was edited is the same source with other filters.
        let name = if object.kind == ObjectKind::Query { "a query" } else { &object.name };
        let names = [name.to_owned()].into_iter().chain(object.aliases.iter().cloned()).collect();
        Self { names, ..Self::at(&address, shown) }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.address == other.address && self.names.iter().any(|name| other.names.contains(name))
    }
}

pub fn short_hash(parts: &[&str]) -> String {
    blake3::hash(parts.join("\0").as_bytes()).to_hex()[..16].to_owned()
}
