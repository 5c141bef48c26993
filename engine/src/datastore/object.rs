//! An object that a flow names, as it was found.

use thalweg_connectors::datastore::{Datastore, Object, ObjectKind};
use thalweg_dsl::Span;

use super::{Catalog, Connection, Drift};

#[derive(Debug, Clone)]
pub struct Found {
    pub connection: Connection,
    /// With the columns that flows know.
    pub object: Object,
    pub drift: Drift,
    /// Where the flow names it.
    pub span: Span,
}

pub fn describe_query(store: &dyn Datastore, sql: &str) -> thalweg_connectors::Result<Object> {
    let (name, definition) = (Catalog::query_name(sql), Some(sql.trim().to_owned()));
    Ok(Object { name, kind: ObjectKind::Query, definition, columns: store.describe_query(sql)?, ..Object::default() })
}
