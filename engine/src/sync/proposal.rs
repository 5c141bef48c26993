//! Which column or object may be which under another name. A proposal changes nothing until it is chosen.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use thalweg_connectors::datastore::{Object, ObjectColumn};
use thalweg_connectors::value::{Fit, fit};

use super::entry::Entry;
use super::survey::Survey;
use crate::SyncStatus;
use crate::steps::target::automap::loose;

const MOST: usize = 5;
const SIMILAR: f64 = 0.8;
const BY_IDENTITY: &str = "the datastore knows it as the same";

#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// `DATASTORE.OBJECT.COLUMN`, or `DATASTORE.OBJECT`.
    pub old: String,
    pub new: String,
    /// The value for `--rename`.
    pub argument: String,
    pub evidence: String,
}

impl Proposal {
    fn new(old: &str, new: &str, evidence: String) -> Self {
        Self { old: old.to_owned(), new: new.to_owned(), argument: format!("{old}={new}"), evidence }
    }
}

pub fn of(survey: &Survey, entry: &Entry) -> Vec<Proposal> {
    match (entry.status, &entry.known, &entry.live) {
        (SyncStatus::Modified, Some(known), Some(live)) => {
            of_columns(entry, known, live).into_iter().flat_map(|(_, proposals)| proposals).collect()
        }
        (SyncStatus::Deleted, Some(known), _) if !entry.is_query() => of_object(survey, entry, known),
        _ => Vec::new(),
    }
}

/// For each column that has lost its name.
pub fn of_columns<'a>(entry: &Entry, known: &'a Object, live: &Object) -> Vec<(&'a str, Vec<Proposal>)> {
    let [then, now] = [known, live].map(|object| HashSet::<&str>::from_iter(object.columns.iter().map(|c| &*c.name)));
    let [places_then, places_now] = [places(known, &now), places(live, &then)];
    let has_identities = known.identity.is_some() && known.identity == live.identity;
    let swapped = entry.swapped(known, live);
    let is_lost = |name: &str| !now.contains(name) || swapped.iter().any(|(old, _)| old == name);
    let proposals = |(position, old): (usize, &'a ObjectColumn)| {
        let subject = format!("{}.{}.{}", entry.group, entry.name, old.name);
        if has_identities && old.identity.is_some() {
            let same = live.columns.iter().filter(|new| new.identity == old.identity);
            return (&*old.name, same.map(|new| Proposal::new(&subject, &new.name, BY_IDENTITY.into())).collect());
        }
        if let Some((_, new)) = swapped.iter().find(|(own, _)| *own == old.name) {
            return (&*old.name, vec![Proposal::new(&subject, new, "the same position, the same type".into())]);
        }
        let added = live.columns.iter().enumerate().filter(|(_, new)| !then.contains(&*new.name));
        let scored = added.filter_map(|(at, new)| {
            let likeness = likeness(&old.name, &new.name);
            // The type that is inferred for a file's column need not be the declared one.
            let is_typed_alike = old.ty == new.ty || entry.file.is_none() && fit(&new.ty, &old.ty) <= Fit::Checked;
            let signs = [
                (at == position || places_then[position] == places_now[at], "the same position"),
                (is_typed_alike, "the same type"),
                (likeness >= SIMILAR, "a similar name"),
            ];
            let signs: Vec<&str> = signs.into_iter().filter(|(holds, _)| *holds).map(|(_, sign)| sign).collect();
            let is_likely = signs.len() > 1 || likeness >= SIMILAR;
            is_likely.then(|| (signs.len() as f64 + likeness, Proposal::new(&subject, &new.name, signs.join(", "))))
        });
        (&*old.name, best(scored))
    };
    known.columns.iter().enumerate().filter(|(_, old)| is_lost(&old.name)).map(proposals).collect()
}

/// For each column, the last of the `kept` ones before it and how far back that is.
fn places<'a>(object: &'a Object, kept: &HashSet<&str>) -> Vec<(&'a str, usize)> {
    let mut last = ("", 0);
    let place = |column: &'a ObjectColumn| {
        last = if kept.contains(&*column.name) { (&column.name, 0) } else { (last.0, last.1 + 1) };
        last
    };
    object.columns.iter().map(place).collect()
}

fn of_object(survey: &Survey, entry: &Entry, known: &Object) -> Vec<Proposal> {
    let subject = format!("{}.{}", entry.group, entry.name);
    let others = || survey.entries.iter().filter(|other| other.group == entry.group);
    let is_same = |live: &&Object| known.identity.is_some() && live.identity == known.identity;
    if let Some(same) = others().filter_map(|other| other.live.as_ref()).find(is_same) {
        return vec![Proposal::new(&subject, &same.name, BY_IDENTITY.into())];
    }
    let types: HashMap<&str, _> = known.columns.iter().map(|column| (&*column.name, &column.ty)).collect();
    let new = others().filter(|other| other.status == SyncStatus::New).filter_map(|other| other.live.as_ref());
    best(new.filter(|live| live.kind == known.kind).filter_map(|live| {
        let weight = |(at, column): (usize, &ObjectColumn)| match types.get(&*column.name) {
            Some(ty) => {
                if **ty == column.ty {
                    1.0
                } else {
                    0.75
                }
            }
            None => {
                if known.columns.get(at).is_some_and(|old| old.ty == column.ty) {
                    0.5
                } else {
                    0.0
                }
            }
        };
        let share =
            live.columns.iter().enumerate().map(weight).sum::<f64>() / live.columns.len().max(types.len()) as f64;
        (share > 0.5).then(|| {
            let shared = live.columns.iter().filter(|column| types.contains_key(&*column.name)).count();
            let evidence = format!("{shared} of its {} columns have the same name", live.columns.len());
            (2.0 * share + likeness(&known.name, &live.name), Proposal::new(&subject, &live.name, evidence))
        })
    }))
}

fn best(scored: impl Iterator<Item = (f64, Proposal)>) -> Vec<Proposal> {
    let mut scored: Vec<_> = scored.collect();
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    scored.into_iter().take(MOST).map(|(_, proposal)| proposal).collect()
}

/// From 0 to 1. A name that has only gained or lost a beginning or an end is similar.
pub fn likeness(a: &str, b: &str) -> f64 {
    let (a, b) = (loose(a), loose(b));
    let is_part = a.len().min(b.len()) > 1 && (a.contains(&b) || b.contains(&a));
    strsim::jaro_winkler(&a, &b).max(if is_part { SIMILAR } else { 0.0 })
}
