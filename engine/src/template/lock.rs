//! `templates.lock`: what the project took from each template, as the template gave it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::deploy::inventory::Inventory;
use crate::deploy::renames::Moves;
use crate::rewrite::FileChange;
use crate::{Error, Project, Result};

pub const FILE: &str = "templates.lock";
const FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lock {
    /// The format's version.
    templates: u32,
    pub taken: Vec<Taken>,
    #[serde(skip)]
    read: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Taken {
    pub name: String,
    pub version: String,
    /// From the project's root. One that is built in has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// The other files that were offered, which are not offered again.
    pub samples: BTreeSet<PathBuf>,
    /// By their paths in the template.
    pub objects: BTreeMap<PathBuf, Original>,
}

/// With the rename or the deletion that the project has accepted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Original {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
    pub text: String,
}

impl From<String> for Original {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Taken {
    /// Where the project has an object.
    pub fn place<'a>(&'a self, key: &'a Path) -> &'a Path {
        self.objects.get(key).and_then(|original| original.renamed.as_deref()).unwrap_or(key)
    }

    pub fn renames(&self) -> Moves {
        self.objects.iter().filter_map(|(key, original)| Some((key.clone(), original.renamed.clone()?))).collect()
    }

    /// The objects under the template's own paths.
    pub fn inventory(&self, project: &Project) -> Result<Inventory> {
        let texts = self.objects.iter().map(|(key, original)| (key.clone(), original.text.as_str().into()));
        Inventory::holding(project, texts.collect())
    }
}

impl Lock {
    pub fn of(taken: Vec<Taken>) -> Self {
        Self { templates: FORMAT, taken, read: None }
    }

    pub fn read(project: &Project) -> Result<Self> {
        #[derive(Deserialize)]
        struct Format {
            templates: u32,
        }
        let path = project.root.join(FILE);
        let text = match std::fs::read_to_string(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Self::of(Vec::new())),
            text => text.map_err(|cause| Error::io("read", &path, cause))?,
        };
        let (cause, fix) = match serde_yaml::from_str::<Self>(&text) {
            Ok(lock @ Self { templates: FORMAT, .. }) if lock.stays_within() => {
                return Ok(Self { read: Some(text), ..lock });
            }
            found => match serde_yaml::from_str(&text) {
                Ok(Format { templates }) if templates != FORMAT => (
                    format!("it has format version {templates}, and this Thalweg reads version {FORMAT}"),
                    "use a newer Thalweg",
                ),
                _ => (
                    found.err().map_or("a path leads out of the project".to_owned(), |error| error.to_string()),
                    "restore it",
                ),
            },
        };
        Err(thalweg_connectors::Error::Mismatch { file: path.display().to_string().into(), cause, fix: fix.to_owned() }
            .into())
    }

    fn stays_within(&self) -> bool {
        let objects = self.taken.iter().flat_map(|taken| &taken.objects);
        objects.flat_map(|(key, original)| original.renamed.iter().chain([key])).all(|path| is_within(path))
    }

    /// The template, and its path there, of the object that the project has or had at a path.
    pub fn owner(&self, place: &Path) -> Option<(usize, &PathBuf)> {
        self.taken.iter().enumerate().find_map(|(at, taken)| {
            let unmoved = taken.objects.get_key_value(place).filter(|(_, original)| original.renamed.is_none());
            let moved = || taken.objects.iter().find(|(_, original)| original.renamed.as_deref() == Some(place));
            Some((at, unmoved.or_else(moved)?.0))
        })
    }

    /// All Default objects as the templates gave them, under the paths that the project has for them.
    pub fn originals(&self, project: &Project) -> Result<Inventory> {
        let mut texts = BTreeMap::new();
        for taken in &self.taken {
            let renames = taken.renames();
            let files = taken.inventory(project)?.files.into_iter();
            texts.extend(
                files.map(|(key, file)| (taken.place(&key).to_owned(), file.repointed(&renames).text().into())),
            );
        }
        Inventory::holding(project, texts)
    }

    pub fn text(&self) -> Result<String> {
        let text = serde_yaml::to_string(self)
            .map_err(|cause| Error::io("write", Path::new(FILE), io::Error::other(cause)))?;
        Ok(format!("# Written by `thalweg template`. Commit it; upgrades need it.\n{text}"))
    }

    pub fn change(&self, project: &Project) -> Result<FileChange> {
        Ok(FileChange { path: project.root.join(FILE), old: self.read.clone(), new: Some(self.text()?) })
    }
}

pub fn is_within(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}
