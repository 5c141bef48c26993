//! Settles what became of a Default object that the project has deleted, renamed or changed.

use std::path::{Path, PathBuf};

use super::lock::{Lock, is_within};
use super::plan::Draft;
use super::view::pair_of;
use super::{TemplateOutcome, TemplatePlan, refusal};
use crate::deploy::choice::named;
use crate::deploy::inventory::Inventory;
use crate::deploy::renames::Moves;
use crate::{ComponentKind, Project, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TemplateRepair {
    /// Upgrades follow a renamed object to its new file, and leave a deleted one out.
    Accept,
    /// Moves a renamed object back with its changes. Any other gets the template's text again.
    Restore,
}

/// What became of an object whose file is gone, where the view's guess is wrong.
#[derive(Debug, Clone)]
pub enum Fate {
    Deleted,
    Renamed(PathBuf),
}

impl Project {
    /// `object` is a name or a file.
    pub fn plan_template_repair(
        &self,
        repair: TemplateRepair,
        object: &str,
        fate: Option<Fate>,
    ) -> Result<TemplatePlan> {
        let mut lock = Lock::read(self)?;
        let originals = lock.originals(self)?;
        let working = Inventory::of(self, Some(&originals))?;
        let pair = pair_of(&lock, &originals, &working);
        let refuse =
            |message: &str| refusal("OBJECT", object, message).help("`thalweg template list` shows the objects");
        let meant = named(&[object.to_owned()], &[&originals, &working])?;
        let mut owned: Vec<_> = meant.iter().filter_map(|key| lock.owner(pair.origin(key))).collect();
        owned.sort();
        owned.dedup();
        let [(at, own)] = owned[..] else {
            return Err(refuse(if owned.is_empty() { "this is no Default object" } else { "name one object" }).into());
        };
        let (own, place) = (own.clone(), lock.taken[at].place(own).to_owned());
        let is_there = working.files.contains_key(&place);
        let renamed = match fate {
            Some(_) if is_there => return Err(refuse("its file is still there").into()),
            Some(Fate::Deleted) => None,
            Some(Fate::Renamed(file)) => Some(custom_file(&lock, &working, &file)?),
            None => pair.moves.get(&place).cloned(),
        };

        let taken = &mut lock.taken[at];
        let mut draft = Draft::new(&working, &taken.name, Some(taken.version.clone()), taken.version.clone());
        let original = taken.objects.entry(own.clone()).or_default();
        original.deleted = false;
        match (repair, renamed) {
            (TemplateRepair::Accept, _) if is_there => return Err(refuse("it is neither renamed nor deleted").into()),
            (TemplateRepair::Accept, None) => {
                original.deleted = true;
                draft.tell(&place, TemplateOutcome::Removed, "upgrades leave it out");
                let users =
                    working.files.keys().filter(|user| working.links(user).iter().any(|link| link.key == place));
                draft.plan.notes.extend(users.map(|user| format!("{} still uses it", user.display())));
            }
            (TemplateRepair::Accept, Some(file)) => {
                original.renamed = Some(file.clone()).filter(|file| *file != own);
                draft.tell(&file, TemplateOutcome::Kept, format!("upgrades of {} go here", own.display()));
                draft.repoint(&Moves::from([(place, file)]));
            }
            // An object's file follows from its name in the datastore, so it cannot be moved.
            (TemplateRepair::Restore, Some(file)) if working.files[&file].kind != ComponentKind::Object => {
                draft.tell(&place, TemplateOutcome::Updated, format!("moved back from {}", file.display()));
                draft.texts.extend([(place.clone(), working.text(&file).map(str::to_owned)), (file.clone(), None)]);
                draft.repoint(&Moves::from([(file, place)]));
            }
            (TemplateRepair::Restore, _) => {
                let outcome = if is_there { TemplateOutcome::Updated } else { TemplateOutcome::Added };
                draft.tell(&place, outcome, "as in the template");
                draft.texts.insert(place.clone(), originals.text(&place).map(str::to_owned));
            }
        }
        draft.finish(&lock, Default::default())
    }
}

fn custom_file(lock: &Lock, working: &Inventory, file: &Path) -> Result<PathBuf> {
    let word = file.to_string_lossy().into_owned();
    let found = named(std::slice::from_ref(&word), &[working])?;
    let custom = found.first().filter(|key| found.len() == 1 && is_within(key) && lock.owner(key).is_none());
    Ok(custom.cloned().ok_or_else(|| refusal("--renamed-to", &word, "this is not one Custom object of the project"))?)
}
