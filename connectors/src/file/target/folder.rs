//! A folder that is staged beside its target and swapped with it whole.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{CWD, RenameFlags};
use thalweg_dsl::flow::Mode;
use walkdir::WalkDir;

use super::Files;
use super::local::{WriteBack, inherit};
use super::stage::Stage;
use super::turn::{Turn, sync_folder, unless_missing};
use crate::Result;
use crate::file::hive::Manifest;
use crate::file::location::mismatch;
use crate::file::parallel::{self, WAITING_THREADS};

/// Dropped, it removes the staged folder, which after a swap is the old one.
pub struct Folder {
    turn: Turn,
    staged: PathBuf,
    manifest: Manifest,
    files: Arc<Files>,
}

impl Folder {
    /// `layout` says what the files will hold. To append, the old files are linked into the staged folder.
    pub fn begin(path: &Path, mode: Mode, layout: Manifest, files: Arc<Files>, waiting: &dyn Fn()) -> Result<Self> {
        let turn = Turn::take(path, waiting).map_err(|cause| files.failed(cause))?;
        let mut folder = Self { staged: turn.staged_folder(), turn, manifest: layout, files };
        let old = folder.prepare().map_err(|cause| folder.files.failed(cause))?;
        if let (Mode::Append, Some(old)) = (mode, old) {
            let new = &folder.manifest;
            if (&old.partition_by, &old.columns, &old.suffix) != (&new.partition_by, &new.columns, &new.suffix) {
                let cause = format!("the folder holds {}, but the flow writes {}", describe(&old), describe(new));
                return Err(mismatch(
                    &folder.files.name,
                    cause,
                    "give the target that `schema`, or use `mode: replace`",
                ));
            }
            folder.manifest = old;
            folder.link_old_files().map_err(|cause| folder.files.failed(cause))?;
        }
        Ok(folder)
    }

    /// A stage for this load's file in a partition, given as `a=1/b=2`.
    pub fn add(&mut self, partition: &str) -> io::Result<Box<dyn Stage>> {
        let name = format!("{partition}/part-{:05}{}", self.manifest.loads, self.manifest.suffix);
        let path = self.staged.join(&name);
        fs::create_dir_all(self.staged.join(partition))?;
        File::create_new(&path)?;
        self.manifest.files.push(name);
        Ok(Box::new(Member { path, progress: WriteBack::default() }))
    }

    /// Each member is published before this.
    pub fn publish(mut self) -> Result<()> {
        self.manifest.loads += 1;
        self.manifest.files.sort();
        let failed = |cause| self.files.failed(cause);
        let folders = self.manifest.files.iter().flat_map(|name| Path::new(name).ancestors().skip(1));
        let mut folders: BTreeSet<PathBuf> = folders.map(|folder| self.staged.join(folder)).collect();
        folders.insert(self.staged.clone());
        let write_manifest = || {
            let mut file = File::create_new(self.staged.join(Manifest::NAME))?;
            file.write_all(&serde_json::to_vec_pretty(&self.manifest)?)?;
            file.sync_all()
        };
        write_manifest().map_err(failed)?;
        parallel::map(&Vec::from_iter(folders), WAITING_THREADS, |folder| sync_folder(folder).map_err(failed))?;
        self.swap().map_err(|cause| self.files.failed(cause))
    }

    /// Makes the empty staged folder, and gives what the old one holds.
    fn prepare(&self) -> io::Result<Option<Manifest>> {
        unless_missing(fs::remove_dir_all(&self.staged))?;
        fs::create_dir(&self.staged)?;
        let Some(old) = &self.turn.old else { return Ok(None) };
        if !old.is_dir() {
            return Err(io::Error::other("it is a file, but `partition_by` writes a folder; move it away"));
        }
        inherit(&File::open(&self.staged)?, &self.turn.target, old)?;
        self.survey()
    }

    /// The old manifest, with only the files that are still there. Fails if there is any other.
    fn survey(&self) -> io::Result<Option<Manifest>> {
        let (target, mut present) = (&self.turn.target, Vec::new());
        let mut manifest = Manifest::read(target)?;
        let known: HashSet<&str> = manifest.iter().flat_map(|old| &old.files).map(String::as_str).collect();
        for entry in WalkDir::new(target).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let name = entry.path().strip_prefix(target).unwrap_or(entry.path()).to_string_lossy();
            if known.contains(&*name) {
                present.push(name.into_owned());
            } else if !entry.file_type().is_dir() && name != Manifest::NAME {
                let cause =
                    format!("it holds {name}, which Thalweg did not write; move that away, or name another folder");
                return Err(io::Error::other(cause));
            }
        }
        if let Some(manifest) = &mut manifest {
            manifest.files = present;
        }
        Ok(manifest)
    }

    fn link_old_files(&self) -> io::Result<()> {
        for name in &self.manifest.files {
            let (old, new) = (self.turn.target.join(name), self.staged.join(name));
            new.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::hard_link(&old, &new).or_else(|_| fs::copy(&old, &new).and_then(|_| File::open(&new)?.sync_all()))?;
        }
        Ok(())
    }

    fn swap(&mut self) -> io::Result<()> {
        let (staged, target) = (&self.staged, &self.turn.target);
        if self.turn.old.is_some() {
            // Someone may have put a file there during the run.
            self.survey()?;
            rustix::fs::renameat_with(CWD, staged, CWD, target, RenameFlags::EXCHANGE).map_err(|cause| {
                io::Error::other(format!("the file system cannot swap two folders in one step: {cause}"))
            })?;
        } else {
            fs::rename(staged, target)?;
        }
        self.turn.sync_names()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.staged);
    }
}

fn describe(manifest: &Manifest) -> String {
    let list = |columns: &[(String, String)]| {
        columns.iter().map(|(name, ty)| format!("{name} {ty}")).collect::<Vec<_>>().join(", ")
    };
    format!("{} files of ({}) by ({})", manifest.suffix, list(&manifest.columns), list(&manifest.partition_by))
}

/// A file in the staged folder. It is open only while it is written to, since there may be thousands.
struct Member {
    path: PathBuf,
    progress: WriteBack,
}

impl Member {
    fn open(&self) -> io::Result<File> {
        OpenOptions::new().append(true).open(&self.path)
    }
}

impl Write for Member {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = self.open()?;
        file.write_all(bytes)?;
        self.progress.advance(&file, bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stage for Member {
    fn publish(self: Box<Self>) -> io::Result<()> {
        self.open()?.sync_all()
    }
}
