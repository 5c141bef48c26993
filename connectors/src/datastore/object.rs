//! A table, view, entity set or query, as its datastore describes it and the catalog keeps it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use thalweg_dsl::{Column, Type};

const PARTITION_BY: &str = "partition_by";

/// What only one kind of datastore knows. It holds no secret, and nothing that changes with the rows.
pub type Facts = BTreeMap<String, serde_json::Value>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Object {
    /// The full name in the datastore's spelling, such as `public.customers`, which finds this object again.
    pub name: String,
    /// Other names that mean it, such as `customers`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    pub kind: ObjectKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// What the datastore knows it by, if that outlasts a rename.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// The names of the primary key's columns, in its order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    /// The SQL of a view or a query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
    #[serde(default, skip_serializing_if = "Facts::is_empty")]
    pub facts: Facts,
    pub columns: Vec<ObjectColumn>,
    #[serde(skip)]
    pub rows: Estimate,
}

/// About how many rows an object had when it was described. It is no part of the description, so all are equal.
#[derive(Debug, Clone, Copy, Default)]
pub struct Estimate(pub Option<u64>);

impl PartialEq for Estimate {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObjectKind {
    #[default]
    Table,
    View,
    /// A source's `sql`.
    Query,
    EntitySet,
    /// An operation of a web service.
    Operation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObjectColumn {
    pub name: String,
    #[serde(rename = "type", serialize_with = "spell", deserialize_with = "parse")]
    pub ty: Type,
    /// The type in the datastore's own spelling.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub native: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_null: bool,
    /// What the datastore fills in when it is given no value: an expression, or a word such as `identity`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// The datastore always computes it, so it cannot be written.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub generated: bool,
    /// Rows that are written together with this one, and that a source does not have. Such columns come last.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub write_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// What the datastore knows it by, if that outlasts a rename.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    #[serde(default, skip_serializing_if = "Facts::is_empty")]
    pub facts: Facts,
}

impl Object {
    /// The columns as a flow sees them.
    pub fn plain_columns(&self) -> Vec<Column> {
        self.columns.iter().filter(|column| !column.write_only).map(ObjectColumn::plain).collect()
    }

    /// The columns by which a lake's table is partitioned.
    pub fn partition_by(&self) -> Vec<String> {
        self.facts.get(PARTITION_BY).and_then(|names| Deserialize::deserialize(names).ok()).unwrap_or_default()
    }

    pub fn set_partition_by(&mut self, names: &[String]) {
        self.facts.extend((!names.is_empty()).then(|| (PARTITION_BY.into(), names.into())));
    }
}

impl ObjectColumn {
    /// A fact of a column whose type was told from some of its values, since nothing declares one.
    pub const INFERRED: &str = "inferred";

    /// The default of a column that gets its greatest value plus one, even if a row had that a moment ago.
    pub const ROW_NUMBER: &str = "rowid";

    /// A fact of a column whose native type only names another, as a domain does.
    pub(super) const BASE: &str = "base";

    pub(super) fn base_type(&self) -> &str {
        self.facts.get(Self::BASE).and_then(|base| base.as_str()).unwrap_or(&self.native)
    }

    /// Whether it holds numbers that no decimal type can, so that they travel as text.
    pub fn is_number_as_text(&self) -> bool {
        let name = self.base_type().trim_end_matches(|c: char| c.is_ascii_digit() || "(-, )".contains(c));
        self.ty.is_text() && ["numeric", "decimal", "number"].iter().any(|number| name.eq_ignore_ascii_case(number))
    }

    pub fn new(name: impl Into<String>, ty: Type, native: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ty,
            native: native.into(),
            not_null: false,
            default: None,
            generated: false,
            write_only: false,
            label: None,
            identity: None,
            facts: Facts::new(),
        }
    }

    pub fn plain(&self) -> Column {
        Column { not_null: self.not_null, ..Column::new(&self.name, self.ty.clone()) }
    }

    /// Whether an inserted row may leave it out.
    pub fn fills_itself(&self) -> bool {
        self.generated || self.default.is_some()
    }
}

pub(super) fn spell<S: Serializer>(ty: &Type, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(ty)
}

pub(super) fn parse<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
    String::deserialize(deserializer)?
        .parse()
        .map_err(|error: thalweg_dsl::TypeError| serde::de::Error::custom(error.message))
}
