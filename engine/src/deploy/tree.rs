//! Puts each file in its places.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::definition::{line, stem};
use super::faults::Faults;
use super::inventory::{Inventory, Link};
use super::pair::Pair;
use super::{Component, ComponentKind, Current, DeployComparison};
use crate::{Options, Project, Result, SyncStatus};

/// Each level may use the next many times. Past this size, what a file uses is shown only at its first place.
const MAX_ROWS: usize = 20_000;
const MAX_DEPTH: usize = 100;

impl Project {
    /// Checks the working files, and compares them with the version that the scheduler runs.
    pub fn compare_deployed(&self, options: &Options) -> Result<DeployComparison> {
        let current = Current::of(self)?;
        let working = Inventory::of(self, Some(&current.inventory))?.without_tests();
        let pair = Pair::new(&current.inventory, &working);
        let mut faults = Faults::of(&working, None, options);
        faults.note_damage(&working, pair.differing());
        let mut withdrawn = current.withdrawn();
        withdrawn.extend(current.withdrawn_moves(&working)?.into_values());
        let mut tree =
            Tree { pair: &pair, faults: &faults, withdrawn, seen: HashMap::new(), around: Vec::new(), rows: 0 };

        let mut project = tree.component(Path::new(Self::FILE));
        if matches!(pair.sides(Path::new(Self::FILE)), (None, None)) {
            let status = if current.last.is_some() { SyncStatus::Existing } else { SyncStatus::New };
            let name = stem(&Path::new(".").join(&self.root).canonicalize().unwrap_or_default());
            project = Component { kind: ComponentKind::Project, name, status, errors: Vec::new(), ..project };
        }
        let is_deleted = |key: &&PathBuf| !working.files.contains_key(pair.successor(key));
        let deleted = pair.old.roots().into_iter().filter(is_deleted);
        let objects = pair.differing().filter(|key| {
            pair.sides(key).1.or(pair.sides(key).0).is_some_and(|file| file.kind == ComponentKind::Object)
        });
        project.children =
            working.roots().into_iter().chain(deleted).chain(objects).map(|key| tree.branch(key)).collect();
        Ok(DeployComparison {
            version: current.last.as_ref().map(|last| last.version),
            project,
            diagnostics: faults.diagnostics(),
            diffs: pair.differing().map(|key| (key.display().to_string(), pair.diff(key))).collect(),
        })
    }
}

struct Tree<'a> {
    pair: &'a Pair<'a>,
    faults: &'a Faults,
    withdrawn: BTreeSet<PathBuf>,
    seen: HashMap<PathBuf, Component>,
    /// The files above the one at hand.
    around: Vec<PathBuf>,
    rows: usize,
}

impl Tree<'_> {
    fn component(&mut self, key: &Path) -> Component {
        self.rows += 1;
        let describe = || {
            let mut component = self.pair.component(key);
            component.errors.extend(self.faults.lines(key));
            if component.status == SyncStatus::New && self.withdrawn.contains(key) {
                component.changes.push("withdrawn; it is deployed again only by name".to_owned());
            }
            if !component.errors.is_empty() {
                component.status = SyncStatus::Error;
            }
            component
        };
        self.seen.entry(key.to_owned()).or_insert_with(describe).clone()
    }

    fn branch(&mut self, key: &Path) -> Component {
        let is_enough = self.rows > MAX_ROWS && self.seen.contains_key(key) || self.around.len() > MAX_DEPTH;
        let mut component = self.component(key);
        if !is_enough && !self.around.iter().any(|outer| outer == key) && !self.pair.moves.contains_key(key) {
            self.around.push(key.to_owned());
            component.children = self.children(key);
            self.around.pop();
        }
        component
    }

    /// Each use in the working file, and then those that only the deployed one has.
    fn children(&mut self, key: &Path) -> Vec<Component> {
        let pair = self.pair;
        let (present, mut former) = (pair.new.links(key), pair.old.links(pair.origin(key)));
        let mut is_known = vec![pair.sides(key).0.is_none(); present.len()];
        for needs_place in [true, false] {
            for (link, is_known) in present.iter().zip(&mut is_known).filter(|(_, is_known)| !**is_known) {
                let is_same = |old: &Link| {
                    pair.successor(&old.key) == pair.successor(&link.key)
                        && (!needs_place || old.at.place == link.at.place)
                };
                *is_known = former.iter().position(is_same).map(|at| former.remove(at)).is_some();
            }
        }
        let mut children = Vec::new();
        for (link, is_known) in present.iter().zip(is_known) {
            let mut child = placed(self.branch(&link.key), link);
            child.line = Some(line(&link.at.file.span));
            if !is_known && child.status == SyncStatus::Existing {
                (child.status, child.changes) = (SyncStatus::New, vec!["new in this place".to_owned()]);
            }
            children.push(child);
        }
        for link in &former {
            let key = pair.successor(&link.key);
            let child = if pair.new.files.contains_key(key) {
                let (status, changes) = (SyncStatus::Deleted, vec!["no longer used here".to_owned()]);
                Component { status, changes, errors: Vec::new(), renamed_from: None, ..self.component(key) }
            } else {
                self.branch(key)
            };
            children.push(placed(child, link));
        }
        children
    }
}

fn placed(component: Component, link: &Link) -> Component {
    let kind = if link.at.is_workflow { ComponentKind::Workflow } else { component.kind };
    Component { kind, place: link.at.place.clone(), ..component }
}
