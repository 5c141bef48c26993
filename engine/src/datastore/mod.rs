//! The datastores that a flow names, and their objects as the catalog and the live datastore have them.

mod catalog;
mod drift;
mod endpoint;
mod object;

use std::sync::Arc;

use thalweg_connectors::Scope;
use thalweg_connectors::datastore::Datastore;
use thalweg_dsl::Name;

pub use catalog::{Catalog, read as read_object};
pub use drift::Drift;
pub use endpoint::{Endpoint, short_hash};
pub use object::{Found, describe_query};

/// A datastore under this run's configuration.
#[derive(Debug, Clone)]
pub struct Connection {
    /// As it was declared.
    pub name: Name,
    /// `None` in a check that lacks a value for its settings.
    pub store: Option<Arc<dyn Datastore>>,
    /// The store, or else one with blanks in its settings, which tells only what it could do.
    pub planner: Option<Arc<dyn Datastore>>,
    pub catalog: Catalog,
    /// Knows its secrets for as long as it is used.
    pub _scope: Scope,
}

impl Connection {
    /// How messages name one of its objects.
    pub fn shown(&self, object: &str) -> String {
        format!("{}.{object}", self.name.value)
    }
}
