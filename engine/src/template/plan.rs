//! What taking, upgrading or repairing a template would write.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::lock::Lock;
use crate::deploy::inventory::Inventory;
use crate::deploy::renames::Moves;
use crate::rewrite::{FileChange, write_all};
use crate::{Error, Project, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TemplateOutcome {
    Added,
    Updated,
    /// It has the project's changes and the template's.
    Merged,
    Removed,
    Kept,
    Conflict,
}

impl fmt::Display for TemplateOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct TouchedFile {
    /// From the root.
    pub file: String,
    pub outcome: TemplateOutcome,
    pub detail: String,
}

#[derive(Debug, Default, Serialize)]
pub struct TemplatePlan {
    pub template: String,
    /// The version that the project has, and the one that it would have.
    pub from: Option<String>,
    pub to: String,
    pub files: Vec<TouchedFile>,
    pub notes: Vec<String>,
    /// Of flows, tasks, tests and catalog objects, in the unified form and without secrets. It marks the conflicts.
    pub diff: String,
    /// Why the result does not pass the check.
    #[serde(serialize_with = "as_text")]
    pub error: Option<Error>,
    #[serde(skip)]
    root: PathBuf,
    #[serde(skip)]
    changes: Vec<FileChange>,
}

fn as_text<S: serde::Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(Error::to_string).serialize(serializer)
}

impl TemplatePlan {
    pub fn conflicts(&self) -> usize {
        self.files.iter().filter(|file| file.outcome == TemplateOutcome::Conflict).count()
    }

    /// Writes all files or none, and none while there is a conflict or an `error`.
    pub fn apply(&self) -> Result<()> {
        if self.conflicts() > 0 {
            let help =
                "settle each as it says, or choose for all with `--keep mine`, `--keep template` or `--keep both`";
            return Err(super::refusal("TEMPLATE", &self.template, "nothing was written, because of the conflicts")
                .help(help)
                .into());
        }
        self.error.clone().map_or_else(|| write_all(&self.root, &self.changes), Err)
    }
}

/// A plan in the making.
pub struct Draft<'a> {
    pub working: &'a Inventory,
    pub plan: TemplatePlan,
    /// By the path from the root. `None` removes a file.
    pub texts: BTreeMap<PathBuf, Option<String>>,
}

impl<'a> Draft<'a> {
    pub fn new(working: &'a Inventory, template: &str, from: Option<String>, to: String) -> Self {
        let plan = TemplatePlan {
            template: template.to_owned(),
            from,
            to,
            root: working.project.root.clone(),
            ..TemplatePlan::default()
        };
        Self { working, plan, texts: BTreeMap::new() }
    }

    pub fn tell(&mut self, key: &Path, outcome: TemplateOutcome, detail: impl Into<String>) {
        self.plan.files.push(TouchedFile { file: key.display().to_string(), outcome, detail: detail.into() });
    }

    /// Lets the files that are not otherwise changed follow these renames.
    pub fn repoint(&mut self, moves: &Moves) {
        for (key, file) in &self.working.files {
            let repointed = file.repointed(moves);
            if repointed.text() != file.text() && !self.texts.contains_key(key) {
                self.texts.insert(key.clone(), Some(repointed.text().to_owned()));
                self.tell(key, TemplateOutcome::Updated, "follows a rename");
            }
        }
    }

    /// The project as it would be.
    pub fn result(&self) -> Project {
        let project = &self.working.project;
        project.with_files(self.texts.iter().map(|(key, text)| (project.root.join(key), text.clone())))
    }

    /// `samples` are new files.
    pub fn finish(mut self, lock: &Lock, samples: BTreeMap<PathBuf, String>) -> Result<TemplatePlan> {
        let project = &self.working.project;
        for (key, new) in self.texts {
            let path = project.root.join(&key);
            let old = path.exists().then(|| project.read(&path)).transpose()?.map(|document| document.text.clone());
            if old != new {
                let shown = FileChange { path: key, old, new };
                self.plan.diff += &shown.diff();
                self.plan.changes.push(FileChange { path, ..shown });
            }
        }
        let created = |(key, text)| FileChange { path: project.root.join::<PathBuf>(key), old: None, new: Some(text) };
        self.plan.changes.extend(samples.into_iter().map(created).chain([lock.change(project)?]));
        self.plan.files.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(self.plan)
    }
}
