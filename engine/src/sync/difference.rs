//! How two descriptions of an object differ.
//!
//! Identities and labels are no difference: all configurations share the catalog, and each database has its own.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use thalweg_connectors::datastore::{Facts, Object, ObjectColumn, ObjectKind};

use super::Impact;
use crate::datastore::Drift;

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Of a column: `added`, `removed`, `renamed`, `type` or `settings`. Of the object: `deleted`, `error`, `kind`,
    /// `order`, `key`, `definition` or `settings`.
    pub kind: &'static str,
    pub column: Option<String>,
    pub text: String,
    pub impact: Vec<Impact>,
}

impl Change {
    pub(super) fn of_object(kind: &'static str, text: impl Into<String>) -> Self {
        Self { kind, column: None, text: text.into(), impact: Vec::new() }
    }

    fn of_column(kind: &'static str, column: &ObjectColumn, what: String) -> Self {
        let text = format!("the column `{}` {what}", column.name);
        Self { column: Some(column.name.clone()), ..Self::of_object(kind, text) }
    }

    pub(super) fn is_addition(&self) -> bool {
        self.kind == "added"
    }

    /// Whether a flow that uses the column or object cannot go on as it is.
    pub(super) fn is_breaking(&self) -> bool {
        ["removed", "renamed", "type", "deleted", "error", "key"].contains(&self.kind)
    }
}

pub fn between(known: &Object, live: &Object, swapped: &[(String, String)]) -> Vec<Change> {
    if known == live {
        return Vec::new();
    }
    let [then, now] = [known, live].map(by_name);
    let mut changes = Vec::new();
    for column in &known.columns {
        match (now.get(&*column.name), swapped.iter().find(|(old, _)| *old == column.name)) {
            (None, _) => changes.push(Change::of_column("removed", column, "is gone".to_owned())),
            (_, Some((_, new))) => changes.push(Change::of_column("renamed", column, format!("is now `{new}`"))),
            (Some(now), None) => changes.extend(of_column(column, now)),
        }
    }
    let added = live.columns.iter().filter(|column| !then.contains_key(&*column.name));
    changes.extend(added.map(|column| Change::of_column("added", column, format!("was added, of type {}", column.ty))));

    let kept = |object: &Object, other: &HashMap<&str, _>| -> Vec<String> {
        object.columns.iter().map(|column| column.name.clone()).filter(|name| other.contains_key(&**name)).collect()
    };
    if swapped.is_empty() && kept(known, &now) != kept(live, &then) {
        changes.push(Change::of_object("order", "its columns are in another order"));
    }
    if known.kind != live.kind {
        let [then, now] = [known.kind, live.kind].map(kind_name);
        changes.push(Change::of_object("kind", format!("it was of the kind {then}, and is now {now}")));
    }
    if known.key != live.key {
        let [then, now] = [&known.key, &live.key].map(|key| format!("({})", key.join(", ")));
        changes.push(Change::of_object("key", format!("its primary key was {then} and is now {now}")));
    }
    if let (Some(then), Some(now)) = (&known.definition, &live.definition)
        && then != now
    {
        let patch = diffy::DiffOptions::new().set_context_len(0).create_patch(then, now).to_string();
        let lines: Vec<&str> = patch.lines().skip(2).filter(|line| line.starts_with(['-', '+'])).collect();
        changes.push(Change::of_object("definition", format!("its definition has changed\n{}", lines.join("\n"))));
    }
    changes
        .extend(facts(&known.facts, &live.facts).map(|names| Change::of_object("settings", format!("it has {names}"))));
    changes
}

fn by_name(object: &Object) -> HashMap<&str, &ObjectColumn> {
    object.columns.iter().map(|column| (&*column.name, column)).collect()
}

fn of_column(then: &ObjectColumn, now: &ObjectColumn) -> Option<Change> {
    if !Drift::keeps_type(then, now) {
        return Some(Change::of_column("type", then, format!("was {} and is now {}", then.ty, now.ty)));
    }
    let default = now.default.as_ref().map_or("has no default now".to_owned(), |now| format!("has the default {now}"));
    let settings = [
        (then.native != now.native).then(|| format!("was declared {} and is now {}", then.native, now.native)),
        (then.not_null != now.not_null)
            .then(|| if now.not_null { "is now `not null`" } else { "takes NULL now" }.into()),
        (then.default != now.default).then_some(default),
        (then.generated != now.generated)
            .then(|| if now.generated { "is now generated" } else { "is no longer generated" }.into()),
        facts(&then.facts, &now.facts).map(|names| format!("has {names}")),
    ];
    let settings: Vec<String> = settings.into_iter().flatten().collect();
    (!settings.is_empty()).then(|| Change::of_column("settings", then, settings.join(", and ")))
}

fn facts(then: &Facts, now: &Facts) -> Option<String> {
    let differing = then.keys().chain(now.keys()).filter(|name| then.get(*name) != now.get(*name));
    let names = Vec::from_iter(BTreeSet::from_iter(differing.map(String::as_str)));
    (!names.is_empty()).then(|| format!("other settings for `{}`", names.join("`, `")))
}

pub fn kind_name(kind: ObjectKind) -> &'static str {
    match kind {
        ObjectKind::Table => "table",
        ObjectKind::View => "view",
        ObjectKind::Query => "query",
        ObjectKind::EntitySet => "entity set",
        ObjectKind::Operation => "operation",
    }
}
