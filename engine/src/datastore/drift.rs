//! How a live object differs from the catalog's, as far as that bears on a run.

use std::collections::{BTreeMap, HashSet};

use thalweg_connectors::datastore::{Object, ObjectColumn};
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::Connection;

#[derive(Debug, Clone, Default)]
pub struct Drift {
    /// The catalog's columns that are gone or of another type, each with what became of it.
    pub broken: Vec<(String, String)>,
    pub added: Vec<ObjectColumn>,
    pub key_changed: bool,
}

impl Drift {
    /// Also gives the live object with just the catalog's columns, in their order and types.
    pub fn between(known: Object, mut live: Object) -> (Object, Self) {
        let swapped = Self::swapped(&known, &live);
        let mut added = std::mem::take(&mut live.columns);
        let mut broken = Vec::new();
        for column in known.columns {
            let now = added.iter().position(|now| now.name == column.name).map(|at| added.remove(at));
            let change = match now {
                _ if let Some((old, new)) = swapped.iter().find(|(old, _)| *old == column.name) => {
                    format!("the column `{old}` is now `{new}`")
                }
                Some(now) if now.ty == column.ty => {
                    live.columns.push(now);
                    continue;
                }
                Some(now) if Self::keeps_type(&column, &now) => {
                    live.columns.push(column);
                    continue;
                }
                Some(now) => format!("the column `{}` was {} and is now {}", column.name, column.ty, now.ty),
                None => format!("the column `{}` is gone", column.name),
            };
            broken.push((column.name.clone(), change));
            live.columns.push(column);
        }
        let key_changed = known.key != live.key;
        (live, Self { broken, added, key_changed })
    }

    /// Today's values may be too few to show an inferred type, and each is checked as it is read.
    pub fn keeps_type(known: &ObjectColumn, live: &ObjectColumn) -> bool {
        known.ty == live.ty || live.facts.contains_key(ObjectColumn::INFERRED) && live.ty != Type::Double
    }

    /// The old and new names of the columns whose old name another column has taken.
    pub fn swapped(known: &Object, live: &Object) -> Vec<(String, String)> {
        let has_identities = known.identity.is_some() && known.columns.iter().all(|column| column.identity.is_some());
        if !has_identities || known.identity != live.identity {
            return Self::displaced(known, live);
        }
        let [then, now] = [known, live].map(|object| {
            let names = object.columns.iter().filter_map(|column| Some((column.identity.as_ref()?, &column.name)));
            names.collect::<BTreeMap<_, _>>()
        });
        let moved: Vec<_> =
            then.iter().filter_map(|(id, old)| Some((*old, *now.get(id).filter(|new| *new != old)?))).collect();
        let is_taken = |old: &String| live.columns.iter().any(|column| column.name == *old);
        moved.iter().filter(|(old, _)| is_taken(old)).map(|(old, new)| (old.to_string(), new.to_string())).collect()
    }

    /// The same by position: a new name stands in a column's place, and the old one is among those added at the end.
    fn displaced(known: &Object, live: &Object) -> Vec<(String, String)> {
        let [then, now] =
            [known, live].map(|object| object.columns.iter().map(|it| it.name.as_str()).collect::<HashSet<&str>>());
        let (mut rest, mut pairs) = (live.columns.iter().peekable(), Vec::new());
        for old in &known.columns {
            let is_there = now.contains(old.name.as_str());
            match rest.next_if(|new| new.name == old.name || !then.contains(new.name.as_str()) && new.ty == old.ty) {
                Some(new) if is_there && new.name != old.name => pairs.push((old.name.clone(), new.name.clone())),
                // No rename gives this order, so the table was made anew.
                None if is_there => return Vec::new(),
                _ => {}
            }
        }
        pairs
    }

    /// For a run that goes on without the added columns.
    pub fn note(&self, connection: &Connection, object: &str, span: &Span) -> Option<Diagnostic> {
        let names: Vec<String> = self.added.iter().map(|column| format!("`{}`", column.name)).collect();
        let (shown, list) = (connection.shown(object), names.join(", "));
        let message = format!("{shown} has gained {list}, which flows see after `thalweg sync` or `thalweg import`");
        (!names.is_empty()).then(|| Diagnostic::warning(Code::Drift, span, message))
    }
}

impl Connection {
    /// Stops a run because of these changes to an object.
    pub fn drifted(&self, object: &str, changes: &[String], span: &Span) -> Diagnostic {
        let message = format!("{} no longer matches the catalog: {}", self.shown(object), changes.join("; "));
        Diagnostic::error(Code::Drift, span, message).help(format!(
            "`thalweg sync` shows what this breaks, and repairs the flows; \
             `thalweg import {} '{object}'` takes the object as it is now",
            self.name.value
        ))
    }
}
