//! The version of a project that the scheduler runs, and how working files get there.

pub(crate) mod choice;
mod component;
pub(crate) mod definition;
pub(crate) mod faults;
pub(crate) mod inventory;
pub(crate) mod pair;
mod plan;
pub(crate) mod renames;
mod tree;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub use component::{Component, DeployComparison};
pub use definition::ComponentKind;
pub use plan::{DeployAction, DeployPlan, DeployRequest, Deployment, Promoted};

use crate::project::deployments::Store;
use crate::project::{Files, Texts};
use crate::{Project, Result};
use inventory::Inventory;
use renames::Moves;

impl Project {
    /// The version that the scheduler runs: the last deployment or, before the first, the working files.
    pub fn deployed(&self) -> Result<Self> {
        let Some((store, last)) = Store::in_force::<Deployment>(&self.root)? else {
            return Ok(self.over(Files::in_folder(&self.root), None));
        };
        last.carry_windows(self)?;
        Ok(self.only(store.texts(last.version)?, Some(last.version)))
    }

    /// A deployment, whatever has been deployed since.
    pub fn at_version(&self, version: u32) -> Result<Self> {
        let texts = Store::holding(&self.root, version)?.texts(version)?;
        Ok(self.only(texts, Some(version)))
    }

    fn only(&self, texts: Texts, version: Option<u32>) -> Self {
        self.over(Files::only(&self.root, texts), version)
    }
}

/// The deployment in force. Before the first, it has no files.
struct Current {
    last: Option<Deployment>,
    inventory: Inventory,
}

impl Current {
    fn of(project: &Project) -> Result<Self> {
        let (last, texts) = match Store::in_force::<Deployment>(&project.root)? {
            Some((store, last)) => (Some(last.clone()), store.texts(last.version)?),
            None => (None, Texts::new()),
        };
        Ok(Self { last, inventory: Inventory::holding(project, texts)? })
    }

    fn withdrawn(&self) -> BTreeSet<PathBuf> {
        self.last.iter().flat_map(|last| &last.withdrawn).cloned().collect()
    }

    /// Where the withdrawn files that have left their paths are now.
    fn withdrawn_moves(&self, working: &Inventory) -> Result<Moves> {
        let withdrawn = self.withdrawn();
        let gone: Vec<&PathBuf> = withdrawn.iter().filter(|key| !working.files.contains_key(*key)).collect();
        if gone.is_empty() {
            return Ok(Moves::new());
        }
        let Some(store) = Store::existing(&working.project.root)? else { return Ok(Moves::new()) };
        let mut texts = self.inventory.texts();
        texts.extend(store.last_texts(&gone)?);
        let mut moves = renames::moves(&Inventory::holding(&working.project, texts)?.files, &working.files);
        moves.retain(|from, _| withdrawn.contains(from));
        Ok(moves)
    }
}
