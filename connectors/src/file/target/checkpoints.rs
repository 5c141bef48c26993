//! A file has no room for checkpoints, so a hidden one beside it lists them for each of its last versions. That list is
//! written first, and the rename that publishes a version then makes its numbers the valid ones.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::turn::{beside, folder_of, sync_folder, unless_missing};
use crate::file::input::{Content, Input};
use crate::file::store::{Object, Store, Upload};

const FORMAT: u32 = 1;
/// The new version and the old, and those of rivals that a store without locks may yet publish.
const VERSIONS: usize = 4;
/// Before a name, it marks a number that the file may have had before other hands changed it.
const LOST: char = '?';
/// A file up to this size is known by its content too, so that it may be copied.
const HASHED_BYTES: u64 = 16 << 20;

/// What tells one state of a file from its others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub stamp: String,
    pub digest: Option<String>,
}

impl Version {
    pub fn stamp_of(path: &Path) -> io::Result<String> {
        path.metadata().map(|file| format!("{} {}.{:09}", file.len(), file.mtime(), file.mtime_nsec()))
    }

    pub fn of(path: &Path) -> io::Result<Self> {
        let hash =
            || Ok::<_, io::Error>(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string());
        let digest = (path.metadata()?.len() <= HASHED_BYTES).then(hash).transpose()?;
        Ok(Self { stamp: Self::stamp_of(path)?, digest })
    }
}

#[derive(Default, Serialize, Deserialize)]
struct List {
    format: u32,
    /// The newest first.
    versions: Vec<(Version, BTreeMap<String, u64>)>,
}

pub enum Site {
    /// The target, past any links.
    Local(PathBuf),
    Store {
        store: Store,
        key: String,
        old: Option<Arc<Object>>,
    },
}

pub struct Checkpoints {
    site: Site,
    /// Whether the old rows stay, and with them the numbers that this load does not carry.
    inherits: bool,
    read: Option<Found>,
    carried: BTreeMap<String, u64>,
}

#[derive(Default)]
struct Found {
    list: List,
    /// The target's old file, in the list.
    current: Option<usize>,
    /// The old file, if the list does not know it.
    stranger: Option<Version>,
    object: Option<Arc<Object>>,
}

impl Checkpoints {
    /// Reads nothing until it is asked.
    pub fn new(site: Site, inherits: bool) -> Self {
        Self { site, inherits, read: None, carried: BTreeMap::new() }
    }

    pub fn get(&mut self, name: &str) -> io::Result<Option<u64>> {
        let found = self.found()?;
        Ok(found.current.and_then(|at| found.list.versions[at].1.get(name).copied()))
    }

    pub fn may_have_lost(&mut self, name: &str, number: u64) -> io::Result<bool> {
        Ok(self.found()?.numbers().get(&format!("{LOST}{name}")) == Some(&number))
    }

    pub fn carry(&mut self, name: &str, number: u64) {
        self.carried.insert(name.to_owned(), number);
    }

    pub fn carries(&self) -> bool {
        !self.carried.is_empty()
    }

    /// Whether the old file has numbers, which go with its rows into the new one. A store is not asked unless this
    /// load carries one too, since that would cost each load a request.
    pub fn passes_on(&mut self) -> bool {
        self.inherits && matches!(self.site, Site::Local(_)) && self.found().is_ok_and(|found| found.current.is_some())
    }

    /// Gives the numbers to the version that is about to be published, or else to the one that is there.
    pub fn write(mut self, new: Option<Version>) -> io::Result<()> {
        let found = std::mem::take(self.found()?);
        let known = found.numbers();
        let Found { list: List { mut versions, .. }, current, stranger, object } = found;
        // A stranger is listed too, so that it is known if the new version is never published.
        let old = current.map(|at| versions.remove(at)).or(stranger.map(|version| (version, known.clone())));
        let mut numbers = if self.inherits { known } else { BTreeMap::new() };
        numbers.append(&mut self.carried);
        let (version, old) = match (new, &self.site) {
            (Some(new), _) => (new, old),
            (None, Site::Local(path)) => (Version::of(path)?, None),
            (None, Site::Store { old, .. }) => (of_object(old.as_ref().ok_or(io::ErrorKind::NotFound)?)?, None),
        };
        let versions = [(version, numbers)].into_iter().chain(old).chain(versions).take(VERSIONS).collect();
        let text = serde_json::to_vec(&List { format: FORMAT, versions })?;
        match &self.site {
            Site::Local(path) => {
                let draft = beside(path, "json.tmp");
                unless_missing(fs::remove_file(&draft))?;
                let mut file = File::create_new(&draft)?;
                file.write_all(&text)?;
                if let Ok(target) = path.metadata() {
                    file.set_permissions(Permissions::from_mode(target.mode() & 0o666))?;
                }
                file.sync_all()?;
                fs::rename(draft, beside(path, "json"))?;
                sync_folder(folder_of(path))
            }
            Site::Store { store, key, .. } => {
                let mut upload = Upload::new(store.clone(), &key_beside(key), object)?;
                upload.write_all(&text).and_then(|()| upload.finish())
            }
        }
    }

    fn found(&mut self) -> io::Result<&mut Found> {
        let found = self.read.take().map_or_else(|| self.site.find(), Ok)?;
        Ok(self.read.insert(found))
    }
}

impl Found {
    /// Those of the old file. A stranger may stem from any version.
    fn numbers(&self) -> BTreeMap<String, u64> {
        let listed =
            self.list.versions.iter().rev().filter(|_| self.stranger.is_some()).flat_map(|(_, numbers)| numbers);
        match self.current {
            Some(at) => self.list.versions[at].1.clone(),
            None => {
                listed.map(|(name, number)| (format!("{LOST}{}", name.trim_start_matches(LOST)), *number)).collect()
            }
        }
    }
}

impl Site {
    fn find(&self) -> io::Result<Found> {
        let (mut text, mut object) = (Vec::new(), None);
        match self {
            Self::Local(path) => text = unless_missing(fs::read(beside(path, "json")))?.unwrap_or_default(),
            Self::Store { store, key, .. } => object = store.find(&key_beside(key))?,
        }
        if let Some(object) = &object {
            Input::new("".into(), Content::Object(object.clone())).stored()?.read_to_end(&mut text)?;
        }
        // A list that cannot be read vouches for no version.
        let format = serde_json::from_slice::<serde_json::Value>(&text).ok().and_then(|list| list["format"].as_u64());
        if format.is_some_and(|format| format > FORMAT.into()) {
            return Err(io::Error::other("a newer Thalweg wrote the checkpoints beside it; use that version"));
        }
        let list: List = serde_json::from_slice(&text).unwrap_or_default();
        let find = |is_it: &dyn Fn(&Version) -> bool| list.versions.iter().position(|(version, _)| is_it(version));
        let current = match self {
            _ if list.versions.is_empty() => None,
            Self::Local(path) => {
                match unless_missing(Version::stamp_of(path))?.map(|now| find(&|it| it.stamp == now)) {
                    Some(None) => {
                        Version::of(path)?.digest.and_then(|now| find(&|it| it.digest.as_ref() == Some(&now)))
                    }
                    known => known.flatten(),
                }
            }
            Self::Store { old, .. } => old.as_ref().map(of_object).transpose()?.and_then(|now| find(&|it| *it == now)),
        };
        let stranger = match self {
            _ if current.is_some() => None,
            Self::Local(path) => unless_missing(Version::stamp_of(path))?.map(|stamp| Version { stamp, digest: None }),
            Self::Store { old, .. } => old.as_ref().map(of_object).transpose()?,
        };
        Ok(Found { list, current, stranger, object })
    }
}

fn of_object(object: &Arc<Object>) -> io::Result<Version> {
    Ok(Version { stamp: object.signature()?, digest: None })
}

fn key_beside(key: &str) -> String {
    let (folder, name) = key.split_at(key.rfind('/').map_or(0, |slash| slash + 1));
    format!("{folder}.{name}.thalweg.json")
}
