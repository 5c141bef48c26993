//! Two versions of a project, file by file.

use std::path::{Path, PathBuf};

use super::definition::{Definition, stem};
use super::inventory::Inventory;
use super::renames::{Moves, moves};
use super::{Component, ComponentKind};
use crate::SyncStatus;
use crate::rewrite::FileChange;

pub struct Pair<'a> {
    pub old: &'a Inventory,
    pub new: &'a Inventory,
    pub moves: Moves,
    /// The other way round.
    origins: Moves,
}

impl<'a> Pair<'a> {
    pub fn new(old: &'a Inventory, new: &'a Inventory) -> Self {
        Self::with_moves(old, new, moves(&old.files, &new.files))
    }

    pub fn with_moves(old: &'a Inventory, new: &'a Inventory, moves: Moves) -> Self {
        Self { old, new, origins: moves.iter().map(|(from, to)| (to.clone(), from.clone())).collect(), moves }
    }

    /// The path in the old version.
    pub fn origin<'k>(&'k self, key: &'k Path) -> &'k Path {
        self.origins.get(key).map_or(key, PathBuf::as_path)
    }

    /// The path in the new version.
    pub fn successor<'k>(&'k self, key: &'k Path) -> &'k Path {
        self.moves.get(key).map_or(key, PathBuf::as_path)
    }

    /// The paths that differ, with a rename once.
    pub fn differing(&self) -> impl Iterator<Item = &'a PathBuf> {
        self.new.differing(self.old).into_iter().filter(|key| !self.moves.contains_key(*key))
    }

    pub fn sides(&self, key: &Path) -> (Option<&'a Definition>, Option<&'a Definition>) {
        (self.old.files.get(self.origin(key)), self.new.files.get(key))
    }

    /// One file, outside the tree.
    pub fn component(&self, key: &Path) -> Component {
        let (old, new) = self.sides(key);
        let file = new.or(old);
        let mut component = Component {
            kind: file.map_or(ComponentKind::Flow, |file| file.kind),
            name: file.map_or_else(|| stem(key), Definition::name),
            file: key.display().to_string(),
            status: SyncStatus::Error,
            place: None,
            line: None,
            renamed_from: None,
            changes: Vec::new(),
            errors: Vec::new(),
            children: Vec::new(),
        };
        match (old, new) {
            (_, None) if self.moves.contains_key(key) => {
                component.errors.push(format!("the file is now {}", self.successor(key).display()));
            }
            (None, None) => component.errors.push("there is no such file".to_owned()),
            (None, Some(_)) => component.status = SyncStatus::New,
            (Some(_), None) => component.status = SyncStatus::Deleted,
            (Some(old), Some(new)) if old.text() == new.text() && self.origin(key) == key => {
                component.status = SyncStatus::Existing;
            }
            (Some(old), Some(new)) => {
                component.status = SyncStatus::Modified;
                component.renamed_from = former(old, new, self.origin(key), key);
                component.changes = self.changes(old, new, component.renamed_from.is_some());
            }
        }
        component
    }

    fn changes(&self, old: &Definition, new: &Definition, is_renamed: bool) -> Vec<String> {
        let (mut changes, as_written) = (new.changes_since(&old.repointed(&self.moves)), new.changes_since(old));
        changes.retain(|change| !(is_renamed && change.starts_with("changed name ")));
        match (changes.is_empty(), as_written.is_empty()) {
            (true, _) if is_renamed => changes,
            (_, true) if !is_renamed => vec!["changed only comments or layout".to_owned()],
            (true, _) => vec!["follows a rename".to_owned()],
            _ => changes,
        }
    }

    pub fn diff(&self, key: &Path) -> String {
        let (old, new) = self.sides(key);
        let text = |file: Option<&Definition>| file.map(|file| file.text().to_owned());
        FileChange { path: key.to_owned(), old: text(old), new: text(new) }.diff()
    }
}

/// What a file was called, if that is not what it is called now.
fn former(old: &Definition, new: &Definition, from: &Path, to: &Path) -> Option<String> {
    let has_new_name = old.outline().name.is_some() && new.outline().name.is_some() && old.name() != new.name();
    match (has_new_name, from != to) {
        (true, true) => Some(format!("{} ({})", old.name(), from.display())),
        (true, false) => Some(old.name()),
        (false, true) => Some(from.display().to_string()),
        (false, false) => None,
    }
}
