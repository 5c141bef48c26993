//! `catalog/DATASTORE/OBJECT.yaml`: the schema of each imported object, as text to review and commit.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use thalweg_connectors::datastore::Object;
use thalweg_connectors::file::parallel;
use thalweg_dsl::{fold, same_name};

use crate::project::deployments::Store;
use crate::project::{Files, Stems};
use crate::{Error, Project, Result};

const VERSION: u32 = 1;
const EXTENSION: &str = "yaml";
const NAME_CHARACTERS: usize = 100;
/// Stands between the readable part of a file's name and what makes it unique.
const MARK: char = '~';

/// One datastore's folder.
#[derive(Debug, Clone)]
pub struct Catalog {
    folder: PathBuf,
    files: Files,
    /// The project's root and version, if it is a deployed one.
    deployed: Option<(PathBuf, u32)>,
}

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    catalog: u32,
    object: T,
}

impl Catalog {
    pub fn new(project: &Project, datastore: &str) -> Self {
        Self {
            folder: project.root.join("catalog").join(file_stem(&fold(datastore))),
            files: project.files.clone(),
            deployed: project.version.map(|version| (project.root.clone(), version)),
        }
    }

    /// The name under which a source's `sql` is kept.
    pub fn query_name(sql: &str) -> String {
        format!("query-{}", digest(sql.trim()))
    }

    /// The object of exactly this full name.
    pub fn get(&self, name: &str) -> Result<Option<Object>> {
        read(&self.files, &self.path(name))
    }

    /// The one object that a flow's name for it can mean.
    pub fn find(&self, name: &str) -> Result<Option<Object>> {
        if let Some(object) = self.get(name)? {
            return Ok(Some(object));
        }
        // The list of files that another flow's check has left may be out of date.
        match self.find_among(name, &self.stems(false)?)? {
            None => self.find_among(name, &self.stems(true)?),
            found => Ok(found),
        }
    }

    fn find_among(&self, name: &str, stems: &Stems) -> Result<Option<Object>> {
        let (wanted, mut near) = (letters(name), Vec::new());
        for (_, path) in stems.iter().filter(|(stem, _)| stem.as_ref().is_none_or(|stem| stem.ends_with(&wanted))) {
            near.extend(read(&self.files, path)?);
        }
        near.sort_by(|a, b| a.name.cmp(&b.name));
        let answers = |object: &Object, same: &dyn Fn(&str) -> bool| {
            same(&object.name) || object.aliases.iter().any(|alias| same(alias))
        };
        if let Some(exact) = near.iter().position(|object| answers(object, &|known| known == name)) {
            return Ok(Some(near.swap_remove(exact)));
        }
        near.retain(|object| answers(object, &|known| same_name(&known.replace('"', ""), &name.replace('"', ""))));
        Ok(near.pop().filter(|_| near.is_empty()))
    }

    fn stems(&self, anew: bool) -> Result<Stems> {
        let mut lists = self.files.catalogs.lock();
        if let Some(stems) = lists.get(&self.folder).filter(|_| !anew) {
            return Ok(stems.clone());
        }
        let stem = |path: PathBuf| (Some(readable(&path)).filter(|it| it.len() < NAME_CHARACTERS).map(letters), path);
        let stems: Stems = self.paths()?.into_iter().map(stem).collect();
        lists.insert(self.folder.clone(), stems.clone());
        Ok(stems)
    }

    fn paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.files.yaml_in(&self.folder).map_err(|cause| Error::io("list", &self.folder, cause))?;
        paths.retain(|path| path.extension().is_some_and(|end| end == EXTENSION));
        Ok(paths)
    }

    /// Each file with its object. One that cannot be read does not hide the others.
    pub fn entries(&self, threads: usize) -> Result<Vec<(PathBuf, Result<Object>)>> {
        let entry = |path: &PathBuf| read(&self.files, path).transpose().map(|object| (path.clone(), object));
        Ok(parallel::each(&self.paths()?, threads, entry).into_iter().flatten().collect())
    }

    /// The objects, in name order, in the files for which the readable part of the name is `wanted`.
    pub fn objects(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for path in self.paths()?.iter().filter(|path| wanted(readable(path))) {
            objects.extend(read(&self.files, path)?);
        }
        objects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(objects)
    }

    /// Replaces the object's file in one step. A deployed version takes it in, and the working file follows unless it
    /// had moved on.
    pub fn save(&self, object: &Object) -> Result<()> {
        let (path, text) = (self.path(&object.name), Self::text(object)?);
        if let Some((root, version)) = &self.deployed {
            let moved_on = self.files.text(&path, u64::MAX).ok() != std::fs::read_to_string(&path).ok();
            Store::holding(root, *version)?.amend(*version, &self.files.key(&path), &text)?;
            self.files.hold(&path, &text);
            if moved_on {
                return Ok(());
            }
        }
        let write = || {
            std::fs::create_dir_all(&self.folder)?;
            let usual = std::fs::Permissions::from_mode(0o666);
            let mut file = tempfile::Builder::new().permissions(usual).tempfile_in(&self.folder)?;
            file.write_all(text.as_bytes())?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(|cause| Error::io("write", &path, cause))
    }

    pub fn text(object: &Object) -> Result<String> {
        serde_yaml::to_string(&Entry { catalog: VERSION, object })
            .map_err(|cause| Error::io("write", Path::new(&object.name), io::Error::other(cause)))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{}.{EXTENSION}", file_stem(name)))
    }
}

/// The readable part of a file's name.
fn readable(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()?.split(MARK).next()).unwrap_or_default()
}

fn letters(text: &str) -> String {
    text.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

pub fn read(files: &Files, path: &Path) -> Result<Option<Object>> {
    let text = match files.text(path, u64::MAX) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        text => text.map_err(|cause| Error::io("read", path, cause))?,
    };
    let cause = match serde_yaml::from_str::<Entry<Object>>(&text) {
        Ok(Entry { catalog: VERSION, object }) => return Ok(Some(object)),
        found => match serde_yaml::from_str::<Entry<serde::de::IgnoredAny>>(&text) {
            Ok(Entry { catalog, .. }) if catalog != VERSION => {
                format!("it has format version {catalog}, and this Thalweg reads version {VERSION}")
            }
            _ => found.err().map(|error| error.to_string()).unwrap_or_default(),
        },
    };
    let fix = "restore it, or write it anew with `thalweg import`".to_owned();
    Err(thalweg_connectors::Error::Mismatch { file: path.display().to_string().into(), cause, fix }.into())
}

/// Safe and unique on every file system, also on one that ignores letter case.
fn file_stem(name: &str) -> String {
    let safe = |(at, c): (usize, char)| if c.is_ascii_alphanumeric() || at > 0 && ".-".contains(c) { c } else { '_' };
    let stem: String = name.chars().take(NAME_CHARACTERS).enumerate().map(safe).collect();
    if !name.is_empty() && stem.to_ascii_lowercase() == name { stem } else { format!("{stem}{MARK}{}", digest(name)) }
}

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..12].to_owned()
}
