//! The Default and the Custom objects of a project.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::lock::Lock;
use super::merge::{has_markers, same_lines};
use crate::deploy::inventory::Inventory;
use crate::deploy::pair::Pair;
use crate::{ComponentKind, Project, Result, SyncStatus};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    /// From a template.
    Default,
    /// The project's own.
    Custom,
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct TemplateView {
    pub templates: Vec<TakenTemplate>,
    pub objects: Vec<TemplateObject>,
}

#[derive(Debug, Clone, Serialize)]
pub struct TakenTemplate {
    pub name: String,
    pub version: String,
    /// From the root, unless it is built in.
    pub folder: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize)]
pub struct TemplateObject {
    pub view: View,
    pub template: Option<String>,
    pub kind: ComponentKind,
    pub name: String,
    pub file: String,
    /// How it stands to the template, to which a Custom one is `New`.
    pub status: SyncStatus,
    pub renamed_from: Option<String>,
    pub changes: Vec<String>,
    /// For a rename or a deletion that is not yet accepted, the file to name in its repair.
    pub repair: Option<String>,
}

impl Project {
    pub fn template_view(&self) -> Result<TemplateView> {
        let lock = Lock::read(self)?;
        let originals = lock.originals(self)?;
        let working = Inventory::of(self, Some(&originals))?;
        let pair = pair_of(&lock, &originals, &working);
        let deleted = originals.files.keys().filter(|key| !working.files.contains_key(pair.successor(key)));
        let mut objects: Vec<_> = working.files.keys().chain(deleted).map(|key| object(&lock, &pair, key)).collect();
        objects.retain(|object| object.kind != ComponentKind::Project);
        objects.sort_by(|a, b| (a.view, a.kind, &a.file).cmp(&(b.view, b.kind, &b.file)));
        let templates = lock.taken.into_iter().map(|taken| TakenTemplate {
            name: taken.name,
            version: taken.version,
            folder: taken.folder,
        });
        Ok(TemplateView { templates: templates.collect(), objects })
    }
}

/// What was accepted as deleted is not taken for renamed.
pub fn pair_of<'a>(lock: &Lock, originals: &'a Inventory, working: &'a Inventory) -> Pair<'a> {
    let is_deleted = |place: &Path| lock.owner(place).is_some_and(|(at, key)| lock.taken[at].objects[key].deleted);
    let mut moves = crate::deploy::renames::moves(&originals.files, &working.files);
    moves.retain(|from, _| !is_deleted(from));
    Pair::with_moves(originals, working, moves)
}

fn object(lock: &Lock, pair: &Pair, key: &Path) -> TemplateObject {
    let (component, place) = (pair.component(key), pair.origin(key));
    let owner = lock.owner(place).map(|(at, key)| (&lock.taken[at], key));
    let mut object = TemplateObject {
        view: if owner.is_some() { View::Default } else { View::Custom },
        template: owner.map(|(taken, _)| taken.name.clone()),
        kind: component.kind,
        name: component.name,
        file: component.file,
        status: component.status,
        renamed_from: component.renamed_from,
        changes: component.changes,
        repair: None,
    };
    let Some((taken, own)) = owner else { return object };
    if object.status == SyncStatus::Modified && place == key && same_lines(pair.old.text(key), pair.new.text(key)) {
        (object.status, object.changes) = (SyncStatus::Existing, Vec::new());
    }
    object.changes.extend((own != place).then(|| format!("{} in the template", own.display())));
    match pair.new.text(key) {
        Some(text) if has_markers(text) => {
            (object.status, object.changes) = (SyncStatus::Error, vec!["holds the markers of a conflict".to_owned()]);
        }
        Some(_) if place == key => {}
        None if taken.objects[own].deleted => object.changes.push("upgrades leave it out".to_owned()),
        _ => object.repair = Some(place.display().to_string()),
    }
    object
}
