//! A folder, on this machine or in a bucket, whose files never change once they are written.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use bytes::Bytes;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::prefix::PrefixStore;

use super::input::{Content, Input};
use super::location::{Location, mismatch, shown};
use super::store::{self, Address, Cloud, Store, Upload};
use super::target::turn::{Turn, sync_folder, unless_missing};
use crate::{Error, Result};

/// Every path that its methods take is relative, with `/` between its steps.
#[derive(Debug, Clone)]
pub struct Shelf {
    name: Arc<str>,
    pub(super) site: Site,
}

#[derive(Debug, Clone)]
pub(super) enum Site {
    Local(PathBuf),
    Bucket { bucket: Arc<Bucket>, folder: String },
}

#[derive(Debug)]
pub(super) struct Bucket {
    cloud: Cloud,
    name: String,
    store: OnceLock<Store>,
}

impl Bucket {
    /// Made at its first use, so that a check needs no credentials.
    pub fn store(&self) -> io::Result<Store> {
        let store = self.store.get().cloned().map_or_else(|| Store::bucket(self.cloud, &self.name), Ok)?;
        Ok(self.store.get_or_init(|| store).clone())
    }
}

impl Shelf {
    /// Touches nothing.
    pub fn new(root: &Path, location: &str) -> Result<Self> {
        let name: Arc<str> = shown(location).trim_end_matches('/').into();
        let site = match Location::parse(root, location)? {
            Location::Local(path) => Site::Local(path),
            Location::Store(Address::Bucket { cloud, bucket, key }) => {
                Site::Bucket { bucket: Arc::new(Bucket { cloud, name: bucket, store: OnceLock::new() }), folder: key }
            }
            _ => return Err(mismatch(&name, "this is no folder", "give a path, or an s3://, gs:// or az:// URL")),
        };
        Ok(Self { name, site })
    }

    /// The folder at a path, which need not exist.
    pub fn within(&self, path: &str) -> Self {
        let site = match &self.site {
            Site::Local(folder) => Site::Local(folder.join(path)),
            Site::Bucket { bucket, folder } => Site::Bucket { bucket: bucket.clone(), folder: join(folder, path) },
        };
        Self { name: self.shown(path), site }
    }

    /// How messages name it.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub fn is_local(&self) -> bool {
        matches!(self.site, Site::Local(_))
    }

    /// The names of the folders directly in it. A missing folder has none.
    pub fn folders(&self) -> io::Result<Vec<String>> {
        match &self.site {
            Site::Local(folder) => {
                let entries: io::Result<Vec<_>> = unless_missing(folder.read_dir())?.into_iter().flatten().collect();
                let folders = entries?.into_iter().filter(|entry| entry.path().is_dir());
                Ok(folders.filter_map(|entry| entry.file_name().into_string().ok()).collect())
            }
            Site::Bucket { bucket, folder } => bucket.store()?.folders(folder),
        }
    }

    /// For a library that finds files by itself: a store whose root is this folder, unless that is missing.
    pub fn as_store(&self) -> io::Result<Option<Arc<dyn ObjectStore>>> {
        Ok(Some(match &self.site {
            Site::Local(folder) => {
                let Some(folder) = unless_missing(folder.canonicalize())? else { return Ok(None) };
                Arc::new(LocalFileSystem::new_with_prefix(folder)?)
            }
            Site::Bucket { bucket, folder } => {
                Arc::new(PrefixStore::new(bucket.store()?.client(), Key::parse(folder).map_err(io::Error::other)?))
            }
        }))
    }

    /// A file to read, in which the source's columns at some positions have one value each.
    pub fn input(&self, path: &str, constants: Vec<(usize, ArrayRef)>) -> Result<Input> {
        let content = match &self.site {
            Site::Local(folder) => {
                let path = folder.join(path);
                path.metadata().map(|found| Content::Local(path.into(), (&found).into()))
            }
            Site::Bucket { bucket, folder } => bucket
                .store()
                .and_then(|store| store.find(&join(folder, path)))
                .and_then(|found| Ok(Content::Object(found.ok_or(ErrorKind::NotFound)?))),
        };
        let mut input = Input::new(self.shown(path), content.map_err(|cause| self.failed("read", path, cause))?);
        input.constants = constants;
        Ok(input)
    }

    pub fn read(&self, path: &str) -> Result<Bytes> {
        let mut bytes = Vec::new();
        let read = self.input(path, Vec::new())?.stored().and_then(|mut stream| stream.read_to_end(&mut bytes));
        read.map(|_| bytes.into()).map_err(|cause| self.failed("read", path, cause))
    }

    /// Writes a file whole and durably. Of all who write the same path one succeeds, and the others get `false`.
    pub fn claim(&self, path: &str, content: &[u8]) -> Result<bool> {
        let written = match &self.site {
            Site::Local(folder) => claim_local(&folder.join(path), content),
            Site::Bucket { bucket, folder } => bucket
                .store()
                .and_then(|store| Upload::new(store, &join(folder, path), None))
                .and_then(|mut upload| upload.write_all(content).and_then(|()| upload.finish())),
        };
        match written {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists || store::is_change(&cause) => Ok(false),
            Err(cause) => Err(self.failed("write", path, cause)),
        }
    }

    /// Makes a file or a folder's names durable.
    pub fn sync(&self, path: &str) -> Result<()> {
        let Site::Local(folder) = &self.site else { return Ok(()) };
        sync_folder(&folder.join(path)).map_err(|cause| self.failed("write", path, cause))
    }

    /// Also removes the folders that this leaves empty.
    pub(super) fn remove(&self, path: &str) -> io::Result<()> {
        match &self.site {
            Site::Local(folder) => {
                fs::remove_file(folder.join(path))?;
                path.rmatch_indices('/').try_for_each(|(end, _)| fs::remove_dir(folder.join(&path[..end])))
            }
            Site::Bucket { bucket, folder } => bucket.store()?.remove(&join(folder, path)),
        }
    }

    /// Makes the folder, and waits until no other run writes in it. A bucket has no locks.
    pub fn take_turn(&self, waiting: &dyn Fn()) -> Result<Option<Turn>> {
        let Site::Local(folder) = &self.site else { return Ok(None) };
        Turn::take(&folder.join("thalweg"), waiting).map(Some).map_err(|cause| self.failed("write", "", cause))
    }

    pub fn failed(&self, action: &'static str, path: &str, cause: io::Error) -> Error {
        Error::Io { action, file: self.shown(path), cause }
    }

    fn shown(&self, path: &str) -> Arc<str> {
        join(&self.name, path).into()
    }
}

/// Whether a path leads to something below the folder at which it starts.
pub fn stays_within(path: &str) -> bool {
    path.split('/').all(|step| !matches!(step, "" | "." | "..") && !step.contains(char::is_control))
}

pub(super) fn join(folder: &str, path: &str) -> String {
    let separator = if folder.is_empty() || path.is_empty() || folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{separator}{path}")
}

fn claim_local(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    if !folder.is_dir() {
        fs::create_dir_all(folder).map_err(io::Error::other)?;
        folder.parent().map_or(Ok(()), sync_folder)?;
    }
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    sync_folder(folder)
}
