//! What a position holds for. Under other terms, the target would lack rows or values that never change again.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use thalweg_dsl::{fold, same_name};

/// Each column's name is folded, and in backticks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// How changes are found, and by which columns.
    pub capture: String,
    pub filters: Vec<String>,
    /// The target's key, in the source's columns.
    pub key: Vec<String>,
    /// The source's columns, and the target's.
    pub read: Vec<String>,
    pub written: Vec<String>,
}

/// The columns that one `sync` has followed to new names, each with the old one first. One may take another's name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Renames {
    pub read: Vec<(String, String)>,
    pub written: Vec<(String, String)>,
}

impl Renames {
    /// What a source's column is called afterwards.
    pub fn apply<'a>(&'a self, name: &'a str) -> &'a str {
        self.read.iter().find(|(old, _)| same_name(old, name)).map_or(name, |(_, new)| new.as_str())
    }
}

/// All pairs at once, so that no name is replaced twice.
fn with_new_names(text: &str, pairs: &[(String, String)]) -> String {
    let named = |name: &str| format!("`{}`", fold(name));
    let found = pairs.iter().filter_map(|(old, new)| Some((text.split_once(&named(old))?, new)));
    match found.min_by_key(|((before, _), _)| before.len()) {
        Some(((before, after), new)) => format!("{before}{}{}", named(new), with_new_names(after, pairs)),
        None => text.to_owned(),
    }
}

impl Terms {
    pub fn renamed(&self, renames: &Renames) -> Self {
        let all = |texts: &[String], pairs: &[(String, String)]| {
            texts.iter().map(|text| with_new_names(text, pairs)).collect()
        };
        Self {
            capture: with_new_names(&self.capture, &renames.read),
            filters: all(&self.filters, &renames.read),
            key: all(&self.key, &renames.read),
            read: all(&self.read, &renames.read),
            written: all(&self.written, &renames.written),
        }
    }

    pub fn has_other_filters(&self, now: &Self) -> bool {
        difference(&self.filters, &now.filters).is_some()
    }

    /// What has changed but the capture, in words.
    pub fn change_to(&self, now: &Self) -> Option<String> {
        let parts = [
            ("the flow's filters have", &self.filters, &now.filters),
            ("the target's key has", &self.key, &now.key),
            ("the columns that the flow loads have", &self.written, &now.written),
            ("the columns that the flow reads have", &self.read, &now.read),
        ];
        parts.into_iter().find_map(|(what, old, new)| Some(format!("{what} changed ({})", difference(old, new)?)))
    }
}

fn difference(old: &[String], new: &[String]) -> Option<String> {
    const SHOWN: usize = 300;
    let [old, new] = [old, new].map(|parts| BTreeSet::from_iter(parts.iter().map(String::as_str)));
    let listed = |word: &str, parts: BTreeSet<&str>| {
        (!parts.is_empty()).then(|| format!("{word}: {:.SHOWN$}", Vec::from_iter(parts).join(", ")))
    };
    let sides: Vec<String> = listed("no longer", &old - &new).into_iter().chain(listed("now", &new - &old)).collect();
    (!sides.is_empty()).then(|| sides.join("; "))
}
