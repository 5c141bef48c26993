//! All definitions of one version of a project, and which of them needs which.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use thalweg_connectors::datastore::Pattern;
use thalweg_dsl::Document;
use thalweg_dsl::outline::{Named, Use};

use super::definition::{ComponentKind, Definition};
use crate::datastore::Catalog;
use crate::project::Texts;
use crate::{Error, Project, Result};

/// Paths are from the root.
pub struct Inventory {
    pub project: Project,
    pub files: BTreeMap<PathBuf, Definition>,
}

/// One place at which a file uses another.
pub struct Link<'a> {
    pub key: PathBuf,
    pub at: &'a Use,
}

impl Inventory {
    /// What is in the project's folders, and what that names. A file that `earlier` has counts even if its first key is
    /// spoiled, so that a slip there is an error and not a deletion.
    pub fn of(project: &Project, earlier: Option<&Self>) -> Result<Self> {
        let mut inventory = Self { project: project.clone(), files: BTreeMap::new() };
        let known = |key: &Path| Some(earlier?.files.get(key)?.kind);
        let paths = project.own_files()?;
        for (path, key) in paths.iter().map(|path| (path, project.files.key(path))) {
            let Some(document) = inventory.read(path, known(&key).is_some())? else { continue };
            let kind = ComponentKind::of(&key, &document.text).or_else(|| known(&key));
            // A version holds nothing but definitions.
            let kind = kind.or(project.files.is_closed().then_some(ComponentKind::Flow));
            inventory.files.extend(kind.map(|kind| (key, Definition::new(kind, document))));
        }
        let mut open: Vec<PathBuf> = inventory.files.keys().cloned().collect();
        while let Some(user) = open.pop() {
            let links = inventory.links(&user).into_iter().map(|link| (link.key, link.at.is_workflow));
            let outside: Vec<_> = links.filter(|(key, _)| !inventory.files.contains_key(key)).collect();
            for (key, is_workflow) in outside {
                let Some(document) = inventory.read(&project.root.join(&key), false)? else { continue };
                let kind = if is_workflow { ComponentKind::Task } else { ComponentKind::Flow };
                inventory.files.insert(key.clone(), Definition::new(kind, document));
                open.push(key);
            }
        }
        Ok(inventory)
    }

    pub fn without_tests(mut self) -> Self {
        self.files.retain(|_, file| file.kind != ComponentKind::Test);
        self
    }

    /// A version that has these texts.
    pub fn holding(project: &Project, texts: Texts) -> Result<Self> {
        Self::of(&project.only(texts, None), None)
    }

    fn read(&self, path: &Path, is_needed: bool) -> Result<Option<Arc<Document>>> {
        match self.project.read(path) {
            Err(Error::Unreadable { cause, .. }) if !is_needed || cause.kind() == ErrorKind::NotFound => Ok(None),
            document => document.map(Some),
        }
    }

    pub fn texts(&self) -> Texts {
        self.files.iter().map(|(key, file)| (key.clone(), file.text().into())).collect()
    }

    pub fn text(&self, key: &Path) -> Option<&str> {
        self.files.get(key).map(Definition::text)
    }

    /// The paths at which the two differ.
    pub fn differing<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a PathBuf> {
        self.files.keys().chain(other.files.keys()).filter(|key| self.text(key) != other.text(key)).collect()
    }

    pub fn links(&self, key: &Path) -> Vec<Link<'_>> {
        self.files.get(key).map_or_else(Vec::new, |file| self.links_of(key, file))
    }

    /// A path with a variable in it leads to every flow that it could mean, or else to itself, which is no file.
    pub fn links_of<'a>(&self, key: &Path, file: &'a Definition) -> Vec<Link<'a>> {
        if !matches!(file.kind, ComponentKind::Task | ComponentKind::Flow) {
            return Vec::new();
        }
        let meant = |at: &'a Use| {
            let written = self.project.files.key(&self.project.root.join(&at.file.value));
            let mut keys: Vec<PathBuf> = Vec::new();
            if varies(at) {
                let text = written.to_string_lossy();
                let mut pieces = text.split("${");
                let fixed =
                    pieces.next().into_iter().chain(pieces.map(|piece| piece.split_once('}').unwrap_or_default().1));
                let pattern = Pattern::new(&fixed.collect::<Vec<_>>().join("*"));
                let flows = self.files.iter().filter(|(other, file)| file.kind == ComponentKind::Flow && *other != key);
                keys.extend(flows.map(|(key, _)| key).filter(|key| pattern.matches(&key.to_string_lossy())).cloned());
            }
            keys.extend(keys.is_empty().then_some(written));
            keys.into_iter().map(move |key| Link { key, at })
        };
        file.outline().uses.iter().flat_map(meant).collect()
    }

    /// These files, and all that they use at any depth, missing ones too.
    pub fn reach(&self, keys: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
        let (mut open, mut reached) = (Vec::from_iter(keys), BTreeSet::new());
        while let Some(key) = open.pop() {
            if !reached.contains(&key) {
                open.extend(self.links(&key).into_iter().map(|link| link.key));
                reached.insert(key);
            }
        }
        reached
    }

    /// What runs on its own: whatever nothing uses, or has a schedule. Tasks come first. All else is within their reach.
    pub fn roots(&self) -> Vec<&PathBuf> {
        let links = self.files.keys().flat_map(|key| self.links(key));
        let used: BTreeSet<PathBuf> = links.filter(|link| !varies(link.at)).map(|link| link.key).collect();
        let runnable = |kind| self.files.iter().filter(move |(_, file)| file.kind == kind);
        let all = || runnable(ComponentKind::Task).chain(runnable(ComponentKind::Flow));
        let alone = all().filter(|(key, file)| file.outline().is_scheduled || !used.contains(*key));
        let mut roots: Vec<&PathBuf> = alone.map(|(key, _)| key).collect();
        let mut reached = self.reach(roots.iter().copied().cloned());
        // What is left uses itself, in a circle.
        for (key, _) in all() {
            if !reached.contains(key) {
                reached.extend(self.reach([key.clone()]));
                roots.push(key);
            }
        }
        roots
    }

    /// The catalog's files for the objects that a flow names.
    pub fn objects(&self, key: &Path) -> Vec<PathBuf> {
        let flow = self.files.get(key).filter(|file| file.kind == ComponentKind::Flow);
        let file_of = |(datastore, named): &(String, Named)| {
            let catalog = Catalog::new(&self.project, datastore);
            let name = match named {
                Named::Object(name) => {
                    catalog.find(name).ok().flatten().map_or_else(|| name.clone(), |found| found.name)
                }
                Named::Query(sql) => Catalog::query_name(sql),
            };
            self.project.files.key(&catalog.path(&name))
        };
        flow.iter().flat_map(|flow| &flow.outline().objects).map(file_of).collect()
    }
}

pub fn varies(at: &Use) -> bool {
    at.file.value.contains("${")
}
