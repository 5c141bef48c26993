//! A deployment: worked out and checked in memory, and then committed in one step.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use thalweg_connectors::crash_point;
use thalweg_dsl::{Code, Diagnostic, Text};

use super::faults::Faults;
use super::inventory::Inventory;
use super::pair::Pair;
use super::renames::Moves;
use super::{Component, ComponentKind, Current, choice};
use crate::project::Texts;
use crate::project::deployments::Store;
use crate::{Options, Project, Result, SyncStatus};

/// A component is given by its name, its file or a folder, or by a pattern with `*` and `?`.
#[derive(Debug, Clone)]
pub enum DeployRequest {
    /// These components with what they need or, for none, all that are not withdrawn.
    Promote(Vec<String>),
    /// These components, with what only they use.
    Withdraw(Vec<String>),
    /// To this deployment, or else to the one before.
    RollBack(Option<u32>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeployAction {
    Promote,
    Withdraw,
    Rollback,
}

impl fmt::Display for DeployAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Deployment {
    pub version: u32,
    pub at: DateTime<Utc>,
    pub action: DeployAction,
    /// The deployment that a rollback went back to.
    pub restores: Option<u32>,
    pub message: Option<String>,
    /// How it differs from the one before.
    pub changes: Vec<Promoted>,
    /// The files that are deployed again only by name.
    pub withdrawn: BTreeSet<PathBuf>,
    /// The old and the new name of each task that has another.
    pub renamed_tasks: Vec<(String, String)>,
}

impl Deployment {
    /// Lets renamed tasks keep their windows. Whoever runs the deployment repeats it, so no kill can come between.
    pub(super) fn carry_windows(&self, project: &Project) -> Result<()> {
        self.renamed_tasks.iter().try_for_each(|(old, new)| crate::task::renamed(project, old, new))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Promoted {
    pub kind: ComponentKind,
    pub name: String,
    pub file: String,
    pub status: SyncStatus,
    pub renamed_from: Option<String>,
}

/// A deployment that has passed the check, and is not yet in force.
#[derive(Debug)]
pub struct DeployPlan {
    pub deployment: Deployment,
    project: Project,
    texts: Texts,
}

impl Project {
    /// Fails if the request would leave anything that it bears on broken or dangling.
    pub fn plan_deployment(&self, request: &DeployRequest, options: &Options) -> Result<DeployPlan> {
        let current = Current::of(self)?;
        let (deployed, mut withdrawn) = (&current.inventory, current.withdrawn());
        let mut moved = Moves::new();
        let (action, restores, texts) = match request {
            DeployRequest::Promote(words) => {
                let working = Inventory::of(self, Some(deployed))?.without_tests();
                let pair = Pair::new(deployed, &working);
                moved = current.withdrawn_moves(&working)?;
                let away: BTreeSet<PathBuf> = withdrawn.iter().chain(moved.values()).cloned().collect();
                let chosen = match &words[..] {
                    [] => pair.differing().filter(|key| !away.contains(*key)).cloned().collect(),
                    words => choice::named(words, &[&working, deployed])?,
                };
                // A moved file stays noted under its old path, where the store has its text.
                withdrawn.retain(|key| working.files.contains_key(key) || moved.contains_key(key));
                (DeployAction::Promote, None, choice::promoted(&pair, &chosen)?)
            }
            DeployRequest::Withdraw(words) => {
                current.last.as_ref().ok_or_else(|| nothing_before("--withdraw", "nothing is deployed yet"))?;
                let texts = choice::withdrawn(deployed, &choice::named(words, &[deployed])?)?;
                withdrawn.extend(deployed.files.keys().filter(|key| !texts.contains_key(*key)).cloned());
                (DeployAction::Withdraw, None, texts)
            }
            DeployRequest::RollBack(version) => {
                let before = current.last.as_ref().map(|last| last.restores.unwrap_or(last.version) - 1);
                let version = version.or(before.filter(|before| *before > 0));
                let version = version.ok_or_else(|| nothing_before("--rollback", "there is no earlier deployment"))?;
                let store = Store::holding(&self.root, version)?;
                withdrawn = store.deployment::<Deployment>(version)?.withdrawn;
                (DeployAction::Rollback, Some(version), store.texts(version)?)
            }
        };
        let next = Inventory::of(&self.only(texts, None), Some(deployed))?;
        withdrawn.retain(|key| !next.files.contains_key(moved.get(key).unwrap_or(key)));
        let changed = next.differing(deployed);
        let mut faults = Faults::of(&next, Some(&changed), options);
        faults.note_damage(&next, changed.iter().copied());
        faults.verdict(&BTreeSet::new())?;

        let pair = Pair::new(deployed, &next);
        let task_names = |key: &PathBuf| match pair.sides(key) {
            (Some(old), Some(new)) if new.kind == ComponentKind::Task => Some((old.name(), new.name())),
            _ => None,
        };
        let mut changes: Vec<Promoted> = pair.differing().map(|key| pair.component(key).into()).collect();
        changes.sort_by_key(|change| change.kind);
        let renamed_tasks = pair.differing().filter_map(task_names).filter(|(old, new)| old != new).collect();
        let (version, at) = (current.last.as_ref().map_or(1, |last| last.version + 1), Utc::now().trunc_subsecs(0));
        Ok(DeployPlan {
            deployment: Deployment { version, at, action, restores, message: None, changes, withdrawn, renamed_tasks },
            project: self.clone(),
            texts: next.texts(),
        })
    }

    /// The newest first.
    pub fn deployments(&self) -> Result<Vec<Deployment>> {
        Store::existing(&self.root)?.map_or(Ok(Vec::new()), |store| store.deployments())
    }
}

impl DeployPlan {
    /// Puts it in force, unless it changes nothing. Fails if another deployment was made since it was planned.
    pub fn apply(self) -> Result<Option<Deployment>> {
        if self.deployment.changes.is_empty() {
            return Ok(None);
        }
        Store::create(&self.project.root)?.add(self.deployment.version, &self.deployment, &self.texts)?;
        crash_point("deploy-committed");
        self.deployment.carry_windows(&self.project)?;
        Ok(Some(self.deployment))
    }
}

impl From<Component> for Promoted {
    fn from(Component { kind, name, file, status, renamed_from, .. }: Component) -> Self {
        Self { kind, name, file, status, renamed_from }
    }
}

fn nothing_before(option: &str, message: &str) -> Diagnostic {
    Diagnostic::error(Code::BadValue, &Text::detached("thalweg deploy", option).span, message)
        .help("`thalweg deploy --list` shows the deployments")
}
